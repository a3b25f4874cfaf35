"""The log: readable on a terminal, JSON lines elsewhere."""

import logging
import sys
from time import gmtime, strftime, time
from traceback import format_exception

import msgspec

from transom.model import CallLog, JsonObject, SearchLog
from transom.model.caller import account_of
from transom.telemetry.log_writer import LogWriter

_calls = logging.getLogger("transom.calls")
_encode = msgspec.json.Encoder().encode
_MESSAGE_WAIT_SECONDS = 0.05
_EXIT_WAIT_SECONDS = 2


class _StderrHandler(logging.Handler):
    """Formats log lines for standard error.

    The lines of calls bypass `logging`, which would cost a quarter of a whole call.
    """

    def __init__(self) -> None:
        super().__init__()
        self._writer = LogWriter(self._report_dropped)
        self._readable = sys.stderr.isatty()
        self._second = 0
        self._stamp = ""

    def emit(self, record: logging.LogRecord) -> None:
        trace = "".join(format_exception(*record.exc_info)) if record.exc_info else ""
        self._writer.add(self._line(record.levelname.lower(), record.getMessage(), trace))
        # Flush, so that a message keeps its place among what is printed, and outlives a crash.
        if not self._writer.is_stalled:
            self._writer.flush(_MESSAGE_WAIT_SECONDS)

    def flush(self) -> None:
        self._writer.flush(_EXIT_WAIT_SECONDS)

    def add_call(self, call: CallLog, upstream_seconds: float) -> None:
        if self._readable:
            line = f"{strftime('%H:%M:%S')} {_readable_line(call, upstream_seconds)}".encode()
        else:
            line = _encode(_fields(call, upstream_seconds, self._now()))
        self._writer.add(line + b"\n")

    def _report_dropped(self, count: int) -> bytes:
        return self._line("warning", f"{count} log lines were dropped, as nothing read them.")

    def _line(self, level: str, message: str, trace: str = "") -> bytes:
        if self._readable:
            return f"{strftime('%H:%M:%S')} {level}: {message}\n{trace}".encode(errors="replace")
        entry = {"time": self._now(), "level": level, "message": message}
        return _encode(entry | {"traceback": trace} if trace else entry) + b"\n"

    def _now(self) -> str:
        now = time()
        if int(now) != self._second:
            self._second, self._stamp = int(now), strftime("%Y-%m-%dT%H:%M:%S", gmtime(now))
        return f"{self._stamp}.{int(now % 1 * 1000):03d}Z"


_handler: _StderrHandler | None = None


def log_to_stderr(*, calls: bool = True) -> None:
    """Sends the log to standard error, for a command. As a library, transom sets nothing up."""
    global _handler
    handler = _StderrHandler()
    logging.getLogger().addHandler(handler)
    logging.getLogger("transom.startup").setLevel(logging.ERROR)  # `serve` has its banner.
    if calls:
        _handler = handler
        logging.getLogger("transom").setLevel(logging.INFO)


def flush_log() -> None:
    """Writes the queued lines. A forked worker must call this, as it runs no exit handlers."""
    if _handler is not None:
        _handler.flush()


def log_call(call: CallLog, upstream_seconds: float) -> None:
    if _handler is not None:
        _handler.add_call(call, upstream_seconds)
    elif _calls.isEnabledFor(logging.INFO):
        _calls.info(
            "%s",
            _readable_line(call, upstream_seconds),
            extra={"call": _fields(call, upstream_seconds, None)},
        )


def _fields(call: CallLog, upstream_seconds: float, now: str | None) -> JsonObject:
    caller = call.caller
    fields = {
        "time": now,
        "level": "info",
        "request": call.request_context.request_id,
        "caller": caller.id,
        "account": caller.account and account_of(caller),
        "client": caller.client,
        "client_name": call.request_context.client_name or None,
        "tool": call.tool,
        "outcome": call.outcome,
        "cause": _cause(call) or None,
        "ms": int(call.seconds * 1e5) / 100,
        "upstream_ms": int(upstream_seconds * 1e5) / 100,
        "replay": call.replay,
    }
    return fields | {"parent": call.parent} if call.parent else fields


def _cause(call: CallLog) -> str:
    return (
        "found nothing" if isinstance(call.usage, SearchLog) and not call.usage.hits else call.cause
    )


def _readable_line(call: CallLog, upstream_seconds: float) -> str:
    waited = upstream_seconds * 1000
    cause, client = _cause(call), call.request_context.client_name
    who = account_of(call.caller)
    parts = (
        (call.tool or "?") + f" (in {call.parent})" * bool(call.parent),
        call.outcome + f" ({cause})" * bool(cause) + " (replay)" * call.replay,
        f"{call.seconds * 1000:.1f} ms" + f" (upstream {waited:.1f})" * bool(waited),
        f"caller {who if who.isprintable() else ascii(who)}" + f" with {client}" * bool(client),
        f"request {call.request_context.request_id}",
    )
    return "  ".join(parts)
