"""`transom grants list` and `revoke`."""

import argparse

from transom.auth.account_names import AccountNames
from transom.auth.issuer.connections import ConnectedApp
from transom.auth.issuer.grants import SPACE, Grant, Grants
from transom.cli.known_accounts import KnownAccounts, counted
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
from transom.migrations import migrate_grants
from transom.naming import printable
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
    revoke = actions.add_parser("revoke", help="end an app's access to an account")
    revoke.add_argument("id", metavar="ID", help="any of its grants, as `list` shows them")
    add_yes(revoke)
    set_action(listing, _list)
    set_action(revoke, _revoke)


async def _list(store: Store, server: Server, arguments: argparse.Namespace) -> None:
    grants, names = await open_grants(store, server), AccountNames(server.settings)
    where, account = describe_location(server.store_location), arguments.account
    if account is None:
        found = [grant async for grant in grants.all()]
    else:
        found = [g for each in names.spellings(account) for g in await grants.of_account(each)]
    found.sort(key=lambda grant: (names.full(grant.account), grant.created))
    has_workspaces = any(grant.workspaces is not None for grant in found)
    columns = (*_COLUMNS, "workspaces") if has_workspaces else _COLUMNS
    whose = "" if account is None else f" of the account {printable(names.full(account))}"
    rows = [_row(grant, names) for grant in found]
    print_rows(rows, columns, arguments.json, f"{where} has no grants{whose}.")
    if account and (not found or names.lacks_realm(account)):
        known = await KnownAccounts.read(store, names, grants)
        others = known.namesakes(account) if found else known.resembling(account)
        if others := [each for each in others if each != names.full(account)]:
            note(f"Did you mean {known.described(others)}?")


async def _revoke(store: Store, server: Server, arguments: argparse.Namespace) -> None:
    grants, names = await open_grants(store, server), AccountNames(server.settings)
    if (named := await grants.find(arguments.id.strip().lower()[:64])) is None:
        # The id is not repeated, since someone may pass a token in its place.
        where = describe_location(server.store_location)
        raise SetupError(f"{where} has no grant with that id. `transom grants list` shows them.")
    # Grants whose account is not yet known may be different people's.
    spellings = names.spellings(named.account) if named.account else []
    others = [
        grant
        for account in spellings
        for grant in await grants.of_account(account, unredeemed=True)
        if grant.resource == named.resource and grant.id != named.id
    ]
    ended = [named, *(grant for grant in others if grant.client_id == named.client_id)]
    app, account = named.client_name or named.client_id, names.full(named.account)
    whose = f"the account {account}" if account else "an account that is not yet known"
    together = ConnectedApp.of(ended)
    summary = access_summary(together.scopes, together.last_used)
    which = f"the access of {app} to {whose}: {counted(len(ended), 'grant')} ({summary})"
    confirm(f"Revoke {which}?", arguments)
    for grant in ended:
        await grants.end(grant, "the operator revoked it")
    note(printable(f"Revoked {which}. Running servers refuse its tokens within 5 seconds."))
    # An app that registers again is another client, though it has the same name.
    if namesakes := [g.id for g in others if g.client_name == app and g not in ended]:
        note(
            f"Another client that is also named {printable(app)} still has access. To end that "
            f"too, revoke {' and '.join(namesakes)}."
        )


async def open_grants(store: Store, server: Server) -> Grants:
    """The store's grants. Raises `SetupError` if the server's secret does not decrypt them."""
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


async def readable_grants(store: Store, server: Server) -> Grants | None:
    """The grants, if there are any and the secret opens them. Ending access needs no secret."""
    if await anext(store.scan(SPACE), None) is None:
        return None
    try:
        return await open_grants(store, server)
    except SetupError as unreadable:
        note(f"The grants were not searched for this account. {unreadable}")
        return None


def _row(grant: Grant, names: AccountNames) -> dict[str, object]:
    return {
        "id": grant.id,
        "account": names.full(grant.account) or None,
        "client": grant.client_name or grant.client_id,
        "client_id": grant.client_id,
        "scopes": grant.scopes,
        "workspaces": grant.workspaces,
        "login": grant.login.__struct_config__.tag,
        "resource": grant.resource,
        "created": timestamp(grant.created),
        "last_used": timestamp(grant.last_used) if grant.last_used else None,
    }
