"""What a change shows, for the ways in which APIs shape their records and their writes."""

import pytest

from support.helpdesk import preview, run_plan
from support.recorder import Reply
from support.stores import SECRET
from transom import Server

ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
FILTER = {"name": "state", "in": "query", "schema": {"type": "string"}}
ANN, BOB = {"id": 1, "login": "ann", "followers": 5}, {"id": 2, "login": "bob", "followers": 9}


def operation(name, *parameters, media_type=None, answer=None):
    content = {"application/json": {"schema": answer or {}}}
    responses = {"200": {"description": "Done.", "content": content}}
    body = {"requestBody": {"content": {media_type: {"schema": {}}}}} if media_type else {}
    return {"operationId": name, "parameters": list(parameters), "responses": responses} | body


@pytest.fixture
def start(connect, upstream):
    def start(stored, media_type="application/json", answer=None):
        upstream.reply = Reply(stored)
        paths = {
            "/items/{id}": {
                "get": operation("getItem", ID),
                "patch": operation("editItem", ID, media_type=media_type),
                "post": operation("updateItem", ID, media_type=media_type),
                "delete": operation("deleteItem", ID),
            },
            "/items": {
                "get": operation("listItems", FILTER),
                "post": operation("createItem", media_type=media_type, answer=answer),
                "delete": operation("deleteItems", FILTER),
            },
        }
        server = Server(
            settings={"server": {"store": ":memory:", "secret": SECRET}, "tools": {"scripts": True}}
        )
        document = {"openapi": "3.1.0", "info": {"title": "Items", "version": "1"}, "paths": paths}
        server.add_openapi(document, upstream=upstream.url, headers={"X-Key": "service-key-123456"})
        return connect(server)

    return start


def change_of(client, name, body=None):
    arguments = {"id": "a"} | ({} if body is None else {"body": body})
    return preview(client, f"await call({name!r}, {arguments!r})")["changes"][0]


@pytest.mark.parametrize(
    ("stored", "body", "fields"),
    [
        ({"data": {"id": 1, "size": 1}}, {"size": 2}, {"size": [1, 2]}),
        ({"id": 1, "size": 1}, {"item": {"size": 2}}, {"size": [1, 2]}),
        ({"item": {"id": 1, "size": 1}}, {"item": {"size": 2}}, {"size": [1, 2]}),
        ({"box": {"id": 1, "size": 1}}, {"box": {"size": 2}}, {"box.size": [1, 2]}),
        (
            {"data": {"id": "a", "type": "item", "attributes": {"size": 1}}},
            {"data": {"id": "a", "type": "item", "attributes": {"size": 2}}},
            {"size": [1, 2]},
        ),
        (
            {"id": 1, "address": {"city": "Oslo", "zip": "1"}},
            {"address": {"city": "Rome"}},
            {"address.city": ["Oslo", "Rome"]},
        ),
        (
            {"id": 1, "size": 1},
            {"item": {"size": 2}, "tell": 1},
            {"size": [1, 2], "tell": [None, 1]},
        ),
        ({"id": 1, "name": "A"}, {"to": {"name": "B"}}, {"to": [None, {"name": "B"}]}),
        ({"id": 5}, {"owner": {"id": 5}}, {"owner": [None, {"id": 5}]}),
        ({"id": 1}, {"channel": None}, {"channel": [None, None]}),
        ({"id": 1, "owner": ANN}, {"owner_id": None}, {"owner_id": [1, None]}),
        ({"id": 1, "tags": [ANN]}, {"tagIds": [2]}, {"tagIds": [[1], [2]]}),
        ([ANN], {"users": [2]}, {"users": [[1], [2]]}),
        ({"id": 1, "price": 10.0}, {"price": 10}, {}),
        (
            {"id": 1, "name": "a", "properties": {"name": "b"}},
            {"name": "a", "properties": {"name": "c"}},
            {"/properties/name": ["b", "c"]},
        ),
        (
            {"id": 1, "lines": [{"id": 1, "count": 1}, {"id": 2, "count": 2}]},
            {"lines": [{"id": 1}, {"id": 2, "count": 9}]},
            {
                "lines": [
                    [{"id": 1, "count": 1}, {"id": 2, "count": 2}],
                    [{"id": 1}, {"id": 2, "count": 9}],
                ]
            },
        ),
        ({"id": 1}, {"size": 2}, {"size": [None, 2]}),
        ({"id": 1, "size": 1}, {"size": None}, {"size": [1, None]}),
        ({"id": 1, "on": 1}, {"on": True}, {"on": [1, True]}),
        ({"id": 1, "owner": ANN}, {"owner": 2}, {"owner": [1, 2]}),
        ({"id": 1, "owner": ANN}, {"owner": "ann"}, {}),
        ({"id": 1, "cc": [ANN, BOB]}, {"cc": ["bob"]}, {"cc": [["ann", "bob"], ["bob"]]}),
        (
            {"id": 1, "owner": ANN},
            {"owner": {"id": 2}},
            {"owner": [{"id": 1, "login": "ann"}, {"id": 2}]},
        ),
        (
            {"id": 1, "note": "key service-key-123456"},
            {"note": ""},
            {"note": ["key hidden-by-transom", ""]},
        ),
    ],
)
def test_the_fields_of_an_update(start, stored, body, fields):
    assert change_of(start(stored), "editItem", body)["fields"] == fields


