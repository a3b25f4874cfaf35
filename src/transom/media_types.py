"""Reading a media type, as a document declares it or a `Content-Type` gives it."""

import re

_CHARSET = re.compile(r';\s*charset\s*=\s*"?([\w.:-]{1,40})', re.IGNORECASE | re.ASCII)
# Also `application/x-amz-json-1.1`, `application/.json`, a bare `json`, and a list given as one.
_NAMES_JSON = re.compile(r"\bjson\b(?![-.](?:seq|lines))")
_CONCRETE = re.compile(r"[\w!#$&^.+-]+/[\w!#$&^.+-]+( *;[ -~]*)?", re.ASCII)


def essence(media_type: str) -> str:
    """Type and subtype alone, in lower case."""
    return media_type.partition(";")[0].strip().lower()


def charset_of(media_type: str) -> str | None:
    found = _CHARSET.search(media_type)
    return found[1] if found else None


def concrete_type(media_type: str | None) -> str | None:
    """`media_type`, unless it is a list, a wildcard or no media type at all."""
    return media_type if media_type and _CONCRETE.fullmatch(media_type) else None


def is_json(media_type: str) -> bool:
    kind = essence(media_type)
    return kind == "application/json" or bool(_NAMES_JSON.search(kind))
