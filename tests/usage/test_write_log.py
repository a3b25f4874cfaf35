"""What the write log says of who made a write, and of its record."""

import asyncio
import re

import pytest

from support.client import Client
from support.helpdesk import CLOSE_ALL, desk_server, preview, run_plan
from support.orders import Shop, shop_server
from support.recorder import DROP, Reply
from support.running import hosted
from support.stores import SECRET
from support.vendor import HostedServer
from transom import Context, Server
from transom.auth.credentials import digest

on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
SERVICE_KEY = "service-key-0123456789"
TOKEN = "Zk3x9QmP7vTn2LwB"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"


def case(route, answer, record, *values, **override):
    """A write with these `values` in its path, what the API answers, and the record to log."""
    reply = answer if isinstance(answer, Reply) or answer is DROP else Reply(answer)
    return route, reply, record, values, override


CASES = [
    # The record is in the answer.
    case("POST /orders", {"id": 17, "customer": {"id": 3}}, "17"),
    case("POST /orders", {"data": {"id": "a", "attributes": {"n": 1}}, "meta": {}}, "a"),
    case("POST /orders", {"ok": True, "order": {"uuid": "u-1"}, "user": {"id": 3}}, "u-1"),
    case("POST /orders", [{"id": 5}], "5"),
    case("POST /orders", {"jsonrpc": "2.0", "id": 1, "result": {"id": 9}}, "9"),
    case("POST /orders", {"apiVersion": "v1", "metadata": {"uid": "k-1"}}, "k-1"),
    case("POST /orders", {"customerId": 3, "orderId": 4}, "4"),
    case("POST /orders", {"id": 2**70 + 1}, str(2**70 + 1)),
    case("POST /orders", {"id": "<b>\x1b[2J\n\0é"}, r"<b>\x1b[2J\n\x00é"),
    case("POST /orders", Reply(b"", 201, {"Location": "/v1/orders/a%20b?sig=1"}), "a b"),
    case("POST /orders/{id}/items", {"order_id": "7", "item_id": 8}, "8", "7"),
    case("POST /charges/{charge}/refund", {"id": "re_1", "charge": "ch_1"}, "re_1", "ch_1"),
    case("POST /items/{collection}", {"data": {"id": 2}}, "2", "books"),
    # The record is in the path.
    case("DELETE /repos/{repo}/issues/{number}", Reply(b"", 204), "5", "site", "5"),
    case("PATCH /orders/{order id}.json", {"id": 900}, "A-5", "A-5"),
    case("POST /orders/{id}/cancel", {"done": True}, "5", "5"),
    case("POST /orders/{name}:ship", Reply({"id": "job-1"}, 202), "5", "5"),
    case("DELETE /orders/{id}", Reply({}, 500), "5", "5"),
    case("POST /orders/{id}/pay", DROP, "5", "5"),
    case("POST /issues/{id}/assign", {"id": 3, "login": "ann"}, "5", "5"),
    case("DELETE /pet/{petId}", {}, "5", "5"),
    case("DELETE /sites/{id}/branch/{branch_id}", {}, "5", "1", "5"),
    case("DELETE /tasks({task})", {}, "5", "5"),
    case("DELETE /items/{collection}/{id}", {}, "5", "books", "5"),
    case("DELETE /orders/{id}", {}, "5", "5", redact=["email"]),
    # An id is there, but it is not that of one record that was changed.
    case("POST /orders", {"status": "ok", "customer": {"id": 3}}, ""),
    case("POST /orders", {"customer_id": 3, "request_id": "r"}, ""),
    case("POST /orders", {"id": "request-1", "data": {"id": 3}}, ""),
    case("POST /orders", {"data": [{"id": 1}, {"id": 2}]}, ""),
    case("POST /orders", {"id": 1, "result": True, "error": None}, ""),
    case("POST /files", {"name": "a", "uid": 1000, "gid": 1000}, ""),
    case("POST /issues/{id}/labels", [{"id": 3}], "", "5"),
    case("POST /orders/match", {"data": [{"id": 3}]}, ""),
    case("POST /accounts/{id}/withdraw/{amount}", {}, "", "5", "100"),
    case("PUT /issues/{id}/assign/{user_id}", {}, "", "5", "3"),
    case("POST /orders", {"id": 0}, ""),
    case("POST /orders", {"id": True}, ""),
    case("POST /orders", {"id": "x" * 129}, ""),
    case("POST /orders", 3, ""),
    case("POST /orders", {"id": "\ud800"}, ""),
    case("POST /orders", Reply(b"", 201, {"Location": "http://[/orders/1"}), ""),
    case("POST /orders", Reply({"id": "job-1"}, 202), ""),
    case("POST /orders", Reply({"id": "server_error"}, 500), ""),
    case("POST /orders", Reply(b"", 201, {"Location": "/jobs/1"}), ""),
    case("POST /orders/batch", {"id": "batch-1"}, ""),
    case("POST /orders/{id}/items", {}, "", "7"),
    case("POST /orders/{id}/copy", {}, "", "7"),
    case("DELETE /orders/{id}", Reply({}, 404), "", "5"),
    case("DELETE /cells/{row}-{column}", {}, "", "1", "2"),
    # The id is redacted, or may be a secret.
    case("POST /orders", Reply({"id": 17}, 201, {"Location": "/orders/17"}), "", redact=["id"]),
    case("POST /orders", {"order": {"id": 17}}, "", redact=["order"]),
    case("DELETE /users/{userId}", {}, "", "5", redact=["user_id"]),
    case("DELETE /users/{userId}", {}, "", "5", redact=["ID"]),
    case("DELETE /patients/{patient}", {}, "", "078-05-1120", redact=["ssn"]),
    case("POST /sessions", {"id": TOKEN}, ""),
    case("POST /tokens/{id}/revoke", {}, "", TOKEN),
    case("POST /offers/{token}/accept", {"id": TOKEN}, "", TOKEN),
    case("POST /vouchers/{id}/redeem", {}, "", "4711"),
    case("POST /auth", {"id": TOKEN}, ""),
    case("POST /phones/{code}", {}, "", "123456"),
    case("POST /orders", {"id": JWT}, ""),
    case("POST /orders", {"id": SERVICE_KEY}, ""),
    case("DELETE /users/{id}", {}, "", SERVICE_KEY),
    case("DELETE /users/{id}", {}, "", "tsk_" + "a" * 43),
]


