"""`[tools.define]`, `arguments`, patterns in overrides, and their mistakes."""

import copy
import json

import pytest

from support.documents import refusal
from support.recorder import Reply
from support.runs import SPEC, curated
from transom import Caller, Problem, Server, SetupError
from transom.testing import Client

STOP = """
[tools.define.stop_run]
operation = "set_state"
description = "Stops a run."
fixed = { "/body/state/type" = "STOPPING" }
arguments.run_id = { to = "/id", description = "From find_runs." }
arguments.reason = { to = "/body/state/message", default = "Stopped by {caller.account}" }
"""


def inputs(client, tool):
    schema = client.tools()[tool]["inputSchema"]
    own = ("idempotencyKey", "pageCursor", "selectFields")
    shown = {name: each for name, each in schema["properties"].items() if name not in own}
    return shown, schema.get("required", [])


def test_a_defined_tool_publishes_only_its_arguments_and_sends_its_defaults(agent, upstream):
    client = agent(STOP)
    shown, required = inputs(client, "stop_run")
    assert (list(shown), required) == (["run_id", "reason"], ["run_id"])
    assert shown["run_id"] == {"type": "string", "pattern": "^r", "description": "From find_runs."}
    client.call("stop_run", run_id="r1")
    client.call("stop_run", run_id="r2", reason="Late")
    client.call("stop_run", run_id="r3", reason=None)
    assert [(sent.path, sent.json["state"]) for sent in upstream.requests] == [
        ("/runs/r1/state", {"type": "STOPPING", "message": "Stopped by ann"}),
        ("/runs/r2/state", {"type": "STOPPING", "message": "Late"}),
        ("/runs/r3/state", {"type": "STOPPING", "message": "Stopped by ann"}),
    ]


def test_a_refusal_names_the_published_argument(agent, upstream):
    client = agent(STOP)
    assert "/run_id" in refusal(client, "stop_run", run_id="x")
    assert "/run_id" in refusal(client, "stop_run", run_id="r/../..")
    assert "unknown argument" in refusal(client, "stop_run", run_id="r1", body={})
    assert upstream.requests == []


def test_an_operations_rate_counts_the_tools_defined_on_it_unless_they_have_their_own(agent):
    client = agent("""
        [tools]
        override.list_runs.rate = "2/hour"
        define.first.operation = "list_runs"
        define.second.operation = "list_runs"
        define.apart = { operation = "list_runs", rate = "1/hour" }
    """)
    for tool in ("first", "list_runs", "apart"):
        client.call(tool)
    for tool in ("second", "first", "list_runs", "apart"):
        with pytest.raises(Problem) as refused:
            client.call(tool)
        assert refused.value.code == "rate_limited"


def test_it_is_one_call_with_its_operations_guards_and_its_own_scope(agent, upstream):
    client = agent("""
        [tools.override.delete_run]
        scope = "admin"
        redact = ["secret"]
        [tools.define.drop_run]
        operation = "delete_run"
        scope = "runs:drop"
        arguments.id = {}
        [tools.define.purge_run]
        operation = "delete_run"
        arguments.id = {}
    """)
    upstream.reply = Reply({"id": "r1", "secret": "s"})
    dropper = client.signed_in(Caller("key:2", scopes={"runs:drop"}))
    assert list(dropper.tools()) == ["drop_run"]
    assert dropper.tools()["drop_run"]["annotations"]["destructiveHint"]
    first = dropper.call("drop_run", id="r1", idempotencyKey="k")
    again = dropper.call("drop_run", id="r1", idempotencyKey="k")
    assert first.data == again.data == {"id": "r1"}
    assert (again.meta["idempotentReplay"], len(upstream.requests)) == (True, 1)
    assert again.meta["rateLimit"]["remaining"] == first.meta["rateLimit"]["remaining"] - 1
    assert "purge_run" not in client.signed_in(Caller("key:3", scopes={"write"})).tools()


