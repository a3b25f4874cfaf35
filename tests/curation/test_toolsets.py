"""Internal operations, `calls=`, toolsets and the read-only addresses."""

import json
import signal

import pytest

from support.client import Client as HttpClient
from support.documents import document
from support.recorder import Reply
from support.running import run_transom, wait_until
from support.runs import SPEC, curated
from transom import Caller, Context, Problem, SetupError
from transom.testing import Client

SETTINGS = """
[tools]
internal = ["set_state"]
[toolsets.support]
include = ["tag:runs", "stop_run", "sneak"]
exclude = ["read_runs"]
instructions = "Help."
[toolsets.finder]
include = ["list_runs", "delete_run"]
mode = "search"
pinned = ["list_runs"]
[toolsets.viewer]
read_only = true
"""


def with_functions(server):
    @server.tool(calls=["set_state"])
    async def stop_run(context: Context) -> None:
        await context.call("set_state", {"id": "r1", "body": {"state": {"type": "STOPPING"}}})

    @server.tool(effect="read")
    async def sneak(context: Context) -> None:
        await context.call("delete_run", {"id": "r1"})

    return server


@pytest.fixture
def at(connect, upstream):
    """A client of the address below the endpoint."""
    url = connect(with_functions(curated(SETTINGS, upstream.url))).url
    return lambda address: HttpClient(url + address)


def error_of(client, tool, **arguments):
    return client.post("tools/call", {"name": tool, "arguments": arguments}).json()["error"]


@pytest.mark.parametrize("mode", ["direct", "search"])
def test_an_internal_operation_is_shown_nowhere(connect, upstream, mode):
    settings = f'docs.api = true\n[tools]\nmode = "{mode}"\ninternal = ["set_state"]'
    client = connect(with_functions(curated(settings, upstream.url)))
    origin = client.url.removesuffix("/mcp")
    resources = client.request("resources/list")["resources"]
    shown = [
        client.tools(),
        client.call("list_api_groups").result,
        error_of(client, "set_stat"),
        client.call("describe_operation", operation="set_stat").result,
        *(client.request("resources/read", {"uri": each["uri"]}) for each in resources),
        *(client.http.get(origin + path).text for path in ("/openapi.json", "/llms.txt")),
    ]
    if mode == "search":
        shown += [client.call("search_operations", query=words).data for words in ("set state", "")]
        assert "no operation" in client.call("call_write", operation="set_state").problem["detail"]
    assert "set_state" not in json.dumps(shown)
    assert "stop_run" in client.http.get(f"{origin}/openapi.json").text
    assert error_of(client, "set_state")["message"].startswith("Unknown tool: set_state.")
    assert upstream.requests == []
    assert client.call("stop_run").data is None
    assert upstream.requests[0].path == "/runs/r1/state"


def test_scopes_apply_when_a_function_calls_an_internal_operation(upstream):
    settings = '[tools.override.set_state]\ninternal = true\nscope = "admin"'
    with Client(with_functions(curated(settings, upstream.url))) as client:
        with pytest.raises(Problem, match="admin"):
            client.signed_in(Caller("key:1", scopes={"write"})).call("stop_run")
        client.signed_in(Caller("key:1", scopes={"write", "admin"})).call("stop_run")
    assert len(upstream.requests) == 1


def test_a_pattern_in_internal_leaves_the_vendors_own_tools():
    settings = 'tools.internal = ["*"]\ntools.define.runs.operation = "list_runs"'
    tools = with_functions(curated(settings)).definitions.tools
    assert [tool.name for tool in tools] == ["stop_run", "sneak", "runs"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('tools.exclude = ["set_state"]', r'calls set_state.*internal = \["set_state"\]'),
        ('tools.override.set_state.name = "move"', "calls set_state, which is now named move"),
    ],
)
def test_a_function_whose_operation_is_gone_stops_the_start(settings, message):
    with pytest.raises(SetupError, match=message):
        with_functions(curated(settings)).prepare()


MODULE = """
from transom import Context, Server
server = Server.from_config("transom.toml")

@server.tool(effect="read", calls=["list_runs"])
async def runs(context: Context) -> object:
    return await context.call("list_runs")
"""


def test_a_reload_that_loses_a_called_operation_keeps_the_old_tools(serve, upstream, tmp_path):
    (tmp_path / "jobs.py").write_text(MODULE)
    (tmp_path / "api.json").write_text(json.dumps(SPEC))
    running = serve("jobs:server", "--upstream", upstream.url, config='api.spec = "api.json"')
    (tmp_path / "api.json").write_text(json.dumps(SPEC).replace("list_runs", "list_all_runs"))
    running.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "Not reloaded" in running.log)
    assert "runs calls list_runs" in running.log
    assert running.client.call("runs").data == {}


def test_each_address_lists_its_own_tools(at):
    listed = {
        "": "list_runs create_run read_runs delete_run stop_run sneak",
        "/read-only": "list_runs sneak",
        "/support": "list_runs create_run stop_run sneak",
        "/support/": "list_runs create_run stop_run sneak",
        "/support/read-only": "list_runs sneak",
        "/viewer": "list_runs sneak",
        "/finder/read-only": "search_operations describe_operation call_read list_runs",
    }
    assert {address: " ".join(at(address).tools()) for address in listed} == listed
    assert (
        at("/support").request("initialize", {"protocolVersion": "2025-11-25"})["instructions"]
        == "Help."
    )
    for address in ("/sales", "/read-only/support", "/support/read-only/read-only"):
        assert at(address).post("ping").status_code == 404


