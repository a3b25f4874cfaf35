"""What was hidden or redacted is kept, or the write is refused."""

from base64 import b64encode

import pytest

from support.documents import body, document, taking
from support.operations import problem_of
from support.recorder import Reply
from transom import Server
from transom.model.secrets import HIDDEN
from transom.testing import Client

KEY = "service-4be1c09d77a25f63"
SIGNED = {"headers": {"Authorization": f"Bearer {KEY}"}}
OBJECT = {"type": "object"}
CONTACTS = [{"id": 1, "role": "a", "email": "a@x.example"}, {"id": 2, "email": "b@x.example"}]


@pytest.mark.parametrize("method", ["put", "patch"])
@pytest.mark.parametrize(
    "unseen",
    [
        {"headers": {"X-Forward": f"Bearer {KEY}"}},
        {"callback": f"https://x.example/hook?a=1&key={KEY}"},
        {"password": "correct horse"},
        {"env": ["HOST=db", "DB_PASSWORD=s3cret"], "link": "Server=db;Password=s3cret;"},
        {"extra": '{"user": "a", "password": "s3cret"}'},
        {"database": "postgres://app:s3cret@db.example/main"},
        {"targets": [{"url": "a", "auth_header": "one"}, {"url": "b", "auth_header": "two"}]},
        {"owner": {"name": "n", "email": "o@x.example"}},
        {"contacts": CONTACTS},
    ],
    ids=lambda unseen: next(iter(unseen)),
)
def test_a_record_that_is_read_and_written_back_loses_nothing(stored, method, unseen):
    record = {"enabled": True} | unseen
    client = stored.serve(
        OBJECT, record, method=method, upstream=SIGNED, tools={"redact": ["email"]}
    )
    seen = client.call("read", id="7").data
    assert seen != record
    answer = client.call("save", id="7", body=seen | {"enabled": False})
    assert stored.written.json == record | {"enabled": False}
    assert answer.meta["kept"]


def test_a_credential_in_a_field_that_is_left_out_is_kept(stored):
    record = {"enabled": True, "forward": KEY}
    stored.serve(OBJECT, record, upstream=SIGNED).call("save", id="7", body={"enabled": False})
    assert stored.written.json == record | {"enabled": False}


def test_items_keep_their_own_redacted_fields_when_they_move_or_go(stored):
    tools = {"override": {"read": {"redact": ["email"]}}}
    client = stored.serve({"type": "array"}, [*CONTACTS, {"id": 3, "email": "c"}], tools=tools)
    client.call("save", id="7", body=[{"id": 2}, {"id": 1, "role": "z"}])
    assert stored.written.json == [CONTACTS[1], CONTACTS[0] | {"role": "z"}]


@pytest.mark.parametrize(
    ("record", "given"),
    [
        ({"to": [{"role": "a", "email": "x"}]}, {"to": [{"role": "b"}]}),
        ({"to": [{"secret": "one"}, {"secret": "two"}]}, {"to": [{"secret": HIDDEN}]}),
        ({"text": f"a {KEY} b"}, {"text": f"a {HIDDEN} c"}),
        ({"a": 1}, {"a": 1, "copy": HIDDEN}),
    ],
    ids=["edited item", "which item", "edited text", "new field"],
)
def test_where_it_is_unclear_what_to_keep_nothing_is_sent(stored, record, given):
    client = stored.serve(OBJECT, record, upstream=SIGNED, tools={"redact": ["email"]})
    assert problem_of(client, "save", id="7", body=given).code == "would_erase"
    assert stored.methods == ["GET"]


