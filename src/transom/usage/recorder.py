"""Collects finished calls and saves their counts in batches, never failing or slowing a call."""

import asyncio
import logging
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Awaitable
from contextlib import suppress
from itertools import count, groupby
from operator import attrgetter
from secrets import token_hex
from time import monotonic
from typing import NamedTuple

from msgspec import Struct

from transom.config import UsageSettings
from transom.model import Caller, CallLog, Feedback, SearchLog
from transom.model.caller import account_of, sender_of
from transom.naming import printable
from transom.store import Keyring, Store, StoreUnavailable
from transom.usage.clients import ClientNames
from transom.usage.feedback import FeedbackRecords
from transom.usage.history import RecentHistory
from transom.usage.latency import bucket_of
from transom.usage.secrets import is_made_of_words
from transom.usage.tables import (
    ASKING,
    DROPPED,
    FOUND_NOTHING,
    OTHER,
    LoggedWrite,
    UsageBatch,
    delete_older,
    hour_of,
    is_failure,
)

log = logging.getLogger("transom")

_FLUSH_SECONDS = 1
# Counting waits this long, so that other workers can first store what the same client told them.
_SETTLE_SECONDS = 0.25
_CLOSE_SECONDS = 3
_MAX_WAITING = 50_000
_BATCH_CALLS = 10_000
_FOLLOW_SECONDS = 600
_FOLLOWED = "usage.followed"
_CREDENTIALS = {"key": "key", "oauth": "grant", "passthrough": "API key", "external": "token"}
# The id of a key's caller, after any attributes.
_OWN_KEY = re.compile(r"key:([\w.@+ -]{1,80}):([0-9a-f]{16})$")
_LONG_STEP = re.compile(r"[^/]{20,}")

_texts_of = attrgetter("sender", "account", "client", "tool", "outcome", "cause")


class _Write(NamedTuple):
    """What the write log keeps beyond that of any call."""

    request: str
    caller: Caller
    record: str


class _FinishedCall(Struct, gc=False):
    """The parts of a `CallLog` that usage needs. The whole log would keep the request in memory."""

    at: float
    account: str
    sender: str
    """The caller's id, or an anonymous caller's address. Distinct texts are limited by sender."""
    client: str
    client_key: str
    tool: str
    outcome: str
    cause: str
    seconds: float | None
    """`None` if the tool did not run, since a refusal or a replay says nothing of its speed."""
    bytes_sent: int | None
    write: _Write | None
    usage: SearchLog | Feedback | None


