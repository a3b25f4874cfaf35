"""Checks a client's walk by `pageCursor`, whose pages may each reach another worker."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from transom.cache import Cache
from transom.model import Call, PageInfo, Result, RunTool
from transom.model.digests import digest
from transom.model.raw_json import items_of, json_list, part_at, replace_at
from transom.paging.checks import FIRST_PAGE_CHANGED, Walk
from transom.paging.identity import with_fingerprints
from transom.paging.tokens import PageToken
from transom.store import Keyring, Store, StoreUnavailable
from transom.store.records import Record, Records

_LIFE_SECONDS = 3600
_FIRST_PAGES = 200
_FIRST_PAGE_BYTES = 64 * 1024
_FIRST_PAGE_SECONDS = 600
_MOST_ITEMS = 50_000
# Reads go on while the store is down. The checks that a cursor itself carries still hold then.
_STORE_SECONDS = 1


class _WalkRecord(Record, frozen=True):
    """A walk up to the page that one cursor asks for."""

    walk: Walk
    previous: str
    """The key of the record for the cursor before, which is kept until this one is used."""


class CursorWalks:
    """Keeps the `Walk` of each list that a client pages through, and checks each page.

    Most first pages are never followed, so a walk is stored only from its second page on. The first
    page then comes from this worker's memory, or is read again.
    """

    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._records = Records(store, "walks", _WalkRecord, keyring)
        self._first_pages: Cache[Result] = Cache(_FIRST_PAGES)

    async def check(self, call: Call, result: Result, run: RunTool) -> Result:
        """Checks one page. An inner call only gets fingerprints, as its parent keeps the walk."""
        assert result.page is not None
        if call.parent is None and not call.page_token and _second_page(call, result.page.next):
            if len(result.data) <= _FIRST_PAGE_BYTES:
                self._first_pages.put(_key(call, result.page.next), result, _FIRST_PAGE_SECONDS)
            return result
        page = await _identified(call, result)
        if call.parent is not None:
            return replace(result, page=page)
        key = _key(call, call.page_token)
        record = await self._walk_before(call, key, page.facts.is_counted, run)
        walk = record.walk
        repeats, doubt, is_stuck = walk.check(page.facts, page.items, page.total, not page.next)
        if is_stuck:
            page = replace(page, next=None, has_more=None, incomplete=False)
        await self._save(
            call, page, _WalkRecord(walk, key if call.page_token else ""), record.previous
        )
        data, path = result.data, page.items or ()
        if repeats and (the_list := part_at(data, path)):
            kept = (item for place, item in enumerate(items_of(the_list)) if place not in repeats)
            data = replace_at(data, path, json_list(kept))
        if doubt and not page.incomplete:
            page = replace(page, has_more=page.has_more or None, note=doubt, incomplete=True)
        page = replace(page, facts=replace(page.facts, fingerprints=b""))
        return replace(result, data=data, page=page)

    async def _walk_before(
        self, call: Call, key: str, is_counted: bool, run: RunTool
    ) -> _WalkRecord:
        """The walk up to the page that `call` asks for: stored under `key`, or rebuilt from page 1.

        `is_counted` means paging by number or offset, where a changed first page is a doubt.
        """
        walk = Walk()
        if not (token := _second_page(call, call.page_token)):
            return (call.page_token and await self._load(key)) or _WalkRecord(walk, "")
        first = self._first_pages.get(key) or await run(replace(call, page_token=None))
        again = first.page and _second_page(call, first.page.next)
        if again and again.progress.start == token.progress.start:
            page = await _identified(call, first)
            walk.check(page.facts, page.items, page.total, is_last=False)
        elif is_counted:
            walk.doubt = FIRST_PAGE_CHANGED
        return _WalkRecord(walk, "")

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


def _second_page(call: Call, token: str | None) -> PageToken | None:
    """`token`, if it asks an API for the second page of a list."""
    if not (token and call.tool.kind == "operation") or call.tool.is_page_of_work(token):
        return None
    decoded = PageToken.decode(token)
    return decoded if decoded.progress.pages == 1 else None


async def _identified(call: Call, result: Result) -> PageInfo:
    page = result.page
    assert page is not None
    facts = page.facts
    if page.items is not None and (the_list := part_at(result.data, page.items)):
        await call.reservation.budget.turn(len(the_list))
        facts = with_fingerprints(facts, the_list)
    # A function's pages have no other start.
    if call.tool.kind != "operation" and not call.page_token:
        facts = replace(facts, is_first=True)
    return replace(page, facts=facts)


def _key(call: Call, token: str | None) -> str:
    return digest(call.caller.id, call.tool.name, call.tool.http.base_url, call.arguments, token)
