"""What can go wrong: a `Problem` for a caller, a `SetupError` for whoever runs the server."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple


class Kind(NamedTuple):
    status: int
    title: str


# Clients match on the code, so a code is never renamed or reused.
CATALOGUE: dict[str, Kind] = {
    "invalid_arguments": Kind(400, "Invalid arguments"),
    "invalid_request": Kind(400, "Invalid request"),
    "unauthorized": Kind(401, "Sign-in needed"),
    "insufficient_scope": Kind(403, "Insufficient scope"),
    "forbidden": Kind(403, "Forbidden"),
    "declined": Kind(403, "Declined"),
    "not_found": Kind(404, "Not found"),
    "conflict": Kind(409, "Conflict"),
    "cursor_stale": Kind(409, "Stale cursor"),
    "idempotency_in_progress": Kind(409, "The first call is still running"),
    "precondition_failed": Kind(412, "Precondition failed"),
    "idempotency_key_reused": Kind(422, "Idempotency key reused"),
    "confirmation_required": Kind(428, "Confirmation required"),
    "rate_limited": Kind(429, "Rate limit exceeded"),
    "internal": Kind(500, "Internal error"),
    "upstream_error": Kind(502, "The API reported an error"),
    "upstream_unreachable": Kind(502, "The API cannot be reached"),
    "upstream_too_large": Kind(502, "The API's answer is too large"),
    "upstream_redirect": Kind(502, "The API answered with a redirect"),
    "overloaded": Kind(503, "Overloaded"),
    "store_unavailable": Kind(503, "Store unavailable"),
    "auth_unavailable": Kind(503, "Sign-in cannot be checked"),
    "upstream_timeout": Kind(504, "The API took too long"),
    "outcome_unknown": Kind(504, "Outcome unknown"),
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
        kind = CATALOGUE.get(code) or Kind(400, code.replace("_", " ").capitalize())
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
        """A copy with more members. One problem may reach several callers, so it is not changed."""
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


def invalid_arguments(*errors: tuple[str, str]) -> Problem:
    """The refusal for `(JSON pointer, what is wrong)` pairs."""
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


def nearest(word: str, known: Iterable[str], count: int = 3) -> list[str]:
    """The known names most like `word`, best first, ignoring case."""
    by_lower = {name.lower(): name for name in known}
    return [by_lower[match] for match in get_close_matches(word[:128].lower(), by_lower, count)]


def did_you_mean(word: str, known: Iterable[str], count: int = 1) -> str:
    """A sentence to append to a message, with its leading space. Empty if nothing is near."""
    names = nearest(word, known, count)
    return f" Did you mean {' or '.join(names)}?" if names else ""
