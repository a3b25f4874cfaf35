"""OAuth's parameters and errors (RFC 6749, sections 3.1 and 5.2)."""

import logging
from urllib.parse import parse_qs, urlencode

from transom.auth.errors import (
    RETRY_SECONDS,
    AccountBlocked,
    AuthUnavailable,
    InvalidAttribute,
    TooManyAttempts,
)
from transom.store import StoreUnavailable
from transom.store.records import Record

log = logging.getLogger("transom")

MAX_BYTES = 16384
SCOPES = "#scopes"
"""The `field` of a fault in the ticked scopes. No attribute can have this name."""


class OAuthError(Exception):
    """A fault of the client's request. `description` is our own text, and never quotes it."""

    def __init__(
        self, error: str, description: str, status: int = 400, retry_after: int = 0
    ) -> None:
        super().__init__(description)
        self.error = error
        self.description = description
        self.status = status
        self.retry_after = retry_after
        self.return_url = ""
        """The link that takes the error to the client. Set only for a validated redirect URI."""
        self.return_name = ""
        """What `return_url` leads to, if that is a page of ours."""


class SignInFailure(OAuthError):
    """A failure that is not the client's fault. `description` tells the person whose it is."""

    def __init__(
        self,
        error: str,
        description: str,
        status: int = 400,
        retry_after: int = 0,
        *,
        heading: str = "",
        is_block: bool = False,
    ) -> None:
        super().__init__(error, description, status, retry_after)
        self.heading = heading
        self.is_block = is_block
        """The operator has blocked the account, so only another account or support can help."""
        self.retry_url = ""


class FormFault(Record, frozen=True):
    """What was wrong with a form, as the page that shows it again says."""

    message: str
    status: int = 400
    retry_after: int = 0
    field: str = ""
    """The attribute to correct, or `SCOPES`. Empty if it is about the sign-in as a whole."""
    is_block: bool = False


class FormError(Exception):
    """An error that the person can correct, or retry, in the same form."""

    def __init__(
        self,
        message: str,
        status: int = 400,
        retry_after: int = 0,
        *,
        field: str = "",
        keeps_key: bool = True,
    ) -> None:
        super().__init__(message)
        self.fault = FormFault(message, status, retry_after, field)
        self.keeps_key = keeps_key


FAILURES = (OAuthError, AccountBlocked, TooManyAttempts, AuthUnavailable, StoreUnavailable)


def as_oauth_error(cause: Exception) -> OAuthError:
    """Converts any of `FAILURES` to the error that a client or a person is shown."""
    if isinstance(cause, OAuthError):
        return cause
    if isinstance(cause, AccountBlocked):
        detail = "We have blocked this account from connecting apps. Contact us to find out why."
        return SignInFailure("access_denied", detail, 403, is_block=True)
    if isinstance(cause, TooManyAttempts):
        detail = f"Too many attempts came from your network. Try again in {cause.seconds} seconds."
        return SignInFailure("temporarily_unavailable", detail, 429, cause.seconds)
    log.warning("A sign-in could not go on: %s", cause)
    detail = "The fault is on our side. Try again in a moment."
    return SignInFailure("temporarily_unavailable", detail, 503, RETRY_SECONDS)


def form_outage(cause: AuthUnavailable | TooManyAttempts, what_failed: str) -> FormError:
    error = as_oauth_error(cause)
    return FormError(f"{what_failed} {error.description}", error.status, error.retry_after)


def unserved_account(reason: InvalidAttribute) -> SignInFailure:
    """The failure for a right login whose account has an attribute that the settings refuse."""
    log.warning("Refused a login: %s. Check [auth.attributes.%s].", reason, reason.name)
    detail = (
        f"Your sign-in is right, but this server does not serve your account's {reason.name}. "
        "Contact us, since trying again will not help."
    )
    return SignInFailure("access_denied", detail, 403)


def too_large() -> OAuthError:
    return OAuthError("invalid_request", "The request is over 16 KiB.", 413)


class OAuthParams:
    """A query or a form's body. A parameter with no value counts as absent."""

    def __init__(self, encoded: bytes) -> None:
        if len(encoded) > MAX_BYTES:
            raise too_large()
        self.encoded = encoded
        try:
            self._values = parse_qs(encoded.decode(), errors="strict")
        except ValueError:
            raise OAuthError("invalid_request", "The parameters are not UTF-8.") from None

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def get(self, name: str) -> str:
        values = self.all(name)
        if len(values) > 1:
            raise OAuthError("invalid_request", f"{name} is given more than once.")
        return values[0] if values else ""

    def require(self, name: str) -> str:
        if not (value := self.get(name)):
            raise OAuthError("invalid_request", f"{name} is missing.")
        return value


def with_query(url: str, parameters: dict[str, str]) -> str:
    """`url`, with the parameters that have a value added to its own."""
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{url}{'&' if '?' in url else '?'}{query}"
