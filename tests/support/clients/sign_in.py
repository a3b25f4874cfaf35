"""Signs the official Python client in, given only the URL. It talks as `sign_in.mjs` does."""

import asyncio
import json
import sys

import httpx2
import mcp
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def next_line():
    return (await asyncio.to_thread(sys.stdin.readline)).strip()


async def open_url(url):
    async with httpx2.AsyncClient(trust_env=False) as browser:
        print(json.dumps({"open": (await browser.get(url)).headers["location"]}), flush=True)
        await browser.get(await next_line())


async def main():
    auth = BrowserAuth("Python client", open_url=open_url)
    async with (
        httpx2.AsyncClient(auth=auth, timeout=60, trust_env=False) as http,
        mcp.Client(streamable_http_client(sys.argv[1], http_client=http)) as client,
    ):
        while line := await next_line():
            try:
                answer = await client.call_tool(**json.loads(line))
                result = answer.model_dump(mode="json", by_alias=True)
            except mcp.MCPError as error:
                result = {"refused": str(error)}
            print(json.dumps({"result": result}), flush=True)


asyncio.run(main())
