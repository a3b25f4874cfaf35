from email import policy
from email.parser import BytesParser

import pytest

from support.operations import document, parameter
from transom import Problem

VALUES = ("a", ["a", "b"], {"w": 1, "h": 2})
STYLES = [
    ("path", "simple", False, "a", "a,b", "w,1,h,2"),
    ("path", "simple", True, "a", "a,b", "w=1,h=2"),
    ("path", "label", False, ".a", ".a,b", ".w,1,h,2"),
    ("path", "label", True, ".a", ".a.b", ".w=1.h=2"),
    ("path", "matrix", False, ";p=a", ";p=a,b", ";p=w,1,h,2"),
    ("path", "matrix", True, ";p=a", ";p=a;p=b", ";w=1;h=2"),
    ("header", "simple", False, "a", "a,b", "w,1,h,2"),
    ("header", "simple", True, "a", "a,b", "w=1,h=2"),
    ("query", "form", False, "p=a", "p=a,b", "p=w,1,h,2"),
    ("query", "form", True, "p=a", "p=a&p=b", "w=1&h=2"),
    ("query", "spaceDelimited", False, "p=a", "p=a%20b", "p=w%201%20h%202"),
    ("query", "pipeDelimited", False, "p=a", "p=a%7Cb", "p=w%7C1%7Ch%7C2"),
    ("query", "deepObject", True, "p=a", "p%5B%5D=a&p%5B%5D=b", "p%5Bw%5D=1&p%5Bh%5D=2"),
    ("cookie", "cookie", False, "p=a", "p=a,b", "p=w,1,h,2"),
    ("cookie", "cookie", True, "p=a", "p=a; p=b", "w=1; h=2"),
]
FILE = {"type": "string", "format": "binary"}


def with_parameter(place, **more):
    route = "GET /items/{p}" if place == "path" else "GET /items"
    return document(route, version="3.2.0", parameters=[parameter("p", place, **more)])


def with_body(media_type, schema, **more):
    content = {media_type: {"schema": schema, **more}}
    return document("POST /items", requestBody={"content": content})


def written(received, place):
    return {
        "path": received.path.removeprefix("/items/"),
        "query": received.raw_query,
        "querystring": received.raw_query,
        "header": received.headers["p"],
        "cookie": received.headers["cookie"],
    }[place]


def parts_of(received):
    head = f"Content-Type: {received.headers['content-type']}\r\n\r\n".encode()
    return list(BytesParser(policy=policy.HTTP).parsebytes(head + received.body).iter_parts())


def refused(client, upstream, **arguments):
    """The pointer of the refusal."""
    with pytest.raises(Problem) as raised:
        client.call("op", **arguments)
    assert (raised.value.code, upstream.requests) == ("invalid_arguments", [])
    return raised.value.extra["errors"][0]["pointer"]


@pytest.mark.parametrize("row", STYLES, ids=lambda row: "-".join(map(str, row[:3])))
def test_each_style_is_written_as_the_specification_shows(api, upstream, row):
    place, style, explode, *expected = row
    schema = {"type": ["string", "array", "object"]}
    client = api(with_parameter(place, schema=schema, style=style, explode=explode))
    for value in VALUES:
        client.call("op", p=value)
    assert [written(received, place) for received in upstream.requests] == expected


@pytest.mark.parametrize(
    ("place", "declared", "value", "expected"),
    [
        ("query", {}, 25.0, "p=25"),
        ("query", {}, 10**30, f"p={10**30}"),
        ("query", {}, None, ""),
        ("query", {"allowReserved": True}, "a/b:c&d#e+f%20g%", "p=a/b:c%26d%23e%2Bf%20g%25"),
        ("path", {"allowReserved": True}, "a:b/c?d", "a:b%2Fc%3Fd"),
        ("query", {"content": {"application/json": {}}}, ["a"], "p=%5B%22a%22%5D"),
        ("header", {"content": {"application/json": {}}}, {"a": "b\n"}, r'{"a":"b\n"}'),
        ("cookie", {}, "a;b c", "p=a%3Bb%20c"),
        (
            "query",
            {"style": "deepObject"},
            {"a": [{"b": 1}], "c": {"d": True}},
            "p%5Ba%5D%5B0%5D%5Bb%5D=1&p%5Bc%5D%5Bd%5D=true",
        ),
        (
            "querystring",
            {"content": {"application/x-www-form-urlencoded": {"schema": {"type": "object"}}}},
            {"a": "b c", "d": [1, 2]},
            "a=b%20c&d=1&d=2",
        ),
        ("querystring", {"content": {"application/json": {}}}, {"a": 1}, "%7B%22a%22%3A1%7D"),
    ],
)
def test_a_value_is_written_for_its_place(api, upstream, place, declared, value, expected):
    spec = with_parameter(place, **declared)
    if "content" in declared:
        del spec["paths"]["/items"]["get"]["parameters"][0]["schema"]
    api(spec).call("op", p=value)
    assert written(upstream.requests[0], place) == expected


