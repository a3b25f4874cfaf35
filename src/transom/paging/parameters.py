"""What the document and the settings say of an operation's paging, before any answer."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

from transom.config import PaginationSettings
from transom.model import Call, Json, JsonObject, Tool
from transom.model.operation import Operation, ends_in_variable
from transom.paging import names
from transom.paging.names import Role, normalize
from transom.schema.subschemas import COMPOSITION, flatten, local_resolver
from transom.upstream import HttpRequest

_FIRST_IN_PROSE = re.compile(
    r"\b(zero|one|0|1)[ -](?:based|indexed)|start\w* (?:at|from|with) (zero|one|0|1)\b", re.I
)
_TIME = re.compile(r"\b(date|time|timestamp)\b", re.I)
_COUNTS_ITEMS = re.compile("offset|skip|start|from")
_FIRSTS = {Role.PAGE: ("0", "1"), Role.OFFSET: ("0",)}


class RequestBuilder(Protocol):
    """What paging needs of `openapi.requests.RequestPlan`."""

    def request(self, call: Call, arguments: JsonObject) -> HttpRequest: ...
    def query(self, name: str, value: Json) -> str: ...
    def fixed_names(self, call: Call) -> frozenset[str]: ...


class PagingParameter(NamedTuple):
    """A parameter or body field that chooses a page or its size."""

    name: str
    location: str
    """A parameter's location, or `field` for a field inside an argument, such as the body."""
    path: tuple[str, ...]
    """The path to the parameter's value among a call's arguments."""
    first: int | None = None
    """Where counting starts, if the document or the settings say."""
    default: int | None = None
    is_text: bool = False
    counts: bool = True
    """Whether transom may compute its value. If not, it gets only what an answer announces."""
    maximum: int | None = None
    stated: tuple[Json, ...] = ()
    """The values that its schema names: its default, and those of an `enum`."""
    is_open: bool = True
    """Whether it could take a token or a count: it is no choice, flag, list or time."""
    is_date: bool = False

    @property
    def label(self) -> str:
        return ".".join(self.path)

    def given(self, arguments: JsonObject) -> Json:
        value: Json = arguments
        for key in self.path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def put(self, arguments: JsonObject, value: Json) -> JsonObject:
        """A copy of `arguments` in which this parameter has `value`."""
        key, *inner = self.path
        if inner:
            value = self._replace(path=tuple(inner)).put(arguments.get(key) or {}, value)
        return arguments | {key: value}


