"""The five checks of a walk, by cursor, in a script and in a Python tool."""

from urllib.parse import urlencode

import pytest

from support.documents import document
from support.operations import SECRET, pages, parameter, problem_of, server_for
from support.recorder import Reply
from transom import Context, Page, Problem
from transom.testing import Client

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
OFFSET, PAGE = {"offset": INTEGER, "limit": INTEGER}, {"page": INTEGER, "limit": INTEGER}
ROWS = [{"id": number} for number in range(1, 26)]


def spec(parameters):
    listed = [parameter(name, schema=kind) for name, kind in parameters.items()]
    remove = {"operationId": "remove", "parameters": [parameter("id", "path", INTEGER)]}
    return document(
        {
            "/rows": {
                "get": {"operationId": "op", "parameters": listed},
                "patch": {"operationId": "mark"},
            },
            "/rows/{id}": {"delete": remove},
        }
    )


@pytest.fixture
def serving(api, upstream):
    """`answer` takes the query, with its numbers as numbers, and gives a body or a `Reply`."""

    def start(parameters, answer, **tools):
        def reply(request):
            query = {k: int(v) if v.isdecimal() else v for k, v in request.query}
            found = {} if request.method == "DELETE" else answer(**query)
            return found if isinstance(found, Reply) else Reply(found)

        upstream.reply = reply
        return api(spec(parameters), tools={"scripts": True} | tools)

    return start


def run(client, code):
    return client.call("run_script", code=code)


def items(client, **arguments):
    return run(client, f"await items('op', {arguments})").data["result"]


def refusal(client, **arguments):
    detail = problem_of(client, "run_script", code=f"await items('op', {arguments})").detail
    assert "paging_incomplete" in detail
    return detail


def walk(client, key="data", **arguments):
    answers = pages([client], "op", **arguments)
    return [row for answer in answers for row in answer.data[key]], answers[-1].pagination


# The same question


@pytest.mark.parametrize("kept", [{}, {"state": ""}, {"tag": "b"}])
def test_a_link_gets_back_the_filters_that_it_has_lost(api, upstream, kept):
    def reply(request):
        page = int(dict(request.query).get("page", 1))
        link = f"/rows?{urlencode(kept | {'page': 2})}" if page == 1 else None
        return Reply({"data": [{"id": page}], "next_page_url": link})

    upstream.reply = reply
    client = api(spec(PAGE | {"state": STRING, "tag": {"type": "array"}}))
    walk(client, state="old", tag=["a", "b"], limit=1)
    wanted = [("limit", "1"), ("page", "2"), ("state", "old"), ("tag", "a"), ("tag", "b")]
    assert sorted(upstream.requests[1].query) == wanted


@pytest.mark.parametrize("name", ["before", "after", "from", "start"])
@pytest.mark.parametrize("schema", [STRING, STRING | {"format": "date"}])
def test_a_filter_that_is_named_like_a_position_is_kept_too(serving, upstream, name, schema):
    def logs(page=1, **_):
        return {"data": [{"id": page}], "next_page_url": "/rows?page=2" if page == 1 else None}

    items(serving({name: schema}, logs), **{name: "2024-01-15"})
    assert dict(upstream.requests[1].query) == {name: "2024-01-15", "page": "2"}


def test_a_script_that_deletes_what_a_filter_finds_deletes_nothing_else(serving, upstream):
    def users(page=1, state=None):
        found = [row for row in ROWS if not state or row["id"] % 2]
        link = f"/rows?page={page + 1}" if found[3 * page :] else None
        return {"data": found[3 * page - 3 :][:3], "next_page_url": link}

    code = "for row in await items('op', {'state': 'old'}):\n await call('remove', row)"
    serving({"state": STRING}, users).call("run_write_script", code=code, operations=["remove"])
    deleted = [request.path for request in upstream.requests if request.method == "DELETE"]
    assert deleted == [f"/rows/{number}" for number in range(1, 26, 2)]


