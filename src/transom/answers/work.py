"""What an answer says of the work that an API does in the background."""

import re
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Raw

from transom.answers.signs import Role, is_record, reports_error, role_of, scalar
from transom.config import Poll
from transom.model import Json, split_pointer
from transom.model.raw_json import Members, is_object, members_of, part_at, value_of
from transom.naming import words


class State(Enum):
    """Where an answer has several statuses, the one that comes first here counts."""

    FAILED = auto()
    PARTLY_FAILED = auto()
    RUNNING = auto()
    UNKNOWN = auto()
    SUCCEEDED = auto()


class WorkStatus(NamedTuple):
    state: State
    value: Json


_WORDS = {
    State.PARTLY_FAILED: r"partial(ly)?(succe(ss|eded)|fail(ed|ure)|completed?)?|.*witherrors",
    State.FAILED: r".*(fail(ed|ure)?|error(ed)?)|cancell?ed|aborted|rejected|expired|time(d)?out"
    r"|crashed|killed|terminated",
    State.SUCCEEDED: r"succe(ss|ssful|eded)|completed?|done|finished|ready|ok|processed",
    State.RUNNING: r"running|pending|(en)?queued|inprogress|processing|start(ed|ing)|notstarted"
    r"|accepted|waiting|scheduled|submitted|received|new|creating|updating|deleting|provisioning"
    r"|building|working|retrying|initiali[sz]ing|preparing|executing|cancell?ing|validating",
}
_PATTERNS = {state: re.compile(pattern) for state, pattern in _WORDS.items()}
_STATUS_NAMES = frozenset(
    words("status state phase runtimestatus provisioningstate jobstatus taskstatus operationstatus")
)
_VERDICT_NAMES = ("conclusion", "outcome", "result")
_HOLDERS = frozenset({"data", "job", "task", "operation", "attributes", "properties", "status"})


def work_status(poll: Poll, data: Raw, members: Members) -> WorkStatus | None:
    """By the settings' words if they give any, or else by the usual ones. `None` with no status."""
    if poll.status is None:
        found = _usual_statuses(members)
    else:
        path = split_pointer(poll.status)
        raw = part_at(data, path)
        if raw is None or (value := value_of(raw)) is None:
            return None
        state = State.SUCCEEDED if poll.has_succeeded(value) else State.RUNNING
        found = [WorkStatus(State.FAILED if poll.has_failed(value) else state, value)]
    return min(found, key=lambda status: status.state.value, default=None)


def errors_beside(members: Members) -> list[str]:
    """The members that report errors, in an answer whose status says that the work has ended."""
    return [
        name for name, raw in members.items() if role_of(name) is Role.ERROR and reports_error(raw)
    ]


def is_google_operation(members: Members) -> bool:
    """A long-running operation (AIP-151) comes with 200, and lacks `done` while it runs."""
    if "name" not in members or members.keys().isdisjoint(("done", "metadata")):
        return False
    return bool(re.search(r"(^|/)operations/", str(scalar(members["name"]))))


def _usual_statuses(members: Members, depth: int = 2) -> list[WorkStatus]:
    found = []
    if type(done := members.get("done") and scalar(members["done"])) is bool:
        found.append(WorkStatus(State.SUCCEEDED if done else State.RUNNING, done))
    elif is_google_operation(members):
        found.append(WorkStatus(State.RUNNING, False))
    for name, raw in members.items():
        if is_object(raw):
            # What finished work has made has a status of its own, such as "active".
            if depth and name in _HOLDERS:
                inner = members_of(raw)
                is_product = name == "data" and is_record(members) and is_record(inner)
                found += [] if is_product else _usual_statuses(inner, depth - 1)
        elif (value := scalar(raw)) is None:
            continue
        elif "".join(words(name)) in _STATUS_NAMES:
            found.append(WorkStatus(_state_of(value), value))
        elif name in _VERDICT_NAMES and _state_of(value) is State.FAILED:
            found.append(WorkStatus(State.FAILED, value))
    return found


def _state_of(status: Json) -> State:
    word = "".join(words(str(status)))
    matching = (state for state, pattern in _PATTERNS.items() if pattern.fullmatch(word))
    return next(matching, State.UNKNOWN)
