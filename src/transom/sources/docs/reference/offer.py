"""`list_api_groups`, `get_api_spec`, and the groups as resources."""

import math
from collections.abc import Sequence
from functools import cache

from transom.model import Call, Offer, Result
from transom.sources.docs.answering import (
    Bookmark,
    Desk,
    documentation_tool,
    room_beside,
    whole_list,
)
from transom.sources.docs.names import Named
from transom.sources.docs.reference.groups import Group
from transom.sources.docs.reference.parts import Parts
from transom.sources.docs.reference.spec import Spec
from transom.sources.docs.resources import Entry, resources_of

_ARGUMENTS = {
    "api_group": {"type": "string", "description": "From list_api_groups."},
    "schema": {"type": "string", "description": "Gets one schema that was marked x-truncated."},
}


def offer_reference(groups: Sequence[Group], scheme: str, budget: int) -> Offer:
    reference = _Reference(groups, budget)
    tools = [
        documentation_tool(
            "list_api_groups", "List the groups of the REST API's reference.", reference.list_groups
        ),
        documentation_tool(
            "get_api_spec",
            "Get a group's endpoints as a self-contained OpenAPI document, in YAML. "
            "A large one comes in pages, each a document of its own.",
            reference.get_spec,
            _ARGUMENTS,
            ("api_group", "endpoint_count", "spec"),
        ),
    ]
    entries = [Entry(group.name, group.name, _counted(group)) for group in groups]
    template = Entry("api_group", "API group", "A group's endpoints, as an OpenAPI document.")
    base, named = f"{scheme}://api/", reference.named
    resources = resources_of(
        base, "group", "application/yaml", template, entries, named, reference.uncut
    )
    return Offer(tools=tools, resources=resources)


class _Reference:
    """Nothing is worked out until it is asked for."""

    def __init__(self, groups: Sequence[Group], budget: int) -> None:
        self._budget = budget
        self._desk = Desk()
        self.named = Named(
            "API group", "list_api_groups lists them all.", {group.name: group for group in groups}
        )
        self._parts: dict[tuple[int, bool], Parts] = {}
        self._spec = cache(self._new_spec)
        self._rows = cache(lambda: list(map(_row, groups)))

    async def list_groups(self, _: Call) -> Result:
        return whole_list(await self._desk.do(self._rows))

    async def get_spec(self, call: Call) -> Result:
        group = self.named.find(call.arguments["api_group"])
        return await self._desk.do(lambda: self._answer(group, call))

    async def uncut(self, group: Group) -> str:
        return await self._desk.do(lambda: self._spec(group, False).page(0)[0])

    def _answer(self, group: Group, call: Call) -> Result:
        spec = self._spec(group, True)
        if name := call.arguments.get("schema"):
            return Result(_fields(group, spec.schema(name)))
        bookmark = Bookmark(call, " ".join(operation.route for operation in group.operations))
        text, end = spec.page(bookmark.start)
        return Result(_fields(group, text), page=bookmark.page(end, len(spec.operations)))

    def _new_spec(self, group: Group, paged: bool) -> Spec:
        room = room_beside(_fields(group, ""), self._budget) if paged else math.inf
        parts = Parts(group.api.document, self._budget / 2 if paged else math.inf)
        return Spec(group, self._parts.setdefault((id(group.api), paged), parts), room)


def _row(group: Group) -> dict[str, object]:
    return {
        "api_group": group.name,
        "description": group.description(),
        "endpoint_count": len(group.operations),
    }


def _fields(group: Group, spec: str) -> dict[str, object]:
    return {"api_group": group.name, "endpoint_count": len(group.operations), "spec": spec}


def _counted(group: Group) -> str:
    count = len(group.operations)
    return f"{count} endpoint{'s' * (count != 1)} of {group.api.title}, in OpenAPI."
