"""`run_write_script` with a plan: it makes the plan's changes, each once, and no others."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.client import Client
from support.helpdesk import (
    CLOSE_ALL,
    HelpDesk,
    desk_config,
    desk_server,
    let_time_pass,
    preview,
    run_plan,
)
from support.recorder import DROP, Reply
from support.running import run_transom, wait_until
from support.stores import SECRET
from transom import Caller

NEW_SECRET = "another secret that only the tests use, long enough"
CLOSED = [("PATCH", f"/tickets/{n}", {"state": "closed"}) for n in range(1, 13)]


@pytest.fixture
def start(connect, upstream, desk, tmp_path):
    """Starts a server. Those of one test share a store, as one that is reloaded does."""
    store = str(tmp_path / "store.db")
    return lambda **tables: connect(desk_server(upstream.url, store, **tables))


def refusing_once(desk, method, path):
    """Answers 429 to the first such request, for too long to wait."""
    left = [Reply({}, 429, {"RateLimit-Reset": "70"})]

    def reply(request):
        is_meant = left and (request.method, request.path) == (method, path)
        return left.pop() if is_meant else desk(request)

    return reply


def test_a_plan_makes_its_changes_and_reads_each_record_once_and_nothing_else(
    start, upstream, desk
):
    client = start()
    plan = preview(client, CLOSE_ALL + '"done"')
    upstream.requests.clear()
    data = run_plan(client, plan).data
    assert (data["result"], desk.writes) == ("done", CLOSED)
    assert [(each.method, each.path) for each in upstream.requests] == [
        (method, path) for _, path, _ in CLOSED for method in ("GET", "PATCH")
    ]


def test_a_record_that_came_after_the_preview_is_left_alone(start, desk):
    client = start()
    plan = preview(client, CLOSE_ALL)
    desk.tickets[13] = desk.tickets[1] | {"id": 13}
    assert run_plan(client, plan).data["writes"]
    assert desk.writes == CLOSED


@pytest.mark.parametrize("keys", [(None, None), ("a", "a"), ("a", "b"), ("a", None)])
def test_a_plan_runs_once_with_or_without_a_key(start, desk, keys):
    plan = preview(start(), CLOSE_ALL)
    first, again = (run_plan(start(), plan, idempotencyKey=key) for key in keys)
    assert (again.data, again.meta["idempotentReplay"]) == (first.data, True)
    assert desk.writes == CLOSED


def test_calls_at_once_on_two_workers_run_a_plan_once(start, desk):
    clients = [start(), start()] * 2
    plan = preview(clients[0], CLOSE_ALL)
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda client: run_plan(client, plan).data, clients))
    assert answers == [answers[0]] * 4
    assert desk.writes == CLOSED


def test_a_plan_does_not_run_again_once_its_key_has_expired(start, desk):
    client = start(limits={"idempotency_hours": 1 / 3600})
    plan = preview(client, 'await call("addComment", {"id": 1, "body": {"text": "Hi"}})')
    assert run_plan(client, plan).data["writes"]
    time.sleep(1.2)
    assert run_plan(client, plan).problem["code"] in ("not_found", "plan_stale")
    assert desk.comments == [(1, "Hi")]


def test_ids_of_new_records_reach_the_later_writes(start, desk):
    code = """
import asyncio
parent = await call("createTicket", {"body": {"title": "Parent"}})
async def child(n):
    new = await call("createTicket", {"body": {"title": "Child", "parent_id": parent["id"]}})
    await call("addComment", {"id": new["id"], "body": {"text": f"{n} of #{parent['id']}"}})
    await call("editTicket", {"id": n, "body": {"parent_id": new["id"], "title": str(new["id"])}})
    return new["id"]
