"""Each answer fits the budget of the client that asked for it."""

import json
from itertools import cycle

import pytest

from support.client import Client
from support.documentation import dangling, read_yaml, routes_in, write_files
from support.documents import document as document_with
from support.operations import document, server_for
from support.recorder import Reply
from transom import Image, Problem, Server, Text
from transom import Reply as ToolReply
from transom.answers.client_limits import client_limit

CLAUDE, CODEX, OTHER = "claude-code/2.1.358 (sdk-cli)", "codex-mcp-client/0.177.4", "curl/8"
BUDGETS = {CLAUDE: 48_000, CODEX: 11_000, "node": 39_000, OTHER: 40_000}
ROWS = [{"id": number, "note": 'é "北"' * 4} for number in range(1500)]

each_client = pytest.mark.parametrize("agent", [CLAUDE, CODEX, OTHER], ids=lambda name: name[:5])


@pytest.fixture
def clients(connect):
    """A client of one server for each User-Agent."""
    made = []

    def start(server):
        url = connect(server).url
        by_agent = {agent: Client(url, {"user-agent": agent}) for agent in BUDGETS}
        made.extend(by_agent.values())
        return by_agent

    yield start
    for client in made:
        client.http.close()


def size_of(answer):
    return sum(len(block.get("text", "").encode()) for block in answer.result["content"])


def pages_for(agents, clients, tool, **arguments):
    """Every page, with `agents` taking turns. Each page must fit the client that got it."""
    answers = []
    for agent in cycle(agents):
        answers.append(answer := clients[agent].call(tool, arguments))
        assert size_of(answer) <= BUDGETS[agent]
        if not (cursor := answer.structured.get("pagination", {}).get("nextCursor")):
            return answers
        assert len(answers) < 200
        arguments["pageCursor"] = cursor
    raise AssertionError("there is no client")


def functions(**tools):
    return Server("acme", settings={"server": {"store": ":memory:"}, "tools": tools})


@pytest.mark.parametrize(
    ("name", "agent", "limit"),
    [
        ("claude-code", CLAUDE, 48_000),
        ("claude-code", "", 48_000),  # Over stdio.
        ("Claude Code (acme)", CLAUDE, 48_000),  # The name that it registered for OAuth.
        ("Codex", CODEX, 11_000),
        ("Gemini CLI MCP Client", "node", 39_000),
        ("gemini-cli-mcp-client", "", 39_000),
        ("claude-code", "a-gateway/1", 40_000),
        ("codex-mcp-client", "a-gateway/1", 11_000),
        ("claude-code", CODEX, 11_000),
        ("claude-ai", "Claude-User", None),
        ("claude-code-fork", "claude-code-fork/1", None),
        ("", "", None),
    ],
)
def test_a_client_is_known_by_its_name_or_its_user_agent(name, agent, limit):
    assert client_limit(name, agent) == limit


def test_a_page_fills_the_budget_of_its_client(clients, upstream):
    upstream.reply = Reply(ROWS)
    for agent, client in clients(server_for(document(), upstream.url)).items():
        assert BUDGETS[agent] - 100 < size_of(client.call("op")) <= BUDGETS[agent]


@pytest.mark.parametrize("setting", [2000, 60_000])
def test_the_setting_holds_for_every_client(clients, upstream, setting):
    upstream.reply = Reply(ROWS)
    server = server_for(document(), upstream.url, limits={"result_bytes": setting})
    for client in clients(server).values():
        assert setting - 100 < size_of(client.call("op")) <= setting


def test_pagination_and_meta_come_before_data(clients, upstream):
    upstream.reply = Reply(ROWS)
    answer = clients(server_for(document(), upstream.url))[OTHER].call("op")
    assert list(json.loads(answer.result["content"][0]["text"])) == ["pagination", "meta", "data"]


