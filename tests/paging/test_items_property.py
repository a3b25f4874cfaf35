"""APIs made at random, honest and not. `items` gives exactly the list, or raises."""

import os
import random
import string
import threading
import time
from dataclasses import dataclass, field
from itertools import islice
from urllib.parse import urlencode

import pytest

from support.operations import document, parameter, server_for
from support.recorder import Recorder, Reply
from transom import Context, Problem
from transom.testing import Client

APIS = int(os.environ.get("PAGING_APIS", 600))
SEEDS = 4
MOST_REQUESTS = 400
PATIENCE = 0.05
CONVENTIONS = {
    "style": ["page", "offset", "cursor", "starting_after", "link", "token link", "time link"],
    "first": [0, 1],
    "declared_first": [None, 0, 1],
    "count": [0, 1, 4, 5, 10, 12, 23, 40, 65],
    "cap": [5, 10, 20, 1000],
    "limit": [None, None, None, 3, 5, 50],
    "maximum": [None, None, 50, 1000],
    "over_cap": ["caps"] * 5 + ["400", "500", "504", "stalls"],
    "shuffles_answers": [False, True],
    "end": ["flag", "total", "total header", "pages", "null", "silence", "404", "last page again"],
    "is_filtered": [False, True],
    "drops_filters": [False, True],
    "reader": ["streamed", "streamed", "buffered", "buffered", "script", "each", "cursor"],
}
FAULTS = {
    "reorders_ties": [False, False, True],
    "fails": [None] * 10 + ["500", "flag", "status", "page", "message", "remark", "timed out"],
    "false_total": [None] * 4 + ["of the page", "capped", "of the table"],
    "hides_after_slicing": [False] * 5 + [True],
    "has_random_names": [False, False, True],
    "counts_by_asked_size": [False, False, True],
}
CHANGES = {
    "style": ["page", "offset", "link"],
    "change": ["adds", "removes"],
    "changes_at": range(2, 14),
    "count": [23, 40, 65],
    "cap": [5, 10],
    "reader": ["streamed", "buffered", "each"],
}
SCRIPTS = {
    "script": "await items('op', {})",
    "each": "rows = []\nawait items('op', {}, each=lambda row: rows.append(row))\nrows",
}
USUAL = ("items", "id", "total", "has_more", "next_cursor", "next_url", "total_pages", "cursor")
FAILURES = {
    "500": lambda _: Reply({"message": "Down"}, 500),
    "flag": lambda _: Reply({"ok": False, "error": "busy"}),
    "status": lambda names: Reply({"status": "error", names["items"]: []}),
    "page": lambda _: Reply(b"<html>Sign in</html>", headers={"Content-Type": "text/html"}),
    "message": lambda _: Reply({"message": "Try again later"}),
    "remark": lambda names: Reply({names["items"]: [], names["remark"]: "Quota exceeded"}),
    "timed out": lambda names: Reply({names["items"]: [], f"{names['remark']}_timed_out": True}),
}


