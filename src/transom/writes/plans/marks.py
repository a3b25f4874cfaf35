"""The answer of a held write, and the marks that stand in it for ids that are not known yet."""

import re
from collections.abc import Collection, Mapping
from functools import cache

from transom.answers.members import IDS, WRAPPERS, Kind, kind_of, names_an_id
from transom.model import Call, Json, JsonObject, Tool, at_pointer, join_pointer
from transom.model.changes import MARK
from transom.model.digests import digest
from transom.model.operation import ends_in_variable
from transom.model.values import Path, decode_json, encode_json
from transom.schema import Shape, ShapeResolver

HELD = "_transom_held"
"""The member by which the sandbox knows each object of a held answer, and its change's number."""

_ID_NAMES = frozenset({*IDS, "number", "iid", "index", "key", "slug", "sha", "ts", "name"})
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
        # The id that addressed a record is that record's, and needs no mark.
        is_addressed = ends_in_variable(tool.http.path)
        last = tool.http.path.rpartition("{")[2].rstrip("}/") if is_addressed else ""
        own_id = {last: call.arguments[last]} if last in call.arguments else {}
        shapes = self._shapes_of(tool)

        def answer(shape: Shape, sent: Json, path: Path) -> Json:
            if "array" in shape.types and isinstance(sent, list):
                items = shapes.of(shape.items)
                return [answer(items, item, (*path, index)) for index, item in enumerate(sent)]
            if not shape.admits_type_of({}):
                return {HELD: number}
            declared = _fields_of(shape, shapes)
            known = dict(sent) if isinstance(sent, dict) else {}
            if wrappers := _wrappers(declared, shapes) if len(path) < _MAX_WRAPPERS else []:
                known = {name: known[name] for name in known if name in declared} | {
                    name: answer(declared[name], known.get(name, sent), (*path, name))
                    for name in wrappers
                }
            for name in _id_names(declared):
                known.setdefault(name, own_id.get(name) or self._mark(number, (*path, name)))
            # A real answer whose `ok` is false raises, so the script only ever sees it true.
            flags = () if path else (name for name in declared if kind_of(name) is Kind.FLAG)
            return dict.fromkeys(flags, True) | known | {HELD: number}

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


def call_digest(name: str, arguments: JsonObject, *, ids_as_text: bool = False) -> str:
    """A digest of a call that is the same after the call has been stored.

    With `ids_as_text`, an integer equals its digits, since a script may send a new id as either.
    """

    def as_text(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: as_text(member) for key, member in value.items()}
        if isinstance(value, list):
            return [as_text(item) for item in value]
        return str(value) if type(value) is int else value

    stored = decode_json(encode_json(arguments))  # The decimal 19.90 comes back as 19.9.
    return digest(name, as_text(stored) if ids_as_text else stored, ids_as_text)


def _fields_of(shape: Shape, shapes: ShapeResolver) -> dict[str, Shape]:
    return {
        name: shapes.of(schemas)
        for each in (*shape.branches, shape)
        for name, schemas in each.properties.items()
        if _PLAIN_NAME.fullmatch(name)
    }


def _id_names(declared: Collection[str]) -> list[str]:
    """The fields that name a record itself. Beside its `id`, a `parent_id` names another."""
    if not declared:
        return ["id"]
    has_id = any(name in IDS for name in declared)
    return [name for name in declared if name in _ID_NAMES or (names_an_id(name) and not has_id)]


def _wrappers(declared: Mapping[str, Shape], shapes: ShapeResolver) -> list[str]:
    """The fields of an answer that hold its record, if the answer is not the record itself."""
    if not declared.keys().isdisjoint(IDS):
        return []
    inner = [
        name
        for name, shape in declared.items()
        if _fields_of(shape, shapes) or {"object", "array"} & {*shape.types}
    ]
    holding_data = [name for name in inner if kind_of(name) is Kind.DATA]
    return [name for name in inner if name in WRAPPERS] or holding_data * (len(holding_data) == 1)


def _answer_shapes(tool: Tool) -> ShapeResolver:
    return ShapeResolver(tool.output.schema())
