"""Values that a client sent as JSON inside a string."""

import msgspec

from transom.model import Json

_MAX_DEPTH = 128


def decode_text(text: str) -> Json:
    """The value that `text` spells, or else `text` itself."""
    try:
        value = msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text
    return text if isinstance(value, str) or _is_too_deep(value) else value


def _is_too_deep(value: Json) -> bool:
    """A string hides its nesting from the limit that the request as a whole is held to."""
    level = [value]
    for _ in range(_MAX_DEPTH):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, dict | list)
        ]
        if not level:
            return False
    return True
