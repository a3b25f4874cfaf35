"""What a server says as it starts: what it serves, and how to connect."""

import sys
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from transom import Server
from transom.store import describe_location

Row = tuple[str, str]

_MOST_WARNINGS = 10
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_MODES = {
    "direct": "each is a tool",
    "search": "agents find them with search_operations",
}


def announce(server: Server, notes: Sequence[Row], address: tuple[str, int] | None) -> None:
    """With no `address`, the server is on standard input and output."""
    rows = [*_warnings(server), *_offered(server), *notes]
    rows += _reaching(server, *address) if address else [("Listening", "standard input")]
    print("\n".join(f"{label:<10} {text}" for label, text in rows), file=sys.stderr, flush=True)


def _warnings(server: Server) -> Iterator[Row]:
    tools = server.catalog.operations.values()
    warnings = server.warnings + [f"{t.name}: {text}" for t in tools for text in t.warnings()]
    yield from (("Warning", warning) for warning in warnings[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        yield "Warning", f"{len(warnings) - _MOST_WARNINGS} more: `transom tools` lists them."


def _offered(server: Server) -> Iterator[Row]:
    catalog = server.catalog
    count = len(catalog.operations)
    only_docs = catalog.mode == "docs" or (not count and server.settings.docs.guides)
    served = "documentation" if only_docs else f"{count} operation{'s' * (count != 1)}"
    yield "Serving", f"{server.name}: {served}"
    chosen = " (chosen by auto)" if server.settings.tools.mode == "auto" else ""
    yield "Mode", f"{catalog.mode}{chosen}: {_MODES.get(catalog.mode, 'no call reaches the API')}"
    for url in dict.fromkeys(api.base_url for api in server.apis if api.base_url):
        parts = urlsplit(url)
        yield "Upstream", f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    if guides := server.settings.docs.guides:
        yield "Guides", guides
    yield "Store", describe_location(server.store_location)


def _reaching(server: Server, host: str, port: int) -> Iterator[Row]:
    settings = server.settings
    host = _EVERY_ADDRESS.get(host, host)
    origin = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    public = (settings.server.public_url or origin).rstrip("/")
    if server.signs_in:
        yield "Sign-in", "needed"
    else:
        yield (
            "Sign-in",
            "none: " + ("open to anyone" if settings.auth.anonymous else "this machine only"),
        )
    if settings.server.console:
        yield "Console", f"{public}/"
    yield "Connect", f"claude mcp add --transport http {server.name} {public}{settings.server.path}"
    yield "Listening", origin + settings.server.path