@pytest.mark.parametrize(
    "value", ["", ".", "..", [], [""], [".."], "/", "../a", "a/..", "..\\a", "..;"]
)
def test_a_path_value_that_would_name_another_path_is_refused(api, upstream, value):
    assert refused(api(with_parameter("path")), upstream, p=value) == "/p"


def test_encoded_dots_are_refused_where_escapes_pass_through(api, upstream):
    assert refused(api(with_parameter("path", allowReserved=True)), upstream, p="%2e%2E") == "/p"


@pytest.mark.parametrize(
    ("place", "declared", "value"),
    [
        ("header", {}, "a\r\nX-Admin: 1"),
        ("header", {}, ["a", "\0"]),
        ("cookie", {"style": "cookie"}, "a; admin=1"),
        ("query", {"required": True}, []),
    ],
)
def test_a_value_that_would_break_out_or_vanish_is_refused(api, upstream, place, declared, value):
    assert refused(api(with_parameter(place, **declared)), upstream, p=value) == "/p"


@pytest.mark.parametrize("name", ["account", "Account", "account[]"])
def test_an_exploded_object_cannot_stand_in_for_a_fixed_parameter(api, upstream, name):
    spec = document(parameters=[parameter("filter"), parameter("account")])
    client = api(spec, tools={"override": {"op": {"fixed": {"account": "mine"}}}})
    assert refused(client, upstream, filter={name: "theirs"}) == "/filter"


def test_an_exploded_object_cannot_stand_in_for_a_fixed_field_of_a_form(api, upstream):
    schema = {"type": "object", "properties": {"more": {"type": "object"}, "account": {}}}
    spec = with_body(
        "application/x-www-form-urlencoded", schema, encoding={"more": {"explode": True}}
    )
    client = api(spec, tools={"override": {"op": {"fixed": {"/body/account": "mine"}}}})
    assert refused(client, upstream, body={"more": {"account": "theirs"}}) == "/body/more/account"


def test_a_path_is_filled_in_one_pass_and_keeps_its_own_query(api, upstream):
    parameters = [parameter("a", "path"), parameter("b", "path"), parameter("q")]
    spec = document("GET /café/{a}.{b}:halt/?beta=true", parameters=parameters)
    api(spec, base="/v1").call("op", a="{b}", b="x", q=1)
    [received] = upstream.requests
    assert (received.path, received.raw_query) == ("/v1/caf%C3%A9/%7Bb%7D.x:halt/", "beta=true&q=1")


def test_a_path_value_in_the_templates_query_stays_one_value(api, upstream):
    api(document("GET /find?q={q}", parameters=[parameter("q", "path")])).call("op", q="a&b=c")
    assert upstream.requests[0].query == [("q", "a&b=c")]


def test_if_match_and_the_upstreams_own_key_are_sent(api, upstream):
    client = api(document("POST /items", parameters=[parameter("Idempotency-Key", "header")]))
    for key in ("one", "two"):
        client.call("op", ifMatch='W/"7"', idempotencyKey=key)
    first, second = (received.headers for received in upstream.requests)
    assert first["If-Match"] == 'W/"7"'
    assert None is not first["Idempotency-Key"] != second["Idempotency-Key"]


def test_json_is_asked_for_where_there_is_a_choice(api, upstream):
    content = {"application/xml": {}, "application/vnd.a+json": {}}
    api(document(responses={"200": {"description": "", "content": content}})).call("op")
    assert upstream.requests[0].headers["Accept"] == "application/vnd.a+json"


def test_a_form_follows_its_encodings(api, upstream):
    schema = {"type": "object", "properties": {name: {} for name in ("deep", "csv", "plain")}}
    encoding = {"deep": {"style": "deepObject"}, "csv": {"style": "form", "explode": False}}
    client = api(with_body("application/x-www-form-urlencoded", schema, encoding=encoding))
    client.call("op", body={"deep": {"a": 1}, "csv": [1, 2], "plain": {"a": 1}, "none": None})
    assert upstream.requests[0].body == b"deep%5Ba%5D=1&csv=1,2&plain=%7B%22a%22%3A1%7D"