@pytest.mark.parametrize("fixed", [False, True])
def test_a_token_that_allows_no_filter_beside_it_is_followed_as_given(serving, fixed):
    def orders(state=None, page_info=None):
        if page_info:
            return Reply({}, 400) if state else {"data": ROWS[10:]}
        return Reply({"data": ROWS[:10]}, headers={"Link": "</rows?page_info=abc>; rel=next"})

    override = {"op": {"fixed": {"state": "any"}}} if fixed else {}
    client = serving({"state": STRING}, orders, override=override)
    assert items(client, **{} if fixed else {"state": "any"}) == ROWS


def test_a_page_number_is_never_asked_for_without_the_filter(serving):
    def rows(state=None, page=1):
        return Reply({}, 400) if state and page > 1 else {"data": ROWS[:3], "next": "/rows?page=2"}

    assert "Page 2 gave upstream_error" in refusal(serving({"state": STRING}, rows), state="old")


def test_a_templated_link_is_expanded(serving):
    def persons(page=0, size=20):
        link = {"next": {"href": f"/rows?page={page + 1}&size={size}{{&sort}}", "templated": True}}
        return {
            "data": ROWS[page * size :][:size],
            "_links": link if ROWS[(page + 1) * size :] else {},
        }

    assert items(serving({"size": INTEGER}, persons), size=5) == ROWS


@pytest.mark.parametrize("total", [25, 4])
def test_a_link_beside_the_operation_must_lead_to_the_same_list(api, upstream, total):
    first = {"totalSize": 25, "nextRecordsUrl": "/query/01g-10", "records": ROWS[:10]}
    later = {"totalSize": total, "done": True, "records": ROWS[10:]}
    upstream.reply = lambda request: Reply(first if request.path == "/rows" else later)
    client = api(spec({}))
    cursor = client.call("op").pagination["nextCursor"]
    if total == 25:
        assert client.call("op", pageCursor=cursor).data == later
    else:
        assert problem_of(client, pageCursor=cursor).code == "paging_incomplete"


# Each item once


def tied(rows, most=10):
    """Its second page has rows of the first, in place of others."""

    def answer(offset=0, limit=10):
        page = rows[offset:][: min(limit, most)]
        return {"data": [*page[:3], rows[1], rows[4], *page[5:]] if offset == 10 else page}

    return answer


@pytest.mark.parametrize("key", ["id", "dag_id"])
def test_a_repeat_means_that_another_item_is_missing(serving, key):
    client = serving(OFFSET, tied([{key: number, "n": 1} for number in range(25)]))
    assert "Sort on a unique field" in refusal(client, selectFields=["n"])
    _, last = walk(client, selectFields=["n"])
    assert (last["hasMore"], "may be missing" in last["note"]) == (None, True)


@pytest.mark.parametrize("key", ["sid", "user_id", "key"])
def test_a_repeat_is_seen_though_its_content_differs(serving, upstream, key):
    def signed(**query):
        rows = tied([{key: number} for number in range(25)])(**query)["data"]
        return {"data": [row | {"url": f"/file?sig={len(upstream.requests)}"} for row in rows]}

    refusal(serving(OFFSET, signed))


def test_pages_that_never_bring_anything_end_in_a_doubt(serving):
    feed = serving({"cursor": INTEGER}, lambda cursor=0: {"data": [], "next_cursor": cursor + 1})
    assert "nothing new" in refusal(feed)


def test_the_pages_of_a_walk_may_reach_different_servers(connect, upstream, store_url):
    upstream.reply = lambda request: Reply(tied(ROWS)(int(dict(request.query).get("offset", 0))))
    server = {"store": store_url, "secret": SECRET}
    clients = [connect(server_for(spec(OFFSET), upstream.url, server=server)) for _ in range(2)]
    assert pages(clients, "op")[-1].pagination["hasMore"] is None


