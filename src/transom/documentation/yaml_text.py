"""JSON values as YAML that readers of YAML 1.1 and 1.2 both take to be the same values.

yaml-rs is not used: it leaves `2023-08-16` and `1_000` unquoted, which others read as a date and
a number.
"""

import json
import math
import re
from collections.abc import Iterator

from transom.model import Json, JsonObject

_PLAIN = re.compile(r"(?!.*(?:: | #))[^\W\d].*(?<![ :])|[/$][\w/{}.$-]*")
_PLAIN_IN_FLOW = re.compile(r"[^\W\d][\w./-]*")
_KEYWORDS = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null"})
_LONGEST_SIMPLE_KEY = 1000


def to_yaml(document: JsonObject) -> str:
    return "".join(_members(document, ""))


def _members(members: JsonObject, indent: str) -> Iterator[str]:
    for key, value in members.items():
        name = _scalar(str(key), _PLAIN)
        if len(name) > _LONGEST_SIMPLE_KEY:
            name = f"? {name}\n{indent}"
        if (text := _inline(value)) is not None:
            yield f"{indent}{name}: {text}\n"
        else:
            yield f"{indent}{name}:\n"
            yield from (
                _members(value, indent + "  ") if isinstance(value, dict) else _items(value, indent)
            )


def _items(items: list[Json], indent: str) -> Iterator[str]:
    deeper = indent + "  "
    for item in items:
        if (text := _inline(item)) is not None:
            yield f"{indent}- {text}\n"
        else:
            lines = _members(item, deeper) if isinstance(item, dict) else _items(item, deeper)
            yield f"{indent}- {next(lines).removeprefix(deeper)}"
            yield from lines


def _inline(value: Json) -> str | None:
    """Returns `value` as YAML for the line of its key or dash, or `None` if it needs a block."""
    if isinstance(value, dict):
        return None if value else "{}"
    if isinstance(value, list):
        if any(isinstance(item, dict | list) for item in value):
            return None
        return f"[{', '.join(_scalar(item, _PLAIN_IN_FLOW) for item in value)}]"
    return _scalar(value, _PLAIN)


def _scalar(value: Json, plain: re.Pattern[str]) -> str:
    if isinstance(value, float):
        if not math.isfinite(value):
            return str(value).replace("inf", ".inf").replace("nan", ".nan")
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))  # YAML 1.1 needs the point.
    if not isinstance(value, str):
        return json.dumps(value)
    if value.isprintable() and plain.fullmatch(value) and value.lower() not in _KEYWORDS:
        return value
    if value.isprintable() and "'" not in value:
        return f"'{value}'"  # Inside a JSON answer, each double quote would be escaped.
    quoted = json.dumps(value, ensure_ascii=False)
    return quoted if quoted.isprintable() else "".join(map(_escaped, quoted))


def _escaped(character: str) -> str:
    return character if character.isprintable() else f"\\U{ord(character):08x}"
