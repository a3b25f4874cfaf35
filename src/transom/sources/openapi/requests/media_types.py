"""Reading a media type, as a document declares it or a `Content-Type` gives it."""

import re

_CHARSET = re.compile(r';\s*charset\s*=\s*"?([\w.:-]{1,40})', re.IGNORECASE | re.ASCII)


def essence(media_type: str) -> str:
    """Type and subtype alone, in lower case."""
    return media_type.partition(";")[0].strip().lower()


def charset_of(media_type: str) -> str | None:
    found = _CHARSET.search(media_type)
    return found[1] if found else None


def is_json(media_type: str) -> bool:
    kind = essence(media_type)
    return kind.endswith(("/json", "+json")) or kind.startswith("application/x-amz-json")
