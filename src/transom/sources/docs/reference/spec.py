"""A group as a valid OpenAPI document that refers to nothing outside itself."""

import math
from functools import cached_property

from transom.model import JsonObject
from transom.sources.docs.answering import json_bytes
from transom.sources.docs.names import Named
from transom.sources.docs.reference.copying import Component, is_shown
from transom.sources.docs.reference.groups import Group, tags_of
from transom.sources.docs.reference.parts import Part, Parts
from transom.sources.docs.reference.sheet import Sheet
from transom.sources.docs.reference.yaml_text import to_yaml
from transom.sources.openapi.document import table
from transom.sources.openapi.prose import plain_text

_ROOT_FIELDS = (
    *("swagger", "openapi", "jsonSchemaDialect", "info", "externalDocs", "servers", "security"),
    *("host", "basePath", "schemes", "consumes", "produces"),
)
_ALL = math.inf


class Spec:
    """`room` is the size of a page, as a JSON string. Every method blocks while it works."""

    def __init__(self, group: Group, parts: Parts, room: float) -> None:
        self._group = group
        self._parts = parts
        self._page_bytes = room

    @cached_property
    def operations(self) -> list[Part]:
        return [self._parts.path_item(*one) for one in self._group.path_items()]

    def page(self, start: int) -> tuple[str, int]:
        """The operations from `start` on that fit, and the number of the first that did not.

        An operation that fits on a page with all its schemas is never cut to fit on this one.
        """
        sheet, end = self._sheet(), start
        for operation in self.operations[start:]:
            is_added = sheet.add(operation, _ALL) or (
                not self._sheet().add(operation, _ALL) and sheet.add(operation, 1)
            )
            if not is_added and end > start:
                break
            if not is_added:
                sheet.add(operation, 0, force=True)
            end += 1
        return self._text(sheet), end

    def schema(self, name: str) -> str:
        """A document with no operations, but this schema and as much as fits below it."""
        sheet = self._sheet()
        sheet.add(self._reachable.find(name.rpartition("/")[2]), 0, force=True)
        return self._text(sheet)

    def _sheet(self) -> Sheet:
        return Sheet(self._parts, self._room)

    def _text(self, sheet: Sheet) -> str:
        sheet.fill()
        document = self._head()
        sheet.write_into(document)
        return to_yaml(document)

    @cached_property
    def _room(self) -> float:
        return self._page_bytes - json_bytes(to_yaml(self._head()))

    @cached_property
    def _reachable(self) -> Named[Component]:
        """Not every schema of the document: one that only excluded operations use stays unseen."""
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
        return Named("schema", "Give the x-truncated of a page of this group.", names)

    def _head(self) -> JsonObject:
        """What every page repeats, with its prose kept to a small share of the page."""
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
        elif schemes := table(document.get("components")).get("securitySchemes"):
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