await asyncio.gather(child(1), child(2))
"""
    client = start()
    plan = preview(client, code)
    assert (plan["complete"], plan["count"], desk.writes) == (True, 7, [])
    assert plan["changes"][1]["arguments"]["body"]["parent_id"] == "<id from change 1>"
    one, two = run_plan(client, plan).data["result"]
    assert sorted(desk.comments) == sorted([(one, "1 of #13"), (two, "2 of #13")])
    assert [desk.tickets[n]["parent_id"] for n in (1, 2, one, two)] == [one, two, 13, 13]


def test_text_that_looks_like_a_mark_stays_text(start, desk):
    desk.tickets[1]["title"] = text = "<id from change 1 #00000000>"
    code = """
title = (await call("getTicket", {"id": 1}))["title"]
await call("createTicket", {"body": {}})
await call("addComment", {"id": 2, "body": {"text": title}})
"""
    client = start()
    assert run_plan(client, preview(client, code)).data["writes"]
    assert desk.comments == [(2, text)]


def test_the_clock_the_random_numbers_and_the_order_of_answers_are_the_previews(
    start, upstream, desk
):
    def slowest_first(request):
        if request.method == "GET":
            time.sleep(0.05 * (6 - int(request.path[-1])))
        return desk(request)

    upstream.reply = slowest_first
    code = """
import asyncio, random, time
came = []
async def read(n):
    came.append((await call("getTicket", {"id": n}))["id"])
await asyncio.gather(*[read(n) for n in range(1, 6)])
await call("addComment", {"id": 1, "body": {"text": f"{came} {random.random()} {time.time()}"}})
"""
    client = start()
    plan = preview(client, code)
    assert run_plan(client, plan).data["writes"]
    assert desk.comments == [(1, plan["changes"][0]["arguments"]["body"]["text"])]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda desk: desk.tickets[5].update(state="closed"), "has another state"),
        (lambda desk: desk.tickets.pop(5), "no longer exists"),
    ],
)
def test_a_plan_stops_at_a_record_that_has_changed(start, desk, change, said):
    client = start()
    code = (
        CLOSE_ALL.replace("    await", "    try:\n        await") + "    except BaseException: pass"
    )
    plan = preview(client, code)
    change(desk)
    problem = run_plan(client, plan).problem
    assert (problem["code"], problem["status"], problem["change"]) == ("plan_stale", 409, 5)
    assert said in problem["detail"]
    assert problem["writes"] == [{"operation": "editTicket", "outcome": "ok"}] * 4
    assert run_plan(client, plan).problem["code"] == "plan_stale"
    assert desk.writes == CLOSED[:4]


def test_a_field_that_was_not_shown_may_change(start, desk):
    client = start()
    plan = preview(client, CLOSE_ALL + 'await call("deleteTicket", {"id": 12})')
    desk.tickets[5]["title"] = "Renamed"
    desk.tickets[12]["owner"]["open_tickets"] = 0
    assert run_plan(client, plan).data["writes"]
    assert len(desk.writes) == 13


def test_a_field_that_is_sent_back_unchanged_is_checked_too(start, desk):
    client = start()
    body = '{"title": "Ticket 1", "state": "closed"}'
    plan = preview(client, f'await call("editTicket", {{"id": 1, "body": {body}}})')
    assert plan["changes"][0]["fields"] == {"state": ["open", "closed"]}
    desk.tickets[1]["title"] = "Renamed"
    assert run_plan(client, plan).problem["fields"] == ["title"]
    assert desk.writes == []


COMMENT_THEN_DELETE = """
await call("addComment", {"id": 1, "body": {"text": "Going."}})
await call("editTicket", {"id": 1, "body": {"priority": 2}})
await call("editTicket", {"id": 1, "body": {"priority": 3}})
await call("deleteTicket", {"id": 1})
"""


@pytest.mark.parametrize("paused_at", [None, "POST", "PATCH", "DELETE"])
def test_a_plans_own_writes_do_not_make_it_stale(start, upstream, desk, paused_at):
    plan = preview(start(), COMMENT_THEN_DELETE)
    if paused_at:
        path = "/tickets/1" + "/comments" * (paused_at == "POST")
        upstream.reply = refusing_once(desk, paused_at, path)
        assert run_plan(start(), plan).problem["code"] == "job_paused"
    assert len(run_plan(start(), plan).data["writes"]) == 4
    assert [method for method, *_ in desk.writes] == ["POST", "PATCH", "PATCH", "DELETE"]


def test_a_record_is_checked_before_a_write_below_it(start, desk):
    client = start()
    plan = preview(client, COMMENT_THEN_DELETE)
    desk.tickets[1]["title"] = "Renamed"
    assert run_plan(client, plan).problem["code"] == "plan_stale"
    assert desk.writes == []


def test_a_parent_is_not_stale_for_the_children_that_the_plan_deletes(start, upstream, desk):
    desk.tickets[2]["parent_id"] = 1

    def counting(request):
        children = sum(each.get("parent_id") == 1 for each in desk.tickets.values())
        desk.tickets[1]["children"] = children
        return desk(request)

    upstream.reply = counting
    client = start()
    plan = preview(client, 'for n in (2, 1):\n    await call("deleteTicket", {"id": n})')
    assert plan["changes"][1]["record"]["children"] == 1
    assert len(run_plan(client, plan).data["writes"]) == 2


def test_a_record_that_the_plan_itself_creates_is_not_stale(start, desk):
    code = 'await call("createTicket", {"body": {}})\nawait call("deleteTicket", {"id": 13})'
    client = start()
    assert len(run_plan(client, preview(client, code)).data["writes"]) == 2
    assert 13 not in desk.tickets


@pytest.mark.parametrize("failure", [Reply({}, 429, {"RateLimit-Reset": "70"}), Reply({}, 500)])
def test_a_check_that_cannot_be_made_now_pauses_the_plan(start, upstream, desk, failure):
    plan = preview(start(), CLOSE_ALL)
    upstream.reply = lambda request: failure if request.path == "/tickets/3" else desk(request)
    assert run_plan(start(), plan).problem["code"] == "job_paused"
    assert desk.writes == CLOSED[:2]
    upstream.reply = desk
    assert run_plan(start(), plan).data["writes"]
    assert desk.writes == CLOSED


def test_a_write_that_the_plan_did_not_show_is_not_sent(start, upstream, desk):
    code = """
