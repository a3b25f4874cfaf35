"""The client's request that a call belongs to, and what is logged of the call."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Annotated, Protocol, Self

from msgspec import Meta, Struct

from transom.model.caller import Caller
from transom.model.result import Feedback, SearchLog
from transom.model.tasks import ResumedTask
from transom.model.values import Json, JsonObject
from transom.problems import Problem


class InputRequired(BaseException):
    """Ends a request with questions, which the client answers by making the whole request again.

    It is a `BaseException`, so that a tool's `except Exception` lets it through.
    """

    def __init__(self, questions: Mapping[str, JsonObject]) -> None:
        self.questions = questions


class RepeatCheck(Struct, frozen=True, rename="camel"):
    """A client's request to refuse each write that repeats an earlier one of the same person."""

    browser: Annotated[str, Meta(min_length=1, max_length=64)]
    """A random id that the client keeps across sign-ins."""
    known_until: float = 0
    """The person has agreed to repeat the writes that were made until this time."""


class RequestContext:
    """Describes one request and talks to its client. This base class sends and asks nothing."""

    request_id: str = ""
    """transom's own id for the request, used in logs."""
    message_id: str | int | None = None
    """The client's JSON-RPC id."""
    revision: str | None = None
    address: str = ""
    """The client's IP address, or `stdio`."""
    client_name: str = ""
    client_key: str = ""
    """The key of the client's stored names, as another worker may know a better `client_name`.
    Empty if the name is certain."""
    client_limit: int | None = None
    """The most bytes of an answer that the client shows to its model, if that is known."""
    hides_text_blocks: bool = False
    """True if the client is known to show its model `structuredContent`, and no text block."""
    traceparent: str | None = None
    tracestate: str | None = None
    origin: str | None = None
    """The scheme and host that the client used. Set only when mounted in a host app."""
    base_url: str | None = None
    """The server's URL for file links. Set only for a client on this machine."""
    state: Mapping[str, Json] = {}
    """What the lifespan of the host app shares with its requests (ASGI's `scope["state"]`)."""
    has_written: bool = False
    """True once the call, or one of its inner calls, has written."""
    workspaces: frozenset[str] = frozenset()
    """The workspaces that the call and its inner calls have used so far."""
    toolset: str = ""
    """The request's path below the main endpoint, such as `support/read-only`."""
    read_only: bool = False
    """If True, every write is `forbidden`, inner calls included."""
    task: ResumedTask | None = None
    """Set if the client asked about a task, whose call is therefore made again."""

    async def progress(self, done: float, total: float | None, message: str | None) -> None:
        pass

    async def pulse(self, message: str) -> None:
        """Reports that work is still going on, while barely advancing the tool's progress count."""

    async def log(self, level: str, data: Json, logger: str | None = None) -> None:
        pass

    async def pages_url(self) -> str | None:
        """Where the client's own machine reaches the server's pages, if it does."""
        return None

    def repeat_check(self) -> RepeatCheck | None:
        """The check that the client asks for, if any. Raises a `Problem` if it is malformed."""
        return None

    def before_request(self) -> None:
        """Called before each HTTP request that an operation sends. It may raise a `Problem`."""

    def on_hang_up(self, callback: Callable[[], None]) -> None:
        """Calls `callback` if the client goes away before it has the answer."""

    def cancel_if_abandoned(self) -> None:
        """Has the current task cancelled if the client disconnects, from MCP 2026-07-28 on."""

    def for_task(self, task: ResumedTask) -> Self:
        """Returns a copy for the call of `task`, which may outlive this request."""
        context = copy(self)
        context.task = task
        return context

    def can_ask(self, capability: str) -> bool:
        """Whether the client declared `elicitation`, `sampling` or `roots`."""
        return False

    def ask(
        self, questions: Mapping[str, JsonObject], *, proof: bool = False
    ) -> Mapping[str, JsonObject]:
        """Returns the client's answers to `{key: {"method", "params"}}`, or raises `InputRequired`.

        With `proof`, an answer counts only if encrypted state shows that the server asked for it.
        """
        raise Problem(
            "confirmation_required",
            "This needs an answer from the person, and this client cannot be asked. "
            "Use a client that speaks MCP 2026-07-28 and supports elicitation.",
        )


class CallLog(Struct):
    """The log entry of a call, filled in as it runs.

    Only `usage`, `record` and `unknown_name` may hold a value, and only usage reports read them.
    """

    request_context: RequestContext
    caller: Caller
    parent: str = ""
    """For an inner call, the name of the tool that made it."""
    tool: str = ""
    """The tool's name, or empty if no such tool exists."""
    outcome: str = "cancelled"
    """`ok`, a problem's code, `input_required`, `held`, `unknown_tool` or `cancelled`."""
    seconds: float = 0
    replay: bool = False
    cause: str = ""
    """For a failure, the pointer of the wrong argument, or the API's status."""
    wrote: bool = False
    """True for a write that passed every guard."""
    usage: SearchLog | Feedback | None = None
    ran: bool = False
    """True once the call has passed its guards and reached its tool."""
    record: str = ""
    """For a write, the id of the record that it made or changed, if that is known."""
    unknown_name: str = ""
    """The name that was called, if no tool has it. It is the agent's text, unchecked."""
    bytes_sent: int | None = None
    """The size of the answer, if it went to a client."""


class Observer(Protocol):
    def __call__(self, request_context: RequestContext) -> Callable[[CallLog], None]:
        """Called as a call begins. Returns a callback that gets its final log, in the same task."""
