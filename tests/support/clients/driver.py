"""Drives an official Python client: one `[method, params]` a line in, one reply a line out."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from importlib.metadata import version

import mcp
from mcp.client.streamable_http import streamable_http_client

FUNCTIONS = {
    "tools/list": "list_tools",
    "tools/call": "call_tool",
    "resources/list": "list_resources",
    "resources/templates/list": "list_resource_templates",
    "resources/read": "read_resource",
    "prompts/list": "list_prompts",
    "prompts/get": "get_prompt",
}


@asynccontextmanager
async def connect_1x(url, headers, mode):
    import httpx

    async with (
        httpx.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as (read, write, _),
        mcp.ClientSession(read, write) as session,
    ):
        await session.initialize()
        yield session


@asynccontextmanager
async def connect_2x(url, headers, mode):
    import httpx2

    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        mcp.Client(streamable_http_client(url, http_client=http), mode=mode or "auto") as client,
    ):
        yield client


async def main():
    connect = connect_1x if version("mcp").startswith("1.") else connect_2x
    async with connect(**json.loads(sys.argv[1])) as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            method, params = json.loads(line)
            try:
                result = await getattr(client, FUNCTIONS[method])(**params)
                reply = {
                    "result": result.model_dump(mode="json", by_alias=True, exclude_unset=True)
                }
            except Exception as error:
                reply = {"error": repr(error)}
            print(json.dumps(reply), flush=True)


asyncio.run(main())
