"""The client's request that a call belongs to, and what is logged of the call."""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct

from transom.model.caller import Caller
from transom.model.result import Feedback, SearchLog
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
