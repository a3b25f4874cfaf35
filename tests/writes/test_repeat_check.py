"""With a repeat check, as the console sends, a write that the account has made waits for a yes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from secrets import token_hex

import pytest

from support.client import CallResult, Client
from support.helpdesk import desk, desk_server, let_time_pass  # noqa: F401
from support.payments import paid, paying, payments_server
from support.recorder import Reply
from transom import Context

REFUSED = "possible_duplicate"
FIVE = {"body": {"amount": 5}}


class Person:
    """Calls as the console does: with a new idempotency key, unless one is given, and the check."""

    def __init__(self, url, key="ann-1", browser="one"):
        self.client = Client(url, {"Authorization": f"Bearer {key}"})
        self.browser = browser

    def call(self, tool, arguments, known_until=0):
        check = {"browser": self.browser, "knownUntil": known_until}
        arguments = {"idempotencyKey": token_hex(8)} | arguments
        params = {"name": tool, "arguments": arguments, "_meta": {"transom/repeatCheck": check}}
        return CallResult(self.client.request("tools/call", params))

    def run(self, code, known_until=0, **more):
        arguments = {"code": code, "operations": ["pay"]} | more
        return self.call("run_write_script", arguments, known_until)


@pytest.fixture
def url(connect, upstream):
    return connect(payments_server(upstream.url)).url


def ending(answer):
    return answer.problem["code"] if answer.result.get("isError") else "ok"


def test_of_equal_payments_at_once_on_two_workers_one_is_made(connect, upstream, store_url):
    urls = [connect(payments_server(upstream.url, store_url)).url for _ in range(2)]
    people = [Person(urls[n % 2], f"ann-{n}") for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda person: person.call("pay", FIVE), people))
    assert sorted(map(ending, answers)) == ["ok"] + [REFUSED] * 7
    assert paid(upstream) == [5]


def test_a_yes_covers_only_the_writes_that_came_before_it(url, upstream):
    ann = Person(url)
    ann.call("pay", FIVE)
    known_until = ann.call("pay", FIVE).problem["knownUntil"]
    assert ending(ann.call("pay", FIVE, known_until)) == "ok"
    assert ending(ann.call("pay", FIVE, known_until)) == REFUSED
    assert paid(upstream) == [5, 5]


def test_a_repeat_that_the_api_refuses_hides_no_earlier_write(url, upstream):
    ann = Person(url)
    ann.call("pay", FIVE)
    known_until = ann.call("pay", FIVE).problem["knownUntil"]
    upstream.reply = Reply({}, 422)
    assert ending(ann.call("pay", FIVE, known_until)) == "upstream_error"
    assert ending(ann.call("pay", FIVE)) == REFUSED


def test_only_the_same_key_gets_the_first_answer_and_other_accounts_are_apart(url, upstream):
    upstream.reply = Reply({"id": "pay_1"})
    Person(url).call("pay", FIVE)
    assert Person(url).call("pay", FIVE).problem["firstAnswer"] == {"data": {"id": "pay_1"}}
    assert "pay_1" not in str(Person(url, "ann-2", "two").call("pay", FIVE).problem)
    assert ending(Person(url, "bob-1").call("pay", FIVE)) == "ok"


def test_a_write_is_known_for_as_long_as_its_key(connect, upstream, tmp_path, monkeypatch):
    store = str(tmp_path / "store.db")
    ann = Person(connect(payments_server(upstream.url, store)).url)
    ann.call("pay", FIVE)
    let_time_pass(store, monkeypatch, 23 * 3600)
    assert "23 hours ago, and succeeded" in ann.call("pay", FIVE).problem["detail"]
    let_time_pass(store, monkeypatch, 2 * 3600)
    assert ending(ann.call("pay", FIVE)) == "ok"


def test_a_script_cannot_catch_the_refusal_and_goes_on_after_a_yes(url, upstream):
    ann = Person(url)
    ann.call("pay", FIVE)
    code = f"{paying(1, 1)}try:\n    {paying(5)}except Exception:\n    pass\n{paying(6)}"
    stopped = ann.run(code, idempotencyKey="job").problem
    assert [write["outcome"] for write in stopped["writes"]] == ["ok", "ok", "not_sent"]
    assert stopped["repeated"] == FIVE
    assert ending(ann.run(code, idempotencyKey="job")) == REFUSED
    assert paid(upstream) == [5, 1, 1]

    assert ending(ann.run(code, stopped["knownUntil"], idempotencyKey="job")) == "ok"
    assert paid(upstream) == [5, 1, 1, 5, 6]
    assert ending(ann.call("pay", {"body": {"amount": 6}})) == REFUSED


def test_a_script_is_known_though_its_arguments_differ_on_each_run(url, upstream):
    upstream.reply = lambda _: Reply({"due": len(upstream.requests)})
    ann, code = Person(url), paying('(await call("getBalance", {}))["due"]')
    ann.run(code, idempotencyKey="first")
    again = ann.run(code).problem
    assert "An earlier run of this script" in again["detail"]
    assert again["firstRun"] == {"idempotencyKey": "first"}
    assert "firstRun" not in Person(url, "ann-2").run(code).problem
    assert paid(upstream) == [1]


def test_concurrent_writes_of_a_script_are_each_made_once_for_each_yes(url, upstream):
    code = """import asyncio
