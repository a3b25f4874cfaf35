"""Lists whose documents mislead or say nothing: every item comes, or the agent hears why not."""

import pytest

from support.operations import document, pages, parameter, problem_of, server_for
from support.recorder import Reply
from transom import Context, Problem
from transom.testing import Client

ITEMS = [{"id": number} for number in range(23)]
INTEGER = {"type": "integer"}


def taking(*names, route="GET /items", **more):
    return document(route, parameters=[parameter(name, schema=INTEGER) for name in names], **more)


def search(*names):
    schema = {"type": "object", "properties": dict.fromkeys(names, INTEGER)}
    return document(
        "POST /items", requestBody={"content": {"application/json": {"schema": schema}}}
    )


def numbers(request):
    given = request.json if request.body else dict(request.query)
    return {name: int(value) for name, value in given.items()}


def answering(answer):
    """`answer` takes the request's numbers by name, and gives a body or a `Reply`."""

    def reply(request):
        found = answer(**numbers(request))
        return found if isinstance(found, Reply) else Reply(found)

    return reply


def read(client, key=None, **arguments):
    """The items, and the last page's `pagination`."""
    answers = pages([client], "op", **arguments)
    items = [item for answer in answers for item in (answer.data[key] if key else answer.data)]
    return items, answers[-1].pagination


@pytest.fixture
def items_of(upstream):
    """What `context.items` yields in a Python tool."""

    def run(spec, arguments=None, each=lambda item: None, effect="read"):
        server = server_for(spec, upstream.url)

        @server.tool(effect=effect)
        async def job(context: Context) -> list:
            """Goes through the list."""
            return [each(item) or item async for item in context.items("op", arguments)]

        with Client(server) as client:
            return client.call("job").data

    return run


@pytest.mark.parametrize("echoes", [True, False])
def test_of_two_declared_styles_the_one_that_goes_with_limit_is_used(api, upstream, echoes):
    def either(limit=20, offset=0, page=None):
        if page is not None:
            return {"hits": ITEMS[(page - 1) * 20 : page * 20]}
        return {"hits": ITEMS[offset : offset + limit]} | ({"offset": offset} if echoes else {})

    upstream.reply = answering(either)
    assert read(api(taking("page", "offset", "limit")), "hits", limit=5)[0] == ITEMS


def test_of_two_declared_styles_the_one_that_the_api_heeds_is_used(api, upstream):
    upstream.reply = answering(lambda page=1, **_: ITEMS[(page - 1) * 10 : page * 10])
    assert read(api(taking("page", "offset", "limit"))) == (ITEMS, {"hasMore": False})


@pytest.mark.parametrize("count", [3, 5, 4])
def test_a_next_of_zero_is_an_id_while_the_total_shows_more(api, upstream, count):
    def newest_first(**given):
        ids = range(given.get("from", count - 1), -1, -1)
        return {"results": list(ids[:2]), "next": next(iter(ids[2:]), None), "total": count}

    upstream.reply = answering(newest_first)
    client = api(taking("from", "limit"))
    assert read(client, "results") == (list(range(count))[::-1], {"hasMore": False, "total": count})
    _, last = read(client, "results", **{"from": 2})
    assert last["hasMore"] is not False or count == 3


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("changes", [False, True])
def test_the_second_page_is_right_whichever_way_pages_count(api, upstream, first, changes):
    def numbered(page=first):
        seen = len(upstream.requests) if changes else 0
        return [item | {"views": seen} for item in ITEMS[(page - first) * 3 :][:3]]

    upstream.reply = answering(numbered)
    answers = pages([api(taking("page"))], "op")
    assert [item["id"] for item in answers[1].data] == [3, 4, 5]
    assert sum(len(answer.data) for answer in answers) == len(ITEMS)


@pytest.mark.parametrize("size", [1, 10])
def test_offsets_that_count_from_one_give_no_item_twice(api, upstream, size):
    upstream.reply = answering(
        lambda offset=1, limit=0: {"rows": ITEMS[:20][offset - 1 :][:size], "total_count": 20}
    )
    assert read(api(taking("offset", "limit")), "rows")[0] == ITEMS[:20]


