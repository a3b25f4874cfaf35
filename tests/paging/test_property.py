"""APIs made at random from the conventions of real ones, each read to its end."""

import random
from dataclasses import dataclass

import pytest

from support.operations import document, parameter, server_for
from support.recorder import Recorder, Reply
from transom import Problem
from transom.testing import Client

APIS = 300
CONVENTIONS = {
    "style": ["page", "offset", "cursor", "starting_after", "link"],
    "first": [0, 1],
    "declares_first": [False, True],
    "count": [0, 1, 4, 5, 10, 12, 23],
    "cap": [1, 5, 100],
    "limit": [None, 2, 5, 50],
    "token_in": ["next", "meta", "header", "unknown"],
    "end": ["flag", "total", "total header", "pages", "null", "silence", "404", "last page again"],
    "also_declares": [None, None, "page", "offset"],
    "echoes": [False, True],
    "result_bytes": [65536, 900],
    "stored_bytes": [2**30, 0],
    "changes": [False, False, True],
}


@dataclass
class Api:
    """Five items to a page, unless `limit` says otherwise. It ignores what it `also_declares`."""

    style: str
    first: int
    declares_first: bool
    count: int
    cap: int
    limit: int | None
    token_in: str
    end: str
    also_declares: str | None
    echoes: bool
    result_bytes: int
    stored_bytes: int
    changes: bool
    """Each page's items come in another order each time, which only a cut answer can notice."""
    requests: int = 0

    @property
    def is_counted(self):
        return self.style in ("page", "offset")

    def document(self):
        schemas = {name: {"type": "integer"} for name in ("limit", self.also_declares) if name}
        if self.is_counted:
            first = {"default": self.first} if self.declares_first else {}
            schemas[self.style] = {"type": "integer"} | first
        elif self.style != "link":
            schemas[self.style] = {"type": "string"}
        return document(parameters=[parameter(name, schema=kind) for name, kind in schemas.items()])

    def __call__(self, request):
        query, self.requests = dict(request.query), self.requests + 1
        size = min(int(query.get("limit", 5)), self.cap)
        start = self.start(query.get(self.style), size)
        if start and start >= self.count and self.end == "404":
            return Reply(status=404)
        if start >= self.count and self.end == "last page again":
            start = max(0, (self.count - 1) // size * size)
        ids = list(range(self.count))[start : start + size]
        if self.changes and self.style in ("cursor", "link") and self.requests % 2:
            ids.reverse()
        body, headers = {"items": [{"id": n, "note": "x" * 150} for n in ids]}, {}
        has_more = start + size < self.count
        self.announce(body, headers, start + size if has_more else None, query)
        if self.echoes and self.is_counted:
            body[self.style] = self.first + (start // size if self.style == "page" else start)
        signs = {
            "flag": {"has_more": has_more},
            "total": {"total": self.count},
            "pages": {"total_pages": -(-self.count // size)},
        }
        headers |= {"X-Total-Count": self.count} if self.end == "total header" else {}
        return Reply(body | signs.get(self.end, {}), headers=headers)

    def start(self, sent, size):
        if sent is None:
            return 0
        if self.is_counted:
            return max(0, int(sent) - self.first) * (size if self.style == "page" else 1)
        return int(sent) + 1 if self.style == "starting_after" else int(sent.removeprefix("t"))

    def announce(self, body, headers, following, query):
        if self.style not in ("cursor", "link") or (following is None and self.end != "null"):
            return
        token = following and f"t{following}"
        if token and self.style == "link":
            token = f"/items?limit={query.get('limit', 5)}&link={token}"
        name = "next_cursor" if self.style == "cursor" else "next_url"
        if self.token_in == "header" and self.style == "link":
            headers["Link"] = f"<{token}>; rel=next" if token else "</items>; rel=first"
        elif self.token_in == "header":
            headers["X-Next-Cursor"] = token or ""
        else:
            body |= {"next": {name: token}, "meta": {"meta": {name: token}}}.get(
                self.token_in, {"resume_here": token}
            )

    def is_plain(self):
        """Whether the answers give a client all that it needs."""
        if self.changes and not self.stored_bytes:
            return False
        if self.style == "starting_after":
            return self.end == "flag"
        return self.is_counted or self.token_in != "unknown"

    def shows_it_pages(self):
        """With no parameter to see, no sign in the answer and a capped page, nobody could know."""
        signs = self.token_in != "unknown" or self.end in ("flag", "total", "total header", "pages")
        return self.style != "link" or signs or self.also_declares


def walk(client, api):
    """The ids that were read, and the last `pagination` or the problem."""
    ids, arguments = [], {"limit": api.limit}
    for _ in range(100):
        try:
            answer = client.call("op", **arguments)
        except Problem as problem:
            return ids, problem
        ids += [item["id"] for item in answer.data["items"]]
        if "nextCursor" not in answer.pagination:
            return ids, answer.pagination
        arguments["pageCursor"] = answer.pagination["nextCursor"]
    raise AssertionError(f"paging does not end: {api}")


@pytest.mark.parametrize("seed", range(4))
def test_every_walk_gives_each_item_once_or_says_that_it_may_not_have(seed):
    choose = random.Random(seed).choice
    with Recorder() as upstream:
        for _ in range(APIS // 4):
            api = upstream.reply = Api(**{key: choose(some) for key, some in CONVENTIONS.items()})
            limits = {"result_bytes": api.result_bytes, "stored_bytes": api.stored_bytes}
            with Client(server_for(api.document(), upstream.url, limits=limits)) as client:
                ids, ending = walk(client, api)
            is_whole = sorted(ids) == list(range(api.count))
            if isinstance(ending, Problem):
                assert (ending.code, api.is_plain()) == ("cursor_stale", False), api
            elif not is_whole:
                assert ending["hasMore"] is not False, (api, ids)
                assert "note" in ending or not api.shows_it_pages(), (api, ids)
                assert not api.is_plain() or set(ids) == set(range(api.count)), (api, ids)
