"""What an answer means. `outcome_of` decides it for calls, pages, polls and scripts alike."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec import Raw

from transom.answers import failures
from transom.answers.content import as_json
from transom.answers.fields import redact_raw
from transom.answers.signs import Sign, Weight, find_sign, is_empty, scalar
from transom.answers.work import State, WorkStatus, errors_beside, is_google_operation, work_status
from transom.config import ErrorWhen, Poll
from transom.media_types import essence, is_json
from transom.model import Call, Json, OutcomeKind, split_pointer
from transom.model.raw_json import Members, members_of, part_at, value_of
from transom.upstream import HttpRequest, HttpResponse

ACCEPTED = 202

_MULTI_STATUS = 207
_HTML = re.compile(r"\s*<(!doctype html|!--|(html|head|body|script|meta|div|p|h1|form)\b)", re.I)
_SIGN_IN_FORM = re.compile(r"""<input[^<>]{0,400}type=["']?password""", re.I)
_XML_ERROR = re.compile(r"\s*(<\?xml[^<>]*>)?\s*<Error(Response)?[\s>]")
_FAILED_XML_PART = re.compile(r"status>\s*HTTP/[\d.]+ [45]\d\d")
# An envelope says these of a request that has only started its work.
_ACKNOWLEDGEMENTS = ("ok", "success")
_LONGEST_QUOTE = 200
_LONGEST_STATUS = 60


class Answer(NamedTuple):
    """A response, with its body read once for all who look at it."""

    request: HttpRequest
    http: HttpResponse
    content: object
    """JSON as `Raw`, text, bytes, or `None`."""
    data: Raw | None
    """Its JSON, under whatever media type it came."""
    members: Members
    """Those of `data`, if that is an object."""

    @classmethod
    def of(cls, request: HttpRequest, http: HttpResponse, content: object) -> "Answer":
        data = as_json(content.encode()) if isinstance(content, str) else content
        if isinstance(data, Raw):
            return cls(request, http, content, data, members_of(data))
        return cls(request, http, content, None, {})


class Outcome(NamedTuple):
    kind: OutcomeKind = "ok"
    note: str | None = None


OK = Outcome()


def outcome_of(call: Call, answer: Answer, error_bytes: int) -> Outcome:
    """Raises the problem of an answer that failed, with `error_bytes` of the API's words."""
    http, rules = answer.http, call.tool.error_when
    if http.status >= 300:
        failures.check_status(call, http, error_bytes)
        return OK
    if rules and answer.data and any(_matches(rule, answer.data) for rule in rules):
        raise failures.failed_success(http, error_bytes)
    may_be_work = call.poll or call.tool.effect != "read" or http.status == ACCEPTED
    # A read's own data may have a status, which says nothing of background work.
    if may_be_work and (work := _of_work(call, answer, error_bytes)):
        return work
    if rules is None:
        doubt = None
    elif answer.data is not None:
        doubt = _check_json(call, answer, error_bytes)
    else:
        doubt = _check_text(call, answer, error_bytes)
    if http.status == ACCEPTED and call.tool.poller:
        return Outcome("accepted", doubt)
    if call.poll:
        return _of_poll_without_status(call.poll, answer, doubt)
    return Outcome("unclear", doubt) if doubt else OK


def _matches(rule: ErrorWhen, data: Raw) -> bool:
    if (found := part_at(data, split_pointer(rule.pointer))) is None:
        return False
    if rule.not_empty:
        return not is_empty(found) and scalar(found) is not False
    value = value_of(found)
    # To Python, 0 equals false.
    return bool(value == rule.equals) and isinstance(value, bool) == isinstance(rule.equals, bool)


def _check_json(call: Call, answer: Answer, error_bytes: int) -> str | None:
    """Raises a failure, and gives the note for a sign that could be either."""
    assert answer.data is not None
    sign = find_sign(call, answer.data, answer.members, answer.http.status == _MULTI_STATUS)
    if sign is None:
        return None
    # The vendor's own rule has read such a member, and has found no failure in it.
    judged = {split_pointer(rule.pointer)[:1] for rule in call.tool.error_when or ()}
    is_judged = any((name,) in judged for name in answer.members if sign.path != (name,))
    if sign.path in judged:
        return None
    if sign.weight is Weight.PARTLY_FAILED and call.tool.effect != "read":
        raise failures.partial_failure(answer.http, error_bytes)
    if sign.weight is Weight.FAILED and not (is_judged and scalar(sign.value) is not False):
        raise failures.failed_success(answer.http, error_bytes)
    return f"The API's answer has {quote(call, sign)}, which may show a failure. Check it."


