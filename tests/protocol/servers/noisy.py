"""A server whose functions use the standard streams in every way that could break stdio."""

import asyncio
import os
import subprocess
import sys

from transom import Context, Server

print("printed on import")

server = Server("noisy", settings={"limits": {"request_bytes": 1000}})
released = asyncio.Event()


@server.tool(effect="read")
def chatter() -> str:
    print("printed by a tool", flush=True)
    os.write(1, b"written by a library\n")
    subprocess.run(["sh", "-c", "echo written by a child; cat"], check=True)
    return sys.stdin.read() or "quiet"


@server.tool(effect="read")
async def hold(context: Context) -> str:
    await context.progress(0)
    await released.wait()
    return "held"


@server.tool(effect="read")
async def release() -> None:
    released.set()


if __name__ == "__main__":
    asyncio.run(server.run_stdio())