def test_a_post_that_counts_as_a_write_says_how_to_get_the_rest(api, upstream, items_of):
    upstream.reply = answering(lambda offset=0, limit=20: ITEMS[offset : offset + limit])
    spec = search("offset", "limit")
    pagination = api(spec).call("op", body={}).pagination
    assert (pagination["hasMore"], len(upstream.requests)) == (None, 1)
    assert "body.offset = 20" in pagination["note"]
    assert 'effect = "read"' in pagination["note"]
    assert (
        "body.offset = 20"
        in api(spec, tools={"envelope": False}).call("op", body={}).blocks[0]["text"]
    )
    with pytest.raises(Problem) as raised:
        items_of(spec, {"body": {}}, effect="write")
    assert (raised.value.code, raised.value.status) == ("paging_incomplete", 502)
    assert items_of(spec, {"body": {"limit": 50}}, effect="write") == ITEMS


@pytest.mark.parametrize("path", ["/items/next", "/items"])
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_search_by_post_follows_its_link_with_the_method_that_it_takes(
    api, upstream, path, method
):
    def reply(request):
        if request.query and request.method != method:
            return Reply(status=405)
        assert bool(request.body) is (request.method == "POST")
        at = int(dict(request.query).get("at", 0))
        link = f"{upstream.url}{path}?at={at + 10}" if at + 10 < len(ITEMS) else None
        return Reply({"events": ITEMS[at : at + 10], "next_page": link})

    upstream.reply = reply
    client = api(search("limit"), tools={"override": {"op": {"effect": "read"}}})
    assert read(client, "events", body={"limit": 10}) == (ITEMS, {"hasMore": False})


def not_found_past(items, missing=None):
    def numbered(page=1, limit=10):
        found = items[(page - 1) * 10 : page * 10]
        return {"tasks": found} if found and page != missing else Reply(status=404)

    return answering(numbered)


@pytest.mark.parametrize(("count", "has_more"), [(23, False), (7, False), (20, None)])
def test_not_found_after_the_last_page_is_the_end(api, upstream, items_of, count, has_more):
    upstream.reply = not_found_past(ITEMS[:count])
    items, last = read(api(taking("page")), "tasks")
    assert (items, last["hasMore"], "note" in last) == (ITEMS[:count], has_more, has_more is None)
    assert items_of(taking("page")) == ITEMS[:count]


def test_not_found_is_no_end_in_the_middle_of_a_list_or_once_the_list_is_gone(api, upstream):
    upstream.reply = not_found_past(ITEMS, missing=2)
    client = api(taking("page", "limit"))
    cursor = client.call("op", limit=10).pagination["nextCursor"]
    assert problem_of(client, limit=10, pageCursor=cursor).code == "not_found"
    upstream.reply = Reply(status=404)
    assert problem_of(client, limit=10, pageCursor=cursor).code == "not_found"


@pytest.mark.parametrize(
    ("route", "link"),
    [
        ("/tickets", "/v1/tickets.json?at=2"),
        ("/tickets.json", "https://api.example/v1/tickets?at=2"),
        ("/chats/c1/messages", "https://api.example/v1/chats('c1')/messages?at=2"),
        ("/me/Messages", "/v1/users('7')/messages?at=2"),
        ("/tickets", "/tickets?at=2"),
        ("/tickets", "tickets?at=2"),
    ],
)
def test_a_link_that_spells_the_path_otherwise_gives_its_query(api, upstream, route, link):
    upstream.reply = answering(
        lambda at=0: {"value": ITEMS[at : at + 2], "next": None if at else link}
    )
    assert read(api(document(f"GET {route}"), base="/v1"), "value")[0] == ITEMS[:4]
    assert {request.path for request in upstream.requests} == {f"/v1{route}"}


def hydra(at=0):
    view = {"hydra:next": f"/items?at={at + 10}"} if at < 20 else {}
    return {"@id": "/items", "hydra:member": ITEMS[at : at + 10], "hydra:view": view}


def fhir(at=0):
    links = [{"relation": "self", "url": "/items"}, {"relation": "next", "url": f"?at={at + 10}"}]
    return {"id": f"b{at}", "link": links[: 1 + (at < 20)], "entry": ITEMS[at : at + 10]}


def link_list(at=0):
    links = [{"rel": "next", "href": f"/items?at={at + 10}"}] * (at < 20)
    return {"links": links, "things": ITEMS[at : at + 10]}


