"""One preview: a script runs with its reads sent and recorded, and its writes held."""

import asyncio
import itertools
from time import monotonic

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.model import Call, EncodedResult, InnerAnswer, JsonObject, Result, Tool
from transom.model.changes import Change, HeldWrite, WriteHeld
from transom.model.tool import Clock, DryRun
from transom.model.values import encode_json, json_size
from transom.problems import Problem, ends_run, script_limit
from transom.writes.journal import Journal, JournalEntry, StepNamer
from transom.writes.plans.marks import HELD, Marks
from transom.writes.plans.overlap import HeldPlaces
from transom.writes.plans.records import Plan, PlannedWrite, seen_in
from transom.writes.room import JobTooLarge

READS_AT_ONCE = 8

_LONGEST_ERROR = 400
_READ_FIRST = "Make every read before the first write."
_USE_LESS = "Use only the fields that it sent, and its ids as they are."


class Preview(DryRun):
    """Runs a script once, and collects the plan of its writes."""

    def __init__(self, call: Call, plan: Plan, journal: Journal) -> None:
        clock = Clock(plan.created, plan.id)
        self._call = replace(call, invoke=self._invoke, dry_run=self, clock=clock)
        self._send = call.invoke
        self._journal = journal
        self._marks = Marks(plan.id)
        self._places = HeldPlaces()
        self._namer = StepNamer()
        self._turns = itertools.count()
        self._in_order = asyncio.Lock()
        self._reading = asyncio.Semaphore(READS_AT_ONCE)
        self._describing: list[asyncio.Task[None]] = []
        self._described: dict[int, PlannedWrite] = {}
        self._updates: set[int] = set()
        """The numbers of the changes to a record that exists already."""
        self._bytes = 0
        self._script: asyncio.Future[Result] | None = None
        self._failure: Exception | None = None
        self.tools: dict[str, Tool] = {}
        """The tool of each write, by its name."""
        self.incomplete = ""
        """Why the script could not be followed to its end, if it could not."""

    async def run(self) -> Result:
        """The script's result, which is empty if the plan is `incomplete`. Raises its failure."""
        script = self._script = asyncio.ensure_future(self._call.tool.run(self._call))
        try:
            await asyncio.wait([script])
            error = None if script.cancelled() else script.exception()
            if error and not self._is_stopped:
                raise error
            await self._wait_for_records()
            if self._failure:
                raise self._failure
            if self.incomplete:
                return Result({})
            await self._journal.flush()
            return script.result()
        finally:
            for task in (script, *self._describing):
                task.cancel()

    @property
    def writes(self) -> list[PlannedWrite]:
        """The plan's writes. Of two that set one field, the second starts from the first."""
        writes, latest = [], dict[str, JsonObject]()
        for _, write in sorted(self._described.items()):
            earlier = latest.setdefault(write.record_key, {})
            fields = {
                name: (earlier.get(name, before), after)
                for name, (before, after) in write.change.fields.items()
            }
            change = replace(write.change, fields=fields, absent=write.change.absent - {*earlier})
            earlier |= {name: after for name, (_, after) in fields.items()}
            writes.append(replace(write, change=change))
        return writes

    @property
    def has_held(self) -> bool:
        return bool(self._describing)

    def note_read(self, call: Call, url: str) -> None:
        if self._marks.sources(call.arguments):
            self._give_up(f"{call.tool.name} reads a record that does not exist yet. {_USE_LESS}")
        # A later page belongs to a list whose reading began before.
        is_later_page = call.page_choice and call.page_choice.token
        if not is_later_page and (number := self._places.change_behind(call, url)):
            what = f"{call.tool.name} reads what change {number} would alter"
            self._give_up(f"{what}, and would answer otherwise after it. {_READ_FIRST}")
        if self._is_stopped:
            raise asyncio.CancelledError

    def note_missing(self, change: int, field: str) -> None:
        what = f"`{field}` of the answer" if field else "more of the answer"
        reason = f"The script needs {what} to change {change}, which only the real write can give."
        self._give_up(f"{reason} {_USE_LESS}")

    def note_failure(self, failure: Problem) -> None:
        if self.has_held:
            error = self._marks.readable(failure.detail)[:_LONGEST_ERROR]
            cause = "It may compute with a held write's answer, whose ids are only marks."
            self._give_up(f"The script failed. {error} {cause} {_USE_LESS}")

    async def _invoke(
        self, parent: Call, step: int, name: str, arguments: JsonObject
    ) -> InnerAnswer:
        if self._marks.is_garbled(arguments):
            reason = f"The script gives {name} an altered id, or a whole answer, of a held write."
            self._give_up(f"{reason} {_USE_LESS}")
        if self._is_stopped:
            raise asyncio.CancelledError
        entry = JournalEntry(self._namer.next(name, arguments), 0, name, is_write=False)
        try:
            answer = await self._send(self._call, step, name, arguments)
        except WriteHeld as held:
            return await self._hold(held.write, name, arguments)
        except Problem as problem:
            if not ends_run(problem):
                await self._record(entry, problem)
            raise
        await self._record(entry, answer.result)
        return answer

    async def _record(self, entry: JournalEntry, outcome: EncodedResult | Problem) -> None:
        try:
            async with self._in_order:
                await self._journal.buffer(replace(entry, number=next(self._turns)), outcome)
        except Exception as failure:
            self._fail(failure)
            raise asyncio.CancelledError from None

    async def _hold(self, held: HeldWrite, name: str, arguments: JsonObject) -> InnerAnswer:
        """Answers at once, and reads the record meanwhile, so a plain loop has eight reads open."""
        if self._updates & self._marks.sources(held.address):
            reason = f"The script finds a record for {name} by the answer of an update."
            self._give_up(f"{reason} To show and check that record, use the id from a read.")
            raise asyncio.CancelledError
        async with self._in_order:
            number, call = len(self._describing) + 1, held.call
            self._updates |= {number} if held.address else set()
            self.tools[call.tool.name] = call.tool
            self._places.add(number, call, held.url)
            describing = self._describe(number, held, name, arguments, next(self._turns))
            self._describing.append(asyncio.create_task(describing))
        data = Raw(encode_json(self._marks.held_answer(number, call)))
        return InnerAnswer(EncodedResult(data, {HELD: number}, is_write=True))

    async def _describe(
        self, number: int, held: HeldWrite, name: str, arguments: JsonObject, turn: int
    ) -> None:
        try:
            async with self._reading:
                change = await held.change(await held.read())
            seen = seen_in(change)
            if self._marks.sources(arguments):
                change = msgspec.convert(self._marks.readable(change), Change)
            write = PlannedWrite(change, name, arguments, turn, held.url, held.record_key, seen)
            self._bytes += json_size(write)
            if self._bytes > self._journal.most_bytes:
                raise JobTooLarge
            self._described[number] = write
        except Problem as problem:
            self._fail(_for_change(problem, number, held.call.tool))
        except Exception as failure:
            self._fail(failure)

    async def _wait_for_records(self) -> None:
        if open_reads := [task for task in self._describing if not task.done()]:
            _, late = await asyncio.wait(open_reads, timeout=self._call.deadline - monotonic())
            if late:
                detail = "Reading the records that would change took too long. Split the work."
                self._fail(script_limit("script_seconds", detail))

    @property
    def _is_stopped(self) -> bool:
        return bool(self._failure or self.incomplete)

    def _give_up(self, reason: str) -> None:
        """Ends the script, and keeps the changes so far as an incomplete plan."""
        self.incomplete = self.incomplete or reason
        if self._script:
            self._script.cancel()

    def _fail(self, failure: Exception) -> None:
        self._failure = self._failure or failure
        for task in filter(None, (self._script, *self._describing)):
            task.cancel()


def _for_change(problem: Problem, number: int, tool: Tool) -> Problem:
    """The failure of a preview, from that of the read before one of its writes."""
    failure = problem.extended()
    cause = problem.detail.removesuffix(".")
    advice = " Preview fewer changes at once." * ends_run(problem)
    failure.detail = f"There is no plan. Change {number}, {tool.name}: {cause}.{advice}"
    return failure