def test_each_tool_of_one_operation_pages_by_parameters_that_it_does_not_publish(agent, upstream):
    def page(sent):
        asked = sent.json if sent.body else {key: int(text) for key, text in sent.query}
        start = asked.get("offset", (asked.get("page", 1) - 1) * 2)
        return Reply([{"id": number} for number in range(5)][start : start + 2])

    upstream.reply = page
    client = agent("""
        [tools.override.read_runs]
        effect = "read"
        arguments."/body/limit" = { default = 2 }
        [tools.define.by_body]
        operation = "read_runs"
        [tools.define.by_query]
        operation = "list_runs"
        fixed.per_page = 2
    """)
    for tool in ("by_body", "by_query", "read_runs"):
        found, cursor = [], None
        for _ in range(3):
            answer = client.call(tool, pageCursor=cursor)
            found += [run["id"] for run in answer.data]
            cursor = answer.pagination.get("nextCursor")
        assert found == [0, 1, 2, 3, 4]


def test_an_override_renames_rewords_and_moves_an_argument(agent, upstream):
    client = agent("""
        [tools.override.set_state]
        title = "Change a run"
        arguments.run = { to = "/id" }
        arguments.state = { to = "/body/state/type" }
        arguments."/body/state/message" = { description = "Why." }
    """)
    shown, required = inputs(client, "set_state")
    assert (list(shown), required) == (["body", "run", "state"], ["run", "state"])
    assert shown["body"]["properties"]["state"]["properties"] == {
        "message": {"type": "string", "description": "Why."}
    }
    assert client.tools()["set_state"]["title"] == "Change a run"
    client.call("set_state", run="r1", state="RUNNING")
    client.call("set_state", run="r1", state="RUNNING", body={"state": {"message": "Go"}})
    assert [sent.json["state"] for sent in upstream.requests] == [
        {"type": "RUNNING"},
        {"type": "RUNNING", "message": "Go"},
    ]


def test_an_optional_object_is_sent_only_with_its_arguments(agent, upstream):
    client = agent("""
        [tools.define.plan_run]
        operation = "create_run"
        arguments."/body/name" = {}
        arguments.start = { to = "/body/window/start" }
        arguments.end = { to = "/body/window/end" }
        arguments.colour = { to = "/body/labels/colour" }
        [tools.define.get_run]
        operation = "read_runs"
        arguments.id = { to = "/body/runs/ids/0", required = true }
        [tools.define.all_runs]
        operation = "read_runs"
    """)
    assert (inputs(client, "plan_run")[1], inputs(client, "get_run")[1]) == (["name"], ["id"])
    assert "start" in refusal(client, "plan_run", name="a", end="5")
    client.call("plan_run", name="a")
    client.call("plan_run", name="a", start="4", colour="red")
    client.call("get_run", id="r1")
    client.call("all_runs")
    assert [sent.json for sent in upstream.requests] == [
        {"name": "a"},
        {"name": "a", "window": {"start": "4"}, "labels": {"colour": "red"}},
        {"runs": {"ids": ["r1"]}},
        {},
    ]


def test_a_name_beats_a_pattern_and_a_later_pattern_an_earlier():
    settings = """
        [tools.override.read_runs]
        timeout = 1
        [tools.override."tag:runs"]
        timeout = 2
        [tools.override."POST /runs/*"]
        timeout = 3
    """
    timeouts = {tool.name: tool.guards.timeout for tool in curated(settings).definitions.tools}
    assert timeouts == {
        "list_runs": 2,
        "create_run": 2,
        "read_runs": 1,
        "delete_run": None,
        "set_state": 3,
    }


def test_a_renamed_tool_loses_the_title_that_the_document_gave_it(agent):
    tools = agent('tools.override.read_runs.name = "find"\n' + STOP).tools()
    titles = [tools[name].get("title") for name in ("find", "stop_run", "list_runs")]
    assert titles == ["Find", "Stop run", "Does list_runs"]


