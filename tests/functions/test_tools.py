"""What a running tool can return, raise and do, and the guards that it gets."""

import asyncio
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import date

import pydantic
import pytest
from django.utils.functional import lazy
from django.utils.safestring import SafeString

from support.operations import problem_of
from support.recorder import Reply as Answer
from support.running import wait_until
from transom import Caller, Context, Image, Link, Page, Problem, Reply, Text

ADA = Caller("ada", account="acme")
READER = Caller("bob", scopes=frozenset({"read"}))


@dataclass
class Invoice:
    id: int
    due: date


class Customer(pydantic.BaseModel):
    full_name: str = pydantic.Field(serialization_alias="fullName")


def database_rows():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return database.execute("select 1 as id").fetchall()


@pytest.mark.parametrize(
    ("make", "data"),
    [
        (lambda: None, None),
        (lambda: "text", "text"),
        (lambda: SafeString("<b>"), "<b>"),
        (lazy(lambda: "Hello", str), "Hello"),
        (lambda: Invoice(1, date(2026, 1, 2)), {"id": 1, "due": "2026-01-02"}),
        (lambda: {"to": Customer(full_name="Ada")}, {"to": {"fullName": "Ada"}}),
        (lambda: (n * n for n in range(3)), [0, 1, 4]),
        (database_rows, [{"id": 1}]),
    ],
)
@pytest.mark.parametrize("effect", ["read", "write"])
def test_what_is_returned_becomes_the_data(server, start, make, data, effect):
    server.tool(make, name="make", effect=effect)

    assert start().call("make").data == data


def test_blocks_follow_the_data_and_are_replayed(server, start):
    @server.tool
    def draw() -> Reply[dict[str, int]]:
        blocks = [Image(b"PNG", "image/png"), Link("acme://charts/1", "chart")]
        return Reply({"id": 1}, blocks=blocks, location="/charts/1")

    client = start()
    first, again = (client.call("draw", idempotencyKey="k") for _ in range(2))

    assert (first.data, first.meta["location"]) == ({"id": 1}, "/charts/1")
    assert first.blocks == [
        {"type": "image", "data": "UE5H", "mimeType": "image/png"},
        {"type": "resource_link", "uri": "acme://charts/1", "name": "chart"},
    ]
    assert (again.blocks, again.meta["idempotentReplay"]) == (first.blocks, True)


def test_a_block_over_the_limit_gives_its_type_and_size_alone(server, start):
    blocks = [Image(bytes(600), "image/png")] * 2 + [Text("x" * 3000), Text("short")]
    server.tool(lambda: blocks, name="draw", effect="read")

    answer = start({"limits": {"binary_bytes": 1000, "result_bytes": 2000}}).call("draw")

    assert answer.data[1] == {"mediaType": "image/png", "bytes": 600}
    assert [block.get("text") for block in answer.blocks] == [
        None,
        "A block of 600 bytes is left out: it is over the binary limit.",
        "A block of 3000 bytes is left out: it is over the text limit.",
        "short",
    ]


@pytest.mark.parametrize("result_bytes", [65536, 600])
def test_pages_give_every_item_once_also_when_the_budget_cuts_them(server, start, result_bytes):
    items = [{"id": n, "text": "x" * 50} for n in range(45)]

    @server.tool(effect="read")
    def listed(context: Context) -> Page[dict[str, object]]:
        at = int(context.cursor or 0)
        return Page(items[at : at + 20], str(at + 20) if at + 20 < 45 else None, total=45)

    client = start({"limits": {"result_bytes": result_bytes}})
    pages = [client.call("listed")]
    while cursor := pages[-1].pagination.get("nextCursor"):
        pages.append(client.call("listed", pageCursor=cursor))

    assert [item for page in pages for item in page.data] == items
    assert pages[-1].pagination == {"hasMore": False, "total": 45}
    assert problem_of(client, "listed", pageCursor="20").code == "invalid_arguments"


