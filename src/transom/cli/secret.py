"""`transom secret reseal` and `forget`."""

import argparse
import asyncio

from transom import Server, SetupError
from transom.auth.keyed_hash import KeyedHash
from transom.cli.stored import add_store, note, opened, server_with_store
from transom.store import Keyring, load_keyring, reseal
from transom.store.rotation import GRACE_SECONDS, forget_lost_keys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="reseal|forget")
    for name, action, summary in (
        ("reseal", _reseal, "encrypt all that is stored with the first [server] secret"),
        ("forget", _forget, "let the server start without a secret that is lost for good"),
    ):
        command = actions.add_parser(name, help=summary)
        add_store(command)
        command.set_defaults(action=action)


def run(arguments: argparse.Namespace) -> int:
    status: int = asyncio.run(arguments.action(server_with_store(arguments)))
    return status


async def _reseal(server: Server) -> int:
    """Encrypts the stored records with the first secret.

    Returns 1 if the older secrets are still needed, or if a record's secret is missing.
    """
    if not (secrets := server.settings.server.secrets):
        raise SetupError(
            '[server] secret is not set. Give the new one first: secret = ["${NEW}", "${OLD}"]. '
            "If there was none before, the old one is in the .secret file beside the store."
        )
    async with opened(server) as store:
        resealed, _ = await reseal(store, Keyring(secrets))
        meanwhile, unreadable = await reseal(store, Keyring(secrets))
    print(f"Records sealed again: {resealed + meanwhile}. Unreadable: {unreadable}.")
    if unreadable:
        advice = (
            "Add the secret that encrypted them to the list, and run this again. "
            "If it is lost, run `transom secret forget`: the callers concerned sign in again, "
            "and their records expire."
        )
    elif meanwhile:
        advice = (
            "A server still encrypts with another secret. Put the new one first on every server, "
            "and run this again."
        )
    else:
        advice = (
            "If every server has the new secret first, the others can go. Page cursors that they "
            f"signed then work until {GRACE_SECONDS // 60} minutes from now, or to the end of a "
            "job that has begun. To let every cursor live out its time, keep them for 24 hours."
        )
    note(advice)
    return 1 if unreadable or meanwhile else 0


async def _forget(server: Server) -> int:
    async with opened(server) as store:
        keyring = load_keyring(server.store_location, server.settings.server.secrets)
        ids, forgot = KeyedHash(store, keyring), await forget_lost_keys(store, keyring)
        if not await ids.is_lost():
            changed = "The keys of a lost secret were removed" if forgot else "Nothing was changed"
            note(f"{changed}: no lost secret keeps this server from starting.")
            return 0
        await ids.forget()
    note(
        "The server can start. Callers who bring their own keys are new to it, so if one retries "
        "an earlier write, it is sent again."
    )
    return 0
