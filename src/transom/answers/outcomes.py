"""Decides whether an answer is a success, a failure or unfinished work.

Calls, pages, polls and scripts all use `outcome_of`.
"""

import re
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

import msgspec
from msgspec import Raw

from transom.answers import failures
from transom.answers.content import as_json
from transom.answers.members import FAILURE_WORDS, is_empty, is_record, scalar
from transom.answers.paths import folded
from transom.answers.redaction import redact_raw
from transom.answers.signs import Weight, find_sign, has_failed_part, shows_work_done
from transom.answers.work import State, WorkStatus, errors_of_work, is_google_operation, work_status
from transom.config import ErrorWhen, Poll
from transom.media_types import essence, is_json
from transom.model import Call, OutcomeKind, split_pointer
from transom.model.raw_json import Members, is_list, members_of, part_at, value_of
from transom.naming import words
from transom.upstream import HttpRequest, HttpResponse

ACCEPTED = 202

_MULTI_STATUS = 207
_SEE_OTHER = 303
_REFUSALS_OF_CONTENT = (400, 409, 422, 424)
_HTML = re.compile(r"\s*<(!doctype html|!--|(html|head|body|script|meta|div|p|br|h1|form)\b)", re.I)
_JSON_START = re.compile(r"\s*[{[]")
_SIGN_IN_FORM = re.compile(r"""<input[^<>]{0,400}type=["']?password""", re.I)
_SIGN_IN_PATH = re.compile(r"/(log[-_]?(in|on)|sign[-_]?(in|on)|sso|authorize)([/.;]|$)", re.I)
_XML_ERROR = re.compile(r"\s*(<\?xml[^<>]*>)?\s*<Error(Response)?[\s>]")
_FAILED_XML_PART = re.compile(r"status>\s*HTTP/[\d.]+ [45]\d\d")
# An envelope may have one of these statuses when its request has only started the work.
_ACKNOWLEDGEMENTS = ("ok", "success")
# Verbs of routes that stop something, each with the start of the status that then means success.
_STOPPING = {
    "cancel": "cancel",
    "abort": "abort",
    "terminate": "terminated",
    "delete": "terminated",
    "expire": "expired",
    "reject": "rejected",
    "kill": "killed",
}
_LONGEST_QUOTE = 200
_LONGEST_STATUS = 60


class Answer(msgspec.Struct, frozen=True):
    """An HTTP request and its response, with the body parsed once for all the checks."""

    request: HttpRequest
    http: HttpResponse
    content: object
    """The body: JSON as `Raw`, text, bytes, or `None`."""
    data: Raw | None
    """The body if it is JSON, whatever its media type says."""
    members: Members
    """The members of `data`, if that is an object."""

    @classmethod
    def of(cls, request: HttpRequest, http: HttpResponse, content: object) -> "Answer":
        may_be_json = isinstance(content, str) and _JSON_START.match(content)
        data = as_json(str(content).encode()) if may_be_json else content
        if isinstance(data, Raw):
            return cls(request, http, content, data, members_of(data))
        return cls(request, http, content, None, {})


class Outcome(NamedTuple):
    """How a call that did not fail has ended, with a note for the agent if there is doubt."""

    kind: OutcomeKind = "ok"
    note: str | None = None


OK = Outcome()


def outcome_of(call: Call, answer: Answer, error_bytes: int) -> Outcome:
    """Returns an answer's outcome, or raises its failure with up to `error_bytes` of the body."""
    http, rules = answer.http, call.tool.output.error_when
    if http.status >= 300:
        if rules is not None and _is_partly_refused(call, http):
            raise failures.partly_refused(call, http, error_bytes)
        failures.check_status(call, http, error_bytes)
        is_judged = http.status == _SEE_OTHER and rules is not None
        return _outcome_of_see_other(answer) if is_judged else OK
    if rules and answer.data and any(_matches(rule, answer.data) for rule in rules):
        raise failures.failed_success(http, error_bytes)
    may_be_work = call.poll or call.tool.effect != "read" or http.status == ACCEPTED
    # A read's own data may have a status, which says nothing of background work.
    if may_be_work and (work := _outcome_of_work(call, answer, error_bytes)):
        return work
    if rules is None:
        doubt = None
    elif answer.data is not None:
        doubt = _check_json(call, answer, error_bytes)
    else:
        doubt = _check_text(call, answer, error_bytes)
    if http.status == ACCEPTED and call.tool.polling.poller:
        return Outcome("accepted", doubt)
    if call.poll:
        return _outcome_without_status(call, call.poll, answer, doubt)
    return Outcome("unclear", doubt) if doubt else OK


def _is_partly_refused(call: Call, http: HttpResponse) -> bool:
    """Returns True if a write's 4xx shows that part of the work was done.

    Some batch APIs answer a 4xx if any part fails. Any other 4xx frees the idempotency key.
    """
    if call.tool.effect == "read" or http.status not in _REFUSALS_OF_CONTENT:
        return False
    data = as_json(http.body)
    return data is not None and shows_work_done(call, data)


