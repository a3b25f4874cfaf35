"""`transom keys create`, `list` and `revoke`."""

import argparse

from transom.auth import Attributes, Keys
from transom.auth.account_names import AccountNames
from transom.cli.options import add_set, choices_of
from transom.cli.stored import (
    access_summary,
    add_yes,
    confirm,
    note,
    print_rows,
    run_action,
    set_action,
    timestamp,
)
from transom.config.table import DEFAULT_SCOPES
from transom.naming import printable, some_of
from transom.problems import SetupError
from transom.server import Server
from transom.store import Store, describe_location

_COLUMNS = ("name", "account", "scopes", "created", "last_used")

run = run_action


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="create|list|revoke")
    create = actions.add_parser("create", help="make a key and print it, once")
    create.add_argument("name", metavar="NAME", help="what `list` shows and `revoke` takes")
    create.add_argument("--scope", action="append", help="may be repeated (default: read, write)")
    create.add_argument("--account", help="the value of {caller.account} (default: NAME)")
    add_set(create)
    listing = actions.add_parser("list", help="show each key's name, account, scopes and last use")
    listing.add_argument("--json", action="store_true", help="print a JSON list")
    revoke = actions.add_parser("revoke", help="end a key, and every sign-in made with it")
    revoke.add_argument("name", metavar="NAME")
    add_yes(revoke)
    set_action(create, _create)
    set_action(listing, _list)
    set_action(revoke, _revoke)


async def _create(store: Store, server: Server, arguments: argparse.Namespace) -> None:
    # `--scope read,write` and `--scope "read write"` would otherwise make a key that opens nothing.
    scopes = " ".join(arguments.scope or DEFAULT_SCOPES).replace(",", " ").split()
    # Defaults are stored too, so that a later change of one does not move the key.
    choices = Attributes(server.settings).defaults | choices_of(arguments, server.settings)
    for name, attribute in server.settings.auth.attributes.items():
        if name not in choices:
            raise SetupError(
                f"A key needs its {name}. Add --set {name}=…, with {attribute.expected}."
            )
    print(await Keys(store).create(arguments.name, scopes, arguments.account, choices), flush=True)
    where = describe_location(server.store_location)
    note(f"Made the key {arguments.name} ({' '.join(scopes)}) in {where}. It is shown only once.")
    if not server.settings.auth.keys:
        note("A server accepts it only with keys = true under [auth].")


async def _list(store: Store, server: Server, arguments: argparse.Namespace) -> None:
    names = AccountNames(server.settings)
    rows = [
        {
            "name": k.name,
            "account": names.of_key(k),
            "scopes": k.scopes,
            "attributes": k.attributes,
            "created": timestamp(k.created),
            "last_used": timestamp(k.last_used) if k.last_used else None,
        }
        for k in await Keys(store).all()
    ]
    where = describe_location(server.store_location)
    if_empty = f"{where} has no keys. Make one with `transom keys create NAME`."
    columns = (*_COLUMNS, "attributes") if any(row["attributes"] for row in rows) else _COLUMNS
    print_rows(rows, columns, arguments.json, if_empty)


async def _revoke(store: Store, server: Server, arguments: argparse.Namespace) -> None:
    keys = Keys(store)
    key = await keys.require(arguments.name)
    account = AccountNames(server.settings).of_key(key)
    summary = access_summary(key.scopes, key.last_used)
    which = f"the key {key.name} of the account {account} ({summary})"
    confirm(f"Revoke {which}, and any app that signed in with it?", arguments)
    await keys.end(key)
    note(
        f"Revoked {which}. "
        "Running servers refuse it, and any app that signed in with it, within 5 seconds."
    )
    # The OAuth issuer is slow to import, and no other action needs it.
    from transom.cli.grants import readable_grants
    from transom.cli.known_accounts import counted

    grants = await readable_grants(store, server)
    if ended := await grants.made_with(key.id, account) if grants else []:
        apps = sorted({printable(grant.client_name or grant.client_id) for grant in ended})
        note(f"That ended {counted(len(ended), 'grant')} made with the key: {some_of(apps, 5)}.")
