"""With `anonymous = true`, callers are strangers to the operator and to each other."""

import httpx
import pytest

from support.client import Client
from support.recorder import DROP, Reply
from support.vendor import DOCUMENT
from transom import Server, testing

HERE, THERE = "127.0.0.2", "127.0.0.3"
PUBLIC = {"anonymous": True}
CLOSED = {"override": {"addNote": {"scope": "admin"}}}


def call_from(address, site, tool="addNote", **arguments):
    client = Client(site.url)
    with httpx.Client(transport=httpx.HTTPTransport(local_address=address)) as client.http:
        return client.call(tool, **arguments)


def test_a_tools_own_scope_is_closed_to_the_public_and_open_to_the_operator(deploy, upstream):
    public = deploy(PUBLIC, tools=CLOSED)
    assert set(public.anonymous.tools()) == {"whoami", "listNotes"}
    assert public.anonymous.call("addNote").problem["code"] == "insufficient_scope"
    assert upstream.requests == []
    assert deploy({}, tools=CLOSED).anonymous.call("addNote").data == {"id": "service"}


def test_so_is_that_of_a_resource(connect):
    server = Server(settings={"auth": PUBLIC})
    server.resource("acme://payroll", name="payroll", scope="admin")(lambda: "figures")
    server.resource("acme://prices", name="prices")(lambda: "figures")
    listed = connect(server).post("resources/list").json()["result"]["resources"]
    assert [each["name"] for each in listed] == ["prices"]


@pytest.mark.parametrize("first", [Reply({"receipt": "r-1"}), Reply({"receipt": "r-1"}, 500), DROP])
def test_a_key_from_another_address_gets_no_answer_and_sends_nothing(deploy, upstream, first):
    site, upstream.reply = deploy(PUBLIC), first
    call_from(HERE, site, idempotencyKey="order-1")
    other = call_from(THERE, site, idempotencyKey="order-1").problem
    assert other["code"] == "possible_duplicate" and "another address" in other["detail"]
    assert "receipt" not in str(other)
    assert "idempotentReplay" in str(call_from(HERE, site, idempotencyKey="order-1").result)
    assert len(upstream.requests) == 1
    call_from(THERE, site, idempotencyKey="order-2")
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    ("first", "override"), [(DROP, {}), (Reply({"receipt": "r-1"}), {"dedupe_seconds": 60})]
)
def test_a_retry_with_no_key_is_replayed_to_its_own_address_alone(
    deploy, upstream, first, override
):
    site, upstream.reply = deploy(PUBLIC, tools={"override": {"addNote": override}}), first
    call_from(HERE, site)
    other = call_from(THERE, site).problem
    assert other["code"] == "possible_duplicate"
    assert set(other) == {"type", "title", "status", "detail", "code"}
    assert "idempotentReplay" in str(call_from(HERE, site).result)
    assert len(upstream.requests) == 1


def test_on_a_server_for_one_machine_all_are_still_one_caller(deploy):
    site = deploy({})
    call_from(HERE, site, idempotencyKey="k")
    assert call_from(THERE, site, idempotencyKey="k").meta["idempotentReplay"]


def test_a_test_client_that_signs_in_with_nothing_is_the_public(upstream):
    server = Server(settings={"auth": PUBLIC, "tools": CLOSED})
    server.add_openapi(DOCUMENT, upstream=upstream.url)
    with testing.Client(server) as client:
        assert "addNote" in client.tools() and "addNote" not in client.signed_in({}).tools()
