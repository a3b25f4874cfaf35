"""`transom grants list` and `revoke`."""

import argparse

from transom.auth.issuer.grants import Grant, Grants
from transom.cli.stored import note, print_rows, run_action, set_action, timestamp
from transom.migrations import migrate_grants
from transom.problems import SetupError
from transom.server import Server
from transom.store import Store, describe_location, load_keyring

_COLUMNS = ("id", "account", "client", "scopes", "login", "created", "last_used")

run = run_action


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="list|revoke")
    listing = actions.add_parser("list", help="show each app that is connected to an account")
    listing.add_argument("--account", help="only this account's")
    listing.add_argument("--json", action="store_true", help="print a JSON list")
    revoke = actions.add_parser("revoke", help="end a grant, and all its tokens")
    revoke.add_argument("id", metavar="ID", help="as `list` shows it")
    set_action(listing, _list)
    set_action(revoke, _revoke)


async def _list(store: Store, server: Server, arguments: argparse.Namespace) -> None:
    grants, where = await _grants(store, server), describe_location(server.store_location)
    if arguments.account is None:
        found = sorted([g async for g in grants.all()], key=lambda g: (g.account, g.created))
    else:
        found = await grants.of_account(arguments.account)
    whose = "" if arguments.account is None else f" of the account {arguments.account}"
    print_rows([*map(_row, found)], _COLUMNS, arguments.json, f"{where} has no grants{whose}.")


async def _revoke(store: Store, server: Server, arguments: argparse.Namespace) -> None:
    grants, where = await _grants(store, server), describe_location(server.store_location)
    if (grant := await grants.find(arguments.id.strip().lower()[:64])) is None:
        # The id is not repeated, since someone may pass a token in its place.
        raise SetupError(f"{where} has no grant with that id. `transom grants list` shows them.")
    await grants.end(grant, "the operator revoked it")
    note(f"Revoked {grant.id}. Running servers refuse its tokens within 5 seconds.")


async def _grants(store: Store, server: Server) -> Grants:
    location = server.store_location
    keyring = load_keyring(location, server.settings.server.secrets)
    grants = Grants(store, keyring)
    if not await grants.are_readable():
        raise SetupError(
            f"The grants in {describe_location(location)} are encrypted with another secret. "
            "Give --config, with the server's own [server] secret."
        )
    if unfinished := await migrate_grants(store, keyring):
        note(unfinished)
    return grants


def _row(grant: Grant) -> dict[str, object]:
    return {
        "id": grant.id,
        "account": grant.account or None,
        "client": grant.client_name or grant.client_id,
        "client_id": grant.client_id,
        "scopes": grant.scopes,
        "login": grant.login.__struct_config__.tag,
        "resource": grant.resource,
        "created": timestamp(grant.created),
        "last_used": timestamp(grant.last_used) if grant.last_used else None,
    }
