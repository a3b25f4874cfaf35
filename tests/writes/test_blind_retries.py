"""A call with no key that equals a recent one, whose answer may have been lost on its way."""

import asyncio
import json
import threading
from urllib.parse import urlsplit

import httpx
import pytest

from support.client import Client
from support.operations import document, problem_of
from support.orders import shop_config, shop_server
from support.recorder import Reply
from support.running import run_transom
from support.sockets import eventually, raw_server, relay
from transom import Caller, Context, Problem, Server, testing
from transom.model.digests import digest

pytestmark = pytest.mark.anyio

ANN = Caller("ann")
REFUSED = "possible_duplicate"


@pytest.fixture
async def shop(open_shop, upstream, store_url):
    upstream.reply = lambda _: Reply({"id": len(upstream.requests)}, 201)
    return await open_shop(upstream.url, store_url)


def ending(answer):
    return answer.problem["code"] if answer.result.get("isError") else "ok"


async def test_a_payment_whose_answer_a_proxy_dropped_is_made_once(
    serve, upstream, store_url, tmp_path
):
    upstream.reply = Reply({"receipt": "r-1"}, 201)
    config = shop_config(tmp_path, upstream.url, store_url) + "\nauth.keys = true\n"
    (tmp_path / "transom.toml").write_text(config)
    made = run_transom("keys", "create", "ann", cwd=tmp_path)
    server = await asyncio.to_thread(serve)
    port, kept_open = urlsplit(server.url).port, []

    async def proxy(reader, writer):
        if kept_open:
            return await relay(reader, writer, port)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        kept_open.append(far_writer)
        far_writer.write(await reader.readuntil(b"}}}}"))
        await far_reader.readuntil(b"r-1")
        return None

    async with raw_server(proxy) as proxy_port:
        headers = {"Authorization": f"Bearer {made.stdout.strip()}", "Host": f"127.0.0.1:{port}"}
        client = Client(f"http://127.0.0.1:{proxy_port}/mcp", headers)

        async def pay(**more):
            return await asyncio.to_thread(client.call, "createPayment", body={"sum": 5}, **more)

        with pytest.raises(httpx.RemoteProtocolError):
            await pay()
        again = (await pay()).problem
        assert (again["code"], again["status"], len(upstream.requests)) == (REFUSED, 409, 1)
        assert again["firstAnswer"] == {"data": {"receipt": "r-1"}}
        assert "a new idempotencyKey sends it" in again["detail"]
        assert (await pay(idempotencyKey="second")).data
        assert len(upstream.requests) == 2
        client.http.close()
    kept_open[0].close()


@pytest.mark.parametrize("first_key", [None, "given"])
async def test_a_repeat_names_the_first_key_even_after_a_restart(
    open_shop, shop, upstream, store_url, first_key
):
    first = await shop.order(first_key, ANN, body={"a": 1.0, "b": 2})
    await shop.server.close()
    shop = await open_shop(upstream.url, store_url, tools={"mode": "search"})
    arguments = {"body": {"b": 2, "a": 1}}
    for _ in range(2):
        again = await shop.call("call_write", ANN, operation="createOrder", arguments=arguments)
        assert again.problem["firstAnswer"] == {"data": {"id": 1}}
        assert again.problem["idempotencyKey"] == first.meta["idempotencyKey"]
    assert len(upstream.requests) == 1


JSON, FORM = "application/json", "application/x-www-form-urlencoded"


def taking(api, name, media_type):
    body = {"content": {media_type: {"schema": {"type": "object"}}}}
    return api(document("POST /payments", operationId=name, requestBody=body))


@pytest.mark.parametrize("first_key", [{}, {"idempotencyKey": "k"}])
@pytest.mark.parametrize(
    ("name", "media_type", "bodies"),
    [
        ("pay", JSON, ({"lines": [{"sum": 5}]}, {"lines": [{"sum": 5.0}]})),
        ("createPayment", JSON, ({"sum": 5}, {"sum": 5, "memo": None})),
        ("pay", FORM, ({"sum": 5}, {"sum": 5, "memo": None})),
        ("pay", FORM, ({"sum": "5"}, {"sum": 5.0, "expand": []})),
    ],
)
def test_a_repeat_in_another_spelling_is_not_sent(
    api, upstream, name, media_type, bodies, first_key
):
    for first, again in (bodies, bodies[::-1]):
        client = taking(api, name, media_type)
        client.call(name, body=first, **first_key)
        assert problem_of(client, name, body=again).code == REFUSED
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    ("name", "bodies"),
    [
        ("pay", ({"memo": None}, {"due": None})),
        ("pay", ({"sum": 5}, {"sum": 5.5})),
        ("createPayment", ({"row": [None, 1]}, {"row": [1, None]})),
        ("createPayment", ({"card": {}}, {"cash": {}})),
    ],
)
def test_json_that_means_something_else_is_another_write(api, upstream, name, bodies):
    client = taking(api, name, JSON)
    for body in bodies:
        client.call(name, body=body)
    assert [sent.json for sent in upstream.requests] == list(bodies)


