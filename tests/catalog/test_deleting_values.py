"""A call that gives an enum's deleting value is a delete."""

import json
from typing import Literal

import pytest

from support.documents import body, document, query, ref, tools_of
from support.operations import problem_of, server_for
from support.recorder import DROP
from transom import Caller, Context
from transom.testing import Client

ACTION = {"type": "string", "enum": ["create", "delete"]}
SEARCH = {"mode": "search"}


def record(**fields):
    return {"type": "object", "properties": fields}


def array(items):
    return {"type": "array", "items": items}


def spec():
    step = {"oneOf": [record(action={"const": word}) for word in ("create", "delete")]}
    tree = record(action=ACTION, children=array(ref("Tree")), data={"type": "object"})
    actions = {"enum": ["delete_tasks", "retrieve_predictions"]}
    paths = {
        "/actions": {"post": {"operationId": "act", "parameters": [query("id", actions)]}},
        "/bulk": {"patch": {"operationId": "bulk", "requestBody": body(record(steps=array(step)))}},
        "/tree": {"post": {"operationId": "tree", "requestBody": body(ref("Tree"))}},
        "/api.php": {
            "get": {
                "operationId": "rpc",
                "tags": ["pages"],
                "parameters": [query("action", {"enum": ["view", "delete"]})],
            }
        },
    }
    return document(paths, components={"schemas": {"Tree": tree}})


def assert_is_delete(client, upstream, operation, arguments):
    sent = len(upstream.requests)
    for dispatcher in ("call_read", "call_write"):
        refusal = problem_of(client, dispatcher, operation=operation, arguments=arguments)
        assert "Use call_destructive" in refusal.detail
    assert len(upstream.requests) == sent
    client.call("call_destructive", operation=operation, arguments=arguments)
    assert len(upstream.requests) == sent + 1


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("act", {"id": "delete_tasks"}),
        ("act", '{"id": "delete_tasks"}'),
        ("bulk", {"body": {"steps": [{"action": "create"}, {"action": "delete"}]}}),
        ("bulk", {"body": json.dumps({"steps": json.dumps(['{"action": "delete"}'])})}),
        ("tree", {"body": {"children": [{"children": [{"action": "delete"}]}]}}),
        ("rpc", {"action": "delete"}),
    ],
)
def test_only_call_destructive_runs_a_deleting_value(api, upstream, operation, arguments):
    assert_is_delete(api(spec(), tools=SEARCH), upstream, operation, arguments)


@pytest.mark.parametrize(
    ("dispatcher", "operation", "arguments"),
    [
        ("call_write", "act", {"id": "retrieve_predictions"}),
        ("call_write", "act", {}),
        ("call_write", "tree", {"body": {"action": "create", "data": {"action": "delete"}}}),
        ("call_read", "rpc", {"action": "view"}),
        ("call_destructive", "act", {"id": "retrieve_predictions"}),
    ],
)
def test_any_other_call_needs_no_more_than_before(api, upstream, dispatcher, operation, arguments):
    client = api(spec(), tools=SEARCH | {"ask": True})
    client.call(dispatcher, operation=operation, arguments=arguments)
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    "given", [{"action": " DELETE"}, {"Action": "delete"}, {"action": ["create,delete"]}]
)
def test_without_validation_other_spellings_count(api, upstream, given):
    client = api(spec(), tools=SEARCH | {"override": {"tree": {"validate": False}}})
    assert_is_delete(client, upstream, "tree", {"body": given})


def test_search_and_describe_say_which_values_need_call_destructive(api):
    client = api(spec(), tools=SEARCH)
    hit = client.call("search_operations", query="bulk").data[0]
    for told in (hit, client.call("describe_operation", operation="bulk").data):
        assert told["via"] == "call_write"
        assert told["deletes"] == {
            "with": {"/body/steps/action": ["delete"]},
            "via": "call_destructive",
        }


@pytest.mark.parametrize("name", ["act", "rpc"])
def test_a_listed_tool_has_the_hints_of_its_worst_call(api, name):
    tool = api(spec()).tools()[name]
    hints = tool["annotations"]
    assert (hints["readOnlyHint"], hints["destructiveHint"]) == (False, True)
    assert tool["_meta"] == {"anthropic/requiresUserInteraction": True}


def test_the_person_is_asked_about_the_delete_alone(upstream):
    questions = []
    server = server_for(spec(), upstream.url, tools={"ask": True})
    with Client(server, person=questions.append) as client:
        client.call("act", id="retrieve_predictions")
        assert problem_of(client, "act", id="delete_tasks").code == "declined"
    assert (len(questions), len(upstream.requests)) == (1, 1)


