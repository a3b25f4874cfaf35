"""What both stores promise."""

import asyncio
import time

import pytest

from support.sockets import eventually
from transom.store import Keyring, StoreUnavailable, reseal

pytestmark = pytest.mark.anyio

EXPIRED = -1


async def test_any_key_and_value_come_back_and_spaces_are_apart(store):
    keys = ["", "a", "A", "é", "nul\0", "\ud800", "'; DROP TABLE x; --", "$1 {now}", "k" * 2000]
    records = {key: bytes(range(256)) * number for number, key in enumerate(keys)}
    for key, value in records.items():
        await store.put("one", key, value, None)
    await store.put("two", "a", b"other", 60)
    assert {key: await store.get("one", key) for key in keys} == records
    assert {key: value async for key, value in store.scan("one")} == records
    assert [key async for key, _ in store.scan("one", "nul")] == ["nul\0"]
    assert await store.get("two", "A") is None


async def test_a_change_happens_only_to_the_expected_value(store):
    assert await store.add("s", "k", b"1", 60) is None
    assert await store.add("s", "k", b"2", 60) == b"1"
    assert not await store.replace("s", "k", b"2", b"3", 60)
    assert await store.replace("s", "k", b"1", b"3", 60)
    assert not await store.rewrite("s", "k", b"1", b"4")
    assert await store.rewrite("s", "k", b"3", b"4")
    assert not await store.delete("s", "k", b"3")
    assert await store.delete("s", "k", b"4")
    assert not await store.delete("s", "k")


async def test_of_many_who_race_one_wins(stores):
    racers = [(stores[number % 2], str(number).encode()) for number in range(40)]
    added = await asyncio.gather(*(store.add("s", "k", mine, 60) for store, mine in racers))
    winner = racers[added.index(None)][1]
    assert added.count(winner) == 39
    swaps = (store.replace("s", "k", winner, mine + b"!", 60) for store, mine in racers)
    assert sum(await asyncio.gather(*swaps)) == 1
    assert sum(await asyncio.gather(*(store.delete("s", "k") for store, _ in racers))) == 1


async def test_an_expired_record_counts_as_absent(store):
    await store.put("s", "k", b"old", 0.2)
    await store.rewrite("s", "k", b"old", b"old")

    async def has_expired():
        return await store.get("s", "k") is None

    await eventually(has_expired)
    assert [record async for record in store.scan("s")] == []
    assert not await store.replace("s", "k", b"old", b"new", 60)
    assert not await store.delete("s", "k")
    assert await store.add("s", "k", b"new", 60) is None


async def test_a_sweep_frees_what_has_expired_and_nothing_else(store, run_sql):
    await asyncio.gather(*(store.put("s", f"old {n}", b"", EXPIRED) for n in range(600)))
    await asyncio.gather(*(store.put("s", f"new {n}", b"", 600) for n in range(250)))
    await store.put("s", "for good", b"", None)
    await store.lease("old", 1, 1, EXPIRED)
    await store.lease("new", 1, 1, 600)
    await store.sweep()
    assert run_sql("SELECT count(*) FROM transom_records") == "251"
    assert run_sql("SELECT count(*) FROM transom_counters") == "1"
    assert len({key async for key, _ in store.scan("s")}) == 251


async def test_an_open_store_sweeps_by_itself(store, run_sql):
    await store.put("s", "k", b"", EXPIRED)
    await store.close()
    await store.open()
    await eventually(lambda: run_sql("SELECT count(*) FROM transom_records") == "0")


async def test_trimming_keeps_the_records_that_expire_last(store):
    for key, seconds in {"a": 300, "b": 100, "c": None, "d": 200}.items():
        await store.put("s", key, b"", seconds)
    await store.put("other", "b", b"", 100)
    await store.trim("s", 2)
    assert [key async for key, _ in store.scan("s")] == ["a", "c"]
    assert await store.get("other", "b") == b""


async def test_leases_never_pass_the_limit(stores):
    leases = await asyncio.gather(*(stores[n % 2].lease("c", 7, 100, 600) for n in range(30)))
    assert sorted(lease.granted for lease in leases) == [0] * 15 + [2] + [7] * 14
    assert max(lease.used for lease in leases) == 100
    assert all(500 < lease.ends - time.time() < 660 for lease in leases)


async def test_a_new_window_starts_full(store):
    assert (await store.lease("c", 5, 5, 0.1)).granted == 5

    async def granted():
        return (await store.lease("c", 5, 5, 0.1)).granted

    assert await eventually(granted) == 5


async def test_records_outlive_closing(store):
    await store.put("s", "k", b"v", None)
    await store.close()
    with pytest.raises(StoreUnavailable):
        await store.get("s", "k")
    await store.open()
    assert await store.get("s", "k") == b"v"


async def test_resealing_moves_records_to_the_new_secret(store):
    old, both, new = Keyring(["o" * 32]), Keyring(["n" * 32, "o" * 32]), Keyring(["n" * 32])
    await store.put("s", "secret", old.encrypt("s", "secret", b"plain"), None)
    await store.put("s", "foreign", Keyring(["x" * 32]).encrypt("s", "foreign", b""), None)
    await store.put("s", "plain", b"{}", None)
    assert await reseal(store, both) == (1, 1)
    assert new.decrypt("s", "secret", await store.get("s", "secret")) == b"plain"
    assert await reseal(store, both) == (0, 1)
