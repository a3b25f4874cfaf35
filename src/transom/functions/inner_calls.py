"""The calls that a running tool makes to other tools."""

import asyncio
import itertools
from collections.abc import AsyncGenerator
from functools import partial
from typing import Any, cast

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.functions.answer_queue import AnswerQueue
from transom.model import Call, EncodedResult, Json, JsonObject, Result
from transom.model.raw_json import in_parts, length_of
from transom.model.result import PageChoice
from transom.model.values import exact_number
from transom.paging.ahead import PAGES_AT_ONCE, PageCall
from transom.paging.checks import Walk
from transom.paging.fields import EMPTY_LIST
from transom.paging.forecast import ListLimits, ListTooLong
from transom.paging.reader import ListReader, ListRequest, checked, holds_as_many_as_asked, listed
from transom.problems import Problem, for_parent

_decode = msgspec.json.Decoder().decode
_decode_exactly = msgspec.json.Decoder(float_hook=exact_number).decode

UNREADABLE = (
    "succeeded, but its answer is nested too deeply, or holds too long a number, to be read by "
    "code. If it is a write, do not send it again."
)

_MAX_NOTES = 3
_MOVED_BY_WRITES = (
    "Writes were made between its pages, which may have moved items out of reach. Read the whole "
    "list with items before you change it."
)


