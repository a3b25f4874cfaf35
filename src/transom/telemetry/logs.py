"""The log: readable on a terminal, JSON lines elsewhere."""

import asyncio
import logging
import sys
from contextlib import suppress
from time import gmtime, strftime, time
from traceback import format_exception

import msgspec

from transom.model import CallLog, JsonObject

_calls = logging.getLogger("transom.calls")
_encode = msgspec.json.Encoder().encode
_FLUSH_SECONDS = 0.05
# A write of at most PIPE_BUF bytes is never interleaved with another worker's.
_WHOLE_WRITE = 4096


class _Lines(logging.Handler):
    """Writes to standard error. The lines of calls are gathered, since each write is a system
    call, and skip `logging`, which would cost a quarter of a whole call."""

    def __init__(self) -> None:
        super().__init__()
        self._readable = sys.stderr.isatty()
        self._waiting = bytearray()
        self._second = 0
        self._stamp = ""

    def emit(self, record: logging.LogRecord) -> None:
        level, message = record.levelname.lower(), record.getMessage()
        trace = "".join(format_exception(*record.exc_info)) if record.exc_info else ""
        if self._readable:
            line = f"{strftime('%H:%M:%S')} {level}: {message}\n{trace}".encode(errors="replace")
        else:
            entry = {"time": self._now(), "level": level, "message": message}
            line = _encode(entry | {"traceback": trace} if trace else entry) + b"\n"
        _write(line)

    def add_call(self, call: CallLog) -> None:
        if self._readable:
            line = f"{strftime('%H:%M:%S')} {_sentence(call)}".encode()
        else:
            line = _encode(_fields(call, self._now()))
        if len(self._waiting) + len(line) >= _WHOLE_WRITE:
            self.write_calls()
        elif not self._waiting:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.write_calls)
        self._waiting += line + b"\n"

    def write_calls(self) -> None:
        waiting, self._waiting = self._waiting, bytearray()
        _write(waiting)

    def _now(self) -> str:
        now = time()
        if int(now) != self._second:
            self._second, self._stamp = int(now), strftime("%Y-%m-%dT%H:%M:%S", gmtime(now))
        return f"{self._stamp}.{int(now % 1 * 1000):03d}Z"


def _write(lines: bytes | bytearray) -> None:
    with suppress(OSError):  # A full disk or a closed pipe must not fail a call.
        sys.stderr.buffer.write(lines)
        sys.stderr.buffer.flush()


_lines: _Lines | None = None


def log_to_stderr(*, calls: bool = True) -> None:
    """For the command line. As a library, transom logs through `logging` and sets nothing up."""
    global _lines
    handler = _Lines()
    logging.getLogger().addHandler(handler)
    if calls:
        _lines = handler
        logging.getLogger("transom").setLevel(logging.INFO)


def flush_log() -> None:
    if _lines is not None:
        _lines.write_calls()


def log_call(call: CallLog) -> None:
    if _lines is not None:
        _lines.add_call(call)
    elif _calls.isEnabledFor(logging.INFO):
        _calls.info("%s", _sentence(call), extra={"call": _fields(call, None)})


def _fields(call: CallLog, now: str | None) -> JsonObject:
    caller = call.caller
    return {
        "time": now,
        "level": "info",
        "request": call.exchange.request_id,
        "caller": caller.id,
        "account": caller.account,
        "client": caller.client,
        "tool": call.tool,
        "outcome": call.outcome,
        "ms": int(call.seconds * 1e5) / 100,
        "upstream_ms": int(call.exchange.upstream_seconds * 1e5) / 100,
        "replay": call.replay,
    }


def _sentence(call: CallLog) -> str:
    waited = call.exchange.upstream_seconds * 1000
    who = call.caller.account or call.caller.id
    parts = (
        call.tool or "?",
        call.outcome + " (replay)" * call.replay,
        f"{call.seconds * 1000:.1f} ms" + f" (upstream {waited:.1f})" * bool(waited),
        f"caller {who if who.isprintable() else ascii(who)}",
        f"request {call.exchange.request_id}",
    )
    return "  ".join(parts)