def test_a_server_that_did_not_give_the_first_page_sees_that_it_has_changed(serving):
    rows = list(ROWS)
    one, other = (
        serving(OFFSET, lambda offset=0: {"data": rows[offset:][:10], "total": 25})
        for _ in range(2)
    )
    cursor = one.call("op").pagination["nextCursor"]
    rows[9], rows[10] = rows[10], rows[9]
    assert "first page changed" in walk(other, pageCursor=cursor)[1]["note"]


def test_one_larger_page_mends_an_order_that_is_not_stable(serving):
    assert items(serving(OFFSET, tied(ROWS, most=100))) == ROWS


def test_partial_accepts_what_was_read_and_the_answer_says_so(serving, upstream):
    answer = run(serving(OFFSET, tied(ROWS)), "len(await items('op', {}, partial=True))")
    server = server_for(spec(OFFSET), upstream.url)

    @server.tool(effect="read")
    async def count(context: Context, partial: bool) -> int:
        """Counts."""
        return len([row async for row in context.items("op", partial=partial)])

    with Client(server) as client:
        counted = client.call("count", partial=True)
        assert problem_of(client, "count", partial=False).code == "paging_incomplete"
    assert answer.data["result"] == counted.data == 25
    assert answer.meta["note"] == counted.meta["note"]
    assert "2 of the items of page 2 came before" in answer.meta["note"]


