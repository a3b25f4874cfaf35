"""The answer of a held write, and the marks that stand in it for ids that are not known yet."""

import re
from collections.abc import Mapping
from functools import cache

from transom.answers.members import IDS, WRAPPERS, names_an_id
from transom.model import Call, Json, JsonObject, Tool, at_pointer, join_pointer
from transom.model.changes import MARK
from transom.model.digests import digest
from transom.model.values import Path, decode_json, encode_json
from transom.schema import Shape, ShapeResolver

HELD = "_transom_held"
"""The member by which the sandbox knows each object of a held answer, and its change's number."""

_ID_NAMES = frozenset({*IDS, "number", "iid", "index", "key", "slug", "sha", "name"})
_MAX_WRAPPERS = 3
_PLAIN_NAME = re.compile(r"\w{1,40}", re.ASCII)


class Marks:
    """Makes and reads the marks of one plan."""

    def __init__(self, plan_id: str) -> None:
        self._tag = plan_id[:8]
        self._shapes_of = cache(_answer_shapes)

    def held_answer(self, number: int, call: Call) -> Json:
        """The answer that a script gets for change `number`: the fields that it sent, and ids."""
        tool = call.tool
        if tool.output.kind == "nothing":
            return None
        sent = call.arguments.get("body") if tool.input.has_body else call.arguments
        shapes = self._shapes_of(tool)

        def answer(shape: Shape, sent: Json, path: Path) -> Json:
            if "array" in shape.types and isinstance(sent, list):
                items = shapes.of(shape.items)
                return [answer(items, item, (*path, index)) for index, item in enumerate(sent)]
            if not shape.admits_type_of({}):
                return {HELD: number}
            declared = {
                name: shapes.of(schemas)
                for each in (*shape.branches, shape)
                for name, schemas in each.properties.items()
                if _PLAIN_NAME.fullmatch(name)
            }
            known = dict(sent) if isinstance(sent, dict) else {}
            if wrappers := _wrappers(declared) if len(path) < _MAX_WRAPPERS else []:
                inner = {n: answer(declared[n], known.get(n, sent), (*path, n)) for n in wrappers}
                known = {name: known[name] for name in known if name in declared} | inner
            for name in filter(_is_id, declared or ["id"]):
                known.setdefault(name, self._mark(number, (*path, name)))
            return known | {HELD: number}

        return answer(shapes.root, sent, ())

    def sources(self, arguments: JsonObject) -> set[int]:
        """The numbers of the changes whose ids `arguments` use."""
        found = MARK.finditer(encode_json(arguments).decode())
        return {int(mark["change"]) for mark in found if mark["plan"] == self._tag}

    def is_garbled(self, arguments: JsonObject) -> bool:
        """Whether `arguments` hold a mark that the script has altered, or a whole held answer."""
        text = MARK.sub("", encode_json(arguments).decode()).lower()
        return f"#{self._tag}" in text or HELD in text

    def filled(self, arguments: JsonObject, answers: Mapping[int, Json]) -> JsonObject:
        """`arguments` with each mark as the text of its id. Raises `LookupError` with no id."""

        def value_of(mark: re.Match[str]) -> str:
            if mark["plan"] != self._tag:
                return mark[0]
            value = at_pointer(answers[int(mark["change"])], join_pointer(mark["field"].split(".")))
            if type(value) not in (str, int):
                raise LookupError(mark["field"])
            return encode_json(str(value)).decode()[1:-1]

        filled: JsonObject = decode_json(
            MARK.sub(value_of, encode_json(arguments).decode()).encode()
        )
        return filled

    def readable(self, value: Json) -> Json:
        """`value` with its marks as a person reads them: `<id from change 3>`."""
        return decode_json(encode_json(value).replace(f" #{self._tag}>".encode(), b">"))

    def _mark(self, number: int, path: Path) -> str:
        return f"<{'.'.join(map(str, path))} from change {number} #{self._tag}>"


def digest_as_text(name: str, arguments: JsonObject) -> str:
    """A call's digest, with integers taken as text, since a script may send an id as either."""

    def as_text(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: as_text(member) for key, member in value.items()}
        if isinstance(value, list):
            return [as_text(item) for item in value]
        return str(value) if type(value) is int else value

    return digest("as text", name, as_text(arguments))


def _is_id(name: str) -> bool:
    return name in _ID_NAMES or names_an_id(name)


def _wrappers(declared: Mapping[str, Shape]) -> list[str]:
    """The fields of an answer that hold its record, if the answer is not the record itself."""
    inner = [name for name, shape in declared.items() if {"object", "array"} & {*shape.types}]
    inner += [name for name, shape in declared.items() if shape.properties and not shape.types]
    if not declared.keys().isdisjoint(IDS):
        return []
    return [name for name in inner if name in WRAPPERS] or (inner if len(inner) == 1 else [])


def _answer_shapes(tool: Tool) -> ShapeResolver:
    return ShapeResolver(tool.output.schema())