def server_for(route, override, upstream, store_url):
    method, path = route.split(" ", 1)
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(.+?)\}", path)
    ]
    operation = {"operationId": "act", "parameters": parameters, "responses": {}}
    paths = {path: {method.lower(): operation}}
    settings = {
        "server": {"store": store_url, "secret": SECRET},
        "upstream": {"headers": {"X-Api-Key": SERVICE_KEY}},
        "tools": {"override": {"act": {"internal": False, "confirm": False, **override}}},
    }
    server = Server(settings=settings)
    document = {"openapi": "3.1.0", "info": {"title": "A", "version": "1"}, "paths": paths}
    server.add_openapi(document, upstream=upstream.url)
    return server


@on_sqlite
def test_a_write_is_logged_with_its_record_or_with_none(upstream, store_url, report):
    async def run():
        for number, (route, reply, _, values, override) in enumerate(CASES):
            upstream.reply = reply
            server = server_for(route, override, upstream, store_url)
            async with server.lifespan():
                names = server.catalog.tools["act"].schema()["properties"]
                given = dict(zip(names, values, strict=True))
                answer = await server.call("act", given | {"idempotencyKey": str(number)})
                assert "problem:internal" not in str(answer), route

    asyncio.run(run())
    logged = [write["record"] for write in reversed(report("write"))]
    wrong = [(each, got) for each, got in zip(CASES, logged, strict=True) if got != each[2]]
    assert wrong == []


@on_sqlite
def test_a_path_is_read_through_renamed_and_fixed_arguments(upstream, store_url, report):
    deleting = {"operation": "deleteOrder", "confirm": False}
    define = {
        "drop": deleting | {"arguments": {"number": {"to": "/id"}}},
        "note": {
            "operation": "replaceOrder",
            "fixed": {"/id": "9"},
            "arguments": {"id": {"to": "/body/customer"}},
        },
    }

    async def run():
        shop = Shop(shop_server(upstream.url, store_url, tools={"define": define}))
        async with shop.server.lifespan():
            await shop.call("drop", number="5")
            await shop.call("note", id="customer-3")

    asyncio.run(run())
    assert [request.path for request in upstream.requests] == ["/orders/5", "/orders/9"]
    assert [write["record"] for write in report("write")] == ["", "5"]


