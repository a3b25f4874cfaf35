import json
from base64 import b64decode

import pytest

from support.operations import document, server_for
from support.recorder import Reply

PNG = b"\x89PNG\r\n\x1a\n\x00\xff"


def typed(body, media_type):
    return Reply(body, headers={"Content-Type": media_type} if media_type else {})


@pytest.mark.parametrize(
    ("body", "media_type", "data"),
    [
        (b"false", "application/json", False),
        (b" 0\n", "Application/JSON; charset=utf-8", 0),
        (b'{"a":1}', "application/vnd.api+json", {"a": 1}),
        (b'\xef\xbb\xbf{"a":1}', "application/json", {"a": 1}),
        ('{"a":"é"}'.encode("utf-16"), "application/json", {"a": "é"}),
        (b'{"a":"\xe9"}', "application/json; charset=iso-8859-1", {"a": "é"}),
        (b'{"a":"\xff"}', "application/json", {"a": "\ufffd"}),
        (
            rb'["\ud83d", "\ud83d\ude00", "\\ud83d"]',
            "application/json",
            ["\ufffd", "😀", r"\ud83d"],
        ),
        (b'{"a":1}', None, {"a": 1}),
        (b"", "application/json", None),
        (b"\r\n", "application/json", None),
        (b'{"a":', "application/json", '{"a":'),
        (b"[NaN]", "application/json", "[NaN]"),
        (b"[" * 5000, "application/json", "[" * 5000),
        (b'{"a":1}', "text/plain", '{"a":1}'),
        ("né\r\n".encode(), "text/plain", "né\r\n"),
        (b"n\xe9 en mai", "text/plain", "né en mai"),
        ("1,£5\n2,£7".encode("cp1252"), "text/csv", "1,£5\n2,£7"),
        ("Zoë".encode("cp850"), "text/plain; charset=cp850", "Zoë"),
        ("한국".encode("iso-2022-kr"), "text/plain; charset=iso-2022-kr", "한국"),
        (
            '{"a":"Привет"}'.encode("utf-32-be"),
            "application/json; charset=utf-32be",
            {"a": "Привет"},
        ),
        ("<a>é<meta charset=koi8-r></a>".encode(), "text/xml", "<a>é<meta charset=koi8-r></a>"),
        ("é,<meta charset=koi8-r>".encode(), "text/csv", "é,<meta charset=koi8-r>"),
        ("日本".encode("shift_jis"), 'text/csv; charset="Shift_JIS"', "日本"),
        ("né".encode(), "text/plain; charset=no-such", "né"),
        (b"<a/>", "application/atom+xml", "<a/>"),
        (b"a: 1", "application/x-yaml", "a: 1"),
        (b"1\n2\n", "application/x-ndjson", "1\n2\n"),
        (b"plain", None, "plain"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_data_follows_the_content_type(api, upstream, body, media_type, data):
    upstream.reply = typed(body, media_type)
    assert json.dumps(api().call("op").data) == json.dumps(data)


@pytest.mark.parametrize("arguments", [{}, {"selectFields": ["n", "s"]}])
def test_json_keeps_its_numbers_and_goes_out_on_one_line(connect, upstream, arguments):
    numbers = "[0.12345678901234567890,1e999,9007199254740992]"
    upstream.reply = typed(
        f'{{\r\n "n": {numbers},\n "s": "a \\n b"\n}}'.encode(), "application/json"
    )
    client = connect(server_for(document(), upstream.url))
    wire = client.post("tools/call", {"name": "op", "arguments": arguments}).text
    assert f'{{"n":{numbers},"s":"a \\n b"}}' in wire
    assert len(wire.strip().splitlines()) == 1


@pytest.mark.parametrize(
    ("media_type", "kind"),
    [
        ("image/png", "image"),
        ("audio/wav", "audio"),
        ("application/pdf", "resource"),
        (None, "resource"),
    ],
)
def test_a_binary_answer_keeps_its_bytes_in_a_block(api, upstream, media_type, kind):
    upstream.reply = typed(PNG, media_type)
    answer = api().call("op")
    assert answer.data == {"mediaType": media_type or "application/octet-stream", "bytes": len(PNG)}
    [block] = answer.blocks
    assert block["type"] == kind
    assert b64decode(block.get("data") or block["resource"]["blob"]) == PNG


def test_a_binary_answer_past_the_limit_gives_its_type_and_size_alone(api, upstream):
    upstream.reply = typed(PNG, "image/png")
    answer = api(limits={"binary_bytes": len(PNG) - 1}).call("op")
    assert (answer.data, answer.blocks) == ({"mediaType": "image/png", "bytes": len(PNG)}, [])


def test_etag_and_location_are_in_meta(api, upstream):
    upstream.reply = Reply({}, 201, {"ETag": 'W/"7"', "Location": "/items/7"})
    meta = api(document("POST /items")).call("op").meta
    assert (meta["etag"], meta["location"]) == ('W/"7"', "/items/7")


def test_not_modified_is_a_success_with_no_data(api, upstream):
    upstream.reply = Reply(status=304, headers={"ETag": '"7"'})
    assert api().call("op").data is None


@pytest.mark.parametrize("media_type", ["text/plain", "text/csv; charset=utf-8", "text/xml"])
@pytest.mark.parametrize("text", ["<a>Café Zo\ufffd", "<a>Zo\ufffd für Café</a>", "\ufffd 日本語"])
def test_a_cut_character_costs_one_replacement_character(api, upstream, media_type, text):
    upstream.reply = typed(text.encode().replace("\ufffd".encode(), b"\xc3"), media_type)
    assert api().call("op").data == text


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16be", "utf-32le", "cp037", "shift_jis"])
def test_fields_are_redacted_and_secrets_hidden_in_any_charset(api, upstream, encoding):
    body = json.dumps({"id": 1, "email": "SECRET", "password": "SECRET-4f9a"}).encode(encoding)
    upstream.reply = typed(body, f"application/json; charset={encoding}")
    data = api(tools={"redact": ["email"]}).call("op").data
    assert list(data) == ["id", "password"]
    assert "SECRET" not in data["password"]


@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be", "utf-32", "utf-32le", "utf-32be"])
def test_wide_text_that_comes_as_a_file_is_redacted_too(api, upstream, encoding):
    body = json.dumps({"id": 1, "email": "SECRET", "password": "SECRET-4f9a"}).encode(encoding)
    upstream.reply = typed(body, "application/octet-stream")
    [block] = api(tools={"redact": ["email"]}).call("op").blocks
    record = json.loads(b64decode(block["resource"]["blob"]))
    assert record == {"id": 1, "password": "hidden-by-transom"}
