"""Why a credential was not accepted. Each reason is for the log, and holds no secret."""

from collections.abc import Mapping

from transom.problems import Problem

RETRY_SECONDS = 5
# How long a worker believes what the vendor said of a credential.
VALID_SECONDS = 60
INVALID_SECONDS = 10


class Invalid(Exception):
    """The credential is wrong, expired or revoked."""


class Unavailable(Exception):
    """Whoever could judge the credential did not. This must never sign anyone out."""


class TooMany(Exception):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"retry in {seconds} seconds")
        self.seconds = seconds


class Denied(Exception):
    """A refusal as the caller gets it. The problem's status is the HTTP one."""

    def __init__(self, problem: Problem, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(problem.detail)
        self.problem = problem
        self.headers: Mapping[str, str] = headers or {}