try:
    await call("editTicket", {"id": 1, "body": {"state": "closed"}})
except RuntimeError:
    await call("deleteTicket", {"id": 1})
"""
    client = start()
    plan = preview(client, code)
    upstream.reply = lambda request: Reply({}, 422) if request.method == "PATCH" else desk(request)
    problem = run_plan(client, plan).problem
    assert (problem["code"], desk.writes) == ("plan_stale", [])
    assert problem["writes"] == [{"operation": "editTicket", "outcome": "upstream_error"}]


def test_a_write_from_a_value_that_the_api_has_altered_is_not_sent(start, upstream, desk):
    code = """
new = await call("createTicket", {"body": {"title": "new"}})
await call("addComment", {"id": 1, "body": {"text": new["title"]}})
"""
    client = start()
    plan = preview(client, code)
    upstream.reply = Reply({"id": 13, "title": "NEW"}, 201)
    assert run_plan(client, plan).problem["code"] == "plan_stale"
    assert [each.path for each in upstream.requests] == ["/tickets"]


def test_changes_that_a_script_skips_after_a_failure_are_named(start, upstream, desk):
    code = """
for n in (1, 2, 3):
    try:
        await call("editTicket", {"id": n, "body": {"state": "closed"}})
        await call("addComment", {"id": n, "body": {"text": "Closed."}})
    except RuntimeError:
        print("failed", n)
