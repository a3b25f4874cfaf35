"""The rest of a cut answer: from a snapshot, or fetched again and checked."""

import pytest
from msgspec.structs import replace

from support.operations import SECRET, document, pages, parameter, problem_of, server_for
from support.recorder import Reply
from transom import Context, Server
from transom.answers.cursors import Cursors
from transom.testing import Client

KEPT = {"result_bytes": 1000}
NOT_KEPT = KEPT | {"stored_bytes": 0}
ITEMS = [{"id": number, "note": "é" * 50} for number in range(30)]
MANY = [{"id": n, "tags": [{"id": 1}, {"id": 2}], "note": ',{"id" é' * 9} for n in range(3000)]
TEXT = 'né "😀"\n' * 40_000
START_AGAIN = "Paging has changed. Start again with no pageCursor."
either_way = pytest.mark.parametrize("stored_bytes", [2**30, 0], ids=["kept", "fetched again"])


def read_while(client, change):
    """Every answer, with `change` called on each before the next is asked for."""
    answers = [client.call("op")]
    while cursor := answers[-1].pagination.get("nextCursor"):
        change(answers[-1].data)
        answers.append(client.call("op", pageCursor=cursor))
        assert len(answers) < 200
    assert answers[-1].pagination["hasMore"] is not True
    return answers


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_list_sorted_by_time_of_change_is_read_as_it_was(api, upstream, newest_first):
    items = [{"id": number, "note": "x" * 40} for number in range(300)]
    upstream.reply = lambda _: Reply(items)

    def edit(read):
        for item in read if newest_first else read[-1:]:
            items.remove(item)
            items.insert(0 if newest_first else len(items), item | {"note": "edited"})

    answers = read_while(api(limits={"result_bytes": 4000}), edit)
    assert [item["id"] for answer in answers for item in answer.data] == list(range(300))
    assert len(upstream.requests) == 1


def test_an_object_whose_keys_change_order_gives_each_key_once(api, upstream):
    members = {f"key{number}": "x" * 50 for number in range(60)}
    upstream.reply = lambda _: Reply(dict(list(members.items())[:: (-1) ** len(upstream.requests)]))
    answers = pages([api(limits=KEPT)], "op")
    assert sorted(key for answer in answers for key in answer.data) == sorted(members)
    unkept = api(limits=NOT_KEPT)
    cursor = unkept.call("op").pagination["nextCursor"]
    assert problem_of(unkept, pageCursor=cursor).code == "cursor_stale"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (ITEMS, [{"id": -1}, *ITEMS]),
        (ITEMS, ITEMS[1:]),
        (ITEMS, [ITEMS[0] | {"note": "edited"}, *ITEMS[1:]]),
        (ITEMS, [ITEMS[-1], *ITEMS[1:-1], ITEMS[0]]),
        (ITEMS, []),
        (ITEMS, {"state": "gone"}),
        ({"content": TEXT}, {"content": "N" + TEXT[1:]}),
        (MANY, MANY[1:]),
    ],
    ids=["came", "went", "edited", "swapped", "emptied", "reshaped", "text", "long"],
)
def test_with_no_snapshot_a_change_to_what_was_read_is_a_stale_cursor(api, upstream, before, after):
    upstream.reply = Reply(before)
    client = api(limits=NOT_KEPT)
    cursor = client.call("op").pagination["nextCursor"]
    upstream.reply = Reply(after)
    assert problem_of(client, pageCursor=cursor).code == "cursor_stale"


def test_with_no_snapshot_what_is_still_unread_may_change(api, upstream):
    upstream.reply = Reply({"took": 1, "items": ITEMS})
    client = api(limits=NOT_KEPT)
    first = client.call("op")
    read = first.data["items"]
    upstream.reply = Reply({"took": 2, "items": read + MANY})
    assert client.call("op", pageCursor=first.pagination["nextCursor"]).data["items"][0] == MANY[0]


@either_way
@pytest.mark.parametrize(
    "whole",
    [MANY, list(range(70_000)), [[item, item] for item in MANY[:1500]], TEXT],
    ids=["objects", "numbers", "lists", "text"],
)
def test_a_long_answer_is_read_whole_across_its_segments(api, upstream, stored_bytes, whole):
    upstream.reply = Reply({"name": "a", "data": {"items": whole}, "after": 1})
    answers = pages([api(limits={"stored_bytes": stored_bytes})], "op")
    parts = [answer.data["data"]["items"] for answer in answers]
    assert [one for part in parts for one in part] == list(whole)
    assert {(answer.data["name"], answer.data["after"]) for answer in answers} == {("a", 1)}
    assert len(upstream.requests) == (1 if stored_bytes else len(answers))


@either_way
def test_fields_are_selected_and_redacted_in_every_segment(api, upstream, stored_bytes):
    upstream.reply = Reply({"items": [*MANY, {"id": -1, "rare": 1, "Email": "a@example.com"}]})
    limits = {"result_bytes": 20_000, "stored_bytes": stored_bytes}
    client = api(limits=limits, tools={"redact": ["items.email"]})
    answers = pages([client], "op", selectFields=["id", "rare", "Email"])
    expected = [{"id": item["id"]} for item in MANY] + [{"id": -1, "rare": 1}]
    assert [item for answer in answers for item in answer.data["items"]] == expected
    assert [answer.meta["fieldsNotFound"] for answer in answers] == [["rare", "Email"], ["Email"]]


