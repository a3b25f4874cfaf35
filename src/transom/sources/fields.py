"""Changes to the top-level fields of an object's schema, however it is composed."""

from collections.abc import Collection, Iterator, Mapping

from transom.model import Json, JsonObject
from transom.sources.keywords import COMPOSITION


def parts_of(
    schema: Json, definitions: JsonObject, through: Collection[str] = COMPOSITION
) -> Iterator[JsonObject]:
    """The schema and all that it includes, by reference or by the keywords `through`."""
    seen = set()
    queue = [schema]
    for part in queue:
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            queue.append(definitions.get(_name_in(part)))
            queue += [inner for key in through for inner in part.get(key, ())]


def with_fields(
    schema: Json,
    definitions: JsonObject,
    replaced: Mapping[str, Json],
    optional: Collection[str] = (),
    above: tuple[str, ...] = (),
) -> Json:
    """A copy with some fields `replaced` or made `optional`.

    References at the top are written out, since what they name is shared with other places.
    """
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key in copy.keys() & COMPOSITION:
        copy[key] = [with_fields(p, definitions, replaced, optional, above) for p in copy[key]]
    if (name := _name_in(copy)) in definitions:
        del copy["$ref"]
        if name not in above:
            target = with_fields(definitions[name], definitions, replaced, optional, (*above, name))
            copy["allOf"] = [target, *copy.get("allOf", ())]
    if "properties" in copy:
        copy["properties"] = {n: replaced.get(n, old) for n, old in copy["properties"].items()}
    if "required" in copy:
        copy["required"] = [name for name in copy["required"] if name not in optional]
    return copy


def _name_in(schema: JsonObject) -> str:
    return str(schema.get("$ref", "")).removeprefix("#/$defs/")