"""
    client = start()
    plan = preview(client, code)
    fails = ("PATCH", "/tickets/2")
    upstream.reply = lambda it: Reply({}, 422) if (it.method, it.path) == fails else desk(it)
    problem = run_plan(client, plan).problem
    assert "without 1 of the plan's 6 changes: 4." in problem["detail"]
    assert (problem["output"], desk.comments) == ("failed 2\n", [(1, "Closed."), (3, "Closed.")])


def test_a_write_with_no_answer_is_not_sent_again(start, upstream, desk):
    client = start()
    plan = preview(client, CLOSE_ALL)
    drops = ("PATCH", "/tickets/2")
    upstream.reply = lambda it: desk(it) and DROP if (it.method, it.path) == drops else desk(it)
    for _ in range(2):
        assert run_plan(client, plan).problem["writes"][1]["outcome"] == "outcome_unknown"
    assert desk.writes == CLOSED[:2]


def test_a_paused_plan_is_cancelled_with_no_key(start, upstream, desk):
    plan = preview(start(), CLOSE_ALL)
    upstream.reply = refusing_once(desk, "PATCH", "/tickets/3")
    assert run_plan(start(), plan).problem["code"] == "job_paused"
    assert run_plan(start(), plan, cancelJob=True).problem["code"] == "job_cancelled"
    assert run_plan(start(), plan).problem["code"] == "job_cancelled"
    assert desk.writes == CLOSED[:2]


@pytest.mark.parametrize(
    ("more", "pointer"),
    [
        ({"summary": "1 × editTicket: state open → closed"}, "/summary"),
        ({"summary": None}, "/summary"),
        ({"code": 'await call("deleteTicket", {"id": 1})'}, "/code"),
        ({"operations": ["deleteTicket"]}, "/operations"),
        ({"plan": None}, "/code"),
    ],
)
def test_a_false_summary_or_a_script_beside_a_plan_is_refused(start, desk, more, pointer):
    client = start()
    plan = preview(client, CLOSE_ALL)
    assert run_plan(client, plan, **more).problem["errors"][0]["pointer"] == pointer
    assert desk.writes == []
    assert run_plan(client, plan, code="", operations=[]).data["writes"]


def test_a_plan_is_one_callers(connect, upstream, desk):
    server = desk_server(upstream.url, upstream={"shared": True})
    server.authenticator(lambda headers: Caller(headers["x-name"], account="acme"))
    client = connect(server, {"X-Name": "ada"})
    plan = preview(client, CLOSE_ALL)
    client.http.headers["X-Name"] = "eve"
    refusals = [run_plan(client, plan | {"plan": id}).problem for id in (plan["plan"], "0" * 24)]
    assert refusals[0] == refusals[1]
    assert (refusals[0]["code"], desk.writes) == ("not_found", [])


def test_a_caller_who_has_lost_a_scope_gets_no_recorded_read(connect, upstream, desk):
    override = {"listTickets": {"scope": "lists"}}
    server = desk_server(upstream.url, tools={"override": override})
    server.authenticator(lambda headers: Caller("ada", scopes=headers["x-scopes"]))
    client = connect(server, {"X-Scopes": "write lists"})
    plan = preview(client, CLOSE_ALL)
    client.http.headers["X-Scopes"] = "write"
    assert (run_plan(client, plan).problem["code"], desk.writes) == ("insufficient_scope", [])


def test_a_plans_reads_are_replayed_through_todays_redact(start):
    code = 'ticket = await call("getTicket", {"id": 1})\nawait call("createTicket", {})\nticket'
    plan = preview(start(), code)
    assert "phone" not in run_plan(start(tools={"redact": ["phone"]}), plan).data["result"]


@pytest.mark.parametrize("is_fixed", [True, False])
def test_a_plan_does_not_run_once_a_setting_would_send_something_else(start, desk, is_fixed):
    def fixing(priority):
        default = {"arguments": {"/body/priority": {"default": priority}}}
        override = {"fixed": {"/body/priority": priority}} if is_fixed else default
        return start(tools={"override": {"createTicket": override}})

    plan = preview(fixing(1), 'await call("createTicket", {"body": {"title": "New"}})')
    assert (run_plan(fixing(2), plan).problem["code"], desk.writes) == ("plan_stale", [])


def test_a_plan_lasts_an_hour_and_once_started_as_long_as_any_job(
    start, upstream, monkeypatch, tmp_path
):
    upstream.reply = desk = HelpDesk(3)
    desk.tickets[3]["title"] = "x" * 50_000
    code = """
