"""`transom serve`, and the banner that it prints at start-up."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress

from transom import Server, SetupError, hosting
from transom.auth import check_bind
from transom.cli.options import DEFAULT_CONFIG, add_source, config_of, server_from
from transom.openapi.loader import display_name
from transom.protocol.stdio import protected_streams
from transom.server.notices import first_warnings, internal_lines
from transom.store import describe_location
from transom.telemetry.logs import log_to_stderr
from transom.urls import is_loopback

Row = tuple[str, str]

_HOST, _PORT = "127.0.0.1", 8000
_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_MODES = {
    "direct": "each is a tool",
    "search": "agents find them with search_operations",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_listening(parser)


def add_listening(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default=_HOST, help=f"the address to listen on (default: {_HOST})")
    add(
        "--port",
        type=_between(0, 65535),
        default=_PORT,
        help=f"default: {_PORT}; 0 picks a free one",
    )
    add("--workers", type=_between(1, 256), default=1, metavar="N", help="processes (default: 1)")
    add("--stdio", action="store_true", help="speak on standard input and output, not HTTP")
    add(
        "--reload",
        action="store_true",
        help="follow changes to documents, settings, guides and skills",
    )


def run(arguments: argparse.Namespace) -> int:
    # The settings file is chosen once. If it goes missing, a reload must fail, and not go on
    # without its rules.
    arguments.config = config_of(arguments)
    return serve(lambda: server_from(arguments), arguments)


def serve(
    make_server: Callable[[], Server], arguments: argparse.Namespace, notes: Sequence[Row] = ()
) -> int:
    log_to_stderr()
    # SIGTERM acts as Ctrl-C until the server has handlers of its own. A container's first process
    # would otherwise ignore it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if arguments.stdio:
            _serve_stdio(make_server, arguments, notes)
        else:
            with hosting.shared_metrics() if arguments.workers > 1 else nullcontext():
                _serve_http(make_server, arguments, notes)
    return 0


def _serve_http(
    make_server: Callable[[], Server], arguments: argparse.Namespace, notes: Sequence[Row]
) -> None:
    host = arguments.host.strip("[]")

    def make_checked() -> Server:
        server = make_server()
        check_bind(server.settings, host, server.signs_in)
        settings = server.settings
        if settings.files.links and not (settings.server.public_url or is_loopback(host.lower())):
            raise SetupError(
                "[files] links needs [server] public_url beyond loopback: set it to the address "
                "at which people reach this server."
            )
        server.prepare()
        return server

    may_appear = [] if config_of(arguments) else [DEFAULT_CONFIG]
    reloader = hosting.Reloader(make_checked, may_appear, watch=arguments.reload)
    with hosting.listen(host, arguments.port) as listener:

        def on_ready() -> None:
            _print_banner(reloader.server, notes, listener.getsockname()[:2])

        if arguments.workers > 1:
            hosting.supervise(reloader, listener, arguments.workers, on_ready)
        else:
            hosting.run(hosting.work(reloader, listener, on_ready))


def _serve_stdio(
    make_server: Callable[[], Server], arguments: argparse.Namespace, notes: Sequence[Row]
) -> None:
    if arguments.workers > 1 or arguments.reload:
        raise SetupError("--stdio serves one client in one process. Drop --workers and --reload.")
    if arguments.host != _HOST or arguments.port not in (_PORT, 0):
        raise SetupError("--stdio listens on no address. Drop --host and --port.")
    with protected_streams():  # A user's module may print as it is imported.
        server = make_server()
        server.prepare()
        _print_banner(server, notes, None)
        hosting.run(hosting.work_on_stdio(server))


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"give a number from {least} to {most}, not {text}")
        return int(text)

    return number


def _print_banner(server: Server, notes: Sequence[Row], address: tuple[str, int] | None) -> None:
    """Prints the start-up summary. `address` is `None` for a server on stdio."""
    rows = [("Warning", text) for text in first_warnings(server.definitions, server.catalog)]
    rows += [*_catalog_rows(server), *notes]
    rows += _connection_rows(server, *address) if address else [("Listening", "standard input")]
    print("\n".join(f"{label:<10} {text}" for label, text in rows), file=sys.stderr, flush=True)


def _catalog_rows(server: Server) -> Iterator[Row]:
    catalog = server.catalog
    count = len(catalog.operations)
    only_docs = catalog.mode == "docs" or (not count and server.settings.docs.guides)
    served = "documentation" if only_docs else f"{count} operation{'s' * (count != 1)}"
    yield "Serving", f"{server.name}: {served}"
    chosen = " (chosen by auto)" if server.settings.tools.mode == "auto" else ""
    yield "Mode", f"{catalog.mode}{chosen}: {_MODES.get(catalog.mode, 'no call reaches the API')}"
    for url in dict.fromkeys(api.base_url for api in server.apis if api.base_url):
        yield "Upstream", display_name(url)
    yield from (("Internal", line) for line in internal_lines(server.definitions.made_internal))
    if guides := server.settings.docs.guides:
        yield "Guides", guides
    if skills := server.settings.docs.skills:
        yield "Skills", skills
    yield "Store", describe_location(server.store_location)


def _connection_rows(server: Server, host: str, port: int) -> Iterator[Row]:
    settings = server.settings
    host = _LOOPBACK_OF_WILDCARD.get(host, host)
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
    for name in settings.toolsets:
        yield "Toolset", f"{public}{settings.server.path.rstrip('/')}/{name}"
    yield "Connect", f"claude mcp add --transport http {server.name} {public}{settings.server.path}"
    yield "Listening", origin + settings.server.path
