"""PostgreSQL as hosts sell it: behind a pooler, with URLs that were written for other drivers."""

import asyncio

import pytest

from transom import SetupError
from transom.store import make_store

pytestmark = pytest.mark.anyio


async def count_prepared(url):
    store = make_store(url)
    await store.open()
    try:
        assert await store.add("s", url, b"", 60) is None
        [(count,)] = await store.read("SELECT count(*) FROM pg_prepared_statements")
    finally:
        await store.close()
    return count


async def test_statements_stay_prepared_only_without_a_pooler(postgres):
    assert await count_prepared(postgres.new_database()) > 0
    with postgres.pgbouncer() as url:
        assert await count_prepared(url) == 0


async def test_of_workers_behind_a_pooler_one_takes_each_key(postgres):
    with postgres.pgbouncer() as url:
        stores = [make_store(url) for _ in range(3)]
        await asyncio.gather(*(store.open() for store in stores))
        for key in map(str, range(20)):
            await asyncio.gather(*(store.put("other", key, b"", 60) for store in stores))
            found = await asyncio.gather(*(store.add("s", key, b"", 60) for store in stores * 3))
            assert found.count(None) == 1
        await asyncio.gather(*(store.close() for store in stores))


@pytest.mark.parametrize(
    "options",
    [
        "connect_timeout=10&keepalives=1&keepalives_idle=30&keepalives_count=3&tcp_user_timeout=9",
        "sslmode=disable&channel_binding=disable&gssencmode=disable&application_name=mine",
        "pgbouncer=true&connection_limit=1&pool_timeout=20&schema=public",
        "supa=base-pooler.x&ssl=false&channel_binding=prefer&",
    ],
)
async def test_a_url_with_another_drivers_options_works(postgres, options):
    await count_prepared(f"{postgres.new_database()}&{options}")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("colour=blue", '"colour". Remove that option'),
        ("sslmode=require", "Check sslmode"),
        ("channel_binding=require", "add sslrootcert=system"),
        ("channel_binding=require&sslmode=require", "add sslrootcert=system"),
        ("channel_binding=require&sslmode=disable&sslrootcert=ca.pem", "add sslrootcert=system"),
        ("channel_binding=require&sslrootcert=system", "Check sslmode"),
        ("sslrootcert=system", "Check sslmode"),
        ("sslmode=strict", "Check sslmode"),
        ("default_transaction_read_only=on", "URL of the primary"),
    ],
)
async def test_an_option_that_cannot_work_is_named(postgres, options, advice):
    with pytest.raises(SetupError, match=advice):
        await count_prepared(f"{postgres.new_database()}&{options}")
