"""What an API's answers say of its background work: where to ask, and whether it has ended."""

from time import time
from urllib.parse import urljoin, urlsplit

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.answers.content import as_json
from transom.answers.failures import bounded
from transom.answers.rate_headers import wait_of
from transom.config import Poll
from transom.media_types import essence, is_json
from transom.model import Json, JsonObject, PendingWork, Result, Tool, split_pointer
from transom.model.raw_json import members_of, part_at, value_of
from transom.problems import Problem
from transom.upstream.messages import encoded
from transom.urls import origin

ADDRESS = "address"
"""The argument of a poll that has no operation: a path and query on the API's origin."""

_ACCEPTED = 202
_STATUS_HEADERS = ("operation-location", "azure-asyncoperation")
_LONGEST_RETRY_AFTER = 3600
_LONGEST_STATUS = 60
_UPSTREAM_BYTES = 4096


def read_start(tool: Tool, poll: Poll, inherited: JsonObject, result: Result) -> Result:
    """The first answer, marked as pending if work goes on. Raises if that cannot be followed.

    `inherited` are the poll's arguments that come from the call itself.
    """
    is_accepted, status = _is_accepted(result), _status(poll, result)
    if poll.operation:
        missing = [pointer for pointer in poll.arguments.values() if _at(result, pointer) is None]
        if not missing:
            return _pending(tool.name, _poll_arguments(poll, inherited, result), result, "")
        lack = f"its answer has nothing at {missing[0]}"
    else:
        is_running = is_accepted or (status is not None and not poll.has_succeeded(status))
        address = _address(result, is_running)
        if not address and is_accepted and result.response and tool.route.startswith("GET "):
            address = _path_and_query(result.response.url)  # It is its own status.
        if address:
            return _pending(tool.name, inherited | {ADDRESS: address}, result, "")
        lack = "its answer has no Operation-Location or Location header"
    # A read's own data may have a status, which says nothing of background work.
    if not is_accepted and tool.effect == "read":
        return result
    if status is not None and _has_ended(poll, status, result):
        return result
    if is_accepted or status is not None:
        raise _cannot_follow(lack, result)
    return replace(result, note=f"No background work was waited for, as {lack}.")


def read_status(starter: str, poll: Poll, arguments: JsonObject, result: Result) -> Result:
    """A poll's answer, marked as pending unless the work has succeeded. Raises if it failed."""
    status, is_accepted = _status(poll, result), _is_accepted(result)
    if status is not None:
        if _has_ended(poll, status, result):
            return result
        state = f"Its status is {_quoted(status)}, which is not known to be final."
    elif is_accepted:
        state = ""
    elif poll.status is None:
        _refuse_unexplained_status(starter, result)
        return result
    elif _is_product(result, arguments.get(ADDRESS) if not poll.operation else None):
        return result
    else:
        state = f"The API's answer has no status at {poll.status}, so its state is unknown."
    if is_accepted and not poll.operation and (address := _address(result, True)):
        arguments = arguments | {ADDRESS: address}
    return _pending(starter, arguments, result, state)


def _pending(starter: str, arguments: JsonObject, result: Result, state: str) -> Result:
    headers = result.response.headers if result.response else {}
    delay = min(wait_of(headers, _ACCEPTED, False) or 0, _LONGEST_RETRY_AFTER)
    return replace(result, pending=PendingWork(starter, arguments, delay and time() + delay, state))


def _has_ended(poll: Poll, status: Json, result: Result) -> bool:
    """Whether it has succeeded. Raises `operation_failed`."""
    if poll.has_failed(status):
        raise Problem(
            "operation_failed",
            f"The work was started, and ended with the status {_quoted(status)}. Read why in "
            "`upstream`. To try again, make a corrected call with a new idempotencyKey.",
            **_upstream(result),
        )
    return poll.has_succeeded(status)


def _refuse_unexplained_status(starter: str, result: Result) -> None:
    """A 200 may well say "Running" or "Failed", and only the settings can tell which is which."""
    for name, value in members_of(_raw(result)).items():
        if name.lower() == "status" and (status := value_of(value)) is not None:
            raise Problem(
                "poll_failed",
                f"The API gives the status {_quoted(status)}, and this server is not told what "
                "that means: judge by `upstream`. Its operator can set status, succeeded and "
                f"failed under [tools.override.{starter}.poll].",
                **_upstream(result),
            )


def _is_product(result: Result, asked: str | None) -> bool:
    """Whether an answer with no status is what the work made: a file, or a redirect's target."""
    if (response := result.response) is None:
        return False
    if "attachment" in response.headers.get("content-disposition", "").lower():
        return True
    # HTML or plain text may be a sign-in page, or a proxy's notice.
    media_type = essence(response.headers.get("content-type", ""))
    if asked and urlsplit(response.url).path.rstrip("/") != asked.partition("?")[0].rstrip("/"):
        return media_type != "text/html"
    return media_type not in ("", "text/html", "text/plain") and not is_json(media_type)


def _address(result: Result, is_running: bool) -> str | None:
    """`Location` counts only while work runs, as it also names what a write has made."""
    if (response := result.response) is None:
        return None
    names = (*_STATUS_HEADERS, "location") if is_running else _STATUS_HEADERS
    location = next(filter(None, map(response.headers.get, names)), None)
    if location is None:
        return None
    try:
        url = encoded(urljoin(response.url, location.strip()))
        if origin(url) == origin(response.url) and urlsplit(url).username is None:
            return _path_and_query(url)
    except ValueError:
        pass
    reason = "`location` is not on the API's own origin, and is never asked"
    raise _cannot_follow(reason, result).extended(location=location)


def _path_and_query(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.path or '/'}?{parts.query}".removesuffix("?")


def _poll_arguments(poll: Poll, inherited: JsonObject, result: Result) -> JsonObject:
    arguments = dict(inherited)
    for target, pointer in poll.arguments.items():
        *parents, name = argument_path(target)
        holder = arguments
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[name] = _at(result, pointer)
    return arguments


def argument_path(target: str) -> tuple[str, ...]:
    """A key of `poll.arguments` is an argument's name, or a pointer such as `/body/id`."""
    return split_pointer(target) if target.startswith("/") else (target,)


def _cannot_follow(reason: str, result: Result) -> Problem:
    return Problem(
        "poll_failed",
        f"The API accepted the work, but it cannot be followed: {reason}. It may yet succeed or "
        "fail, so do not start it again: read the current state later.",
        **_upstream(result),
    )


def _is_accepted(result: Result) -> bool:
    return result.response is not None and result.response.status == _ACCEPTED


def _status(poll: Poll, result: Result) -> Json:
    return None if poll.status is None else _at(result, poll.status)


def _at(result: Result, pointer: str) -> Json:
    found = part_at(_raw(result), split_pointer(pointer))
    return None if found is None else value_of(found)


def _raw(result: Result) -> Raw:
    """JSON counts under any media type: else a status sent as `text/plain` would go unread."""
    data = result.data
    raw = as_json(data.encode()) if isinstance(data, str) else data
    return raw if isinstance(raw, Raw) else Raw(msgspec.json.encode(data))


def _upstream(result: Result) -> JsonObject:
    value = value_of(_raw(result))
    return {} if value is None else {"upstream": bounded(value, _UPSTREAM_BYTES)}


def _quoted(status: Json) -> str:
    text = msgspec.json.encode(status).decode()
    # A structure may hold a redacted field, and `detail` is not redacted.
    return "(an object or a list)" if isinstance(status, list | dict) else text[:_LONGEST_STATUS]
