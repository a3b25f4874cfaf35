"""Why a credential was not accepted. Each reason is for the log, and holds no secret."""

from collections.abc import Mapping

from transom.problems import Problem

RETRY_SECONDS = 5
# How long a worker caches the vendor's verdict on a credential.
VALID_SECONDS = 60
INVALID_SECONDS = 10


class InvalidCredential(Exception):
    """The credential is wrong, expired or revoked."""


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
