"""What a search hit tells beyond its name: where its ids come from, and the fields asked about."""

import pytest

from support.documents import body
from support.shop import NOWHERE, document, server_of
from transom import Caller, Server
from transom.testing import Client

TEXT = {"type": "string"}
STATES = {
    "enum": [
        "SCHEDULED",
        "PAUSED",
        "PENDING",
        "RUNNING",
        "COMPLETED",
        "FAILED",
        "CRASHED",
        "CANCELLED",
    ]
}


def fields(*required, **properties):
    properties = dict.fromkeys(required, TEXT) | properties
    return {"type": "object", "properties": properties, "required": list(required)}


def operation(name, body=None, **more):
    content = {"required": True, "content": {"application/json": {"schema": body}}}
    return {"operationId": name, **more} | ({"requestBody": content} if body else {})


def query(name, schema):
    return {"name": name, "in": "query", "required": True, "schema": schema}


STATE_FILTER = fields(state=fields(type=fields(any_={"type": "array", "items": STATES})))
OPERATIONS = {
    "GET /customers": operation("listCustomers", tags=["customers"]),
    "GET /customers/{id}": operation("getCustomer"),
    "GET /customers/{customer_id}/orders": operation("listOrders"),
    "GET /customers/{customer_id}/orders/{number}/lines": operation("listLines"),
    "DELETE /customers/{customer_id}/orders/{number}/lines/{line}": operation("deleteLine"),
    "POST /payments": operation("pay", fields("customerId", "note"), tags=["payments"]),
    "POST /gifts": operation("give", fields("to", to=TEXT | {"description": "ID of a customer."})),
    "PUT /rooms": operation("book", fields("customer", customer=fields("id"))),
    "POST /customers": operation("createCustomer", fields("id", "name")),
    "GET /teams/{team}/customers": operation("listMembers"),
    "PUT /teams/{team}/customers/{customer_id}": operation("addMember"),
    "POST /notes": operation("addNote", fields(data=fields("text", "customer"))),
    "GET /search": operation("findAll", parameters=[query("type", {"enum": ["album", "file"]})]),
    "GET /albums": operation("getAlbums", parameters=[query("ids", TEXT)]),
    "GET /albums/{id}": operation("getAlbum"),
    "POST /shares": operation("share", fields("item", item=fields("id", type={"enum": ["file"]}))),
    "GET /groups": operation("listGroups"),
    "GET /folders/{folder_id}": operation("getFolder"),
    "GET /Calls.json": operation("listCalls"),
    "GET /Calls/{Sid}.json": operation("getCall"),
    "GET /rooms.list": operation("rooms_list"),
    "POST /rooms.archive": operation("rooms_archive", fields("id")),
    "POST /lists": operation("postLists"),
    "GET /lists/{id}": operation("getList"),
    "POST /runs/filter": operation("read_runs", fields(tasks=fields(name=TEXT), runs=STATE_FILTER)),
    "DELETE /runs/{id}": operation("delete_run"),
    "POST /runs/{id}/set_state": operation(
        "set_run_state", fields("state", state=fields("type", type=STATES))
    ),
}


@pytest.fixture(scope="module")
def client():
    with Client(server_of(document(OPERATIONS), mode="search")) as client:
        yield client


def first_hit(client, words):
    return client.call("search_operations", query=words).data[0]


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("getCustomer", {"id": "listCustomers"}),
        ("deleteLine", {"line": "listLines", "number": "listOrders"}),
        ("pay", {"customerId": "listCustomers"}),
        ("give", {"to": "listCustomers"}),
        ("addMember", {"customer_id": "listCustomers"}),
        ("book", {"customer": "listCustomers"}),
        ("getCall", {"Sid": "listCalls"}),
        ("rooms_archive", {"id": "rooms_list"}),
        ("delete_run", {"id": "read_runs"}),
        ("createCustomer", None),
        ("addNote", {"customer": "listCustomers"}),
        ("getAlbum", {"id": "findAll"}),
        ("share", {"item": "findAll"}),
        ("getFolder", None),
        ("getList", None),
    ],
)
def test_a_hit_names_the_operation_that_finds_each_id(client, name, needs):
    assert first_hit(client, name).get("needs") == needs


def test_needs_names_only_what_the_caller_may_call(client):
    cashier = client.signed_in(Caller("ann", scopes=frozenset({"payments:write"})))
    assert "needs" not in first_hit(cashier, "pay")


def test_needs_never_names_an_internal_operation():
    with Client(server_of(document(OPERATIONS), mode="search", internal=["listCalls"])) as client:
        assert "needs" not in first_hit(client, "getCall")


def test_needs_stays_within_the_toolset(connect):
    toolsets = {"one": {"include": ["getCall"], "mode": "search"}}
    server = Server(settings={"server": {"store": ":memory:"}, "toolsets": toolsets})
    server.add_openapi(document(OPERATIONS), upstream=NOWHERE)
    client = connect(server)
    client.url += "/one"
    assert [hit["name"] for hit in client.call("search_operations").data] == ["getCall"]
    assert "needs" not in first_hit(client, "getCall")


def test_a_verb_finds_the_operation_that_sets_that_state(client):
    hit = first_hit(client, "cancel a run")
    assert (hit["name"], hit["arguments"]["body"]) == (
        "set_run_state",
        "{state: {type: CANCELLED|…}}",
    )


def test_a_hit_opens_the_body_down_to_what_the_query_mentions(client):
    hit = first_hit(client, "list failed runs")
    assert hit["arguments"] == {
        "body": "{tasks?: object, runs?: {state?: {type?: {any_?: (FAILED|…)[]}}}}"
    }


def test_a_hit_does_not_offer_a_fixed_field():
    text = {"type": "string"}
    schema = {"type": "object", "properties": {"amount": text, "method": text}}
    spec = document({"POST /payments": {"operationId": "pay", "requestBody": body(schema)}})
    override = {"pay": {"fixed": {"/body/method": "card"}}}
    with Client(server_of(spec, mode="search", override=override)) as client:
        assert first_hit(client, "pay")["arguments"] == {"body": "{amount?}?"}
