"""`list_api_groups`, `get_api_spec` and their resources: each group as an OpenAPI document."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from transom.answers.client_limits import result_bytes
from transom.config import Limits
from transom.documentation.components import Component, is_shown
from transom.documentation.markdown import summary_of
from transom.documentation.serving import (
    NameLookup,
    ResourceInfo,
    SerialExecutor,
    TextCursor,
    documentation_tool,
    resources_of,
    room_beside,
    whole_list,
)
from transom.documentation.spec_pages import SpecPage, SpecPart, SpecParts
from transom.documentation.yaml_text import to_yaml
from transom.model import Call, Definitions, JsonObject, Result, Tool, json_size
from transom.openapi.document import METHODS, as_list, as_object
from transom.openapi.prose import plain_text, shortened

if TYPE_CHECKING:
    from transom.model.operation import Operation
    from transom.openapi import Api

_SHARED = ("summary", "description", "servers", "parameters")
_LONGEST_SAMPLE = 120

_ARGUMENTS = {
    "api_group": {"type": "string", "description": "From list_api_groups."},
    "schema": {"type": "string", "description": "Gets one schema that was marked x-truncated."},
}

_ROOT_FIELDS = (
    *("swagger", "openapi", "jsonSchemaDialect", "info", "externalDocs", "servers", "security"),
    *("host", "basePath", "schemes", "consumes", "produces"),
)
_ALL = math.inf


@dataclass(frozen=True, slots=True, eq=False)
class ApiGroup:
    """The operations that share a tag."""

    name: str
    api: "Api"
    operations: Sequence["Operation"]

    def description(self) -> str:
        """Returns the tag's description, or else the summaries of the first operations."""
        tag = tags_of(self.api).get(self.operations[0].group, {})
        if about := summary_of(str(tag.get("description") or tag.get("summary") or "")):
            return about
        summaries = (
            summary_of(one.summary).rstrip(".") or one.route for one in self.operations[:8]
        )
        return shortened("; ".join(summaries), _LONGEST_SAMPLE)

    def path_items(self) -> Iterator[tuple[str, JsonObject]]:
        """For each operation, its path, and its path item without the other operations."""
        for one in self.operations:
            item: JsonObject = {key: one.path_item[key] for key in _SHARED if key in one.path_item}
            if one.method.lower() in METHODS:
                item[one.method.lower()] = one.source
            else:
                item["additionalOperations"] = {one.method: one.source}
            yield one.path + one.fragment, item


def groups_of(apis: Sequence["Api"], selected: Sequence[Tool]) -> list[ApiGroup]:
    """Groups the selected operations by API and tag.

    If two APIs have a group of the same name, each name gets its API's title or number.
    """
    shown = set(selected)
    members: dict[tuple[int, str], list[Operation]] = defaultdict(list)
    for number, api in enumerate(apis):
        for operation, tool in zip(api.operations, api.tools, strict=True):
            if tool in shown:
                members[number, operation.group].append(operation)
    uses = Counter(name for _, name in members)
    titles = Counter(api.title for api in apis)
    groups = []
    for (number, name), operations in members.items():
        api = apis[number]
        whose = api.title if titles[api.title] == 1 else number + 1
        groups.append(ApiGroup(name if uses[name] == 1 else f"{name} ({whose})", api, operations))
    return sorted(groups, key=lambda group: group.name.casefold())


def tags_of(api: "Api") -> dict[str, JsonObject]:
    return {str(tag.get("name")): tag for tag in map(as_object, as_list(api.document.get("tags")))}


def reference_definitions(groups: Sequence[ApiGroup], scheme: str, limits: Limits) -> Definitions:
    reference = _ReferenceTools(groups, limits)
    tools = [
        documentation_tool(
            "list_api_groups",
            "List the API's groups",
            "List the groups of the REST API's reference.",
            reference.list_groups,
        ),
        documentation_tool(
            "get_api_spec",
            "Read the API reference",
            "Get a group's endpoints as a self-contained OpenAPI document, in YAML. "
            "A large one comes in pages, each a document of its own.",
            reference.get_spec,
            _ARGUMENTS,
            ("api_group", "endpoint_count", "spec"),
        ),
    ]
    entries = [ResourceInfo(group.name, group.name, _counted(group)) for group in groups]
    template = ResourceInfo(
        "api_group", "API group", "A group's endpoints, as an OpenAPI document."
    )
    base, lookup = f"{scheme}://api/", reference.lookup
    resources = resources_of(
        base, "group", "application/yaml", template, entries, lookup, reference.uncut
    )
    return Definitions(tools=tools, resources=resources)