def test_a_keys_record_holds_the_fingerprint_that_released_records_hold(api, upstream, monkeypatch):
    client, body = taking(api, "pay", FORM), {"sum": 5.0, "memo": None}
    released = digest("pay", upstream.url, {"body": body}, None)
    with monkeypatch.context() as as_released:
        as_released.setattr("transom.writes.once.fingerprint_of", lambda *_: released)
        client.call("pay", body=body, idempotencyKey="k")
    assert client.call("pay", body=body, idempotencyKey="k").meta["idempotentReplay"]


async def test_another_caller_or_other_arguments_are_another_write(shop):
    calls = [(ANN, "A1"), (Caller("bob"), "A1"), (ANN, "B2")]
    answers = [await shop.order(None, caller, body={"sku": sku}) for caller, sku in calls]
    assert [answer.data["id"] for answer in answers] == [1, 2, 3]


async def test_of_equal_calls_at_once_on_two_servers_one_is_sent(
    open_shop, shop, upstream, store_url
):
    shops = [shop, await open_shop(upstream.url, store_url)]
    for number in (1, 2, 3):
        calls = (each.order(None, ANN, body={"n": number}) for each in shops * 8)
        answers = await asyncio.gather(*calls)
        firsts = [each.problem["firstAnswer"] for each in answers if ending(each) == REFUSED]
        assert firsts == [{"data": {"id": number}}] * 15
    assert len(upstream.requests) == 3


@pytest.mark.parametrize(("status", "ended"), [(201, REFUSED), (422, "ok")])
async def test_a_write_that_is_still_running_counts_until_it_is_refused(
    shop, upstream, monkeypatch, status, ended
):
    monkeypatch.setattr("transom.writes.once._WAIT_SECONDS", 0.1)
    release = threading.Event()
    upstream.reply = lambda _: release.wait(60) and Reply(status=status)
    first = asyncio.create_task(shop.order(None, ANN))
    await eventually(lambda: upstream.requests)
    again = (await shop.order(None, ANN)).problem
    assert (again["code"], "still running" in again["detail"]) == (REFUSED, True)
    upstream.reply = Reply()
    release.set()
    await first
    assert ending(await shop.order(None, ANN)) == ended


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        (Reply({"why": "half done"}, 500), "half done"),
        (Reply({"results": [{"id": 1}], "errors": [{"message": "no"}]}, 207), "partial_failure"),
        (Reply({}, 202), "pending"),
        (Reply(b"", 201, {"Location": "/orders/7"}), "/orders/7"),
    ],
)
async def test_whatever_may_have_taken_effect_is_not_repeated(shop, upstream, reply, shown):
    upstream.reply = reply
    await shop.order(None, ANN)
    assert shown in json.dumps((await shop.order(None, ANN)).problem["firstAnswer"])
    assert len(upstream.requests) == 1


async def test_a_write_whose_work_is_being_waited_for_is_still_running(shop, upstream):
    upstream.reply = Reply({"status": "running"}, 202, {"Location": "/work/1"})
    first = asyncio.create_task(shop.order(None, ANN))
    await eventually(lambda: len(upstream.requests) > 1)
    again = (await shop.order(None, ANN)).problem
    assert ("still running" in again["detail"], "firstAnswer" in again) == (True, False)
    upstream.reply = Reply({"status": "done"})
    await first
    assert (await shop.order(None, ANN)).problem["firstAnswer"]["data"] == {"status": "done"}


async def test_a_write_that_the_api_refused_is_sent_again(shop, upstream):
    upstream.reply = Reply(status=429)
    assert [ending(await shop.order(key)) for key in (None, "k", None)] == ["rate_limited"] * 3
    upstream.reply = Reply()
    assert [ending(await shop.order()) for _ in range(2)] == ["ok", REFUSED]


@pytest.mark.parametrize("first_key", [None, "given"])
async def test_a_later_call_that_was_refused_hides_no_earlier_one(shop, upstream, first_key):
    await shop.order("used", ANN, body={})
    await shop.order(first_key, ANN)
    upstream.reply = Reply(status=409)
    assert ending(await shop.order("second", ANN)) == "conflict"
    assert ending(await shop.order("used", ANN)) == "idempotency_key_reused"
    assert (await shop.order(None, ANN)).problem["firstAnswer"] == {"data": {"id": 2}}


async def test_after_five_minutes_it_is_a_new_write_whatever_was_replayed(shop, monkeypatch):
    await shop.order("k")
    monkeypatch.setattr("transom.writes.duplicates.RETRY_WINDOW_SECONDS", 0)
    await shop.order("k")
    assert [(await shop.order()).data["id"] for _ in range(2)] == [2, 3]