@dataclass
class Api:
    """Half of its rows are open. A page holds five unless `limit` says otherwise."""

    random: random.Random
    style: str
    first: int
    declared_first: int | None
    count: int
    cap: int
    limit: int | None
    end: str
    is_filtered: bool
    drops_filters: bool
    reader: str
    maximum: int | None
    over_cap: str
    shuffles_answers: bool
    counts_by_asked_size: bool = False
    """It caps a page, but numbers pages and tells the end as if it had not."""
    change: str | None = None
    changes_at: int = 0
    changed: float | None = None
    reorders_ties: bool = False
    fails: str | None = None
    false_total: str | None = None
    hides_after_slicing: bool = False
    has_random_names: bool = False
    requests: int = 0
    names: dict = field(default_factory=dict)
    lock: object = field(default_factory=threading.Lock)

    def __post_init__(self):
        for name in (*USUAL, "remark"):
            word = "".join(self.random.choices(string.ascii_lowercase, k=7))
            self.names[name] = word if self.has_random_names else name
        # These styles name an item, so they have neither ties nor slices.
        if self.style in ("starting_after", "time link"):
            self.reorders_ties = self.hides_after_slicing = False
        self.reorders_ties &= not self.hides_after_slicing  # A hidden row's repeat is never seen.
        if self.limit:  # The caller's own size is not transom's to mend.
            self.over_cap, self.counts_by_asked_size = "caps", False
        # Under 20, a short page that says it is the last is taken at its word.
        self.counts_by_asked_size &= self.cap >= 20 or not self.maximum

    def document(self):
        schemas = {"limit": {"type": "integer"}, "state": {"enum": ["open", "closed"]}}
        schemas["limit"] |= {"maximum": self.maximum} if self.maximum else {}
        if self.style in ("page", "offset"):
            first = {} if self.declared_first is None else {"default": self.declared_first}
            schemas[self.style] = {"type": "integer"} | first
        elif not self.style.endswith("link"):
            schemas[self.names.get(self.style, self.style)] = {"type": "string"}
        return document(parameters=[parameter(name, schema=kind) for name, kind in schemas.items()])

    @property
    def arguments(self):
        return {"limit": self.limit, "state": "open" if self.is_filtered else None}

    def numbers(self, state):
        every = range(1, 2 * self.count + 1)
        numbers = {n for n in every if n % 2 or not state}
        return sorted(numbers ^ {self.changed} if self.changed else numbers)

    def is_visible(self, number):
        return not self.hides_after_slicing or number % 3 != 0

    @property
    def expected(self):
        return list(filter(self.is_visible, self.numbers(self.is_filtered)))

    def is_whole(self, numbers):
        """A row that came or went during the walk may be there or not, but only once."""
        return [n for n in numbers if n != self.changed] == [
            n for n in self.expected if n != self.changed
        ] and numbers.count(self.changed) < 2

    def __call__(self, request):
        query = dict(request.query)
        if self.shuffles_answers:
            time.sleep(self.random.random() / 500)
        if int(query.get("limit", 5)) > self.cap and self.over_cap != "caps":
            time.sleep(2 * PATIENCE if self.over_cap == "stalls" else 0)
            return Reply(status=504 if self.over_cap == "stalls" else int(self.over_cap))
        with self.lock:
            return self.answer(query)

    def make_change(self):
        """With no total, no walk can see that a row has left a later page that it has read."""
        numbers = self.numbers(self.is_filtered)
        if self.change == "adds":
            self.changed = self.random.choice(numbers) - 0.5
        else:
            self.changed = self.random.choice(numbers if "total" in self.end else numbers[:3])

    def answer(self, query):
        names = self.names
        self.requests += 1
        if self.requests == self.changes_at:
            self.make_change()
        if self.requests > MOST_REQUESTS:
            return Reply(status=500)
        numbers, size = self.numbers(query.get("state")), min(int(query.get("limit", 5)), self.cap)
        if self.reorders_ties:
            numbers.sort(key=lambda number: (number // 16, self.random.random()))
        counted = int(query.get("limit", 5)) if self.counts_by_asked_size else size
        start = self.start(query, numbers, counted)
        if start < 0:
            return Reply({"message": "No such page"}, 400)
        if self.fails and start >= max(1, len(numbers) // 2):
            return FAILURES[self.fails](names)
        if start and start >= len(numbers) and self.end == "404":
            return Reply(status=404)
        if start >= len(numbers) and self.end == "last page again":
            start = max(0, (len(numbers) - 1) // size * size)
        sliced = numbers[start : start + size]
        rows = [{names["id"]: n, "at": 1_700_000_000 + n} for n in filter(self.is_visible, sliced)]
        has_more = start + counted < len(numbers)
        totals = {
            "of the page": len(rows),
            "capped": min(10, len(numbers)),
            "of the table": 2 * self.count,
        }
        total = totals.get(self.false_total, len(numbers))
        signs = {
            "flag": {names["has_more"]: has_more},
            "total": {names["total"]: total},
            "pages": {names["total_pages"]: -(-total // counted)},
        }
        body = {names["items"]: rows} | signs.get(self.end, {})
        if has_more or self.end == "null":
            body |= (
                self.next_page(query, start + size, size, sliced)
                if has_more
                else self.no_next_page()
            )
        return Reply(body, headers={"X-Total-Count": total} if self.end == "total header" else {})

    def start(self, query, numbers, size):
        sent = query.get(self.names["cursor"]) or query.get("token")
        if sent:
            return int(sent.removeprefix("t"))
        if self.style in ("page", "link") and "page" in query:
            return (int(query["page"]) - self.first) * size
        if "starting_after" in query:
            return sum(number <= int(query["starting_after"]) for number in numbers)
        if "since" in query:
            return sum(1_700_000_000 + number < int(query["since"]) for number in numbers)
        return int(query.get("offset", self.first)) - self.first

    def next_page(self, query, following, size, sliced):
        if self.style == "cursor":
            return {self.names["next_cursor"]: f"t{following}"}
        positions = {
            "link": {"page": following // size + self.first},
            "token link": {"token": f"t{following}"},
            "time link": {"since": 1_700_000_000 + sliced[-1]},
        }
        if self.style not in positions:
            return {}
        kept = {} if self.drops_filters else query
        return {self.names["next_url"]: f"/items?{urlencode(kept | positions[self.style])}"}

    def no_next_page(self):
        if self.style == "cursor":
            return {self.names["next_cursor"]: None}
        return {self.names["next_url"]: None} if self.style.endswith("link") else {}


def read(api, upstream):
    """The numbers of the items, or `None` if the reader was told that some may be missing."""
    upstream.reply = api
    is_script = api.reader in SCRIPTS
    limits = {} if is_script or api.over_cap != "stalls" else {"script_seconds": 6 * PATIENCE}
    server = server_for(api.document(), upstream.url, tools={"scripts": is_script}, limits=limits)

    @server.tool(effect="write" if api.reader == "buffered" else "read")
    async def whole(context: Context) -> list:
        """Reads the list."""
        return [item async for item in context.items("op", api.arguments)]

    with Client(server) as client:
        try:
            if api.reader == "cursor":
                rows = by_cursor(client, api)
            elif is_script:
                code = SCRIPTS[api.reader].format(api.arguments)
                rows = client.call("run_script", code=code).data["result"]
            else:
                rows = client.call("whole").data
        except Problem as problem:
            assert "paging_incomplete" in problem.code + problem.detail or api.fails, api
            rows = None
    assert api.requests <= MOST_REQUESTS, f"paging does not end: {api}"
    return rows and sorted(row[api.names["id"]] for row in rows)


def by_cursor(client, api):
    rows, paged = [], {}
    for _ in range(200):
        answer = client.call("op", **api.arguments, **paged)
        rows += answer.data.get(api.names["items"], []) if isinstance(answer.data, dict) else []
        if "nextCursor" not in answer.pagination:
            is_told = "note" in answer.pagination and answer.pagination["hasMore"] is not False
            is_exact = sorted(row[api.names["id"]] for row in rows) == api.expected
            return None if is_told and not is_exact else rows
        paged = {"pageCursor": answer.pagination["nextCursor"]}
    raise AssertionError(f"paging does not end: {api}")


def apis(seed, choices):
    source = random.Random(seed)
    for _ in range(APIS // SEEDS):
        drawn = {key: source.choice(some) for key, some in choices.items()}
        yield Api(random.Random(source.random()), **drawn)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_items_is_exact_or_raises(seed):
    with Recorder() as upstream:
        found = [(read(api, upstream), api) for api in apis(seed, CONVENTIONS | FAULTS)]
    assert [(numbers, api) for numbers, api in found if numbers not in (None, api.expected)] == []
    assert {numbers is None for numbers, _ in found} == {True, False}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_items_never_raises_on_an_honest_api_with_usual_names(seed):
    with Recorder() as upstream:
        found = [(read(api, upstream), api) for api in apis(seed, CONVENTIONS)]
    assert [(numbers, api) for numbers, api in found if numbers != api.expected] == []


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_list_that_changes_while_it_is_read_is_whole_or_raises(seed):
    with Recorder() as upstream:
        drawn = islice(apis(seed, CONVENTIONS | CHANGES), APIS // SEEDS // 3)
        found = [(read(api, upstream), api) for api in drawn]
    assert [(rows, api) for rows, api in found if not (rows is None or api.is_whole(rows))] == []
    assert {rows is None for rows, _ in found} == {True, False}