await asyncio.gather(*[call("pay", {"body": {"amount": n}}) for n in range(20)])"""
    ann = Person(url)
    assert ending(ann.run(code)) == "ok"
    stopped = ann.run(code, idempotencyKey="job").problem
    assert sorted(paid(upstream)) == [*range(20)]
    assert ending(ann.run(code, stopped["knownUntil"], idempotencyKey="job")) == "ok"
    assert sorted(paid(upstream)) == sorted([*range(20)] * 2)


def test_a_running_write_is_a_repeat_too(url, upstream):
    arrived, release = threading.Event(), threading.Event()
    upstream.reply = lambda _: arrived.set() or (release.wait(30) and Reply())
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(Person(url).call, "pay", FIVE)
        assert arrived.wait(30)
        second = Person(url, "ann-2").call("pay", FIVE)
        release.set()
    assert "has not been seen to finish" in second.problem["detail"]
    assert ending(first.result()) == "ok"


def test_a_function_is_checked_as_a_whole(connect, upstream):
    server = payments_server(upstream.url)

    @server.tool(effect="write")
    async def pay_twice(context: Context, amount: int) -> None:
        """Pays in two parts."""
        for _ in range(2):
            await context.call("pay", FIVE)

    ann = Person(connect(server).url)
    endings = [ending(ann.call("pay_twice", {"amount": amount})) for amount in (1, 2, 1)]
    assert endings == ["ok", "ok", REFUSED]


@pytest.mark.parametrize("resumable", [False, True])
def test_a_corrected_batch_waits_for_a_yes_if_the_first_stopped_halfway(
    connect, upstream, resumable
):
    server = payments_server(upstream.url)
    upstream.reply = lambda request: Reply({}, 422 if request.json["amount"] < 0 else 200)

    @server.tool(effect="write", resumable=resumable)
    async def pay_many(context: Context, amounts: list[int]) -> None:
        """Pays each amount."""
        for amount in amounts:
            await context.call("pay", {"body": {"amount": amount}})

    ann = Person(connect(server).url)
    ann.call("pay_many", {"amounts": [1, -2, 3]})
    refusal = ann.call("pay_many", {"amounts": [1, 2, 3]}).problem
    assert "but may have taken effect" in refusal["detail"]
    assert ending(ann.call("pay_many", {"amounts": [2, 3]}, refusal["knownUntil"])) == "ok"
    assert ending(ann.call("pay_many", {"amounts": [4]})) == "ok"
    assert paid(upstream) == [1, -2, 2, 3, 4]


def test_only_a_write_that_failed_in_part_stops_one_with_other_arguments(url, upstream):
    ann = Person(url)
    replies = [Reply({}, 500), Reply([{"status": 201}, {"status": 422}], 207), Reply()]
    endings = []
    for amount, upstream.reply in enumerate(replies):
        endings.append(ending(ann.call("pay", {"body": {"amount": amount}})))
    assert endings == ["upstream_error", "partial_failure", REFUSED]


def test_a_corrected_script_is_stopped_though_its_code_and_arguments_differ(url, upstream):
    upstream.reply = lambda _: Reply({"due": len(upstream.requests)})
    ann, code = Person(url), paying('(await call("getBalance", {}))["due"]')
    assert ending(ann.run(f"{code}1 / 0")) == "script_failed"
    assert ending(ann.run(code)) == REFUSED
    assert paid(upstream) == [1]


@pytest.mark.usefixtures("desk")
def test_what_is_harmless_to_repeat_raises_no_alarm(connect, upstream):
    ann = Person(connect(desk_server(upstream.url)).url)
    close_next = """for ticket in (await items("listTickets", {"state": "open"}))[:1]:
    await call("editTicket", {"id": ticket["id"], "body": {"state": "closed"}})"""
    for _ in range(2):
        assert ending(ann.call("putTicket", {"id": 9, "body": {"title": "New"}})) == "ok"
        assert ending(ann.run(close_next, operations=["editTicket"])) == "ok"


def test_a_post_that_looks_like_a_read_is_sent_again(url):
    ann = Person(url)
    assert [ending(ann.call("searchPayments", FIVE)) for _ in range(2)] == ["ok", "ok"]


def test_a_malformed_check_sends_nothing(url, upstream):
    assert "browser" in Person(url, browser=None).call("pay", FIVE).problem["detail"]
    assert not upstream.requests