@pytest.mark.parametrize(
    ("body", "is_shown"),
    [
        ({"id": 1, "email": "ann@example.com", "lines": ["x" * 100] * 1000}, True),
        (b"id,email,note\n" + b"1,ann@example.com,x\n" * 50_000, True),
        (b"id: 1\nemail: ann@example.com\n", False),
    ],
    ids=["json", "csv", "yaml"],
)
async def test_the_first_answer_is_short_and_goes_through_todays_redact(
    open_shop, shop, upstream, store_url, body, is_shown
):
    upstream.reply = Reply(body, 201)
    await shop.order(None, ANN)
    later = await open_shop(upstream.url, store_url, tools={"redact": ["email"]})
    again = (await later.order(None, ANN)).problem
    assert (again["code"], "firstAnswer" in again) == (REFUSED, is_shown)
    assert "example.com" not in json.dumps(again)
    assert len(json.dumps(again)) < 10_000


def test_with_no_sign_in_it_is_compared_by_address_and_reveals_nothing(connect, upstream):
    upstream.reply = Reply({"receipt": "r-1"}, 201)
    client = connect(shop_server(upstream.url))

    def order(address, **more):
        with httpx.Client(transport=httpx.HTTPTransport(local_address=address)) as client.http:
            return client.call("createOrder", body={}, **more)

    assert order("127.0.0.1", idempotencyKey="private").data == order("127.0.0.2").data
    for address in ("127.0.0.1", "127.0.0.2"):
        again = order(address).problem
        assert (again["code"], set(again)) == (
            REFUSED,
            {"type", "title", "status", "detail", "code"},
        )
    assert len(upstream.requests) == 2


def test_the_call_command_does_not_repeat_a_write(upstream, tmp_path):
    (tmp_path / "transom.toml").write_text(shop_config(tmp_path, upstream.url, "store.db"))
    runs = [run_transom("call", "createOrder", '{"body": {}}', cwd=tmp_path) for _ in range(2)]
    assert [run.returncode for run in runs] == [0, 1]
    assert (json.loads(runs[1].stdout)["code"], len(upstream.requests)) == (REFUSED, 1)


@pytest.mark.parametrize(
    ("route", "name", "sent"),
    [
        ("POST /items", "createItem", 1),
        ("POST /items/cancel", "cancelItems", 1),
        ("GET /sms", "sendSms", 1),
        ("POST /items/search", "searchItems", 2),
        ("PATCH /item", "changeItem", 2),
        ("PUT /item", "replaceItem", 2),
    ],
)
def test_only_what_a_repeat_would_double_is_refused(api, upstream, route, name, sent):
    client = api(document(route, operationId=name))
    client.call(name)
    if sent == 1:
        assert problem_of(client, name).code == REFUSED
    else:
        client.call(name)
    assert [each.method for each in upstream.requests].count(route.split()[0]) == sent


@pytest.mark.parametrize(
    ("name", "options", "is_refused"),
    [
        ("charge", {}, True),
        ("charge", {"idempotent": True}, False),
        ("charge", {"dedupe_seconds": 0}, False),
        ("get_weather", {}, False),
        ("get_ticket", {"effect": "write"}, True),
    ],
)
def test_a_python_tool_that_writes_counts_as_a_post(name, options, is_refused):
    server, runs = Server(settings={"server": {"store": ":memory:"}}), []
    server.tool(name=name, **options)(lambda: runs.append(1))
    with testing.Client(server) as client:
        for _ in range(2):
            client.request("tools/call", name=name, arguments={})
    assert len(runs) == 2 - is_refused


@pytest.mark.parametrize(
    ("status", "orders", "again"), [(402, False, "no"), (402, True, REFUSED), (500, False, REFUSED)]
)
async def test_a_python_tool_that_refused_before_it_wrote_runs_again(
    open_shop, upstream, status, orders, again
):
    server = shop_server(upstream.url)

    @server.tool
    async def charge(context: Context) -> None:
        if orders:
            await context.call("createOrder", {"body": {}})
        raise Problem("no", "No.", status=status)

    shop = await open_shop(server)
    assert [ending(await shop.call("charge")) for _ in range(2)] == ["no", again]


async def test_a_tools_own_equal_calls_are_all_sent(open_shop, upstream):
    server = shop_server(upstream.url)

    @server.tool
    async def order_twice(context: Context) -> None:
        for _ in range(2):
            await context.call("createOrder", {"body": {"sku": "A1"}})

    shop = await open_shop(server)
    assert [ending(await shop.order()), ending(await shop.call("order_twice"))] == ["ok", "ok"]
    assert len(upstream.requests) == 3


@pytest.mark.parametrize(
    ("code", "endings"),
    [
        ("await call('createOrder', {'body': {}})", ["ok", REFUSED]),
        ("await call('createOrder', {'body': {}})\n1 / 0", ["script_failed", REFUSED]),
        ("1 / 0", ["script_failed"] * 2),
        ("1", ["ok"] * 2),
    ],
)
async def test_a_script_is_not_repeated_once_it_has_written(open_shop, upstream, code, endings):
    shop = await open_shop(upstream.url, tools={"scripts": True})
    script = {"code": code, "operations": ["createOrder"]}
    assert [ending(await shop.call("run_write_script", **script)) for _ in range(2)] == endings
    assert len(upstream.requests) == endings.count(REFUSED)
