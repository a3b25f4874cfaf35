"""MCP over JSON-RPC, in five revisions. Nothing here knows of OpenAPI or sockets."""

from transom.protocol.endpoint import Endpoint, Response
from transom.protocol.exchange import Line
from transom.protocol.jsonrpc import TRANSPORT_ERROR, RpcError
from transom.protocol.methods import Methods
from transom.protocol.revisions import Served

__all__ = ["TRANSPORT_ERROR", "Endpoint", "Line", "Methods", "Response", "RpcError", "Served"]
