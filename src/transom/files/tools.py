"""`create_upload`, the built-in tool that gives a URL for one file."""

from collections.abc import Sequence

from transom.model import (
    Call,
    Definitions,
    JsonObject,
    Listing,
    Output,
    Result,
    Retries,
    Tool,
)

_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "filename": {"type": "string", "description": "For a PUT, which sends no name."},
        "mediaType": {"type": "string"},
    },
}


def file_definitions(tools: Sequence[Tool]) -> Definitions:
    """Returns what `[files] links` adds: `returnLink`, and `create_upload` if any tool writes."""
    writes = [tool for tool in tools if tool.effect != "read"]
    return Definitions(tools=[_upload_tool(writes)] if writes else [], links=True)


def _upload_tool(writes: Sequence[Tool]) -> Tool:
    async def run(call: Call) -> Result:
        assert call.files is not None
        given = call.arguments
        return Result(await call.files.create_upload(given.get("filename"), given.get("mediaType")))

    return Tool(
        name="create_upload",
        description=(
            "Get a URL that takes one file, so that its bytes need not pass through you. Send them "
            "with PUT (curl -T FILE URL), or ask the person to open the URL and choose the file. "
            'Then give {"upload": "…"} as any file argument.'
        ),
        kind="builtin",
        effect="write",
        serves=tuple(writes),
        schema=lambda: _SCHEMA,
        run=run,
        listing=Listing(title="Prepare a file upload", destructive=False, open_world=False),
        output=Output(kind="nothing"),
        # An extra upload URL does no harm, while a replayed one may already have its file.
        retries=Retries(idempotent=True),
    )