class DeclaredPaging:
    """An operation's paging parameters, and what it promises of its answers."""

    def __init__(self, operation: Operation, tool: Tool, plan: RequestBuilder) -> None:
        self.setting = setting = tool.output.pagination
        self.is_read = tool.effect == "read"
        # A POST that counts as a write may be a search, whose caller must hear of other pages.
        may_list = self.is_read or operation.method == "POST"
        candidates = list(_candidates(operation, tool.schema(), setting)) if may_list else []
        self.parameters = _by_role(operation, candidates, setting)
        """The parameters that choose a page, by role."""
        self.sizes = [p for name in names.SIZE_PARAMETERS for p in candidates if _key(p) == name]
        self.positions = [
            parameter
            for role, parameter in self.parameters.items()
            if parameter.counts and role not in (Role.BEFORE, Role.RANGE)
        ]
        """Those of `parameters` that show the operation to be paged."""
        self.counted_roles = [
            role for role in (Role.PAGE, Role.OFFSET) if self.parameters.get(role) in self.positions
        ]
        self.replaced_by_links = [
            p.name
            for role, p in self.parameters.items()
            if p in self.positions and role is not Role.AFTER
        ]
        """The parameters that only say which page, so that a link that lacks one has dropped it."""
        self.can_page = bool(self.positions or setting)
        self.has_signs = self.can_page or bool(self.sizes)
        paging = (*self.parameters.values(), *self.sizes)
        cursor = self.parameters.get(Role.CURSOR)
        self.others = {normalize(p.name): p for p in candidates if p not in paging or p == cursor}
        """The parameters that may page in a way that the detector does not see."""
        self.open_parameters = [p for p in self.others.values() if p.is_open]
        self.names_one_thing = ends_in_variable(operation.path)
        """Whether the path ends in a variable, so the answer may be a user's own document."""
        self.base_url = operation.base_url
        last_segment = operation.path.partition("?")[0].rstrip("/").rpartition("/")[2]
        self.noun = normalize(last_segment.removesuffix(".json"))
        self._operation = operation
        self._plan = plan

    def size_parameter(self, arguments: JsonObject) -> PagingParameter | None:
        """The size parameter. Of several, the one that the caller gave comes first."""
        given = (size for size in self.sizes if size.given(arguments) is not None)
        return next(given, self.sizes[0] if self.sizes else None)

    def adjustable_size(self, call: Call) -> PagingParameter | None:
        """The size parameter, unless the settings fix it, or another size would move the start."""
        size = self.size_parameter(call.arguments)
        if size is None or not self.is_read or size.name in self._plan.fixed_names(call):
            return None
        is_moved = any(
            not is_start(role, parameter.given(call.arguments))
            for role, parameter in self.parameters.items()
            if parameter.name in self.replaced_by_links
        )
        return None if is_moved or ".".join(size.path[:2]) in call.tool.input.hidden else size

    def kept(self, call: Call) -> frozenset[str]:
        """The parameters that the settings decide, and that no link may change."""
        paging = {p.name for p in (*self.parameters.values(), *self.sizes[:1]) if p.counts}
        return self._plan.fixed_names(call) - paging

    @cached_property
    def promises_next(self) -> bool:
        """Whether the document says that a next page is announced, so that silence is the end."""
        cursor = self.parameters.get(Role.CURSOR)
        if cursor and normalize(cursor.name) == "pagetoken":  # Google's AIP-158.
            return True
        if not self._operation.answer_headers.isdisjoint(("link", *names.NEXT_HEADERS)):
            return True
        schema = self._operation.answer_schema()
        declared = schema.get("properties", {})
        holders = [part for key, part in declared.items() if normalize(key) in names.HOLDS_FIELDS]
        parts = (schema, *flatten(holders, local_resolver(schema), COMPOSITION))
        return any(normalize(key) in names.NEXT for p in parts for key in p.get("properties", ()))


def is_start(role: Role, value: Json) -> bool:
    """Whether a parameter with that value asks for a list from its beginning."""
    return value in (None, "") or str(value) in _FIRSTS.get(role, ())


def whole_number(value: Json) -> int | None:
    """A count, which an API may also write as text."""
    if isinstance(value, str) and value.isascii() and value.isdecimal() and len(value) < 19:
        return int(value)
    return value if type(value) is int and 0 <= value < 10**18 else None


def _candidates(
    operation: Operation, schema: JsonObject, setting: PaginationSettings | None
) -> Iterator[PagingParameter]:
    """Whatever may be a paging parameter. `schema` is that of the tool's arguments."""
    holders: list[tuple[tuple[str, ...], Json]] = []
    arguments, resolve = schema.get("properties", {}), local_resolver(schema)
    for p in operation.parameters:
        is_named = p.name.lower() == "range" or (setting and p.name == setting.parameter)
        if p.place == "query" and "properties" in p.schema():  # As Spring's `pageable`.
            holders.append(((p.argument,), arguments.get(p.argument)))
        elif p.place == "query" or is_named:
            yield _parameter(p.name, p.place, (p.argument,), p.schema(), p.description)
    holders.append((("body",), arguments.get("body")))
    for path, holder in holders:
        for part in flatten([holder], resolve, COMPOSITION):
            for name, field in part.get("properties", {}).items():
                yield _parameter(name, "field", (*path, name), field, "")
                if len(path) == 1 and normalize(name) in names.HOLDS_PARAMETERS:
                    holders.append(((*path, name), field))