@pytest.mark.parametrize("stored_bytes", [2**30, 0], ids=["kept", "fetched again"])
@pytest.mark.parametrize("copies", [2, 5], ids=["in one piece", "in segments"])
@pytest.mark.parametrize("shape", ["list", "wrapped list", "text", "map"])
def test_a_cursor_goes_on_under_another_budget(clients, upstream, stored_bytes, copies, shape):
    rows = [row | {"id": number} for number, row in enumerate(ROWS * copies)]
    text, by_id = json.dumps(rows, ensure_ascii=False), {f"k{row['id']}": row for row in rows}
    whole = {"list": rows, "wrapped list": {"items": rows}, "text": text, "map": by_id}[shape]
    upstream.reply = Reply(json.dumps(whole, ensure_ascii=False, separators=(",", ":")).encode())
    upstream.reply.headers["content-type"] = "application/json"
    server = server_for(document(), upstream.url, limits={"stored_bytes": stored_bytes})
    parts = [page.data for page in pages_for([CODEX, CLAUDE, CODEX, OTHER], clients(server), "op")]

    assert len(parts) > 3
    if shape == "text":
        assert "".join(parts) == text
    elif shape == "map":
        assert [pair for part in parts for pair in part.items()] == list(by_id.items())
    else:
        assert [row for p in parts for row in (p if shape == "list" else p["items"])] == rows


@pytest.mark.parametrize("agents", [[CODEX], [CLAUDE], [CODEX, CLAUDE]])
def test_documentation_comes_in_whole_pages_for_each_client(clients, tmp_path, agents):
    guide = "# Guide\n\n" + "".join(f"## Part {n}\n\n{'Wörds. ' * 100}\n\n" for n in range(150))
    spec = document()
    spec["paths"] = {
        f"/item{n}": {"get": {"tags": ["items"], "description": "Words. " * 100, "responses": {}}}
        for n in range(150)
    }
    server = functions(mode="docs")
    server.add_openapi(spec)
    server.add_guides(write_files(tmp_path / "guides", {"guide.md": guide}))
    served = clients(server)
    guide_pages = pages_for(agents, served, "get_guide", slug="guide")
    spec_pages = pages_for(agents, served, "get_api_spec", api_group="items")
    specs = [read_yaml(page.data["spec"]) for page in spec_pages]

    assert "".join(page.data["content"] for page in guide_pages).strip() == guide.strip()
    assert [route for one in specs for route in routes_in(one)] == routes_in(spec)
    assert not any(map(dangling, specs))
    assert not any("truncated" in page.meta for page in guide_pages + spec_pages)
    for first, *_ in (guide_pages, spec_pages):
        assert size_of(first) > BUDGETS[agents[0]] * 0.8
    hits = pages_for(agents, served, "search_docs", query="Wörds", limit=50)
    assert sum(len(page.data) for page in hits) == len(
        served[CLAUDE].call("search_docs", query="Wörds", limit=50).data
    )


def test_a_search_a_definition_and_the_result_of_a_script_come_in_pages(clients, upstream):
    fields = {f"field{n}": {"type": "string", "description": "Words. " * 9} for n in range(130)}
    body = {"content": {"application/json": {"schema": {"type": "object", "properties": fields}}}}
    spec = document("POST /items", requestBody=body)
    spec["paths"] |= {f"/item{n}": {"get": {"summary": f"Get item {n}"}} for n in range(200)}
    served = clients(server_for(spec, upstream.url, tools={"mode": "search", "scripts": True}))

    hits = pages_for([CODEX], served, "search_operations", query="get item", limit=200)
    parts = pages_for([CODEX], served, "describe_operation", operation="op")
    results = pages_for([CODEX], served, "run_script", code="list(range(9000))")

    assert min(map(len, (hits, parts, results))) > 1
    assert len({hit["name"] for page in hits for hit in page.data}) == 200
    shown = "".join(json.dumps(part.data) for part in parts)
    assert all(f'"{name}"' in shown for name in fields)
    assert [n for page in results for n in page.data["result"]] == list(range(9000))
    tools = served[CODEX].tools()
    for name in ("search_operations", "describe_operation", "run_script"):
        assert "pageCursor" in tools[name]["inputSchema"]["properties"]


@each_client
def test_a_long_problem_is_cut_to_whole_json_that_says_so(clients, agent):
    server = functions()

    @server.tool(effect="read")
    def check() -> str:
        """Fails."""
        raise Problem("conflict", "Fix these. " * 3000, rows=ROWS, retryAfter=3)

    answer = clients(server)[agent].call("check")
    problem = answer.problem

    assert size_of(answer) <= 10_000
    assert (problem["code"], problem["retryAfter"]) == ("conflict", 3)
    assert problem["detail"].startswith("Fix these.")
    assert problem["rows"][:3] == ROWS[:3]
    assert problem["truncated"].startswith("Only the start of `detail` and `rows` fits")


