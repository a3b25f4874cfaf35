"""Blobs, and the quota that bounds them."""

import asyncio
import random

import pytest

from support.stores import SECRET
from transom.store import Blob, BlobGone, Blobs, Keyring, QuotaExceeded, StoreUnavailable
from transom.store.blobs import CHUNK_BYTES, LEASE_SECONDS

pytestmark = pytest.mark.anyio

DATA = random.Random(1).randbytes(2 * CHUNK_BYTES + 100)


def blobs_in(store, total=2**30):
    return Blobs(store, Keyring([SECRET]), total)


async def stream(data, then=None):
    for start in range(0, len(data), 70_000):
        yield data[start : start + 70_000]
    if then:
        await then()


async def contents(blobs, blob, *span):
    return b"".join([piece async for piece in blobs.read(blob, *span)])


def rows_left(run_sql):
    tables = ("transom_chunks", "transom_reservations", "transom_records")
    return sum(int(run_sql(f"SELECT count(*) FROM {table}")) for table in tables)


def age(run_sql, seconds):
    for table in ("chunks", "reservations"):
        run_sql(f"UPDATE transom_{table} SET expires = expires - {seconds}")


async def test_any_span_is_read_on_any_worker_by_the_owner_alone(stores):
    one, other = map(blobs_in, stores)
    for size in (0, 1, CHUNK_BYTES, len(DATA)):
        for data in (DATA[:size], stream(DATA[:size])):
            written = await one.write("ann", data, 60, {"type": "text/csv"})
            blob = await other.open("ann", written.id)
            assert (blob.size, blob.meta) == (size, {"type": "text/csv"})
            assert await contents(other, blob) == DATA[:size]
    for start, end in ((5, 9), (CHUNK_BYTES - 1, CHUNK_BYTES + 1), (CHUNK_BYTES, 2**40), (9, 9)):
        assert await contents(other, blob, start, end) == DATA[start:end]
    assert await other.open("bob", blob.id) is None
    await other.delete("bob", blob.id)
    assert await other.open("ann", blob.id) == blob


async def test_chunks_are_encrypted_and_cannot_change_places(store, run_sql):
    blobs = blobs_in(store)
    blob = await blobs.write("ann", DATA, 60)
    assert not any(
        DATA[:16] in row[0] for row in await store.read("SELECT value FROM transom_chunks")
    )
    run_sql("DELETE FROM transom_chunks WHERE number = 0")
    run_sql("UPDATE transom_chunks SET number = 0 WHERE number = 1")
    with pytest.raises(BlobGone):
        await contents(blobs, blob, 0, 1)


async def test_what_is_cut_off_too_large_deleted_or_expired_leaves_nothing(store, run_sql):
    blobs, waiting = blobs_in(store, 10 * len(DATA)), asyncio.Event()

    async def hang():
        waiting.set()
        await asyncio.Event().wait()

    upload = asyncio.create_task(blobs.write("ann", stream(DATA, hang), 60))
    await waiting.wait()
    assert rows_left(run_sql) == 3
    upload.cancel()
    await asyncio.wait([upload])
    for data in (DATA + b"!", stream(DATA + b"!")):
        with pytest.raises(QuotaExceeded, match="stored_bytes"):
            await blobs.write("ann", data, 60)
    deleted = await blobs.write("ann", DATA, 60)
    await blobs.delete("ann", deleted.id)
    assert rows_left(run_sql) == 0
    with pytest.raises(BlobGone):
        await contents(blobs, deleted)

    for _ in range(2):  # The second fits, since the first has expired.
        expired = await blobs.write("ann", DATA, -1)
    assert await blobs.open("ann", expired.id) is None
    age(run_sql, LEASE_SECONDS)
    await store.sweep()
    assert rows_left(run_sql) == 0


async def test_workers_that_race_keep_to_a_callers_share_and_to_the_total(stores):
    workers = [blobs_in(store, 100_000) for store in stores]

    async def stored(owners):
        writes = (workers[n % 2].write(owner, bytes(2000), 60) for n, owner in enumerate(owners))
        outcomes = await asyncio.gather(*writes, return_exceptions=True)
        assert {type(outcome) for outcome in outcomes} <= {Blob, QuotaExceeded}
        return sum(isinstance(outcome, Blob) for outcome in outcomes)

    async def fill(owners):
        """Those who race for the last room may all be refused, so the rest come one by one."""
        return await stored(owners) + sum([await stored([owner]) for owner in owners[:10]])

    assert await fill(["ann"] * 20) == 5
    assert await fill([str(number) for number in range(60)]) == 45


