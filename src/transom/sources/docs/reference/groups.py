"""Which operations make up each group."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from transom.model import JsonObject, Tool
from transom.sources.docs.markdown import summary_of
from transom.sources.docs.reference.grammar import METHODS
from transom.sources.openapi.document import Document, listed, table
from transom.sources.openapi.prose import plain_text

if TYPE_CHECKING:
    from transom.sources.openapi import Api
    from transom.sources.openapi.operation import Operation

_LONGEST_SAMPLE = 120


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    name: str
    api: "Api"
    operations: Sequence["Operation"]

    def description(self) -> str:
        """The tag's own, or else what the first operations do."""
        tag = tags_of(self.api.document).get(self.operations[0].group, {})
        if about := summary_of(str(tag.get("description") or tag.get("summary") or "")):
            return about
        summaries = (
            summary_of(one.summary).rstrip(".") or one.route for one in self.operations[:8]
        )
        return plain_text("; ".join(summaries), _LONGEST_SAMPLE)

    def path_items(self, document: Document) -> Iterator[tuple[str, JsonObject]]:
        """For each operation, its path, and its path item without the other operations."""
        wanted = {(one.method, one.path, one.operation_id) for one in self.operations}
        for path, node in table(document.root.get("paths")).items():
            item = document.peek(node)
            shared = {
                key: item[key] for key in item if key not in (*METHODS, "additionalOperations")
            }
            for method, operation, alone in _operations_in(item):
                if (method, path.partition("#")[0], operation.get("operationId")) in wanted:
                    yield path, shared | alone


def groups_of(apis: Sequence["Api"], selected: Sequence[Tool]) -> list[Group]:
    """A group is of one document. Where two have a group of one name, each says whose it is."""
    shown = {(tool.route, tool.operation_id) for tool in selected}
    members: dict[tuple[int, str], list[Operation]] = defaultdict(list)
    for number, api in enumerate(apis):
        for operation in api.operations:
            if (operation.route, operation.operation_id) in shown:
                members[number, operation.group or "default"].append(operation)
    uses = Counter(name for _, name in members)
    titles = Counter(api.title for api in apis)
    groups = []
    for (number, name), operations in members.items():
        api = apis[number]
        whose = api.title if titles[api.title] == 1 else number + 1
        groups.append(Group(name if uses[name] == 1 else f"{name} ({whose})", api, operations))
    return sorted(groups, key=lambda group: group.name.casefold())


def tags_of(document: JsonObject) -> dict[str, JsonObject]:
    return {str(tag.get("name")): tag for tag in map(table, listed(document.get("tags")))}


def _operations_in(item: JsonObject) -> Iterator[tuple[str, JsonObject, JsonObject]]:
    for key, value in item.items():
        if key in METHODS and isinstance(value, dict):
            yield key.upper(), value, {key: value}
        elif key == "additionalOperations" and isinstance(value, dict):
            for method, operation in value.items():
                if isinstance(operation, dict):
                    yield method.upper(), operation, {key: {method: operation}}
