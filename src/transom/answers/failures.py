"""Turns an upstream's failure into a problem that says what to do next."""

import re
from contextlib import suppress
from itertools import groupby, islice

import msgspec

from transom.answers.content import as_json, read_content
from transom.answers.rate_headers import wait_of
from transom.answers.redaction import redact_words
from transom.answers.signs import shows_failure
from transom.model import Call, Json, JsonObject, json_size
from transom.model.values import encode_json
from transom.problems import Problem, outcome_unknown, rate_limited
from transom.upstream import HttpResponse

_DEFAULT_WAIT = 10
_DEFAULT_WAIT_AFTER_403 = 60  # What GitHub asks for after a secondary rate limit.
_THROTTLED = re.compile(
    rb"secondary rate limit|rate.?limit(?:ed|.{0,20}(?:exceeded|reached))|too many requests"
    rb"|(?:exceeded|reached|hit)\b.{0,40}rate.?limit|throttl(?:ed|ingexception)|abuse detection",
    re.IGNORECASE,
)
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
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.IGNORECASE | re.DOTALL)
_LONGEST_PAGE = 200_000
_MOST_PARTS = 20_000
_ONLY_FAILED = "Not all of `upstream` fits here, so parts with no sign of failure are only counted."
_CUT = "…"


def check_status(call: Call, answer: HttpResponse, limit: int) -> None:
    """Raises the problem for a status of 300 or more. A write's 303 and a read's 304 pass."""
    status, is_write = answer.status, call.tool.effect != "read"
    if status == 410 and call.page_token:
        raise Problem("cursor_stale", "The API has let this cursor expire. Start again without it.")
    if status >= 400:
        raise _failure(call, answer, limit)
    if status != (303 if is_write else 304):
        raise redirect(status, answer.headers.get("location"), is_write=is_write)


def _failure(call: Call, answer: HttpResponse, limit: int) -> Problem:
    """Returns the problem for a 4xx or 5xx, with at most `limit` bytes of the API's error."""
    status, is_write = answer.status, call.tool.effect != "read"
    extra = _upstream_field(answer, limit, call.tool.output.redact)
    is_throttled = status == 429 or (status == 403 and bool(_THROTTLED.search(answer.body[:4096])))
    wait = wait_of(answer.headers, status, is_throttled)
    if wait is None and is_throttled and status == 403:
        wait = _DEFAULT_WAIT_AFTER_403
    if status == 429:
        return rate_limited(_DEFAULT_WAIT if wait is None else max(1, wait), **extra)
    if is_write and status in (502, 504):
        return outcome_unknown(f"A gateway answered {status} in place of the API.", **extra)
    code, advice = _ADVICE.get(status) or ("upstream_error", _general_advice(status, is_write))
    if wait is not None:
        extra["retryAfter"] = wait = max(1, wait)
        if status == 403:  # Some APIs answer 403 in place of 429.
            advice = f"The API refuses this for now: retry in {wait} seconds."
    if "upstream" in extra:
        advice += " The API's own words are in `upstream`."
    return Problem(code, advice, status=status, retryable=status < 500, **extra)


def failed_success(answer: HttpResponse, limit: int) -> Problem:
    """Returns the problem for a 2xx whose body reports a failure."""
    detail = "The API reported a failure. Read why in `upstream`, and make a new, corrected call."
    return Problem("upstream_error", detail, status=400, **_upstream_field(answer, limit))


def partial_failure(answer: HttpResponse, limit: int) -> Problem:
    return Problem(
        "partial_failure",
        "The API reports that some or all parts of the work failed, and any others stay done. "
        "Read which in `upstream`. Send only the failed parts again, with a new idempotencyKey.",
        **_upstream_field(answer, limit, of_parts=True),
    )


def partly_refused(call: Call, answer: HttpResponse, limit: int) -> Problem:
    """Returns the problem for a 4xx whose body shows part of the work as done.

    The API may have undone that part, so the caller must check.
    """
    return Problem(
        "partial_failure",
        f"The API refused the request with status {answer.status}, but `upstream` shows parts of "
        "it as done. Read the current state, and send only what is missing, with a new "
        "idempotencyKey.",
        **_upstream_field(answer, limit, call.tool.output.redact),
    )


def web_page(call: Call, answer: HttpResponse, limit: int) -> Problem:
    """Returns the problem for an HTML answer where the document declares only JSON."""
    is_write = call.tool.effect != "read"
    advice = " Read the current state to see whether the write took effect." * is_write
    return Problem(
        "upstream_error",
        "The API answered with a web page in place of JSON, as a sign-in page or a proxy does. "
        f"The server's operator should check the API's address and credential.{advice}",
        **_upstream_field(answer, limit, call.tool.output.redact),
    )


