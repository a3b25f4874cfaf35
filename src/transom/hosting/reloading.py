"""Making a server anew when its files change."""

import logging
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from transom.problems import SetupError
from transom.server import Server

logger = logging.getLogger("transom")

POLL_SECONDS = 0.3


class Reloader:
    """Holds the latest server that could be made."""

    def __init__(self, make: Callable[[], Server], files: Sequence[Path], *, watch: bool) -> None:
        self._make = make
        self._files = files
        self.watches = watch
        self._asked = False
        if sys.platform != "win32":  # Before the first server, or a SIGHUP meanwhile would kill.
            signal.signal(signal.SIGHUP, self._ask)
        self.server = make()
        self._tried = self._seen = self._stamps() if watch else {}

    def is_due(self) -> bool:
        """True once after each SIGHUP, and once after each change of a watched file."""
        if self._asked or (self.watches and self._changed()):
            self._asked = False
            return True
        return False

    def remake(self) -> Server | None:
        """A new server or, with the reason in the log, `None`."""
        try:
            return self._make()
        except Exception as error:
            report_failure(error)
            return None

    def _ask(self, *_: object) -> None:
        self._asked = True

    def _changed(self) -> bool:
        """Waits until the files have been still since the last look."""
        before, self._seen = self._seen, self._stamps()
        if self._seen != before or self._seen == self._tried:
            return False
        self._tried = self._seen
        return True

    def _stamps(self) -> dict[Path, tuple[int, int, int]]:
        stamps = {}
        for path in self._watched():
            with suppress(OSError):
                status = path.stat()
                stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
        return stamps

    def _watched(self) -> Iterator[Path]:
        yield from (*self._files, *self.server.settings_files)
        for api in self.server.apis:
            yield from api.files
        if guides := self.server.settings.docs.guides:
            from transom.sources.docs.guides.folder import guide_files

            yield from guide_files(Path(guides))


def report_failure(error: Exception) -> None:
    expected = isinstance(error, SetupError)
    logger.error(
        "Not reloaded, so nothing changed. %s", error, exc_info=None if expected else error
    )
