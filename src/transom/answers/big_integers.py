"""Quotes integers that JavaScript would round in answers, and unquotes them in arguments."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from msgspec import Raw, structs

from transom.model import Json, JsonObject, Result, join_pointer
from transom.model.values import Path
from transom.problems import invalid_arguments
from transom.schema import Shape, ShapeResolver
from transom.slicing import checkpoint

_LARGEST_EXACT = 2**53
_DIGITS = 16
_QUOTED = re.compile(r"-?[1-9][0-9]{15,999}")
_INTEGER = re.compile(rb"(?<![eE])-?([0-9]++)(?=\s*+(?:[,\]}]|\Z))")
# Each digit becomes `0`, and each character that may stand before an integer becomes `:`.
_CLASSES = bytes.maketrans(b"123456789,[- \t\r\n", b"000000000:::::::")
_SPACE = bytearray(b" ")  # A bytearray is translated faster than bytes.
_MINUS = ord("-")
_STRIDE = 5
_SAMPLED_RUN = b"0" * (_DIGITS // _STRIDE)
_LONG_RUN = b":" + b"0" * _DIGITS
_LONG_RUNS = re.compile(_LONG_RUN)
_BETWEEN_PAUSES = 2000
_REMEMBERED = 50_000
_NEVER_DIGITS = ("uuid", "date", "date-time", "email", "uri")
_ROUNDED = (
    "an integer this large may have been rounded on its way, as this one ends the way that a "
    'rounded one does. Check its last digits, and send it as a string: "123…".'
)


class QuotedIntegers:
    """Quotes the big integers in answers, and remembers recent ones to recognize in arguments."""

    def __init__(self) -> None:
        self._latest: set[int] = set()
        self._earlier: set[int] = set()

    def has(self, caller_id: str, digits: str) -> bool:
        key = hash((caller_id, digits.encode()))
        return key in self._latest or key in self._earlier

    async def quote(self, json: bytes | Raw, caller_id: str) -> bytes | None:
        """Returns `json` with each integer past 2^53 as a string, or `None` if it has none."""
        data = _SPACE + json  # So that a number always has a character before it.
        quoted, copied = bytearray(), 0
        for count, found in enumerate(_big_integers(data), 1):
            if found:
                quoted += b'%b"%b"' % (bytes(data[copied : found.start()]), found[0])
                copied = found.end()
                self._remember(hash((caller_id, bytes(found[0]))))
            if not count % _BETWEEN_PAUSES:
                await asyncio.sleep(0)
        return bytes((quoted + data[copied:])[1:]) if copied else None

    async def quote_result(self, result: Result, caller_id: str) -> Result:
        quoted = await self.quote(result.data, caller_id)
        return structs.replace(result, data=Raw(quoted)) if quoted else result

    def _remember(self, key: int) -> None:
        if len(self._latest) == _REMEMBERED:
            self._earlier, self._latest = self._latest, set()
        self._latest.add(key)


def may_have_big_integer(json: bytes | Raw) -> bool:
    """Returns False if `json` surely has no big integer. For speed, it reads every fifth byte."""
    return bytearray(json)[::_STRIDE].translate(_CLASSES).find(_SAMPLED_RUN) >= 0


def _big_integers(data: bytearray) -> Iterator[re.Match[bytes] | None]:
    """Yields for each long run of digits its match, or `None` if the run is no big integer.

    Fractions and strings of digits are skipped by what precedes them, so they cost no Python step.
    """
    classes = data.translate(_CLASSES)
    if (first := classes.find(_LONG_RUN)) < 0:
        return
    unescaped = data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in data else data
    quotes = counted = 0
    for run in _LONG_RUNS.finditer(classes, first):
        at = run.start()
        if found := _INTEGER.match(data, at if data[at] == _MINUS else at + 1):
            quotes, counted = quotes + unescaped.count(b'"', counted, at), at
            is_big = len(found[1]) > _DIGITS or int(found[1]) > _LARGEST_EXACT
            found = found if is_big and quotes % 2 == 0 else None
        yield found


def unquoted(
    shapes: ShapeResolver,
    schema: JsonObject,
    arguments: JsonObject,
    was_quoted: Callable[[str], bool],
) -> JsonObject:
    """Returns `arguments` with quoted big integers as numbers, where the schema allows both.

    Digits stay a string unless they were a number in an answer, or the string's format excludes
    them.
    """

    def restore(value: Json, shape: Shape, path: Path) -> Json:
        if not (isinstance(value, str) and _QUOTED.fullmatch(value) and shape.admits_type_of(0)):
            return value
        texts = [form for form in shape.branches or [shape] if form.admits_type_of(value)]
        is_no_text = all(form.keywords.get("format") in _NEVER_DIGITS for form in texts)
        return int(value) if is_no_text or was_quoted(value) else value

    restored: JsonObject = _with_scalars(restore, shapes, [schema], arguments, ())
    return restored


def refuse_rounded(shapes: ShapeResolver, schema: JsonObject, arguments: JsonObject) -> None:
    """Raises `invalid_arguments` for an integer argument that `_looks_rounded` by JavaScript.

    JavaScript sends 1234567890123456789 as 1234567890123456800, which may be another record's id.
    """

    def check(value: Json, shape: Shape, path: Path) -> Json:
        is_integer = type(value) is int or (type(value) is float and "integer" in shape.types)
        if is_integer and "number" not in shape.types and _looks_rounded(value):
            raise invalid_arguments((join_pointer(path)[:400], _ROUNDED))
        return value

    _with_scalars(check, shapes, [schema], arguments, ())


def _looks_rounded(number: float) -> bool:
    """Returns True if `number` is past 2^53 and is a double's shortest digits, padded with zeros.

    A number with under 15 significant digits is taken to be round on purpose.
    """
    if not _LARGEST_EXACT < abs(number) < 1e300:
        return False
    shortest = Decimal(repr(float(number))).normalize()
    return shortest == Decimal(repr(number)) and len(shortest.as_tuple().digits) >= _DIGITS - 1


def _with_scalars(
    change: Callable[[Json, Shape, Path], Json],
    shapes: ShapeResolver,
    schemas: Sequence[Json],
    value: Json,
    path: Path,
) -> Json:
    checkpoint()
    shape = shapes.of(schemas)
    forms = [shape, *shape.branches]
    if isinstance(value, list):
        items = [item for form in forms for item in form.items]
        return [
            _with_scalars(change, shapes, items, item, (*path, at)) for at, item in enumerate(value)
        ]
    if isinstance(value, dict):
        others = [other for form in forms for other in form.other_properties]
        changed = {}
        for name, item in value.items():
            listed = [schema for form in forms for schema in form.properties.get(name, ())]
            changed[name] = _with_scalars(change, shapes, listed or others, item, (*path, name))
        return changed
    return change(value, shape, path)
