"""What documents say in unusual ways: paths, uploads, choices, references and stray characters."""

import pytest

from support.documents import body, document, loaded, query, refusal, taking
from transom import SetupError

BINARY = {"type": "string", "format": "binary"}
FILE = {"filename": "a.txt", "text": "ink"}


def record(**properties):
    return {"type": "object", "properties": properties}


def parts_of(request):
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_content_type(),
            part.get_payload(decode=True),
        )
        for part in request.parts
    ]


def with_path(template, **parameter):
    name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
    return document({template: {"get": {"operationId": "op", "parameters": [name | parameter]}}})


@pytest.mark.parametrize(
    ("template", "parameter", "value", "path"),
    [
        ("/{name=farms/*/barns/*}:get", {}, "farms/n w/barns/b:1", "/farms/n%20w/barns/b%3A1:get"),
        ("/{name=farms/*}", {}, "farms/n/keys/k", "/farms%2Fn%2Fkeys%2Fk"),
        ("/{name=*}", {}, "a/b", "/a%2Fb"),
        ("/{name=files/**}", {}, "files/a/b?", "/files/a/b%3F"),
        *((f"/f/{{{form}}}", {}, "a/b", "/f/a/b") for form in ("+name", "*name", "name:path")),
        ("/{name}", {"x-ms-skip-url-encoding": True}, "a/b", "/a/b"),
        ("/{name}", {"schema": {"pattern": "^farms/[^/]+$"}}, "farms/n", "/farms/n"),
        ("/{name}", {"schema": {"pattern": "farms/[^/]+"}}, "farms/n/keys", "/farms%2Fn%2Fkeys"),
        ("/{name}", {"schema": {"pattern": "^[a-z+/=]+$"}}, "a/b", "/a%2Fb"),
        ("/{name}", {"schema": {"pattern": "^arn:.+/.+$"}}, "arn:a/b", "/arn%3Aa%2Fb"),
    ],
)
def test_slashes_stay_only_where_the_document_asks(
    agent, upstream, template, parameter, value, path
):
    agent(with_path(template, **parameter)).call("op", name=value)
    assert upstream.requests[0].path == path


@pytest.mark.parametrize("value", ["a/../b", "..", "a/./b", "/"])
def test_a_value_of_several_segments_cannot_climb(agent, upstream, value):
    refusal(agent(with_path("/files/{name=**}")), "op", name=value)
    assert upstream.requests == []


def test_a_query_that_the_path_holds_is_sent_once(agent, upstream):
    operation = {"operationId": "op", "parameters": [query("view", required=True)]}
    spec = document({}, **{"x-ms-paths": {"/jobs?view=totals": {"get": operation}}})
    agent(spec).call("op", view="totals")
    assert upstream.requests[0].raw_query == "view=totals"


def offering(as_json, as_parts):
    content = {"application/json": {"schema": as_json}, "multipart/form-data": {"schema": as_parts}}
    return document({"/a": {"post": {"operationId": "add", "requestBody": {"content": content}}}})


@pytest.mark.parametrize(
    "spec",
    [
        taking(record(title={"type": "string"}, art=BINARY)),
        taking(record(title={"type": "string"}, art={"type": "array", "items": BINARY})),
        offering(record(title={}, art=BINARY), record(title={}, art=BINARY)),
        offering(record(title={}) | {"additionalProperties": False}, record(title={}, art=BINARY)),
        offering(record(title={}, url={}), record(title={}, art=BINARY) | {"required": ["art"]}),
    ],
)
def test_a_body_is_multipart_when_a_file_is_given_and_else_json(agent, upstream, spec):
    client = agent(spec)
    assert "base64" in str(client.tools()["add"]["inputSchema"])
    client.call("add", body={"title": "t", "art": [FILE] if "array" in str(spec) else FILE})
    client.call("add", body={"title": "t"})
    with_file, without = upstream.requests
    assert parts_of(with_file) == [
        ("title", None, "text/plain", b"t"),
        ("art", "a.txt", "text/plain", b"ink"),
    ]
    assert (without.headers["content-type"], without.json) == ("application/json", {"title": "t"})


