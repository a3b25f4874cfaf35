"""Reads an API's answers to learn whether background work goes on, and where to poll it."""

import re
from time import time
from urllib.parse import urljoin, urlsplit

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.answers.content import as_json
from transom.answers.failures import bounded
from transom.answers.members import is_echo
from transom.answers.outcomes import ACCEPTED
from transom.answers.rate_headers import wait_of
from transom.config import Poll
from transom.model import Call, Json, JsonObject, PendingWork, Result, split_pointer
from transom.model.raw_json import members_of, part_at, value_of
from transom.naming import words
from transom.problems import Problem
from transom.upstream.messages import encoded
from transom.urls import origin

ADDRESS = "address"
"""The argument that says where to poll, if no operation is named: a path and query on the API."""
RESULT_ADDRESS = "resultAddress"
"""The argument that holds the result's address, if that differs from the status address."""
STATUS_HEADERS = ("operation-location", "azure-asyncoperation")

# A plain `url` may be one that a user of the API wrote, so only these names are followed.
_STATUS_FIELD = re.compile(r"(status|poll|polling|monitor|progress)(queryget)?(ur[il]|href|link)")
_LONGEST_RETRY_AFTER = 3600
_UPSTREAM_BYTES = 4096


class _Elsewhere(Exception):
    """The API has named an address on another origin, or one that is not safe to follow."""


def read_start(call: Call, inherited: JsonObject, result: Result) -> Result:
    """Marks a first answer as pending if its work can be polled, or `accepted` if it cannot.

    An answer with no work running stays final. `inherited` are the poll's arguments that come from
    the call. If the tool has a `poll` setting, work that cannot be polled raises `poll_failed`.
    """
    tool, poll = call.tool, call.tool.polling.poll
    if result.outcome == "finished":
        return _ended(result)
    is_running, extra = result.outcome in ("accepted", "running"), {}
    if poll and poll.operation:
        missing = [pointer for pointer in poll.arguments.values() if _at(result, pointer) is None]
        if not missing:
            return _pending(tool.name, _poll_arguments(poll, inherited, result), result)
        lack = f"its answer has nothing at {missing[0]}"
    else:
        try:
            if addresses := _addresses(call, result, is_running):
                return _pending(tool.name, inherited | addresses, result)
            lack = "its answer names no address to ask"
        except _Elsewhere as elsewhere:
            lack = "the address that it names is on another origin, and is never asked"
            is_running, extra = True, {"location": elsewhere.args[0]}
    if is_running and poll:
        raise _cannot_follow(lack, result).extended(**extra)
    if is_running:
        note = f"The API has accepted the work, and {lack}. {result.note or ''}"
        return accepted(result, note)
    if poll and tool.effect != "read":
        return replace(result, note=result.note or f"No background work was waited for, as {lack}.")
    return result


def read_status(starter: str, poll: Poll, arguments: JsonObject, result: Result) -> Result:
    """Returns a poll's answer, marked as pending if the work runs on or its result is unread.

    `starter` names the tool that started the work, and `arguments` are those of this poll.
    """
    response = result.response
    if response and response.status == ACCEPTED and result.outcome != "finished":
        try:
            # An operation is polled by its own arguments, and one may be named `address`.
            moved = not poll.operation and _header_address(result, (*STATUS_HEADERS, "location"))
        except _Elsewhere as elsewhere:
            problem = _cannot_follow("its address has moved to another origin", result)
            raise problem.extended(location=elsewhere.args[0]) from None
        if moved and moved not in (arguments[ADDRESS], arguments.get(RESULT_ADDRESS)):
            arguments = {key: value for key, value in arguments.items() if key != RESULT_ADDRESS}
            arguments[ADDRESS] = moved
        return _pending(starter, arguments, result)
    if result.outcome == "running":
        return _pending(starter, arguments, result)
    if result.outcome == "accepted":
        return accepted(result, result.note or "")
    if result.outcome == "finished" and not poll.operation and RESULT_ADDRESS in arguments:
        ended = replace(result, note="It has succeeded, and its result is yet to be read.")
        return _pending(starter, arguments | {ADDRESS: arguments[RESULT_ADDRESS]}, ended)
    return _ended(result)