@on_sqlite
def test_each_write_of_a_script_or_a_function_has_its_own_row(upstream, store_url, report):
    upstream.reply = lambda sent: Reply({"id": sent.json["n"]}, 201)
    server = shop_server(upstream.url, store_url, tools={"scripts": True})

    @server.tool(effect="write")
    async def make_bundle(context: Context) -> dict:
        await context.call("createOrder", {"body": {"n": 3}})
        return {"bundle_id": "b-1", "order_id": 3}

    async def run():
        async with server.lifespan():
            code = "for n in (1, 2):\n    await call('createOrder', {'body': {'n': n}})"
            script = {"code": code, "operations": ["createOrder"], "idempotencyKey": "k"}
            for _ in ("first", "replay"):
                answer = await Shop(server).call("run_write_script", **script)
                assert answer.data["writes"]
            await Shop(server).call("make_bundle")

    asyncio.run(run())
    assert [(write["tool"], write["record"]) for write in reversed(report("write"))] == [
        ("createOrder", "1"),
        ("createOrder", "2"),
        ("run_write_script", ""),
        ("createOrder", "3"),
        ("make_bundle", "b-1"),
    ]


@on_sqlite
def test_a_plan_logs_each_record_once_and_its_preview_none(upstream, desk, store_url, report):
    with hosted(desk_server(upstream.url, store_url).app) as origin:
        client = Client(f"{origin}/mcp")
        plan = preview(client, CLOSE_ALL)
        assert run_plan(client, plan).data == run_plan(client, plan).data

    logged = [(write["tool"], write["record"]) for write in reversed(report("write"))]
    assert logged == [*(("editTicket", str(n)) for n in range(1, 13)), ("run_write_script", "")]


@on_sqlite
def test_each_write_of_a_batch_has_its_own_record_and_a_repeat_has_none(
    upstream, store_url, report
):
    def order(number, **key):
        params = {"name": "createOrder", "arguments": {"body": {"n": number}, **key}}
        return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}

    upstream.reply = lambda sent: Reply({"id": sent.json["n"]}, 201)
    with hosted(shop_server(upstream.url, store_url).app) as origin:
        client = Client(f"{origin}/mcp")
        client.http.post(client.url, json=[order(n, idempotencyKey=str(n)) for n in (1, 2, 3)])
        assert client.call("createOrder", body={"n": 1}, idempotencyKey="1").meta[
            "idempotentReplay"
        ]
        client.call("createOrder", body={"n": 4}, idempotencyKey="1")

    assert sorted((write["record"], write["outcome"]) for write in report("write")) == [
        ("", "idempotency_key_reused"),
        *((record, "ok") for record in "123"),
    ]
    first = report("write", "--limit", "3", table=True)
    after = re.search(r"--after (\S+)", first)[1]
    assert report("write", "--after", after) == report("write")[3:]


@on_sqlite
def test_a_write_names_its_key_or_grant_after_that_has_ended(upstream, store_url, report):
    upstream.reply = lambda sent: Reply({"id": len(upstream.requests)}, 201)
    tables = {"auth": {"keys": True, "oauth": {}}, "server": {"public_url": "http://localhost"}}
    server = shop_server(upstream.url, store_url, **tables)
    with hosted(server.app) as origin:
        site = HostedServer(server, origin)
        first = site.new_key("billing bot")
        token = site.app(client_name="Claude").sign_in(first)["access_token"]
        site.client(token).call("createOrder", body={})
        site.client(first).call("createOrder", body={})
        site.revoke_key("billing bot")
        second = site.new_key("billing bot")
        site.client(second).call("createOrder", body={})

    newer, older, granted = report("write")
    for write, key in ((older, first), (newer, second)):
        named = write["credential"], write["credential_name"], write["credential_id"]
        assert named == ("key", "billing bot", digest(key)[:16])
    assert (granted["credential"], granted["credential_name"]) == ("grant", "Claude")

    def records(text):
        return [write["record"] for write in report("write", "--credential", text)]

    assert (records("billing bot"), records("Claude")) == (["3", "2"], ["1"])
    assert (records(older["credential_id"][:8]), records(granted["credential_id"])) == (
        ["2"],
        ["1"],
    )
    table = report("write", table=True)
    assert re.search(rf"createOrder +ok +- +key billing bot \({digest(first)[:8]}\) +2\n", table)