def test_text_for_a_binary_field_of_a_json_body_is_sent_as_json(agent, upstream):
    agent(taking(record(art=BINARY))).call("add", body={"art": "aW5r"})
    assert upstream.requests[0].json == {"art": "aW5r"}


def test_a_field_of_any_json_is_not_taken_for_a_file(agent, upstream):
    spec = offering(record(note={}), record(note={})) | {"openapi": "3.1.0"}
    agent(spec).call("add", body={"note": {"text": "hello"}})
    assert upstream.requests[0].json == {"note": {"text": "hello"}}


def posting(media_type, **media):
    operation = {"operationId": "add", "requestBody": {"content": {media_type: media}}}
    return document({"/a": {"post": operation}}, "3.2.0")


def test_each_item_of_a_multipart_array_is_a_part(agent, upstream):
    spec = posting(
        "multipart/mixed",
        schema={"type": "array", "prefixItems": [record(id={"type": "integer"})], "items": {}},
        prefixEncoding=[{"contentType": "application/vnd.meta+json"}],
        itemEncoding={"contentType": "image/png"},
    )
    agent(spec).call("add", body=[{"id": 1}, {"base64": "AAE="}, FILE])
    assert parts_of(upstream.requests[0]) == [
        (None, None, "application/vnd.meta+json", b'{"id":1}'),
        (None, None, "image/png", b"\0\1"),
        (None, "a.txt", "image/png", b"ink"),
    ]


def test_the_items_of_a_form_array_name_their_parts(agent, upstream):
    spec = posting("multipart/form-data", itemSchema={"type": "object"})
    agent(spec).call("add", body=[{"b": 2}, {"a": FILE}, {"b": {"c": 3}}])
    assert parts_of(upstream.requests[0]) == [
        ("b", None, "text/plain", b"2"),
        ("a", "a.txt", "text/plain", b"ink"),
        ("b", None, "application/json", b'{"c":3}'),
    ]


def test_xml_is_sent_in_the_encoding_that_it_declares(agent, upstream):
    xml = '<?xml version="1.0" encoding="windows-1251"?><a>Курс</a>'
    agent(taking({"type": "string"}, media_type="application/xml")).call("add", body=xml)
    assert upstream.requests[0].body == xml.encode("windows-1251")


def test_a_parameters_media_type_may_be_a_reference(agent, upstream):
    content = {"application/json": {"$ref": "#/components/mediaTypes/Filter"}}
    operation = {
        "operationId": "op",
        "parameters": [{"name": "f", "in": "query", "content": content}],
    }
    shared = {"mediaTypes": {"Filter": {"schema": record(n={"type": "integer"})}}}
    client = agent(document({"/a": {"get": operation}}, "3.2.0", components=shared))
    assert "expected integer" in refusal(client, "op", f={"n": "x"})
    client.call("op", f={"n": 1})
    assert upstream.requests[0].query == [("f", '{"n":1}')]


@pytest.mark.parametrize(
    ("own", "ref"),
    [
        (
            "https://acme.example/api/openapi",
            "https://acme.example/api/openapi#/components/schemas/N",
        ),
        ("https://acme.example/api/openapi", "openapi#/components/schemas/N"),
        ("https://acme.example/api/openapi", "https://acme.example/api/parts/n.json"),
        ("https://acme.example/api/openapi", "parts/n.json"),
        ("/api/openapi", "/api/openapi#/components/schemas/N"),
    ],
)
def test_references_are_relative_to_self(agent, write, own, ref):
    write("parts/n.json", {"type": "integer"})
    spec = taking({"$ref": ref}, "3.2.0", N={"type": "integer"}) | {"$self": own}
    assert "expected integer" in refusal(agent(write("copy.json", spec)), "add", body="x")


