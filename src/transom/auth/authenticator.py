"""`@server.authenticator`: the vendor's own function from a request's headers to its caller."""

import traceback
from collections.abc import Awaitable, Callable, Mapping

from transom.auth.attributes import Attributes, Choices
from transom.auth.errors import AuthUnavailable
from transom.model import Caller

Authenticator = Callable[[Mapping[str, str]], Awaitable[Caller | None]]
"""A user's own sign-in function. It takes lower-case headers, and returns `None` to refuse."""


async def run_authenticator(
    authenticator: Authenticator, headers: Mapping[str, str], attributes: Attributes, given: Choices
) -> Caller | None:
    """The function's caller. What they have `given` counts only with a credential of their own."""
    try:
        caller = await authenticator(headers)
    except Exception as error:
        # The error's message is left out: a KeyError, for one, would quote the credential.
        frames = "".join(traceback.format_tb(error.__traceback__))
        reason = f"the authenticator raised {type(error).__name__} at\n{frames}"
        raise AuthUnavailable(reason) from None
    if caller is None:
        return None
    if not isinstance(caller, Caller):
        raise AuthUnavailable(f"the authenticator gave {type(caller).__name__}, not a Caller")
    chosen = {name: choice for name, choice in given.items() if name in attributes.asked}
    return attributes.bind_own(caller, chosen if caller.credential else None)