def test_multipart_has_one_part_for_each_field_item_and_file(api, upstream):
    properties = {
        "files": {"type": "array", "items": FILE},
        "tags": {"type": "array", "items": {"type": ["string", "boolean"]}},
        "about": {"type": "object"},
    }
    client = api(with_body("multipart/form-data", {"type": "object", "properties": properties}))
    files = [
        {"filename": 'é"\r\nX: 1.png', "mediaType": "image/png", "base64": "_-8"},
        {"text": "né"},
    ]
    client.call("op", body={"files": files, "tags": ["a", True], "about": {"n": 1}})
    assert [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_content_type(),
            part.get_payload(decode=True),
        )
        for part in parts_of(upstream.requests[0])
    ] == [
        ("files", "é%22%0D%0AX: 1.png", "image/png", b"\xff\xef"),
        ("files", "files", "text/plain", "né".encode()),
        ("tags", None, "text/plain", b"a"),
        ("tags", None, "text/plain", b"true"),
        ("about", None, "application/json", b'{"n":1}'),
    ]


@pytest.mark.parametrize(
    ("media_type", "schema", "body", "sent_as", "content"),
    [
        ("text/plain", {"type": "string"}, 'né "x"', "text/plain", 'né "x"'.encode()),
        ("application/zip", FILE, {"base64": "AP8=\n"}, "application/zip", b"\0\xff"),
        ("image/*", FILE, {"base64": "AP8=", "mediaType": "image/gif"}, "image/gif", b"\0\xff"),
        ("application/octet-stream", FILE, {"text": ""}, "application/octet-stream", b""),
    ],
)
def test_a_text_or_binary_body_is_its_bytes_alone(
    api, upstream, media_type, schema, body, sent_as, content
):
    api(with_body(media_type, schema)).call("op", body=body)
    [received] = upstream.requests
    assert (received.headers["Content-Type"], received.body) == (sent_as, content)


@pytest.mark.parametrize(
    "file",
    [
        "/home/me/notes.txt",
        {"filename": "a"},
        {"text": "a", "base64": "YQ=="},
        {"base64": "not base64!"},
        {"text": "a", "mediaType": "text/plain\r\nX: 1"},
    ],
)
def test_a_file_that_is_not_one_is_refused(api, upstream, file):
    assert refused(api(with_body("image/*", FILE)), upstream, body=file).startswith("/body")


CHANGES = [{"op": "remove", "path": "/a"}]
JSON_PATCH, MERGE_PATCH = "application/json-patch+json", "application/merge-patch+json"
OPEN, RECORD, LIST = {"type": "object"}, {"properties": {"a": {}}}, {"type": "array"}


@pytest.mark.parametrize(
    ("offered", "body", "sent_as"),
    [
        ({JSON_PATCH: OPEN, MERGE_PATCH: OPEN}, {"a": 1}, MERGE_PATCH),
        ({JSON_PATCH: OPEN, MERGE_PATCH: OPEN}, CHANGES, JSON_PATCH),
        ({JSON_PATCH: LIST, "application/json": RECORD}, {"a": 1}, "application/json"),
        ({JSON_PATCH: LIST, "application/json": RECORD}, CHANGES, JSON_PATCH),
        ({JSON_PATCH: LIST, "application/json": LIST}, CHANGES, JSON_PATCH),
        ({JSON_PATCH: LIST, "application/json": LIST}, [{"a": 1}], "application/json"),
    ],
)
def test_a_patch_goes_out_under_the_type_that_fits_its_shape(api, upstream, offered, body, sent_as):
    content = {media_type: {"schema": schema} for media_type, schema in offered.items()}
    api(document("PATCH /items", requestBody={"content": content})).call("op", body=body)
    [received] = upstream.requests
    assert (received.headers["Content-Type"], received.json) == (sent_as, body)


def test_an_apostrophe_is_doubled_only_between_the_quotes_of_a_path(api, upstream):
    parameters = [parameter("a", "path"), parameter("b", "path")]
    api(document("GET /find(text='{a}')/{b}", parameters=parameters)).call("op", a="it's", b="it's")
    assert upstream.requests[0].path == "/find(text='it%27%27s')/it%27s"
