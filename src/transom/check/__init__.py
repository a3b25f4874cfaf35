"""Tests any MCP server over HTTP, as a client would. `check_server` runs the stages in order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import aiohttp

from transom.check.client import CheckClient
from transom.check.findings import RULES, Finding, Report, StageError
from transom.check.results import ToolEntry
from transom.check.sign_in import check_sign_in
from transom.check.tools import check_call, check_other_lists, check_tools, list_all
from transom.check.transport import check_negotiation, check_statuses, connect, modern_client
from transom.model import JsonObject
from transom.version import __version__

__all__ = ["RULES", "Finding", "Report", "check_server"]

Calls = Sequence[tuple[str, JsonObject]]


async def check_server(
    url: str, credential: Mapping[str, str], calls: Calls, timeout: float
) -> Report:
    """Runs every check against the MCP server at `url`, and returns the report.

    Only the tools in `calls` are run, and the credential is sent only to `url`.
    """
    report = Report()
    async with aiohttp.ClientSession(
        headers={"User-Agent": f"transom-check/{__version__}"},
        timeout=aiohttp.ClientTimeout(total=timeout),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as http:
        client = CheckClient(http, url, credential, report)
        with _stage(report):
            await _check_endpoint(client, calls)
        with _stage(report):
            await client.close()
        refused = any(f.code in ("not_signed_in", "credential_refused") for f in report.findings)
        if "revisions" in report.facts or refused:
            with _stage(report):
                await check_sign_in(client)
    if calls and any(found.code == "not_signed_in" for found in report.findings):
        report.add("call_failed", "Without a credential, the calls could not be made.")
    return report


async def _check_endpoint(client: CheckClient, calls: Calls) -> None:
    report = client.report
    server = await connect(client)
    has_tools = "tools" in server.capabilities
    if not client.is_modern:
        with _stage(report):
            await check_negotiation(client)
        with _stage(report):
            if (modern := await modern_client(client)) and has_tools:
                await list_all(modern, "tools")
    with _stage(report):
        await check_statuses(client)
    tools: dict[str, ToolEntry] = {}
    if has_tools:
        with _stage(report):
            tools = await check_tools(client, server.instructions)
    with _stage(report):
        await check_other_lists(client, server.capabilities)
    for name, arguments in calls:
        with _stage(report):
            await check_call(client, tools, name, arguments)


@contextmanager
def _stage(report: Report) -> Iterator[None]:
    """Reports a `StageError` from the block as a finding, so that the later stages still run."""
    try:
        yield
    except StageError as failure:
        report.add(failure.code, failure.detail)
