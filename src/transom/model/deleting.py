"""The arguments whose values make a call a delete, such as `action: "delete"`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from transom.model.values import Json, join_pointer, parse_stringified

ANY = "*"
"""A wildcard. As a field's name it matches every key of a map, and as a value any given value."""


@dataclass(slots=True, eq=False)
class DeletingField:
    """A node in the tree of fields whose values make a call a delete. The root is the arguments.

    One node covers a list and its items, or all the branches of a union. The tree may have cycles.
    """

    values: tuple[str, ...] = ()
    default: Json = None
    """The value that is assumed when the field is left out."""
    fields: dict[str, "DeletingField"] = field(default_factory=dict)

    def deletes(self, given: Json) -> bool:
        """Returns True if the value `given` makes the call a delete.

        `given` is not yet validated, so it is read as loosely as transom or an API might read it.
        """
        queue, defaulted = [(self, given)], set()
        for place, value in queue:
            if value is None or value == "":
                if place not in defaulted:
                    defaulted.add(place)
                    queue.append((place, place.default))
            elif place._is_one_of_its_values(value):
                return True
            elif isinstance(value, dict):
                queue += place._members(value)
            elif isinstance(value, list):
                queue += [(place, item) for item in value]
            elif isinstance(value, str) and (decoded := parse_stringified(value)) is not value:
                queue.append((place, decoded))
        return False

    def by_pointer(self) -> dict[str, tuple[str, ...]]:
        """Returns the deleting values by JSON pointer. A shared node is visited only once."""
        found, opened = {}, {self}
        queue = [("", self)]
        for pointer, place in queue:
            for name, inner in place.fields.items():
                inner_pointer = pointer + join_pointer([name])
                if inner.values:
                    found[inner_pointer] = inner.values
                if inner not in opened:
                    opened.add(inner)
                    queue.append((inner_pointer, inner))
        return found

    def _is_one_of_its_values(self, value: Json) -> bool:
        if not (self.values and isinstance(value, str)):
            return ANY in self.values
        given = {part.strip() for part in (value.casefold(), *value.casefold().split(","))}
        return any(each == ANY or each.casefold() in given for each in self.values)

    def _members(self, value: dict[str, Json]) -> Iterator[tuple["DeletingField", Json]]:
        for name, inner in self.fields.items():
            folded = name.casefold()
            yield from ((inner, value[key]) for key in value if folded in (ANY, key.casefold()))
            if name != ANY and name not in value:
                yield inner, None