def work_failed(status: str, answer: HttpResponse, limit: int) -> Problem:
    return Problem(
        "operation_failed",
        f"The work was started, and ended with the status {status}. Read why in `upstream`. "
        "To try again, make a corrected call with a new idempotencyKey.",
        **_upstream_field(answer, limit, of_parts=True),
    )


def redirect(status: int, location: str | None, *, is_write: bool) -> Problem:
    if not is_write:
        advice = "The content is at `location`, where this server does not follow."
    elif status in (307, 308):  # RFC 9110, 15.4: the request was not carried out.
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


def _upstream_field(
    answer: HttpResponse, limit: int, redact: tuple[str, ...] = (), *, of_parts: bool = False
) -> JsonObject:
    """Returns `upstream`, cut to `limit`. An answer `of_parts` loses those that succeeded first."""
    whole = _error_body(answer.body, answer.headers.get("content-type", ""), limit, redact)
    if whole is None:
        return {}
    if (words := bounded(whole, limit)) == whole:
        return {"upstream": whole}
    if of_parts and (words := bounded(failed := _failed_parts(whole), limit)) == failed:
        return {"upstream": failed, "truncated": _ONLY_FAILED}
    return {"upstream": words, "truncated": cut_note("upstream")}


def _failed_parts(value: Json, depth: int = 3) -> Json:
    """Counts each run of parts that show no failure, so that the others keep their places."""
    if isinstance(value, dict) and depth:
        return {name: _failed_parts(member, depth - 1) for name, member in value.items()}
    if not isinstance(value, list) or len(value) > _MOST_PARTS:
        return value
    runs = groupby(
        value, lambda part: shows_failure(msgspec.Raw(encode_json(part)), is_multi_status=True)
    )
    kept = [(has_failed, list(parts)) for has_failed, parts in runs]
    if not any(has_failed for has_failed, _ in kept):
        return value
    return [
        part
        for has_failed, parts in kept
        for part in (parts if has_failed else [f"{_CUT} {len(parts)} with no sign of failure"])
    ]


def cut_note(*names: str) -> str:
    """A problem's `truncated`. A problem has no cursor, so this says how else to learn the rest."""
    listed = " and ".join(f"`{name}`" for name in names)
    return (
        f"Only the start of {listed} fits here, so more may have failed than is named. "
        "To learn the rest, fix what is named, read the current state, or send less at a time."
    )


def _error_body(body: bytes, media_type: str, limit: int, redact: tuple[str, ...]) -> Json:
    """Returns an error's body, or `None` if it is empty or binary.

    JSON keeps its structure, so that `redact` can find fields later. Text is redacted here, before
    it loses its end, and before a page of over `limit` bytes loses its markup.
    """
    content = read_content(body, media_type)
    if isinstance(content, bytes):
        content = read_content(body, "")
    if isinstance(content, str):  # Errors often come under the wrong media type.
        content = as_json(content.encode()) or content
    if isinstance(content, msgspec.Raw):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(content)
        content = bytes(content).decode()
    if not isinstance(content, str):
        return None
    content = redact_words(content, redact)
    if len(content) > limit and "html" in media_type.lower():
        content = " ".join(_MARKUP.sub(" ", content[:_LONGEST_PAGE]).split())
    return content


def bounded(value: Json, limit: int) -> Json:
    """`value`, cut to `limit` bytes in a way that keeps its structure."""
    with suppress(RecursionError):
        if json_size(value) <= limit:
            return _pruned(value, 32 * limit, 16)  # At this scale, only its depth is cut.
    scale = limit
    while json_size(kept := _pruned(value, scale, 16)) > limit and scale:
        scale //= 2
    return kept


def _pruned(value: Json, scale: int, depth: int) -> Json:
    """Returns `value` with its strings, lists, objects and depth cut in proportion to `scale`.

    Strings and lists are cut first, as an object's few members say the most.
    """
    if isinstance(value, str):
        return value if len(value) <= scale else value[:scale] + _CUT
    if not isinstance(value, list | dict) or not value:
        return value
    if not (depth := min(depth, scale // 4)):
        return _CUT
    if isinstance(value, dict):
        members = islice(value.items(), scale)
        return {key: _pruned(member, scale, depth - 1) for key, member in members}
    items = [_pruned(item, scale, depth - 1) for item in value[: 1 + scale // 32]]
    return items if len(items) == len(value) else [*items, _CUT]
