"""What a running tool can send to the client, and ask of it, within one request."""

import re
from collections.abc import Callable, Mapping
from random import getrandbits
from typing import Self

import msgspec

from transom.buffers import SMALL_BYTES, Reservation
from transom.model import Caller, InputRequired, Json, JsonObject, RequestContext
from transom.model.context import RepeatCheck
from transom.model.tasks import ResumedTask
from transom.model.values import object_if_empty
from transom.problems import Problem
from transom.protocol.jsonrpc import (
    RpcMessage,
    invalid_params,
    notification,
    without_nulls,
)
from transom.protocol.revisions import CAPABILITIES, LOG_LEVEL, Revision
from transom.upstream import SecretMask

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")

_REPEAT_CHECK = "transom/repeatCheck"
_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_TRACESTATE = re.compile(r"[ -~]{1,512}")


class ClientChannel:
    """A transport's channel to the client during one request. This base class sends nothing."""

    address = ""
    toolset = ""
    headers: Mapping[str, str] = {}
    state: Mapping[str, Json] = {}
    origin: str | None = None
    base_url: str | None = None
    reservation: Reservation | None = None
    """The request's share of the memory budget, which its replies count against.

    `None` on stdio.
    """
    _reply_bytes = 0
    _last_reply_bytes = 0

    async def read_body(self, limit: int) -> bytes | None:
        """The request's body, or `None` as soon as it is known to be over `limit`."""
        raise NotImplementedError

    def hold_reply(self, size: int, *, force: bool) -> None:
        """Counts a reply against the memory budget until the client has read it.

        Raises `overloaded` if there is no room, unless `force` is set.
        """
        total, self._last_reply_bytes = self._reply_bytes + size, size
        if total > SMALL_BYTES and self.reservation:
            self.reservation.hold_reply(total, force=force)
        self._reply_bytes = total

    async def turn(self) -> None:
        """Lets other callers go first if the last reply was large, as a batch's next may be too."""
        if self.reservation:
            await self.reservation.budget.turn(self._last_reply_bytes)

    async def pages_url(self) -> str | None:
        """Where the client reaches the server's pages, if it is on this machine."""
        return None

    async def notify(self, message: bytes) -> None:
        pass

    def on_hang_up(self, callback: Callable[[], None]) -> None:
        pass

    def cancel_on_hang_up(self) -> None:
        pass


def check_log_level(level: Json) -> None:
    if level not in LOG_LEVELS:
        raise invalid_params(f"The log level must be one of {', '.join(LOG_LEVELS)}.")


class InputResponses(msgspec.Struct, frozen=True):
    """The client's answers to the server's questions, by each question's key."""

    proven: Mapping[str, JsonObject] = {}
    """Answers to questions that the encrypted request state shows we asked."""
    unproven: Mapping[str, JsonObject] = {}
    """Answers that came with no request state, so we may never have asked the question."""


NO_RESPONSES = InputResponses()


def declares(capabilities: JsonObject, name: str) -> bool:
    """Returns True if the client's `capabilities` include `name`.

    `elicitation` counts only if it allows forms, the one mode that transom uses.
    """
    declared = object_if_empty(capabilities.get(name))
    # We use only form elicitation, which an empty `elicitation` object also declares.
    return isinstance(declared, dict) and (
        name != "elicitation" or not declared or "form" in declared
    )


class ClientRequestContext(RequestContext):
    """One MCP request, as its method's handler gets it."""

    answers = NO_RESPONSES
    mask = SecretMask([])
    _progress = float("-inf")
    _total: float | None = None

    def __init__(
        self, message: RpcMessage, revision: Revision, caller: Caller, channel: ClientChannel
    ) -> None:
        self.request_id = f"{getrandbits(64):016x}"
        self.message, self.params, self.caller = message, message.params, caller
        self.message_id = message.id
        self.revision = revision.name
        self.address = channel.address
        self.state = channel.state
        self.origin = channel.origin
        self.base_url = channel.base_url
        self.features = revision
        self._meta = meta = message.meta
        self._channel = channel
        carrier = meta if "traceparent" in meta else channel.headers
        if "traceparent" in carrier:
            self.traceparent = _matching(_TRACEPARENT, carrier["traceparent"])
            self.tracestate = self.traceparent and _matching(_TRACESTATE, carrier.get("tracestate"))

    @property
    def capabilities(self) -> JsonObject:
        # With no session, what a client declared in its handshake is not known.
        return {} if self.features.handshake else dict(self._meta[CAPABILITIES])

    async def progress(self, done: float, total: float | None, message: str | None) -> None:
        token = self._meta.get("progressToken")
        if type(token) in (str, int) and done > self._progress:
            self._progress, self._total = done, total
            message = self.mask.result(message, self.caller)
            params = without_nulls(progressToken=token, progress=done, total=total, message=message)
            await self._channel.notify(notification("notifications/progress", params))

    async def pulse(self, message: str) -> None:
        await self.progress(round(max(self._progress, 0) + 1e-6, 9), self._total, message)

    async def log(self, level: str, data: Json, logger: str | None = None) -> None:
        least = self._meta.get(LOG_LEVEL, "info" if self.features.handshake else None)
        if least in LOG_LEVELS and LOG_LEVELS.index(level) >= LOG_LEVELS.index(least):
            params = without_nulls(level=level, logger=logger) | {
                "data": self.mask.result(data, self.caller)
            }
            await self._channel.notify(notification("notifications/message", params))

    async def pages_url(self) -> str | None:
        return await self._channel.pages_url()

    def repeat_check(self) -> RepeatCheck | None:
        if _REPEAT_CHECK not in self._meta:
            return None
        try:
            return msgspec.convert(self._meta[_REPEAT_CHECK], RepeatCheck)
        except msgspec.ValidationError as error:
            raise Problem("invalid_request", f"{_REPEAT_CHECK} in _meta: {error}.") from None

    def on_hang_up(self, callback: Callable[[], None]) -> None:
        self._channel.on_hang_up(callback)

    def cancel_if_abandoned(self) -> None:
        if not self.features.handshake:
            self._channel.cancel_on_hang_up()

    def for_task(self, task: ResumedTask) -> Self:
        context = super().for_task(task)
        context.answers = InputResponses(task.answers)
        context._channel = ClientChannel()
        return context

    def can_ask(self, capability: str) -> bool:
        return declares(self.capabilities, capability)

    def ask(
        self, questions: Mapping[str, JsonObject], *, proof: bool = False
    ) -> Mapping[str, JsonObject]:
        if self.features.handshake:
            return super().ask(questions)
        known = {**({} if proof else self.answers.unproven), **self.answers.proven}
        if missing := {key: question for key, question in questions.items() if key not in known}:
            if self.has_written:
                raise RuntimeError("A question after a write would run the write again. Ask first.")
            raise InputRequired(self.mask.result(missing, self.caller))
        return {key: known[key] for key in questions}


def _matching(pattern: re.Pattern[str], value: Json) -> str | None:
    return value if isinstance(value, str) and pattern.fullmatch(value) else None
