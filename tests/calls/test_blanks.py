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
OPEN = {"properties": {"project": {}}, "additionalProperties": True}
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
        ("PUT /notifications", {"ids": []}),
        ("POST /lists/{id}/unsubscribe", {"ids": []}),
        ("POST /lists/{id}/unsubscribe", {"member_ids": []}),
        ("POST /lists/unsubscribe", {"list_id": 1, "member_ids": []}),
        ("POST /emails/archive", {"message_ids": []}),
        ("POST /emails/archive", {"folder_id": ""}),
        ("POST /tasks/bulk-update", {"project": "", "set": {"state": "done"}}),
        ("POST /tasks/bulk-update", {"project": None, "set": {"state": "done"}}),
        ("POST /queues/{id}/purge", {"project": None}),
        ("POST /devices/settings", {"device_ids": [], "volume": 1}),
        ("DELETE /tasks", {"project_id": 1, "title": ""}),
    ],
)
def test_a_blank_filter_in_a_body_is_refused(api, route, body):
    client = api(operation(route, body=OPEN))
    assert "it is blank" in refusal(client, "op", body=body, **id_for(route))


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
        ("PATCH /tasks/bulk", {"actions": []}),
        ("POST /orders/cancel", {"order_id": 1, "reason": ""}),
        ("POST /settings", {"saved_filters": [], "conditions": []}),
        ("POST /account/update", {"default_query": "", "team_ids": []}),
        ("POST /issues", {"label_ids": [], "parent_id": ""}),
        ("POST /tasks/{id}/assign", {"user_ids": []}),
        ("PATCH /users/{id}/details", {"nickname": "", "manager_id": ""}),
        ("POST /tasks/bulk-update", {"task_ids": [1], "owner_id": "", "label_ids": []}),
        ("POST /tasks/bulk-update", {"ids": None, "project": 1, "set": {"owner_id": ""}}),
    ],
)
def test_blanks_that_are_values_are_sent(api, upstream, route, body):
    client = api(operation(route, body=OPEN, operationId=None))
    [name] = client.tools()
    client.call(name, body=body, **id_for(route))
    assert upstream.requests[-1].json == body


@pytest.mark.parametrize("where", ["{ }", "[\n]", '{"a": ""}', '{"id": {"in": []}}', "null", ","])
def test_a_filter_that_is_blank_inside_its_text_is_refused(api, upstream, where):
    client = api(operation("DELETE /tasks", parameter("where", schema=TEXT)))
    assert "it is blank" in refusal(client, "op", where=where)
    client.call("op", where='{"id": {"in": [1]}}')
    assert len(upstream.requests) == 1


def test_a_required_reference_makes_a_blank_reason_a_value(api, upstream):
    fields = record(booking_code=TEXT, reason=TEXT)
    body = {"booking_code": "A1", "reason": ""}
    assert "/reason" in refusal(api(operation("POST /cancel", body=fields)), "op", body=body)
    api(operation("POST /cancel", body=fields | {"required": ["booking_code"]})).call(
        "op", body=body
    )
    assert upstream.requests[-1].json == body


CHOICE = record(state=TEXT, ids=LIST, task_id=WHOLE, filter=record(state=TEXT), set=record(a=TEXT))


@pytest.mark.parametrize(
    ("route", "body", "hint"),
    [
        ("POST /tasks/delete", {"staet": "done"}, "Did you mean state?"),
        ("POST /tasks/delete", {"state": "done", "owner": 1}, "The fields are: state, ids"),
        ("POST /tasks/delete", {"filters": {"state": "done"}}, "Did you mean filter?"),
        ("POST /tasks/purge", {"task_id": 1, "before": 2}, "/body/before"),
        ("DELETE /tasks", {"filter": {"owner": 1}}, "/body/filter/owner"),
        ("POST /tasks/close", {"filter": {"owner": 1}}, "/body/filter/owner"),
        ("POST /tasks/bulk-update", {"owner": 1, "set": {"a": "b"}}, "/body/owner"),
    ],
)
def test_an_unknown_field_among_a_writes_filters_is_refused(api, route, body, hint):
    assert hint in refusal(api(operation(route, body=CHOICE)), "op", body=body)


@pytest.mark.parametrize(
    ("route", "schema", "body"),
    [
        ("POST /tasks/delete", CHOICE | {"additionalProperties": True}, {"owner": 1}),
        ("POST /tasks/delete", CHOICE, {"task_id": 1, "cause": "spam"}),
        ("POST /tasks/{id}/cancel", CHOICE, {"cause": "spam"}),
        ("POST /tasks/bulk-update", CHOICE, {"state": "open", "set": {"custom": 1}}),
        ("PATCH /tasks/{id}", CHOICE, {"filter": {"owner": 1}}),
        ("DELETE /tasks", LIST | {"items": record(id=WHOLE)}, [{"id": 1, "name": "a"}]),
    ],
)
def test_an_unknown_field_that_widens_nothing_is_sent(api, upstream, route, schema, body):
    api(operation(route, body=schema)).call("op", body=body, **id_for(route))
    assert upstream.requests[-1].json == body


@pytest.mark.parametrize(
    ("route", "only"),
    [
        ("DELETE /zones/{id}/cache", parameter("key")),
        ("POST /zones/{id}/purge", parameter("key")),
        ("PATCH /inventory", parameter("sku")),
        ("DELETE /sessions", parameter("X-User-Id", "header")),
    ],
)
def test_null_for_the_only_filter_is_refused(api, route, only):
    client = api(operation(route, only, parameter("X-Request-Id", "header")))
    arguments = {only["name"]: None, "X-Request-Id": "r1", **id_for(route)}
    assert f"/{only['name']} " in refusal(client, "op", **arguments)


@pytest.mark.parametrize(
    ("route", "unused"),
    [
        ("DELETE /tasks/{id}", parameter("X-User-Id", "header")),
        ("DELETE /tasks/{id}/cancel", parameter("at")),
        ("DELETE /users/{id}/avatar", parameter("reason")),
        ("DELETE /users/{id}/avatar", parameter("permanent", schema={"type": "boolean"})),
        ("DELETE /session", parameter("X-Request-Id", "header")),
        ("PATCH /account", parameter("update_mask")),
    ],
)
def test_null_for_an_unused_argument_does_not_stop_a_write_of_one_thing(
    api, upstream, route, unused
):
    api(operation(route, unused)).call("op", **{unused["name"]: None}, **id_for(route))
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("route", "name", "field", "is_sent"),
    [
        ("PUT /notifications", "updateNotifications", "ids", False),
        ("PUT /notifications", "markRead", "repos", False),
        ("POST /broadcasts", "createBroadcast", "segments", False),
        ("POST /reports", "createReport", "user_ids", False),
        ("POST /notes", "createNote", "tags", True),
        ("PUT /notes/{id}", "replaceNote", "tag_ids", True),
    ],
)
def test_a_form_loses_an_empty_list_only_where_that_means_none(
    api, upstream, route, name, field, is_sent
):
    client = api(operation(route, body=OBJECT, media_type=FORM, operationId=name))
    arguments = {"body": {"text": "a", field: []}, **id_for(route)}
    if is_sent:
        client.call(name, **arguments)
    else:
        assert "cannot carry" in refusal(client, name, **arguments)
    assert len(upstream.requests) == is_sent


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