def _outcome_of_see_other(answer: Answer) -> Outcome:
    """Judges a write's 303 by its target: OK if that shows success, and otherwise unclear.

    The target may also be a failed form, or a sign-in page, which raises a problem.
    """
    location = answer.http.headers.get("location", "")
    unclear = Outcome(
        "unclear",
        "The API answered with a redirect (303) that does not show whether the write took effect. "
        "Read the current state to check.",
    )
    try:
        asked, target = map(urlsplit, (answer.request.url, urljoin(answer.request.url, location)))
    except ValueError:
        return unclear
    own, path = (each.path.rstrip("/") + "/" for each in (asked, target))
    added = path.removeprefix(own[:-1])
    if _SIGN_IN_PATH.search(added):
        raise failures.redirect(_SEE_OTHER, location, is_write=True)
    is_same_api = target.hostname == asked.hostname
    if not (location and is_same_api) or FAILURE_WORDS.intersection(words(added + target.query)):
        return unclear
    match answer.request.method:
        case "DELETE":  # To the list that held the record.
            is_shown = path != "/" and path == own[:-1].rpartition("/")[0] + "/"
        case "PUT" | "PATCH":
            is_shown = path == own
        case _:  # To the new record.
            is_shown = path != own and path.startswith(own)
    return OK if is_shown else unclear


def _matches(rule: ErrorWhen, data: Raw) -> bool:
    if (found := part_at(data, split_pointer(rule.pointer))) is None:
        return False
    if rule.not_empty:
        return not is_empty(found) and scalar(found) is not False
    value = value_of(found)
    # To Python, 0 equals false.
    return bool(value == rule.equals) and isinstance(value, bool) == isinstance(rule.equals, bool)


def _check_json(call: Call, answer: Answer, error_bytes: int) -> str | None:
    """Raises if a 2xx's JSON shows a failure. Returns a note if it only may show one."""
    assert answer.data is not None
    sign = find_sign(call, answer.data, answer.members, answer.http.status == _MULTI_STATUS)
    if sign is None:
        return None
    ruled = {split_pointer(rule.pointer) for rule in call.tool.output.error_when or ()}
    if sign.weight is Weight.PARTLY_FAILED and call.tool.effect != "read":
        raise failures.partial_failure(answer.http, error_bytes)
    # If an `error_when` rule found its member fine, only a `false` in another proves a failure.
    has_passed = any((name,) in ruled for name in answer.members)
    is_sure = not has_passed or (scalar(sign.value) is False and sign.path not in ruled)
    if sign.weight is Weight.FAILED and is_sure:
        raise failures.failed_success(answer.http, error_bytes)
    said = quote(call, sign.path, sign.value)
    return f"The API's answer has {said}, which may show a failure. Check it."


def _check_text(call: Call, answer: Answer, error_bytes: int) -> str | None:
    text, http = answer.content, answer.http
    if not isinstance(text, str):
        return None
    if http.status == _MULTI_STATUS and _FAILED_XML_PART.search(text):
        if call.tool.effect != "read":
            raise failures.partial_failure(http, error_bytes)
        return "The API's answer gives a status of 400 or more for one of its parts."
    declared = call.tool.output.media_types
    if _is_html(answer):
        if declared and all(map(is_json, declared)):
            raise failures.web_page(call, http, error_bytes)
        if not any("html" in each for each in declared) and _SIGN_IN_FORM.search(text):
            return "The API's answer looks like a sign-in page, so the call may not have worked."
    is_cut = text.startswith(("{", "[")) and not text.rstrip().endswith(("}", "]"))
    if is_cut and is_json(http.headers.get("content-type", "")):
        return "The API's answer is JSON that stops short, so a part of it is missing."
    if _XML_ERROR.match(text):
        return "The API's answer is an <Error> element, which may show a failure. Check it."
    return None


def _is_html(answer: Answer) -> bool:
    """Returns True if the answer is a web page, judged by both its media type and its content.

    Some frameworks label any text as HTML, and a stored page may be served as plain text.
    """
    media_type = answer.http.headers.get("content-type", "")
    if not isinstance(answer.content, str) or "content-disposition" in answer.http.headers:
        return False
    if essence(media_type) in ("text/html", "application/xhtml+xml"):
        return answer.content.lstrip().startswith("<")
    return (not media_type or is_json(media_type)) and bool(_HTML.match(answer.content))


def quote(call: Call, path: tuple[str, ...], raw: Raw) -> str:
    """Formats a member for a note, with `redact` applied, since notes are not redacted later."""
    name = f"`{path[-1][:_LONGEST_STATUS]}`"
    if call.poll:  # The tool that started the work may redact more than this one.
        return name
    keys = tuple(key for key in path if not key.isdecimal())
    try:
        value = value_of(redact_raw(raw, call.tool.output.redact, keys))
    except (LookupError, ValueError, RecursionError):
        return name
    text = msgspec.json.encode(failures.bounded(value, _LONGEST_QUOTE)).decode()
    return f"`{'.'.join(path)[:_LONGEST_QUOTE]}`: {text}"


