"""Rebuilding the server on SIGHUP, or when its files change."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from transom.problems import SetupError
from transom.server import Server
from transom.store import Keyring, describe_location, load_keyring
from transom.store.location import IN_MEMORY, is_postgres

logger = logging.getLogger("transom")

POLL_SECONDS = 0.3

# Of the parameters in a PostgreSQL URL, these can lead to other tables.
_ADDRESS_PARAMETERS = ("host", "hostaddr", "port", "dbname", "service", "options")


class Reloader:
    """Holds the server in use, detects when a reload is due, and builds the next server."""

    def __init__(self, make: Callable[[], Server], files: Sequence[Path], *, watch: bool) -> None:
        self._make = make
        self._files = files
        self.watches = watch
        self._signalled = False
        if sys.platform != "win32":  # First, or a SIGHUP during `make` would kill the process.
            signal.signal(signal.SIGHUP, self._on_sighup)
        self.adopt(make())
        self._tried = self._seen = self._file_stats() if watch else {}

    def adopt(self, server: Server) -> None:
        """Makes `server` the one in use, and remembers its store's address and its keyring.

        Both are read now, since the store's symlink or the secret's file may change later.
        """
        self.server = server
        self._store_address = _address_of(server.store_location)
        self._keyring = _keyring_of(server)

    def is_due(self) -> bool:
        """True once after each SIGHUP, and once after each change of a watched file."""
        if self._signalled or (self.watches and self._changed()):
            self._signalled = False
            return True
        return False

    def rebuild(self) -> Server | None:
        """Builds and returns a new server, or logs the failure and returns `None`."""
        try:
            server = self._make()
            self._check_keeps_records(server)
        except Exception as error:
            report_failure(error)
            return None
        return server

    def _check_keeps_records(self, server: Server) -> None:
        """Raises `SetupError` if `server` would use another store, or drop the secret in use.

        A server that cannot read the record of a write would run that write again on a retry.
        """
        was, now = self._store_address, _address_of(server.store_location)
        # A store can move by accident: the default one is named after the upstream's URL.
        if was != now:
            raise SetupError(
                f"The store would move from {was} to {now}, away from its keys, grants and "
                "records of writes. Set [server] store to the one in use, or restart to move."
            )
        signature = self._keyring.sign("reload", b"")
        if was != IN_MEMORY and not _keyring_of(server).verify("reload", b"", signature):
            where = "" if self.server.settings.server.secrets else f" It was in {was}.secret."
            raise SetupError(
                "The secret in use would be dropped, and the records that it encrypted lost."
                f'{where} Keep it listed: [server] secret = ["NEW", "OLD"].'
            )

    def _on_sighup(self, *_: object) -> None:
        self._signalled = True

    def _changed(self) -> bool:
        """True once the files have changed, and have then stayed the same for one poll."""
        before, self._seen = self._seen, self._file_stats()
        if self._seen != before or self._seen == self._tried:
            return False
        self._tried = self._seen
        return True

    def _file_stats(self) -> dict[Path, tuple[int, int, int]]:
        stats = {}
        for path in self._watched():
            with suppress(OSError):
                status = path.stat()
                stats[path] = status.st_mtime_ns, status.st_size, status.st_ino
        return stats

    def _watched(self) -> Iterator[Path]:
        yield from (*self._files, *self.server.settings_files)
        for api in self.server.apis:
            yield from api.files
        if guides := self.server.settings.docs.guides:
            from transom.documentation.guides import guide_files

            yield from (*guide_files(Path(guides)), *self.server.included_files)
        if skills := self.server.settings.docs.skills:
            from transom.skills import skill_paths

            yield from skill_paths(Path(skills))


def _keyring_of(server: Server) -> Keyring:
    return load_keyring(server.store_location, server.settings.server.secrets)


def _address_of(location: str) -> str:
    """Normalizes a store's location, so that a respelt path or a new password compares equal."""
    if not is_postgres(location):
        return location if location == IN_MEMORY else os.path.realpath(location)
    query = sorted(parse_qsl(location.partition("?")[2]))
    kept = urlencode([(name, value) for name, value in query if name in _ADDRESS_PARAMETERS])
    return f"{describe_location(location)}?{kept}".removesuffix("?")


def report_failure(error: Exception) -> None:
    expected = isinstance(error, SetupError)
    logger.error(
        "Not reloaded, so nothing changed. %s", error, exc_info=None if expected else error
    )
