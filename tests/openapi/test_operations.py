"""What an operation's tool is called, says and does."""

import pytest

from support.documents import body, document, loaded, query, refusal, tools_of


def names_of(ids):
    paths = {path: {"get": {"operationId": name}} for path, name in ids.items()}
    return {tool.http.route[4:]: name for name, tool in tools_of(document(paths)).items()}


def only_tool(operation, method="get", path="/a", **more):
    [tool] = tools_of(document({path: {method: operation}}, **more)).values()
    return tool


def test_names_are_legal_distinct_and_independent_of_order():
    ids = {"/a": "a.b", "/b": "a_b", "/c": "twin", "/d": "twin", "/e": "x" * 70, "/f": "x" * 71}
    names = names_of(ids | {"/g/{id}.json": None, "/h": "获取"})
    assert names == {
        "/a": "a_b_f302df",
        "/b": "a_b_db789e",
        "/c": "twin_247925",
        "/d": "twin_f0d211",
        "/e": "x" * 57 + "_c71bd1",
        "/f": "x" * 57 + "_87a1e4",
        "/g/{id}.json": "get_g_id_json",
        "/h": "get_h",
    }
    assert names_of(dict(reversed(ids.items()))).items() <= names.items()


def test_awkward_parameters_get_legal_names_and_are_sent_under_their_own(agent, upstream):
    names = [
        "match[city]",
        "match_city",
        "$skip",
        "left<",
        "left>",
        "body",
        "pageCursor",
        "é",
        "名",
    ]
    client = agent(document({"/a": {"get": {"parameters": [query(name) for name in names]}}}))
    arguments = list(client.tools()["get_a"]["inputSchema"]["properties"])[: len(names)]
    assert arguments[1:7] == [
        *("match_city", "skip", "left_lt", "left_gt", "query_body", "query_pageCursor")
    ]
    assert client.tools()["get_a"]["inputSchema"]["properties"]["value"]["description"] == "名"
    client.call("get_a", **dict(zip(arguments, names, strict=True)))
    assert upstream.requests[0].query == [(name, name) for name in names]


def test_credentials_and_guard_headers_are_no_arguments(agent):
    headers = ["x-key", "X-Account", "Idempotency-Key", "If-Match", "Authorization", "TE", "X-Own"]
    parameters = [{"name": name, "in": "header", "required": True} for name in headers]
    schemes = {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}
    spec = document(
        {"/a": {"post": {"parameters": [*parameters, query("x-key")]}}},
        components={"securitySchemes": schemes},
    )
    schema = agent(spec, {"x-account": "1"}).tools()["post_a"]["inputSchema"]
    assert schema["required"] == ["X-Own", "ifMatch"]
    assert list(schema["properties"])[:4] == ["X-Own", "x-key", "idempotencyKey", "ifMatch"]
    assert tools_of(spec)["post_a"].retries.upstream_dedupes


@pytest.mark.parametrize(
    ("method", "name", "path", "effect"),
    [
        ("get", "listPets", "/a", "read"),
        ("query", "pets", "/a", "read"),
        ("get", "auth.revoke", "/a", "delete"),
        ("get", "views_publish", "/a", "write"),
        ("get", "getPendingDelete", "/a", "read"),
        ("get", "deletedPets", "/a", "read"),
        ("get", None, "/jobs/cancel", "delete"),
        ("post", "CancelOrder", "/a", "delete"),
        ("post", "searchPets", "/a", "write"),
        ("delete", "getRid", "/a", "delete"),
    ],
)
def test_a_name_only_makes_an_effect_stricter(method, name, path, effect):
    tool = only_tool({"operationId": name}, method, path)
    assert (tool.effect, tool.guards.confirm) == (effect, effect == "delete")


@pytest.mark.parametrize(
    ("operation", "description"),
    [
        ({}, "GET /a"),
        ({"summary": "List pets", "description": "List pets by age."}, "List pets by age."),
        ({"summary": "Old", "deprecated": True}, "Deprecated. Old"),
        (
            {
                "summary": "Pay",
                "description": "<p>See **the** [guide](/g) &amp; <code>x</code></p>",
            },
            "Pay\nSee the guide & `x`",
        ),
        ({"description": "Send Bearer <token>, a[0](b)"}, "Send Bearer <token>, a[0](b)"),
        ({"description": "One two. " * 9000}, ("One two. " * 133).strip()),
    ],
)
def test_a_description_is_plain_and_bounded(operation, description):
    assert only_tool(operation).description == description


@pytest.mark.parametrize(
    "text",
    [
        "Ids go up to 2**32, and sizes to 2**16.",
        "It takes **kwargs, **/*.py or src/**, and shows ****1234.",
        "Send `<b>**a**</b>`, `&amp;` or ``[`a`](b)``.",
        "Send:\n```yaml\n# A comment\na:\n  b: <p>\n\nc: &amp;\n```\nThen wait.",
    ],
)
def test_a_description_keeps_its_code_and_its_asterisks(text):
    assert only_tool({"description": text}).description == text


def test_markup_goes_from_around_code_and_not_from_indented_code():
    text = "## Use\n\n**`a*`** or [`<b>`](/b):\n\n    # <b>x</b>\n      y"
    assert (
        only_tool({"description": text}).description
        == "Use\n`a*` or `<b>`:\n    # <b>x</b>\n      y"
    )


def test_an_argument_keeps_the_tags_in_its_code():
    parameter = {"name": "q", "in": "query", "description": "<b>Wraps</b> hits in `<em>`."}
    schema = only_tool({"parameters": [parameter]}).schema()
    assert schema["properties"]["q"]["description"] == "Wraps hits in `<em>`."


