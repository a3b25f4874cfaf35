"""How the revisions differ, and which one a message is served as."""

from collections.abc import Sequence
from dataclasses import dataclass

from transom.model import Json
from transom.model.values import object_if_empty
from transom.protocol.jsonrpc import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    INVALID_REQUEST,
    RESOURCE_NOT_FOUND,
    UNSUPPORTED_REVISION,
    RpcError,
    RpcMessage,
)

VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"


@dataclass(frozen=True, slots=True)
class Revision:
    """One MCP revision, and the ways in which it differs from the others."""

    name: str
    handshake: bool = True
    """True if the client opens with `initialize`. If not, each request describes the client."""
    icons: bool = True
    """`serverInfo` may have `icons` and `websiteUrl`."""
    audio: bool = True
    resource_links: bool = True
    missing_resource: int = RESOURCE_NOT_FOUND
    missing_method_status: int = 200


MODERN = Revision(
    "2026-07-28", handshake=False, missing_resource=INVALID_PARAMS, missing_method_status=404
)
REVISIONS = (
    MODERN,
    Revision("2025-11-25"),
    Revision("2025-06-18", icons=False),
    Revision("2025-03-26", icons=False, resource_links=False),
    Revision("2024-11-05", icons=False, resource_links=False, audio=False),
)
# The revision that the specification assumes if there is no MCP-Protocol-Version header.
_WITHOUT_HEADER = "2025-03-26"


class SupportedRevisions:
    """The revisions that one server speaks."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = [revision.name for revision in REVISIONS if revision.name in names]
        self._legacy = {r.name: r for r in REVISIONS if r.handshake and r.name in names}
        self._default = self._legacy.get(_WITHOUT_HEADER) or next(
            reversed(self._legacy.values()), None
        )

    def select(self, message: RpcMessage, header: str | None) -> Revision:
        """Returns the revision to serve `message` as, or raises `RpcError`.

        `header` is `MCP-Protocol-Version`. On stdio it is the message's own version, or else the
        negotiated one.
        """
        if VERSION in message.meta or header == MODERN.name:
            if message.wants_reply:
                self._check_modern(message, header)
            elif not message.method:
                raise RpcError(INVALID_REQUEST, f"{MODERN.name} has no client responses.", 400)
            return MODERN
        if message.method == "initialize":
            return self.negotiate(message.params.get("protocolVersion"))
        revision = self._default if header is None else self._legacy.get(header)
        if revision is None:
            raise self._unsupported(header or _WITHOUT_HEADER)
        return revision

    def select_for_batch(self, batch: list[RpcMessage], header: str | None) -> Revision:
        if header == MODERN.name or any(VERSION in message.meta for message in batch):
            raise RpcError(INVALID_REQUEST, f"{MODERN.name} has no batches. Send each alone.", 400)
        if any(message.method == "initialize" for message in batch):
            raise RpcError(INVALID_REQUEST, "initialize may not be in a batch. Send it alone.", 400)
        return self.select(batch[0], header)

    def negotiate(self, asked: Json) -> Revision:
        """The revision that was asked for, else the newest that has a handshake."""
        if not self._legacy:
            raise self._unsupported(asked)
        newest = next(iter(self._legacy.values()))
        return self._legacy.get(asked, newest) if isinstance(asked, str) else newest

    def _check_modern(self, message: RpcMessage, header: str | None) -> None:
        if message.id is None:
            raise RpcError(INVALID_REQUEST, "id must be a string or an integer, not null.", 400)
        version, capabilities = (
            message.meta.get(VERSION),
            object_if_empty(message.meta.get(CAPABILITIES)),
        )
        if type(version) is not str or type(capabilities) is not dict:
            raise RpcError(INVALID_PARAMS, f"params._meta needs {VERSION} and {CAPABILITIES}.", 400)
        if header != version:
            text = f"The MCP-Protocol-Version header must repeat {VERSION} of params._meta."
            raise RpcError(HEADER_MISMATCH, text, 400)
        if version != MODERN.name or version not in self.names:
            raise self._unsupported(version)

    def _unsupported(self, asked: Json) -> RpcError:
        text = f"Unsupported protocol version. This server speaks {', '.join(self.names)}."
        data = {"supported": self.names, "requested": asked}
        return RpcError(UNSUPPORTED_REVISION, text, 400, data)
