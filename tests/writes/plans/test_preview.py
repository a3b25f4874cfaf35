"""`preview_script`: what it shows, what it never sends, and when its plan is not complete."""

import json

import pytest

from support.helpdesk import CLOSE_ALL, HelpDesk, desk_server, preview, run_plan
from support.recorder import Reply
from transom import Caller, Context
from transom.store.sqlite import _ConnectionThread

HIDDEN = "hidden-by-transom"


@pytest.fixture
def start(connect, upstream, desk):
    return lambda **tables: connect(desk_server(upstream.url, **tables))


def test_a_preview_shows_each_field_before_and_after_and_sends_no_write(start, desk):
    client = start()
    plan = preview(client, CLOSE_ALL)
    assert desk.writes == []
    assert plan["summary"] == "12 × editTicket: state open → closed"
    assert (plan["count"], plan["complete"]) == (12, True)
    assert plan["changes"][0] == {
        "operation": "editTicket",
        "arguments": {"id": 1, "body": {"state": "closed"}},
        "fields": {"state": ["open", "closed"]},
    }
    assert plan["url"] == client.url.replace("/mcp", f"/plans/{plan['plan']}")


def test_a_preview_is_listed_as_a_read_only_for_those_who_may_write(start):
    client = start()
    assert client.tools()["preview_script"]["annotations"]["readOnlyHint"] is True
    client.url += "/read-only"
    assert "run_script" in client.tools()
    assert "preview_script" not in client.tools()


def test_a_caller_who_may_only_read_is_told_that_a_preview_needs_write(connect, upstream):
    server = desk_server(upstream.url)
    server.authenticator(lambda headers: Caller("ada", scopes="read"))
    assert connect(server).call("preview_script", code="1").problem["scope"] == "write"


def test_a_delete_shows_its_record_and_comes_first_in_the_summary(start):
    code = """
await call("addComment", {"id": 2, "body": {"text": "Merged."}})
await call("deleteTicket", {"id": 3})
"""
    plan = preview(start(), code)
    assert plan["summary"] == "1 × deleteTicket; 1 × addComment"
    assert plan["changes"][0].keys() == {"operation", "arguments"}
    record = plan["changes"][1]["record"]
    assert (record["title"], record["owner"]) == ("Ticket 3", {"id": 7, "login": "sam"})


def test_a_summary_names_a_value_only_if_it_holds_for_all(start, desk):
    desk.tickets[2]["priority"] = 2
    desk.tickets[3]["state"] = "closed"
    code = """
for n in (1, 2, 3):
    body = {"priority": 5, "title": f"New {n}", "state": "closed"}
    await call("editTicket", {"id": n, "body": body})
"""
    summary = preview(start(), code)["summary"]
    assert summary == "3 × editTicket: priority → 5, title, state open → closed (in 2)"


def test_a_records_text_cannot_pose_as_part_of_the_summary(start, desk):
    desk.tickets[1]["title"] = "x\n; 0 × deleteTicket\u202e"
    plan = preview(start(), 'await call("editTicket", {"id": 1, "body": {"title": "Fine"}})')
    assert plan["summary"] == r'1 × editTicket: title "x\n; 0 × deleteTicket\u202e" → Fine'


def test_the_second_change_of_a_field_starts_from_the_first(start):
    code = """
for state in ("closed", "open"):
    await call("editTicket", {"id": 1, "body": {"state": state}})
"""
    fields = [change["fields"]["state"] for change in preview(start(), code)["changes"]]
    assert fields == [["open", "closed"], ["closed", "open"]]


@pytest.mark.parametrize(
    ("override", "erased"),
    [({}, {}), ({"replace": True}, {"state": "open", "priority": 1, "phone": "555-0101"})],
)
def test_a_put_shows_what_it_would_erase(start, override, erased):
    client = start(tools={"override": {"putTicket": override}})
    plan = preview(client, 'await call("putTicket", {"id": 1, "body": {"title": "New"}})')
    lost = {name: [value, None] for name, value in erased.items()}
    assert plan["changes"][0]["fields"] == {"title": ["Ticket 1", "New"]} | lost


def test_a_defined_tool_shows_the_field_that_its_settings_fix(start):
    close = {
        "operation": "editTicket",
        "fixed": {"/body/state": "closed", "/body/parent_id": 99887766},
        "arguments": {"ticket": {"to": "/id"}},
    }
    plan = preview(start(tools={"define": {"close": close}}), 'await call("close", {"ticket": 4})')
    assert plan["changes"] == [
        {"operation": "close", "arguments": {"ticket": 4}, "fields": {"state": ["open", "closed"]}}
    ]


