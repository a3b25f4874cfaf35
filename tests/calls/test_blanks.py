"""A blank value never widens a write, and never leaves a read in silence."""

import pytest

from support.documents import refusal
from support.operations import document, parameter, problem_of, server_for
from transom import Context
from transom.testing import Client

TEXT, WHOLE, OBJECT = {"type": "string"}, {"type": "integer"}, {"type": "object"}
LIST = {"type": "array"}
FORM = "application/x-www-form-urlencoded"
BLANKS = ["", " \t", [], {}, [""], [None], {"a": None}, {"a": []}, "{}", [1, ""], {"a": 1, "b": ""}]
BULK_WRITES = ["DELETE /tasks", "PATCH /tasks", "POST /tasks/close", "DELETE /lists/{id}/tasks"]
SCRIPTS = {"scripts": True}


def operation(route, *parameters, body=None, media_type="application/json", **more):
    path = [parameter("id", "path")] * ("{id}" in route)
    if body is not None:
        more["requestBody"] = {"content": {media_type: {"schema": body}}}
    return document(route, version="3.2.0", parameters=[*path, *parameters], **more)


def record(**properties):
    return OBJECT | {"properties": properties}


def id_for(route):
    return {"id": 7} if "{id}" in route else {}


def scripted(client, arguments):
    code = f'await call("op", {arguments!r})'
    return client.call("run_write_script", code=code, operations=["op"])


@pytest.mark.parametrize("route", BULK_WRITES)
@pytest.mark.parametrize(
    "declared",
    [{}, {"explode": False}, {"style": "deepObject"}, {"content": {"application/json": {}}}],
    ids=str,
)
def test_a_blank_filter_of_a_write_is_refused(api, upstream, route, declared):
    client = api(operation(route, parameter("project", **declared), parameter("state")))
    for blank in BLANKS:
        assert "/project" in refusal(client, "op", project=blank, state="open", **id_for(route))
    assert upstream.requests == []


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize("place", ["query", "header", "cookie"])
def test_a_write_never_loses_a_blank_that_its_schema_rules_out(api, upstream, place, validate):
    spec = operation("POST /tasks", parameter("dry_run", place, {"type": "boolean"}))
    client = api(spec, tools={"override": {"op": {"validate": validate}}})
    assert "it is blank" in refusal(client, "op", dry_run="")


def test_a_python_tool_that_writes_does_not_get_its_default_for_a_blank(upstream):
    server = server_for(document(), upstream.url)

    @server.tool(effect="delete")
    def purge(project: int | None = None) -> str:
        return "all"

    with Client(server) as client:
        assert "it is blank" in refusal(client, "purge", project="")


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("POST /tasks/delete", {}),
        ("POST /tasks/delete", {"project": ""}),
        ("POST /tasks/delete", {"project": None, "force": True}),
        ("POST /tasks/delete", {"filter": {"must": []}}),
        ("POST /tasks/delete", {"filter": {"state": "open", "project": ""}}),
        ("DELETE /tasks", {"ids": []}),
        ("DELETE /tasks", {"ids": [1, None]}),
        ("DELETE /tasks", []),
        ("PATCH /tasks", {"where": {}, "state": "done"}),
        ("PATCH /tasks", {"where": None, "state": "done"}),
        ("POST /tasks/close", {"ids": []}),
        ("POST /tasks/batch", {"operations": [{"delete": {"filter": {}}}]}),
        ("PUT /tasks/bulk", {"task_ids": [], "state": "done"}),
    ],
)
def test_a_blank_filter_in_a_body_is_refused(api, route, body):
    client = api(operation(route, body={"properties": {"project": {}}}))
    assert "it is blank" in refusal(client, "op", body=body)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("PATCH /tasks/{id}", {"note": "", "labels": [], "filter": {}, "due": None}),
        ("PATCH /me", {"nickname": "", "label_ids": []}),
        ("PUT /teams/{id}/members", {"ids": []}),
        ("POST /tasks/{id}/cancel", {"reason": ""}),
        ("POST /tasks/{id}/cancel", {}),
        ("DELETE /tasks/{id}", {"details": {"comment": ""}}),
        ("POST /tasks/delete", {"filter": None, "points": [1]}),
        ("POST /tasks/delete", {"filter": {"state": "open", "project": None}}),
        ("POST /tasks/delete", {"done": False, "project": 0}),
        ("DELETE /tasks", [{"id": 1, "note": ""}]),
        ("POST /tasks/search", {"filter": {}}),
    ],
)
def test_blanks_that_are_values_are_sent(api, upstream, route, body):
    client = api(operation(route, body={"properties": {"project": {}}}, operationId=None))
    [name] = client.tools()
    client.call(name, body=body, **id_for(route))
    assert upstream.requests[-1].json == body


def test_a_new_record_may_have_an_empty_filter(api, upstream):
    client = api(operation("POST /views", body=OBJECT, summary="Create a view"))
    client.call("op", body={"filter": {}})
    assert upstream.requests[-1].json == {"filter": {}}


