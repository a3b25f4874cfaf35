"""What a running tool can say to the client, and hear from it, within one request."""

import re
from collections.abc import Callable, Mapping
from random import getrandbits

from transom.model import Exchange, InputRequired, Json, JsonObject
from transom.protocol.jsonrpc import Message, invalid_params, notification, present
from transom.protocol.questions import NO_ANSWERS, declares
from transom.protocol.revisions import CAPABILITIES, LOG_LEVEL, Revision

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_TRACESTATE = re.compile(r"[ -~]{1,512}")


class Line:
    """A transport's way back to the client during one request. This base has none."""

    address = ""
    headers: Mapping[str, str] = {}
    state: Mapping[str, Json] = {}

    async def notify(self, message: bytes) -> None:
        pass

    def on_hang_up(self, callback: Callable[[], None]) -> None:
        pass

    def cancel_on_hang_up(self) -> None:
        pass


def check_log_level(level: Json) -> None:
    if level not in LOG_LEVELS:
        raise invalid_params(f"The log level must be one of {', '.join(LOG_LEVELS)}.")


class ClientExchange(Exchange):
    answers = NO_ANSWERS
    _progress = float("-inf")

    def __init__(self, message: Message, revision: Revision, line: Line) -> None:
        self.request_id = f"{getrandbits(64):016x}"
        self.message_id = message.id
        self.revision = revision.name
        self.address = line.address
        self.state = line.state
        self.speaks = revision
        self._meta = meta = message.meta
        self._line = line
        carrier = meta if "traceparent" in meta else line.headers
        if "traceparent" in carrier:
            self.traceparent = _matching(_TRACEPARENT, carrier["traceparent"])
            self.tracestate = self.traceparent and _matching(_TRACESTATE, carrier.get("tracestate"))

    @property
    def capabilities(self) -> JsonObject:
        # With no session, what a client declared in its handshake is not known.
        return {} if self.speaks.handshake else dict(self._meta[CAPABILITIES])

    async def progress(self, done: float, total: float | None, message: str | None) -> None:
        token = self._meta.get("progressToken")
        if type(token) in (str, int) and done > self._progress:
            self._progress = done
            params = present(progressToken=token, progress=done, total=total, message=message)
            await self._line.notify(notification("notifications/progress", params))

    async def log(self, level: str, data: Json, logger: str | None = None) -> None:
        least = self._meta.get(LOG_LEVEL, "info" if self.speaks.handshake else None)
        if least in LOG_LEVELS and LOG_LEVELS.index(level) >= LOG_LEVELS.index(least):
            params = present(level=level, logger=logger) | {"data": data}
            await self._line.notify(notification("notifications/message", params))

    def on_hang_up(self, callback: Callable[[], None]) -> None:
        self._line.on_hang_up(callback)

    def cancel_if_abandoned(self) -> None:
        if not self.speaks.handshake:
            self._line.cancel_on_hang_up()

    def can_ask(self, capability: str) -> bool:
        return declares(self.capabilities, capability)

    def ask(
        self, questions: Mapping[str, JsonObject], *, proof: bool = False
    ) -> Mapping[str, JsonObject]:
        if self.speaks.handshake:
            return super().ask(questions)
        known = {**({} if proof else self.answers.unproven), **self.answers.proven}
        if missing := {key: question for key, question in questions.items() if key not in known}:
            if self.has_written:
                raise RuntimeError("A question after a write would run the write again. Ask first.")
            raise InputRequired(missing)
        return {key: known[key] for key in questions}


def _matching(pattern: re.Pattern[str], value: Json) -> str | None:
    return value if isinstance(value, str) and pattern.fullmatch(value) else None
