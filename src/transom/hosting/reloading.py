"""Making a server anew when its files change."""

import logging
import os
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
        self.server = make()
        self._tried = self._seen = self._stamps() if watch else {}

    def changed(self) -> bool:
        """True once after each change, when the files have been still since the last look."""
        before, self._seen = self._seen, self._stamps()
        if self._seen != before or self._seen == self._tried:
            return False
        self._tried = self._seen
        return True

    def remake(self) -> Server | None:
        """A new server or, with the reason in the log, `None`."""
        try:
            return self._make()
        except Exception as error:
            report_failure(error)
            return None

    def _stamps(self) -> dict[Path, tuple[int, int, int]]:
        stamps = {}
        for path in self._watched():
            with suppress(OSError):
                status = path.stat()
                stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
        return stamps

    def _watched(self) -> Iterator[Path]:
        yield from self._files
        for api in self.server.apis:
            yield from api.files
        if guides := self.server.settings.docs.guides:
            for folder, folders, names in os.walk(guides):
                folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
                yield from (Path(folder, name) for name in names if _is_guide(name))


def report_failure(error: Exception) -> None:
    expected = isinstance(error, SetupError)
    logger.error(
        "Not reloaded, so nothing changed. %s", error, exc_info=None if expected else error
    )


def _is_guide(name: str) -> bool:
    return name.lower().endswith((".md", ".mdx", ".markdown"))
