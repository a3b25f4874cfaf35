"""The examples of docs/reference/library.md, as a reader would save and run them."""

import asyncio
import json
import re
import shlex
import subprocess
import sys
from types import SimpleNamespace

import httpx
import pytest

from support.client import Client as HttpClient
from support.library import GUIDE, hanging_up, modern
from support.operations import problem_of
from support.running import Running, free_port, hosted, run_transom, wait_until
from transom import Server
from transom.functions.tools import ToolOptions
from transom.testing import Client

ADA = {"Authorization": "Bearer session-of-ada"}


def test_the_guide_names_every_option_of_a_tool():
    assert [name for name in ToolOptions.__annotations__ if f"`{name}`" not in GUIDE] == []


def test_the_examples_pass_strict_mypy_and_a_misuse_does_not(examples, tmp_path):
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nstrict = True\n[mypy-django.*]\nignore_missing_imports = True\n"
    )
    (tmp_path / "misuse.py").write_text(
        "from billing import get_invoice, server\n"
        "from transom import Caller, Context, Form\n"
        "get_invoice('7', Caller('ada'))\n"
        "server.tool(effect='reed')\n"
        "def ask(context: Context) -> str:\n"
        "    return context.ask(Form('How many?', int))\n"
    )

    command = [sys.executable, "-m", "mypy", "--no-error-summary", "."]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    places = re.findall(r"^(\S+:\d+): error", output, re.M)
    assert places == ["misuse.py:3", "misuse.py:4", "misuse.py:6"], output


def test_the_example_tests_pass(examples):
    module = examples("test_billing")
    tests = [test for name, test in vars(module).items() if name.startswith("test_")]

    assert len(tests) == 3
    for test in tests:
        test()


def test_the_commands_work(examples, tmp_path):
    commands = re.findall(r"^transom (.*?) +#", GUIDE, re.M)
    tools, call, serve = map(shlex.split, commands)

    assert "send_reminder" in run_transom(*tools, cwd=tmp_path).stdout
    assert '"reminders": 1' in run_transom(*call, cwd=tmp_path).stdout
    with Running(*serve, cwd=tmp_path) as running:
        assert running.client.post("tools/list").status_code == 401
        assert HttpClient(running.url, ADA).call("get_invoice", invoice_id=7).data["cents"] == 7000


def test_the_billing_example_does_what_the_guide_says(examples):
    with Client(examples("billing").server) as anyone:
        client = anyone.signed_in(ADA)
        job = client.call("remind_all", over_cents=28000)
        etag = client.call("get_invoice", invoice_id=1).meta["etag"]
        client.call("set_amount", invoice_id=1, cents=5, ifMatch=etag)
        stale = problem_of(client, "set_amount", invoice_id=1, cents=6, ifMatch=etag)
        record = client.request("resources/read", uri="acme://invoices/30")
        letter = client.request("prompts/get", name="chase", arguments={"invoice_id": "3"})
        ref, typed = {"type": "ref/prompt", "name": "chase"}, {"name": "invoice_id", "value": "3"}
        numbers = client.request("completion/complete", ref=ref, argument=typed)

    assert job.data == [29, 30]
    assert [(step["progress"], step["total"]) for step in job.progress] == [(1, 2), (2, 2)]
    assert job.logs == [{"level": "info", "data": "Sent 2 reminders."}]
    assert stale.code == "precondition_failed"
    assert json.loads(record["contents"][0]["text"])["reminders"] == 1
    assert "a kind letter" in letter["messages"][0]["content"]["text"]
    assert numbers["completion"]["values"] == ["3", "30"]


def test_a_fastapi_app_serves_its_routes_and_a_function_in_under_ten_lines(examples, tmp_path):
    with hosted(examples("shop").app) as origin:
        client = HttpClient(f"{origin}/agents/mcp")
        assert set(client.tools()) == {"get_stock", "add_stock", "total_stock"}
        for _ in range(2):
            assert client.call("add_stock", item="rice", count=2, idempotencyKey="k").data == 2
        assert client.call("total_stock").data == 5
        assert client.http.get(f"{origin}/stock/rice").json() == 2

    lines = (tmp_path / "shop.py").read_text().splitlines()
    assert sum("# added" in line for line in lines) < 10
    assert not [line for line in lines if "server" in line and "# added" not in line]


def in_fastapi(examples, server):
    from fastapi import FastAPI

    app = FastAPI(lifespan=server.lifespan)
    app.mount("/agents", server.app)
    app.mount("/.well-known", server.discovery_app)
    return app


def in_starlette(examples, server):
    return examples("starlette_site").app


def in_django(examples, server):
    from django.conf import settings

    if not settings.configured:
        settings.configure(ROOT_URLCONF="support.django_urls", ALLOWED_HOSTS=["*"])
    return examples("django_site").app


@pytest.fixture(params=[in_fastapi, in_starlette, in_django])
def mount(request, examples, monkeypatch):
    """Puts a server where the examples expect `billing.server`, and returns the host app."""

    def mount(server):
        monkeypatch.setitem(sys.modules, "billing", SimpleNamespace(server=server))
        return request.param(examples, server)

    return mount


def test_a_mounted_server_starts_and_stops_with_its_host(mount, tmp_path):
    store = tmp_path / "store.db"
    server = Server("acme", settings={"server": {"store": store}})
    steps = []

    @server.tool
    async def slow_write() -> str:
        steps.append("began")
        await asyncio.sleep(0.5)
        steps.append("ended")
        return "written"

    with hosted(mount(server)) as origin:
        assert store.exists()
        call = modern("tools/call", {"name": "slow_write", "arguments": {"idempotencyKey": "k"}})
        with hanging_up(f"{origin}/agents/mcp", **call):
            wait_until(lambda: steps)

    assert steps == ["began", "ended"]
    assert not store.with_name("store.db-wal").exists(), "the store was left open"
    with hosted(mount(server)) as origin:
        again = HttpClient(f"{origin}/agents/mcp").call("slow_write", idempotencyKey="k")
    assert (again.data, again.meta["idempotentReplay"]) == ("written", True)


def test_oauth_is_discovered_under_a_prefix(mount):
    port = free_port()
    base = f"http://127.0.0.1:{port}/agents"
    settings = {"server": {"public_url": base}, "auth": {"keys": True, "oauth": {}}}
    server = Server("acme", settings=settings)

    with hosted(mount(server), port) as origin, httpx.Client(trust_env=False) as http:
        challenge = http.post(f"{base}/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"})
        named = re.search(r'resource_metadata="(.*?)"', challenge.headers["WWW-Authenticate"])[1]
        resource = http.get(named).json()
        guessed = http.get(f"{origin}/.well-known/oauth-protected-resource/agents/mcp").json()
        issuer = http.get(f"{origin}/.well-known/oauth-authorization-server/agents").json()
        wanted = {"redirect_uris": ["http://127.0.0.1/done"], "token_endpoint_auth_method": "none"}
        registered = http.post(issuer["registration_endpoint"], json=wanted)

    assert challenge.status_code == 401
    assert resource == guessed
    assert (resource["resource"], resource["authorization_servers"]) == (f"{base}/mcp", [base])
    assert issuer["issuer"] == base
    assert issuer["token_endpoint"].startswith(f"{base}/")
    assert registered.status_code == 201


def test_django_keeps_its_own_pages(examples):
    with hosted(in_django(examples, None)) as origin:
        client = HttpClient(f"{origin}/agents/mcp", ADA)
        assert client.http.get(f"{origin}/hello").text == "Hello from Django."
        assert client.call("get_invoice", invoice_id=1).data["id"] == 1
