"""Which operations make up each group."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from transom.model import JsonObject, Tool
from transom.sources.docs.markdown import summary_of
from transom.sources.docs.reference.grammar import METHODS
from transom.sources.openapi.document import listed, table
from transom.sources.openapi.prose import plain_text

if TYPE_CHECKING:
    from transom.sources.openapi import Api
    from transom.sources.openapi.operation import Operation

_SHARED = ("summary", "description", "servers", "parameters")
_LONGEST_SAMPLE = 120


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    name: str
    api: "Api"
    operations: Sequence["Operation"]

    def description(self) -> str:
        """The tag's own, or else what the first operations do."""
        tag = tags_of(self.api).get(self.operations[0].group, {})
        if about := summary_of(str(tag.get("description") or tag.get("summary") or "")):
            return about
        summaries = (
            summary_of(one.summary).rstrip(".") or one.route for one in self.operations[:8]
        )
        return plain_text("; ".join(summaries), _LONGEST_SAMPLE)

    def path_items(self) -> Iterator[tuple[str, JsonObject]]:
        """For each operation, its path, and its path item without the other operations."""
        for one in self.operations:
            item: JsonObject = {key: one.path_item[key] for key in _SHARED if key in one.path_item}
            if one.method.lower() in METHODS:
                item[one.method.lower()] = one.source
            else:
                item["additionalOperations"] = {one.method: one.source}
            yield one.path + one.fragment, item


def groups_of(apis: Sequence["Api"], selected: Sequence[Tool]) -> list[Group]:
    """A group is of one document. Where two have a group of one name, each says whose it is."""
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
        groups.append(Group(name if uses[name] == 1 else f"{name} ({whose})", api, operations))
    return sorted(groups, key=lambda group: group.name.casefold())


def tags_of(api: "Api") -> dict[str, JsonObject]:
    return {str(tag.get("name")): tag for tag in map(table, listed(api.document.get("tags")))}
