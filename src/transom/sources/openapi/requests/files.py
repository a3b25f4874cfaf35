"""A file, as an agent gives it: `{"filename", "mediaType", "text" or "base64"}`."""

import re
from base64 import b64decode
from typing import NamedTuple

from transom.model import Json
from transom.problems import invalid_arguments

_MEDIA_TYPE = re.compile(r"[\w!#$&^.+-]+/[\w!#$&^.+-]+( *;[ -~]*)?", re.ASCII)


class File(NamedTuple):
    name: str | None
    media_type: str
    content: bytes


def read_file(value: Json, declared: str | None, pointer: str) -> File:
    """`declared` is the document's media type, which counts if it names just one."""
    given = value if isinstance(value, dict) else {}
    text, encoded = given.get("text"), given.get("base64")
    # A model in strict mode fills in both, and leaves one of them null or empty.
    if (text and encoded) or not (isinstance(text, str) or isinstance(encoded, str)):
        raise invalid_arguments((pointer, 'a file needs exactly one of "text" and "base64".'))
    content = _from_base64(str(encoded), pointer) if encoded else str(text or "").encode()
    media_type = given.get("mediaType") or single(declared)
    if not media_type:
        media_type = "text/plain; charset=utf-8" if text else "application/octet-stream"
    elif not single(str(media_type)):
        raise invalid_arguments((f"{pointer}/mediaType", 'give one type, such as "image/png".'))
    return File(str(given.get("filename") or "") or None, media_type, content)


def single(media_type: str | None) -> str | None:
    """`media_type`, unless it is a list, a wildcard or no media type at all."""
    return media_type if media_type and _MEDIA_TYPE.fullmatch(media_type) else None


def _from_base64(text: str, pointer: str) -> bytes:
    """Either alphabet, wrapped or not, padded or not."""
    compact = "".join(text.split()).rstrip("=")
    try:
        return b64decode(compact + "=" * (-len(compact) % 4), altchars=b"-_", validate=True)
    except ValueError:
        detail = 'this is not base64. Give plain text as "text" instead.'
        raise invalid_arguments((f"{pointer}/base64", detail)) from None