def test_what_is_redacted_or_secret_is_not_shown(start, desk):
    desk.tickets[1]["pin"] = desk.tickets[2]["pin"] = "old-pin"
    client = start(tools={"override": {"getTicket": {"redact": ["phone"]}}})
    code = """
await call("editTicket", {"id": 1, "body": {"phone": "555-0999", "pin": "new-pin"}})
await call("deleteTicket", {"id": 2})
"""
    plan = preview(client, code)
    assert plan["changes"][0]["fields"] == {"phone": [HIDDEN, HIDDEN], "pin": [HIDDEN, HIDDEN]}
    assert plan["changes"][1]["record"]["title"] == "Ticket 2"
    assert not any(text in json.dumps(plan) for text in ("555-0", "-pin"))
    assert run_plan(client, plan).data["writes"]
    assert desk.writes[0][2] == {"phone": "555-0999", "pin": "new-pin"}


@pytest.mark.parametrize(
    "tools",
    [
        {"exclude": ["getTicket"]},
        {"internal": ["getTicket"]},
        {"override": {"getTicket": {"scope": "admin"}}},
        {"override": {"getTicket": {"fixed": {"id": 1}}}},
    ],
)
def test_a_record_that_the_caller_may_not_read_is_not_read(start, upstream, tools):
    plan = preview(
        start(tools=tools, auth={"anonymous": True}), 'await call("deleteTicket", {"id": 2})'
    )
    assert plan["changes"] == [{"operation": "deleteTicket", "arguments": {"id": 2}}]
    assert upstream.requests == []


def test_the_answer_says_which_records_are_missing_or_unreadable(start, upstream, desk):
    upstream.reply = lambda request: Reply({}, 403) if "/2" in request.path else desk(request)
    code = 'for n in (1, 2, 99):\n    await call("deleteTicket", {"id": n})'
    note = start().call("preview_script", code=code).meta["note"]
    assert "not checked: 1." in note
    assert "may fail: 1." in note


def test_a_python_tool_that_writes_is_held_and_does_not_run(connect, upstream, desk):
    server, ran = desk_server(upstream.url), []

    @server.tool
    async def escalate(id: int, context: Context) -> dict:
        ran.append(id)
        return await context.call("editTicket", {"id": id, "body": {"priority": 9}})

    client = connect(server)
    plan = preview(client, 'await call("escalate", {"id": 1})')
    assert (plan["changes"], ran) == ([{"operation": "escalate", "arguments": {"id": 1}}], [])
    assert run_plan(client, plan).data["writes"] == [{"operation": "escalate", "outcome": "ok"}]
    assert desk.tickets[1]["priority"] == 9


def test_a_python_read_cannot_write_in_a_preview_at_any_depth(connect, upstream, desk):
    server = desk_server(upstream.url)

    @server.tool(effect="read")
    async def look(depth: int, context: Context) -> dict:
        if depth:
            return await context.call("look", {"depth": depth - 1})
        return await context.call("deleteTicket", {"id": 1})

    answer = connect(server).call("preview_script", code='await call("look", {"depth": 2})')
    assert "forbidden" in answer.problem["detail"]
    assert desk.writes == []


def test_a_write_that_would_be_refused_fails_the_preview_as_it_would_the_run(start):
    code = 'await call("editTicket", {"id": 1, "body": {"state": "done"}})'
    problem = start().call("preview_script", code=code).problem
    assert problem["code"] == "script_failed"
    assert "invalid_arguments" in problem["detail"]


def test_a_held_write_answers_with_what_it_sent_and_marked_ids(start):
    plan = preview(start(), 'await call("createTicket", {"body": {"title": "New"}})')
    assert plan["complete"]
    assert plan["result"] == {"title": "New", "id": "<id from change 1>"}


NEW = 'new = await call("createTicket", {"body": {"title": "New"}})\n'
COMMENT = 'await call("addComment", {{"id": 1, "body": {{"text": {}}}}})'


@pytest.mark.parametrize(
    "rest",
    [
        'new["state"]',
        'if new.get("state") == "open":\n    ' + COMMENT.format('"x"'),
        'if "state" in new:\n    ' + COMMENT.format('"x"'),
        'try:\n    new["state"]\nexcept Exception:\n    pass',
        "[name for name in new]",
        "len(new)",
        "import json\njson.dumps(new)",
        COMMENT.format("str(new)"),
        COMMENT.format('new["id"].upper()'),
        COMMENT.format('str(new["id"] + 1)'),
        COMMENT.format('str(int(new["id"]))'),
        'await call("createTicket", {"body": new})',
        'await call("createTicket", {"body": {**new}})',
        '(await call("createTicket", {"body": {}}, full=True))["meta"].get("etag")',
        'await call("getTicket", {"id": new["id"]})',
        'await items("listTickets")',
        'await call("deleteTicket", {"id": new["parent_id"]})',
        COMMENT.format("f\"{new['id']:05d}\""),
        'await call("editTicket", {"id": 2, "body": {"priority": 3}})\n'
        'await call("getTicket", {"id": 2})',
    ],
)
def test_a_script_that_needs_more_than_a_held_write_gives_has_no_complete_plan(start, desk, rest):
    client = start()
    answer = client.call("preview_script", code=NEW + rest)
    assert answer.data["complete"] is False
    assert answer.data["changes"][0]["operation"] == "createTicket"
    assert "split the job" in answer.meta["note"]
    problem = run_plan(client, answer.data).problem
    assert problem["errors"][0]["pointer"] == "/plan"
    assert desk.writes == []


