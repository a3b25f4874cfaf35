"""What a document leaves unclear never widens a write, and never loses a restriction."""

import pytest

from support.documents import body, document, loaded, query, ref, refusal
from support.operations import parameter
from transom import SetupError

GONE = {"$ref": "#/components/parameters/Gone"}
STRAY = parameter("id", "path")
UNREADABLE = {
    "a broken reference": {"parameters": [GONE]},
    "no place": {"parameters": [{"name": "project"}]},
    "no such header": {"parameters": [parameter("X Project", "header")]},
    "a broken body": {"requestBody": GONE},
    "a body with no content": {"requestBody": {"required": True}},
    "a field beside a body": {"parameters": [parameter("b", "body"), parameter("p", "formData")]},
    "a field beside requestBody": {
        "parameters": [parameter("p", "formData")],
        "requestBody": body({}),
    },
}


def with_operation(route, **operation):
    method, path = route.split()
    return document({path: {method.lower(): {"operationId": "op"} | operation}})


@pytest.mark.parametrize("flaw", UNREADABLE)
def test_a_write_with_a_part_that_cannot_be_read_is_served_only_as_a_read(flaw):
    spec = with_operation("POST /items", **UNREADABLE[flaw])
    server = loaded(spec)
    [warning] = server.warnings
    assert "op (POST /items) is not served" in warning
    assert "op" not in server.catalog.reachable
    as_read = loaded(spec, tools={"override": {"op": {"effect": "read"}}})
    assert as_read.catalog.operations["op"].source.warnings()[0] in warning


@pytest.mark.parametrize(
    ("route", "parameters", "is_served"),
    [
        ("DELETE /items", [STRAY], False),
        ("PATCH /items", [STRAY], False),
        ("POST /items/purge", [STRAY], False),
        ("GET /items", [GONE, query("action", {"enum": ["show", "delete"]})], False),
        ("GET /items", [GONE], True),
        ("POST /items", [STRAY], True),
        ("DELETE /items/{key}", [STRAY], True),
        ("DELETE /items", [STRAY, query("id")], True),
    ],
)
def test_an_operation_is_left_out_only_if_it_could_do_more(route, parameters, is_served):
    server = loaded(with_operation(route, parameters=parameters))
    assert ("op" in server.catalog.operations) is is_served


def test_the_settings_may_still_name_such_a_write_but_a_function_may_not_call_it():
    spec = with_operation("DELETE /items", parameters=[GONE])
    assert "is not served" not in " ".join(loaded(spec, tools={"exclude": ["op"]}).warnings)
    server = loaded(spec, tools={"internal": ["op"]})

    @server.tool(calls=["op"])
    def tidy() -> None: ...

    with pytest.raises(SetupError, match=r"calls op, which is not served.*Gone"):
        server.prepare()


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize("schema", [{}, ref("Gone"), {"type": "Status"}, {"type": "string"}])
@pytest.mark.parametrize(
    ("route", "declared"),
    [
        ("DELETE /items", {"place": "query"}),
        ("GET /items", {"place": "query"}),
        ("DELETE /items", {"place": "cookie"}),
        ("DELETE /items{status}", {"place": "path", "style": "matrix", "explode": True}),
    ],
)
def test_an_object_does_not_replace_the_name_of_a_filter(
    api, upstream, route, declared, schema, validate
):
    spec = with_operation(route, parameters=[parameter("status", schema=schema, **declared)])
    client = api(spec, tools={"override": {"op": {"validate": validate}}})
    assert "/status" in refusal(client, "op", status={"eq": "draft"})
    assert upstream.requests == []


@pytest.mark.parametrize(
    ("declared", "sent"),
    [
        ({"schema": {"properties": {"eq": {}}}}, ("eq", "a")),
        ({"schema": {"anyOf": [{"type": "string"}, {"type": "object"}]}}, ("eq", "a")),
        ({"style": "deepObject", "explode": True}, ("status[eq]", "a")),
        ({"content": {"application/json": {}}}, ("status", '{"eq":"a"}')),
    ],
)
def test_an_object_is_sent_where_the_document_says_how(api, upstream, declared, sent):
    spec = with_operation("DELETE /items", parameters=[parameter("status", **declared)])
    api(spec).call("op", status={"eq": "a"})
    assert upstream.requests[0].query == [sent]


def test_an_object_does_not_replace_the_name_of_a_forms_field(api, upstream):
    fields = {"properties": {"status": {}, "range": {"type": "object"}}}
    encoding = {name: {"explode": True} for name in fields["properties"]}
    form = body(fields, "application/x-www-form-urlencoded", encoding=encoding)
    client = api(with_operation("POST /items/purge", requestBody=form))
    assert "/body/status" in refusal(client, "op", body={"status": {"eq": "a"}})
    client.call("op", body={"range": {"from": "a"}})
    assert [sent.body for sent in upstream.requests] == [b"from=a"]


INTERNAL = {"x-transom": {"internal": True}}


@pytest.mark.parametrize(
    ("spec", "where"),
    [
        (document({"/a": {"post": {}} | INTERNAL}), "the path /a"),
        (document({"/a": {"post": {}}}, tags=[{"name": "admin"} | INTERNAL]), "the tag admin"),
        (document({"/a": {"post": {}}}, **INTERNAL), "the document"),
        (with_operation("GET /a", parameters=[query("q", **INTERNAL)]), "the parameter q of /a"),
    ],
)
def test_x_transom_where_it_would_be_ignored_stops_the_start(spec, where):
    with pytest.raises(SetupError, match=f"{where}: x-transom works only on an operation"):
        loaded(spec).prepare()


def test_a_name_does_not_move_to_an_operation_that_the_document_gains():
    paths = {"/drafts": {"delete": {"operationId": "items.delete"}}}
    assert list(loaded(document(paths)).catalog.operations) == ["items_delete"]
    paths["/items"] = {"delete": {"operationId": "items_delete"}}
    assert "items_delete" not in loaded(document(paths)).catalog.operations
    chosen = {"override": {"DELETE /drafts": {"name": "items_delete"}}}
    served = loaded(document(paths), tools=chosen).catalog.operations
    assert served["items_delete"].http.route == "DELETE /drafts"
