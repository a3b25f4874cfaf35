"""Checks a client's walk by `pageCursor`, whose pages may each reach another worker."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from transom.model import Call, PageInfo, Result
from transom.model.digests import digest
from transom.model.raw_json import items_of, json_list, part_at, replace_at
from transom.paging.checks import Walk
from transom.paging.identity import fingerprints_of
from transom.store import Keyring, Store, StoreUnavailable
from transom.store.records import Record, Records

_LIFE_SECONDS = 3600
_MOST_ITEMS = 50_000
# Reads go on while the store is down. The checks that a cursor itself carries still hold then.
_STORE_SECONDS = 1


class _WalkRecord(Record, frozen=True):
    """A walk up to the page that one cursor asks for."""

    walk: Walk
    previous: str
    """The key of the record for the cursor before, which is kept until this one is used."""


class CursorWalks:
    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._records = Records(store, "walks", _WalkRecord, keyring)

    async def check(self, call: Call, result: Result) -> Result:
        """A tool's inner call only gets its fingerprints: that tool keeps its own walk."""
        page = result.page
        assert page is not None
        the_list = None if page.items is None else part_at(result.data, page.items)
        if the_list is not None:
            await call.reservation.budget.turn(len(the_list))
            identity, fingerprints = fingerprints_of(the_list)
            facts = replace(page.facts, identity=identity, fingerprints=fingerprints)
            page = replace(page, facts=facts)
        if not (call.tool.route or call.page_token):  # A function's pages have no other start.
            page = replace(page, facts=replace(page.facts, is_first=True))
        if call.parent is not None:
            return replace(result, page=page)
        walk, key, previous = Walk(), _key(call, call.page_token), ""
        if call.page_token and (record := await self._load(key)):
            walk, previous = record.walk, record.previous
        repeats, doubt = walk.check(page.facts, page.items, page.total, page.next is None)
        await self._save(call, page, _WalkRecord(walk, key if call.page_token else ""), previous)
        data = result.data
        if repeats and the_list is not None:
            kept = (item for place, item in enumerate(items_of(the_list)) if place not in repeats)
            data = replace_at(data, page.items or (), json_list(kept))
        if doubt and not page.incomplete:
            page = replace(page, has_more=page.has_more or None, note=doubt, incomplete=True)
        page = replace(page, facts=replace(page.facts, fingerprints=b""))
        return replace(result, data=data, page=page)

    async def _load(self, key: str) -> _WalkRecord | None:
        with suppress(StoreUnavailable, TimeoutError):
            async with asyncio.timeout(_STORE_SECONDS):
                return await self._records.get(key)
        return None

    async def _save(self, call: Call, page: PageInfo, record: _WalkRecord, obsolete: str) -> None:
        if record.walk.count > _MOST_ITEMS:
            record.walk.seen.buckets.clear()
        with suppress(StoreUnavailable, TimeoutError):
            async with asyncio.timeout(_STORE_SECONDS):
                if page.next:
                    await self._records.put(_key(call, page.next), record, _LIFE_SECONDS)
                if obsolete:
                    await self._records.delete(obsolete)


def _key(call: Call, token: str | None) -> str:
    return digest(call.caller.id, call.tool.name, call.tool.upstream, call.arguments, token)