def test_items_at_an_inclusive_position_come_once(serving):
    rows = [row | {"changed": 1000 + row["id"] // 2} for row in ROWS]

    def export(since=0):
        page = [row for row in rows if row["changed"] >= since][:6]
        link = f"/rows?since={page[-1]['changed']}"
        return {"data": page, "next_page": link, "end_of_stream": page[-1] is rows[-1]}

    client = serving({"since": INTEGER}, export)
    assert items(client) == walk(client)[0] == rows


def test_an_inclusive_position_that_cannot_pass_a_page_of_ties_is_a_doubt(serving):
    page = [row | {"changed": 1000} for row in ROWS[:6]]
    refusal(serving({"since": INTEGER}, lambda since=0: {"data": page, "next": "/rows?since=1000"}))


def test_equal_items_with_no_ids_are_no_repeats(serving):
    rows = [{"action": "create"}] * 350 + [{"action": "update"}] * 5
    client = serving(OFFSET, lambda offset=0, limit=100: {"data": rows[offset:][: min(limit, 100)]})
    assert items(client) == walk(client)[0] == rows


def test_items_with_no_ids_are_read_twice_to_see_an_order_that_is_not_stable(serving):
    def amounts(offset=0, limit=10):
        rows = [1, 1, 2, 2, 3, 3] * 5
        return {"data": (sorted(rows) if offset == 10 else rows)[offset:][: min(limit, 20)]}

    assert "two readings of it differ" in refusal(serving(OFFSET, amounts), limit=10)


def from_page_zero(rows):
    return lambda page=0, limit=10: {"data": rows[page * min(limit, 10) :][: min(limit, 10)]}


@pytest.mark.parametrize("accounts", [1, 5])
def test_rows_that_share_a_reference_are_not_taken_for_the_first_page_again(serving, accounts):
    rows = [{"account_id": number % accounts, "cents": number} for number in range(35)]
    client = serving(PAGE, from_page_zero(rows))
    assert items(client, limit=10) == walk(client, limit=10)[0] == rows


def test_nor_is_a_page_whose_rows_have_the_labels_of_the_first(serving):
    rows = [{"state_code": number % 10, "day": number // 10} for number in range(20)]
    assert "They have no ids" in refusal(serving(PAGE, from_page_zero(rows)), limit=10)


def test_two_readings_agree_wherever_their_pages_break(serving):
    rows = [{"user_id": number % 7, "at": number} for number in (0, *range(24))]
    client = serving(OFFSET, lambda offset=0, limit=10: {"data": rows[offset:][: min(limit, 10)]})
    assert items(client) == rows


def test_a_link_that_steps_over_a_capped_page_is_a_doubt(serving):
    def answer(page=1, limit=10):
        rows = ROWS[(page - 1) * limit :][: min(limit, 10)]
        link = {"Link": f'</rows?limit={limit}&page={page + 1}>; rel="next"'} if rows else {}
        return Reply(rows, headers=link)

    assert "skips items in pages of over 10" in refusal(serving(PAGE, answer), limit=500)


def test_a_functions_own_pages_are_checked_too(upstream):
    server = server_for(spec({}), upstream.url, tools={"scripts": True})

    @server.tool(effect="read")
    def own(context: Context) -> Page[dict]:
        """Lists."""
        return Page(ROWS[1:3]) if context.cursor else Page(ROWS[:2], "more")

    with Client(server) as client:
        assert "came before" in problem_of(client, "run_script", code="await items('own')").detail


# The count


def test_the_total_is_that_of_the_items_that_match(serving):
    counts = {"total_count": 50, "filter_count": 25}
    client = serving(OFFSET, lambda offset=0: {"meta": counts, "data": ROWS[offset:][:10]})
    assert walk(client) == (ROWS, {"hasMore": False, "total": 25})


@pytest.mark.parametrize("has_total", [True, False])
def test_a_script_that_deletes_each_page_as_it_goes_is_told(api, upstream, has_total):
    left = list(ROWS)

    def reply(request):
        if request.method == "DELETE":
            left.remove({"id": int(request.path.rpartition("/")[2])})
            return Reply()
        page = left[int(dict(request.query).get("offset", 0)) :][:5]
        return Reply({"data": page} | ({"total": len(left)} if has_total else {}))

    upstream.reply = reply
    code = """
paged = {}
while True:
    page = await call("op", paged, full=True)
    for row in page["data"]["data"]:
        await call("remove", row)
    if "nextCursor" not in page["pagination"]:
        break
    paged = {"pageCursor": page["pagination"]["nextCursor"]}
page["pagination"]["hasMore"]
"""
    client = api(spec(OFFSET), tools={"scripts": True})
    answer = client.call("run_write_script", code=code, operations=["remove"])
    assert left
    assert answer.data["result"] is not False
    assert answer.meta["note"].startswith("op: ")


def test_a_script_that_counts_its_own_pages_between_writes_is_told(serving):
    client = serving(OFFSET, lambda offset=0, limit=10: {"data": ROWS[offset:][:limit]})
    code = """
for at in (0, 10):
    await call("op", {"offset": at, "limit": 10})
    await call("remove", {"id": at})
"""
    answer = client.call("run_write_script", code=code, operations=["remove"])
    assert "Writes were made between its pages" in answer.meta["note"]


def test_an_agent_that_deletes_between_pages_is_told(serving):
    left = list(ROWS)
    client = serving(OFFSET, lambda offset=0, limit=10: {"data": left[offset:][:limit]})
    cursor = client.call("op").pagination["nextCursor"]
    del left[2]
    _, last = walk(client, pageCursor=cursor)
    assert (last["hasMore"], "first page changed" in last["note"]) == (None, True)


# The ends


def test_pages_may_count_from_zero_whatever_the_document_says(serving):
    parameters = {"page": INTEGER | {"default": 1}}
    client = serving(parameters, lambda page=0: {"data": ROWS[page * 10 :][:10]})
    assert items(client) == walk(client)[0] == ROWS
    assert "page = 0" in refusal(client, page=1)
    assert "page = 0" in refusal(
        serving(parameters, lambda page=1: {"data": ROWS[page * 10 :][:10]})
    )


def test_a_total_of_one_short_page_is_not_the_end(serving):
    def bins(offset=0, limit=10):
        return {"data": (page := ROWS[offset:][:7]), "total": len(page)}

    assert items(serving(OFFSET, bins), limit=50) == ROWS


@pytest.mark.parametrize("style", ["offset", "page"])
def test_items_that_are_hidden_after_slicing_cost_no_others(serving, style):
    visible = [{"id": n} if n % 3 and not 10 <= n < 20 else None for n in range(40)]

    def notes(offset=0, page=1, limit=10):
        start = offset + (max(page, 1) - 1) * limit
        return {"data": list(filter(None, visible[start:][:limit])), "total": 40}

    client = serving({style: INTEGER, "limit": INTEGER}, notes)
    assert walk(client, limit=10) == (list(filter(None, visible)), {"hasMore": False})
    assert items(client, limit=10) == list(filter(None, visible))


@pytest.mark.parametrize(
    ("parameters", "rows"),
    [
        (PAGE, lambda page=1, limit=0: [] if page == 2 else ROWS[(max(page, 1) - 1) * 10 :][:10]),
        (PAGE, lambda page=1, limit=0: ROWS if page == 2 else []),
        (OFFSET, lambda offset=0, limit=0: ROWS[offset * 10 :][:10]),
    ],
    ids=["an empty page in the middle", "an empty first page", "an offset that counts pages"],
)
def test_an_empty_page_is_the_end_only_if_nothing_lies_round_it(serving, parameters, rows):
    refusal(serving(parameters, rows))


def test_a_cap_that_leaves_gaps_between_numbered_pages_is_seen(serving):
    def gappy(page=1, limit=10):
        return {"data": ROWS[(max(page, 1) - 1) * limit :][: min(limit, 10)]}

    assert "Ask for pages of 10" in refusal(serving(PAGE, gappy), limit=50)


# Nothing unexplained


@pytest.mark.parametrize(
    "last",
    [
        {"status": "error", "message": "Quota exceeded", "data": []},
        {"data": [], "notice": "Quota exceeded"},
        {"message": "Try again later"},
        {"data": [], "message": "The query could not be completed"},
        {"problems": [{"why": "busy"}]},
        Reply(b"<h1>Down</h1>", headers={"Content-Type": "text/html"}),
        Reply({}, 500),
    ],
)
def test_a_page_that_fails_is_not_the_end(serving, last):
    refusal(serving(OFFSET, lambda offset=0, limit=0: last if offset else {"data": ROWS[:10]}))


@pytest.mark.parametrize(
    "sign",
    [
        {"incomplete_results": True, "total_count": 25},
        {"timed_out": True},
        {"_shards": {"total": 5, "failed": 1}},
        {"unreachable": ["us-east1"]},
        {"meta": {"truncated": True}},
        {"omittedCount": 3},
        {"warning": "Results were truncated."},
        {"errors": [{"message": "One source is down"}]},
        {"scroll_param": "a1b2"},
        {"next_scroll_param": "a"},
        {"remaining": 13},
        {"_shards": {"failed": 19, "failures": [{"reason": "x" * 400}] * 19}},
        {"onward": "/rows?from=25"},
    ],
)
def test_a_sign_beside_the_list_is_a_doubt(serving, sign):
    client = serving({"scroll_param": STRING}, lambda: {"data": ROWS} | sign)
    pagination = client.call("op", selectFields=["id"]).pagination
    assert (pagination["hasMore"], "note" in pagination) == (None, True)
    refusal(client)


@pytest.mark.parametrize(
    "beside",
    [
        {"incomplete_results": False, "timed_out": False, "errors": [], "took": 40},
        {"_shards": {"total": 5, "skipped": 2, "failed": 0}},
        {"q": "a", "partial": True, "sort": "name", "view": "full", "timeout": 30},
        {"summary": {"failed": 3}, "filters": {"completed": False}, "range": "Sheet1!A1:B3"},
        {"object": "list", "url": "/rows?q=a", "request_id": "r4nd0m"},
    ],
)
def test_an_echo_or_a_sign_of_health_is_none(serving, beside):
    parameters = {"q": STRING, "partial": {}, "sort": STRING, "view": {"enum": ["full"]}}
    client = serving(parameters, lambda **_: {"data": ROWS[:23]} | beside)
    assert items(client, q="a", partial=True) == ROWS[:23]


def test_a_scroll_that_keeps_its_token_is_read_to_its_end(serving):
    waiting = [ROWS[:10], ROWS[10:20], ROWS[20:], []]
    client = serving({"scroll_id": STRING}, lambda **_: {"data": waiting.pop(0), "scroll_id": "s"})
    assert items(client) == ROWS


@pytest.mark.parametrize(
    "empty",
    [
        {"ok": True, "messages": [], "has_more": False, "pin_count": 0},
        {"resultSizeEstimate": 0},
        {"kind": "storage#objects"},
        {"kind": "compute#instanceList", "id": "projects/p/instances"},
        {"Name": "bucket", "KeyCount": 0, "MaxKeys": 1000, "IsTruncated": False},
        {},
        Reply(b"null", headers={"Content-Type": "application/json"}),
    ],
)
def test_an_empty_list_that_is_left_out_has_no_items(serving, empty):
    assert items(serving({"pageToken": STRING, "pageSize": INTEGER}, lambda: empty)) == []


def test_null_after_the_last_page_is_the_end(serving):
    null = Reply(b"null", headers={"Content-Type": "application/json"})
    assert items(serving(OFFSET, lambda offset=0: ROWS[offset:][:10] or null)) == ROWS


def test_unreachable_regions_are_not_the_items(serving):
    assert "us-east1" in refusal(
        serving({"pageToken": STRING}, lambda: {"unreachable": ["us-east1"]})
    )


# `call`


def test_call_raises_only_if_more_follows_than_was_asked_for(serving):
    client = serving(OFFSET, lambda offset=0, limit=10: ROWS[offset:][: min(limit, 25)])
    assert run(client, "await call('op', {'limit': 3})").data["result"] == ROWS[:3]
    assert run(client, "await call('op', {'limit': 30})").data["result"] == ROWS
    assert "paging_incomplete" in problem_of(client, "run_script", code="await call('op')").detail


def test_call_notes_a_loss_even_on_a_page_that_holds_what_was_asked_for(serving):
    client = serving(OFFSET, lambda **_: {"data": ROWS[:3], "timed_out": True})
    assert "timed_out" in run(client, "await call('op', {'limit': 3})").meta["note"]


def test_the_answer_of_a_write_is_never_an_incomplete_list(serving):
    client = serving({}, lambda: {"data": ROWS, "total_entries": 130})
    code = "await call('mark')\nawait call('remove', {'id': 1})"
    writes = client.call("run_write_script", code=code, operations=["mark", "remove"]).data[
        "writes"
    ]
    assert [write["outcome"] for write in writes] == ["ok", "ok"]


def test_a_function_that_reads_one_page_of_a_list_says_so(upstream):
    upstream.reply = Reply({"data": ROWS, "total": 130})
    server = server_for(spec({}), upstream.url)

    @server.tool(effect="read")
    async def count(context: Context) -> int:
        """Counts."""
        return len((await context.call("op"))["data"])

    with Client(server) as client:
        assert "Only its first page" in client.call("count").meta["note"]


def test_a_job_that_pauses_in_a_list_still_sees_a_repeat_after_it_resumes(serving, upstream):
    limited = [Reply({}, 429, {"RateLimit-Reset": 70})]
    client = serving(
        OFFSET,
        lambda offset=0, limit=10: limited.pop() if offset and limited else tied(ROWS)(offset),
    )
    code = "await items('op', {'limit': 10})"
    job = {"code": code, "operations": ["remove"], "idempotencyKey": "k"}
    assert problem_of(client, "run_write_script", **job).code == "job_paused"
    upstream.requests.clear()
    with pytest.raises(Problem, match="came before"):
        client.call("run_write_script", **job)
    assert upstream.requests[0].query == [("limit", "10"), ("offset", "10")]
