"""`transom serve`."""

import argparse
import signal
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress

from transom import Server, SetupError, hosting
from transom.auth import check_bind
from transom.cli.banner import Row, announce
from transom.cli.options import DEFAULT_CONFIG, add_source, config_of, server_from
from transom.protocol.stdio import protected_streams
from transom.telemetry.logs import log_to_stderr


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_listening(parser)


def add_listening(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    add("--port", type=_between(0, 65535), default=8000, help="default: 8000; 0 picks a free one")
    add("--workers", type=_between(1, 256), default=1, metavar="N", help="processes (default: 1)")
    add("--stdio", action="store_true", help="speak on standard input and output, not HTTP")
    add("--reload", action="store_true", help="follow changes to documents, settings and guides")


def run(arguments: argparse.Namespace) -> int:
    # Settled once: if the file goes missing, a reload must fail, not go on without its rules.
    arguments.config = config_of(arguments)
    return serve(lambda: server_from(arguments), arguments)


def serve(
    make_server: Callable[[], Server], arguments: argparse.Namespace, notes: Sequence[Row] = ()
) -> int:
    log_to_stderr()
    # Until the server has handlers of its own. A container's first process would ignore SIGTERM.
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
        server.prepare()
        return server

    may_appear = [] if config_of(arguments) else [DEFAULT_CONFIG]
    reloader = hosting.Reloader(make_checked, may_appear, watch=arguments.reload)
    with hosting.listen(host, arguments.port) as listener:

        def on_ready() -> None:
            announce(reloader.server, notes, listener.getsockname()[:2])

        if arguments.workers > 1:
            hosting.supervise(reloader, listener, arguments.workers, on_ready)
        else:
            hosting.run(hosting.work(reloader, listener, on_ready))


def _serve_stdio(
    make_server: Callable[[], Server], arguments: argparse.Namespace, notes: Sequence[Row]
) -> None:
    if arguments.workers > 1 or arguments.reload:
        raise SetupError("--stdio serves one client in one process. Drop --workers and --reload.")
    with protected_streams():  # A user's module may print as it is imported.
        server = make_server()
        server.prepare()
        announce(server, notes, None)
        hosting.run(hosting.work_on_stdio(server))


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text[:9]) <= most):
            raise argparse.ArgumentTypeError(f"give a number from {least} to {most}, not {text}")
        return int(text)

    return number