class InnerCalls:
    """Numbers the calls of one parent, and sends each down the same path as a client's.

    It keeps what their answers warn of, since the code that made them may not look.
    """

    def __init__(self, parent: Call, is_wanted: asyncio.Event | None = None) -> None:
        self._parent = parent
        self._answers = AnswerQueue(parent, is_wanted)
        self._steps = itertools.count(1)
        self._walks: dict[str, Walk] = {}
        """The walks that the tool makes itself, by the cursor of the next page."""
        self._writes = 0
        self._last_pages: dict[str, tuple[int, int | None]] = {}
        """For each list: `_writes` when a page of it was last read, and its total then."""
        self._notes: dict[tuple[str, str], str] = {}
        self._outcomes: set[str] = set()
        self._fields_not_found: dict[tuple[str, str], set[str]] = {}
        """For each tool and selection, the paths that none of its answers had."""
        self.rate_limit: JsonObject | None = None
        """The rate limit left after the latest call to start, which may not be the last to end."""
        self._latest_answered = 0

    @property
    def note(self) -> str | None:
        notes = [f"{name}: {note}" for (name, _), note in self._notes.items()]
        if len(notes) > _MAX_NOTES:
            others = sorted({name for name, _ in list(self._notes)[_MAX_NOTES:]})
            notes[_MAX_NOTES:] = [f"There are notes on {', '.join(others[:10])} too."]
        if missing := sorted({path for paths in self._fields_not_found.values() for path in paths}):
            notes.append(f"No answer had these selectFields: {', '.join(missing[:10])}.")
        return " ".join(notes) or None

    def noted(self, result: Result) -> Result:
        """The parent's result, with the notes and any uncertain outcome of its inner calls."""
        if not (note := self.note):
            return result
        kind = next((kind for kind in ("accepted", "unclear") if kind in self._outcomes), "ok")
        return replace(result, note=note, outcome=kind)

    async def page(self, name: str, arguments: JsonObject) -> EncodedResult:
        """One answer, which may be a page of a longer list."""
        result = await self._send(name, arguments)
        following = result.pagination.get("nextCursor")
        walk = self._walks.pop(str(arguments.get("pageCursor")), None)
        if walk or following:
            result = checked(walk := walk or Walk(), result)
            self._walks |= {following: walk} if following else {}
        if result.incomplete and (note := result.pagination.get("note")):
            self._notes.setdefault((name, "list"), note)
        return result

    async def data(self, name: str, arguments: JsonObject, *, whole: bool) -> Raw:
        """The data of one answer. If more follows, that is a note or, with `whole`, a problem."""
        result = await self._send(name, arguments)
        note, is_read = result.pagination.get("note"), not result.is_write
        if is_read and holds_as_many_as_asked(arguments, result):
            note = note if result.facts.is_doubted else None
        elif is_read and await self._has_more(name, arguments, result):
            if whole:
                raise Problem(
                    "paging_incomplete",
                    f"{name} has more than this one page, or may have. Use items(…) for the whole "
                    'list, or call(…, full=True) and its "data" for this page alone.'
                    + (f" {note}" if note else ""),
                )
            note = f"Only its first page was read. {note or ''}".strip()
        if note:
            self._notes[name, "list"] = note
        return result.data

    def reader(self, request: ListRequest, limits: ListLimits) -> ListReader:
        name = request.name

        def keep(note: str) -> None:
            self._notes[name, "list"] = note

        see = partial(self._see, name, request.arguments)
        return ListReader(request, limits, see, keep)

    async def fetch(self, name: str, arguments: JsonObject) -> EncodedResult | Problem:
        """Makes a call and keeps no note of it, since its outcome may yet be discarded."""
        step = next(self._steps)
        try:
            result = await self._answers.call(step, name, arguments)
        except Problem as problem:
            return for_parent(problem)
        if step > self._latest_answered and "rateLimit" in result.meta:  # A held write has none.
            self._latest_answered, self.rate_limit = step, result.meta["rateLimit"]
        return result

    async def items(
        self, name: str, arguments: JsonObject, is_partial: bool
    ) -> AsyncGenerator[Raw]:
        """Yields the items of a whole list, in short JSON lists.

        A tool that reads gets each list as it comes. For a tool that writes, all are read first,
        since its writes could move the later items.
        """
        is_buffered = self._parent.tool.effect != "read"
        request = ListRequest(name, arguments, is_partial, can_replace=is_buffered)
        reader = self.reader(request, ListLimits(self._parent.job))
        running: dict[asyncio.Task[EncodedResult | Problem], PageCall] = {}
        answered: asyncio.Queue[asyncio.Task[EncodedResult | Problem]] = asyncio.Queue()

        async def send(call: PageCall) -> EncodedResult | Problem:
            try:
                return await self.fetch(name, reader.arguments_of(call))
            finally:
                # A done callback would come a turn of the loop later, when a replay has gone on.
                answered.put_nowait(cast(Any, asyncio.current_task()))

        held: list[Raw] = []
        try:
            while not reader.is_done:
                if (batch := reader.take()) is None:
                    for call in reader.calls(PAGES_AT_ONCE - len(running)):
                        running[asyncio.create_task(send(call))] = call
                    task = await answered.get()
                    running.pop(task).outcome = task.result()
                elif not is_buffered:
                    for part in in_parts(batch.items):
                        yield part
                elif batch.replaces:
                    held = in_parts(batch.items)
                else:
                    held += in_parts(batch.items)
        except ListTooLong as refusal:
            raise refusal.problem from None
        finally:
            # Each task must start before it is cancelled, since a job's journal may hold its call.
            for task in running:
                task.get_loop().call_soon(task.cancel)
        for part in held:
            yield part

    def _note_moves(self, name: str, page: EncodedResult) -> None:
        """Warns if a write between two numbered pages may have moved items.

        An unchanged total counts as proof that none moved.
        """
        total = page.pagination.get("total")
        writes, earlier_total = self._last_pages.get(name, (self._writes, total))
        self._last_pages[name] = self._writes, total
        is_later = not (page.facts.is_first or page.is_write)
        if is_later and writes != self._writes and (total is None or total != earlier_total):
            self._notes[name, "moved"] = _MOVED_BY_WRITES

    async def _has_more(self, name: str, arguments: JsonObject, result: EncodedResult) -> bool:
        """Whether more items follow `result`. A next page that is only a guess is fetched."""
        if "nextCursor" in result.pagination and result.facts.is_guess and not result.incomplete:
            following = PageChoice(result.next_token)
            try:
                result = await self._send(name, arguments | {"pageCursor": following})
            except Problem as problem:
                if problem.code != "upstream_error":
                    raise
                return True
            if length_of(listed(result)):
                return True
        return result.incomplete or bool(result.pagination.get("hasMore"))

    async def _send(self, name: str, arguments: JsonObject) -> EncodedResult:
        if isinstance(result := await self.fetch(name, arguments), Problem):
            raise result
        self._see(name, arguments, result)
        return result

    def _see(self, name: str, arguments: JsonObject, result: EncodedResult) -> None:
        """Keeps an answer's warnings. Raises `operation_pending` for an unfinished read."""
        self._writes += result.is_write
        if result.facts.is_counted or result.facts.is_first:
            self._note_moves(name, result)
        note = result.meta.get("pending", result.meta).get("note")
        if result.outcome == "accepted" and not result.is_write:
            raise Problem("operation_pending", f"{name} has no answer yet. {note}", retryAfter=1)
        if note:
            self._notes.setdefault((name, result.outcome), note)
            self._outcomes.add(result.outcome)
        is_empty_page = result.data == EMPTY_LIST
        if (fields := arguments.get("selectFields")) and not is_empty_page:
            missing = set(result.meta.get("fieldsNotFound", ()))
            self._fields_not_found.setdefault((name, str(fields)), missing).intersection_update(
                missing
            )


def as_values(name: str, data: Raw) -> Json:
    """Decodes an answer of the tool `name`. If a number overflows, long ones are `Decimal`s."""
    try:
        try:
            return _decode(data)
        except msgspec.ValidationError:
            return _decode_exactly(data)
    except (ValueError, RecursionError):
        raise Problem("upstream_error", f"{name} {UNREADABLE}") from None