@either_way
def test_an_item_is_cut_and_read_on_deep_in_a_long_list(api, upstream, stored_bytes):
    upstream.reply = Reply([*MANY, {"id": -1, "body": TEXT}, {"id": -2}])
    client = api(limits={"stored_bytes": stored_bytes})
    *_, cut, last = pages([client], "op")
    assert (cut.meta["truncated"]["pointer"], last.data) == ("/3000/body", [{"id": -2}])
    rest = pages([client], "op", pageCursor=cut.meta["truncated"]["itemCursor"])
    assert "".join(item.get("body", "") for one in [cut, *rest] for item in one.data) == TEXT


def test_a_snapshot_opens_on_another_worker_and_is_stored_encrypted(connect, upstream, tmp_path):
    upstream.reply = Reply([item | {"note": "confidential" * 9} for item in ITEMS])
    store = {"store": str(tmp_path / "store.db")}
    workers = [
        connect(server_for(document(), upstream.url, server=store, limits=KEPT)) for _ in "ab"
    ]
    assert sum(len(answer.data) for answer in pages(workers, "op")) == len(ITEMS)
    assert len(upstream.requests) == 1
    assert all(b"confidential" not in file.read_bytes() for file in tmp_path.glob("store.db*"))


def test_a_cut_answer_pages_when_its_callers_share_of_the_store_is_full(api, upstream):
    upstream.reply = Reply(ITEMS)
    answers = pages([api(limits=KEPT | {"stored_bytes": 20_000})], "op")
    assert [item for answer in answers for item in answer.data] == ITEMS
    assert len(upstream.requests) == len(answers)


@pytest.mark.parametrize("outage", ["DELETE FROM transom_chunks", "DROP TABLE transom_chunks"])
def test_a_cut_answer_pages_when_the_store_fails(connect, upstream, store_url, run_sql, outage):
    upstream.reply = Reply(ITEMS)
    client = connect(server_for(document(), upstream.url, server={"store": store_url}, limits=KEPT))
    first = client.call("op")
    run_sql(outage)
    rest = pages([client], "op", pageCursor=first.pagination["nextCursor"])
    assert [item for answer in [first, *rest] for item in answer.data] == ITEMS


@pytest.mark.parametrize(
    ("data", "cursor"),
    [
        (ITEMS, "aoMb6D3SHuAoaRDZ7mx64j__WFPnAAAABg"),
        ({"content": "text " * 500}, "oQAK7J-6wbLKKqp97mx6r_6ERhBr_sUwqQAAAsA"),
    ],
    ids=["list", "text"],
)
def test_a_signed_cursor_in_a_form_that_is_not_read_is_stale(data, cursor):
    server = Server(settings={"server": {"secret": SECRET}, "limits": KEPT})

    @server.tool(effect="read")
    def op() -> object:
        """Gives everything."""
        return data

    with Client(server) as client:
        problem = problem_of(client, pageCursor=cursor)
    assert (problem.code, problem.detail) == ("cursor_stale", START_AGAIN)


TOKENS_OF_FORMAT_2 = {
    "1n1..AbCd.P2": [("page", "2")],
    "1m1.9.AbCdEfGh.O2": [("offset", "2")],
    "ca%25b.c": [("cursor", "a%b.c")],
    "C7": [("cursor", "7")],
    "qat=3": [("at", "3")],
    "u/items/more?at=3": [("at", "3")],
}


def sign_in_every_cursor(monkeypatch, token):
    issue = Cursors.issue
    monkeypatch.setattr(
        Cursors, "issue", lambda self, call, cursor: issue(self, call, replace(cursor, token=token))
    )


@pytest.mark.parametrize(("token", "query"), TOKENS_OF_FORMAT_2.items())
def test_a_page_token_that_a_paused_job_has_kept_still_opens(
    connect, upstream, monkeypatch, token, query
):
    sign_in_every_cursor(monkeypatch, token)
    upstream.reply = Reply([1])
    names = ("cursor", "limit", "offset" if "offset" in query[0] else "page")
    server = server_for(document(parameters=list(map(parameter, names))), upstream.url)

    @server.tool(effect="write", resumable=True)
    async def job(context: Context, cursor: str) -> None:
        """Reads a later page."""
        await context.call("op", {"pageCursor": cursor})

    client = connect(server)
    client.call("job", cursor=client.call("op").pagination["nextCursor"], idempotencyKey="k")
    assert query in [request.query for request in upstream.requests]


@pytest.mark.parametrize("token", ["np2.2.1.1a2b", "no2.2.1.1a2b", *TOKENS_OF_FORMAT_2])
def test_a_signed_token_in_a_form_that_is_not_read_is_stale(api, upstream, monkeypatch, token):
    upstream.reply = Reply({"items": [1], "next_cursor": "c"})
    client = api(document(parameters=list(map(parameter, ("cursor", "page", "offset")))))
    sign_in_every_cursor(monkeypatch, token)
    cursor, sent = client.call("op").pagination["nextCursor"], len(upstream.requests)
    problem = problem_of(client, pageCursor=cursor)
    assert (problem.code, problem.detail) == ("cursor_stale", START_AGAIN)
    assert len(upstream.requests) == sent
