"""Why a credential was not accepted. Each reason is for the log, and holds no secret."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from transom.problems import Problem
from transom.store import StoreUnavailable

log = logging.getLogger("transom")

RETRY_SECONDS = 5
TIMEOUT_SECONDS = 10
# How long a worker caches the vendor's verdict on a credential.
VALID_SECONDS = 60
INVALID_SECONDS = 10


class InvalidCredential(Exception):
    """The credential is wrong, expired or revoked."""


class TokenRefused(InvalidCredential):
    """The API no longer takes a token, though its login may still give another."""


class RenewalRefused(InvalidCredential):
    """The API gives a login no further token."""


class InvalidAttribute(InvalidCredential):
    """An attribute is missing or not allowed. The message may be shown, and quotes no value."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class AccountBlocked(Exception):
    """The credential is good, but the operator has blocked its account."""


class AuthUnavailable(Exception):
    """The service that checks the credential failed. This must never sign anyone out."""


class TooManyAttempts(Exception):
    """A network address has used up one of its sign-in limits, and must wait `seconds`."""

    def __init__(self, seconds: int) -> None:
        super().__init__(f"retry in {seconds} seconds")
        self.seconds = seconds


class AccessDenied(Exception):
    """A refusal as an HTTP response: a problem, whose status it takes, and headers."""

    def __init__(self, problem: Problem, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(problem.detail)
        self.problem = problem
        self.headers: Mapping[str, str] = headers or {}


def outage(code: str, error: Exception) -> Problem:
    """Logs why a credential could not be checked, and returns the problem for its caller."""
    log.warning("A credential could not be checked: %s", error)
    detail = f"The credential cannot be checked now. Keep it, and retry in {RETRY_SECONDS} seconds."
    return Problem(code, detail, retryable=True, retryAfter=RETRY_SECONDS)


@contextmanager
def as_problems() -> Iterator[None]:
    """Turns a failure to check a sign-in during a call into a `Problem`. Nothing has been sent."""
    try:
        yield
    except InvalidCredential as reason:
        log.info("A sign-in ended during a call: %s.", reason)
        detail = "The API has ended this sign-in, so nothing more was sent. Sign in again."
        raise Problem("access_revoked", detail, retryable=True) from None
    except StoreUnavailable as error:
        raise outage("store_unavailable", error) from None
    except AuthUnavailable as error:
        raise outage("auth_unavailable", error) from None
