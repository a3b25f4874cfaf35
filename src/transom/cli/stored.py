"""For commands that work on a server's store, with no server running."""

import argparse
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from transom import Server, SetupError
from transom.cli.options import add_config, config_of, server_from
from transom.store import Store, StoreUnavailable, describe_location, make_store


def add_store(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--spec", metavar="MODULE:SERVER", help="use a library Server's store")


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