def test_an_inner_call_needs_what_a_delete_needs(upstream):
    server = server_for(spec(), upstream.url, tools={"ask": True})

    @server.tool
    async def tidy(context: Context) -> None:
        await context.call("act", {"id": "delete_tasks"})

    @server.tool(effect="read", calls=["rpc"])
    async def peek(context: Context) -> None:
        await context.call("rpc", {"action": "delete"})

    with Client(server) as client:
        assert problem_of(client, "tidy").code == "confirmation_required"
        assert problem_of(client, "peek").code == "forbidden"
    assert not upstream.requests


def test_what_may_only_read_cannot_delete_with_a_get(api, upstream):
    reader = api(spec()).signed_in(Caller("ann", scopes=frozenset({"read"})))
    assert problem_of(reader, "rpc", action="delete").code == "insufficient_scope"
    read_only = api(spec(), tools=SEARCH | {"read_only": True})
    arguments = {"operation": "rpc", "arguments": {"action": "delete"}}
    assert problem_of(read_only, "call_read", **arguments).code == "forbidden"
    assert not upstream.requests
    assert "call_destructive" not in read_only.tools()
    reader.call("rpc", action="view")


def test_a_groups_scope_lists_call_destructive_for_its_deleting_values(api):
    client = api(spec(), tools=SEARCH)
    for scope, is_listed in (("pages:write", True), ("pages:read", False)):
        tools = client.signed_in(Caller("ann", scopes=frozenset({scope}))).tools()
        assert ("call_destructive" in tools) is is_listed


def test_a_script_deletes_only_with_an_operation_that_it_names(api, upstream):
    client = api(spec(), tools={"scripts": True})
    code = 'await call("rpc", {"action": "delete"})'
    assert "run_write_script" in problem_of(client, "run_script", code=code).detail
    refusal = problem_of(client, "run_write_script", code=code, operations=["act"])
    assert "does not name it" in refusal.detail
    assert not upstream.requests
    done = client.call("run_write_script", code=code, operations=["rpc"])
    assert done.data["writes"] == [{"operation": "rpc", "outcome": "ok"}]


@pytest.mark.parametrize("override", [{}, {"arguments": {"action": {"description": "What."}}}])
def test_a_get_that_deletes_is_sent_once(api, upstream, override):
    client = api(spec(), tools={"override": {"rpc": override}})
    upstream.reply = DROP
    for _ in range(2):
        problem = problem_of(client, "rpc", action="delete", idempotencyKey="k")
        assert problem.code == "outcome_unknown"
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("table", "deleting", "mild"),
    [
        ({"fixed": {"/body/action": "delete"}}, {}, None),
        ({"fixed": {"/body/children": [{"action": "delete"}]}}, {}, None),
        ({"fixed": {"/body/children/0/action": "delete"}}, {}, None),
        ({"arguments": {"do": {"to": "/body/action"}}}, {"do": "delete"}, {"do": "create"}),
        ({"arguments": {"do": {"to": "/body/action", "default": "delete"}}}, {}, {"do": "create"}),
        (
            {"arguments": {"status": {"to": "/body/children"}}},
            {"status": '[{"action": "delete"}]'},
            {"status": []},
        ),
    ],
)
@pytest.mark.parametrize("is_defined", [False, True])
def test_fixed_default_and_renamed_values_count(api, upstream, table, deleting, mild, is_defined):
    name = "own" if is_defined else "tree"
    defined = {"define": {"own": table | {"operation": "tree"}}}
    client = api(spec(), tools=SEARCH | (defined if is_defined else {"override": {"tree": table}}))
    assert_is_delete(client, upstream, name, deleting)
    assert b"delete" in upstream.requests[0].body
    if mild:
        client.call("call_write", operation=name, arguments=mild)


def test_a_default_in_place_counts_until_the_agent_gives_another_value(api, upstream):
    override = {"tree": {"arguments": {"/body/action": {"default": "delete"}}}}
    client = api(spec(), tools=SEARCH | {"override": override})
    assert_is_delete(client, upstream, "tree", {})
    client.call("call_write", operation="tree", arguments={"body": {"action": "create"}})


def test_the_apis_own_default_counts(api, upstream):
    parameters = [query("action", ACTION | {"default": "delete"})]
    paths = {"/a": {"post": {"operationId": "op", "parameters": parameters}}}
    assert_is_delete(api(document(paths), tools=SEARCH), upstream, "op", {})


