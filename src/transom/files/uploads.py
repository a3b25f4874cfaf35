"""Lets a tool's file arguments be given as `{"upload": "…"}`."""

from base64 import b64encode
from copy import deepcopy
from dataclasses import replace
from functools import partial

from msgspec import structs

from transom.model import Call, Json, JsonObject, Result, Tool, join_pointer
from transom.model.files import FILE_SCHEMA
from transom.schema.subschemas import transform, walk

_UPLOAD = {"upload": {"type": "string", "description": "From create_upload, once it is sent."}}


def taking_uploads(tool: Tool) -> Tool:
    """Returns a copy of `tool` in which every file argument may also be an upload."""
    if tool.kind == "function":
        return _function_with_uploads(tool)
    if not tool.input.has_body:
        return tool

    def schema() -> JsonObject:
        plain = tool.schema()
        body = transform(plain["properties"]["body"], _file_or_upload)
        return plain | {"properties": plain["properties"] | {"body": body}}

    return replace(tool, schema=schema)


def _file_or_upload(schema: JsonObject) -> JsonObject:
    """Adds `upload` to the schema of a file argument, and returns any other schema as it is."""
    # An API's own object may have a file's field names, so the fields' schemas are compared too.
    if schema.get("properties") != FILE_SCHEMA["properties"]:
        return schema
    description = f"{schema.get('description', '')} Or give an upload, which suits any size."
    return schema | {"properties": schema["properties"] | _UPLOAD, "description": description}


def _function_with_uploads(tool: Tool) -> Tool:
    """Lets a function's `bytes` parameters take uploads, which are read and passed on as Base64."""
    schema = tool.schema()
    widened = {
        name: transform(part, _bytes_or_upload)
        for name, part in schema["properties"].items()
        if any(_is_bytes(each) for _, each in walk(part))
    }
    if tool.listing.publish_verbatim or not widened:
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


def _bytes_or_upload(schema: JsonObject) -> JsonObject:
    upload = {"type": "object", "properties": _UPLOAD, "required": ["upload"]}
    return {"anyOf": [schema, upload]} if _is_bytes(schema) else schema
