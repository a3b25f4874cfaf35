"""Reads the file in a `multipart/form-data` body as it arrives, without holding it in memory."""

from collections.abc import AsyncIterator

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from transom.files.storage import name_in
from transom.problems import Problem

FORM_OVERHEAD_BYTES = 64 * 1024
"""The most that a form may hold beside its file."""


class MultipartFileReader:
    """Reads a form with exactly one file: call `start`, and then iterate over `content`."""

    def __init__(self, body: AsyncIterator[bytes], content_type: str | None) -> None:
        self._body = body
        self._field = self._value = b""
        self._headers: dict[bytes, bytes] = {}
        self._file_headers: dict[bytes, bytes] | None = None
        self._pieces: list[bytes] = []
        self._is_in_file = self._has_ended = False
        self._other_bytes = 0
        _, options = parse_options_header(content_type)
        if not 0 < len(boundary := options.get(b"boundary", b"")) <= 70:  # RFC 2046, 5.1.1
            raise _bad_form("Send the file's bytes with PUT, or POST it as multipart/form-data.")
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_field,
                "on_header_value": self._on_header_value,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_headers_finished,
                "on_part_data": self._on_part_data,
                "on_end": self._on_end,
            },
        )

    async def start(self) -> tuple[str, str]:
        """Reads up to the file, and returns its name and media type."""
        while self._file_headers is None:
            if self._has_ended:
                raise _bad_form("No file was chosen.")
            await self._read()
        media_type = self._file_headers.get(b"content-type", b"").decode("latin-1")
        return _part_name(self._file_headers), media_type

    async def content(self) -> AsyncIterator[bytes]:
        while self._pieces or not self._has_ended:
            if not self._pieces:
                await self._read()
            pieces, self._pieces = self._pieces, []
            yield b"".join(pieces)

    async def _read(self) -> None:
        if (data := await anext(self._body, None)) is None:
            raise _bad_form("The upload was cut off. Send it again.")
        try:
            self._parser.write(data)
        except FormParserError:
            raise _bad_form("The form is not valid multipart/form-data.") from None
        self._other_bytes += len(data) - sum(map(len, self._pieces))
        if self._other_bytes > FORM_OVERHEAD_BYTES:
            raise _bad_form("The form holds too much beside its file.")

    def _on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._field += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def _on_header_end(self) -> None:
        self._headers[self._field.lower()] = self._value
        self._field = self._value = b""

    def _on_headers_finished(self) -> None:
        headers, self._headers = self._headers, {}
        self._is_in_file = bool(_part_name(headers))
        if self._is_in_file:
            if self._file_headers is not None:
                raise _bad_form("This link takes one file, and the form has several.")
            self._file_headers = headers

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._is_in_file:
            self._pieces.append(data[start:end])

    def _on_end(self) -> None:
        self._has_ended = True


def _part_name(headers: dict[bytes, bytes]) -> str:
    disposition = headers.get(b"content-disposition", b"")
    if b"filename*=" in disposition:  # RFC 7578 forbids it in a form, yet .NET sends it.
        return name_in(disposition.decode(errors="replace")) or ""
    _, options = parse_options_header(disposition)
    # Browsers escape a quotation mark as %22 (HTML, "multipart/form-data encoding algorithm").
    return options.get(b"filename", b"").decode(errors="replace").replace("%22", '"')


def _bad_form(detail: str) -> Problem:
    return Problem("invalid_request", detail)
