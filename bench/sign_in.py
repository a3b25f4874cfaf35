"""What it costs to list one account's grants, and to check a caller against the blocks."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from unittest.mock import patch

from bench.tables import print_table, with_spread
from support.stores import SECRET, Postgres
from transom.auth import Authentication, Keys
from transom.auth.issuer.client_metadata import OAuthClient
from transom.auth.issuer.grants import IDLE_SECONDS, Grants
from transom.auth.issuer.logins.records import OidcLogin
from transom.config import load_settings
from transom.store import Keyring, Store, make_store

OWN_GRANTS = 5
OTHER_GRANTS = (0, 1000, 100_000)
LISTINGS = 100
BLOCKS = (0, 1000)
CALLERS = 100
CALLS = 100_000
BATCH = 200

CLIENT = OAuthClient("0" * 32, "An app", ("https://app.example/callback",), (), "none")


def run(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        stores = {"SQLite": f"{folder}/store.db", "PostgreSQL": postgres.new_database()}
        rows = [
            (name, *row)
            for name, location in stores.items()
            for row in asyncio.run(listing_rows(location, rounds))
        ]
        print_table(["Store", "Other grants", "Store reads", "Our CPU, µs", "Time, µs"], rows)
        rows = asyncio.run(block_rows(f"{folder}/blocks.db", rounds))
        print_table(["Blocked accounts", "Calls", "Reads of the blocks", "CPU a call, ns"], rows)


async def listing_rows(location: str, rounds: int) -> list[tuple[object, ...]]:
    store = make_store(location)
    await store.open()
    grants = Grants(store, Keyring([SECRET]), "https://mcp.example/mcp")

    async def add(account: str) -> None:
        login = OidcLogin(issuer="https://id.example", subject=account)
        grant = await grants.create(CLIENT, CLIENT.redirect_uris[0], ["read"], login, account)
        await grants.extend(grant, IDLE_SECONDS)

    async def list_own() -> None:
        assert len(await grants.of_account("own")) == OWN_GRANTS

    await asyncio.gather(*(add("own") for _ in range(OWN_GRANTS)))
    await list_own()
    rows, added = [], 0
    for others in OTHER_GRANTS:
        for start in range(added, others, BATCH):
            await asyncio.gather(*(add(f"other-{n}") for n in range(start, start + BATCH)))
        added = others
        with reads_of(store) as reads:
            await list_own()
        figures = [
            with_spread([await mean(list_own, LISTINGS, clock) * 1e6 for _ in range(rounds)])
            for clock in (time.process_time, time.perf_counter)
        ]
        rows.append((f"{others:,}", len(reads), *figures))
    await store.close()
    return rows


async def block_rows(location: str, rounds: int) -> list[tuple[object, ...]]:
    store = make_store(location)
    await store.open()
    settings = load_settings(None, {"auth": {"keys": True}})
    keys = [await Keys(store).create(f"caller-{n}", ["read"]) for n in range(CALLERS)]
    headers = [{"authorization": f"Bearer {key}"} for key in keys]
    authentication = Authentication(settings, store, Keyring([SECRET]), None, "", (), None)

    async def identify_all() -> None:
        for each in headers:
            await authentication.identify(each, "127.0.0.1")

    rows = []
    for blocks in BLOCKS:
        for number in range(blocks):
            await authentication.blocklist.block(f"blocked-{number}")
        with reads_of(store) as reads:
            times = [
                await mean(identify_all, CALLS // CALLERS, time.process_time) / CALLERS * 1e9
                for _ in range(rounds)
            ]
        rows.append(
            (f"{blocks:,}", f"{rounds * CALLS:,}", reads.count("auth.blocks"), with_spread(times))
        )
    await store.close()
    return rows


async def mean(act: Callable[[], Awaitable[None]], times: int, clock: Callable[[], float]) -> float:
    started = clock()
    for _ in range(times):
        await act()
    return (clock() - started) / times


@contextmanager
def reads_of(store: Store) -> Iterator[list[object]]:
    """The space of each statement that reads, meanwhile."""
    spaces: list[object] = []
    read = store.read

    async def counted(sql: str, *values: object) -> object:
        spaces.append(values[0])
        return await read(sql, *values)

    with patch.object(store, "read", counted):
        yield spaces
