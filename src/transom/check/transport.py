"""Checks of the handshake, and of how the endpoint answers requests that it must refuse."""

from urllib.parse import urlsplit

from transom.check.client import EVENT_STREAM, SESSION, CheckClient, CheckResponse, result_of
from transom.check.findings import StageError, quote
from transom.check.results import DiscoverResult, InitializeResult, McpObject
from transom.protocol.jsonrpc import METHOD_NOT_FOUND, PARSE_ERROR
from transom.protocol.revisions import MODERN, REVISIONS
from transom.urls import is_loopback

_LEGACY = [revision.name for revision in REVISIONS if revision.handshake]
NEWEST_LEGACY = _LEGACY[0]
NO_SUCH_REVISION = "1999-01-01"
_INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'
_FOREIGN_ORIGIN = "https://foreign.invalid"
_FIRST_WITH_HEADER = "2025-06-18"


async def connect(client: CheckClient) -> InitializeResult | DiscoverResult:
    """Does the handshake, leaving `client` in the revision that most clients would settle on."""
    reply = await client.handshake(NEWEST_LEGACY)
    _fail_if_refused(client, reply)
    if reply.has_result:
        return await _finish_handshake(client, result_of("initialize", reply, InitializeResult))
    discovery = await client.handshake(MODERN.name)
    _fail_if_refused(client, discovery)
    if not discovery.has_result:
        hint = " Is this the endpoint? It often ends in /mcp." * (reply.status in (200, 404, 405))
        raise StageError("request_failed", f"initialize got {str(reply).rstrip('.')}.{hint}")
    client.report.add("no_handshake", f"The server speaks only {MODERN.name}.")
    client.report.facts["revisions"] = [MODERN.name]
    return result_of("server/discover", discovery, DiscoverResult)


async def check_negotiation(client: CheckClient) -> None:
    reply = await client.fresh().handshake_and_close(NO_SUCH_REVISION)
    if not reply.has_result:
        client.report.add("revision_refused", f"initialize with an unknown revision got {reply}")
    elif result_of("initialize", reply, InitializeResult).protocol_version == NO_SUCH_REVISION:
        client.report.add("revision_echoed", f"The server agreed to speak {NO_SUCH_REVISION}.")


async def modern_client(client: CheckClient) -> CheckClient | None:
    """A client of 2026-07-28, if the server speaks that beside the older revisions."""
    modern = client.fresh()
    reply = await modern.handshake(MODERN.name)
    if not reply.has_result:
        return None
    client.report.facts["revisions"].insert(0, MODERN.name)
    result_of("server/discover", reply, DiscoverResult)
    return modern


def _fail_if_refused(client: CheckClient, reply: CheckResponse) -> None:
    if 300 <= reply.status < 400:
        location = quote(reply.headers.get("Location", "no Location"))
        raise StageError("redirect", f"The endpoint answers {reply.status}, to {location}")
    if reply.status in (401, 403):
        code = "credential_refused" if client.credential else "not_signed_in"
        raise StageError(code, f"The handshake got {reply}")


async def _finish_handshake(client: CheckClient, result: InitializeResult) -> InitializeResult:
    report = client.report
    report.facts["server"] = f"{result.server_info.name} {result.server_info.version}"
    if result.protocol_version not in _LEGACY:
        raise StageError(
            "revision_unknown", f"initialize answered {quote(result.protocol_version)}."
        )
    client.revision = result.protocol_version
    report.facts["revisions"] = [client.revision]
    if client.session:
        report.add("session", f"The server sends {SESSION}, so it is not stateless.")
    reply = await client.send("POST", _INITIALIZED)
    if reply.status != 202 or reply.body:
        report.add("notification_status", f"notifications/initialized got {reply}")
    return result


async def check_statuses(client: CheckClient) -> None:
    await _check_get(client)
    await _check_origin(client)
    await _check_parse_error(client)
    await _check_unknown_method(client)
    if not client.is_modern:
        await _check_ping(client)


async def _check_get(client: CheckClient) -> None:
    reply = await client.send("GET", headers={"Accept": EVENT_STREAM})
    streams = reply.status == 200 and reply.media_type == EVENT_STREAM
    if not streams and reply.status not in (401, 405):
        client.report.add("get_status", f"GET got {reply}")


async def _check_origin(client: CheckClient) -> None:
    method = "server/discover" if client.is_modern else "ping"
    if (await client.request(method, headers={"Origin": _FOREIGN_ORIGIN})).has_result:
        # DNS rebinding reaches the browser's own machine, but cannot send a credential.
        is_exposed = is_loopback(urlsplit(client.url).hostname or "") and not client.credential
        code = "open_to_rebinding" if is_exposed else "origin_accepted"
        client.report.add(code, f"A request with the Origin {_FOREIGN_ORIGIN} was served.")


async def _check_parse_error(client: CheckClient) -> None:
    reply = await client.send("POST", b'{"jsonrpc":')
    if reply.status != 401 and (reply.status, reply.error_code) != (400, PARSE_ERROR):
        client.report.add("parse_error", f"A body that is not JSON got {reply}")


async def _check_unknown_method(client: CheckClient) -> None:
    reply = await client.request("transom/no-such-method")
    expected = (404 if client.is_modern else 200, METHOD_NOT_FOUND)
    if reply.status != 401 and (reply.status, reply.error_code) != expected:
        client.report.add("unknown_method", f"An unknown method got {reply}")


async def _check_ping(client: CheckClient) -> None:
    if (client.revision or "") >= _FIRST_WITH_HEADER:
        reply = await client.request("ping", headers={"MCP-Protocol-Version": NO_SUCH_REVISION})
        if reply.status != 400:
            client.report.add("revision_header", f"The revision {NO_SUCH_REVISION} got {reply}")
    result_of("ping", await client.request("ping"), McpObject)