def test_nothing_outside_a_toolset_can_be_called_or_found_there(at, upstream):
    assert "Unknown tool" in error_of(at("/support"), "delete_run", id="r1")["message"]
    assert "Unknown tool" in error_of(at("/read-only"), "delete_run", id="r1")["message"]
    finder = at("/finder")
    hits = finder.call("search_operations", query="create run").data
    assert {hit["name"] for hit in hits} <= {"list_runs", "delete_run"}
    for tool in ("call_write", "describe_operation"):
        assert "no operation" in finder.call(tool, operation="create_run").problem["detail"]
    assert (
        "no operation"
        in at("/support").call("describe_operation", operation="delete_run").problem["detail"]
    )
    assert upstream.requests == []


def test_a_function_reaches_past_its_toolset_but_a_read_never_writes(at, upstream):
    for address in ("/support", "/read-only", "/support/read-only", "/viewer"):
        assert at(address).call("sneak").problem["code"] == "forbidden"
    assert upstream.requests == []
    assert at("/support").call("stop_run").data is None
    assert upstream.requests[0].method == "POST"


def test_a_cursor_and_an_idempotency_key_hold_at_every_address(at, upstream):
    write = {"body": {"name": "a"}, "idempotencyKey": "once"}
    at("/support").call("create_run", write)
    assert at("").call("create_run", write).meta["idempotentReplay"]
    upstream.reply = Reply([{"id": 1}], headers={"Link": '</runs?page=2>; rel="next"'})
    cursor = at("/support").call("list_runs").pagination["nextCursor"]
    assert at("/read-only").call("list_runs", pageCursor=cursor).data
    assert [sent.raw_query for sent in upstream.requests] == ["", "", "page=2"]


def test_the_tools_command_shows_a_toolset(tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(SPEC))
    (tmp_path / "transom.toml").write_text(
        'api.spec = "api.json"\ntoolsets.a.include = ["tag:runs"]'
    )
    shown = run_transom("tools", "--toolset", "a/read-only", "--json", cwd=tmp_path)
    assert [tool["name"] for tool in json.loads(shown.stdout)["tools"]] == ["list_runs"]
    assert "a/read-only" in run_transom("tools", "--toolset", "b", cwd=tmp_path).stderr


@pytest.mark.parametrize(("operations", "functions"), [(35, 0), (36, 0), (40, 0), (50, 33)])
def test_auto_lists_at_most_forty_tools_with_the_built_in_ones(tmp_path, operations, functions):
    (tmp_path / "a.md").write_text("# A\n\nText.\n")
    spec = document({f"/r{n}": {"get": {"operationId": f"getR{n}"}} for n in range(operations)})
    server = curated("", spec=spec)
    server.add_guides(tmp_path)
    for number in range(functions):
        server.tool(name=f"function{number}")(lambda: None)
    with Client(server) as client:
        listed = client.tools()
    assert len(listed) <= 40
    assert ("getR0" in listed) == (operations == 35)


DOCS_BESIDE_TOOLS = """
[tools]
mode = "{main}"
scripts = true
[toolsets.other]
mode = "{other}"
[files]
links = true
[docs]
api = true
"""


@pytest.mark.parametrize(("tools_at", "docs_at"), [("/other", ""), ("", "/other")])
def test_one_address_serves_documentation_and_another_every_tool(
    connect, upstream, tools_at, docs_at
):
    modes = {"main": "docs", "other": "direct"} if tools_at else {"main": "direct", "other": "docs"}
    url = connect(with_functions(curated(DOCS_BESIDE_TOOLS.format(**modes), upstream.url))).url
    tools, docs = HttpClient(url + tools_at), HttpClient(url + docs_at)

    assert docs.tools().keys() == {"list_api_groups", "get_api_spec"}
    assert tools.tools().keys() >= {"list_runs", "stop_run", "run_script", "create_upload"}
    assert not tools.call("stop_run").result.get("isError")
    script = {"code": "await call('delete_run', {'id': 'r1'})", "operations": ["delete_run"]}
    assert not tools.call("run_write_script", script).result.get("isError")
    assert [request.method for request in upstream.requests] == ["POST", "DELETE"]
    for name in ("list_runs", "run_script", "create_upload"):
        assert "Unknown tool" in error_of(docs, name)["message"]


def test_a_toolset_beside_docs_mode_is_checked_at_the_start():
    settings = DOCS_BESIDE_TOOLS.format(main="docs", other="direct")
    with pytest.raises(SetupError, match="does not give the address"):
        curated(settings, url=None).prepare()


def test_a_toolset_in_docs_mode_does_not_publish_the_reference_by_itself():
    server = curated('[toolsets.help]\nmode = "docs"')
    assert "get_api_spec" not in server.catalog.tools
    assert server.warnings == [
        "[toolsets.help] has no documentation to serve. Set guides, or api = true, under [docs]."
    ]