class _CardinalityLimiter:
    """Bounds the distinct texts of one kind that callers can put in the store in an hour.

    One sender may add a quarter of `size`. Past either limit, a new text is counted as `(other)`.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._hour = 0
        self._known: set[tuple[str, str]] = set()
        self._added_by: Counter[str] = Counter()

    def admit(self, text: str, sender: str, hour: int, tool: str = "") -> str:
        if hour != self._hour:
            self._hour, self._known, self._added_by = hour, set(), Counter()
        if (tool, text) not in self._known:
            if len(self._known) >= self._size or self._added_by[sender] >= self._size // 4:
                return OTHER
            self._known.add((tool, text))
            self._added_by[sender] += 1
        return text


class _PastSearch(Struct, frozen=True):
    at: float
    id: str
    words: str
    hits: tuple[str, ...]


class UsageRecorder:
    """Queues one worker's finished calls. A background task counts and saves them each second."""

    def __init__(self, store: Store, keyring: Keyring, settings: UsageSettings) -> None:
        self._store = store
        self._settings = settings
        self.clients = ClientNames(store, keyring, shared=settings.days > 0)
        self._feedback = FeedbackRecords(store, keyring)
        self._searches = RecentHistory(store, keyring, "searches", _PastSearch, _FOLLOW_SECONDS)
        self._client_names = _CardinalityLimiter(100)
        self._pointers = _CardinalityLimiter(200)
        self._unknown_names = _CardinalityLimiter(100)
        # These have room of their own, so that busy searches cannot crowd them out.
        self._words_without_hits = _CardinalityLimiter(800)
        self._search_words = _CardinalityLimiter(800)
        self._write_numbers = count(1)
        self._waiting: list[_FinishedCall] = []
        self._dropped = 0
        self._unsaved: UsageBatch | None = None
        self._closing = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        """Saves the queued calls and stops, waiting at most `_CLOSE_SECONDS` for the store."""
        self._closing.set()
        if self._task is not None:
            await asyncio.wait([self._task], timeout=_CLOSE_SECONDS)
            self._task.cancel()
        self._searches.close()
        self.clients.close()

    def record(self, call: CallLog) -> None:
        if len(self._waiting) >= _MAX_WAITING:
            self._dropped += 1
            return
        caller, request, usage, now = (
            call.caller,
            call.request_context,
            call.usage,
            self._store.now(),
        )
        sender = sender_of(caller, request.address)
        is_write = call.wrote and not call.replay and not isinstance(usage, Feedback)
        if isinstance(usage, SearchLog):
            usage = self._remember_search(usage, sender, now)
        outcome, cause = call.outcome, call.cause
        # In search mode, an unknown name is a wrong argument of the dispatch tool.
        if call.unknown_name and (outcome == "unknown_tool" or cause == "/operation"):
            outcome = "unknown_tool"
            cause = call.unknown_name if is_made_of_words(call.unknown_name) else OTHER
        is_timed = call.ran and not call.replay and outcome not in ASKING
        self._waiting.append(
            _FinishedCall(
                now,
                account_of(caller),
                sender,
                request.client_name,
                request.client_key,
                call.tool,
                outcome,
                cause,
                call.seconds if is_timed else None,
                call.bytes_sent,
                _Write(request.request_id or "-", caller, call.record) if is_write else None,
                usage,
            )
        )

    def _remember_search(self, search: SearchLog, sender: str, now: float) -> SearchLog:
        """Returns the search cut down to what may be stored, and adds it to the shared history.

        The history lets any worker notice a later call of one of the search's hits.
        """
        words, hits = "", search.hits[:20]
        if self._settings.searches:
            words = printable(" ".join(search.words[:200].split()))
            limiter = self._search_words if hits else self._words_without_hits
            words = limiter.admit(words, sender, hour_of(now))
            self._searches.add(sender, _PastSearch(now, token_hex(8), words, hits))
        return SearchLog(words, hits)

    async def _run(self) -> None:
        delete_at = 0.0
        while True:
            if monotonic() > delete_at:
                delete_at = monotonic() + 3600
                await _attempt(delete_older(self._store, self._settings.days))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _FLUSH_SECONDS)
            is_last = self._closing.is_set()
            await _attempt(self._flush(is_last))
            if is_last:
                return

    async def _flush(self, is_last: bool) -> None:
        """Saves the queued calls in batches. A failed batch is kept for the next flush to retry."""
        ready = len(self._waiting)
        if is_last:
            await self._searches.flush()
            await self.clients.flush()
        elif ready:
            await asyncio.sleep(_SETTLE_SECONDS)
        while ready or self._unsaved:
            if self._unsaved is None:
                size = min(ready, _BATCH_CALLS)
                calls, self._waiting, ready = (
                    self._waiting[:size],
                    self._waiting[size:],
                    ready - size,
                )
                self._unsaved = await self._batch_of(calls)
            await self._unsaved.save(self._store)
            self._unsaved = None

    async def _batch_of(self, calls: list[_FinishedCall]) -> UsageBatch:
        now = hour_of(self._store.now())
        batch = UsageBatch(now)
        if self._dropped:
            log.warning("Usage lacks %d calls, which the store was too slow for", self._dropped)
            batch.count("notice", now, DROPPED, calls=self._dropped)
            self._dropped = 0
        # A failure here is ignored, since the counts matter more than these details.
        with suppress(StoreUnavailable):
            await self._name_clients(calls)
            await self._save_feedback(calls)
            if self._settings.searches:
                await self._count_followed(calls, batch)
        self._count_calls(calls, batch)
        _measure_calls(calls, batch)
        for call in calls:
            if call.write:
                batch.writes.append(self._row_of(call, call.write))
            elif isinstance(call.usage, SearchLog):
                self._count_search(hour_of(call.at), call.usage, batch)
        return batch

    def _row_of(self, call: _FinishedCall, write: _Write) -> LoggedWrite:
        return LoggedWrite(
            call.at,
            write.request,
            next(self._write_numbers),
            printable(write.caller.id[:256]),
            *self._bounded(hour_of(call.at), *_texts_of(call)),
            *_credential_of(write.caller),
            write.record,
        )

    def _count_calls(self, calls: list[_FinishedCall], batch: UsageBatch) -> None:
        alike = Counter((hour_of(call.at), _texts_of(call)) for call in calls)
        for (hour, texts), number in alike.items():
            account, client, tool, outcome, cause = self._bounded(hour, *texts)
            failures = number if is_failure(outcome) else 0
            batch.count("all", hour, calls=number, failures=failures)
            batch.count("tool", hour, tool, calls=number, failures=failures)
            batch.count("account", hour, account, calls=number, failures=failures)
            batch.count("client", hour, client, calls=number, failures=failures)
            if failures:
                batch.count("failure", hour, tool, outcome, cause, calls=number)

    def _count_search(self, hour: int, search: SearchLog, batch: UsageBatch) -> None:
        if self._settings.searches:
            batch.count("search", hour, search.words, calls=1, failures=not search.hits)
        if not search.hits:
            batch.count("notice", hour, FOUND_NOTHING, calls=1)

    def _bounded(
        self, hour: int, sender: str, account: str, client: str, tool: str, outcome: str, cause: str
    ) -> tuple[str, str, str, str, str]:
        """Returns `account`, `client`, `tool`, `outcome` and `cause` as they are stored.

        The account and outcome are cut and made printable. A new client name, argument's pointer
        or unknown tool's name becomes `(other)` past the hour's limit for `sender` or for all.
        """
        client = self._client_names.admit(client, sender, hour)
        if outcome == "unknown_tool":
            cause = self._unknown_names.admit(cause, sender, hour)
        elif cause.startswith("/"):
            cause = _LONG_STEP.sub(
                lambda step: step[0] if is_made_of_words(step[0]) else "*", cause
            )
            cause = self._pointers.admit(cause, sender, hour, tool)
        return printable(account[:256]), client, tool, printable(outcome[:64]), cause

    async def _name_clients(self, calls: list[_FinishedCall]) -> None:
        for key, theirs in _grouped(calls, "client_key").items():
            if key and (names := await self.clients.introductions(key)):
                for call in theirs:
                    if earlier := bisect_right(names, call.at, key=attrgetter("at")):
                        call.client = names[earlier - 1].name

    async def _save_feedback(self, calls: list[_FinishedCall]) -> None:
        for call in calls:
            if isinstance(call.usage, Feedback):
                seconds = self._settings.days * 86400
                await self._feedback.add(call.at, call.account, call.client, call.usage, seconds)

    async def _count_followed(self, calls: list[_FinishedCall], batch: UsageBatch) -> None:
        """Counts, once, each search whose caller went on to call one of its hits."""
        for sender, theirs in _grouped(calls, "sender").items():
            for search in await self._searches.of(sender):
                later = (call for call in theirs if 0 <= call.at - search.at < _FOLLOW_SECONDS)
                if any(call.tool in search.hits for call in later):
                    counted = await self._store.add(_FOLLOWED, search.id, b"", 2 * _FOLLOW_SECONDS)
                    batch.count(
                        "search", hour_of(search.at), search.words, followed=counted is None
                    )


