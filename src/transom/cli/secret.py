"""`transom secret reseal` and `forget`."""

import argparse
import asyncio

from transom import Server, SetupError
from transom.auth.passthrough import KeyedHash
from transom.cli.stored import add_store, note, opened, server_with_store
from transom.store import Keyring, load_keyring, reseal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="reseal|forget")
    for name, action, summary in (
        ("reseal", _reseal, "encrypt all records with the first [server] secret"),
        ("forget", _forget, "let the server start without a secret that is lost for good"),
    ):
        command = actions.add_parser(name, help=summary)
        add_store(command)
        command.set_defaults(action=action)


def run(arguments: argparse.Namespace) -> int:
    status: int = asyncio.run(arguments.action(server_with_store(arguments)))
    return status


async def _reseal(server: Server) -> int:
    """Exit 1 means that some records could not be decrypted with any of the secrets."""
    if not (secrets := server.settings.server.secrets):
        raise SetupError(
            '[server] secret is not set. Give the new one first: secret = ["${NEW}", "${OLD}"]. '
            "If there was none before, the old one is in the .secret file beside the store."
        )
    async with opened(server) as store:
        resealed, unreadable = await reseal(store, Keyring(secrets))
    print(f"Records sealed again: {resealed}. Unreadable: {unreadable}.")
    if unreadable:
        advice = (
            "Add the secret that encrypted them to the list, and run this again. "
            "Without it, the callers concerned must sign in again."
        )
    else:
        advice = "Once every server encrypts with the first secret, the others can go."
    note(advice)
    return 1 if unreadable else 0


async def _forget(server: Server) -> int:
    async with opened(server) as store:
        ids = KeyedHash(store, load_keyring(server.store_location, server.settings.server.secrets))
        if not await ids.is_lost():
            note("Nothing was changed: no lost secret keeps this server from starting.")
            return 0
        await ids.forget()
    note(
        "The server can start. Callers who bring their own keys are new to it, so if one retries "
        "an earlier write, it is sent again."
    )
    return 0