YAML = """\
openapi: 3.0.3
info: {title: Yard, version: "1"}
servers:
  - url: https://acme.example/v{version}
    variables:
      version: {default: 1.10}
paths:
  /a:
    get:
      operationId: op
      description: |
        Takes 01 or 08.
      parameters:
        - name: code
          in: query
          required: true
          schema: {type: string, default: 08, enum: [01, 08, 1.10, 1_000, 0x1F, 1e3, True, NULL]}
        - name: size
          in: query
          schema:
            type: integer
            enum: [01, 2]
      responses:
        200: {description: Done.}
"""


def test_the_choices_of_a_string_are_read_as_they_are_written(agent, upstream, write):
    path = write("api.yaml", YAML)
    client = agent(path)
    tool = client.tools()["op"]
    code = tool["inputSchema"]["properties"]["code"]
    assert code["enum"] == ["01", "08", "1.10", "1_000", "0x1F", "1e3", "True", "NULL"]
    assert (code["default"], tool["description"]) == ("08", "Takes 01 or 08.")
    client.call("op", code="01", size=1)
    assert upstream.requests[0].raw_query == "code=01&size=1"
    assert loaded(path).apis[0].base_url == "https://acme.example/v1.10"


@pytest.mark.parametrize(
    ("plain", "pasted", "line"),
    [
        ("    get:", "\xa0\xa0\xa0\xa0get:", 9),
        ("          in: query", "          in:\xa0query", 15),
        ("            type: integer", "            \xa0type: integer", 21),
        ("  - url:", "  -\xa0url:", 4),
        ("paths:", "paths:\xa0", 7),
        ("required: true", "required: \xa0true", 16),
    ],
)
def test_a_no_break_space_in_yaml_is_named_with_its_line(write, plain, pasted, line):
    with pytest.raises(SetupError, match=f"Line {line} has a no-break space"):
        loaded(write("api.yaml", YAML.replace(plain, pasted, 1)))


def test_a_no_break_space_in_prose_is_text(write):
    prose = "Note\xa0: this.\n        \xa0\xa0Indented:\xa0so"
    assert loaded(write("api.yaml", YAML.replace("Takes 01 or 08.", prose))).warnings == []


def test_a_no_break_space_in_json_is_named(write):
    with pytest.raises(SetupError, match=r"line 1, column 12.*no-break space \(U\+00A0\)"):
        loaded(write("api.json", '{"openapi":\xa0"3.0.3"}'))


def test_an_overlay_target_with_a_hyphen_is_told_how_to_be_written(write):
    actions = [{"target": "$.paths['/a.b-c'].get.x-foo", "remove": True}]
    overlay = write("overlay.json", {"overlay": "1.0.0", "actions": actions})
    with pytest.raises(SetupError, match=r"write \['x-foo'\] for \.x-foo"):
        loaded(document({}), api={"overlays": [overlay]})


def test_a_required_if_match_is_a_required_argument(agent, upstream):
    header = {"name": "If-Match", "in": "header", "required": True}
    operation = {"operationId": "op", "parameters": [header], "requestBody": body({})}
    spec = document({"/a": {"put": operation}})
    client = agent(spec)
    assert client.tools()["op"]["inputSchema"]["required"] == ["body", "ifMatch"]
    assert "meta.etag" in refusal(client, "op", body={})
    client.call("op", body={}, ifMatch='"v1"')
    agent(spec, {"If-Match": "*"}).call("op", body={})
    assert [request.headers["if-match"] for request in upstream.requests] == ['"v1"', "*"]


def test_a_required_idempotency_key_is_sent_though_the_agent_gives_none(agent, upstream):
    header = {"name": "Idempotency-Key", "in": "header", "required": True}
    agent(document({"/a": {"put": {"operationId": "op", "parameters": [header]}}})).call("op")
    assert upstream.requests[0].headers["idempotency-key"]
