"""Filters, overrides, fixed and hidden arguments, and overlays."""

import copy

import pytest

from support.documents import body, document, loaded, query, ref, refusal, tools_of
from transom import Caller, Problem, SetupError
from transom.testing import Client, RpcError

OWNER = {"name": "owner", "in": "path", "schema": {"type": "string"}}
REPO = {
    "type": "object",
    "required": ["team"],
    "properties": {"team": {"type": "string"}, "name": {"type": "string"}, "fork": ref("Repo")},
}
SPEC = document(
    {
        "/repos/{owner}": {
            "parameters": [OWNER],
            "get": {
                "operationId": "repos.list",
                "tags": ["Repo"],
                "parameters": [query("tenant"), query("filter", {"type": "object"})],
            },
            "post": {
                "operationId": "repoCreate",
                "tags": ["Repo"],
                "requestBody": body(ref("Repo")),
            },
            "delete": {"operationId": "repoDelete", "tags": ["Repo", "Admin"]},
        },
        "/search": {"post": {"operationId": "search"}},
    },
    components={"schemas": {"Repo": REPO}},
)


def error_of(**tools):
    with pytest.raises(SetupError) as raised:
        tools_of(SPEC, **tools)
    return str(raised.value)


@pytest.mark.parametrize(
    ("tools", "names"),
    [
        ({"include": ["tag:admin", "search"]}, "repoDelete search"),
        ({"include": ["get /repos/*"]}, "repos_list"),
        ({"include": ["/repos/{owner}"], "exclude": ["*Delete"]}, "repos_list repoCreate"),
        ({"include": ["repos.list"]}, "repos_list"),
        ({"exclude": ["POST /*"]}, "repos_list repoDelete"),
        ({"read_only": True}, "repos_list"),
        ({"read_only": True, "override": {"search": {"effect": "read"}}}, "repos_list search"),
        ({"include": ["find"], "override": {"search": {"name": "find"}}}, "find"),
        ({"include": ["tag:repo"], "exclude": ["repo*"], "override": {"search": {}}}, ""),
    ],
)
def test_filters_choose_the_tools(tools, names):
    assert list(tools_of(SPEC, **tools)) == names.split()


@pytest.mark.parametrize(
    "settings",
    [
        {"tools": {"override": {"repoDelete": {"fixed": {"owner": "{caller.acount}"}}}}},
        {"upstream": {"headers": {"X-Account": "{ caller.account }"}}},
        {"upstream": {"query": {"as": "{Caller.ID}"}}},
    ],
)
def test_a_misspelt_placeholder_stops_the_start(settings):
    with pytest.raises(SetupError, match="is never filled in"):
        loaded(SPEC, **settings)


def test_filters_that_leave_nothing_give_a_warning():
    [warning] = loaded(SPEC, tools={"include": ["repoDelete"], "read_only": True}).warnings
    assert "leave no operation" in warning


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ({"include": ["tag:rep"]}, '"tag:rep" matches no operation. Did you mean tag:repo?'),
        ({"exclude": ["repoDelte"]}, "Did you mean repoDelete?"),
        ({"override": {"repoDelte": {}}}, "[tools.override.repoDelte]"),
        ({"override": {"repoDelete": {"fixed": {"ownr": "a"}}}}, "Did you mean owner?"),
        ({"override": {"repoCreate": {"fixed": {"team": "a"}}}}, 'the pointer "/body/team"'),
        ({"override": {"repoCreate": {"fixed": {"body.team": "a"}}}}, 'the pointer "/body/team"'),
        ({"override": {"repoCreate": {"fixed": {"body": {"team": "a"}}}}}, 'fixed."/body/team" ='),
        ({"override": {"repoCreate": {"fixed": {"/body/taem": "a"}}}}, "Did you mean team?"),
        ({"override": {"search": {"name": "a"}, "repoDelete": {"name": "a"}}}, "both given"),
    ],
)
def test_a_setting_that_matches_nothing_is_an_error_with_the_nearest_name(tools, message):
    assert message in error_of(**tools)


