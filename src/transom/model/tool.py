"""`Tool` and `Call`, which share a module because each refers to the other."""

import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

from msgspec import Raw, Struct

from transom.buffers import Reservation
from transom.config import Effect, Poll
from transom.model.caller import Caller
from transom.model.context import RequestContext
from transom.model.files import RETURN_LINK, DownloadSink, FetchAgain, StoredFile
from transom.model.result import WORK_PAGE, EncodedResult, PageChoice, Result
from transom.model.tasks import ResumedTask
from transom.model.traits import Guards, HttpTarget, Input, Listing, Output, Retries, SourceNotes
from transom.model.values import JsonObject
from transom.problems import Problem

OWN_ARGUMENTS = frozenset({"idempotencyKey", "ifMatch", "pageCursor", "selectFields", RETURN_LINK})
"""The arguments that transom takes for itself, on every tool."""
CANCEL_JOB = "cancelJob"
"""The argument that transom also takes on a resumable tool."""


def reserved_names(*, resumable: bool) -> frozenset[str]:
    """The names that a tool's own arguments cannot have."""
    return OWN_ARGUMENTS | {CANCEL_JOB} if resumable else OWN_ARGUMENTS


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Polling:
    """How to follow the background work that a tool starts. The package `polling` reads this."""

    poll: Poll | None = None
    """The `poll` table of the settings, if there is one."""
    poller: "Callable[[JsonObject], Tool] | None" = None
    """Returns the tool that polls with these arguments. That tool has a `poll` and no `poller`."""
    answers_later: bool = False
    """True if the document declares a 202 that can be followed, or the tool has a `poll`."""
    fetch: Callable[["Call", str, JsonObject], Awaitable[Result]] | None = None
    """GETs a path and query on the API's origin, with the headers among the given arguments."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Tool:
    """A tool of any source: its schema, the function that runs it, and how calls are treated."""

    name: str
    description: str
    kind: Literal["operation", "function", "builtin"]
    """An operation of an API, a vendor's Python function, or one of transom's own tools.
    A built-in tool is listed in every mode, and settings do not shape it."""
    effect: Effect
    schema: Callable[[], JsonObject]
    """Builds the schema that arguments are checked against: JSON Schema 2020-12, an object with
    `properties`, without `OWN_ARGUMENTS`, whose every `$ref` points into its own `$defs`."""
    run: Callable[["Call"], Awaitable[Result]]
    serves: tuple["Tool", ...] = ()
    """The tools that a built-in one helps. Whoever may call one of them may call the helper."""

    http: HttpTarget = field(default_factory=HttpTarget)
    source: SourceNotes = field(default_factory=SourceNotes)
    listing: Listing = field(default_factory=Listing)
    input: Input = field(default_factory=Input)
    output: Output = field(default_factory=Output)
    guards: Guards = field(default_factory=Guards)
    retries: Retries = field(default_factory=Retries)
    polling: Polling = field(default_factory=Polling)

    needed_scope: str = field(init=False)
    """The narrowest scope that allows the tool: its own, or `<group>:read` or `<group>:write`."""

    def __post_init__(self) -> None:
        level, tags = "read" if self.is_for_reading else "write", self.listing.tags
        group = re.sub(r"[^\w.-]+", "-", tags[0].lower(), flags=re.ASCII) if tags else ""
        default = f"{group.strip('-')}:{level}".lstrip(":")
        object.__setattr__(self, "needed_scope", self.guards.scope or default)

    @property
    def is_for_reading(self) -> bool:
        """Whether it suits a caller who may only read. A preview reads, but serves a write."""
        return self.effect == "read" and not self.guards.previews

    @property
    def label(self) -> str:
        """The tool's name in messages: its route if it is an operation, or else its own name."""
        return self.http.route or self.name

    @property
    def may_link(self) -> bool:
        """Whether the tool takes `returnLink` when `[files] links` is on."""
        return self.effect == "read" or self.polling.answers_later

    @property
    def deleting_values(self) -> dict[str, tuple[str, ...]]:
        """The argument values that make a call a delete, by JSON pointer.

        A pointer to a list applies to the list's items.
        """
        return found.by_pointer() if (found := self.guards.deleting()) else {}

    def as_delete(self) -> "Tool":
        """Returns a copy with the effect `delete`, for a call with one of `deleting_values`."""
        confirm = self.guards.confirm or self.guards.confirms_deletes
        guards = replace(self.guards, confirm=confirm, deleting=lambda: None)
        return replace(self, effect="delete", guards=guards)

    def allows(self, caller: Caller) -> bool:
        if self.serves:
            return any(tool.allows(caller) for tool in self.serves)
        if self.guards.scope is not None:
            return caller.has_scope(self.guards.scope)
        level = "read" if self.effect == "read" else "write"
        return caller.has_scope(level) or caller.has_scope(self.needed_scope)

    def is_page_of_work(self, token: str | None) -> bool:
        """Returns True if `token` asks for a further page of the result of background work.

        Such a call is only a read, even if the tool writes.
        """
        if not (token and token.startswith(WORK_PAGE)):
            return False
        return self.polling.poller is not None or self.listing.on_demand


