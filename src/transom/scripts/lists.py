"""The host's side of a script's `items`: its open lists, their limits, and their batches."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from transom.config import Limits, parse_rate
from transom.functions.inner_calls import InnerCalls
from transom.model import Job, Json, JsonObject
from transom.model.raw_json import in_parts
from transom.model.values import encode_json
from transom.paging.ahead import PageCall
from transom.paging.forecast import ByteLimit, ListLimits, ListTooLong
from transom.paging.reader import Batch, ListReader, ListRequest, NotAList
from transom.problems import Problem

_FEWER_CALLS = "Narrow it with a filter, or leave out a small limit."
_KEEP_LESS = "Pass each=function, which keeps none of them, or selectFields, or a filter."


class PageToSend(NamedTuple):
    """A call for a page of a list, with its tool's name and its arguments."""

    name: str
    arguments: JsonObject
    call: PageCall


@dataclass(eq=False, slots=True)
class _OpenList:
    """A list that the script is reading, with the batches that it has yet to take."""

    name: str
    reader: ListReader
    future_id: int
    """The sandbox's future on which the script awaits the next batch."""
    batches: deque[bytes] = field(default_factory=deque)


class ScriptLists:
    """The lists that one script is reading.

    Their state changes only when `Execution` takes an answer, so a resumed job repeats it.
    """

    def __init__(
        self, inner: InnerCalls, job: Job | None, limits: Limits, calls_left: Callable[[], int]
    ) -> None:
        self._inner = inner
        deadline = monotonic() + limits.script_seconds
        self._limits = {
            keeps: _ScriptLimits(job, limits, calls_left, deadline, keeps)
            for keeps in (True, False)
        }
        self._open: list[_OpenList] = []
        self._served: _OpenList | None = None

    def open(self, future_id: int, request: ListRequest) -> PageToSend:
        """Starts to read a list, and returns the call for its first page."""
        reader = self._inner.reader(request, self._limits[request.can_replace])
        self._open.append(_OpenList(request.name, reader, future_id))
        [first] = reader.calls(1)
        return PageToSend(request.name, reader.arguments_of(first), first)

    def wait(self, future_id: int) -> None:
        """Notes that the script awaits more of the list that gave it the last batch."""
        if self._served:
            self._served.future_id, self._served = future_id, None

    def next_batch(self) -> tuple[int, bytes | Problem | NotAList] | None:
        """A waiting future's id, with its next batch or its failure. Raises `script_limit`."""
        if self._served:  # The script has not asked for more, so its `each` has raised.
            self._open.remove(self._served)
            self._served = None
        for each in self._open:
            answer: bytes | Problem | NotAList | None
            try:
                answer = self._batch_of(each)
            except ListTooLong as refusal:
                raise refusal.problem from None
            except (Problem, NotAList) as failure:
                answer = failure
            if answer is None:
                continue
            if isinstance(answer, bytes) and (each.batches or not each.reader.is_done):
                self._served = each
            else:
                self._open.remove(each)
            return each.future_id, answer
        return None

    def calls(self, room: int) -> list[PageToSend]:
        """Up to `room` calls for later pages. Lists that were opened earlier come first."""
        pages: list[PageToSend] = []
        for each in self._open:
            for call in each.reader.calls(room - len(pages)):
                pages.append(PageToSend(each.name, each.reader.arguments_of(call), call))
        return pages

    def _batch_of(self, open_list: _OpenList) -> bytes | None:
        reader, batches = open_list.reader, open_list.batches
        if not batches and (batch := reader.take()):
            batches += _encoded(batch, reader.is_done)
        return batches.popleft() if batches else None


def _encoded(batch: Batch, is_last: bool) -> Iterator[bytes]:
    """A batch as JSON for the sandbox, in parts, since parsing can take 30 times its size."""
    parts = in_parts(batch.items)
    for number, part in enumerate(parts, 1):
        yield encode_json((part, batch.replaces and number == 1, is_last and number == len(parts)))


class _ScriptLimits(ListLimits):
    """A script's limits on one list: its calls, its time and, if it keeps the items, its memory."""

    def __init__(
        self,
        job: Job | None,
        limits: Limits,
        calls_left: Callable[[], int],
        deadline: float,
        keeps: bool,
    ) -> None:
        super().__init__(job)
        if keeps:
            self.bytes.append(
                ByteLimit("script_bytes", limits.script_bytes, _in_memory, _KEEP_LESS)
            )
        self._calls_left = calls_left
        self._deadline = None if job else deadline  # A job pauses, and goes on.
        self._rate = limits.rate

    @property
    def calls_left(self) -> int:
        return self._calls_left()

    def check_calls(self, name: str, total: int, calls: int, rate: JsonObject) -> None:
        if calls > self.calls_left:
            why = f"take {calls:,} more calls, of {self.calls_left:,} that are left. {_FEWER_CALLS}"
            raise ListTooLong(name, total, "script_calls", why)
        count, period = parse_rate(self._rate)
        # Of a tighter rate, such as the API's own, nothing shows how fast it fills again.
        if self._deadline is None or rate.get("limit") != count:
            return
        windows = 1 + (self._deadline - monotonic() - rate.get("reset", 0) + 1) // period
        if calls > (allowed := rate["remaining"] + max(0, int(windows)) * count):
            why = (
                f"take {calls:,} more calls, and the rate limit allows {allowed:,} in the script's "
                f"time. {_FEWER_CALLS} The rate fills again in {rate.get('reset', 0)} seconds."
            )
            raise ListTooLong(name, total, "script_seconds", why)


def _in_memory(value: Json) -> int:
    """A low estimate of the bytes that `value` takes in Monty 1.7, which shares short strings."""
    if isinstance(value, dict):
        return 120 + sum(40 + _in_memory(member) for member in value.values())
    if isinstance(value, list):
        return 120 + sum(map(_in_memory, value))
    return 16 + (len(value) if isinstance(value, str) and len(value) > 64 else 0)