def _outcome_of_work(call: Call, answer: Answer, error_bytes: int) -> Outcome | None:
    """Returns the outcome of background work from a poll or first answer, or `None` if unstated."""
    is_accepted = answer.http.status == ACCEPTED
    text = answer.content if isinstance(answer.content, str) else None
    poll = call.poll or _poll_of_first_answer(call, answer)
    if not (poll and (status := work_status(poll, answer.data, text))):
        return Outcome("running") if call.poll and is_accepted else None
    word, state = _quoted(call, status), status.state
    if poll.status is None and _was_asked_to_stop(call, status):
        state = State.SUCCEEDED
    if poll.status is None and _is_redirected(answer) and not is_accepted:
        # A redirect leads to what the work has made, which has a status of its own.
        is_plain = state in (State.SUCCEEDED, State.UNKNOWN)
        return Outcome("finished", None if is_plain else f"Its result has the status {word}.")
    match state:
        case State.FAILED:
            raise failures.work_failed(word, answer.http, error_bytes)
        case State.PARTLY_FAILED:
            raise failures.partial_failure(answer.http, error_bytes)
        case State.SUCCEEDED:
            is_early = is_accepted or not call.poll
            if is_early and str(status.value).lower() in _ACKNOWLEDGEMENTS:
                return Outcome("running") if call.poll else None
            return _outcome_of_ended_work(call, answer, status, error_bytes)
        case State.UNKNOWN if not is_accepted:
            return Outcome("accepted", f"Its status is {word}, which this server does not know.")
    return Outcome("running", f"Its status is {word}, which is not known to be final.")


def _poll_of_first_answer(call: Call, answer: Answer) -> Poll | None:
    """Returns the `Poll` by which to read a status in the answer that starts the work, or `None`.

    Such a status is usually a record's. It counts only with `poll.status` or in a Google operation.
    """
    tool = call.tool
    if tool.polling.poller and tool.polling.poll and tool.polling.poll.status is not None:
        return tool.polling.poll
    return Poll() if tool.polling.poller and is_google_operation(answer.members) else None


def _was_asked_to_stop(call: Call, status: WorkStatus) -> bool:
    stems = (_STOPPING.get(word) for word in words(call.tool.http.route))
    return str(status.value).lower().startswith(tuple(filter(None, stems)))


def _outcome_of_ended_work(
    call: Call, answer: Answer, status: WorkStatus, error_bytes: int
) -> Outcome:
    """Judges work whose status says that it has ended. Raises if its errors show a failure."""
    if call.tool.output.error_when is None:
        return Outcome("finished")
    error = next(errors_of_work(answer.members), None)
    if error is None:
        has_failure = "results" in answer.members and has_failed_part(answer.members["results"])
        return Outcome("finished", "Some of its `results` show a failure." if has_failure else None)
    name, raw = error
    if str(status.value).lower().startswith("succe"):
        note = f"The work succeeded, but `{name[:_LONGEST_STATUS]}` reports an error. Check it."
        return Outcome("finished", note)
    if is_list(raw) or type(scalar(raw)) is int:
        raise failures.partial_failure(answer.http, error_bytes)
    raise failures.work_failed(f"{_quoted(call, status)} and an error", answer.http, error_bytes)


def _outcome_without_status(call: Call, poll: Poll, answer: Answer, doubt: str | None) -> Outcome:
    if poll.status is not None and not _is_product(answer):
        note = f"The API's answer has no status at {poll.status}, so its state is unknown."
        return Outcome("running", note)
    if call.tool.http.method == "DELETE" and is_record(answer.members):
        return Outcome("running", "What is being deleted is still there.")
    is_notice = (
        isinstance(answer.content, str)
        and _is_redirected(answer)
        and len(answer.content) < _LONGEST_QUOTE
    )
    if _is_html(answer) or (
        is_notice and "text/plain" in answer.http.headers.get("content-type", "")
    ):
        return Outcome("accepted", "The API answered with a page of text in place of its status.")
    return Outcome("finished", doubt)


def _is_product(answer: Answer) -> bool:
    """Returns True if an answer with no status is the work's result: a file or redirect target."""
    headers = answer.http.headers
    if "attachment" in headers.get("content-disposition", "").lower():
        return True
    # HTML or plain text may be a sign-in page, or a proxy's notice.
    media_type = essence(headers.get("content-type", ""))
    if _is_redirected(answer):
        return media_type != "text/html"
    return media_type not in ("", "text/html", "text/plain") and not is_json(media_type)


def _is_redirected(answer: Answer) -> bool:
    asked, answered = (urlsplit(each.url).path for each in (answer.request, answer.http))
    return asked.rstrip("/") != answered.rstrip("/")


def _quoted(call: Call, status: WorkStatus) -> str:
    """Formats a status for a note. A redacted one is left out, as notes are not redacted later."""
    is_redacted = any(
        folded(path).endswith(folded(status.name)) for path in call.tool.output.redact
    )
    if is_redacted or isinstance(status.value, list | dict):
        return "(not shown)"
    return msgspec.json.encode(status.value).decode()[:_LONGEST_STATUS]