@pytest.mark.parametrize(
    ("style", "key"), [(hydra, "hydra:member"), (fhir, "entry"), (link_list, "things")]
)
def test_a_link_is_found_in_a_view_or_in_a_list_of_links(api, upstream, style, key):
    upstream.reply = answering(style)
    assert read(api(), key) == (ITEMS, {"hasMore": False})


@pytest.mark.parametrize(("unit", "total"), [("", "23"), ("items", "23"), ("", "*")])
def test_a_list_pages_by_the_range_header(api, upstream, unit, total):
    def reply(request):
        sent_unit, _, span = request.headers.get("Range", f"{unit}=0-9").rpartition("=")
        start, end = map(int, span.split("-"))
        found = ITEMS[start : end + 1]
        given = f"{sent_unit} {start}-{start + len(found) - 1}/{total}".strip()
        assert sent_unit == unit
        return Reply(found, 206, {"Content-Range": given}) if found else Reply(status=416)

    upstream.reply = reply
    items, last = read(api())
    assert (items, last["hasMore"]) == (ITEMS, False)


def test_a_tool_that_writes_reads_every_page_before_it_changes_the_list(upstream, items_of):
    still_open = [{"id": number} for number in range(100)]
    upstream.reply = answering(lambda offset=0: still_open[offset : offset + 10])
    closed = items_of(taking("offset", "limit"), each=still_open.remove, effect="write")
    assert (len(closed), still_open) == (100, [])


@pytest.mark.parametrize(
    ("reply", "arguments"),
    [
        (Reply({"items": ITEMS, "has_more": True}), {}),
        (Reply(ITEMS, headers={"X-Total-Count": 99}), {}),
        (Reply({"items": ITEMS, "next": None, "total_count": 99}), {}),
        (Reply({"items": ITEMS, "nextForwardToken": "a"}), {}),
        (Reply(ITEMS), {"limit": 23}),
    ],
)
def test_a_sign_of_more_that_cannot_be_fetched_is_a_note_or_stops_a_tool(
    api, upstream, items_of, reply, arguments
):
    upstream.reply = reply
    pagination = api(taking("limit")).call("op", **arguments).pagination
    assert pagination["hasMore"] is not False
    assert "limit" in pagination["note"]
    done = []
    with pytest.raises(Problem) as raised:
        items_of(taking("limit"), arguments, done.append, "write")
    assert (raised.value.code, done) == ("paging_incomplete", [])


@pytest.mark.parametrize("count", [3, 50])
def test_a_map_that_may_be_paged_gets_a_note(api, upstream, count):
    upstream.reply = Reply({f"/route{number}": {"target": "a"} for number in range(count)})
    assert "offset" in api(taking("offset", "limit")).call("op").pagination["note"]


def test_a_total_that_changes_gives_a_note(api, upstream):
    def shrinking(offset=0):
        left = ITEMS[1:] if offset else ITEMS
        return {"items": left[offset : offset + 10], "total": len(left)}

    upstream.reply = answering(shrinking)
    assert "changed from 23 to 22" in read(api(taking("offset", "limit")), "items")[1]["note"]


@pytest.mark.parametrize(
    "signs",
    [
        lambda offset, count: {"has_more": False, "next_offset": offset + 10 if count else None},
        lambda offset, count: {"has_more": False, "total_count": 23},
        lambda offset, count: {"next": None, "total_count": 23},
        lambda offset, count: {"total": count},
        lambda offset, count: {"total": max(0, 23 - offset)},
    ],
    ids=["flag and token", "flag and total", "link and total", "page's total", "total left"],
)
def test_where_signs_conflict_more_wins(api, upstream, signs):
    def listed(offset=0, limit=10):
        found = ITEMS[offset : offset + limit]
        return {"items": found} | signs(offset, len(found))

    upstream.reply = answering(listed)
    assert read(api(taking("offset", "limit")), "items", limit=10)[0] == ITEMS


def test_a_full_page_beats_the_documents_promise_of_a_link(api, upstream):
    upstream.reply = answering(lambda page=1, limit=10: ITEMS[(page - 1) * limit : page * limit])
    responses = {"200": {"description": "", "headers": {"Link": {"schema": {}}}}}
    assert read(api(taking("page", "limit", responses=responses)), limit=10)[0] == ITEMS
