"""A tool, whatever its source, and one call of it. Each refers to the other."""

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
from transom.model.traits import Guards, HttpTarget, Input, Listing, Output, Retries, SourceNotes
from transom.model.values import JsonObject
from transom.problems import Problem

OWN_ARGUMENTS = frozenset({"idempotencyKey", "ifMatch", "pageCursor", "selectFields", RETURN_LINK})
"""The arguments that transom takes for itself, on every tool."""
CANCEL_JOB = "cancelJob"
"""The argument that transom also takes on a resumable tool."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Polling:
    """How the work that a tool starts in the background is followed. `polling` reads this."""

    poll: Poll | None = None
    """The `poll` table of the settings, if there is one."""
    poller: "Callable[[JsonObject], Tool] | None" = None
    """Gives the tool that takes a poll's arguments. That tool has a `poll` and no `poller`."""
    answers_later: bool = False
    """The document declares a 202 that can be followed, or the tool has a `poll`."""
    fetch: Callable[["Call", str, JsonObject], Awaitable[Result]] | None = None
    """GETs a path and query on the API's origin, with the headers among the given arguments."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Tool:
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
        level, tags = "read" if self.effect == "read" else "write", self.listing.tags
        group = re.sub(r"[^\w.-]+", "-", tags[0].lower(), flags=re.ASCII) if tags else ""
        default = f"{group.strip('-')}:{level}".lstrip(":")
        object.__setattr__(self, "needed_scope", self.guards.scope or default)

    @property
    def label(self) -> str:
        """What a message calls the tool's source: an operation's route, or else the name."""
        return self.http.route or self.name

    @property
    def may_link(self) -> bool:
        """Whether the tool takes `returnLink`, where links are on."""
        return self.effect == "read" or self.polling.answers_later

    @property
    def deleting_values(self) -> dict[str, tuple[str, ...]]:
        """The values that make a call a delete, by pointer. A list's pointer means its items."""
        return found.by_pointer() if (found := self.guards.deleting()) else {}

    def as_delete(self) -> "Tool":
        """The tool that a call with one of `deleting_values` runs as."""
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
        """Whether a token asks for more of the result of background work, which is only a read."""
        if not (token and token.startswith(WORK_PAGE)):
            return False
        return self.polling.poller is not None or self.listing.on_demand


class InnerAnswer(NamedTuple):
    """An inner call's answer, on its way to the tool that made the call."""

    result: EncodedResult
    reservation: Reservation | None = None
    """Counts its bytes. Whoever takes the answer releases this."""


class Invoke(Protocol):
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

    @property
    def is_replaying(self) -> bool:
        """Whether the job's calls still get recorded answers."""

    def step_key(self, step: int) -> str:
        """The idempotency key of one of the job's calls, which is the same in every run."""

    def note_failure_seen(self, problem: Problem) -> None:
        """Notes that the tool has received `problem`, so its next call may be a reaction to it."""

    def authorize(self, name: str) -> Tool:
        """The tool of that name. Raises the problem if the job may not call it."""

    async def confirm(self) -> None:
        """Raises `job_paused` unless this worker still has the job."""

    def interrupted(self, problem: Problem) -> Problem:
        """What to raise when time runs out: `job_paused` if this run took a step, or `problem`."""

    async def finish(self) -> list[JsonObject]:
        """Waits for the calls in flight, and lists the job's writes."""


class FileAccess(Protocol):
    """One call's way to its caller's uploads and links."""

    link_arguments: JsonObject
    """Those of transom's own arguments that ask for a link, or shape it. Empty if none is asked."""

    def sink(self, *, needs_json: bool) -> DownloadSink:
        """With `needs_json`, the source must read a JSON answer, so that is never streamed."""

    async def with_link(self, call: "Call", result: Result) -> Result:
        """`result`, or a link to it."""

    async def without_dead_links(self, result: Result) -> Result:
        """For a write's recorded answer, whose links may have expired since."""

    async def renew_links(self, data: Raw, fetch_again: FetchAgain | None) -> str | None:
        """Makes the links in a job's recorded answer work again. Gives a note for the job."""

    async def create_upload(self, name: str | None, media_type: str | None) -> JsonObject: ...

    async def open_upload(self, upload_id: str, pointer: str) -> StoredFile:
        """Raises `invalid_arguments` for the argument at `pointer`."""


class Call(Struct, frozen=True):
    tool: Tool
    caller: Caller
    arguments: JsonObject
    """Checked, and without transom's own arguments."""
    request_context: RequestContext
    invoke: Invoke
    reservation: Reservation
    """What large answers are counted against, until the call ends."""
    page_token: str | None = None
    page_choice: PageChoice | None = None
    """Set if `items` makes the call."""
    if_match: str | None = None
    upstream_key: str | None = None
    """On a write: its idempotency key, made different for each caller."""
    parent: "Call | None" = None
    """The call whose tool made this one. A client's call has none."""
    step: int = 0
    """Its number among its parent's calls, from 1."""
    job: Job | None = None
    """Set while a resumable tool runs."""
    files: FileAccess | None = None
    """With `[files] links`."""
    poll: Poll | None = None
    """Set if the call asks how background work stands."""
    deadline: float = 0
    """In a script or a job: until when, on the monotonic clock, passing refusals are waited out."""
    recheck: Callable[["Call"], Awaitable[None]] | None = None
    """For an inner call, to be awaited just before it acts. Raises if it no longer may."""

    @property
    def is_from_script(self) -> bool:
        return self.parent is not None and self.parent.tool.guards.calls_as_agent

    def chain(self) -> Iterator["Call"]:
        """This call, its parent, and so on up to the client's call."""
        call: Call | None = self
        while call is not None:
            yield call
            call = call.parent


RunTool = Callable[[Call], Awaitable[Result]]
