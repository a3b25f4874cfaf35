"""Reads a document, its overlays and the files that it refers to, from disk or by URL."""

import os
import re
from base64 import b64encode
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes, urljoin, urlsplit

from msgspec.structs import replace

from transom.config import Settings
from transom.model import Json
from transom.openapi.parsing import MAX_BYTES, DocumentLimitError, parse
from transom.problems import SetupError, did_you_mean
from transom.urls import Origin, is_url, origin, origin_or_none

MAX_FILES = 10_000

_USER_INFO = re.compile(r"^(https?://)([^/?#]*)@", re.IGNORECASE)


def display_name(location: str) -> str:
    """Returns `location` for a message: a URL loses its user and query, which may be secret."""
    if not is_url(location):
        return location
    scheme, _, rest = location.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


class DocumentLoader:
    """Reads the files of one document, which share one limit on size and number."""

    def __init__(self, entry: str, settings: Settings, api_url: str | None) -> None:
        """`entry` is the main file's path or URL.

        The API's credential goes to the origin of `api_url` alone.
        """
        self._entry = entry
        self._api_origin = origin_or_none(api_url) if api_url else None
        self._settings = settings.upstream
        self._own_headers = _basic_credential(entry) | {
            name.lower(): value for name, value in settings.api.headers.items()
        }
        self._remaining = MAX_BYTES
        self._count = 0
        self.paths: list[Path] = []
        self.withheld: dict[Origin | None, str] = {}
        """Each origin that was sent a request without the API's credential, with the first URL."""
        self.sent_credential = False

    def read(self, location: str, *, referred: bool = False) -> tuple[Json, str]:
        """Returns a parsed file, and the absolute location that its `$ref`s start from.

        `referred` means that a `$ref` named the file, so no redirect to another origin is followed.
        """
        self._count += 1
        data, base = self._fetch(location, referred) if is_url(location) else self._open(location)
        self._remaining -= len(data)
        if self._remaining < 0 or self._count > MAX_FILES:
            raise DocumentLimitError(
                f"{display_name(self._entry)} is over the limit of 64 MiB and {MAX_FILES:,} files "
                "for one document. Remove its largest examples, or split it into several documents."
            )
        return parse(data, display_name(location)), base

    def locate(self, reference: str, base: str) -> str:
        """Resolves a `$ref` in the file `base`. Raises `SetupError` if it may not be followed."""
        if not base:
            raise SetupError("a document given as a dictionary cannot refer to other files")
        if is_url(base):
            target = urljoin(base, reference)
            if origin_or_none(target) != origin(base):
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
                data = file.read(self._remaining + 1)
        except OSError as error:
            beside = [other.name for other in path.parent.glob("*") if other != path]
            hint = did_you_mean(path.name, beside) if isinstance(error, FileNotFoundError) else ""
            fix = hint or " Give the path or the http(s) URL of a JSON or YAML file."
            raise SetupError(f"{location}: {error.strerror}.{fix}") from None
        self.paths.append(path.resolve())
        return data, str(path.resolve())

    def _fetch(self, url: str, referred: bool) -> tuple[bytes, str]:
        from transom.upstream import fetch_document

        target, settings = origin_or_none(url), self._settings
        is_trusted = target is not None and target == self._api_origin
        own = self._own_headers if target == origin_or_none(self._entry) else {}
        if own := _basic_credential(url) | own:
            # The API's headers still go to its own origin, as a gateway may need both.
            shared = settings if is_trusted else settings.without_credential()
            settings = replace(
                shared,
                headers={name.lower(): value for name, value in shared.headers.items()} | own,
                oauth=None if "authorization" in own else shared.oauth,
            )
        if not is_trusted:
            self.withheld.setdefault(target, url)
        with_credential = is_trusted or bool(own)
        self.sent_credential |= with_credential and settings.has_credential
        answer = fetch_document(
            _USER_INFO.sub(r"\1", url),
            settings,
            with_credential=with_credential,
            limit=MAX_BYTES,
            same_origin=referred,
        )
        if (final := origin(answer.url)) != target:
            if final == self._api_origin and self._settings.has_credential and not is_trusted:
                # The redirect led to the API, as one from http to https does.
                return self._fetch(answer.url, referred=True)
            self.withheld.setdefault(final, answer.url)
        return answer.body, answer.url


def _basic_credential(location: str) -> dict[str, str]:
    """The header for the user and password in a URL (RFC 7617)."""
    if not (found := _USER_INFO.match(location)):
        return {}
    user, _, password = found[2].partition(":")
    pair = unquote_to_bytes(user) + b":" + unquote_to_bytes(password)
    return {"authorization": f"Basic {b64encode(pair).decode()}"}
