"""`transom keys create`, `list` and `revoke`."""

import argparse
import asyncio
import json
import sys
from datetime import UTC, datetime

from transom.auth import Keys
from transom.cli.stored import add_store, opened, server_with_store
from transom.config.auth import DEFAULT_SCOPES
from transom.server import Server
from transom.store import describe_location

_COLUMNS = ("name", "account", "scopes", "created")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="create|list|revoke")
    create = actions.add_parser("create", help="make a key and print it, once")
    create.add_argument("name", metavar="NAME", help="what `list` shows and `revoke` takes")
    create.add_argument("--scope", action="append", help="may be repeated (default: read, write)")
    create.add_argument("--account", help="the value of {caller.account} (default: NAME)")
    listing = actions.add_parser("list", help="show each key's name, account and scopes")
    listing.add_argument("--json", action="store_true", help="print a JSON list")
    revoke = actions.add_parser("revoke", help="end a key, and every sign-in made with it")
    revoke.add_argument("name", metavar="NAME")
    for action, function in ((create, _create), (listing, _list), (revoke, _revoke)):
        add_store(action)
        action.set_defaults(act=function)


def run(arguments: argparse.Namespace) -> int:
    asyncio.run(_act(server_with_store(arguments), arguments))
    return 0


async def _act(server: Server, arguments: argparse.Namespace) -> None:
    async with opened(server) as store:
        await arguments.act(Keys(store), arguments, server)


async def _create(keys: Keys, arguments: argparse.Namespace, server: Server) -> None:
    # `--scope read,write` and `--scope "read write"` would otherwise make a key that opens nothing.
    scopes = " ".join(arguments.scope or DEFAULT_SCOPES).replace(",", " ").split()
    print(await keys.create(arguments.name, scopes, arguments.account), flush=True)
    where = describe_location(server.store_location)
    _tell(f"Made the key {arguments.name} ({' '.join(scopes)}) in {where}. It is shown only once.")
    if not server.settings.auth.keys:
        _tell("A server accepts it only with keys = true under [auth].")


async def _list(keys: Keys, arguments: argparse.Namespace, server: Server) -> None:
    rows = [(key.name, key.account, key.scopes, _time(key.created)) for key in await keys.all()]
    if arguments.json:
        print(json.dumps([dict(zip(_COLUMNS, row, strict=True)) for row in rows], indent=2))
    elif not rows:
        where = describe_location(server.store_location)
        _tell(f"{where} has no keys. Make one with `transom keys create NAME`.")
    else:
        table = [[column.upper() for column in _COLUMNS]]
        table += [[name, account, " ".join(scopes), made] for name, account, scopes, made in rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


async def _revoke(keys: Keys, arguments: argparse.Namespace, _: Server) -> None:
    await keys.revoke(arguments.name)
    _tell(f"Revoked {arguments.name}. Running servers refuse it within 5 seconds.")


def _time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _tell(note: str) -> None:
    print(note, file=sys.stderr)
