"""Each dialect of schema, by the values that a tool then takes and refuses."""

import pytest

from support.documents import ref, refusal, taking, tools_of


def record(required=(), /, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


TEXT, ID = {"type": "string"}, {"type": "string", "readOnly": True}
CLOSED = {"additionalProperties": False}
SCHEMAS = {
    "Closed": record(a=TEXT) | CLOSED,
    "Id": ID,
    "Base": record(["id", "name"], id=ref("Id"), name=TEXT),
    "Plain": record(["id"], id=TEXT),
    "Pet": {"oneOf": [ref("Cat")], "discriminator": {"propertyName": "kind"}, **record(["kind"])},
    "Cat": {"allOf": [ref("Pet"), record(["lives"], lives={"type": "integer"})]},
}
# Each is a schema, the values that it takes, and those that it refuses.
DIALECTS = {
    "nullable": ({"type": "integer", "nullable": True}, [None, 1], ["x"]),
    "x-nullable": ({"type": "integer", "x-nullable": True}, [None, 1], ["x"]),
    "nullable enum": ({"type": "string", "enum": ["a"], "nullable": True}, [None, "a"], ["b"]),
    "nullable allOf": ({"allOf": [ref("Plain")], "nullable": True}, [None, {"id": "a"}], [{}]),
    "nullable union": ({"oneOf": [TEXT, {"type": "array"}], "nullable": True}, [None, []], [{}]),
    "nullable reference": (ref("Plain") | {"nullable": True}, [None, {"id": "a"}], [{}]),
    "null branch": ({"anyOf": [ref("Plain"), {"nullable": True}]}, [None], [{}]),
    "boolean bound": ({"type": "number", "minimum": 1, "exclusiveMinimum": True}, [1.5], [1]),
    "false bound": ({"type": "number", "maximum": 1, "exclusiveMaximum": False}, [1], [2]),
    "quoted bound": ({"type": "array", "maxItems": "1"}, [[1]], [[1, 2]]),
    "type list": ({"type": ["integer", None]}, [None, 1], ["x"]),
    "const": ({"const": 3}, [3], [4]),
    "tuple": ({"type": "array", "items": [TEXT, {"type": "object"}]}, [["a", {}]], [["a", 1]]),
    "true and false": (record(a=True, b=False), [{"a": 1}], [{"b": 1}]),
    "keywords as names": (
        record(["type"], type=TEXT, nullable=TEXT, required=TEXT, **{"$ref": TEXT, "x-a": TEXT}),
        [{"type": "a", "$ref": "b"}],
        [{}, {"type": "a", "x-a": {}}],
    ),
    "data as data": (
        {"enum": [{"nullable": True, "$ref": 1}]},
        [{"nullable": True, "$ref": 1}],
        [{}],
    ),
    "unquoted choices": ({"type": "string", "enum": [1, True]}, ["1", "true"], ["2"]),
    "repeated and empty enums": (
        record(a={"enum": [1, 1]}, b={"enum": []}),
        [{"b": 2}],
        [{"a": 2}],
    ),
    "required on a field": (
        record(a={"type": "object", "required": True}),
        [{"a": {}}],
        [{"a": 1}],
    ),
    "regex literal": ({"type": "string", "pattern": "/^[a-z]+$/i"}, ["Abc"], [{}]),
    "readOnly behind a reference": (ref("Base"), [{"name": "a"}], [{"id": "a"}]),
    "readOnly in items": ({"type": "array", "items": ref("Base")}, [[{"name": "a"}]], [[{}]]),
    "readOnly in a sibling": ({"allOf": [ref("Plain"), record(id=ID)]}, [{}], [[]]),
    "required in a sibling": ({"allOf": [record(id=ID), {"required": ["id"]}]}, [{}], [[]]),
    "writeOnly": (record(["a"], a={"writeOnly": True}), [{"a": 1}], [{}]),
    "a closed type that extends a closed one": (
        {"allOf": [ref("Closed")], **record(b=TEXT), **CLOSED},
        [{"a": "x", "b": "y"}],
        [{"a": "x", "c": "y"}, {"a": {}}, {"b": {}}],
    ),
    "closed branches beside shared fields": (
        record(b=TEXT) | {"oneOf": [ref("Closed"), record(c=TEXT) | CLOSED]},
        [{"a": "x", "b": "y"}, {"b": "y", "c": "z"}],
        [{"a": "x", "c": "z"}],
    ),
    "a closed parent of subtypes": (
        record(["kind"], kind=TEXT) | CLOSED | {"discriminator": {"propertyName": "kind"}},
        [{"kind": "van", "load": 1}],
        [{"load": 1}],
    ),
    "a type that shuts out its branches": (
        {"type": "object", "oneOf": [TEXT, {"type": "array"}]},
        ["a", []],
        [{}, True],
    ),
    "a type that shuts out its reference": ({"type": "object", "allOf": [ref("Id")]}, ["a"], [{}]),
    "a type that narrows": ({"type": "integer", "allOf": [{"type": "number"}]}, [1], [1.5]),
    "a union that its branches extend": (
        ref("Pet"),
        [{"kind": "Cat", "lives": 9}],
        [{"kind": "Cat"}],
    ),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_a_schema_takes_what_its_author_meant(agent, upstream, name):
    schema, taken, refused = DIALECTS[name]
    client = agent(taking(record(["value"], value=schema), **SCHEMAS))
    for value in refused:
        refusal(client, "add", body={"value": value})
    for value in taken:
        client.call("add", body={"value": value})
    assert [request.json["value"] for request in upstream.requests] == taken


def test_a_parent_with_a_discriminator_shows_the_fields_of_its_children(agent):
    discriminator = {"propertyName": "kind", "mapping": {"van": ref("Van")["$ref"]}}
    spec = taking(
        ref("Vehicle"),
        Vehicle=record(["kind"], kind=TEXT) | {"discriminator": discriminator},
        Van={"allOf": [ref("Vehicle"), record(load={"type": "integer"})]},
    )
    published = str(agent(spec).tools()["add"]["inputSchema"])
    assert "'load'" in published
    assert "`kind` says which shape this is: van." in published


def published_field(agent, schema):
    arguments = agent(taking(record(value=schema))).tools()["add"]["inputSchema"]["properties"]
    return arguments["body"]["properties"]["value"]


def test_a_title_is_the_description_where_it_says_more_than_a_name(agent):
    comment = "How long to wait, in seconds"
    assert published_field(agent, TEXT | {"title": comment}) == TEXT | {"description": comment}
    assert published_field(agent, TEXT | {"title": "Wait Time"}) == TEXT


def test_the_fields_of_an_xml_body_are_told_in_words(agent):
    schema = record(["name"], name=TEXT, age={"type": "integer"}) | {"xml": {"name": "pet"}}
    tool = agent(taking(schema, media_type="application/xml")).tools()["add"]
    description = tool["inputSchema"]["properties"]["body"]["description"]
    assert description.endswith("<pet> holds: name (string, required), age (integer).")


def test_an_enum_of_null_alone_is_the_null_type(agent):
    schema = {"anyOf": [TEXT, {"enum": [None]}]}
    assert published_field(agent, schema) == {"anyOf": [TEXT, {"type": "null"}]}


FILE = {"filename": "a.bin", "base64": "AP8="}


@pytest.mark.parametrize(
    ("version", "schema"),
    [
        ("3.0.3", {"type": "string", "format": "binary"}),
        ("3.0.3", {"allOf": [ref("Upload")], "nullable": True}),
        ("3.1.0", {"type": "string", "contentMediaType": "image/png"}),
        ("3.1.0", {"description": "Anything."}),
    ],
)
def test_each_way_to_mark_a_file_gives_a_file(agent, upstream, version, schema):
    form = record(one=schema, many={"type": "array", "items": schema}, digest={"format": "byte"})
    upload = {"type": "string", "format": "binary"}
    spec = taking(
        {"allOf": [ref("Form")]}, version, "multipart/form-data", Form=form, Upload=upload
    )
    client = agent(spec)
    refusal(client, "add", body={"one": "/home/me/a.bin"})
    client.call("add", body={"one": FILE, "many": [FILE, FILE], "digest": "AP8="})
    sent = upstream.requests[0].body
    assert (sent.count(b"\r\n\r\n\x00\xff\r\n"), sent.count(b"AP8=")) == (3, 1)


@pytest.mark.parametrize(
    ("content", "value", "sent"),
    [
        (
            {"application/xml": record(), "application/json": record()},
            {},
            ("application/json", b"{}"),
        ),
        ({"*/*": record()}, {}, ("application/json", b"{}")),
        ({"application/xml": record(a=TEXT)}, "<a/>", ("application/xml", b"<a/>")),
        ({"application/x-amz-json-1.1": record()}, {}, ("application/x-amz-json-1.1", b"{}")),
        ({"application/json, text/xml": record()}, {}, ("application/json", b"{}")),
        ({"application/json-seq": record()}, "{}", ("application/json-seq", b"{}")),
        ({"text/plain": TEXT}, "a b", ("text/plain", b"a b")),
        ({"image/png": None}, FILE, ("image/png", b"\x00\xff")),
        ({"text/csv": {"format": "binary"}}, FILE, ("text/csv", b"\x00\xff")),
        ({"image/png": {"type": "string", "format": "byte"}}, "AP8=", ("image/png", b"AP8=")),
    ],
)
def test_the_media_type_decides_what_the_body_is(agent, upstream, content, value, sent):
    spec = taking({})
    media = {name: {"schema": schema} for name, schema in content.items()}
    spec["paths"]["/things"]["post"]["requestBody"]["content"] = media
    agent(spec).call("add", body=value)
    [request] = upstream.requests
    assert (request.headers["content-type"], request.body) == sent


def test_loosening_what_is_forbidden_does_not_forbid_everything(agent):
    spec = taking({"not": ref("Missing")})
    agent(spec).call("add", body=1)
    assert "Missing" in tools_of(spec)["add"].source.warnings()[0]