@pytest.mark.parametrize("mode", ["direct", "search"])
def test_what_is_filtered_out_or_renamed_cannot_be_reached(agent, upstream, mode):
    client = agent(SPEC, mode=mode, exclude=["repoDelete"], override={"search": {"name": "find"}})
    for name in ("repoDelete", "search"):
        for tool, arguments in [
            (name, {"owner": "a"}),
            ("describe_operation", {"operation": name}),
            ("call_write", {"operation": name}),
            ("call_destructive", {"operation": name, "arguments": {"owner": "a"}}),
        ]:
            with pytest.raises((Problem, RpcError)):
                client.call(tool, **arguments)
    assert upstream.requests == []


@pytest.mark.parametrize(
    ("name", "override", "confirm"),
    [
        ("search", {"effect": "delete"}, True),
        ("search", {"effect": "delete", "confirm": False}, False),
        ("repoDelete", {"effect": "write"}, False),
        ("repoDelete", {"effect": "write", "confirm": True}, True),
    ],
)
def test_an_effect_moves_the_default_of_confirm(name, override, confirm):
    assert tools_of(SPEC, override={name: override})[name].guards.confirm is confirm


def test_settings_beat_x_transom_key_by_key():
    spec = copy.deepcopy(SPEC)
    wishes = {"name": "find", "scope": "staff", "timeout": 5, "redact": ["a"]}
    spec["paths"]["/search"]["post"]["x-transom"] = wishes
    override = {"find": {"timeout": 9, "description": "Finds.", "redact": ["b"]}}
    tool = tools_of(spec, override=override, redact=["c"])["find"]
    assert (tool.needed_scope, tool.guards.timeout, tool.description) == ("staff", 9, "Finds.")
    assert sorted(tool.output.redact) == ["a", "b", "c"]
    wishes["efect"] = "read"
    with pytest.raises(SetupError, match=r"x-transom of POST /search.*Did you mean effect"):
        tools_of(spec)


def test_name_length_keeps_names_short_and_distinct():
    ids = [f"listEveryArchivedRecordBy{key}" for key in ("Date", "Name")]
    spec = document({f"/{name}": {"get": {"operationId": name}} for name in ids})
    assert [len(name) for name in tools_of(spec, name_length=20)] == [20, 20]


def test_two_documents_share_one_server_and_neither_replaces_a_tool(upstream):
    server = loaded(SPEC, upstream={"url": f"{upstream.url}/one"})
    server.add_openapi(SPEC, upstream=f"{upstream.url}/two")
    with Client(server) as client:
        for name in client.tools():
            if name.startswith("search_"):
                client.call(name)
    assert [request.path for request in upstream.requests] == ["/one/search", "/two/search"]
    assert len(server.warnings) == 8


def test_a_fixed_argument_is_unseen_always_sent_and_cannot_be_replaced(agent, upstream):
    fixed = {"owner": "{caller.account}", "tenant": "t1"}
    client = agent(SPEC, override={"repos_list": {"fixed": fixed}})
    assert fixed.keys().isdisjoint(client.tools()["repos_list"]["inputSchema"]["properties"])
    ann = client.signed_in(Caller("key:1", "ann", scopes=None))
    refusal(ann, "repos_list", owner="bob")
    refusal(ann, "repos_list", filter={"tenant": "t2"})
    with pytest.raises(Problem, match="account"):
        client.call("repos_list")
    ann.call("repos_list", filter={"state": "open"})
    [sent] = upstream.requests
    assert (sent.path, sent.raw_query) == ("/repos/ann", "tenant=t1&state=open")


