import json

import pytest

from support.recorder import Reply
from support.shop import document, json_body, server_of, shop, taking
from transom import Caller, Problem
from transom.testing import Client

READER = Caller("ann", scopes=frozenset({"read"}))
ORDER = {"body": {"sku": "A1"}}


@pytest.fixture
def client(upstream):
    override = {"refundOrder": {"confirm": True}, "listWarehouses": {"rate": "1/hour"}}
    server = server_of(
        shop(), upstream.url, mode="search", exclude=["deleteCustomer"], override=override
    )
    with Client(server) as client:
        yield client


def refusal(client, tool, **arguments):
    with pytest.raises(Problem) as raised:
        client.call(tool, **arguments)
    return raised.value


def names(answer):
    return [hit["name"] for hit in answer.data]


def test_a_hit_is_enough_to_make_the_call(client, upstream):
    hit = client.call("search_operations", query="create an order").data[0]
    assert hit == {
        "name": "createOrder",
        "summary": "Create an order",
        "via": "call_write",
        "group": "orders",
        "arguments": {"body": "{sku, count?: integer}"},
    }
    client.call(hit["via"], operation=hit["name"], arguments=ORDER)
    assert upstream.requests[0].json == {"sku": "A1"}


def test_search_finds_only_what_the_caller_may_call(client):
    assert "deleteCustomer" not in names(client.call("search_operations", query="deleteCustomer"))
    hits = client.signed_in(READER).call("search_operations", query="deleteOrder", limit=2).data
    assert [hit["via"] for hit in hits] == ["call_read", "call_read"]


def test_a_group_narrows_a_search(client):
    found = client.call("search_operations", query="create", group="Customers")
    assert names(found) == ["createCustomer"]


@pytest.mark.parametrize(("limit", "count"), [(1, 1), ("2", 2), (2.0, 2), (10**30, 7)])
def test_a_limit_may_be_any_whole_number(client, limit, count):
    assert len(client.call("search_operations", query="order", limit=limit).data) == count


def test_a_group_alone_pages_through_all_of_it(client):
    seen, cursor = [], None
    for has_more in (True, True, False):
        page = client.call("search_operations", group="orders", limit=3, pageCursor=cursor)
        assert (page.pagination["hasMore"], page.pagination["total"]) == (has_more, 7)
        seen, cursor = seen + names(page), page.pagination.get("nextCursor")
    assert len(set(seen)) == 7


def test_an_unknown_group_gets_the_nearest_of_the_callers_own(client):
    assert "Did you mean orders" in refusal(client, "search_operations", group="order").detail
    assert refusal(client.signed_in(READER), "search_operations", group="webhooks").detail.endswith(
        "The groups are: orders, customers, warehouses."
    )


@pytest.mark.parametrize(
    ("operation", "arguments", "door"),
    [
        ("getOrder", {"id": "7"}, "call_read"),
        ("createOrder", ORDER, "call_write"),
        ("deleteOrder", {"id": "7"}, "call_destructive"),
        ("refundOrder", {"id": "7"}, "call_destructive"),
    ],
)
def test_each_door_refuses_the_operations_of_the_others(
    client, upstream, operation, arguments, door
):
    for wrong in {"call_read", "call_write", "call_destructive"} - {door}:
        problem = refusal(client, wrong, operation=operation, arguments=arguments)
        assert (problem.code, problem.detail[-len(door) - 1 :]) == ("invalid_arguments", f"{door}.")
    assert upstream.requests == []
    client.call(door, operation=operation, arguments=arguments)
    assert len(upstream.requests) == 1


def test_every_guard_stands_behind_the_doors(client, upstream):
    as_reader = client.signed_in(READER)
    for door in ("call_read", "call_write"):
        problem = refusal(as_reader, door, operation="createOrder", arguments=ORDER)
        assert problem.code == "insufficient_scope"
    invalid = refusal(client, "call_write", operation="createOrder", arguments={"body": {}})
    assert invalid.extra["errors"][0]["pointer"] == "/body/sku"
    excluded = refusal(client, "call_destructive", operation="deleteCustomer")
    assert "there is no operation deleteCustomer" in excluded.detail
    assert upstream.requests == []
    client.call("listWarehouses")
    assert refusal(client, "call_read", operation="listWarehouses").code == "rate_limited"


