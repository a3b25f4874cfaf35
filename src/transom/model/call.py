"""One call, and the line back to the client that made it."""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct

from transom.model.caller import Caller
from transom.model.result import Result
from transom.model.tool import Tool
from transom.model.values import Json, JsonObject
from transom.problems import Problem


class InputRequired(BaseException):
    """Ends a request with questions. The client answers by making the whole request again.

    It is no `Exception`, so that a tool's `except Exception` lets it through.
    """

    def __init__(self, questions: Mapping[str, JsonObject]) -> None:
        self.questions = questions


class Exchange:
    """The client's side of one request. This base is a client that hears and answers nothing."""

    request_id: str = ""
    """Ours, for logs."""
    message_id: str | int | None = None
    """The client's JSON-RPC id."""
    revision: str | None = None
    address: str = ""
    traceparent: str | None = None
    """What the upstream is sent: the client's, or that of our own span."""
    tracestate: str | None = None
    upstream_seconds: float = 0.0
    state: Mapping[str, Json] = {}
    """What the lifespan of the host app shares with its requests (ASGI's `scope["state"]`)."""
    has_written: bool = False
    """A tool has called another that writes."""

    async def progress(self, done: float, total: float | None, message: str | None) -> None:
        pass

    async def log(self, level: str, data: Json, logger: str | None = None) -> None:
        pass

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

        With `proof`, an answer counts only if sealed state shows that we asked for it.
        """
        raise Problem(
            "confirmation_required",
            "This needs an answer from the person, and this client cannot be asked. "
            "Use a client that speaks MCP 2026-07-28 and supports elicitation.",
        )


class Invoke(Protocol):
    async def __call__(
        self, parent: "Call", name: str, arguments: JsonObject, page_token: str | None = None
    ) -> Result:
        """Calls another tool as the caller of `parent`, through every guard but the budget."""


class Call(Struct, frozen=True):
    tool: Tool
    caller: Caller
    arguments: JsonObject
    """Checked, and without transom's own arguments."""
    exchange: Exchange
    invoke: Invoke
    page_token: str | None = None
    if_match: str | None = None
    upstream_key: str | None = None
    """On a write: its idempotency key, made different for each caller."""


class CallLog(Struct, frozen=True):
    """What is recorded of a finished call. It holds no argument and no secret."""

    exchange: Exchange
    caller: Caller
    tool: str
    """The name of a tool that exists, or empty."""
    outcome: str
    """`ok`, a problem's code, `input_required`, `unknown_tool` or `cancelled`."""
    seconds: float
    replay: bool = False


class Observer(Protocol):
    def __call__(self, exchange: Exchange) -> Callable[[CallLog], None]:
        """Told that a call begins. What it returns is told, in the same task, how it ended."""
