import json
from base64 import b64decode

import pytest

from support.operations import document, pages
from support.recorder import Reply
from transom import Problem

OWNER = {"login": "alice", "email": "alice@example.com"}
ISSUE = {"number": 7, "title": "Door", "owner": OWNER, "labels": [{"name": "a", "color": "red"}]}
PLAIN = {"Content-Type": "text/plain"}
REDACT = {"redact": ["owner.email"]}


@pytest.mark.parametrize(
    ("data", "fields", "selected"),
    [
        (ISSUE, ["number", "owner.login"], {"number": 7, "owner": {"login": "alice"}}),
        (ISSUE, ["labels.name"], {"labels": [{"name": "a"}]}),
        (ISSUE, ["owner", "owner.login"], {"owner": OWNER}),
        (ISSUE, ["*"], ISSUE),
        (
            [ISSUE, {"number": 8, "owner": None}],
            ["owner.login"],
            [{"owner": {"login": "alice"}}, {"owner": None}],
        ),
        ([], ["number"], []),
        ({"items": [ISSUE], "next": None}, ["number"], {"items": [{"number": 7}], "next": None}),
        ({"items": [ISSUE], "total": 1}, ["items.number"], {"items": [{"number": 7}]}),
        ({"items": [ISSUE], "total": 1}, ["total"], {"total": 1}),
        ({"@odata.id": "x", "a": 1}, ["@odata.id"], {"@odata.id": "x"}),
    ],
)
def test_select_fields_keeps_the_named_paths(api, upstream, data, fields, selected):
    upstream.reply = Reply(data)
    answer = api().call("op", selectFields=fields)
    assert answer.data == selected
    assert "fieldsNotFound" not in answer.meta


def test_a_path_that_matches_nothing_is_named(api, upstream):
    upstream.reply = Reply([ISSUE])
    answer = api().call("op", selectFields=["number", "owner.name", "nope"])
    assert answer.meta["fieldsNotFound"] == ["owner.name", "nope"]


def test_select_is_the_default_and_select_fields_replaces_it(api, upstream):
    upstream.reply = Reply(ISSUE)
    client = api(tools={"override": {"op": {"select": ["number"]}}})
    assert client.call("op").data == {"number": 7}
    assert client.call("op", selectFields=["title"]).data == {"title": "Door"}


@pytest.mark.parametrize(
    "reply",
    [
        Reply(ISSUE),
        Reply({"data": [{"repository": ISSUE}]}),
        Reply({"owner.email": OWNER["email"], "owner.email.old": OWNER["email"], "login": "alice"}),
        Reply(json.dumps(ISSUE).encode(), headers={"Content-Type": "text/plain"}),
        Reply(f"{json.dumps(ISSUE)}\n".encode() * 2, headers={"Content-Type": "application/jsonl"}),
        Reply(b")]}'\n" + json.dumps([ISSUE]).encode()),
        Reply(b'<b>Warning</b>: "a" in {main}' + json.dumps(ISSUE).encode() + b"<!-- 3 ms -->"),
        Reply(
            f"data: {json.dumps(ISSUE)}\n\n".encode() * 2, headers={"Content-Type": "text/plain"}
        ),
        Reply(json.dumps(ISSUE).replace("email", r"e\u006Dail").encode(), headers=PLAIN),
        Reply({"Owner": {"EMAIL": OWNER["email"], "login": "alice"}}),
        Reply(json.dumps(ISSUE)),
        Reply({"repository.owner.email": OWNER["email"], "login": "alice"}),
        Reply({"details": {"existing": ISSUE}}, 412),
        Reply(json.dumps(ISSUE).encode(), 500, {"Content-Type": "text/html"}),
    ],
    ids=[
        "record",
        "nested",
        "dotted key",
        "as text",
        "lines",
        "guarded",
        "after a warning",
        "events",
        "escaped",
        "capitals",
        "in a string",
        "flattened",
        "error",
        "error as text",
    ],
)
def test_a_redacted_field_reaches_no_caller_nor_a_replay(api, upstream, reply):
    upstream.reply = reply
    client = api(document("POST /items"), tools=REDACT)
    for fields in (None, ["*"]):
        arguments = {"idempotencyKey": "k", "selectFields": fields}
        shown = json.dumps(client.request("tools/call", name="op", arguments=arguments))
        assert "alice" in shown
        assert "example.com" not in shown
    assert len(upstream.requests) == (2 if reply.status == 412 else 1)


def test_a_redacted_field_cannot_be_selected_or_paged_to(api, upstream):
    upstream.reply = Reply([ISSUE | {"number": number} for number in range(40)])
    client = api(tools={"override": {"op": REDACT}}, limits={"result_bytes": 600})
    assert "example.com" not in repr(pages([client], "op"))
    assert client.call("op", selectFields=["owner.email"]).data[0] == {"owner": {}}


def test_broken_json_that_may_hold_a_redacted_field_is_withheld(api, upstream):
    upstream.reply = Reply(
        json.dumps(ISSUE).encode()[:-2], 500, {"Content-Type": "application/json"}
    )
    with pytest.raises(Problem) as raised:
        api(tools=REDACT).call("op")
    assert raised.value.extra["upstream"].startswith("(Withheld")


def test_json_that_comes_as_a_file_is_redacted(api, upstream):
    headers = {"Content-Type": "application/octet-stream"}
    upstream.reply = Reply(json.dumps(ISSUE).encode(), headers=headers)
    (block,) = api(tools=REDACT).call("op").blocks
    assert json.loads(b64decode(block["resource"]["blob"]))["owner"] == {"login": "alice"}


def test_a_json_file_with_nothing_to_redact_is_left_as_it_is(api, upstream):
    file = '{\n  "author": {"email": "x"},\n  "version": 1.10\n}\n'
    upstream.reply = Reply(file.encode(), headers={"Content-Type": "text/plain"})
    assert api(tools=REDACT).call("op").data == file


def test_a_path_may_mark_its_lists_with_brackets(api, upstream):
    person = {"id": 1, "mail": "a@example.com", "keys[]": ["k"], "age": 30}
    upstream.reply = Reply({"data": [{"people": [person], "note": ""}]})
    client = api(tools={"redact": ["people[*].mail", "keys[]"]})
    assert client.call("op").data["data"][0]["people"] == [{"id": 1, "age": 30}]
    assert client.call("op", selectFields=["data[].people[].id"]).data == {
        "data": [{"people": [{"id": 1}]}]
    }


def test_fields_are_selected_in_amazons_json(api, upstream):
    headers = {"Content-Type": "application/x-amz-json-1.1"}
    upstream.reply = Reply({"a": 1, "b": 2}, headers=headers)
    assert api().call("op", selectFields=["a"]).data == {"a": 1}