@pytest.mark.parametrize(("route", "name"), [("PUT /cards/{id}", "due"), ("POST /me", "bio")])
def test_a_blank_in_a_query_still_clears_a_value(api, upstream, route, name):
    api(operation(route, parameter(name, schema=TEXT))).call("op", **{name: ""}, **id_for(route))
    assert upstream.requests[-1].query == [(name, "")]


def test_null_leaves_a_filter_out_unless_none_is_left(api, upstream):
    names = ("project", "state", "force")
    client = api(operation("DELETE /tasks", *map(parameter, names)))
    assert "/project" in refusal(client, "op", project=None, state=None, force=True)
    client.call("op", project=None, state="done", force=None)
    client.call("op")
    api(operation("DELETE /tasks/{id}", parameter("project"))).call("op", id=1, project=None)
    assert [sent.raw_query for sent in upstream.requests] == ["state=done", "", ""]


@pytest.mark.parametrize(
    "arguments",
    [
        {"project": None, "state": "done"},
        {"project": {"id": None, "kind": "a"}},
        {"body": {"filter": {"id": None, "kind": "a"}}},
        {"state": "done", "ifMatch": None},
        {"state": "done", "ifMatch": ""},
    ],
)
def test_none_in_a_scripts_write_is_a_missing_value(api, upstream, arguments):
    project = parameter("project", schema={"type": ["string", "object"]})
    spec = operation("DELETE /tasks", project, parameter("state"), body=OBJECT)
    client = api(spec, tools=SCRIPTS)
    with pytest.raises(Exception, match=r"invalid_arguments.*it is blank"):
        scripted(client, arguments)
    assert upstream.requests == []
    client.call("op", **arguments)


def test_a_filter_is_known_under_the_name_that_the_settings_give_it(api, upstream):
    spec = operation("POST /tasks/delete", body=record(filter=record(project=TEXT, state=TEXT)))
    moved = {"arguments": {"project": {"to": "/body/filter/project"}}}
    client = api(spec, tools={"override": {"op": moved}})
    assert "Fix /project" in refusal(client, "op", project="")
    assert "Fix /project" in refusal(client, "op", project=None)


@pytest.mark.parametrize("media_type", [FORM, "multipart/form-data"])
def test_an_update_refuses_what_a_form_cannot_carry(api, upstream, media_type):
    client = api(operation("POST /tasks/{id}", body=OBJECT, media_type=media_type))
    for tags in ([], ["a", None]):
        assert "cannot carry" in refusal(client, "op", id=1, body={"name": "a", "tags": tags})
    client.call("op", id=1, body={"name": "", "tags": None, "expand": []})
    assert len(upstream.requests) == 1


def test_a_querystring_is_checked_field_by_field(api):
    whole = {"name": "q", "in": "querystring", "content": {FORM: {"schema": OBJECT}}}
    client = api(operation("DELETE /tasks", whole))
    assert "/q/ids" in refusal(client, "op", q={"ids": [], "state": "done"})


def test_a_path_value_cannot_be_only_spaces(api):
    assert "cannot be blank" in refusal(api(operation("DELETE /tasks/{id}")), "op", id=" ")


READ = operation(
    "GET /tasks",
    parameter("ids", schema=LIST),
    parameter("tags", schema=LIST, explode=False),
    parameter("where", schema=OBJECT, style="deepObject"),
    parameter("project", schema=WHOLE),
    parameter("day", schema=TEXT | {"format": "date"}),
    parameter("expand", schema=LIST),
    parameter("exclude_ids", schema=LIST),
)
VANISHING = [{"ids": []}, {"tags": []}, {"ids": [None]}, {"where": {"id": {"in": []}}}]


@pytest.mark.parametrize("arguments", [*VANISHING, {"project": ""}, {"day": ""}], ids=str)
def test_a_read_says_what_it_left_out_and_a_script_is_refused(api, upstream, arguments):
    client = api(READ, tools=SCRIPTS)
    assert next(iter(arguments)) in client.call("op", **arguments).meta["note"]
    problem = problem_of(client, "run_script", code=f'await items("op", {arguments!r})')
    assert "invalid_arguments" in problem.detail
    assert [sent.raw_query for sent in upstream.requests] == [""]


def test_a_python_tools_read_is_refused_an_empty_list(upstream):
    server = server_for(READ, upstream.url)

    @server.tool(effect="read")
    async def chosen(context: Context) -> object:
        return await context.call("op", {"ids": []})

    with Client(server) as client:
        assert "an empty list" in problem_of(client, "chosen").detail
    assert upstream.requests == []


def test_an_empty_list_that_filters_nothing_needs_no_note(api):
    code = 'await call("op", {"expand": [], "exclude_ids": [], "where": {}, "project": None})'
    assert "note" not in api(READ, tools=SCRIPTS).call("run_script", code=code).meta
