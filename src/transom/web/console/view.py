"""What the console shows a caller, which is never more than the MCP endpoint would."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from transom.auth.attribute_headers import attribute_headers
from transom.catalog.listing import CUT_NOTE
from transom.model import Caller, Json, JsonObject, RequestContext, Resource, Tool, json_size
from transom.model.caller import account_of
from transom.model.digests import digest
from transom.problems import Problem
from transom.schema.subschemas import walk
from transom.web.console.form_schema import form_schema
from transom.web.context import RouteContext

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAX_SIZES = 100
_MAX_HITS = 20
_MAX_HINTS = 200
_SUMMARY_LENGTH = 160
_ATTRIBUTES = ("href", "start", "anchor")

_MAX_DEPTH = 40
_MARKUP = re.compile(r"[`*\[\n]|\b_|<http")
# `{#id}` or `{: #id }` after a heading, and an empty HTML link.
_ANCHOR = re.compile(r"""\{:? ?#([^\s{}]+) ?\}|<a (?:id|name)=["']([^"'<>]+)["'] ?/?>(?:</a>)?""")


class ConsoleView:
    """Builds the JSON that the console's page asks for."""

    def __init__(self, site: RouteContext) -> None:
        self._site = site

    def server(self) -> JsonObject:
        """Returns how to connect. This is public, so it holds nothing of the catalog."""
        server, auth = self._site.settings.server, self._site.settings.auth
        branding = self._site.branding
        return {
            "name": self._site.name,
            "title": branding.title,
            "version": branding.version,
            "icon": branding.icon,
            "websiteUrl": branding.website_url,
            "links": branding.links,
            "path": server.path,
            "toolsets": [name for name in self._site.settings.endpoints.values() if name],
            "publicUrl": server.public_url,
            "revisions": sorted(server.revisions, reverse=True),
            "keySeconds": self._site.settings.limits.idempotency_hours * 3600,
            "signIn": {
                "required": self._site.authentication.required,
                "oauth": auth.oauth is not None or auth.issuer is not None,
                "keyHeader": auth.key_header,
                "attributes": [header._asdict() for header in attribute_headers(auth)],
                "keyHelp": _markdown_tree(branding.key_help or ""),
                "hasConnections": auth.oauth is not None,
            },
        }

    def catalog(self, caller: Caller) -> JsonObject:
        catalog = self._site.catalog
        listed = self._listed(caller)
        return {
            "account": caller.account,
            "owner": None if self._is_anonymous(caller) else digest(account_of(caller)),
            "scopes": None if caller.scopes is None else sorted(caller.scopes),
            "endpoints": {
                name: self._endpoint(caller, name)
                for name in self._site.settings.endpoints.values()
            },
            "mode": catalog.mode,
            "needsPlans": bool(self._site.settings.tools.ask),
            "listBytes": len(catalog.listing(caller)),
            "tools": [_row(tool, name in listed) for name, tool in self._tools(caller).items()],
            "guides": [
                {"slug": slug, "title": guide.title or slug}
                for slug, guide in self._guides.items()
                if caller.has_scope(guide.scope)
            ],
        }

    async def sizes(self, caller: Caller, names: Sequence[str]) -> dict[str, int]:
        """Returns the size in bytes of each named tool's definition.

        Building a definition takes time, so the page asks for only a few at once.
        """
        tools = self._tools(caller)
        sizes = {}
        for name in tools.keys() & names[:_MAX_SIZES]:
            sizes[name] = self._size(tools[name])
            await asyncio.sleep(0)  # Lets waiting calls through.
        return sizes

    async def search(self, caller: Caller, query: str, effect: str) -> list[str]:
        """The names of operations, ranked as they are for an agent."""
        if self._is_anonymous(caller):
            raise self._site.authentication.challenge()
        wanted = {tool for tool in self._tools(caller).values() if effect in ("", tool.effect)}
        found = await self._site.catalog.search.find(query, wanted.__contains__, _MAX_HITS)
        return [tool.name for tool in found]

    def tool(self, caller: Caller, name: str) -> JsonObject:
        tool = self._tools(caller).get(name)
        if tool is None:
            raise Problem("not_found", "There is no such tool, or this key may not call it.")
        definition = self._site.catalog.definition(tool, caller)
        form = form_schema(tool.schema(), definition["inputSchema"])
        return _row(tool, name in self._listed(caller)) | {
            "definition": definition,
            "deletingValues": tool.deleting_values,
            # The form has the whole schema, even if the definition does not.
            "about": _markdown_tree(definition["description"].replace(CUT_NOTE.strip(), "")),
            "form": form,
            "hints": _hints(form),
            "bytes": self._size(tool),
        }

    async def guide(self, caller: Caller, slug: str) -> list[Json]:
        if self._is_anonymous(caller):
            raise self._site.authentication.challenge()
        guide = self._guides.get(slug)
        if guide is None or not caller.has_scope(guide.scope):
            raise Problem("not_found", "There is no such guide, or this key may not read it.")
        contents = await guide.read(caller, RequestContext(), guide.uri, {})
        return await asyncio.to_thread(
            _markdown_tree, "\n".join(part.text or "" for part in contents)
        )

    def _endpoint(self, caller: Caller, toolset: str) -> JsonObject:
        catalog = self._site.catalog.at(toolset)
        tools = catalog.listed(caller) if self._is_anonymous(caller) else catalog.visible(caller)
        return {
            "tools": len(tools),
            "listBytes": len(catalog.listing(caller)),
            "instructions": _markdown_tree(catalog.instructions),
        }

    def _size(self, tool: Tool) -> int:
        return json_size(self._site.catalog.definition(tool))

    def _is_anonymous(self, caller: Caller) -> bool:
        """Returns True if sign-in is required and the caller has not signed in.

        A public catalog shows such a caller the lists, but allows no search and no reading.
        """
        return self._site.authentication.is_stranger(caller)

    def _listed(self, caller: Caller) -> dict[str, Tool]:
        catalog = self._site.catalog
        return {tool.name: catalog.tools[tool.name] for tool in catalog.listed(caller)}

    def _tools(self, caller: Caller) -> dict[str, Tool]:
        unlisted = () if self._is_anonymous(caller) else self._site.catalog.visible(caller)
        return {tool.name: tool for tool in unlisted} | self._listed(caller)

    @cached_property
    def _guides(self) -> dict[str, Resource]:
        base = f"{self._site.name}://guides/"
        resources = (item for item in self._site.definitions.resources if not item.is_template)
        return {item.name: item for item in resources if item.uri.startswith(base)}


def _row(tool: Tool, listed: bool) -> JsonObject:
    summary = tool.description.strip().partition("\n")[0]
    return {
        "name": tool.name,
        "summary": summary[:_SUMMARY_LENGTH],
        "group": tool.listing.group,
        "effect": tool.effect,
        "scope": tool.needed_scope,
        "confirm": tool.guards.may_ask,
        "builtin": tool.kind == "builtin",
        "listed": listed,
    }


def _hints(schema: JsonObject) -> list[tuple[str, list[Json]]]:
    """Returns the outermost descriptions in `schema` that have Markdown, with their trees."""
    texts = dict.fromkeys(str(node.get("description")) for _, node in walk(schema))
    marked_up = islice(filter(_MARKUP.search, texts), _MAX_HINTS)
    return [(text, _markdown_tree(text)) for text in marked_up]


def _markdown_tree(markdown: str) -> list[Json]:
    """Markdown as plain values, from which the page builds elements. No HTML is made.

    A node is a string, or `{"tag", "children"}` with `href` on a link, `start` on a list and
    `anchor` on what a link can point at.
    """
    root = _element("")
    open_elements = [root]
    tokens = _parser().parse(markdown)
    _name_headings(tokens)
    for token in _flatten(tokens):
        # Emphasis nests without limit. Past a depth, further elements become siblings.
        siblings = open_elements[min(len(open_elements), _MAX_DEPTH) - 1]["children"]
        if token.nesting > 0:
            attributes = {key: value for key, value in token.attrs.items() if key in _ATTRIBUTES}
            open_elements.append(_element(token.tag) | attributes)
            siblings.append(open_elements[-1])
        elif token.nesting < 0:
            open_elements.pop()
        elif token.type == "text":
            siblings += (
                _element("span") | {"anchor": a or b} for a, b in _ANCHOR.findall(token.content)
            )
            siblings.append(_ANCHOR.sub("", token.content))
        else:
            siblings.append(_leaf(token))
    return list(root["children"])


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _name_headings(tokens: Sequence["Token"]) -> None:
    """Sets each heading's anchor to its text, with a number added if the text repeats."""
    uses: Counter[str] = Counter()
    for opening, inline in pairwise(tokens):
        if opening.type == "heading_open":
            text = _ANCHOR.sub("", "".join(child.content for child in inline.children or ()))
            opening.attrs["anchor"] = f"{text} {uses[text] or ''}"
            uses[text] += 1


def _flatten(tokens: Iterable["Token"]) -> Iterable["Token"]:
    for token in tokens:
        if token.type == "inline":
            yield from token.children or ()
        elif not token.hidden:
            yield token


def _leaf(token: "Token") -> Json:
    match token.type:
        case "fence" | "code_block":
            return _element("pre", _element("code", token.content.rstrip("\n")))
        case "code_inline":
            return _element("code", token.content)
        case "image":
            # The page loads nothing from elsewhere, so an image is shown as its alt text.
            return _element("small", f"Image: {token.content}" if token.content else "Image")
        case "hr" | "hardbreak":
            return _element(token.tag)
        case "softbreak":
            return "\n"
    return token.content


def _element(tag: str, *children: Json) -> JsonObject:
    return {"tag": tag, "children": list(children)}
