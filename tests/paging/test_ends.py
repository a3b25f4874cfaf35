"""Answers that look like the end of a list and are not, or are and do not look it."""

import pytest

from support.operations import document, pages, parameter, server_for
from support.recorder import Reply
from transom import Context
from transom.testing import Client

ITEMS = [{"id": number} for number in range(22, -1, -1)]
INTEGER, STRING = {"type": "integer"}, {"type": "string"}
OFFSET = {"offset": INTEGER, "limit": INTEGER}


def window(start):
    start = int(start)
    return ITEMS[start : start + 10], start + 10 if start + 10 < len(ITEMS) else None


def beside(signs, name="offset"):
    """A list by offset. `signs` takes a page's items and the next offset."""

    def answer(query):
        items, following = window(query.get(name, 0))
        return {"things": items} | signs(items, following)

    return answer


def empty_in_the_middle(name):
    def answer(query):
        token = query.get(name, "at0")
        if token.startswith("gap"):
            return {"things": [], name: "at10" if token == "gap2" else "gap2"}
        items, following = window(token[2:])
        onward = "gap1" if following == 10 else f"at{following}"
        return {"things": items} | ({name: onward} if following else {})

    return answer


def linked_with_the_pages_total(query):
    items, following = window(query.get("at", 0))
    link = {"Link": f"<?at={following}>; rel=next"} if following else {}
    return Reply({"things": items}, headers={"X-Total-Count": len(items)} | link)


def down_to_zero(query):
    start = 22 - int(query.get("from", 22))
    return {"things": ITEMS[start : start + 11], "next": 11 - start if start < 22 else None}


def by_last_id(query):
    items, following = window(123 - int(query.get("offset", 123)))
    return {"things": items, "hasMore": bool(following), "offset": items[-1]["id"] + 100}


def with_sync_token(query):
    items, following = window(query.get("pageToken", 0))
    return {"things": items} | ({"nextPageToken": following} if following else {"nextSyncToken": 1})


LISTS = {
    "a capped total": (OFFSET, beside(lambda *_: {"total_count": 20})),
    "a total capped at one page": (OFFSET, beside(lambda *_: {"total_count": 10})),
    "the page's total": (OFFSET, beside(lambda items, _: {"total": len(items)})),
    "the page's total, and a link": ({}, linked_with_the_pages_total),
    "empty pages with a cursor": ({"cursor": STRING}, empty_in_the_middle("cursor")),
    "empty pages with an offset": ({"offset": STRING}, empty_in_the_middle("offset")),
    "a last id of 0": ({"from": INTEGER}, down_to_zero),
    "an end of 0": ({"cursor": INTEGER}, beside(lambda _, at: {"next": at or 0}, "cursor")),
    "an end of '0'": ({"cursor": STRING}, beside(lambda _, at: {"next": f"{at or 0}"}, "cursor")),
    "an offset that is an id": (OFFSET, by_last_id),
    "a sync token": ({"pageToken": STRING}, with_sync_token),
    "null for no items": (OFFSET, beside(lambda items, _: {"things": items or None})),
    "a second list": (OFFSET, beside(lambda *_: {"users": [{"id": 1, "bio": "x" * 500}] * 4})),
    "start and a count": (
        {"start": INTEGER, "rows": INTEGER},
        beside(lambda *_: {"count": 23}, "start"),
    ),
    "from and size": (
        {"from": INTEGER, "size": INTEGER},
        beside(lambda *_: {"total": {"value": 23}}, "from"),
    ),
}


def serve(upstream, parameters, answer):
    def reply(request):
        found = answer(dict(request.query))
        return found if isinstance(found, Reply) else Reply(found)

    upstream.reply = reply
    declared = [parameter(name, schema=kind) for name, kind in parameters.items()]
    return server_for(document(parameters=declared), upstream.url)


@pytest.mark.parametrize(("parameters", "answer"), LISTS.values(), ids=LISTS)
def test_every_item_comes_once_and_then_a_proven_end(upstream, parameters, answer):
    server = serve(upstream, parameters, answer)

    @server.tool(effect="read")
    async def job(context: Context) -> list:
        """Goes through the list."""
        return [item async for item in context.items("op")]

    with Client(server) as client:
        answers = pages([client], "op")
        assert client.call("job").data == ITEMS
    assert [item for one in answers for item in one.data["things"] or ()] == ITEMS
    assert answers[-1].pagination["hasMore"] is False
    assert "note" not in answers[-1].pagination


@pytest.mark.parametrize("past", [Reply({"things": []}), Reply(status=400), None])
def test_a_true_total_ends_a_full_page_whatever_comes_after_it(upstream, past):
    def answer(query):
        return past if query and past else {"things": ITEMS[:10], "total": 10}

    with Client(serve(upstream, OFFSET, answer)) as client:
        assert client.call("op").pagination == {"hasMore": False, "total": 10}


def test_an_offset_that_refuses_a_number_takes_tokens_and_gave_none(upstream):
    def answer(query):
        return Reply(status=422) if query else {"things": ITEMS[:4]}

    with Client(serve(upstream, OFFSET | {"offset": STRING}, answer)) as client:
        assert pages([client], "op")[-1].pagination == {"hasMore": False}


def test_a_document_may_promise_the_next_page_inside_another_field(api, upstream):
    upstream.reply = Reply({"results": ITEMS[:4]})
    schema = {"properties": {"results": {}, "paging": {"properties": {"next": {}}}}}
    responses = {"200": {"description": "", "content": {"application/json": {"schema": schema}}}}
    client = api(document(parameters=[parameter("after")], responses=responses))
    assert client.call("op").pagination == {"hasMore": False}


@pytest.mark.parametrize("empty", [{"data": None, "success": True}, {"meta": {"result_count": 0}}])
def test_a_first_page_that_leaves_its_empty_list_out_yields_no_items(upstream, empty):
    server = serve(upstream, {"cursor": STRING}, lambda query: empty)

    @server.tool(effect="read")
    async def job(context: Context) -> list:
        """Goes through the list."""
        return [item async for item in context.items("op")]

    with Client(server) as client:
        assert client.call("job").data == []


def test_a_feed_of_empty_pages_with_new_tokens_stops_with_a_note(upstream):
    def answer(query):
        return {"things": [], "cursor": query.get("cursor", "") + "x"}

    with Client(serve(upstream, {"cursor": STRING}, answer)) as client:
        assert "note" in pages([client], "op")[-1].pagination
