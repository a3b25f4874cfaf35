"""`ask`: the person sees a change before it is made, through their client or on its page."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.helpdesk import CLOSE_ALL, desk_server, let_time_pass, preview, run_plan
from support.operations import problem_of
from support.plan_pages import Visitor, status_of
from support.recorder import Reply
from transom import Caller, Context, SetupError, testing

ASK = {"ask": True}
BUSY = Reply({}, 429, {"RateLimit-Reset": "70"})
DELETED = [("DELETE", "/tickets/3", None)]
CLOSE = {"id": 3, "body": {"state": "closed"}}


@pytest.fixture
def start(connect, upstream, desk, tmp_path):
    store = str(tmp_path / "store.db")
    return lambda tools=ASK, **more: connect(desk_server(upstream.url, store, tools=tools, **more))


@pytest.fixture
def asked(upstream, desk):
    """Gives a client that can be asked, and the list of what its person sees."""

    def start(tools=ASK, person=lambda question: True):
        seen = []

        def see(question):
            seen.append(question)
            return person(question)

        return testing.Client(desk_server(upstream.url, tools=tools), person=see), seen

    return start


def decide(url, action):
    assert status_of(Visitor(url).press(action)).lower() == f"{action}d"


def link(client, tool="deleteTicket", arguments=None):
    problem = client.call(tool, arguments or {"id": 3}).problem
    assert (problem["code"], problem["status"]) == ("approval_required", 428)
    assert problem["url"] in problem["detail"]
    return problem["url"]


def test_a_client_that_can_be_asked_shows_the_record_that_a_delete_removes(asked, desk):
    client, seen = asked()
    with client:
        client.call("deleteTicket", id=3)
    assert 'It deletes:\ntitle: "Ticket 3"' in seen[0]
    assert (len(seen), desk.writes) == (1, DELETED)


def test_an_override_asks_about_one_tool_and_shows_before_and_after(asked, desk):
    client, seen = asked({"override": {"editTicket": ASK}, "redact": ["phone"]})
    with client:
        client.call("deleteTicket", id=4)
        client.call("editTicket", id=3, body={"state": "closed", "phone": "555-0999"})
    assert len(seen) == 1
    assert "state: open → closed" in seen[0]
    assert "555-0" not in seen[0]


def test_a_long_value_hides_no_other_from_the_person(asked):
    client, seen = asked({"override": {"createTicket": ASK}, "redact": ["phone"]})
    with client:
        client.call("createTicket", body={"title": "x" * 999, "priority": 9, "phone": "555-0999"})
    assert seen[0].endswith("body.priority: 9\nbody.phone: hidden-by-transom")


def test_an_override_can_spare_a_tool(asked, desk):
    client, seen = asked(ASK | {"override": {"deleteTicket": {"ask": False}}})
    with client:
        client.call("deleteTicket", id=3)
    assert (seen, desk.writes) == ([], DELETED)


def test_a_yes_is_no_yes_to_a_record_that_has_changed_meanwhile(asked, desk):
    def person(question):
        desk.tickets[3]["title"] = "Keep this"
        return "Keep this" not in question or None

    client, seen = asked(person=person)
    with client:
        assert problem_of(client, "deleteTicket", id=3).code == "declined"
    assert (len(seen), desk.writes) == (2, [])


def test_a_retry_is_replayed_with_no_new_question(asked, desk):
    client, seen = asked()
    with client:
        answers = [client.call("deleteTicket", id=3, idempotencyKey="k") for _ in range(2)]
    assert answers[1].meta["idempotentReplay"]
    assert (len(seen), desk.writes) == (1, DELETED)


def test_a_client_is_asked_about_a_plan_by_its_summary(asked, desk):
    client, seen = asked()
    with client:
        plan = client.call("preview_script", code=CLOSE_ALL).data
        assert seen == []
        client.call("run_write_script", plan=plan["plan"], summary=plan["summary"])
    assert seen == ["Make these changes?\n12 × editTicket: state open → closed"]
    assert len(desk.writes) == 12


@pytest.mark.parametrize("tools", [ASK, {"override": {"editTicket": ASK}}])
def test_with_ask_a_write_script_needs_a_plan(start, desk, tools):
    answer = start(tools).call("run_write_script", code=CLOSE_ALL, operations=["editTicket"])
    assert "preview_script" in answer.problem["detail"]
    assert desk.writes == []


def test_a_script_with_no_write_that_asks_needs_no_plan(start, desk):
    client = start({"override": {"deleteTicket": ASK}})
    assert client.call("run_write_script", code=CLOSE_ALL, operations=["editTicket"]).data["writes"]


def test_a_python_tool_can_ask_by_itself(upstream):
    server, paid = desk_server(upstream.url), []

    @server.tool(ask=True)
    def pay(cents: int) -> None:
        paid.append(cents)

    with testing.Client(server, person=lambda question: "cents: 5" in question or None) as client:
        client.call("pay", cents=5)
        assert problem_of(client, "pay", cents=6).code == "declined"
    assert paid == [5]


def test_a_caller_whose_person_can_reach_no_page_is_told_so(start, desk):
    client = start(auth={"anonymous": True})
    client.http.headers["X-Forwarded-For"] = "203.0.113.9"
    assert client.call("deleteTicket", id=3).problem["code"] == "confirmation_required"
    assert (preview(client, CLOSE_ALL)["url"], desk.writes) == (None, [])


@pytest.mark.parametrize("value", ["pages", "ask", 2])
def test_a_wrong_value_of_ask_names_the_right_ones(upstream, value):
    with pytest.raises(SetupError, match=r'\[tools\] ask: .*true.*"page"'):
        desk_server(upstream.url, tools={"ask": value})


def test_the_call_waits_for_the_page_and_then_runs_once(start, desk):
    client = start()
    url = link(client)
    assert (link(client), desk.writes) == (url, [])
    decide(url, "approve")
    assert start().call("deleteTicket", id=3).data is None
    assert link(client) != url
    assert desk.writes == DELETED


def test_of_calls_at_once_one_uses_the_approval(start, desk):
    clients = [start({"override": {"addComment": {"ask": "page"}}}) for _ in range(4)]
    comment = {"id": 3, "body": {"text": "Hi"}}
    decide(link(clients[0], "addComment", comment), "approve")
    with ThreadPoolExecutor(4) as threads:
        for n, client in enumerate(clients):
            threads.submit(client.call, "addComment", comment, idempotencyKey=f"k{n}")
    assert desk.comments == [(3, "Hi")]


def test_a_declined_call_never_runs(start, desk):
    client = start()
    decide(link(client), "decline")
    codes = [client.call("deleteTicket", id=3, idempotencyKey=key).problem["code"] for key in "ab"]
    assert (codes, desk.writes) == (["declined"] * 2, [])


def test_an_approval_is_for_its_arguments_alone(start, desk):
    client = start({"override": {"editTicket": ASK}})
    url = link(client, "editTicket", CLOSE)
    decide(url, "approve")
    for other in (CLOSE | {"id": 4}, CLOSE | {"body": {"state": "closed", "priority": 9}}):
        assert link(client, "editTicket", other) != url
    assert desk.writes == []


def test_an_approval_is_for_what_was_shown(start, desk):
    client = start({"override": {"editTicket": ASK}})
    edit = {"id": 3, "body": {"priority": 5}}
    url = link(client, "editTicket", edit)
    decide(url, "approve")
    desk.tickets[3]["priority"] = 9
    again = link(client, "editTicket", edit)
    assert (again != url, desk.writes) == (True, [])
    decide(again, "approve")
    desk.tickets[3]["title"] = "Renamed"
    assert client.call("editTicket", edit).data["priority"] == 5


def test_an_approval_is_one_callers(connect, upstream, desk):
    server = desk_server(upstream.url, tools=ASK)
    server.authenticator(lambda headers: Caller(headers["x-name"], account="acme"))
    client = connect(server, {"X-Name": "ada"})
    url = link(client)
    client.http.headers["X-Name"] = "eve"
    assert link(client) != url


def test_an_approval_lasts_an_hour(start, desk, tmp_path, monkeypatch):
    client = start()
    url = link(client)
    decide(url, "approve")
    let_time_pass(tmp_path / "store.db", monkeypatch, 3601)
    assert (link(client) != url, desk.writes) == (True, [])


def test_a_call_that_the_api_turns_away_keeps_its_approval(start, upstream, desk):
    client = start()
    decide(link(client), "approve")
    busy = [Reply({}, 429)]
    upstream.reply = lambda it: busy.pop() if busy and it.method == "DELETE" else desk(it)
    assert client.call("deleteTicket", id=3).problem["code"] == "rate_limited"
    assert client.call("deleteTicket", id=3).data is None
    assert desk.writes == DELETED


def test_ask_page_asks_no_client(asked, desk):
    client, seen = asked({"ask": "page"})
    with client:
        assert problem_of(client, "deleteTicket", id=3).status == 428
    assert (seen, desk.writes) == ([], [])


@pytest.mark.parametrize(("decision", "writes"), [("approve", 12), ("decline", 0)])
def test_a_plan_waits_for_its_page(start, desk, decision, writes):
    client = start()
    plan = preview(client, CLOSE_ALL)
    problem = run_plan(client, plan).problem
    assert (problem["code"], problem["url"], desk.writes) == ("approval_required", plan["url"], [])
    decide(plan["url"], decision)
    answers = [run_plan(client, plan) for _ in range(2)]
    assert len(desk.writes) == writes
    assert writes or [answer.problem["code"] for answer in answers] == ["declined"] * 2


def test_an_approved_plan_resumes_with_no_new_approval(start, upstream, desk):
    plan = preview(start(), CLOSE_ALL)
    decide(plan["url"], "approve")
    upstream.reply = lambda request: BUSY if request.path == "/tickets/3" else desk(request)
    assert run_plan(start(), plan).problem["code"] == "job_paused"
    upstream.reply = desk
    assert run_plan(start(), plan).data["writes"]
    assert len(desk.writes) == 12


def test_a_job_that_began_before_ask_was_turned_on_resumes(start, upstream, desk):
    job = {"code": CLOSE_ALL, "operations": ["editTicket"], "idempotencyKey": "k"}
    upstream.reply = lambda request: BUSY if request.path == "/tickets/3" else desk(request)
    assert start({}).call("run_write_script", job).problem["code"] == "job_paused"
    upstream.reply = desk
    assert start().call("run_write_script", job).data["writes"]
    assert len(desk.writes) == 12


def test_a_python_job_that_pauses_has_used_its_approval(connect, upstream, desk):
    server = desk_server(upstream.url)

    @server.tool(ask=True, resumable=True)
    async def greet(context: Context) -> None:
        for number in (1, 3):
            await context.call("addComment", {"id": number, "body": {"text": "Hi"}})

    client = connect(server)
    decide(client.call("greet").problem["url"], "approve")
    upstream.reply = lambda request: BUSY if "/3/" in request.path else desk(request)
    assert client.call("greet", idempotencyKey="a").problem["code"] == "job_paused"
    assert client.call("greet", idempotencyKey="b").problem["code"] == "approval_required"
    assert desk.comments == [(1, "Hi")]


def test_the_approval_of_a_call_is_no_plan_for_a_script(start):
    client = start()
    problem = client.call("deleteTicket", id=3).problem
    plan = {"plan": problem["url"].rpartition("/")[2], "summary": problem["summary"]}
    assert run_plan(client, plan).problem["code"] == "not_found"


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply({}, 202), "Check the result"),
        (Reply({}, 500), "Check the result"),
        (Reply({}, 422), "Approved"),
    ],
)
def test_the_page_says_done_only_of_a_call_that_was_seen_to_succeed(
    start, upstream, desk, reply, status
):
    client = start()
    decide(url := link(client), "approve")
    upstream.reply = lambda request: reply if request.method == "DELETE" else desk(request)
    client.call("deleteTicket", id=3)
    assert status_of(Visitor(url).open()) == status