def test_a_patch_of_plain_fields_needs_no_read(stored):
    client = stored.serve(OBJECT, {"email": "x"}, method="patch", tools={"redact": ["email"]})
    client.call("save", id="7", body={"title": "a", "data": {"b": 1}})
    assert (stored.methods, stored.written.json) == (["PATCH"], {"title": "a", "data": {"b": 1}})


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_no_write_sends_the_mask_even_in_base64(api, upstream, before):
    client, text = api(taking(OBJECT)), f"{before}KEY={HIDDEN}\n"
    for content in (text, b64encode(text.encode()).decode()):
        problem = problem_of(client, "add", body={"content": content})
        assert (problem.code, upstream.requests) == ("would_erase", [])
    client.call("add", body={"visibility": "hidden"})
    assert upstream.requests[0].json == {"visibility": "hidden"}


def test_replace_does_not_send_the_mask_either(stored):
    client = stored.serve(OBJECT, {}, tools={"override": {"save": {"replace": True}}})
    assert problem_of(client, "save", id="7", body={"secret": HIDDEN}).code == "would_erase"
    assert stored.methods == []


def test_a_python_tool_is_not_given_the_mask():
    server = Server(settings={"server": {"store": ":memory:"}})

    @server.tool
    def set_password(password: str) -> None:
        raise AssertionError(password)

    with Client(server) as client:
        assert problem_of(client, "set_password", password=HIDDEN).code == "would_erase"


@pytest.mark.parametrize(
    ("media_type", "text", "plain"),
    [
        ("text/csv", "id,email\n1,a@x.example\n", "id,note\n1,send an email\n"),
        ("application/xml", "<a><id>1</id><email>a@x.example</email></a>", "<a><id>2</id></a>"),
    ],
)
def test_text_is_not_written_back_without_its_redacted_field(
    api, upstream, media_type, text, plain
):
    put = {"operationId": "save", "requestBody": body({"type": "string"}, media_type)}
    spec = document({"/list": {"get": {"operationId": "read"}, "put": put}})
    client = api(spec, tools={"redact": ["email"]})
    upstream.reply = Reply(text.encode(), headers={"Content-Type": media_type})
    for given in (client.call("read").data, plain):
        problem = problem_of(client, "save", body=given)
        assert (problem.code, problem.extra["fields"]) == ("would_erase", ["email"])
    assert {request.method for request in upstream.requests} == {"GET"}

    client.call("save", body=text)
    upstream.reply = Reply(plain.encode(), headers={"Content-Type": media_type})
    client.call("save", body=plain)
    assert [sent.body.decode() for sent in upstream.requests if sent.body] == [text, plain]


USER = {"id": 7, "name": "Ann", "contact": {"city": "Oslo", "email": "a@x.example"}}


def test_a_post_to_a_record_keeps_a_redacted_field(stored):
    client = stored.serve(OBJECT, USER, method="post", tools={"redact": ["email"]})
    client.call("save", id="7", body={"contact": {"city": "Rome"}})
    assert stored.written.json == {"contact": USER["contact"] | {"city": "Rome"}}


def test_a_post_of_something_else_to_that_address_is_sent_as_given(stored):
    client = stored.serve(OBJECT, USER, method="post", tools={"redact": ["email"]})
    client.call("save", id="7", body={"event": {"kind": "visit"}})
    assert stored.written.json == {"event": {"kind": "visit"}}


def test_a_json_patch_cannot_replace_an_object_that_has_a_redacted_field(stored):
    client = stored.serve({"type": "array"}, USER, method="patch", tools={"redact": ["email"]})
    whole = [{"op": "replace", "path": "/contact", "value": {"city": "Rome"}}]
    assert problem_of(client, "save", id="7", body=whole).extra["fields"] == ["contact.email"]
    single = [{"op": "replace", "path": "/contact/city", "value": "Rome"}]
    client.call("save", id="7", body=single)
    assert (stored.methods, stored.written.json) == (["GET", "PATCH"], single)


def test_with_replace_a_patch_is_sent_as_given(stored):
    tools = {"redact": ["email"], "override": {"save": {"replace": True}}}
    client = stored.serve(OBJECT, USER, method="patch", tools=tools)
    client.call("save", id="7", body={"contact": {"city": "Rome"}})
    assert stored.methods == ["PATCH"]
    assert "replaces" not in client.tools()["save"]["description"]
