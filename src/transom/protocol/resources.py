"""Listing resources, and finding the one that a URI names."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from transom.model import Caller, JsonObject, Resource
from transom.protocol.jsonrpc import present

MAX_URI = 2048

_VARIABLE = re.compile(r"\{\+?(\w+)\}")


class Resources:
    def __init__(self, resources: Sequence[Resource]) -> None:
        self.by_uri = {resource.uri: resource for resource in resources}
        # The most literal first: `invoices/{id}` would otherwise take `invoices/7/pdf` too.
        templates = sorted(
            (one for one in resources if one.is_template),
            key=lambda one: -len(_VARIABLE.sub("", one.uri)),
        )
        self._templates = [(_pattern(one.uri), one) for one in templates]

    def listing(self, caller: Caller, *, templates: bool) -> list[JsonObject]:
        return [
            {"uriTemplate" if templates else "uri": uri}
            | present(
                name=one.name, title=one.title, description=one.description, mimeType=one.mime_type
            )
            for uri, one in self.by_uri.items()
            if one.is_template == templates and caller.has_scope(one.scope)
        ]

    def find(self, uri: str) -> tuple[Resource, dict[str, str]] | None:
        """The resource, and the values of its template."""
        if (resource := self.by_uri.get(uri)) and not resource.is_template:
            return resource, {}
        for pattern, template in self._templates:
            if len(uri) <= MAX_URI and (match := pattern.fullmatch(uri)):
                return template, {name: unquote(text) for name, text in match.groupdict().items()}
        return None


def _pattern(template: str) -> re.Pattern[str]:
    parts = _VARIABLE.split(template)
    names, literals = parts[1::2], parts[2::2]
    pattern = re.escape(parts[0])
    for index, (name, literal) in enumerate(zip(names, literals, strict=True)):
        if index < len(names) - 1:  # Atomic, so that a long URI cannot make the match backtrack.
            pattern += f"(?>(?P<{name}>[^/]+?){re.escape(literal)})"
        else:
            pattern += f"(?P<{name}>{'[^/]+' if literal else '.+'}){re.escape(literal)}"
    return re.compile(pattern)