def test_many_wrong_arguments_fit_a_small_budget(clients, upstream):
    names = [f"a_long_name_of_a_field_{n}" for n in range(10)]
    schema = {"type": "object", "properties": dict.fromkeys(names, {"enum": names})}  # noqa: RUF024
    spec = document(
        "POST /items", requestBody={"content": {"application/json": {"schema": schema}}}
    )
    server = server_for(spec, upstream.url, limits={"result_bytes": 1500})
    answer = clients(server)[OTHER].call("op", body=dict.fromkeys(names, "wrong"))

    assert size_of(answer) <= 1500
    assert answer.problem["errors"][0]["pointer"] == f"/body/{names[0]}"
    assert "`errors`" in answer.problem["truncated"]


@pytest.mark.parametrize(("failed", "is_cut"), [(3, False), (500, True)])
def test_a_partial_failure_says_if_it_does_not_name_every_part(clients, upstream, failed, is_cut):
    results = [{"id": number, "status": 422, "error": "Closed."} for number in range(failed)]
    upstream.reply = Reply({"results": [{"id": -1, "status": 200}, *results]}, 207)
    problem = clients(server_for(document("POST /items"), upstream.url))[CODEX].call("op").problem

    assert problem["code"] == "partial_failure"
    assert (problem["upstream"]["results"][1:] != results) == is_cut
    assert ("more may have failed" in problem.get("truncated", "")) == is_cut


def test_a_failed_script_says_how_much_of_its_output_is_left_out(clients, upstream):
    server = server_for(document(), upstream.url, tools={"scripts": True})
    problem = clients(server)[CODEX].call("run_script", code="print('x' * 2999)\n1 / 0").problem
    assert problem["output"] == "x" * 2000 + "\n[1,000 more characters]"


@each_client
def test_with_no_envelope_the_cursor_is_where_the_client_shows_it(clients, upstream, agent):
    upstream.reply = Reply(ROWS)
    server = server_for(document(), upstream.url, tools={"envelope": False})
    answer = clients(server)[agent].call("op")
    cursor = answer.result["_meta"]["pagination"]["nextCursor"]

    assert size_of(answer) <= BUDGETS[agent]
    if agent == OTHER:
        assert list(answer.structured) == ["result"]
        assert cursor in answer.result["content"][1]["text"]
    else:
        assert list(answer.structured) == ["transomNote", "result"]
        assert cursor in answer.structured["transomNote"]


@pytest.mark.parametrize("data", [{}, {"id": 1}])
def test_a_note_joins_an_object_with_no_envelope(clients, data):
    server = functions(envelope=False)

    @server.tool(effect="read")
    def read() -> ToolReply[dict]:
        """Reads."""
        return ToolReply(data, blocks=[Text("A remark.")])

    assert clients(server)[CODEX].call("read").structured == {"transomNote": "A remark."} | data


@each_client
def test_text_blocks_share_the_budget_with_the_data(clients, agent):
    server, remark = functions(), 'A "remark". ' * 300

    @server.tool(effect="read")
    def read() -> ToolReply[list]:
        """Reads."""
        too_long = [Text("x" * 30_000)] * 2
        return ToolReply(ROWS, blocks=[Text(remark), *too_long, Image(b"png", "image/png")])

    pages = pages_for([agent], clients(server), "read")
    _, *blocks, image = pages[0].result["content"]
    texts = [block["text"] for block in blocks] if agent == OTHER else pages[0].meta["text"]

    assert [row for page in pages for row in page.data] == ROWS
    assert texts[0] == remark
    assert texts[1].startswith("2 blocks of 60000 bytes in all are left out")
    assert image["type"] == "image"


@pytest.mark.parametrize(
    ("count", "shown"),
    [(200, None), (2000, ["… 1500 with no sign of failure", "… 499 with no sign of failure"])],
)
def test_the_failed_part_of_a_long_bulk_write_is_shown(api, upstream, count, shown):
    parts = [{"id": n, "status": 200} for n in range(count)]
    failed = parts[count * 3 // 4] = {"id": "x", "status": 422}
    upstream.reply = Reply({"results": parts}, 207)
    spec = document_with({"/rows": {"post": {"operationId": "addRows"}}})
    with pytest.raises(Problem) as raised:
        api(spec, limits={"result_bytes": 11_000}).call("addRows")
    extra = raised.value.extra
    assert extra["upstream"]["results"] == ([shown[0], failed, shown[1]] if shown else parts)
    assert ("truncated" in extra) == bool(shown)