async def test_a_reservation_grows_in_place_and_shares_the_quota(store):
    blobs = blobs_in(store, 100_000)
    for size in (2000, 9000, 9000):
        await blobs.reserve("ann", "job", size, 60)
    with pytest.raises(QuotaExceeded):
        await blobs.write("ann", bytes(2000), 60)
    await blobs.release("ann", "job")
    await blobs.write("ann", bytes(2000), 60)
    with pytest.raises(QuotaExceeded):
        await blobs.reserve("ann", "job", 9000, 60)
    with pytest.raises(QuotaExceeded):
        await blobs_in(store, 0).write("bob", b"", 60)


async def test_a_name_is_its_owners_own(store):
    blobs = blobs_in(store)
    for owner in ("ann", "bob"):
        await blobs.write(owner, owner.encode(), 60, name="first")
    assert await contents(blobs, await blobs.open("ann", "first")) == b"ann"


@pytest.mark.parametrize("way", ["write", "stream", "reserve"])
async def test_the_oldest_evictable_blobs_give_way_and_no_more_than_need_be(store, run_sql, way):
    blobs, owners = blobs_in(store, 100_000), "abcdefghij"
    names = [(owner, str(number)) for owner in owners for number in range(5)]
    for age, (owner, name) in enumerate(names):
        await blobs.write(owner, bytes(2000), 600 + 5 * age, name=name, evictable=True)

    async def take(owner, size):
        if way == "reserve":
            await blobs.reserve(owner, str(size), size, 60)
        else:
            await blobs.write(owner, bytes(size) if way == "write" else stream(bytes(size)), 60)

    async def evicted():
        return [owner + name for owner, name in names if not await blobs.open(owner, name)]

    with pytest.raises(QuotaExceeded):
        await blobs.write("new", bytes(2000), 60, evictable=True)
    await take("j", 4000)
    assert await evicted() == ["j0", "j1"]
    await take("new", 5000)
    assert await evicted() == ["a0", "a1", "a2", "j0", "j1"]
    chunks = int(run_sql("SELECT count(*) FROM transom_chunks"))
    assert chunks == (45 if way == "reserve" else 47)


async def test_nothing_is_evicted_for_what_would_not_fit_even_then(store):
    blobs = blobs_in(store, 100_000)
    await blobs.reserve("ann", "job", 6000, 60)
    snapshot = await blobs.write("ann", bytes(3000), 60, evictable=True)
    with pytest.raises(QuotaExceeded):
        await blobs.write("ann", bytes(5000), 60)
    assert await blobs.open("ann", snapshot.id)


async def test_a_blob_that_is_evicted_while_it_is_written_is_never_opened(store, run_sql):
    blobs = blobs_in(store, 10 * len(DATA))
    data = stream(DATA, lambda: blobs.reserve("ann", "job", 2000, 60))
    with pytest.raises(StoreUnavailable):
        await blobs.write("ann", data, 60, size=len(DATA), evictable=True)
    await blobs.release("ann", "job")
    assert rows_left(run_sql) == 0


async def test_reservations_that_race_and_are_refused_change_nothing(stores, run_sql):
    workers = [blobs_in(store, 100_000) for store in stores]
    for turn in range(10):
        owner = str(turn)
        for name in "ab":
            await workers[0].reserve(owner, name, 1500, 60)
        asked = (workers[n % 2].reserve(owner, name, 5000, 60) for n, name in enumerate("abcd"))
        outcomes = await asyncio.gather(*asked, return_exceptions=True)
        before = (1500, 1500, 0, 0)
        held = sum(old if refusal else 5000 for old, refusal in zip(before, outcomes, strict=True))
        assert run_sql("SELECT sum(size) FROM transom_reservations") == str(held)
        run_sql("DELETE FROM transom_reservations")


async def test_a_slow_write_renews_its_lease(store, monkeypatch):
    async def stall():
        await asyncio.sleep(2.5)
        await store.sweep()
        with pytest.raises(QuotaExceeded):
            await blobs.reserve("ann", "job", len(DATA), 60)

    monkeypatch.setattr("transom.store.blobs.LEASE_SECONDS", 2)
    blobs = blobs_in(store, 15 * len(DATA))
    assert await contents(blobs, await blobs.write("ann", stream(DATA, stall), 60)) == DATA


@pytest.mark.parametrize("is_deleted", [False, True], ids=["left", "deleted"])
async def test_what_an_outage_cuts_short_lasts_for_one_lease(store, run_sql, is_deleted):
    blobs = blobs_in(store)
    with pytest.raises(StoreUnavailable):
        await blobs.write("ann", stream(DATA, store.close), 86_400, name="answer")
    await store.open()
    assert rows_left(run_sql) == 3
    if is_deleted:
        await blobs.delete("ann", "answer")
    else:
        age(run_sql, LEASE_SECONDS)
        await store.sweep()
    assert rows_left(run_sql) == 0
