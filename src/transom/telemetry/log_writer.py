"""Writes the log from a thread, so that a stalled reader loses lines but blocks no call."""

import os
import select
import stat
import sys
import threading
from collections import deque
from collections.abc import Callable

from transom.telemetry.metrics import count_dropped_lines

_STDERR = 2
_MAX_LINES = 10_000
_GATHER_SECONDS = 0.05
# A write to a pipe of at most PIPE_BUF bytes is never interleaved with another worker's.
_PIPE_BYTES = 4096
_FILE_BYTES = 1 << 20


class LogWriter:
    """A bounded queue of lines for standard error. What does not fit is dropped and counted."""

    def __init__(self, report_dropped: Callable[[int], bytes]) -> None:
        """`report_dropped` makes the log line that says how many lines were dropped."""
        self._report_dropped = report_dropped
        self._reset()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._reset)  # No thread survives a fork.

    def _reset(self) -> None:
        self.is_stalled = False
        self._lines: deque[bytes | threading.Event] = deque()
        self._dropped = self._reported = 0
        self._is_idle = True
        self._has_lines, self._is_awaited = threading.Event(), threading.Event()
        self._not_started = threading.Lock()

    def add(self, line: bytes) -> None:
        if len(self._lines) >= _MAX_LINES:
            self._drop(1)
            return
        self._lines.append(line)
        if self._is_idle:
            self._wake()

    def flush(self, seconds: float) -> None:
        """Waits at most `seconds` for the lines so far to be written."""
        self._lines.append(written := threading.Event())
        self._is_awaited.set()
        self._wake()
        self.is_stalled = not written.wait(seconds)

    def _wake(self) -> None:
        self._is_idle = False
        self._has_lines.set()
        if self._not_started.acquire(blocking=False):
            threading.Thread(target=self._run, name="transom-log", daemon=True).start()

    def _run(self) -> None:
        while self._has_lines.wait():
            # Lines are batched, since each write is a system call.
            self._is_awaited.wait(_GATHER_SECONDS)
            self._has_lines.clear()
            self._is_awaited.clear()
            self._is_idle = True
            self._write_queue()

    def _write_queue(self) -> None:
        size = _FILE_BYTES if _is_file() else _PIPE_BYTES
        chunk = bytearray()
        for _ in range(len(self._lines)):
            line = self._lines.popleft()
            if isinstance(line, threading.Event):
                self._finish(chunk)
                line.set()
                continue
            if len(chunk) + len(line) > size:
                self._write(chunk)
            chunk += line
        self._finish(chunk)
        self.is_stalled = False

    def _finish(self, chunk: bytearray) -> None:
        self._write(chunk)
        if missed := self._dropped - self._reported:
            self._reported += missed
            self._write(bytearray(self._report_dropped(missed)))

    def _write(self, chunk: bytearray) -> None:
        """Writes and empties `chunk`. It avoids `sys.stderr`, whose lock a blocked write holds."""
        while chunk:
            try:
                del chunk[: os.write(_STDERR, chunk)]
            except BlockingIOError:  # The parent process has made the pipe non-blocking.
                select.select([], [_STDERR], [])
            except OSError:  # A full disk, or a closed pipe.
                self._drop(chunk.count(b"\n"))
                chunk.clear()

    def _drop(self, lines: int) -> None:
        self._dropped += lines
        count_dropped_lines(lines)


def _is_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(_STDERR).st_mode)
    except OSError:
        return False
