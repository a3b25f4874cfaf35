"""What became of each write of a job, for the `writes` of its answer."""

from collections import Counter

from transom.model import JsonObject, json_size
from transom.writes.journal import ANSWERED, JournalEntry

_NOT_SENT = "not_sent"
_LISTED_BYTES = 600


class WriteTally:
    """The outcome of each write that a job has entered in its journal."""

    def __init__(self) -> None:
        self._writes: dict[str, tuple[str, str]] = {}
        """By step: the tool, and the outcome, which is empty while there is no answer."""

    def note(self, entry: JournalEntry, code: str) -> None:
        if entry.is_write:
            self._writes[entry.step] = entry.tool, _NOT_SENT if entry.is_unsent else code

    def is_entered(self, step: str) -> bool:
        """Whether the write of `step` may have been sent."""
        return step in self._writes and self._writes[step][1] != _NOT_SENT

    @property
    def is_empty(self) -> bool:
        return not any(map(self.is_entered, self._writes))

    @property
    def has_written(self) -> bool:
        partly_done = ("partial_failure", "job_cancelled")
        return any(code in (*ANSWERED, *partly_done) for _, code in self._writes.values())

    def listed(self, *, can_go_on: bool) -> list[JsonObject]:
        """The job's `writes`: one entry each or, past 600 bytes, a `count` by tool and outcome.

        A write with no answer is `pending` if the job `can_go_on`, and else `outcome_unknown`.
        """
        shown = {"": "pending", _NOT_SENT: "pending"} if can_go_on else {"": "outcome_unknown"}
        writes = [(tool, shown.get(code, code)) for tool, code in self._writes.values()]
        listed: list[JsonObject] = [{"operation": tool, "outcome": code} for tool, code in writes]
        if json_size(listed) <= _LISTED_BYTES:
            return listed
        kinds = Counter(writes).items()
        return [{"operation": tool, "outcome": code, "count": n} for (tool, code), n in kinds]