def test_the_fields_of_a_json_patch(start):
    client = start(
        {"id": 1, "size": 1, "old": "x", "tags": ["a", "b", "c"]}, "application/json-patch+json"
    )
    steps = [
        {"op": "test", "path": "/id", "value": 1},
        {"op": "replace", "path": "/size", "value": 2},
        {"op": "move", "from": "/old", "path": "/new"},
        {"op": "remove", "path": "/tags/0"},
        {"op": "remove", "path": "/tags/1"},
        {"op": "add", "path": "/password", "value": "hunter2222"},
    ]
    change = change_of(client, "editItem", steps)
    assert "hunter" not in str(change)
    assert change["fields"] == {
        "size": [1, 2],
        "old": ["x", None],
        "new": [None, "x"],
        "tags": [["a", "b", "c"], ["b"]],
        "password": [None, "hidden-by-transom"],
    }


def test_a_post_to_a_record_has_fields_only_if_it_sets_the_records_own(start):
    client = start({"id": 1, "size": 1}, "application/x-www-form-urlencoded")
    assert change_of(client, "updateItem", {"size": 2})["fields"] == {"size": [1, 2]}
    assert "fields" not in change_of(client, "updateItem", {"command": "ship"})


def test_a_delete_is_not_stale_for_what_differs_at_each_read(start, upstream):
    def stored(n):
        link = f"https://files.example/a?Signature={n}"
        return {"id": 1, "name": "A", "lastSeenAt": n, "files": [link], "owner": ANN | {"n": n}}

    client = start(stored(1))
    plan = preview(client, 'await call("deleteItem", {"id": "a"})')
    assert plan["changes"][0]["record"].keys() == {"id", "name", "files", "owner"}
    upstream.reply = Reply(stored(2))
    assert run_plan(client, plan).data["writes"] == [{"operation": "deleteItem", "outcome": "ok"}]


@pytest.mark.parametrize("stored", [[ANN], [ANN, BOB], {"data": [ANN]}, {"items": [ANN], "n": 9}])
def test_a_delete_by_filter_says_that_it_may_reach_many_and_shows_no_page(start, stored):
    answer = start(stored).call("preview_script", code='await call("deleteItems", {"state": "x"})')
    assert answer.data["summary"] == "1 × deleteItems: may delete many records"
    assert "record" not in answer.data["changes"][0]
    assert "shows and checks none" in answer.meta["note"]


@pytest.mark.parametrize(
    ("stored", "later"), [([ANN], [BOB]), ({"user": ANN, "org": BOB}, {"user": BOB, "org": BOB})]
)
def test_a_delete_of_what_is_no_one_record_is_checked_too(start, upstream, stored, later):
    client = start(stored)
    plan = preview(client, 'await call("deleteItem", {"id": "a"})')
    upstream.reply = Reply(later)
    assert run_plan(client, plan).problem["code"] == "plan_stale"


@pytest.mark.parametrize(
    "stored",
    [
        Reply(b"hello", headers={"Content-Type": "text/plain"}),
        Reply(b"[" * 600 + b"]" * 600, headers={"Content-Type": "application/json"}),
    ],
)
def test_a_record_that_cannot_be_shown_is_said_to_be_unchecked(start, upstream, stored):
    client, upstream.reply = start({}), stored
    answer = client.call("preview_script", code='await call("deleteItem", {"id": "a"})')
    assert "not checked: 1." in answer.meta["note"]


def test_a_decimal_is_sent_as_the_script_wrote_it(start, upstream):
    client = start({"id": 1, "price": 1})
    code = """
from decimal import Decimal
await call("editItem", {"id": "a", "body": {"price": Decimal("19.90")}})
"""
    assert run_plan(client, preview(client, code)).data["writes"]
    assert upstream.requests[-1].body == b'{"price":19.90}'


def test_an_answers_flag_of_success_is_true_in_a_preview(start):
    answer = {"properties": {"ok": {"type": "boolean"}, "ts": {"type": "string"}}}
    code = 'sent = await call("createItem", {"body": {}})\n[sent["ok"], sent["ts"]]'
    assert preview(start({}, answer=answer), code)["result"] == [True, "<ts from change 1>"]


RECORD = {"type": "object", "properties": {"id": {"type": "string"}}}


@pytest.mark.parametrize(
    ("answer", "real", "body", "path"),
    [
        (None, {"id": "n/1"}, {}, '["id"]'),
        ({"properties": {"data": RECORD}}, {"data": {"id": "n/1"}}, {}, '["data"]["id"]'),
        ({"properties": {"thing": RECORD}}, {"thing": {"id": "n/1"}}, {}, '["thing"]["id"]'),
        ({"type": "array", "items": RECORD}, [{"id": "m"}, {"id": "n/1"}], [{}, {}], '[1]["id"]'),
    ],
)
def test_a_new_id_is_found_wherever_the_answer_has_it(start, upstream, answer, real, body, path):
    client = start(real, answer=answer)
    code = f'new = await call("createItem", {{"body": {body}}})\n'
    plan = preview(client, code + f'await call("createItem", {{"body": {{"of": new{path}}}}})')
    assert run_plan(client, plan).data["writes"]
    assert upstream.requests[-1].json == {"of": "n/1"}
