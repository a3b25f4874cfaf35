"""Writing one value in a parameter style (OpenAPI's "Style Examples", and RFC 6570)."""

from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from math import isfinite
from urllib.parse import quote

from transom.model import Json
from transom.model.operation import Style
from transom.model.values import encode_json
from transom.urls import percent_but

Escape = Callable[[str], str]
Pair = tuple[str, str]

NOT_AN_OBJECT = (
    "it cannot be an object, whose keys would be sent in place of its name. "
    "Give a plain value, or a string of JSON if the API takes that."
)

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def percent(text: str) -> str:
    return text if text.isascii() and text.isalnum() else quote(text, safe="")


RESERVED_IN_PATH = percent_but(":@!$&'()*+,;=")
RESERVED_IN_QUERY = percent_but(":/?@!$'()*,;=[]")


def verbatim(text: str) -> str:
    return text


def text_of(value: Json) -> str:
    """Returns a value as text: a string unchanged, `None` as "", and anything else as JSON.

    A number has no exponent. Lists and objects are JSON because no style defines nesting.
    """
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float | Decimal) and isfinite(value):
        # From its digits, since the float 1e23 is 99999999999999991611392.
        number = Decimal(str(value))
        return str(int(number)) if number == int(number) else f"{number:f}"
    return json_text(value)


def json_text(value: Json) -> str:
    return encode_json(value).decode()


def inline(name: str, value: Json, style: Style, explode: bool, escape: Escape) -> str:
    """The value as it stands in a path or a header."""
    if style == "matrix":
        written = pairs(name, value, "form", explode, escape)
        return "".join(f";{key}={text}" if text else f";{key}" for key, text in written)
    prefix = "." if style == "label" else ""
    separator = prefix if prefix and explode else _delimiter(style, escape)
    if explode and isinstance(value, dict):
        return prefix + separator.join(map("=".join, pairs(name, value, "form", True, escape)))
    return prefix + separator.join(_flat(value, escape))


def pairs(name: str, value: Json, style: Style, explode: bool, escape: Escape) -> list[Pair]:
    """The value as escaped names and values, for a query, a cookie or a form."""
    escape_name = verbatim if escape is verbatim else percent
    if not isinstance(value, list | dict):
        return [(escape_name(name), escape(text_of(value)))]
    if style == "deepObject":
        named = list(_bracketed(name, value))
    elif not explode:
        return [(escape_name(name), _delimiter(style, escape).join(_flat(value, escape)))]
    else:
        members = value.items() if isinstance(value, dict) else [(name, value)]
        named = [(key, item) for key, member in members for item in each(member)]
    return [(escape_name(key), escape(text_of(item))) for key, item in named if item is not None]


def is_taken(name: str, taken: Collection[str]) -> bool:
    """Returns True if a server may read `name` as one of `taken`, which are in lower case.

    Servers also read `Owner` and `owner[]` as `owner`.
    """
    name = name.casefold()
    return name in taken or name.partition("[")[0] in taken


def each(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def _delimiter(style: Style, escape: Escape) -> str:
    return escape(_DELIMITERS[style]) if style in _DELIMITERS else ","


def _flat(value: Json, escape: Escape) -> list[str]:
    if isinstance(value, dict):
        value = [part for member in value.items() if member[1] is not None for part in member]
    return [escape(text_of(item)) for item in each(value) if item is not None]


def _bracketed(name: str, value: Json) -> Iterator[tuple[str, Json]]:
    """Yields the names and values of the `deepObject` style, such as `p[a][b]`.

    A list of scalars uses `p[]`, and any other list `p[0][a]`, so that its items stay apart.
    """
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _bracketed(f"{name}[{key}]", member)
    elif isinstance(value, list):
        nested = any(isinstance(item, list | dict) for item in value)
        for index, item in enumerate(value):
            yield from _bracketed(f"{name}[{index if nested else ''}]", item)
    else:
        yield name, value
