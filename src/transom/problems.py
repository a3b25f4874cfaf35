"""What can go wrong: a `Problem` for a caller, a `SetupError` for whoever runs the server."""

import unicodedata
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple


class ProblemType(NamedTuple):
    """The default HTTP status and title of a problem code."""

    status: int
    title: str


# Clients match on the code, so a code is never renamed or reused.
CATALOGUE: dict[str, ProblemType] = {
    "partial_failure": ProblemType(207, "Part of the work failed"),
    "invalid_arguments": ProblemType(400, "Invalid arguments"),
    "invalid_request": ProblemType(400, "Invalid request"),
    "unauthorized": ProblemType(401, "Sign-in needed"),
    "insufficient_scope": ProblemType(403, "Insufficient scope"),
    "forbidden": ProblemType(403, "Forbidden"),
    "account_blocked": ProblemType(403, "Account blocked"),
    "access_revoked": ProblemType(403, "Access was revoked"),
    "answer_withheld": ProblemType(403, "The answer is withheld"),
    "declined": ProblemType(403, "Declined"),
    "not_found": ProblemType(404, "Not found"),
    "conflict": ProblemType(409, "Conflict"),
    "would_erase": ProblemType(409, "The write would erase a value"),
    "cursor_stale": ProblemType(409, "Stale cursor"),
    "paging_incomplete": ProblemType(502, "List not read to its end"),
    "idempotency_in_progress": ProblemType(409, "The first call is still running"),
    "possible_duplicate": ProblemType(409, "Possible duplicate"),
    "precondition_failed": ProblemType(412, "Precondition failed"),
    "file_too_large": ProblemType(413, "The file is too large"),
    "operation_failed": ProblemType(422, "The background work failed"),
    "idempotency_key_reused": ProblemType(422, "Idempotency key reused"),
    "confirmation_required": ProblemType(428, "Confirmation required"),
    "approval_required": ProblemType(428, "Approval required"),
    "rate_limited": ProblemType(429, "Rate limit exceeded"),
    "internal": ProblemType(500, "Internal error"),
    "links_unavailable": ProblemType(501, "Links are not available"),
    "poll_failed": ProblemType(502, "The outcome of the work cannot be read"),
    "upstream_error": ProblemType(502, "The API reported an error"),
    "upstream_unreachable": ProblemType(502, "The API cannot be reached"),
    "upstream_too_large": ProblemType(502, "The API's answer is too large"),
    "upstream_redirect": ProblemType(502, "The API answered with a redirect"),
    "overloaded": ProblemType(503, "Overloaded"),
    "operation_pending": ProblemType(503, "The work is still running"),
    "store_unavailable": ProblemType(503, "Store unavailable"),
    "auth_unavailable": ProblemType(503, "Sign-in cannot be checked"),
    "upstream_timeout": ProblemType(504, "The API took too long"),
    "outcome_unknown": ProblemType(504, "Outcome unknown"),
    "script_failed": ProblemType(400, "The script failed"),
    "script_limit": ProblemType(422, "The script passed a limit"),
    "job_diverged": ProblemType(409, "The job differs from its record"),
    "plan_stale": ProblemType(409, "The plan is out of date"),
    "job_cancelled": ProblemType(409, "The job was cancelled"),
    "job_paused": ProblemType(503, "The job is paused"),
    "storage_full": ProblemType(507, "No room for the file"),
    "nested_too_deep": ProblemType(508, "Calls are nested too deep"),
}


