"""How much each real client shows to its model, and what choosing a budget costs a call."""

import asyncio
import json
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from statistics import median
from typing import Any

from bench.tables import print_table, with_spread
from support.agents.claude_code import ClaudeCode
from support.agents.codex import Codex
from support.agents.gemini_cli import GeminiCli
from support.agents.isolation import isolated
from support.agents.limits import MOST_BYTES, SAMPLES, measure
from support.statements import watching
from transom import Server

AGENTS = {
    "Claude Code": ClaudeCode(),
    "Codex, a model that it does not know": Codex(),
    "Codex, gpt-5.5": Codex("gpt-5.5"),
    "Codex, gpt-6.3-astra": Codex("gpt-6.3-astra"),
    "Gemini CLI": GeminiCli(),
}
CALLS = 2000
# Each case has a User-Agent and a `[limits]` table.
CASES = {
    "An unknown client": ("curl/8.0", {}),
    "A known client": ("codex-mcp-client/0.177.4", {}),
    "`result_bytes` is set": ("codex-mcp-client/0.177.4", {"result_bytes": 40_000}),
}
_CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read"}}


def limits() -> None:
    for title, is_error in (("Longest answer shown, bytes", False), ("Longest problem", True)):
        rows = (
            [name, *(_size(isolated(measure, agent, sample, is_error)) for sample in SAMPLES)]
            for name, agent in AGENTS.items()
        )
        print_table([title, *SAMPLES], rows)


def _size(size: int) -> str:
    return f"{size:,}" + " or more" * (size == MOST_BYTES)


def cost(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        seconds, statements = asyncio.run(_run_cases(folder, rounds))
    base = median(next(iter(seconds.values())))
    print_table(
        ["A 1 KB read", f"Statements in {CALLS * rounds:,} calls", "CPU per call, µs", "Ratio"],
        (
            [
                name,
                statements[name],
                with_spread([each / CALLS * 1e6 for each in seconds[name]]),
                f"{median(seconds[name]) / base:.2f}",
            ]
            for name in CASES
        ),
    )


async def _run_cases(folder: str, rounds: int) -> tuple[dict[str, list[float]], dict[str, int]]:
    """The cases take turns, so that a change in the machine's load falls on all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in CASES}
    statements = dict.fromkeys(CASES, 0)
    async with AsyncExitStack() as stack:
        calls = {}
        for number, (name, (agent, table)) in enumerate(CASES.items()):
            server = _server(f"{folder}/{number}.db", table)
            await stack.enter_async_context(server.lifespan())
            calls[name] = _caller(server, agent)
            await calls[name]()  # The first call leases rate-limit tokens.
        for _ in range(rounds):
            for name, call in calls.items():
                with watching() as seen:
                    began = time.process_time()
                    for _ in range(CALLS):
                        await call()
                    seconds[name].append(time.process_time() - began)
                statements[name] += len(seen)
    return seconds, statements


def _server(store: str, table: dict[str, int]) -> Server:
    # Usage is saved in batches, which would add statements that no one call causes.
    settings = {"server": {"store": store}, "usage": {"days": 0}}
    server = Server("bench", settings=settings | {"limits": {"rate": "100000000/hour"} | table})

    @server.tool(effect="read")
    async def read() -> str:
        """Gives a kilobyte."""
        return "x" * 1000

    return server


def _caller(server: Server, agent: str) -> Callable[[], Awaitable[None]]:
    """Calls the ASGI app directly, as an HTTP client would cost more than the server does."""
    body = json.dumps(_CALL).encode()
    headers = {"host": "localhost", "content-type": "application/json", "user-agent": agent}
    scope = {"type": "http", "method": "POST", "path": "/mcp", "query_string": b""}
    scope |= {"scheme": "http", "client": ("127.0.0.1", 1), "server": ("127.0.0.1", 80)}
    scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]

    async def call() -> None:
        incoming: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        outgoing: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": body})
        await server.app(dict(scope), incoming.get, outgoing.put)
        _, reply = outgoing.get_nowait(), outgoing.get_nowait()
        assert b"structuredContent" in reply["body"], reply

    return call