def test_a_fixed_field_of_the_body_cannot_be_replaced(agent, upstream):
    fixed = {"/body/team": "ours"}
    client = agent(SPEC, override={"repoCreate": {"fixed": fixed}})
    published = client.tools()["repoCreate"]["inputSchema"]["properties"]["body"]
    assert list(published["properties"]) == ["name", "fork"]
    for theirs in ({"team": "x"}, {"TEAM": "x"}, {"team[]": "x"}, '{"team": "x"}', [1]):
        refusal(client, "repoCreate", owner="a", body=theirs)
    client.call("repoCreate", owner="a")
    client.call("repoCreate", owner="a", body={"fork": {"team": "other"}})
    assert [request.json for request in upstream.requests] == [
        {"team": "ours"},
        {"fork": {"team": "other"}, "team": "ours"},
    ]


def test_a_hidden_parameter_is_given_only_by_fixed(agent, upstream):
    client = agent(SPEC, hide=["owner", "tenant"], override={"repo*": {"fixed": {"owner": "us"}}})
    refusal(client, "repos_list", tenant="x")
    refusal(client, "repos_list", filter={"tenant": "x"})
    refusal(client, "repoDelete", owner="x")
    client.call("repos_list")
    assert [(sent.path, sent.raw_query) for sent in upstream.requests] == [("/repos/us", "")]


def test_a_function_takes_fixed_arguments_too():
    override = {"greet": {"fixed": {"name": "Ann"}}}
    server = loaded(SPEC, tools={"override": override}, docs={"api": True})

    @server.tool(effect="read")
    def greet(name: str) -> str:
        """Greets."""
        return f"Hello, {name}"

    with Client(server.with_settings({"upstream": {"url": "http://127.0.0.1"}})) as client:
        refusal(client, "greet", name="Bob")
        assert client.call("greet").data == "Hello, Ann"


def overlaid(write, *actions):
    overlays = [
        write(f"{number}.json", {"overlay": "1.1.0", "actions": [action]})
        for number, action in enumerate(actions)
    ]
    return loaded(SPEC, api={"overlays": overlays})


def test_overlays_are_applied_in_order_and_leave_the_source_alone(write):
    before = copy.deepcopy(SPEC)
    server = overlaid(
        write,
        {"target": "$.paths.*[?@.tags[?@ == 'Admin']]", "remove": True},
        {"target": "$.paths.*.get.parameters[*]", "remove": True},
        {"target": "$.paths.*.get.parameters", "update": query("page")},
        {"target": "$.paths.*.post", "update": {"summary": "New", "tags": ["Extra"]}},
        {"target": "$.paths['/search'].post.summary", "update": "Newer"},
        {"target": "$.paths['/search'].post", "update": {"x-transom": {"effect": "read"}}},
        {"target": "$.info.title", "copy": "$.paths['/search'].post.summary"},
        {"target": "$.paths['/gone']", "update": {"summary": "Gone"}},
    )
    listing, create, search = server.definitions.tools
    assert list(listing.schema()["properties"]) == ["owner", "page"]
    assert (create.description, create.listing.tags) == ("New", ("Repo", "Extra"))
    assert (search.description, search.effect, server.apis[0].title) == ("Newer", "read", "Newer")
    [warning] = server.warnings
    assert "7.json, action 1: the target $.paths['/gone'] matches nothing" in warning
    assert before == SPEC


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"target": "$.paths./search", "remove": True}, "is not RFC 9535 JSONPath"),
        ({"remove": True}, "needs a `target`"),
        ({"target": "$.info"}, "does nothing"),
        ({"target": "$", "remove": True}, "removes the whole document"),
        ({"target": "$.info", "update": "text"}, "must be one too"),
        ({"target": "$.info", "copy": "$.paths.*"}, "matches 2 values"),
    ],
)
def test_a_mistake_in_an_overlay_names_its_action(write, action, message):
    with pytest.raises(SetupError) as raised:
        overlaid(write, action)
    assert "0.json, action 1" in str(raised.value)
    assert message in str(raised.value)
