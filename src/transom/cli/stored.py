"""Helpers for the commands that work on a server's store, and need no running server."""

import argparse
import asyncio
import json
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from transom import Server, SetupError
from transom.cli.options import add_config, config_of, server_from
from transom.naming import printable
from transom.store import Store, StoreUnavailable, describe_location, make_store

StoreAction = Callable[[Store, Server, argparse.Namespace], Awaitable[None]]


def add_store(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--spec", metavar="MODULE:SERVER", help="use a library Server's store")


def set_action(parser: argparse.ArgumentParser, action: StoreAction) -> None:
    """Makes `parser` a subcommand that `run_action` runs with the open store."""
    add_store(parser)
    parser.set_defaults(action=action)


def run_action(arguments: argparse.Namespace) -> int:
    async def act(server: Server) -> None:
        async with opened(server) as store:
            await arguments.action(store, server, arguments)

    asyncio.run(act(server_with_store(arguments)))
    return 0


def server_with_store(arguments: argparse.Namespace) -> Server:
    if not (config_of(arguments) or arguments.store or arguments.spec):
        raise SetupError(
            "There is no transom.toml here, so the server's store is not known. "
            "Run this in the server's folder, or give --config or --store."
        )
    return server_from(arguments)


@asynccontextmanager
async def opened(server: Server) -> AsyncIterator[Store]:
    store = make_store(server.store_location)
    try:
        await store.open()
        yield store
    except StoreUnavailable as fault:
        where = describe_location(server.store_location)
        raise SetupError(f"The store {where} failed: {fault}. Check it, and try again.") from None
    finally:
        await store.close()


def print_rows(
    rows: Sequence[Mapping[str, object]], columns: Sequence[str], as_json: bool, if_empty: str
) -> None:
    """Prints `columns` as a table, or whole rows as JSON."""
    if as_json:
        print(json.dumps(rows, indent=2))
    elif not rows:
        note(if_empty)
    else:
        table = [[column.upper().replace("_", " ") for column in columns]]
        table += [[_cell(row[column]) for column in columns] for row in rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


def note(text: str) -> None:
    """Prints a message to standard error, so that standard output holds only the result."""
    print(text, file=sys.stderr)


def add_yes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do not ask first, at a terminal")


def confirm(question: str, arguments: argparse.Namespace) -> None:
    """Asks a person at a terminal, and raises unless they say yes. A program is not asked."""
    if arguments.yes or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return
    # asyncio's own handler would leave Ctrl-C waiting for the line.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
    finally:
        signal.signal(signal.SIGINT, handler)
    if answer.strip().lower() not in ("y", "yes"):
        raise SetupError("Nothing was changed.")


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def access_summary(scopes: Sequence[str], last_used: float | None) -> str:
    """What a key or an app could do, and when it last did."""
    use = f"last used {timestamp(last_used)}" if last_used else "no use on record"
    return f"{' '.join(scopes)}; {use}"


def _cell(value: object) -> str:
    if isinstance(value, tuple):
        value = " ".join(value)
    elif isinstance(value, dict):
        value = " ".join(f"{name}={each}" for name, each in value.items()) or None
    return "-" if value is None else printable(str(value))
