"""`transom accounts block`, `unblock` and `list`."""

import argparse

from transom.auth.account_names import AccountNames
from transom.auth.accounts import Blocklist, check_account
from transom.auth.credentials import is_ours
from transom.cli.grants import readable_grants
from transom.cli.known_accounts import AccountRecords, KnownAccounts, counted
from transom.cli.stored import add_yes, confirm, note, print_rows, run_action, set_action, timestamp
from transom.problems import SetupError
from transom.server import Server
from transom.store import Store, describe_location

run = run_action


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="block|unblock|list")
    block = actions.add_parser("block", help="refuse an account, however it signs in")
    unblock = actions.add_parser("unblock", help="let a blocked account in again")
    for action in (block, unblock):
        text = "the value of {caller.account}, after its region if there are any: eu/42"
        action.add_argument("account", metavar="ACCOUNT", help=text)
    block.add_argument("--force", action="store_true", help="even if it looks like a mistake")
    add_yes(block)
    listing = actions.add_parser("list", help="show the blocked accounts")
    listing.add_argument("--json", action="store_true", help="print a JSON list")
    set_action(block, _block)
    set_action(unblock, _unblock)
    set_action(listing, _list)


async def _block(store: Store, server: Server, arguments: argparse.Namespace) -> None:
    typed, names = arguments.account, AccountNames(server.settings)
    check_account(typed)
    if is_ours(typed) and not arguments.force:
        # It is neither repeated nor stored, since it is a secret.
        raise SetupError(
            "That is a key or a token, and not an account, so nothing was blocked. "
            "`transom keys list` and `transom grants list` show the accounts."
        )
    known = await KnownAccounts.read(store, names, await readable_grants(store, server))
    if not arguments.force and (doubt := _doubt(typed, names, known)):
        raise SetupError(f"Nothing was blocked. {doubt} To block it as typed, add --force.")
    account = names.full(typed)
    confirm(f"Block {_named(typed, names)}, with all of its keys and apps?", arguments)
    await Blocklist(store).block(account)
    where = describe_location(server.store_location)
    note(f"Blocked {_named(typed, names)} in {where}. {_effect(known.records.get(account))}")


def _doubt(typed: str, names: AccountNames, known: KnownAccounts) -> str | None:
    """Says why `typed` may not be the account that the operator means to stop."""
    if len(namesakes := known.namesakes(typed)) > 1:
        return f'Several accounts are named "{typed}". Did you mean {known.described(namesakes)}?'
    if (account := names.full(typed)) in known.records:
        return None
    if similar := known.resembling(typed):
        meant = known.described(similar)
        return f'No key, grant or call of "{account}" is known. Did you mean {meant}?'
    if names.lacks_realm(account):
        return f"Each account here is named after its region or site, as in NAME/{typed}."
    return None


def _effect(records: AccountRecords | None) -> str:
    if records is None:
        return (
            "No key, grant or call of it is known, so this may stop nobody. The block holds for "
            "whoever signs in with exactly that spelling."
        )
    return (
        f"It has {counted(len(records.keys), 'key')}, {counted(len(records.grants), 'grant')} and "
        f"{counted(records.calls, 'recorded call')}. Running servers refuse it within 5 seconds, "
        "however it signs in."
    )


def _named(typed: str, names: AccountNames) -> str:
    account = names.full(typed)
    why = "" if account == typed else f" (a bare name means the default, {names.default_realm})"
    return f'the account "{account}"{why}'


async def _unblock(store: Store, server: Server, arguments: argparse.Namespace) -> None:
    typed, names, blocklist = arguments.account, AccountNames(server.settings), Blocklist(store)
    blocked = await blocklist.all()
    if not (entries := [each for each in names.spellings(typed) if each in blocked]):
        known = KnownAccounts(names, {names.full(each): AccountRecords() for each in blocked})
        similar = known.described(known.resembling(typed))
        hint = f"Did you mean {similar}?" if similar else "`transom accounts list` shows who is."
        raise SetupError(f"There is no block on {_named(typed, names)}. {hint}")
    for entry in entries:
        await blocklist.unblock(entry)
    note(f"Unblocked {_named(typed, names)}. Its keys and grants work again within 5 seconds.")


async def _list(store: Store, server: Server, arguments: argparse.Namespace) -> None:
    names, blocked = AccountNames(server.settings), await Blocklist(store).all()
    # An account may be blocked both with and without its realm, and the earlier time is shown.
    newest_first = sorted(blocked, key=blocked.__getitem__, reverse=True)
    blocks = sorted({names.full(each): blocked[each] for each in newest_first}.items())
    rows = [{"account": account, "blocked": timestamp(since)} for account, since in blocks]
    where = describe_location(server.store_location)
    print_rows(rows, ("account", "blocked"), arguments.json, f"{where} has no blocked accounts.")
