"""A server in its author's hands: settings, guides, sign-in, a host app and the test client."""

import asyncio
from contextlib import asynccontextmanager
from datetime import date
from uuid import UUID

import pytest
from fastapi import FastAPI, Request
from pydantic import BaseModel

from support.client import Client
from support.notes import document
from support.operations import problem_of
from support.recorder import Recorder
from support.running import hosted
from transom import Caller, Context, Page, Server, SetupError, testing

ADA = Caller("ada", account="acme")


def by_session(headers):
    return ADA if headers.get("x-session") == "ada's" else None


async def by_session_async(headers):
    return by_session(headers)


@pytest.mark.parametrize("authenticator", [by_session, by_session_async])
def test_an_authenticator_names_the_caller(server, start, connect, authenticator):
    server.authenticator(authenticator)

    @server.tool(effect="read")
    def account(caller: Caller) -> str | None:
        return caller.account

    client = start()

    assert client.signed_in({"X-Session": "ada's"}).call("account").data == "acme"
    assert problem_of(client.signed_in({"X-Session": "other"}), "account").code == "unauthorized"
    assert connect(server, {"X-Session": "ada's"}).call("account").data == "acme"
    assert connect(server.with_settings({})).post("tools/list").status_code == 401


def test_what_the_host_app_keeps_in_its_lifespan_reaches_routes_and_functions(server):
    @asynccontextmanager
    async def lifespan(app):
        async with server.lifespan():
            yield {"pool": "open"}

    app = FastAPI(lifespan=lifespan)

    @app.post("/pool", operation_id="route")
    def route(request: Request) -> str:
        return request.state.pool

    @server.tool
    def function(context: Context) -> str:
        return context.state["pool"]

    server.add_openapi(app.openapi(), upstream=app)
    app.mount("/agents", server.app)

    with hosted(app) as origin:
        client = Client(f"{origin}/agents/mcp")
        assert [client.call(tool).data for tool in ("route", "function")] == ["open"] * 2


def test_functions_join_the_settings_and_the_guides_of_a_server(tmp_path):
    (tmp_path / "transom.toml").write_text('[tools]\nredact = ["card"]\n')
    (tmp_path / "guides").mkdir()
    (tmp_path / "guides" / "refunds.md").write_text("# Refunds\n\nWithin 30 days.\n")
    server = Server.from_config(tmp_path / "transom.toml")
    server.add_guides(tmp_path / "guides")

    @server.tool(effect="read", tags=["Billing"], select=["id", "card"])
    async def refund(context: Context):
        guide = await context.call("get_guide", {"slug": "refunds"})
        return {"id": 1, "card": "4242", "terms": guide["content"]}

    with testing.Client(server) as client:
        assert client.call("refund").data == {"id": 1}
        assert "30 days" in client.call("refund", selectFields=["terms"]).data["terms"]
        assert "refund" in client.signed_in(Caller("a", scopes={"billing:read"})).tools()
        assert "refund" not in client.signed_in(Caller("a", scopes={"other:read"})).tools()


@pytest.mark.parametrize("scopes", ["admin:read write", ["admin:read", "write"]])
def test_a_caller_may_be_made_from_the_values_of_a_database_row(server, start, scopes):
    server.tool(lambda who: who, name="plain")
    server.tool(lambda: 1, name="guarded", scope="admin")
    fixed = {"plain": {"fixed": {"who": "{caller.id} {caller.account}"}}}

    client = start({"tools": {"override": fixed}}).signed_in(Caller(7, UUID(int=8), scopes))

    assert set(client.tools()) == {"plain"}
    assert client.call("plain").data == f"7 {UUID(int=8)}"


def test_a_definition_after_the_start_is_refused(server, connect):
    connect(server)

    with pytest.raises(SetupError, match="has started"):
        server.tool(by_session)


def test_each_test_client_has_an_empty_store_which_its_callers_share(server, tmp_path):
    runs = []
    server.tool(lambda: runs.append(1), name="write", dedupe_seconds=60)

    async def use():
        async with testing.AsyncClient(server) as client:
            callers = [client.signed_in(who) for who in (ADA, ADA, Caller("eve"))]
            return ["idempotentReplay" in (await each.call("write")).meta for each in callers]

    assert [asyncio.run(use()) for _ in range(2)] == [[False, True, False]] * 2
    assert len(runs) == 4
    assert list(tmp_path.iterdir()) == []


def test_the_test_client_reads_answers_with_no_envelope(server, start):
    server.tool(lambda: Page([1], "next"), name="listed", effect="read")

    answer = start({"tools": {"envelope": False}}).call("listed")

    assert (answer.data, answer.pagination["hasMore"]) == ({"result": [1]}, True)
    assert "rateLimit" in answer.meta


def test_the_test_client_gives_tools_a_state_and_takes_the_author_s_own_types(server):
    class Order(BaseModel):
        on: date

    @server.tool
    def place(order: Order, context: Context) -> str:
        return f"{context.state['shop']} {order.on.year}"

    with testing.Client(server, state={"shop": "North"}) as client:
        assert client.call("place", order=Order(on=date(2030, 1, 2))).data == "North 2030"


def test_later_settings_beat_the_address_and_headers_of_the_one_document(upstream):
    with Recorder() as real:
        server = Server()
        server.add_openapi(document(""), upstream=real.url, headers={"X-Key": "real", "X-Own": "1"})
        stand_in = {"upstream": {"url": upstream.url, "headers": {"x-key": "test"}}}
        with testing.Client(server.with_settings(stand_in)) as client:
            client.call("getNote", id=1)

    [sent] = upstream.requests
    assert (sent.headers["x-key"], sent.headers["x-own"]) == ("test", "1")
