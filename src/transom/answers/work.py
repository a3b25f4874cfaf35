"""What an answer says of the work that an API does in the background."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Raw

from transom.answers.members import (
    MOST_MEMBERS,
    Kind,
    is_record,
    kind_of,
    reports_error,
    scalar,
    speaks_of_failure,
)
from transom.config import Poll
from transom.model import Json, split_pointer
from transom.model.raw_json import (
    Members,
    is_list,
    is_object,
    is_text,
    items_of,
    members_of,
    part_at,
    value_of,
)
from transom.naming import words


class State(Enum):
    """The state of background work. Of several in one answer, the first in this order counts."""

    FAILED = auto()
    PARTLY_FAILED = auto()
    RUNNING = auto()
    UNKNOWN = auto()
    SUCCEEDED = auto()


class WorkStatus(NamedTuple):
    """The state of background work, with the name and value of the member that shows it."""

    state: State
    name: str
    value: Json


_WORDS = {
    State.SUCCEEDED: r"succe(ss|ssful|eded)|completed?|done|finished|ready|ok|processed"
    r"|.*(no|without)errors?",
    State.PARTLY_FAILED: r"partial(ly)?(succe(ss|eded)|fail(ed|ure)|completed?)?|.*witherrors",
    State.FAILED: r".*(fail(ed|ure)?|error(ed)?)|cancell?ed|aborted|rejected|expired|time(d)?out"
    r"|crashed|killed|terminated",
    State.RUNNING: r"running|pending|(en)?queued|inprogress|processing|start(ed|ing)|notstarted"
    r"|accepted|waiting|scheduled|submitted|received|new|creating|updating|deleting|provisioning"
    r"|building|working|retrying|initiali[sz]ing|preparing|executing|cancell?ing|validating",
}
_PATTERNS = {state: re.compile(pattern) for state, pattern in _WORDS.items()}
_STATUS_WORDS = ("status", "state", "phase")
_FLAG_WORDS = ("done", "completed", "complete", "finished", "ready")
_VERDICT_NAMES = ("conclusion", "outcome", "result")
# Objects that may hold the work's status. Any other object is taken for part of the work's result.
_HOLDERS = frozenset(words("data job task operation attributes properties status state"))
_IN_TEXT = re.compile(
    r"\s*(\w{1,30})\s*$|.{0,2000}?<(?:\w+:)?(?:status|state)>\s*(\w+)", re.I | re.S
)
_PASSES = re.compile(r"rate.?limit|too many requests|try again|unauthori[sz]ed|unavailable", re.I)


def work_status(poll: Poll, data: Raw | None, text: str | None) -> WorkStatus | None:
    """Returns the work's status, if any: where `poll` points, or else under a common name."""
    if poll.status is not None:
        path = split_pointer(poll.status)
        raw = data and part_at(data, path)
        if raw is None or (value := value_of(raw)) is None:
            return None
        state = State.SUCCEEDED if poll.has_succeeded(value) else State.RUNNING
        return WorkStatus(
            State.FAILED if poll.has_failed(value) else state, "".join(path[-1:]), value
        )
    text = scalar(data) if data is not None and is_text(data) else text
    if data is None or is_text(data):
        word = (found := _IN_TEXT.match(text or "")) and (found[1] or found[2])
        is_known = word and _state_of(word) is not State.UNKNOWN
        return WorkStatus(_state_of(word), "status", word) if is_known else None
    members = _only_item(data)
    if _is_about_the_poll(members):
        return None
    statuses = list(_usual_statuses(members))
    # Azure's `provisioningState` takes precedence over the state of the resource itself.
    statuses = [each for each in statuses if each.name == "provisioningState"] or statuses
    return min(statuses, key=lambda status: status.state.value, default=None)


def errors_of_work(members: Members, depth: int = 1) -> Iterator[tuple[str, Raw]]:
    """Yields the members that report errors, in an answer that says that the work has ended."""
    for name, raw in members.items():
        if speaks_of_failure(name):
            yield from [(name, raw)] if reports_error(name, raw) else ()
        elif kind_of(name) is Kind.FLAG and scalar(raw) is False:
            yield name, raw
        elif depth and is_object(raw) and (_is_holder(name, members) or "count" in name.lower()):
            yield from errors_of_work(members_of(raw), depth - 1)


def is_google_operation(members: Members) -> bool:
    """Returns True for a Google long-running operation (AIP-151).

    Such an answer comes with the status 200, and lacks `done` while the work runs.
    """
    if "name" not in members:
        return False
    kind = scalar(members["kind"]) if "kind" in members else ""
    return str(kind).endswith("#operation") or (
        members.keys() <= {"name", "metadata", "done", "error", "response", "@type"}
        and bool(re.search(r"(^|/)operations/", str(scalar(members["name"]))))
    )


def _only_item(data: Raw) -> Members:
    """The members of the answer, or of the one item of its list."""
    items = items_of(data) if is_list(data) and len(data) < 8192 else []
    return members_of(items[0] if len(items) == 1 else data)


def _is_about_the_poll(members: Members) -> bool:
    """Returns True if the answer says that the poll was refused, which says nothing of the work."""
    return not is_record(members) and any(
        kind_of(name) in (Kind.MESSAGE, Kind.ERROR) and _PASSES.search(str(scalar(raw)))
        for name, raw in members.items()
    )


def _usual_statuses(members: Members, depth: int = 2) -> Iterator[WorkStatus]:
    if len(members) > MOST_MEMBERS * 4:
        return
    if "done" not in members and "kind" not in members and is_google_operation(members):
        yield WorkStatus(State.RUNNING, "done", False)
    for name, raw in members.items():
        parts, value = words(name) or [""], scalar(raw)
        if is_object(raw) and depth and _is_holder(name, members):
            yield from _usual_statuses(members_of(raw), depth - 1)
        elif type(value) is bool and parts[-1] in _FLAG_WORDS and parts[:-1] in ([], ["is"]):
            yield WorkStatus(State.SUCCEEDED if value else State.RUNNING, name, value)
        elif value not in (None, 200) and parts[-1] in _STATUS_WORDS:
            # A name such as `import_status` counts only with a known word, as `tax_state` has none.
            if (state := _state_of(value)) is not State.UNKNOWN or not parts[:-1]:
                yield WorkStatus(state, name, value)
        elif name in _VERDICT_NAMES and _state_of(value) is State.FAILED:
            yield WorkStatus(State.FAILED, name, value)


def _is_holder(name: str, members: Members) -> bool:
    """Returns True if the member `name` may hold the status: by its name, or as the only data."""
    if is_record(members):
        return name in ("attributes", "properties", "status", "state")
    is_alone = all(_is_formality(*each) for each in members.items() if each[0] != name)
    return is_alone or "".join(words(name)[-1:]) in _HOLDERS


def _is_formality(name: str, raw: Raw) -> bool:
    """Whether a member only says that the poll itself went well, or which request it was."""
    if kind_of(name) is Kind.STATUS:
        return str(scalar(raw)).lower() in ("ok", "success", "200", "0")
    return kind_of(name) is not Kind.DATA


def _state_of(status: Json) -> State:
    # Google writes `JOB_STATE_RUNNING`.
    word = re.sub(r"^.*(state|status)(?=.)", "", "".join(words(str(status))))
    matching = (state for state, pattern in _PATTERNS.items() if pattern.fullmatch(word))
    return next(matching, State.UNKNOWN)
