"""What paging never does: claim an end it cannot see, or follow a link wherever it leads."""

from unittest.mock import ANY

import pytest

from support.operations import document, pages, parameter
from support.recorder import Recorder, Reply
from transom import Caller, Problem

ITEMS = [{"id": 1}, {"id": 2}]


def linking_to(link):
    return lambda received: (
        Reply(ITEMS, headers={"Link": f"<{link}>; rel=next"})
        if received.path.endswith("/items") and "page=2" not in received.raw_query
        else Reply([{"id": 3}])
    )


@pytest.mark.parametrize(
    ("reply", "pagination"),
    [
        (Reply(ITEMS), {"hasMore": None}),
        (Reply({"data": ITEMS}), {"hasMore": None}),
        (Reply({"count": 2, "items": ITEMS}), {"hasMore": None}),
        (Reply(ITEMS, headers={"Link": '</a.zip>; rel="immutable"'}), {"hasMore": None}),
        (Reply({"items": ITEMS, "cursor": None}), {"hasMore": None}),
        (Reply({"items": ITEMS, "has_more": True}), {"hasMore": True, "note": ANY}),
        (Reply({"items": ITEMS, "next_cursor": "abc"}), {"hasMore": True, "note": ANY}),
        (Reply({"items": ITEMS, "next": None, "has_more": True}), {"hasMore": True, "note": ANY}),
        (Reply(ITEMS, headers={"X-Total-Count": 9}), {"hasMore": True, "total": 9, "note": ANY}),
        (Reply(ITEMS, headers={"X-Total-Count": 2}), {"hasMore": False, "total": 2}),
        (Reply({"items": ITEMS, "next": None}), {"hasMore": False}),
        (Reply({"items": ITEMS, "total": 1999}), {"hasMore": None}),
        (Reply({"items": ITEMS, "total": 2}), {"hasMore": False, "total": 2}),
        (Reply({"pins": [], "messages": ITEMS, "totalCount": 2}), {"hasMore": False, "total": 2}),
        (Reply([]), {"hasMore": False}),
    ],
)
def test_has_more_says_only_what_the_answer_shows(api, upstream, reply, pagination):
    upstream.reply = reply
    assert api().call("op").pagination == pagination


@pytest.mark.parametrize(
    "record",
    [
        {"id": 7, "labels": ITEMS, "next": None},
        {"id": 7, "items": ITEMS, "total": 1999},
        {"name": "a", "tags": ["x"], "total": 5},
        {"data": {"id": 7, "items": ITEMS}, "messages": []},
    ],
)
def test_a_record_that_holds_a_list_is_no_page(api, upstream, record):
    upstream.reply = Reply(record, headers={"Link": '</about>; rel="describedby"'})
    assert api().call("op").pagination == {}


def test_an_empty_page_with_a_token_is_not_the_end(api, upstream):
    answers = {
        None: {"items": [], "nextPageToken": "t"},
        "t": {"items": ITEMS, "nextPageToken": "u"},
    }
    upstream.reply = lambda received: Reply(answers.get(dict(received.query).get("pageToken"), {}))
    found = pages([api(document(parameters=[parameter("pageToken")]))], "op")
    assert [answer.data.get("items") for answer in found] == [[], ITEMS, None]
    assert found[-1].pagination == {"hasMore": False}


def test_an_error_that_comes_as_a_success_is_not_the_end(api, upstream):
    upstream.reply = lambda received: Reply(
        {"ok": False, "error": "busy"} if received.query else {"items": ITEMS, "next_cursor": "c"}
    )
    with pytest.raises(Problem) as raised:
        pages([api(document(parameters=[parameter("cursor")]))], "op")
    assert raised.value.extra["upstream"] == {"ok": False, "error": "busy"}


@pytest.mark.parametrize(("declared", "has_more"), [({}, True), ({"Link": {"schema": {}}}, False)])
def test_no_link_is_the_end_only_where_the_document_promises_one(api, upstream, declared, has_more):
    upstream.reply = Reply(ITEMS)
    responses = {"200": {"description": "", "headers": declared}}
    client = api(document(parameters=[parameter("page")], responses=responses))
    assert client.call("op").pagination["hasMore"] is has_more


@pytest.mark.parametrize(("name", "kind"), [("start", "integer"), ("offset", "string")])
def test_a_parameter_that_may_be_a_time_or_a_token_is_not_counted(api, upstream, name, kind):
    upstream.reply = Reply({"records": ITEMS})
    schema = {"type": "object", "properties": {name: {"type": kind}}}
    responses = {"200": {"description": "", "content": {"application/json": {"schema": schema}}}}
    parameters = [parameter(name, schema={"type": kind}), parameter("limit")]
    client = api(document(parameters=parameters, responses=responses))
    assert client.call("op").pagination == {"hasMore": None, "note": ANY}


