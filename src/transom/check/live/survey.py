"""The stages of a check, in order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import aiohttp

from transom.check.live.calls import check_call
from transom.check.live.findings import Report, Stop
from transom.check.live.handshake import check_negotiation, modern_peer, open_conversation
from transom.check.live.lists import check_other_lists, check_tools, whole_list
from transom.check.live.peer import Peer
from transom.check.live.results import ListedTool
from transom.check.live.sign_in import check_sign_in
from transom.check.live.statuses import check_statuses
from transom.model import JsonObject
from transom.version import __version__

Calls = Sequence[tuple[str, JsonObject]]


async def check_server(
    url: str, credential: Mapping[str, str], calls: Calls, timeout: float
) -> Report:
    """No tool runs but those in `calls`. The credential goes to `url` alone."""
    report = Report()
    async with aiohttp.ClientSession(
        headers={"User-Agent": f"transom-check/{__version__}"},
        timeout=aiohttp.ClientTimeout(total=timeout),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as http:
        peer = Peer(http, url, credential, report)
        with _stage(report):
            await _converse(peer, calls)
        with _stage(report):
            await peer.leave()
        turned_away = any(
            f.code in ("not_signed_in", "credential_refused") for f in report.findings
        )
        if "revisions" in report.facts or turned_away:
            with _stage(report):
                await check_sign_in(peer)
    if calls and any(found.code == "not_signed_in" for found in report.findings):
        report.add("call_failed", "Without a credential, the calls could not be made.")
    return report


async def _converse(peer: Peer, calls: Calls) -> None:
    report = peer.report
    opened = await open_conversation(peer)
    has_tools = "tools" in opened.capabilities
    if not peer.is_modern:
        with _stage(report):
            await check_negotiation(peer)
        with _stage(report):
            if (modern := await modern_peer(peer)) and has_tools:
                await whole_list(modern, "tools")
    with _stage(report):
        await check_statuses(peer)
    tools: dict[str, ListedTool] = {}
    if has_tools:
        with _stage(report):
            tools = await check_tools(peer, opened.instructions)
    with _stage(report):
        await check_other_lists(peer, opened.capabilities)
    for name, arguments in calls:
        with _stage(report):
            await check_call(peer, tools, name, arguments)


@contextmanager
def _stage(report: Report) -> Iterator[None]:
    """A finding that ends one stage does not hide those of the next."""
    try:
        yield
    except Stop as stop:
        report.add(stop.code, stop.detail)