class Problem(Exception):
    """A failed call, as the agent will read it (RFC 9457).

    `detail` says what to do next, and `extra` becomes further members. `retryable=True` promises
    that nothing was changed, so a write may run again under the same idempotency key.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        status: int | None = None,
        title: str | None = None,
        retryable: bool = False,
        **extra: Any,
    ) -> None:
        super().__init__(detail)
        kind = CATALOGUE.get(code) or ProblemType(400, code.replace("_", " ").capitalize())
        self.code = code
        self.detail = detail
        self.status = status or kind.status
        self.title = title or kind.title
        self.retryable = retryable
        self.extra = extra

    def as_json(self) -> dict[str, Any]:
        return {
            "type": f"urn:transom:problem:{self.code}",
            "title": self.title,
            "status": self.status,
            "detail": self.detail,
            "code": self.code,
            **self.extra,
        }

    def extended(self, **extra: Any) -> "Problem":
        """Returns a copy with more members. The original stays, as several callers may share it."""
        return Problem(
            self.code,
            self.detail,
            status=self.status,
            title=self.title,
            retryable=self.retryable,
            **(self.extra | extra),
        )


class SetupError(Exception):
    """A mistake in a document, setting, flag or definition. The message names place and fix."""


def from_json(members: Mapping[str, Any]) -> Problem:
    """Rebuilds the problem that `Problem.as_json` wrote."""
    return Problem(**{name: value for name, value in members.items() if name != "type"})


def for_parent(problem: Problem) -> Problem:
    """Returns an inner call's problem, as the tool that made the call should get it.

    The idempotency key, the replay mark and `retryable` are removed: they are true only of that
    call.
    """
    inner = problem.extended()
    inner.retryable = False
    inner.extra.pop("idempotencyKey", None)
    inner.extra.pop("idempotentReplay", None)
    return inner


def is_temporary(problem: Problem) -> bool:
    """Returns True for a temporary refusal, by this server or by the API, such as a rate limit."""
    if problem.code == "forbidden":  # Some APIs throttle with a 403.
        return "retryAfter" in problem.extra
    is_unavailable = (problem.code, problem.status) == ("upstream_error", 503)
    return is_unavailable or problem.code in ("rate_limited", "overloaded", "auth_unavailable")


def ends_run(problem: Problem) -> bool:
    """Returns True if the failure should stop a script or job, and not be passed to its code.

    Such a failure, as a rate limit or an outage, says nothing about the data.
    """
    return is_temporary(problem) or problem.code in ("store_unavailable", "access_revoked")


def invalid_arguments(*errors: tuple[str, str]) -> Problem:
    """Builds the problem `invalid_arguments` from `(JSON pointer, what is wrong)` pairs."""
    pointer, detail = errors[0]
    more = f" ({len(errors) - 1} more in errors)" if len(errors) > 1 else ""
    return Problem(
        "invalid_arguments",
        f"Nothing was sent. Fix {pointer or 'the arguments'} and call again: {detail}{more}",
        retryable=True,
        errors=[{"pointer": pointer, "detail": detail} for pointer, detail in errors],
    )


def insufficient_scope(name: str, scope: str) -> Problem:
    return Problem(
        "insufficient_scope",
        f"{name} needs the scope {scope}, which this credential lacks. Ask for one that has it.",
        retryable=True,
        scope=scope,
    )


def rate_limited(seconds: int, **extra: Any) -> Problem:
    return Problem(
        "rate_limited",
        f"Rate limit exceeded: retry in {seconds} seconds",
        retryable=True,
        retryAfter=seconds,
        **extra,
    )


def outcome_unknown(cause: str, **extra: Any) -> Problem:
    return Problem(
        "outcome_unknown",
        f"{cause} The write may or may not have happened: read the current state before trying "
        "again. A new idempotencyKey sends it anyway.",
        **extra,
    )


def script_limit(limit: str, detail: str) -> Problem:
    return Problem("script_limit", f"{detail} (limit: {limit})", limit=limit)


def nearest(word: str, known: Iterable[str], count: int = 3) -> list[str]:
    """The known names most like `word`, best first, ignoring case."""
    by_lower = {name.lower(): name for name in known}
    return [by_lower[match] for match in get_close_matches(word[:128].lower(), by_lower, count)]


def did_you_mean(word: str, known: Iterable[str], count: int = 1) -> str:
    """Returns " Did you mean …?" to append to a message, or "" if no known name is close."""
    names = nearest(word, known, count)
    return f" Did you mean {' or '.join(names)}?" if names else ""


def invisible_character(text: str, where: str = "It") -> str:
    """Returns advice on the first invisible non-ASCII character in `text`, or else `""`."""
    for character in text:
        if not character.isascii() and not character.isprintable():
            name = unicodedata.name(character, "control character").lower()
            return (
                f"{where} has a {name} (U+{ord(character):04X}), as text that is pasted from a "
                "page often does. Delete it, or type a plain space in its place."
            )
    return ""