def accepted(result: Result, state: str) -> Result:
    """Marks `result` as `accepted`: the work has started, but polling cannot tell how it ends."""
    advice = "It may yet succeed or fail. Do not start it again: read the current state later."
    note = f"The work has not been seen to finish. {state.strip()} {advice}"
    return replace(result, outcome="accepted", note=note, pending=None)


def asks_for_result(arguments: JsonObject) -> bool:
    """Returns True if a poll with these arguments reads the work's result, and not its status."""
    return RESULT_ADDRESS in arguments and arguments.get(ADDRESS) == arguments[RESULT_ADDRESS]


def _ended(result: Result) -> Result:
    if result.outcome != "finished":
        return result
    return replace(result, outcome="unclear" if result.note else "ok")


def _pending(starter: str, arguments: JsonObject, result: Result) -> Result:
    headers = result.response.headers if result.response else {}
    delay = min(wait_of(headers, ACCEPTED, False) or 0, _LONGEST_RETRY_AFTER)
    work = PendingWork(starter, arguments, delay and time() + delay, result.note or "")
    return replace(result, outcome="ok", note=None, pending=work)


def _addresses(call: Call, result: Result, is_running: bool) -> JsonObject:
    """Returns the status and result addresses that a first answer names, as a poll's arguments."""
    if (response := result.response) is None:
        return {}
    if status := _header_address(result, STATUS_HEADERS):
        has_result = response.status == ACCEPTED and call.tool.http.method != "DELETE"
        made = has_result and _header_address(result, ("location",))
        return {ADDRESS: status} | ({RESULT_ADDRESS: made} if made and made != status else {})
    # `Location` counts only while work runs, as it also names a record that a write has made.
    if not is_running:
        return {}
    own = _path_and_query(response.url)
    address = _header_address(result, ("location",)) or _field_address(call, result)
    # To ask the request's own address again may start the work again.
    if not address and (content := _header_address(result, ("content-location",))) != own:
        address = content
    if not address and call.tool.polling.poll and call.tool.http.method == "GET":
        address = own
    return {ADDRESS: address} if address else {}


def _header_address(result: Result, names: tuple[str, ...]) -> str | None:
    assert result.response is not None
    location = next(filter(None, map(result.response.headers.get, names)), None)
    return location and _on_origin(result.response.url, location)


def _field_address(call: Call, result: Result) -> str | None:
    assert result.response is not None
    for name, raw in members_of(_raw(result)).items():
        location = value_of(raw) if _STATUS_FIELD.fullmatch("".join(words(name))) else None
        if location and isinstance(location, str) and not is_echo(call.arguments, name, raw):
            return _on_origin(result.response.url, location)
    return None


def _on_origin(base: str, location: str) -> str:
    try:
        url = encoded(urljoin(base, location.strip()))
        if origin(url) == origin(base) and urlsplit(url).username is None:
            return _path_and_query(url)
    except ValueError:
        pass
    raise _Elsewhere(location)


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
    """Splits a key of `poll.arguments`: an argument's name, or a pointer such as `/body/id`."""
    return split_pointer(target) if target.startswith("/") else (target,)


def _cannot_follow(reason: str, result: Result) -> Problem:
    value = value_of(_raw(result))
    said: JsonObject = {} if value is None else {"upstream": bounded(value, _UPSTREAM_BYTES)}
    return Problem(
        "poll_failed",
        f"The API accepted the work, but it cannot be followed: {reason}. It may yet succeed or "
        "fail, so do not start it again: read the current state later.",
        **said,
    )


def _at(result: Result, pointer: str) -> Json:
    found = part_at(_raw(result), split_pointer(pointer))
    return None if found is None else value_of(found)


def _raw(result: Result) -> Raw:
    """Returns the result's data as raw JSON, parsing text that holds JSON.

    An id in JSON that is sent as `text/plain` would otherwise go unread.
    """
    data = result.data
    raw = as_json(data.encode()) if isinstance(data, str) else data
    return raw if isinstance(raw, Raw) else Raw(msgspec.json.encode(data))