def test_x_transom_takes_the_same_keys(agent, upstream):
    spec = copy.deepcopy(SPEC)
    spec["paths"]["/runs/{id}"]["delete"]["x-transom"] = {"internal": True}
    spec["paths"]["/runs"]["post"]["x-transom"] = {
        "title": "New run",
        "validate": False,
        "fixed": {"/body/labels/by": "agent"},
        "arguments": {"name": {"to": "/body/name"}, "/body/priority": {"default": 3}},
    }
    client = agent("tools.override.create_run.arguments.name.default = 'Untitled'", spec)
    assert "delete_run" not in client.tools()
    client.call("create_run", body={"owner": [7]})
    assert upstream.requests[0].json == {
        "owner": [7],
        "labels": {"by": "agent"},
        "name": "Untitled",
        "priority": 3,
    }


def test_a_tool_is_defined_on_a_named_api(tmp_path, upstream):
    (tmp_path / "jobs.json").write_text(json.dumps(SPEC))
    api = {"spec": tmp_path / "jobs.json", "upstream": {"url": upstream.url}}
    tools = {
        "internal": ["api:jobs"],
        "override": {"api:jobs": {"redact": ["secret"]}},
        "define": {"runs": {"operation": "jobs_list_runs", "fixed": {"/tenant": "t1"}}},
    }
    upstream.reply = Reply({"id": 1, "secret": "s"})
    with Client(Server(settings={"apis": {"jobs": api}, "tools": tools})) as client:
        assert list(client.tools()) == ["runs"]
        assert client.call("runs").data == {"id": 1}
    assert upstream.requests[0].raw_query == "tenant=t1"


def test_a_defined_tool_may_take_the_name_of_an_internal_operation(agent, upstream):
    client = agent("""
        tools.internal = ["*"]
        tools.define.list_runs = { operation = "list_runs", fixed.tenant = "t1" }
    """)
    assert (list(client.tools()), inputs(client, "list_runs")) == (["list_runs"], ({}, []))
    client.call("list_runs")
    assert upstream.requests[0].raw_query == "tenant=t1"


def test_a_tool_is_defined_on_a_function():
    definition = {
        "operation": "greet",
        "fixed": {"word": "Hi"},
        "arguments": {"who": {"to": "/name"}},
    }
    server = Server(settings={"tools": {"internal": ["greet"], "define": {"hi": definition}}})

    @server.tool(effect="read")
    def greet(word: str, name: str) -> str:
        return f"{word}, {name}"

    with Client(server) as client:
        assert (list(client.tools()), client.call("hi", who="Ann").data) == (["hi"], "Hi, Ann")


def test_a_value_that_needs_an_account_is_forbidden_without_one(agent, upstream):
    with pytest.raises(Problem, match="account"):
        agent(STOP).signed_in(Caller("key:2", scopes=None)).call("stop_run", run_id="r1")
    assert upstream.requests == []


def test_text_from_the_environment_may_fix_a_number(agent, upstream):
    agent('tools.override.create_run.fixed."/body/priority" = "3"').call(
        "create_run", body={"name": "a"}
    )
    assert upstream.requests[0].json == {"name": "a", "priority": 3}


