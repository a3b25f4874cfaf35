"""An answer that is no success, as a problem that says what to do next."""

from transom.model import JsonObject
from transom.problems import Problem, outcome_unknown, rate_limited
from transom.sources.openapi.answers.explanation import explanation
from transom.sources.openapi.answers.rate_limits import rate_limit_of, seconds_until
from transom.upstream import Answer

_UNSTATED_WAIT = 10
_ADVICE = {
    401: (
        "upstream_error",
        "The API did not accept the credential. Sign in again, or tell the server's operator.",
    ),
    403: (
        "forbidden",
        "The API does not allow this credential to do that. The same call will fail again.",
    ),
    404: (
        "not_found",
        "The API has no such thing, or hides it from this credential. "
        "Check the names and ids, or find them in a list.",
    ),
    409: (
        "conflict",
        "This conflicts with the current state. Read that, then decide whether to try again.",
    ),
    412: (
        "precondition_failed",
        "It has changed since it was read, so nothing was written. Read it again, apply the "
        "change to what is there now, and pass the new meta.etag as ifMatch.",
    ),
    428: (
        "upstream_error",
        "The API wants proof that this was read first. Read it, and pass its meta.etag as ifMatch.",
    ),
}


def failure(answer: Answer, *, is_write: bool, room: int) -> Problem:
    """For a 4xx or a 5xx. `room` is how many bytes of the upstream's explanation are kept."""
    status, extra = answer.status, _explained(answer, room)
    wait = seconds_until(answer.headers.get("retry-after"))
    if wait is None and (rate := rate_limit_of(answer.headers)) and not rate.remaining:
        wait = rate.reset if status in (403, 429) else None
    if status == 429:
        return rate_limited(_UNSTATED_WAIT if wait is None else max(1, wait), **extra)
    if is_write and status in (502, 504):
        return outcome_unknown(f"A gateway answered {status} in place of the API.", **extra)
    code, advice = _ADVICE.get(status) or ("upstream_error", _general_advice(status, is_write))
    if wait is not None:
        extra["retryAfter"] = wait = max(1, wait)
        if status == 403:  # How some APIs say 429.
            advice = f"The API refuses this for now: retry in {wait} seconds."
    if "upstream" in extra:
        advice += " The API's own words are in `upstream`."
    return Problem(code, advice, status=status, retryable=status < 500, **extra)


def failed_success(answer: Answer, room: int) -> Problem:
    """For a 2xx that `error_when` matches."""
    detail = "The API reported a failure. Read why in `upstream`, and make a new, corrected call."
    return Problem("upstream_error", detail, status=400, **_explained(answer, room))


def redirect(status: int, location: str | None, *, is_write: bool) -> Problem:
    if not is_write:
        advice = "The content is at `location`, where this server does not follow."
    elif status in (307, 308):  # RFC 9110, 15.4: these say that it is yet to be carried out.
        advice = "A write never follows one, so nothing was changed. Check the arguments."
    else:
        advice = "A write never follows one. Read the current state before trying again."
    detail = f"The API answered {status}, a redirect." + (
        f" {advice}" if location or is_write else ""
    )
    extra: JsonObject = {"location": location} if location else {}
    return Problem("upstream_redirect", detail, **extra)


def too_large(limit: int) -> Problem:
    return Problem(
        "upstream_too_large",
        f"The API's answer is over {limit} bytes. Ask it for less, with a filter or a smaller "
        "page: selectFields applies only after the answer has come.",
    )


def _general_advice(status: int, is_write: bool) -> str:
    if status < 500:
        return f"The API refused the request with status {status}. Correct it and call again."
    if is_write:
        return (
            f"The API failed with status {status}. Read the current state to see whether the "
            "write took effect; to send it again, use a new idempotencyKey."
        )
    return f"The API failed with status {status}. Try again later."


def _explained(answer: Answer, room: int) -> JsonObject:
    words = explanation(answer.body, answer.headers.get("content-type", ""), room)
    return {} if words is None else {"upstream": words}