def test_the_nearest_server_wins_and_variables_take_their_defaults():
    variables = {"region": {"default": "eu"}, "port": {"enum": [8443]}}
    spec = document(
        {
            "/a": {"get": {}},
            "/b": {
                "servers": [{"url": "https://item.example"}],
                "get": {},
                "put": {"servers": [{"url": "https://own.example/v2/"}]},
            },
        },
        servers=[{"url": "https://{region}.example:{port}/v1", "variables": variables}],
    )
    assert [tool.http.base_url for tool in tools_of(spec).values()] == [
        *("https://eu.example:8443/v1", "https://item.example", "https://own.example/v2")
    ]


@pytest.mark.parametrize(
    ("stated", "url"),
    [
        ({"host": "a.example", "basePath": "/v1/"}, "https://a.example/v1"),
        ({"host": "a.example", "schemes": ["http"]}, "http://a.example"),
        ({"host": "a.example", "schemes": ["http", "https"]}, "https://a.example"),
        ({"basePath": "/v1"}, ""),
    ],
)
def test_swagger_gives_its_address_in_three_parts(stated, url):
    assert only_tool({}, version="2.0", **stated).http.base_url == url


def test_an_upstream_without_the_documents_base_path_gets_a_warning():
    spec = document({"/a": {"get": {}}}, servers=[{"url": "/api/v1"}])
    [warning] = loaded(spec, upstream={"url": "https://a.example"}).warnings
    assert "use https://a.example/api/v1." in warning
    assert loaded(spec, upstream={"url": "https://a.example/v2"}).warnings == []


def test_a_path_cannot_change_the_host(agent, upstream):
    agent(document({".example/a#v2": {"get": {"operationId": "a"}}})).call("a")
    assert upstream.requests[0].path == "/.example/a"


def test_only_operations_become_tools():
    item = {"summary": "Pets", "x-get": {}, "parameters": [], "get": {}}
    item["additionalOperations"] = {"COPY": {}}
    spec = document({"/a": item, "x-b": {"get": {}}}, "3.2.0", webhooks={"w": {"post": {}}})
    assert [tool.http.route for tool in tools_of(spec).values()] == ["GET /a", "COPY /a"]


def test_without_tags_the_group_is_the_segment_that_tells_operations_apart():
    paths = ["/rest/v1/pets", "/rest/v1/pets/{id}", "/rest/v1/{shop}/orders"]
    tools = tools_of(document({path: {"get": {}} for path in paths}))
    assert [tool.listing.group for tool in tools.values()] == ["pets", "pets", "orders"]


def test_answers_and_examples_come_from_the_document():
    answer = body({"allOf": [{"properties": {"id": {}}}, {"properties": {"name": {}}}]})
    item = {
        "get": {"responses": {"200": answer | {"headers": {"ETag": {}}}}},
        "put": {
            "parameters": [query("dry", example="yes")],
            "requestBody": body({}, examples={"a": {"value": {"name": "Rex"}}}),
            "responses": {"204": {}},
        },
        "post": {"responses": {"200": body({}, "image/png")}},
    }
    get, put, post = tools_of(document({"/a": item})).values()
    assert [tool.output.kind for tool in (get, put, post)] == ["json", "nothing", "other"]
    assert get.output.fields() == ["id", "name"]
    assert put.listing.shows_etags
    assert put.listing.examples() == [{"dry": "yes", "body": {"name": "Rex"}}]


def test_a_swagger_form_becomes_multipart_when_it_holds_a_file(agent, upstream):
    fields = [
        {"name": "scan", "in": "formData", "type": "file", "required": True},
        {"name": "tags", "in": "formData", "type": "array", "items": {"type": "string"}},
    ]
    item = {"post": {"parameters": fields}, "put": {"parameters": fields[1:]}}
    client = agent(document({"/a": item}, "2.0", consumes=["application/json"]))
    refusal(client, "post_a")
    client.call("post_a", body={"scan": {"filename": "a.txt", "text": "hello"}})
    client.call("put_a", body={"tags": ["a", "b"]})
    parts, form = upstream.requests
    assert b'name="scan"; filename="a.txt"' in parts.body
    assert form.body == b"tags=a,b"


@pytest.mark.parametrize(
    ("path", "sent"),
    [
        ("/a/:id/b", "/a/7/b"),
        ("/a/{id:[0-9]{1,4}}/b", "/a/7/b"),
        ("/a/{id=shelves/*}:halt", "/a/7:halt"),
        ("/a/{+id}", "/a/7"),
        ("/a/{id?}", "/a/7"),
        ("/a/{id}{?page,size}", "/a/7"),
        ("/a/{id}/:id", "/a/7/:id"),
    ],
)
def test_a_routers_own_syntax_in_a_path_is_read_as_it_was_meant(agent, upstream, path, sent):
    parameters = [{"name": "id", "in": "path"}, query("page")]
    spec = document({path: {"get": {"operationId": "show", "parameters": parameters}}})
    agent(spec).call("show", id="7", page="2")
    assert [(request.path, request.raw_query) for request in upstream.requests] == [
        (sent, "page=2")
    ]
    assert tools_of(spec)["show"].source.warnings() == []


def test_a_form_field_beside_a_body_is_left_out_with_a_warning():
    parameters = [{"name": "note", "in": "formData"}, {"name": "pet", "in": "body"}]
    [tool] = tools_of(document({"/a": {"get": {"parameters": parameters}}}, "2.0")).values()
    assert tool.source.warnings() == ["The form field note is left out: there is a body too."]
