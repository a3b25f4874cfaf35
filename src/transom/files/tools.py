"""What `[files] links` adds to the tools: `create_upload`, uploads and `returnLink`."""

from base64 import b64encode
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial

from msgspec import structs

from transom.model import Call, Definitions, Json, JsonObject, Result, Tool, join_pointer
from transom.model.files import RETURN_LINK
from transom.problems import SetupError
from transom.schema.subschemas import transform, walk

_UPLOAD: JsonObject = {
    "type": "object",
    "properties": {"upload": {"type": "string", "description": "From create_upload."}},
    "required": ["upload"],
}
_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "filename": {"type": "string", "description": "For a PUT, which sends no name."},
        "mediaType": {"type": "string"},
    },
}


def file_definitions(tools: Sequence[Tool]) -> Definitions:
    """`tools` are the server's others. Raises `SetupError`."""
    for tool in tools:
        if not tool.derived_name and RETURN_LINK in tool.schema().get("properties", ()):
            raise SetupError(
                f"{tool.name}: with [files] links, {RETURN_LINK} is one of transom's own "
                "arguments. Rename the argument."
            )
    writes = [tool for tool in tools if tool.effect != "read"]
    return Definitions(tools=[_upload_tool(writes)] if writes else [], links=True)


def taking_uploads(tool: Tool) -> Tool:
    """A function's tool, whose `bytes` parameters take an upload as well as Base64."""
    schema = tool.schema()
    widened = {
        name: transform(part, _or_upload)
        for name, part in schema["properties"].items()
        if any(_is_bytes(each) for _, each in walk(part))
    }
    if tool.publish_verbatim or not widened:
        return tool
    schema = schema | {"properties": schema["properties"] | widened}

    async def run(call: Call) -> Result:
        assert call.files is not None
        files, held = call.files, 0

        async def read(value: Json, pointer: str) -> Json:
            nonlocal held
            if isinstance(value, list):
                return [await read(item, f"{pointer}/{at}") for at, item in enumerate(value)]
            if not (isinstance(value, dict) and isinstance(value.get("upload"), str)):
                return value
            file = await files.open_upload(value["upload"], f"{pointer}/upload")
            await call.reservation.hold("decoding", held := held + 2 * file.size)
            return b64encode(b"".join([piece async for piece in file.read()])).decode()

        given = {
            name: await read(value, join_pointer([name])) if name in widened else value
            for name, value in call.arguments.items()
        }
        return await tool.run(structs.replace(call, arguments=given))

    return replace(tool, schema=partial(deepcopy, schema), run=run)


def _is_bytes(schema: JsonObject) -> bool:
    return schema.get("contentEncoding") == "base64"


def _or_upload(schema: JsonObject) -> JsonObject:
    return {"anyOf": [schema, _UPLOAD]} if _is_bytes(schema) else schema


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
        effect="write",
        destructive=False,
        builtin=True,
        serves=tuple(writes),
        idempotent=True,  # A spare upload does no harm, and a replayed one may be full.
        open_world=False,
        answers="nothing",
        schema=lambda: _SCHEMA,
        run=run,
    )
