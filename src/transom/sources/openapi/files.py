"""Reads a document, its overlays and the files that it refers to, from disk or by URL."""

import os
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from transom.config import UpstreamSettings
from transom.model import Json
from transom.problems import SetupError, did_you_mean
from transom.sources.openapi.parsing import MAX_BYTES, LimitError, parse

MAX_FILES = 10_000


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def origin(url: str) -> tuple[str, str | None, int] | None:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None


def shown(location: str) -> str:
    """A URL loses its user and its query, which may be secret."""
    if not is_url(location):
        return location
    scheme, _, rest = location.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


class Files:
    """All that is read for one document, which shares one limit."""

    def __init__(self, entry: str, settings: UpstreamSettings) -> None:
        self._entry = entry
        self._settings = settings
        self._room = MAX_BYTES
        self._count = 0
        self.paths: list[Path] = []

    def read(self, location: str, *, referred: bool = False) -> tuple[Json, str]:
        """The content, and the absolute location that its references are relative to."""
        self._count += 1
        data, base = self._fetch(location, referred) if is_url(location) else self._open(location)
        self._room -= len(data)
        if self._room < 0 or self._count > MAX_FILES:
            raise LimitError(
                f"{shown(self._entry)} is over the limit of 64 MiB and {MAX_FILES:,} files for one "
                "document. Remove its largest examples, or split it into several documents."
            )
        return parse(data, shown(location)), base

    def locate(self, reference: str, base: str) -> str:
        """Where a `$ref` in the file `base` leads. Raises `SetupError` if it is out of bounds."""
        if not base:
            raise SetupError("a document given as a dictionary cannot refer to other files")
        if is_url(base):
            target = urljoin(base, reference)
            if origin(target) != origin(base):
                raise SetupError("it leaves the origin of the document, so it is not fetched")
            return target
        parts = urlsplit(reference)
        if parts.scheme not in ("", "file") or parts.netloc:
            raise SetupError("a document on disk may refer to local files only")
        path = os.path.normpath(Path(base).parent / unquote(parts.path).replace("\\", "/"))
        if not Path(path).is_file():
            raise SetupError("there is no such file")
        return path

    def _open(self, location: str) -> tuple[bytes, str]:
        path = Path(location).expanduser()
        try:
            with path.open("rb") as file:
                data = file.read(self._room + 1)
        except OSError as error:
            beside = [other.name for other in path.parent.glob("*") if other != path]
            hint = did_you_mean(path.name, beside) if isinstance(error, FileNotFoundError) else ""
            fix = hint or " Give the path or the http(s) URL of a JSON or YAML file."
            raise SetupError(f"{location}: {error.strerror}.{fix}") from None
        self.paths.append(path.resolve())
        return data, str(path.resolve())

    def _fetch(self, url: str, referred: bool) -> tuple[bytes, str]:
        from transom.upstream import fetch_document

        is_trusted = origin(url) == origin(self._settings.url or self._entry)
        answer = fetch_document(
            url, self._settings, with_credential=is_trusted, limit=MAX_BYTES, same_origin=referred
        )
        return answer.body, answer.url