class _ReferenceTools:
    """Runs `list_api_groups` and `get_api_spec`.

    A group's spec is built at its first use, once for each budget that a client has.
    """

    def __init__(self, groups: Sequence[ApiGroup], limits: Limits) -> None:
        self._limits = limits
        self._executor = SerialExecutor()
        self.lookup = NameLookup(
            "API group", "list_api_groups lists them all.", {group.name: group for group in groups}
        )
        self._parts: dict[tuple[int, int | None], SpecParts] = {}
        self._spec = cache(self._new_spec)
        self._rows = cache(lambda: list(map(_row, groups)))

    async def list_groups(self, _: Call) -> Result:
        return whole_list(await self._executor.run(self._rows))

    async def get_spec(self, call: Call) -> Result:
        group = self.lookup.find(call.arguments["api_group"])
        return await self._executor.run(lambda: self._answer(group, call))

    async def uncut(self, group: ApiGroup) -> str:
        return await self._executor.run(lambda: self._spec(group, None).page(0)[0])

    def _answer(self, group: ApiGroup, call: Call) -> Result:
        spec = self._spec(group, result_bytes(self._limits, call.request_context))
        if name := call.arguments.get("schema"):
            return Result(_fields(group, spec.schema(name)))
        cursor = TextCursor(call, " ".join(operation.route for operation in group.operations))
        text, end = spec.page(cursor.start)
        return Result(_fields(group, text), page=cursor.page(end, len(spec.operations)))

    def _new_spec(self, group: ApiGroup, budget: int | None) -> "GroupSpec":
        room = room_beside(_fields(group, ""), budget) if budget else math.inf
        parts = SpecParts(group.api.document, budget / 2 if budget else math.inf)
        return GroupSpec(group, self._parts.setdefault((id(group.api), budget), parts), room)


def _row(group: ApiGroup) -> dict[str, object]:
    return {
        "api_group": group.name,
        "description": group.description(),
        "endpoint_count": len(group.operations),
    }


def _fields(group: ApiGroup, spec: str) -> dict[str, object]:
    return {"api_group": group.name, "endpoint_count": len(group.operations), "spec": spec}


def _counted(group: ApiGroup) -> str:
    count = len(group.operations)
    return f"{count} endpoint{'s' * (count != 1)} of {group.api.title}, in OpenAPI."


class GroupSpec:
    """Writes a group as pages, each a valid and self-contained OpenAPI document.

    `room` is the most bytes that a page may take as a JSON string. Every method blocks.
    """

    def __init__(self, group: ApiGroup, parts: SpecParts, room: float) -> None:
        self._group = group
        self._parts = parts
        self._page_bytes = room

    @cached_property
    def operations(self) -> list[SpecPart]:
        return [self._parts.path_item(*one) for one in self._group.path_items()]

    def page(self, start: int) -> tuple[str, int]:
        """Returns the page that begins at operation `start`, and the index of the next operation.

        An operation that fits on a page with all its schemas is never cut to fit on this one.
        """
        page, end = self._new_page(), start
        for operation in self.operations[start:]:
            is_added = page.add(operation, _ALL) or (
                not self._new_page().add(operation, _ALL) and page.add(operation, 1)
            )
            if not is_added and end > start:
                break
            if not is_added:
                page.add(operation, 0, force=True)
            end += 1
        return self._text(page), end

    def schema(self, name: str) -> str:
        """Returns a document with only the schema `name` and as many of its references as fit."""
        page = self._new_page()
        page.add(self._reachable.find(name.rpartition("/")[2]), 0, force=True)
        return self._text(page)

    def _new_page(self) -> SpecPage:
        return SpecPage(self._parts, self._room)

    def _text(self, page: SpecPage) -> str:
        page.fill()
        document = self._head()
        page.write_into(document)
        return to_yaml(document)

    @cached_property
    def _room(self) -> float:
        return self._page_bytes - json_size(to_yaml(self._head()))

    @cached_property
    def _reachable(self) -> NameLookup[Component]:
        """The schemas and examples that the group's operations reach, by name.

        A schema that only excluded operations use thus stays hidden.
        """
        found: dict[Component, None] = {}
        waiting = list(self.operations)
        while waiting:
            part = waiting.pop()
            fresh = [one for one in (*part.needs, *part.wants) if one not in found]
            found |= dict.fromkeys(fresh)
            waiting += map(self._parts.whole, fresh)
        names = {
            one.name: one for kind in ("example", "schema") for one in found if one.kind == kind
        }
        return NameLookup("schema", "Give the x-truncated of a page of this group.", names)

    def _head(self) -> JsonObject:
        """Returns the fields that every page repeats, with long descriptions shortened."""
        copier = self._parts.copier
        document = copier.document.root
        head = {key: document[key] for key in _ROOT_FIELDS if key in document}
        if isinstance(info := head.get("info"), dict):
            head["info"] = self._brief(info)
        if tags := self._tags():
            head["tags"] = list(map(self._brief, tags))
        head["paths"] = {}
        if copier.document.is_swagger:
            if schemes := document.get("securityDefinitions"):
                head["securityDefinitions"] = copier.copy("securitySchemes", schemes)
        elif schemes := as_object(document.get("components")).get("securitySchemes"):
            head["components"] = {"securitySchemes": copier.copy("securitySchemes", schemes)}
        return head

    def _tags(self) -> list[JsonObject]:
        declared = tags_of(self._group.api)
        names = list(dict.fromkeys(tag for one in self._group.operations for tag in one.tags))
        for name in names:  # From 3.2 a tag may have a parent, which must be there too.
            parent = declared.get(name, {}).get("parent")
            if isinstance(parent, str) and parent not in names:
                names.append(parent)
        return [declared[name] for name in names if name in declared]

    def _brief(self, node: JsonObject) -> JsonObject:
        brief = {key: value for key, value in node.items() if is_shown(key, value)}
        text, share = brief.get("description"), self._page_bytes / 32
        if isinstance(text, str) and len(text) > share:
            brief["description"] = plain_text(text, int(share))
        return brief
