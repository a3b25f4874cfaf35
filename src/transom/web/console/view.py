"""What the console shows a caller, which is never more than the MCP endpoint would."""

import asyncio
from collections.abc import Sequence
from functools import cached_property

import msgspec

from transom.model import Caller, Exchange, Json, JsonObject, Resource, Tool
from transom.problems import Problem
from transom.web.console.prose import parse_prose
from transom.web.site import Site

_MAX_SIZES = 100
_SUMMARY_LENGTH = 160


class View:
    def __init__(self, site: Site) -> None:
        self._site = site

    def server(self) -> JsonObject:
        """How to connect. It is public, so it holds nothing of the catalogue."""
        server, auth = self._site.settings.server, self._site.settings.auth
        return {
            "name": self._site.name,
            "path": server.path,
            "publicUrl": server.public_url,
            "revisions": sorted(server.revisions, reverse=True),
            "signIn": {
                "required": self._site.gate.required,
                "oauth": auth.oauth is not None or auth.issuer is not None,
                "keyHeader": auth.key_header,
            },
        }

    def catalog(self, caller: Caller) -> JsonObject:
        catalog = self._site.catalog
        listed = self._listed(caller)
        return {
            "account": caller.account,
            "scopes": None if caller.scopes is None else sorted(caller.scopes),
            "instructions": parse_prose(catalog.instructions),
            "mode": catalog.mode,
            "listBytes": len(catalog.listing(caller)),
            "tools": [_row(tool, name in listed) for name, tool in self._tools(caller).items()],
            "guides": [
                {"slug": slug, "title": guide.title or slug}
                for slug, guide in self._guides.items()
                if caller.has_scope(guide.scope)
            ],
        }

    async def sizes(self, caller: Caller, names: Sequence[str]) -> dict[str, int]:
        """The bytes of each definition. Building one takes time, so the page asks for a few."""
        tools = self._tools(caller)
        sizes = {}
        for name in tools.keys() & names[:_MAX_SIZES]:
            sizes[name] = self._size(tools[name])
            await asyncio.sleep(0)  # Lets waiting calls through.
        return sizes

    def tool(self, caller: Caller, name: str) -> JsonObject:
        tool = self._tools(caller).get(name)
        if tool is None:
            raise Problem("not_found", "There is no such tool, or this key may not call it.")
        definition = self._site.catalog.definition(tool)
        return _row(tool, name in self._listed(caller)) | {
            "definition": definition,
            "about": parse_prose(definition["description"]),
            "bytes": self._size(tool),
        }

    async def guide(self, caller: Caller, slug: str) -> list[Json]:
        if self._is_stranger(caller):
            raise self._site.gate.challenge()
        guide = self._guides.get(slug)
        if guide is None or not caller.has_scope(guide.scope):
            raise Problem("not_found", "There is no such guide, or this key may not read it.")
        contents = await guide.read(caller, Exchange(), guide.uri, {})
        return await asyncio.to_thread(parse_prose, "\n".join(part.text or "" for part in contents))

    def _size(self, tool: Tool) -> int:
        return len(msgspec.json.encode(self._site.catalog.definition(tool)))

    def _is_stranger(self, caller: Caller) -> bool:
        """A public catalogue gives a stranger the lists, but no search and nothing to read."""
        return self._site.gate.required and caller.kind == "anonymous"

    def _listed(self, caller: Caller) -> dict[str, Tool]:
        catalog = self._site.catalog
        names = (entry["name"] for entry in msgspec.json.decode(catalog.listing(caller)))
        return {name: catalog.tools[name] for name in names}

    def _tools(self, caller: Caller) -> dict[str, Tool]:
        unlisted = () if self._is_stranger(caller) else self._site.catalog.visible(caller)
        return {tool.name: tool for tool in unlisted} | self._listed(caller)

    @cached_property
    def _guides(self) -> dict[str, Resource]:
        base = f"{self._site.name}://guides/"
        resources = (item for item in self._site.offer.resources if not item.is_template)
        return {item.name: item for item in resources if item.uri.startswith(base)}


def _row(tool: Tool, listed: bool) -> JsonObject:
    summary = tool.description.strip().partition("\n")[0]
    return {
        "name": tool.name,
        "summary": summary[:_SUMMARY_LENGTH],
        "group": tool.group,
        "effect": tool.effect,
        "scope": tool.needed_scope,
        "confirm": tool.confirm,
        "listed": listed,
    }
