"""The opening of a conversation, in both eras of the protocol."""

from dataclasses import dataclass

from transom.check.live.findings import Stop, quote
from transom.check.live.http import Reply
from transom.check.live.peer import SESSION, Peer, result_of
from transom.check.live.results import Discovered, Initialized
from transom.model import JsonObject
from transom.protocol.revisions import MODERN, REVISIONS

_LEGACY = [revision.name for revision in REVISIONS if revision.handshake]
NEWEST_LEGACY = _LEGACY[0]
NO_SUCH_REVISION = "1999-01-01"
_INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'


@dataclass(frozen=True, slots=True)
class Opened:
    capabilities: JsonObject
    instructions: str


async def open_conversation(peer: Peer) -> Opened:
    """Leaves `peer` in the revision that most clients would settle on."""
    reply = await peer.greet(NEWEST_LEGACY)
    _stop_if_turned_away(peer, reply)
    if reply.has_result:
        return await _finish_handshake(peer, result_of("initialize", reply, Initialized))
    discovery = await peer.greet(MODERN.name)
    _stop_if_turned_away(peer, discovery)
    if not discovery.has_result:
        hint = " Is this the endpoint? It often ends in /mcp." * (reply.status in (200, 404, 405))
        raise Stop("request_failed", f"initialize got {str(reply).rstrip('.')}.{hint}")
    peer.report.add("no_handshake", f"The server speaks only {MODERN.name}.")
    peer.report.facts["revisions"] = [MODERN.name]
    found = result_of("server/discover", discovery, Discovered)
    return Opened(found.capabilities, found.instructions)


async def check_negotiation(peer: Peer) -> None:
    reply = await peer.another().greet_and_leave(NO_SUCH_REVISION)
    if not reply.has_result:
        peer.report.add("revision_refused", f"initialize with an unknown revision got {reply}")
    elif result_of("initialize", reply, Initialized).protocol_version == NO_SUCH_REVISION:
        peer.report.add("revision_echoed", f"The server agreed to speak {NO_SUCH_REVISION}.")


async def modern_peer(peer: Peer) -> Peer | None:
    """A client of 2026-07-28, if the server speaks that beside the older revisions."""
    modern = peer.another()
    reply = await modern.greet(MODERN.name)
    if not reply.has_result:
        return None
    peer.report.facts["revisions"].insert(0, MODERN.name)
    result_of("server/discover", reply, Discovered)
    return modern


def _stop_if_turned_away(peer: Peer, reply: Reply) -> None:
    if 300 <= reply.status < 400:
        location = quote(reply.headers.get("Location", "no Location"))
        raise Stop("redirect", f"The endpoint answers {reply.status}, to {location}")
    if reply.status in (401, 403):
        code = "credential_refused" if peer.credential else "not_signed_in"
        raise Stop(code, f"The handshake got {reply}")


async def _finish_handshake(peer: Peer, result: Initialized) -> Opened:
    report = peer.report
    report.facts["server"] = f"{result.server_info.name} {result.server_info.version}"
    if result.protocol_version not in _LEGACY:
        raise Stop("revision_unknown", f"initialize answered {quote(result.protocol_version)}.")
    peer.revision = result.protocol_version
    report.facts["revisions"] = [peer.revision]
    if peer.session:
        report.add("session", f"The server sends {SESSION}, so it is not stateless.")
    reply = await peer.send("POST", _INITIALIZED)
    if reply.status != 202 or reply.body:
        report.add("notification_status", f"notifications/initialized got {reply}")
    return Opened(result.capabilities, result.instructions)
