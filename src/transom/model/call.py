"""One call of a tool, and the client's request that it belongs to."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct

from transom.buffers import Reservation
from transom.config import Poll
from transom.model.caller import Caller
from transom.model.files import FileAccess
from transom.model.result import EncodedResult, Feedback, PageChoice, SearchLog
from transom.model.tool import Tool
from transom.model.values import Json, JsonObject
from transom.problems import Problem


class InputRequired(BaseException):
    """Ends a request with questions. The client answers by making the whole request again.

    It is no `Exception`, so that a tool's `except Exception` lets it through.
    """

    def __init__(self, questions: Mapping[str, JsonObject]) -> None:
        self.questions = questions


class RequestContext:
    """The client's side of one request. This base is a client that is told and asked nothing."""

    request_id: str = ""
    """Ours, for logs."""
    message_id: str | int | None = None
    """The client's JSON-RPC id."""
    revision: str | None = None
    address: str = ""
    client_name: str = ""
    client_key: str = ""
    """Set if another worker may have been told a better `client_name`."""
    traceparent: str | None = None
    tracestate: str | None = None
    origin: str | None = None
    """The scheme and host that the client used, where a host app has accepted them."""
    base_url: str | None = None
    """Where a client on this machine reaches the server's pages, if links need that."""
    state: Mapping[str, Json] = {}
    """What the lifespan of the host app shares with its requests (ASGI's `scope["state"]`)."""
    has_written: bool = False
    """The call, or one that its tool made, has written."""
    toolset: str = ""
    """The address below the endpoint that it came to, such as `support/read-only`."""
    read_only: bool = False
    """Every write is `forbidden`, at any depth."""

    async def progress(self, done: float, total: float | None, message: str | None) -> None:
        pass

    async def pulse(self, message: str) -> None:
        """Reports progress that has no measure, without outrunning a tool's own count."""

    async def log(self, level: str, data: Json, logger: str | None = None) -> None:
        pass

    def before_request(self) -> None:
        """Told of each request that an operation is about to send. It may raise a `Problem`."""

    def on_hang_up(self, callback: Callable[[], None]) -> None:
        """Calls `callback` if the client goes away before it has the answer."""

    def cancel_if_abandoned(self) -> None:
        """Lets the current task be cancelled, where hanging up is how a client cancels."""

    def can_ask(self, capability: str) -> bool:
        """Whether the client declared `elicitation`, `sampling` or `roots`."""
        return False

    def ask(
        self, questions: Mapping[str, JsonObject], *, proof: bool = False
    ) -> Mapping[str, JsonObject]:
        """The client's answers to `{key: {"method", "params"}}`, or raises `InputRequired`.

        With `proof`, an answer counts only if encrypted state shows that we asked for it.
        """
        raise Problem(
            "confirmation_required",
            "This needs an answer from the person, and this client cannot be asked. "
            "Use a client that speaks MCP 2026-07-28 and supports elicitation.",
        )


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
    """When its first run began."""
    resumes: bool
    """Whether an earlier run came before this one."""
    format: int
    """Of its steps. In format 0, that of release 0.1, `items` follows signed cursors."""
    most_bytes: int
    """What its recorded answers may take."""

    @property
    def is_replaying(self) -> bool:
        """Whether its calls still get recorded answers."""

    def step_key(self, step: int) -> str:
        """The idempotency key of one of its calls, which is the same in every run."""

    def note_failure_seen(self, problem: Problem) -> None:
        """The tool has got this problem, so its next call may be a reaction to it."""

    def authorize(self, name: str) -> Tool:
        """The tool of that name. Raises the problem if the job may not call it."""

    async def confirm(self) -> None:
        """Raises `job_paused` unless this worker still has the job."""

    def interrupted(self, problem: Problem) -> Problem:
        """What to raise when time runs out: `job_paused` if this run took a step, or `problem`."""

    async def finish(self) -> list[JsonObject]:
        """Waits for the calls in flight, and lists the job's writes."""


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
        return self.parent is not None and self.parent.tool.calls_as_agent

    def chain(self) -> Iterator["Call"]:
        """This call, its parent, and so on up to the client's call."""
        call: Call | None = self
        while call is not None:
            yield call
            call = call.parent


class CallLog(Struct):
    """What is recorded of a call, filled in as it goes. It holds no argument but `usage`."""

    request_context: RequestContext
    caller: Caller
    parent: str = ""
    """For an inner call, the name of the tool that made it."""
    tool: str = ""
    """The name of a tool that exists, or empty."""
    outcome: str = "cancelled"
    """`ok`, a problem's code, `input_required`, `unknown_tool` or `cancelled`."""
    seconds: float = 0
    replay: bool = False
    cause: str = ""
    """Of a failure: the pointer of a wrong argument, or the API's status."""
    wrote: bool = False
    """It is a write that passed every guard."""
    usage: SearchLog | Feedback | None = None


class Observer(Protocol):
    def __call__(self, request_context: RequestContext) -> Callable[[CallLog], None]:
        """Told that a call begins. What it returns is told, in the same task, how it ended."""