for n in (1, 2, 3):
    title = (await call("getTicket", {"id": n}))["title"]
    await call("addComment", {"id": n, "body": {"text": str(len(title))}})
"""
    unused, started = (preview(start(), code) for _ in range(2))
    upstream.reply = refusing_once(desk, "POST", "/tickets/2/comments")
    assert run_plan(start(), started).problem["code"] == "job_paused"
    desk.tickets[3]["title"] = "Short"
    let_time_pass(tmp_path / "store.db", monkeypatch, 3 * 3600)
    assert run_plan(start(), unused).problem["code"] == "not_found"
    assert run_plan(start(), started).data["writes"]
    assert desk.comments == [(1, "8"), (2, "8"), (3, "50000")]


def test_a_plan_that_has_run_frees_the_room_of_its_reads(start, upstream):
    upstream.reply = desk = HelpDesk(1)
    desk.tickets[1]["title"] = "x" * 60_000
    client = start(limits={"stored_bytes": 1_000_000})
    code = 'await call("getTicket", {"id": 1})\nawait call("createTicket", {})'
    for _ in range(4):
        assert run_plan(client, preview(client, code)).data["writes"]


def test_a_change_costs_one_call_of_the_rate_in_the_preview_and_one_in_the_run(start):
    client = start(limits={"rate": "1000/hour"})
    code = """
for n in range(1, 11):
    await call("editTicket", {"id": n, "body": {"priority": 2}})
"""
    assert run_plan(client, preview(client, code)).data["writes"]
    assert client.call("getTicket", id=1).meta["rateLimit"]["remaining"] == 1000 - 11 - 11 - 1


def test_a_plan_outlasts_a_pause_and_a_change_of_secret_on_each_store(
    connect, upstream, desk, store_url
):
    def start(*secrets):
        return connect(desk_server(upstream.url, store_url, server={"secret": list(secrets)}))

    plan = preview(start(SECRET), CLOSE_ALL)
    upstream.reply = refusing_once(desk, "PATCH", "/tickets/3")
    assert run_plan(start(NEW_SECRET, SECRET), plan).problem["code"] == "job_paused"
    assert run_plan(start(NEW_SECRET, SECRET), plan).data["writes"]
    assert desk.writes == CLOSED


def test_a_plan_stops_when_its_account_is_blocked_and_goes_on_afterwards(
    serve, upstream, desk, tmp_path
):
    more = "auth.keys = true\nupstream.shared = true"
    running = serve(config=desk_config(tmp_path, upstream.url, tmp_path / "store.db", more))
    key = run_transom("keys", "create", "ann", cwd=tmp_path).stdout.strip()
    client = Client(running.url, {"Authorization": f"Bearer {key}"})
    plan = preview(client, CLOSE_ALL)

    def blocking(request):
        if (request.method, request.path) == ("PATCH", "/tickets/2"):
            run_transom("accounts", "block", "ann", cwd=tmp_path)
            time.sleep(2.1)  # A worker trusts its last check for two seconds.
        return desk(request)

    upstream.reply = blocking
    assert (run_plan(client, plan).problem["code"], desk.writes) == ("access_revoked", CLOSED[:2])
    run_transom("accounts", "unblock", "ann", cwd=tmp_path)
    wait_until(lambda: client.post("tools/list").status_code == 200)
    assert run_plan(client, plan).data["writes"]
    assert desk.writes == CLOSED


def test_a_plan_keeps_to_the_toolset_at_which_it_is_run(start, desk):
    client = start(toolsets={"comments": {"include": ["addComment", "getTicket"]}})
    plan = preview(client, CLOSE_ALL)
    client.url += "/comments"
    assert (run_plan(client, plan).problem["code"], desk.writes) == ("not_found", [])
    client.url = client.url.removesuffix("/comments")
    assert run_plan(client, plan).data["writes"]