DEFINE = '[tools.define.x]\noperation = "set_state"\narguments.id = {}\n'
TYPED = DEFINE + 'arguments.type = { to = "/body/state/type" }\n'
OVERRIDE = "[tools.override.read_runs]\n"
MISTAKES = [
    ('[tools.define.x]\noperation = "set_stat"', "[tools.define.x] operation", "mean set_state?"),
    ("[tools.define.x]\ntitle = 'X'", "[tools.define.x]", "operation"),
    ('[tools.define."a b"]\noperation = "list_runs"', "a b", "letters"),
    (DEFINE, "[tools.define.x]", "requires /body/state, and nothing fills it"),
    (DEFINE + 'fixed."/body/state/message" = "m"', "[tools.define.x]", "/body/state/type"),
    (TYPED + 'arguments.m = { to = "/body/stat/message" }', "arguments.m", "Did you mean state?"),
    (TYPED + 'arguments.kind = { to = "/body/state/type" }', "arguments.kind", "Keep one"),
    (TYPED + 'arguments.m = { to = "body/state" }', "arguments.m", "JSON pointer"),
    (TYPED + 'arguments.pageCursor = { to = "/body/state/message" }', "pageCursor", "cannot be"),
    (TYPED + 'fixed."/body/state/type" = "RUNNING"', "arguments.type", "it is fixed"),
    (TYPED + '[tools.define.y]\noperation = "x"', "[tools.define.y]", "x is a defined tool"),
    (TYPED + 'name = "y"', "[tools.define.x]", "two names"),
    (TYPED.replace(".x]", ".list_runs]"), "[tools.define.list_runs]", "GET /runs has that name"),
    ('tools.exclude = ["set_state"]\n' + TYPED, "[tools.define.x]", "move it to internal"),
    (
        '[tools.override.set_state]\nfixed."/body/state" = { type = "RUNNING" }\n' + TYPED,
        "[tools.define.x] arguments.type",
        "/body/state is fixed by [tools.override.set_state]",
    ),
    (OVERRIDE + 'fixed."/body/runs/nme" = "a"', "read_runs] fixed", "Did you mean name?"),
    (OVERRIDE + 'fixed."/body/limit/a" = 1', "read_runs] fixed", "has no field a"),
    (OVERRIDE + 'fixed."/body/runs/ids/1" = "a"', "read_runs] fixed", "It is a list"),
    (OVERRIDE + 'fixed."/body/runs/operator" = "xor"', "read_runs] fixed", 'one of "and", "or"'),
    (OVERRIDE + 'fixed."/body/runs/name" = 5', "read_runs] fixed", "does not fit"),
    (OVERRIDE + 'fixed."/body/runs/ids" = "{caller.id}"', "read_runs] fixed", "expected array"),
    (OVERRIDE + 'arguments."/body/limit".default = "all"', '"/body/limit"', "expected integer"),
    (OVERRIDE + 'arguments."/body/limit".default = "{caller.acount}"', "/body/limit", "never"),
    (OVERRIDE + 'arguments."/body/runs/ids/0".description = "a"', "/body/runs/ids", "list of one"),
    (OVERRIDE + 'arguments.body.to = "/body/limit"', "arguments.body", "/body is named body too"),
    ("[tools.override.set_state]\narguments.id.hide = true", "arguments.id", "nothing fills it"),
    (
        OVERRIDE + 'name = "a"\n[tools.override."POST /runs/filter"]\nname = "b"',
        '[tools.override.read_runs] and [tools.override."POST /runs/filter"]',
        "two names",
    ),
    ('[tools.override."*_runs"]\nfixed.tenant = "t"', '"*_runs"] fixed', "read_runs has no arg"),
    ('[tools.override."get_*"]\ntimeout = 1', '[tools.override."get_*"]', "matches no operation"),
    ('tools.internal = ["tag:admn"]', "[tools] internal", "Did you mean tag:admin?"),
    ('toolsets.a.include = ["lst_runs"]', "[toolsets.a] include", "Did you mean list_runs?"),
    (
        'tools.internal = ["list_runs"]\ntoolsets.a.include = ["list_runs"]',
        "[toolsets.a]",
        "internal",
    ),
    (
        '[toolsets.a]\ninclude = ["tag:admin"]\npinned = ["list_runs"]',
        "[toolsets.a] pinned",
        "no tool",
    ),
    ("[toolsets.read-only]", "read-only", "another"),
    ('server.path = "/"\n[toolsets.console]', "console", "another"),
]


@pytest.mark.parametrize(("settings", "place", "fix"), MISTAKES)
def test_a_mistake_stops_the_start_with_its_place_and_fix(settings, place, fix):
    with pytest.raises(SetupError) as raised:
        curated(settings).prepare()
    assert place in str(raised.value)
    assert fix in str(raised.value)


def test_a_defined_tool_that_a_filter_leaves_out_gives_a_warning():
    assert [
        tool.name for tool in curated('tools.include = ["stop_run"]' + STOP).definitions.tools
    ] == ["stop_run"]
    [warning] = curated('tools.include = ["list_runs"]' + STOP).warnings
    assert "[tools.define.stop_run] is not served" in warning
