"""Tests any MCP server over HTTP, as a client would. `check_server` runs the stages in order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import aiohttp

from transom.check.client import CheckClient
from transom.check.directories import DIRECTORIES
from transom.check.evidence import Evidence
from transom.check.findings import RULES, Finding, Report, StageError
from transom.check.review import apply_rules
from transom.check.sign_in import check_sign_in
from transom.check.tools import check_call, check_other_lists, check_tools, list_all
from transom.check.transport import check_negotiation, check_statuses, connect, modern_client
from transom.model import JsonObject
from transom.version import __version__

__all__ = ["DIRECTORIES", "RULES", "Finding", "Report", "check_server"]

Calls = Sequence[tuple[str, JsonObject]]


async def check_server(
    url: str,
    credential: Mapping[str, str],
    calls: Calls,
    timeout: float,
    directory: str | None = None,
) -> Report:
    """Runs every check against the MCP server at `url`, and returns the report.

    Only the tools in `calls` are run, and the credential is sent only to `url`. With a key of
    `DIRECTORIES`, that directory's rules apply too, and only a read-only tool is run.
    """
    report, evidence = Report(), Evidence()
    async with aiohttp.ClientSession(
        headers={"User-Agent": f"transom-check/{__version__}"},
        timeout=aiohttp.ClientTimeout(total=timeout),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as http:
        client = CheckClient(http, url, credential, report)
        with _stage(report):
            await _check_endpoint(client, evidence)
            await _make_calls(client, evidence, calls, only_reads=directory is not None)
        with _stage(report):
            await client.close()
        refused = any(f.code in ("not_signed_in", "credential_refused") for f in report.findings)
        if "revisions" in report.facts or refused:
            with _stage(report):
                await check_sign_in(client, evidence)
        if directory:
            await apply_rules(client, evidence, directory)
    if calls and any(found.code == "not_signed_in" for found in report.findings):
        report.add("call_failed", "Without a credential, the calls could not be made.")
    return report


async def _check_endpoint(client: CheckClient, evidence: Evidence) -> None:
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
    if has_tools:
        with _stage(report):
            # A server may list no tools until its caller signs in, so an empty list proves nothing.
            evidence.tools = await check_tools(client, server.instructions) or None
    else:
        evidence.tools = {}
    with _stage(report):
        await check_other_lists(client, server.capabilities)


async def _make_calls(
    client: CheckClient, evidence: Evidence, calls: Calls, only_reads: bool
) -> None:
    tools = evidence.tools or {}
    for name, arguments in calls:
        with _stage(client.report):
            if only_reads and not (
                name in tools and tools[name].annotations.read_only_hint is True
            ):
                detail = f"{name} is not listed as read-only, so --for did not call it."
                raise StageError("call_failed", detail)
            await check_call(client, tools, name, arguments)


@contextmanager
def _stage(report: Report) -> Iterator[None]:
    """Reports a `StageError` from the block as a finding, so that the later stages still run."""
    try:
        yield
    except StageError as failure:
        report.add(failure.code, failure.detail)