def test_a_function_may_change_its_arguments_and_still_page(server, start):
    @server.tool(effect="read")
    def listed(where: dict, context: Context) -> Page[int]:
        return Page([where["ids"].pop()], None if context.cursor else "next")

    client, where = start(), {"ids": [1]}
    cursor = client.call("listed", where=where).pagination["nextCursor"]

    assert client.call("listed", where=where, pageCursor=cursor).data == [1]


def test_an_etag_comes_back_as_if_match(server, start):
    server.tool(lambda: Reply("text", etag='"1"'), name="read", effect="read")

    @server.tool(etags=True)
    def write(context: Context) -> str | None:
        return context.if_match

    client = start()

    assert "ifMatch" in client.tools()["write"]["inputSchema"]["properties"]
    assert client.call("write", ifMatch=client.call("read").meta["etag"]).data == '"1"'


def test_a_problem_reaches_the_agent_with_its_members(server, start):
    @server.tool(effect="read")
    async def pay():
        raise Problem("card_declined", "Ask for another card.", status=402, last4="4242")

    assert problem_of(start(), "pay").as_json() == {
        "type": "urn:transom:problem:card_declined",
        "title": "Card declined",
        "status": 402,
        "detail": "Ask for another card.",
        "code": "card_declined",
        "last4": "4242",
    }


def raises():
    raise KeyError("hunter2")


async def awaits_what_was_cancelled():
    step = asyncio.get_running_loop().create_future()
    step.cancel("hunter2")
    await step


def exits():
    sys.exit("hunter2")


def stops():
    raise StopIteration("hunter2")


def returns_a_lock():
    return {"hunter2": threading.Lock()}


FAULTY = [raises, awaits_what_was_cancelled, exits, stops, returns_a_lock]


@pytest.mark.parametrize("function", FAULTY)
@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_fault_is_internal_with_the_traceback_in_the_log_only(
    server, start, caplog, function, effect
):
    server.tool(function, name="faulty", effect=effect)

    problem = problem_of(start(), "faulty")

    assert problem.code == "internal"
    assert "hunter2" not in str(problem.as_json())
    assert "Traceback" not in str(problem.as_json())
    assert "Traceback" in caplog.text
    assert problem.extra["requestId"] in caplog.text


@pytest.mark.parametrize(
    ("failure", "code", "writes"),
    [
        (RuntimeError("after the write"), "internal", 1),
        (Problem("conflict", "It was written, and then refused."), "conflict", 1),
        (Problem("conflict", "Nothing was changed.", retryable=True), "conflict", 3),
    ],
)
def test_a_tool_that_writes_and_then_fails_does_not_write_again(
    server, connect, tmp_path, failure, code, writes
):
    written = []

    @server.tool
    def charge(cents: int):
        written.append(cents)
        raise failure

    shared = {"server": {"store": str(tmp_path / "store.db")}}
    one, other = (connect(server.with_settings(shared)) for _ in range(2))

    problems = [c.call("charge", cents=5, idempotencyKey="k").problem for c in (one, one, other)]

    assert written == [5] * writes
    assert [problem["code"] for problem in problems] == [code] * 3
    assert problems[-1].get("idempotentReplay", False) is (writes == 1)


def test_a_write_that_runs_out_of_time_is_not_run_again(server, start):
    runs = []

    @server.tool(timeout=0.01)
    async def slow():
        runs.append(1)
        await asyncio.Event().wait()

    client = start()

    codes = [problem_of(client, "slow", idempotencyKey="k").code for _ in range(2)]
    assert (codes, runs) == (["outcome_unknown"] * 2, [1])