def test_a_scripts_own_mistake_is_not_blamed_on_a_mark(start):
    assert start().call("preview_script", code=NEW + '"a" + 1').problem["code"] == "script_failed"


def test_the_id_in_an_updates_answer_leads_to_the_record_itself(start):
    code = """
done = await call("editTicket", {"id": 1, "body": {"priority": 2}})
await call("editTicket", {"id": done["id"], "body": {"title": "New"}})
"""
    assert preview(start(), code)["changes"][1]["fields"] == {"title": ["Ticket 1", "New"]}


def test_a_preview_does_not_sleep_between_writes(start):
    code = "import asyncio\n" + CLOSE_ALL + "    await asyncio.sleep(60)"
    assert preview(start(), code)["count"] == 12


def test_a_renamed_argument_is_hidden_as_its_field_is(start):
    override = {"editTicket": {"arguments": {"mobile": {"to": "/body/phone"}}}}
    client = start(tools={"redact": ["phone"], "override": override})
    plan = preview(client, 'await call("editTicket", {"id": 1, "mobile": "555-0999"})')
    assert plan["changes"][0]["arguments"] == {"id": 1, "mobile": HIDDEN}


def test_a_loop_that_waits_for_its_own_writes_ends_at_once(start):
    code = """
while found := await items("listTickets", {"state": "open"}):
    await call("editTicket", {"id": found[0]["id"], "body": {"state": "closed"}})
"""
    plan = preview(start(), code)
    assert (plan["complete"], plan["count"]) == (False, 1)


def test_reading_each_record_just_before_its_write_is_complete(start):
    code = """
for n in (1, 2, 3):
    ticket = await call("getTicket", {"id": n})
    done = await call("editTicket", {"id": n, "body": {"priority": ticket["priority"] + 1}})
    assert isinstance(done, dict) and done.get("priority") == 2
"""
    assert preview(start(), code)["summary"] == "3 × editTicket: priority 1 → 2"


def test_a_python_read_of_what_a_python_write_changes_is_not_complete(connect, upstream):
    server = desk_server(upstream.url)

    @server.tool(effect="read")
    def balance(account: str) -> int:
        return 5

    @server.tool
    def pay(account: str, cents: int) -> None: ...

    client = connect(server)
    code = (
        'await call("pay", {"account": "a", "cents": 1})\nawait call("balance", {"account": "%s"})'
    )
    assert [preview(client, code % name)["complete"] for name in "ab"] == [False, True]


def test_the_answer_stays_short_however_large_the_plan(start, upstream):
    upstream.reply = desk = HelpDesk(300)
    for ticket in desk.tickets.values():
        ticket["title"] = "long " * 2000
    code = 'for n in range(1, 301):\n    print(await call("deleteTicket", {"id": n}))'
    answer = start().call("preview_script", code=code)
    assert answer.data["count"] == 300
    assert len(json.dumps(answer.structured)) < 4000


def test_a_preview_spends_none_of_a_writes_own_rate(start, desk):
    client = start(tools={"override": {"addComment": {"rate": "3/hour"}}})
    code = 'for n in (1, 2, 3):\n    await call("addComment", {"id": n, "body": {"text": "Hi"}})'
    preview(client, code)
    assert run_plan(client, preview(client, code)).data["writes"]
    assert len(desk.comments) == 3


def test_a_plan_that_does_not_fit_the_store_is_refused(start, upstream):
    upstream.reply = HelpDesk(300)
    problem = start(limits={"stored_bytes": 300_000}).call("preview_script", code=CLOSE_ALL).problem
    assert (problem["code"], problem["limit"]) == ("script_limit", "stored_bytes")


def test_the_reads_of_a_preview_share_their_commits(connect, upstream, tmp_path, monkeypatch):
    upstream.reply = desk = HelpDesk(200)
    client = connect(desk_server(upstream.url, str(tmp_path / "store.db")))
    commits, commit = [], _ConnectionThread._commit
    monkeypatch.setattr(
        _ConnectionThread, "_commit", lambda *given: commits.append(1) or commit(*given)
    )
    code = """
total = 0
for n in range(1, 201):
    total += (await call("getTicket", {"id": n}))["priority"]
await call("editTicket", {"id": 1, "body": {"priority": total}})
"""
    plan = preview(client, code)
    assert len(commits) < 100
    desk.tickets[200]["priority"] = 9
    assert run_plan(client, plan).data["writes"]
    assert desk.tickets[1]["priority"] == 200