def _parameter(
    name: str, location: str, path: tuple[str, ...], schema: Json, description: str
) -> PagingParameter:
    schema = schema if isinstance(schema, dict) else {}
    default = whole_number(schema.get("default"))
    first = next((n for n in (default, whole_number(schema.get("minimum"))) if n in (0, 1)), None)
    prose = _FIRST_IN_PROSE.search(f"{description} {schema.get('description', '')}")
    if first is None and prose:
        first = int((prose[1] or prose[2]).lower() in ("one", "1"))
    choices = schema.get("enum") if isinstance(schema.get("enum"), list) else []
    is_time = _TIME.search(f"{schema.get('format', '')} {description}")
    return PagingParameter(
        name,
        location,
        path,
        first,
        default,
        is_text=schema.get("type") == "string",
        maximum=_maximum(schema, choices),
        is_date=schema.get("format") in ("date", "date-time"),
        stated=(schema.get("default"), *choices),
        is_open=not (choices or is_time)
        and schema.get("type") not in ("boolean", "array", "object"),
    )


def _maximum(schema: JsonObject, choices: list[Json]) -> int | None:
    if numbers := [number for number in map(whole_number, choices) if number]:
        return max(numbers)
    if below := whole_number(schema.get("exclusiveMaximum")):
        return below - 1
    # An optional parameter may be a choice between a number and null, as in FastAPI.
    parts = (schema, *schema.get("anyOf", ()))
    maxima = (whole_number(part.get("maximum")) for part in parts if isinstance(part, dict))
    return next(filter(None, maxima), None)


def _by_role(
    operation: Operation, candidates: list[PagingParameter], setting: PaginationSettings | None
) -> dict[Role, PagingParameter]:
    if setting and (name := setting.parameter):
        named = (p for p in candidates if name in (p.name, p.label))
        chosen = next(named, PagingParameter(name, "query", (name,)))
        found = {Role.CURSOR if setting.next else _role_of(chosen): chosen}
    else:
        found = _by_name(operation, candidates)
    if setting and setting.first is not None:
        role = Role.PAGE if Role.PAGE in found else Role.OFFSET
        if role in found:
            found[role] = found[role]._replace(first=setting.first)
    header = next((p for p in candidates if p.location == "header" and _key(p) == "range"), None)
    return found | {Role.RANGE: header or PagingParameter("Range", "header", ("Range",))}


def _by_name(
    operation: Operation, candidates: list[PagingParameter]
) -> dict[Role, PagingParameter]:
    by_name = {_key(parameter): parameter for parameter in reversed(candidates)}
    for name in ("start", "from"):  # These are more often a time or an id.
        if (parameter := by_name.get(name)) and parameter.first is None:
            by_name[name] = parameter._replace(counts=False)
            if parameter.is_text:
                del by_name[name]
    for name in ("after", "before"):  # A date is a filter.
        if (parameter := by_name.get(name)) and parameter.is_date:
            del by_name[name]
    # As on Airtable, an `offset` that the answer gives as text is the next page's token.
    if (offset := by_name.get("offset")) and offset.is_text:
        field = operation.answer_schema().get("properties", {}).get(offset.name)
        if isinstance(field, dict) and field.get("type") == "string":
            by_name["offset"] = offset._replace(counts=False)
    return {
        role: by_name[name]
        for role, known in names.PARAMETERS.items()
        for name in reversed(known)
        if name in by_name
    }


def _key(parameter: PagingParameter) -> str:
    """The normalized name. The field `number` of an object `page` counts as `page[number]`."""
    is_in_page = parameter.path[-2:-1] == ("page",) and parameter.name != "page"
    return normalize("page" * is_in_page + parameter.name)


def _role_of(parameter: PagingParameter) -> Role:
    name = normalize(parameter.name)
    for role, known in names.PARAMETERS.items():
        if name in known:
            return role
    if parameter.is_text:
        return Role.CURSOR
    return Role.OFFSET if _COUNTS_ITEMS.search(name) else Role.PAGE
