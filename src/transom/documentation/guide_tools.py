"""`list_guides`, `get_guide`, `search_docs`, and the guides as resources."""

from collections.abc import Mapping, Sequence

from transom.answers.client_limits import result_bytes
from transom.config import Settings
from transom.documentation.guide_search import GuideSearch
from transom.documentation.guides import INDEX_NAMES, Guide
from transom.documentation.markdown import EXTENSIONS
from transom.documentation.serving import (
    NameLookup,
    ResourceInfo,
    TextCursor,
    documentation_tool,
    resources_of,
    room_beside,
    whole_list,
)
from transom.model import Call, Definitions, Result, SearchLog

_DEFAULT_HITS = 5
_MOST_HITS = 50


def guide_definitions(guides: Sequence[Guide], scheme: str, settings: Settings) -> Definitions:
    by_slug = {guide.slug: guide for guide in guides}
    lookup = NameLookup("guide", "list_guides lists them all.", by_slug, _aliases(guides))
    search = GuideSearch(guides, settings.tools)

    async def list_guides(_: Call) -> Result:
        return whole_list(
            [
                {"slug": one.slug, "title": one.title, "description": one.description}
                for one in guides
            ]
        )

    async def get_guide(call: Call) -> Result:
        guide = lookup.find(call.arguments["slug"])
        fields = {"slug": guide.slug, "title": guide.title, "content": ""}
        cursor = TextCursor(call, guide.content)
        budget = result_bytes(settings.limits, call.request_context)
        end = guide.page_end(cursor.start, room_beside(fields, budget))
        fields["content"] = guide.content[cursor.start : end]
        return Result(fields, page=cursor.page(end, len(guide.content)))

    async def search_docs(call: Call) -> Result:
        limit = min(int(call.arguments.get("limit", _DEFAULT_HITS)), _MOST_HITS)
        hits = await search.find(query := call.arguments["query"], limit)
        return Result(hits, usage=SearchLog(query, ("get_guide",) if hits else ()))

    async def content_of(guide: Guide) -> str:
        return guide.content

    tools = [
        documentation_tool(
            "list_guides", "List the guides", "List the guides, each with its slug.", list_guides
        ),
        documentation_tool(
            "get_guide",
            "Read a guide",
            "Read a guide, as Markdown. A long one comes in pages.",
            get_guide,
            {"slug": {"type": "string", "description": "From search_docs or list_guides."}},
            ("slug", "title", "content"),
        ),
        documentation_tool(
            "search_docs",
            "Search the guides",
            "Find the sections of the guides that answer a question, best first.",
            search_docs,
            {
                "query": {"type": "string", "description": "A question, or keywords."},
                "limit": {"type": "integer", "minimum": 1, "default": _DEFAULT_HITS},
            },
        ),
    ]
    entries = [ResourceInfo(one.slug, one.title, one.description) for one in guides]
    template = ResourceInfo("guide", "Guide", "A whole guide, by its slug.")
    resources = resources_of(
        f"{scheme}://guides/", "slug", "text/markdown", template, entries, lookup, content_of
    )
    return Definitions(tools=tools, resources=resources)


def _aliases(guides: Sequence[Guide]) -> Mapping[str, Guide]:
    """Returns the other names that links use: a guide's file name, and an index's folder."""
    aliases = {guide.slug + extension: guide for guide in guides for extension in EXTENSIONS}
    for guide in guides:
        folder, _, name = guide.slug.rpartition("/")
        if folder and name.lower() in INDEX_NAMES:
            aliases[folder] = guide
    return aliases
