"""`list_guides`, `get_guide`, `search_docs`, and the guides as resources."""

from collections.abc import Mapping, Sequence
from functools import cache

from transom.model import Call, Offer, Result
from transom.sources.docs.answering import (
    Bookmark,
    Desk,
    documentation_tool,
    room_beside,
    whole_list,
)
from transom.sources.docs.guides.folder import EXTENSIONS
from transom.sources.docs.guides.guide import INDEX_NAMES, Guide
from transom.sources.docs.guides.search import Index
from transom.sources.docs.names import Named
from transom.sources.docs.resources import Entry, resources_of

_DEFAULT_HITS = 5
_MOST_HITS = 50


def offer_guides(guides: Sequence[Guide], scheme: str, budget: int) -> Offer:
    by_slug = {guide.slug: guide for guide in guides}
    named = Named("guide", "list_guides lists them all.", by_slug, _aliases(guides))
    desk, index = Desk(), cache(lambda: Index(guides))

    async def list_guides(_: Call) -> Result:
        return whole_list(
            [
                {"slug": one.slug, "title": one.title, "description": one.description}
                for one in guides
            ]
        )

    async def get_guide(call: Call) -> Result:
        guide = named.find(call.arguments["slug"])
        fields = {"slug": guide.slug, "title": guide.title, "content": ""}
        bookmark = Bookmark(call, guide.content)
        end = guide.page_end(bookmark.start, room_beside(fields, budget))
        fields["content"] = guide.content[bookmark.start : end]
        return Result(fields, page=bookmark.page(end, len(guide.content)))

    async def search_docs(call: Call) -> Result:
        limit = min(int(call.arguments.get("limit", _DEFAULT_HITS)), _MOST_HITS)
        return Result(await desk.do(lambda: index().find(call.arguments["query"], limit)))

    async def content_of(guide: Guide) -> str:
        return guide.content

    tools = [
        documentation_tool("list_guides", "List the guides, each with its slug.", list_guides),
        documentation_tool(
            "get_guide",
            "Read a guide, as Markdown. A long one comes in pages.",
            get_guide,
            {"slug": {"type": "string", "description": "From search_docs or list_guides."}},
            ("slug", "title", "content"),
        ),
        documentation_tool(
            "search_docs",
            "Find the sections of the guides that answer a question, best first.",
            search_docs,
            {
                "query": {"type": "string", "description": "A question, or keywords."},
                "limit": {"type": "integer", "minimum": 1, "default": _DEFAULT_HITS},
            },
        ),
    ]
    entries = [Entry(one.slug, one.title, one.description) for one in guides]
    template = Entry("guide", "Guide", "A whole guide, by its slug.")
    resources = resources_of(
        f"{scheme}://guides/", "slug", "text/markdown", template, entries, named, content_of
    )
    return Offer(tools=tools, resources=resources)


def _aliases(guides: Sequence[Guide]) -> Mapping[str, Guide]:
    """Guides link to each other by file name, and to an index by its folder."""
    aliases = {guide.slug + extension: guide for guide in guides for extension in EXTENSIONS}
    for guide in guides:
        folder, _, name = guide.slug.rpartition("/")
        if folder and name.lower() in INDEX_NAMES:
            aliases[folder] = guide
    return aliases
