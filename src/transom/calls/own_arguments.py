"""Separates transom's own arguments, such as `pageCursor`, from the tool's arguments."""

import re

import msgspec

from transom.config.placeholders import WORKSPACE
from transom.model import Call, Json, JsonObject, Tool
from transom.model.files import RETURN_LINK
from transom.model.result import PageChoice
from transom.model.tool import CANCEL_JOB, reserved_names
from transom.model.values import parse_stringified
from transom.problems import invalid_arguments

MAX_KEY = 255
MAX_TEXT = 8192
MAX_FIELDS = 200
# Brackets that hold an index, `*` or nothing belong to a path, as in `lines[].id`.
_PATH = re.compile(r"""[^\s,\[\]"'](?:[^\s,\[\]"']|\[[\d*]*\])*|\[[\d*]*\]\.[^\s,\]"']+""")


class ReservedArguments(msgspec.Struct, frozen=True):
    """The values of the arguments that transom itself handles, for one call."""

    idempotency_key: str | None = None
    if_match: str | None = None
    page_cursor: str | None = None
    select_fields: tuple[str, ...] | None = None
    return_link: bool = False
    cancel_job: bool = False
    page_choice: PageChoice | None = None


NONE_GIVEN = ReservedArguments()


def split_arguments(
    tool: Tool, arguments: JsonObject, parent: Call | None, *, links: bool
) -> tuple[ReservedArguments, JsonObject]:
    """Returns transom's own arguments, checked, and the rest. `links` is `[files] links`."""
    if tool.input.requires_if_match and not arguments.get("ifMatch"):
        detail = "it is required. Read the resource first, and give that answer's meta.etag."
        raise invalid_arguments(("/ifMatch", detail))
    reserved = reserved_names(resumable=tool.retries.resumable)
    if tool.guards.workspace:  # `choose_workspace` reads it.
        reserved |= {WORKSPACE}
    if reserved.isdisjoint(arguments):
        return NONE_GIVEN, arguments
    if "ifMatch" in arguments and tool.effect != "read":
        _check_etag(arguments["ifMatch"], bool(parent and parent.tool.guards.calls_as_agent))
    choice = cursor if isinstance(cursor := arguments.get("pageCursor"), PageChoice) else None
    own = ReservedArguments(
        _for_writes(tool, arguments, "idempotencyKey", MAX_KEY),
        _for_writes(tool, arguments, "ifMatch", MAX_TEXT),
        None if choice else _text(arguments, "pageCursor", MAX_TEXT),
        _fields(arguments.get("selectFields")),
        _flag(arguments, RETURN_LINK),
        CANCEL_JOB in reserved and _flag(arguments, CANCEL_JOB),
        choice,
    )
    if own.return_link and not links:
        raise invalid_arguments((f"/{RETURN_LINK}", "this server gives no links. Leave it out."))
    if own.return_link and not tool.may_link:
        raise invalid_arguments((f"/{RETURN_LINK}", f"{tool.name} writes, so leave this out."))
    if own.cancel_job and not (own.idempotency_key or names_plan(tool, arguments)):
        raise invalid_arguments(("/idempotencyKey", "give the key of the job to cancel."))
    return own, {name: value for name, value in arguments.items() if name not in reserved}


def names_plan(tool: Tool, arguments: JsonObject) -> bool:
    return tool.guards.calls_as_agent and bool(arguments.get("plan"))


def _check_etag(value: Json, is_from_script: bool) -> None:
    """Raises `invalid_arguments` if `ifMatch` is whitespace, or is empty or null in a script.

    A model may have to fill in every argument, but a script's blank is an ETag it failed to find.
    """
    if (isinstance(value, str) and value.isspace()) or (is_from_script and value in (None, "")):
        detail = "it is blank. Give the meta.etag of a read, or leave it out to write unchecked."
        raise invalid_arguments(("/ifMatch", detail))


def _for_writes(tool: Tool, arguments: JsonObject, name: str, longest: int) -> str | None:
    value = _text(arguments, name, longest)
    is_required = name == "ifMatch" and tool.input.requires_if_match
    if value is not None and tool.effect == "read" and not is_required:
        raise invalid_arguments((f"/{name}", f"{tool.name} only reads, so leave {name} out."))
    return value


def _flag(arguments: JsonObject, name: str) -> bool:
    value = arguments.get(name)
    text = "false" if value in (None, "") else str(value).lower()
    if text not in ("true", "false"):
        raise invalid_arguments((f"/{name}", "give true or false."))
    return text == "true"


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
        value = _as_paths(value)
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


def _as_paths(text: str) -> Json:
    """Parses `selectFields` given as text: a JSON list, or paths separated by commas or spaces."""
    if len(text) > MAX_FIELDS * MAX_KEY:
        return text
    parsed = parse_stringified(text)
    return parsed if parsed is None or isinstance(parsed, list) else _PATH.findall(text)