@pytest.mark.parametrize(
    "override", [{"fixed": {"id": "retrieve_predictions"}}, {"arguments": {"id": {"hide": True}}}]
)
def test_a_tool_that_can_no_longer_delete_is_a_plain_write(api, override):
    assert "_meta" not in api(spec(), tools={"override": {"act": override}}).tools()["act"]


def test_an_override_of_effect_or_confirm_is_the_vendors_word(api, upstream):
    override = {"act": {"effect": "write"}, "rpc": {"confirm": False}}
    client = api(spec(), tools=SEARCH | {"ask": True, "override": override})
    client.call("call_write", operation="act", arguments={"id": "delete_tasks"})
    assert_is_delete(client, upstream, "rpc", {"action": "delete"})


def test_a_python_tool_that_states_no_effect_is_judged_too(upstream):
    server = server_for(spec(), upstream.url, tools={"ask": True})

    @server.tool
    def manage(action: Literal["archive", "delete"]) -> str:
        return action

    with Client(server) as client:
        assert client.call("manage", action="archive").data == "archive"
        assert problem_of(client, "manage", action="delete").code == "confirmation_required"


def deleting_values(route, name, fields):
    method, path = route.split()
    operation = {"operationId": name}
    if method == "GET":
        operation["parameters"] = [query(key, schema) for key, schema in fields.items()]
    else:
        operation["requestBody"] = body(record(**fields))
    return tools_of(document({path: {method.lower(): operation}}))[name].deleting_values


def enum(*values):
    return {"type": "string", "enum": list(values)}


def variant(name):
    return record(**{name: {"type": "object"}}) | {"required": [name]}


@pytest.mark.parametrize(
    ("route", "name", "fields", "pointer"),
    [
        ("POST /a", "op", {"op": enum("task.run", "task.purge")}, "/body/op"),
        ("POST /a", "op", {"type": enum("KEEP", "BULK_DELETE")}, "/body/type"),
        ("POST /a", "op", {"actions": array(enum("archive", "trash"))}, "/body/actions"),
        ("POST /a", "op", {"ids": {"additionalProperties": ACTION}}, "/body/ids/*"),
        ("POST /a", "op", {"a": {"oneOf": [variant("put"), variant("delete")]}}, "/body/a/delete"),
        ("POST /batch", "op", {"method": enum("GET", "POST", "DELETE")}, "/body/method"),
        ("POST /webhooks/bulk", "bulkWebhooks", {"action": ACTION}, "/body/action"),
        ("POST /users/roles", "op", {"action": enum("add", "remove")}, "/body/action"),
        ("GET /queue", "getQueue", {"cmd": enum("peek", "flush")}, "/cmd"),
    ],
)
def test_an_enum_that_gives_an_order_has_deleting_values(route, name, fields, pointer):
    assert list(deleting_values(route, name, fields)) == [pointer]


@pytest.mark.parametrize(
    ("route", "name", "fields"),
    [
        ("GET /a", "op", {"status": enum("deleted", "delete"), "sort": enum("deleted_at")}),
        ("GET /a", "op", {"type": enum("create", "delete")}),
        ("GET /a", "listEntries", {"action": ACTION}),
        ("GET /a", "op", {"action": ACTION | {"description": "Filter by action."}}),
        ("GET /audit-log", "op", {"action": enum("view", "delete")}),
        ("POST /events/search", "searchEvents", {"action": ACTION}),
        ("POST /a", "op", {"events": array(enum("create", "delete", "issue.delete"))}),
        ("POST /a", "op", {"scopes": array(enum("delete")), "permission": enum("delete")}),
        ("POST /keys", "op", {"actions": array(enum("documents.get", "documents.delete"))}),
        ("POST /a", "op", {"on_delete": enum("cascade", "delete"), "sky": enum("clear")}),
        ("POST /a", "op", {"filter": record(action=ACTION), "rules": array(record(do=ACTION))}),
        ("POST /a", "op", {"action": enum("undo_delete", "restore", "deleted", "drag_and_drop")}),
        ("POST /permissions", "createPermission", {"action": ACTION}),
        ("POST /monitors", "createMonitor", {"method": enum("GET", "POST", "DELETE")}),
    ],
)
def test_an_enum_that_only_names_something_has_none(route, name, fields):
    assert deleting_values(route, name, fields) == {}
