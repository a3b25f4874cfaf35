"""The four arguments that are transom's own, parted from the tool's."""

import re

import msgspec

from transom.model import OWN_ARGUMENTS, Json, JsonObject, Tool
from transom.problems import invalid_arguments

MAX_KEY = 255
MAX_TEXT = 8192
MAX_FIELDS = 200


class OwnArguments(msgspec.Struct, frozen=True):
    idempotency_key: str | None = None
    if_match: str | None = None
    page_cursor: str | None = None
    select_fields: tuple[str, ...] | None = None


NONE_GIVEN = OwnArguments()


def split_arguments(tool: Tool, arguments: JsonObject) -> tuple[OwnArguments, JsonObject]:
    if OWN_ARGUMENTS.isdisjoint(arguments):
        return NONE_GIVEN, arguments
    own = OwnArguments(
        _for_writes(tool, arguments, "idempotencyKey", MAX_KEY),
        _for_writes(tool, arguments, "ifMatch", MAX_TEXT),
        _text(arguments, "pageCursor", MAX_TEXT),
        _fields(arguments.get("selectFields")),
    )
    return own, {name: value for name, value in arguments.items() if name not in OWN_ARGUMENTS}


def _for_writes(tool: Tool, arguments: JsonObject, name: str, longest: int) -> str | None:
    value = _text(arguments, name, longest)
    if value is not None and tool.effect == "read":
        raise invalid_arguments((f"/{name}", f"{tool.name} only reads, so leave {name} out."))
    return value


def _text(arguments: JsonObject, name: str, longest: int) -> str | None:
    value = arguments.get(name)
    # A model in strict mode must fill in every argument, and uses these for "none".
    if value is None or value == "":
        return None
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str) or len(value) > longest or not value.isprintable():
        detail = f"give one line of text, of at most {longest} characters."
        raise invalid_arguments((f"/{name}", detail))
    return value


def _fields(value: Json) -> tuple[str, ...] | None:
    if isinstance(value, str):  # Some clients send every argument as a string.
        value = re.findall(r'[^\s,\[\]"]+', value[:MAX_TEXT])
    if value is None or value == []:
        return None
    if (
        not isinstance(value, list)
        or len(value) > MAX_FIELDS
        or not all(isinstance(path, str) and 0 < len(path) <= MAX_KEY for path in value)
    ):
        detail = f'give up to {MAX_FIELDS} dotted paths, such as ["id", "user.login"].'
        raise invalid_arguments(("/selectFields", detail))
    return tuple(value)
