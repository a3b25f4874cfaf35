"""How the endpoint answers what it cannot or should not serve."""

from urllib.parse import urlsplit

from transom.check.live.handshake import NO_SUCH_REVISION
from transom.check.live.http import EVENT_STREAM
from transom.check.live.peer import Peer, result_of
from transom.check.live.results import Wire
from transom.config.auth import is_loopback
from transom.protocol.jsonrpc import METHOD_NOT_FOUND, PARSE_ERROR

_FOREIGN_ORIGIN = "https://foreign.invalid"
_FIRST_WITH_HEADER = "2025-06-18"


async def check_statuses(peer: Peer) -> None:
    await _check_get(peer)
    await _check_origin(peer)
    await _check_parse_error(peer)
    await _check_unknown_method(peer)
    if not peer.is_modern:
        await _check_ping(peer)


async def _check_get(peer: Peer) -> None:
    reply = await peer.send("GET", headers={"Accept": EVENT_STREAM})
    streams = reply.status == 200 and reply.media_type == EVENT_STREAM
    if not streams and reply.status not in (401, 405):
        peer.report.add("get_status", f"GET got {reply}")


async def _check_origin(peer: Peer) -> None:
    method = "server/discover" if peer.is_modern else "ping"
    if (await peer.request(method, headers={"Origin": _FOREIGN_ORIGIN})).has_result:
        # Rebinding reaches what the browser's machine can reach, and brings no credential.
        is_exposed = is_loopback(urlsplit(peer.url).hostname or "") and not peer.credential
        code = "open_to_rebinding" if is_exposed else "origin_accepted"
        peer.report.add(code, f"A request with the Origin {_FOREIGN_ORIGIN} was served.")


async def _check_parse_error(peer: Peer) -> None:
    reply = await peer.send("POST", b'{"jsonrpc":')
    if reply.status != 401 and (reply.status, reply.error_code) != (400, PARSE_ERROR):
        peer.report.add("parse_error", f"A body that is not JSON got {reply}")


async def _check_unknown_method(peer: Peer) -> None:
    reply = await peer.request("transom/no-such-method")
    expected = (404 if peer.is_modern else 200, METHOD_NOT_FOUND)
    if reply.status != 401 and (reply.status, reply.error_code) != expected:
        peer.report.add("unknown_method", f"An unknown method got {reply}")


async def _check_ping(peer: Peer) -> None:
    if (peer.revision or "") >= _FIRST_WITH_HEADER:
        reply = await peer.request("ping", headers={"MCP-Protocol-Version": NO_SUCH_REVISION})
        if reply.status != 400:
            peer.report.add("revision_header", f"The revision {NO_SUCH_REVISION} got {reply}")
    result_of("ping", await peer.request("ping"), Wire)