class InnerAnswer(NamedTuple):
    """An inner call's answer, on its way to the tool that made the call."""

    result: EncodedResult
    reservation: Reservation | None = None
    """The answer's share of the memory budget. Whoever takes the answer releases it."""


class Invoke(Protocol):
    """The function through which a tool makes an inner call."""

    async def __call__(
        self, parent: "Call", step: int, name: str, arguments: JsonObject
    ) -> InnerAnswer:
        """Calls another tool as the caller of `parent`. The answer is never cut."""


class Job(Protocol):
    """The present run of a resumable tool, as that tool sees it."""

    id: str
    started: float
    """The Unix time at which the job's first run began."""
    resumes: bool
    """Whether an earlier run came before this one."""
    most_bytes: int
    """The most bytes that the job's recorded answers may take."""
    before_write: Callable[[int], Awaitable[None]] | None = None
    """Awaited with a write's step before that is entered. Whatever it raises ends the run."""

    @property
    def is_replaying(self) -> bool:
        """Whether the job's calls still get recorded answers."""

    def step_key(self, step: int) -> str:
        """The idempotency key of one of the job's calls, which is the same in every run."""

    def note_failure_seen(self, problem: Problem) -> None:
        """Notes that the tool has received `problem`, so its next call may be a reaction to it."""

    def authorize(self, name: str) -> Tool:
        """Returns the tool of that name. Raises a `Problem` if the job may not call it."""

    def may_have_sent(self, step: int) -> bool:
        """Whether one of the job's calls is a write that this run or an earlier one has entered."""

    def stop(self, failure: Exception) -> None:
        """Ends this run with `failure`, which the tool cannot catch."""

    async def confirm(self) -> None:
        """Raises `job_paused` unless this worker still has the job."""

    def on_cancel(self, callback: Callable[[], None]) -> None:
        """Calls `callback` if the job is cancelled during this run, or has been."""

    def interrupted(self, problem: Problem) -> Problem:
        """What to raise when time runs out: `job_paused` if this run took a step, or `problem`."""

    async def finish(self) -> list[JsonObject]:
        """Waits for the calls in flight, and lists the job's writes."""


class DryRun:
    """Marks a call whose writes are held, at any depth. This base class notes nothing."""

    @property
    def has_held(self) -> bool:
        """Whether a script has made a write so far."""
        return False

    def note_read(self, call: "Call", url: str) -> None:
        """Called before a tool reads. `url` is empty for a tool that is no operation."""

    def note_missing(self, change: int, field: str) -> None:
        """Called if a script needs a `field` that a held write's answer lacks. "" means all."""

    def note_failure(self, failure: Problem) -> None:
        """Called if a script fails in a way that a held write's answer may have caused."""