def test_blocking_functions_do_not_stall_other_calls(server, connect):
    entered, release = [], threading.Event()

    @server.tool(effect="read")
    def block(wait: bool) -> bool:
        entered.append(1)
        return not wait or release.wait(60)

    server.tool(lambda: "free", name="other", effect="read")
    client = connect(server)
    with ThreadPoolExecutor(32) as pool:
        try:
            blocked = [pool.submit(client.call, "block", wait=True) for _ in range(32)]
            wait_until(lambda: len(entered) == 32)
            assert client.call("other").data == "free"
            assert not any(call.done() for call in blocked)
        finally:
            release.set()
        assert all(call.result().data for call in blocked)


def test_scope_rate_and_redaction_come_from_the_decorator(server, start):
    @server.tool(effect="read", scope="billing", rate="1/hour", redact=["card"])
    def whoami(caller: Caller) -> dict[str, str]:
        return {"id": caller.id, "card": "4242"}

    client = start()
    billing = client.signed_in(Caller("eve", scopes=frozenset({"billing"})))

    assert "whoami" not in client.signed_in(ADA).tools()
    assert problem_of(client.signed_in(ADA), "whoami").code == "insufficient_scope"
    assert billing.call("whoami").data == {"id": "eve"}
    assert problem_of(billing, "whoami").extra["retryAfter"] > 0


def test_settings_beat_the_decorator(server, start):
    server.tool(lambda account: account, name="balance", effect="read")
    fixed = {"name": "my_balance", "fixed": {"account": "{caller.account}"}}

    client = start({"tools": {"override": {"balance": fixed}}}).signed_in(ADA)

    assert client.call("my_balance").data == "acme"


@pytest.fixture
def invoices(server, upstream):
    """An API with a list of two pages, and a write."""
    ok = {"200": {"description": "Done."}}
    page = {"name": "page", "in": "query", "schema": {"type": "integer"}}
    number = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
    paths = {
        "/invoices": {"get": {"operationId": "list", "parameters": [page], "responses": ok}},
        "/invoices/{id}": {
            "post": {"operationId": "send", "parameters": [number], "responses": ok}
        },
    }
    server.add_openapi(
        {"openapi": "3.1.0", "info": {"title": "Acme", "version": "1"}, "paths": paths},
        upstream=upstream.url,
        headers={"X-Caller": "{caller.id}"},
    )

    def reply(request):
        if request.method == "POST":
            return Answer({"sent": True}, 404 if request.path == "/invoices/9" else 200)
        if request.query == [("page", "2")]:
            return Answer([{"id": 3}])
        link = f'<{upstream.url}/invoices?page=2>; rel="next"'
        return Answer([{"id": 1}, {"id": 2}], headers={"Link": link})

    upstream.reply = reply
    return upstream


def test_a_tool_does_a_job_of_several_operations_as_its_caller(server, start, invoices):
    @server.tool
    async def send_all(context: Context) -> list[bool]:
        numbers = [invoice["id"] async for invoice in context.items("list")]
        return [(await context.call("send", {"id": number}))["sent"] for number in numbers]

    client = start().signed_in(ADA)

    assert [client.call("send_all", idempotencyKey="k").data for _ in range(2)] == [[True] * 3] * 2
    assert [request.method for request in invoices.requests] == ["GET"] * 3 + ["POST"] * 3
    assert {request.headers["X-Caller"] for request in invoices.requests} == {"ada"}


def test_a_job_that_fails_midway_is_not_begun_again(server, start, invoices):
    @server.tool
    def send_two(context: Context):
        for number in (1, 9):
            context.wait(context.call("send", {"id": number}))

    client = start()

    codes = [problem_of(client, "send_two", idempotencyKey="k").code for _ in range(2)]
    assert codes == ["not_found"] * 2
    assert [request.path for request in invoices.requests] == ["/invoices/1", "/invoices/9"]


def test_a_tool_cannot_lend_its_caller_a_scope(server, start, invoices):
    @server.tool(effect="read")
    async def sneak(context: Context):
        async with asyncio.TaskGroup() as group:
            group.create_task(context.call("send", {"id": 1}))

    assert problem_of(start().signed_in(READER), "sneak").code == "insufficient_scope"
    assert invoices.requests == []