def _measure_calls(calls: list[_FinishedCall], batch: UsageBatch) -> None:
    for tool, theirs in _grouped(calls, "tool").items():
        for hour, group in groupby(theirs, lambda call: hour_of(call.at)):
            buckets, sizes = Counter[int](), []
            for call in group:
                if call.seconds is not None:
                    buckets[bucket_of(call.seconds)] += 1
                if call.bytes_sent is not None:
                    sizes.append(call.bytes_sent)
            batch.measure(hour, tool, buckets, sizes)


def _credential_of(caller: Caller) -> tuple[str, str, str]:
    """Returns the kind, name and id of what `caller` signed in with.

    A vendor's own key gets no id: it may be short enough to be guessed from a digest.
    """
    kind = _CREDENTIALS.get(caller.kind, "")
    match caller.kind:
        case "key" if key := _OWN_KEY.search(caller.id):
            return kind, key[1], key[2]
        case "oauth" | "external":
            app = caller.client_name or caller.client or ""
            return kind, printable(app[:80]), printable(caller.source[:64])
    return kind, "", ""


def _grouped(calls: list[_FinishedCall], field: str) -> dict[str, list[_FinishedCall]]:
    groups = defaultdict(list)
    for call in calls:
        groups[getattr(call, field)].append(call)
    return groups


async def _attempt(work: Awaitable[None]) -> None:
    try:
        await work
    except StoreUnavailable:
        pass  # The store has logged it.
    except Exception:
        log.exception("Usage could not be saved")