def _check_text(call: Call, answer: Answer, error_bytes: int) -> str | None:
    text, http = answer.content, answer.http
    if not isinstance(text, str):
        return None
    if http.status == _MULTI_STATUS and _FAILED_XML_PART.search(text):
        if call.tool.effect != "read":
            raise failures.partial_failure(http, error_bytes)
        return "The API's answer gives a status of 400 or more for one of its parts."
    if _is_html(answer):
        if call.tool.answers_only_json:
            raise failures.web_page(http, call.tool.effect != "read", error_bytes)
        if call.tool.answers != "other" and _SIGN_IN_FORM.search(text):
            return "The API's answer looks like a sign-in page, so the call may not have worked."
    if _XML_ERROR.match(text):
        return "The API's answer is an <Error> element, which may show a failure. Check it."
    return None


def _is_html(answer: Answer) -> bool:
    """Some frameworks label any text as HTML, and a stored page may be served as plain text."""
    media_type = answer.http.headers.get("content-type", "")
    if not isinstance(answer.content, str) or "content-disposition" in answer.http.headers:
        return False
    if essence(media_type) in ("text/html", "application/xhtml+xml"):
        return answer.content.lstrip().startswith("<")
    return (not media_type or is_json(media_type)) and bool(_HTML.match(answer.content))


def quote(call: Call, sign: Sign) -> str:
    """The member for a note, which `redact` does not reach later."""
    name = f"`{'.'.join(sign.path)[:_LONGEST_QUOTE]}`"
    if call.poll:  # The tool that started the work may redact more than this one.
        return name
    keys = tuple(key for key in sign.path if not key.isdecimal())
    try:
        value = value_of(redact_raw(sign.value, call.tool.redact, keys))
    except (LookupError, ValueError, RecursionError):
        return name
    return f"{name}: {msgspec.json.encode(failures.bounded(value, _LONGEST_QUOTE)).decode()}"


def _of_work(call: Call, answer: Answer, error_bytes: int) -> Outcome | None:
    """For a poll, or a first answer that tells how its work stands. `None` if it does not."""
    tool, is_accepted = call.tool, answer.http.status == ACCEPTED
    poll = call.poll
    if poll is None and tool.poller:
        if tool.poll and tool.poll.status is not None:
            poll = tool.poll
        elif is_google_operation(answer.members):
            poll = Poll()
    status = poll and answer.data and work_status(poll, answer.data, answer.members)
    if not (poll and status):
        return Outcome("running") if call.poll and is_accepted else None
    state = f"Its status is {_quoted(status.value)}"
    match status.state:
        case State.FAILED:
            raise failures.work_failed(_quoted(status.value), answer.http, error_bytes)
        case State.PARTLY_FAILED:
            raise failures.partial_failure(answer.http, error_bytes)
        case State.SUCCEEDED:
            is_early = is_accepted or not call.poll
            if is_early and str(status.value).lower() in _ACKNOWLEDGEMENTS:
                return Outcome("running") if call.poll else None
            return _of_ended_work(call, answer, status, error_bytes)
        case State.UNKNOWN if not is_accepted:
            if _is_redirected(answer):  # What the work has made has a status of its own.
                return Outcome("finished")
            return Outcome("accepted", f"{state}, and this server does not know what that means.")
    return Outcome("running", f"{state}, which is not known to be final.")


def _of_ended_work(call: Call, answer: Answer, status: WorkStatus, error_bytes: int) -> Outcome:
    """`done` and "finished" say that work has ended, and its errors say how."""
    names = errors_beside(answer.members) if call.tool.error_when is not None else []
    if not names:
        return Outcome("finished")
    if str(status.value).lower().startswith("succe"):
        note = f"The work succeeded, but `{names[0]}` in its answer reports an error. Check it."
        return Outcome("finished", note)
    raw = answer.members[names[0]]
    if isinstance(value_of(raw), list) or type(scalar(raw)) is int:
        raise failures.partial_failure(answer.http, error_bytes)
    raise failures.work_failed(f"{_quoted(status.value)} and an error", answer.http, error_bytes)


def _of_poll_without_status(poll: Poll, answer: Answer, doubt: str | None) -> Outcome:
    if poll.status is not None and not _is_product(answer):
        note = f"The API's answer has no status at {poll.status}, so its state is unknown."
        return Outcome("running", note)
    if _is_html(answer):
        return Outcome("accepted", "The API answered with a web page in place of its status.")
    return Outcome("finished", doubt)


def _is_product(answer: Answer) -> bool:
    """Whether an answer with no status is what the work made: a file, or a redirect's target."""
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


def _quoted(status: Json) -> str:
    text = msgspec.json.encode(status).decode()
    # A structure may hold a redacted field, and a note is not redacted.
    return "(an object or a list)" if isinstance(status, list | dict) else text[:_LONGEST_STATUS]