def test_a_key_is_the_same_beside_the_arguments_inside_them_or_in_a_direct_call(client, upstream):
    key = {"idempotencyKey": "k1"}
    client.call("call_write", operation="createOrder", arguments=ORDER, **key)
    inside = client.call("call_write", operation="createOrder", arguments=ORDER | key)
    direct = client.call("createOrder", **ORDER, **key)
    assert inside.meta["idempotentReplay"] and direct.meta["idempotentReplay"]
    assert len(upstream.requests) == 1


def test_two_different_keys_for_one_call_are_refused(client, upstream):
    arguments = ORDER | {"idempotencyKey": "k1"}
    problem = refusal(
        client, "call_write", operation="createOrder", arguments=arguments, idempotencyKey="k2"
    )
    assert (problem.extra["errors"][0]["pointer"], upstream.requests) == ("/idempotencyKey", [])


def test_arguments_and_fields_may_come_as_strings(client, upstream):
    upstream.reply = Reply({"id": 7, "notes": "long"})
    arguments = json.dumps({"id": "7"})
    answer = client.call("call_read", operation="getOrder", arguments=arguments, selectFields="id")
    assert answer.data == {"id": 7}


@pytest.mark.parametrize(
    ("given", "pointer", "advice"),
    [
        ({}, "/operation", "search_operations"),
        ({"operation": ["getOrder"]}, "/operation", "search_operations"),
        ({"operation": "get_order"}, "/operation", "Did you mean getOrder"),
        ({"operation": "call_write"}, "/operation", "call_write is a tool of its own"),
        ({"operation": "getOrder", "id": "7"}, "/id", "inside `arguments`"),
        ({"operation": "getOrder", "arguments": [7]}, "/arguments", "expected an object"),
        ({"operation": "getOrder", "arguments": "{id"}, "/arguments", "expected an object"),
    ],
)
def test_a_wrong_use_of_a_door_says_what_to_do(client, given, pointer, advice):
    (error,) = refusal(client, "call_read", **given).extra["errors"]
    assert error["pointer"] == pointer
    assert advice in error["detail"]


def test_describe_gives_the_definition_that_direct_mode_lists():
    spec = shop()
    media = spec["paths"]["/orders"]["post"]["requestBody"]["content"]["application/json"]
    media["example"] = {"sku": "A1"}
    with Client(server_of(spec, mode="search")) as hidden, Client(server_of(spec)) as direct:
        described = hidden.call("describe_operation", operation="createOrder").data
        listed = direct.tools()["createOrder"]
    assert described == listed | {"via": "call_write", "examples": [ORDER]}


def test_describe_keeps_to_the_callers_scope(client):
    problem = refusal(client.signed_in(READER), "describe_operation", operation="createOrder")
    assert (problem.code, problem.extra["scope"]) == ("insufficient_scope", "orders:write")


def test_a_hit_stays_small_however_many_arguments_are_optional():
    fields = {f"option{n}": {"type": "integer"} for n in range(500)} | {"last": {"type": "string"}}
    body = json_body({"type": "object", "properties": fields, "required": ["last"]})
    spec = document({"POST /wide": {"operationId": "wide", **body}})
    with Client(server_of(spec, mode="search")) as client:
        shown = client.call("search_operations", query="wide").data[0]["arguments"]["body"]
    assert shown.endswith(", last, …}")
    assert len(shown) < 500


def test_a_hit_shows_the_field_that_was_asked_about():
    fields = {f"option{n}": {"type": "integer"} for n in range(50)} | {"colour": {"type": "string"}}
    with Client(server_of(taking({"properties": fields}), mode="search")) as client:
        (hit,) = client.call("search_operations", query="change the colour").data
    assert hit["arguments"]["body"].endswith(", colour?, …}")


def test_a_hit_shows_each_form_of_a_union_and_the_items_of_a_list():
    def needing(name, schema):
        return {"type": "object", "properties": {name: schema}, "required": [name]}

    line = needing("sku", {"type": "string"})
    forms = [
        needing("lines", {"type": "array", "items": line}),
        needing("all", {"type": "boolean"}),
    ]
    with Client(server_of(taking({"oneOf": forms}), mode="search")) as client:
        (hit,) = client.call("search_operations", query="send").data
    assert hit["arguments"] == {"body": "{lines: {sku}[]} | {all: boolean}"}