def test_a_comma_or_a_relation_inside_quotes_does_not_mislead(api, upstream):
    link = '</items?p=1>; title="a, <b>; rel=next"; rel=prev, </items?p=3,4>; REL="last next"'
    upstream.reply = lambda received: Reply(ITEMS, headers={} if received.query else {"Link": link})
    pages([api()], "op")
    assert upstream.requests[1].query == [("p", "3,4")]


def test_a_token_that_comes_back_unchanged_ends_paging(api, upstream):
    upstream.reply = Reply({"events": [], "nextToken": "same"})
    found = pages([api(document(parameters=[parameter("nextToken")]))], "op")
    assert [answer.pagination["hasMore"] for answer in found] == [True, None]


def test_a_link_to_another_origin_pages_on_against_the_configured_upstream(api, upstream):
    with Recorder() as elsewhere:
        upstream.reply = linking_to(f"{elsewhere.url}/items?page=2")
        client = api(upstream={"headers": {"Authorization": "Bearer service-token"}})
        assert [answer.data for answer in pages([client], "op")] == [ITEMS, [{"id": 3}]]
    assert elsewhere.requests == []
    assert upstream.requests[1].headers["Authorization"] == "Bearer service-token"


def test_a_link_header_may_name_another_path_of_the_api(api, upstream):
    upstream.reply = linking_to("/v1/collections/17?page=2")
    pages([api(base="/v1")], "op")
    assert (upstream.requests[1].path, upstream.requests[1].query) == (
        "/v1/collections/17",
        [("page", "2")],
    )


@pytest.mark.parametrize("link", ["/admin?page=2", "/v1/%2e%2e/admin", "/v1/../admin", "/v1x/a"])
def test_a_link_out_of_the_api_is_not_followed(api, upstream, link):
    upstream.reply = linking_to(link)
    assert api(base="/v1").call("op").pagination == {"hasMore": True, "note": ANY}


def test_a_link_in_a_body_cannot_lead_to_another_operation(api, upstream):
    upstream.reply = Reply({"items": ITEMS, "next": "/v1/secrets?page=2"})
    assert api(base="/v1").call("op").pagination == {"hasMore": True, "note": ANY}


def test_a_link_gets_the_filters_that_it_lacks_and_changes_no_fixed_one(api, upstream):
    upstream.reply = linking_to("/items?page=2&sort=long-enough-to-keep&account=other")
    spec = document(parameters=[parameter(name) for name in ("account", "state", "sort")])
    client = api(spec, tools={"override": {"op": {"fixed": {"account": "{caller.account}"}}}})
    alice = client.signed_in(Caller("a", "alice"))
    pages([alice], "op", state="open", sort="long-enough-to-keep")
    sent = dict(upstream.requests[1].query)
    assert sent == {"account": "alice", "state": "open", "sort": "long-enough-to-keep", "page": "2"}


def test_a_cursor_holds_only_what_the_link_changes_and_no_key(api, upstream):
    words = "a long search " * 20
    upstream.reply = lambda received: Reply(
        ITEMS, headers={"Link": f"</items?{received.raw_query}&page=2>; rel=next"}
    )
    client = api(document(parameters=[parameter("q")]), upstream={"query": {"key": "k3y"}})
    cursor = client.call("op", q=words).pagination["nextCursor"]
    assert len(cursor) < 48
    client.call("op", q=words, pageCursor=cursor)
    assert sorted(upstream.requests[1].query) == [("key", "k3y"), ("page", "2"), ("q", words)]


def test_a_hidden_paging_parameter_still_pages(api, upstream):
    upstream.reply = lambda received: Reply(
        {"items": ITEMS, "next_cursor": None if received.query else "c"}
    )
    pages([api(document(parameters=[parameter("cursor")]), tools={"hide": ["cursor"]})], "op")
    assert [received.query for received in upstream.requests] == [[], [("cursor", "c")]]


def test_text_pages_by_its_link_header(api, upstream):
    upstream.reply = lambda received: Reply(
        f"row{received.raw_query}\n".encode(),
        headers={"Content-Type": "text/csv"}
        | ({} if received.query else {"Link": "<?p=2>; rel=next"}),
    )
    assert [answer.data for answer in pages([api()], "op")] == ["row\n", "rowp=2\n"]


def test_a_write_never_offers_the_upstreams_next_page(api, upstream):
    upstream.reply = linking_to("/items?page=2")
    assert api(document("DELETE /items")).call("op").pagination == {"hasMore": True, "note": ANY}


def test_a_token_that_the_api_has_let_expire_is_a_stale_cursor(api, upstream):
    upstream.reply = linking_to("/items?page=2")
    client = api()
    cursor = client.call("op").pagination["nextCursor"]
    upstream.reply = Reply(status=410)
    with pytest.raises(Problem) as stale:
        client.call("op", pageCursor=cursor)
    assert stale.value.code == "cursor_stale"