class Clock(NamedTuple):
    """The time and the random numbers that each run of one script sees."""

    started: float
    seed: str


class OpenPlan(Protocol):
    """The plan that a call of `run_write_script` names."""

    @property
    def key(self) -> str:
        """The idempotency key of every call that names the plan, so that it runs once."""

    @property
    def arguments(self) -> JsonObject:
        """The arguments of `run_write_script` that name the plan."""

    async def run(self, call: "Call") -> Result:
        """Runs the plan's script as the job of `call`, held to the plan's reads and writes."""

    async def end(self, outcome: Result | Problem) -> None:
        """Records how the plan's job has ended for good, and frees the plan's room."""


class FileAccess(Protocol):
    """One call's access to its caller's uploads and download links."""

    link_arguments: JsonObject
    """The call's `returnLink` and `selectFields` arguments. Empty if it asks for no link."""

    def sink(self, *, needs_json: bool) -> DownloadSink:
        """Returns the sink that streams a large response body into a file.

        With `needs_json`, the tool must read a JSON answer itself, so JSON is never streamed.
        """

    async def with_link(self, call: "Call", result: Result) -> Result:
        """Returns `result`, with a link in place of its content if one is asked for or needed."""

    async def without_dead_links(self, result: Result) -> Result:
        """Returns a write's recorded answer without the links that have expired, and says so."""

    async def renew_links(self, data: Raw, fetch_again: FetchAgain | None) -> str | None:
        """Makes the links in a job's recorded answer work again. Returns a note for the job."""

    async def create_upload(self, name: str | None, media_type: str | None) -> JsonObject: ...

    async def open_upload(self, upload_id: str, pointer: str) -> StoredFile:
        """Returns the upload, or raises `invalid_arguments` for the argument at `pointer`."""


class Call(Struct, frozen=True):
    """One validated call of a tool, as the tool's `run` receives it."""

    tool: Tool
    caller: Caller
    arguments: JsonObject
    """The validated arguments, without `OWN_ARGUMENTS`. Until `run`, `workspace` is among them."""
    request_context: RequestContext
    invoke: Invoke
    reservation: Reservation
    """The call's share of the memory budget, which counts large answers until the call ends."""
    page_token: str | None = None
    page_choice: PageChoice | None = None
    """How to page the list, if a script's `items` makes the call."""
    if_match: str | None = None
    key: str | None = None
    """On a write: its idempotency key."""
    upstream_key: str | None = None
    """On a write: that key, made different for each caller and workspace."""
    parent: "Call | None" = None
    """The call whose tool made this one. A client's call has none."""
    step: int = 0
    """The call's number among its parent's inner calls, from 1."""
    job: Job | None = None
    """Set while a resumable tool runs."""
    files: FileAccess | None = None
    """Access to uploads and links. Set if `[files] links` is on."""
    poll: Poll | None = None
    """The settings of the poll, if this call asks for the status of background work."""
    deadline: float = 0
    """In a script or a job: the monotonic time until which temporary refusals are retried."""
    recheck: Callable[["Call"], Awaitable[None]] | None = None
    """Set on an inner call, and awaited just before it acts. Raises if it is no longer allowed."""
    default_workspace: str = ""
    """In a script: the workspace of each inner call that names none."""
    dry_run: DryRun | None = None
    """Set if no write may leave this call, or any call that it makes."""
    plan: OpenPlan | None = None
    clock: Clock | None = None
    """Set while a script is previewed, and while its plan runs."""

    @property
    def is_from_script(self) -> bool:
        return self.parent is not None and self.parent.tool.guards.calls_as_agent

    @property
    def task(self) -> ResumedTask | None:
        """The task that this call resumes. The calls that its tool makes have none."""
        return None if self.parent else self.request_context.task

    def chain(self) -> Iterator["Call"]:
        """This call, its parent, and so on up to the client's call."""
        call: Call | None = self
        while call is not None:
            yield call
            call = call.parent


RunTool = Callable[[Call], Awaitable[Result]]
