"""How what a tool answers has changed, as far as the documents say."""

from collections.abc import Iterator, Sequence

from transom.catalog.schemas import Shapes
from transom.check.diff.changes import Change, change
from transom.check.diff.forms import Place, Side, field_path, fields, places, takes_type, type_of
from transom.model import JsonObject, Tool
from transom.sources.openapi import Api

# In a large API every object leads to every other, so each change would show in each answer.
_DEEPEST_FIELD = 3


def answers_of(apis: Sequence[Api]) -> dict[str, Side]:
    """By route. The answers of one document share their shapes, so each is worked out once."""
    answers: dict[str, Side] = {}
    for api in apis:
        schemas = {operation.route: operation.answer_schema() for operation in api.operations}
        definitions: JsonObject = {}
        for schema in schemas.values():
            definitions |= schema.get("$defs", {})
        # Shapes are known by the identity of their schemas, which must therefore outlive them.
        shapes = Shapes({"$defs": definitions, "answers": schemas})
        answers |= {route: Side(shapes, shapes.of([schema])) for route, schema in schemas.items()}
    return answers


def answer_of_function(tool: Tool) -> Side:
    return Side.of({"properties": {name: {} for name in tool.answer_fields()}})


def answer_changes(tool: str, old: Side, new: Side) -> list[Change]:
    found = (each for place in places(old, new, _DEEPEST_FIELD) for each in _at(tool, place))
    return list(dict.fromkeys(found))


def _at(tool: str, place: Place) -> Iterator[Change]:
    old, new = place.old, place.new
    is_newly_null = new.nullable and not old.nullable
    if old.types and new.types and (is_newly_null or not takes_type(new, old)):
        detail = f"In the answer it was {type_of(old)}, and is now {type_of(new)}."
        yield change("answer_changed", tool, detail, place.path)
    for before, after in place.opened:
        had, has = fields(before), fields(after)
        for name in dict.fromkeys(had + has):
            path = field_path(place.path, name)
            if name not in has and after.types:
                yield change("answer_field_removed", tool, "The answer no longer has it.", path)
            elif name not in had:
                yield change("answer_field_added", tool, "The answer now has it.", path)
