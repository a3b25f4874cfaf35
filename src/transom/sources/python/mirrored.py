"""Arguments that a client repeats in an `Mcp-Param-*` header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from transom.model import JsonObject
from transom.problems import SetupError
from transom.sources.python.schemas import rewrite

KEYWORD = "x-mcp-header"


@dataclass(frozen=True, slots=True)
class Header:
    """`Annotated[str, Header("Region")]` has clients send the value as `Mcp-Param-Region` too."""

    name: str


def check_mirrored(schema: JsonObject) -> None:
    """Clients drop a tool that breaks one of these rules, and say nothing."""
    reached = list(_marked_properties(schema))
    names = [str(field[KEYWORD]).lower() for field in reached]
    for field in reached:
        name = field[KEYWORD]
        if not isinstance(name, str) or not re.fullmatch(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+", name):
            raise SetupError(f"the header name {name!r} may hold only letters, digits and hyphens.")
        if field.get("type") not in ("string", "integer", "boolean"):
            raise SetupError(f"the header {name} must be on a string, an integer or a boolean.")
        if names.count(name.lower()) > 1:
            raise SetupError(f"the header {name} is on two arguments. Rename one.")

    def check_reached(part: JsonObject) -> JsonObject:
        if KEYWORD in part and part not in reached:
            raise SetupError(f"move the header {part[KEYWORD]} to one of the schema's properties.")
        return part

    rewrite(schema, check_reached)


def _marked_properties(schema: JsonObject) -> Iterator[JsonObject]:
    for field in schema.get("properties", {}).values():
        if isinstance(field, dict):
            if KEYWORD in field:
                yield field
            yield from _marked_properties(field)
