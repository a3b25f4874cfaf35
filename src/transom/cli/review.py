"""What a vendor should know of their tools before customers connect."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from transom import Server
from transom.cli.proposals import Proposal, Regions
from transom.naming import printable, some_of
from transom.openapi import Api
from transom.openapi.secrets import secrets_in_answer
from transom.server.notices import internal_names

_MOST_NAMED = 12
_WIDTH = 100


def review_lines(
    server: Server, regions: Regions | None, logins: Sequence[Proposal]
) -> Iterator[str]:
    """Yields the summary that ends `transom init`.

    It names the tools that are internal, delete or return secrets, and how customers can sign in.
    """
    definitions, tools = server.definitions, list(server.catalog.operations.values())
    # Deletes that do not use the DELETE method come first, as a vendor may not expect them.
    by_surprise = sorted(tools, key=lambda tool: tool.http.method == "DELETE")
    deleting = [tool.name for tool in by_surprise if tool.effect == "delete"]
    by_argument = [
        f"{tool.name} (with {pointer} = {' or '.join(values)})"
        for tool in tools
        for pointer, values in list(tool.deleting_values.items())[:1]
    ]
    by_secret = defaultdict(list)
    for tool in tools:
        for field in secrets_in_answer(tool):
            by_secret[field].append(tool.name)
    secrets = [f"{field} (of {some_of(names, 3)})" for field, names in by_secret.items()]
    sections = {
        "Internal, as the document marks them": internal_names(definitions.made_internal, "marked"),
        "Delete, so a person should confirm each call": some_of(deleting, _MOST_NAMED),
        "Delete with some arguments": some_of(by_argument, _MOST_NAMED),
        "Return secrets, which are hidden unless an override has reveal": (
            some_of(secrets, _MOST_NAMED)
        ),
        "Make credentials, so they are internal unless an override has internal = false": (
            internal_names(definitions.made_internal, "credential")
        ),
    }
    for heading, names in sections.items():
        yield from _wrapped(f"{heading}: {names or 'none'}.")
    if regions:
        yield from _wrapped(f"Regions: {_described(regions.proposal)}")
    yield from _wrapped(f"Sign-in for customers: {_sign_in(server.apis[0], logins)}")


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent="- ",
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _sign_in(api: Api, logins: Sequence[Proposal]) -> str:
    own_keys = (
        "give each a key with keys = true under [auth]. They then share the service credential, "
        "so put {caller.account} in a header under [upstream], or set shared = true there."
    )
    if logins:
        return " Or ".join([*map(_described, logins), own_keys])
    return f"the document declares no way{' that fits' * bool(api.security_schemes)}, so {own_keys}"


def _described(proposal: Proposal) -> str:
    name, table = next(iter(proposal.tables.items()))
    routes = (key for key in ("request", "verify") if isinstance(table.get(key), str))
    shown = "".join(f', with {key} = "{table[key]}"' for key in routes)
    guesses = f" Check what is a guess: {', '.join(proposal.guesses)}." if proposal.guesses else ""
    return f"{proposal.summary}: [{name}]{shown}.{guesses}"
