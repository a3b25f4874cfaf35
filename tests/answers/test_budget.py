"""Answers over `result_bytes`: cut, said to be cut, and read on to the end."""

import json
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.operations import document, pages, parameter, problem_of, server_for
from support.recorder import Recorder, Reply
from transom import Caller, Server
from transom.testing import Client

SMALL = {"result_bytes": 1000}
ITEMS = [{"id": number, "note": "é" * 50} for number in range(30)]
TEXT = "".join(f'line {number}: "né" \\ 😀\t\n' for number in range(300))


def test_no_answer_is_over_the_budget_on_the_wire(connect, upstream):
    upstream.reply = Reply(ITEMS)
    answers = pages([connect(server_for(document(), upstream.url, limits=SMALL))], "op")
    assert [item for answer in answers for item in answer.data] == ITEMS
    for answer in answers:
        text = answer.result["content"][0]["text"]
        assert len(text.encode()) <= 1000
        assert json.loads(text) == answer.structured
    assert "nextCursor" in answers[0].meta["truncated"]["detail"]
    assert "truncated" not in answers[-1].meta


def test_text_is_read_whole_in_pieces(api, upstream):
    upstream.reply = Reply(TEXT.encode(), headers={"Content-Type": "text/plain"})
    answers = pages([api(limits=SMALL)], "op")
    assert "".join(answer.data for answer in answers) == TEXT
    assert answers[-1].pagination == {"hasMore": False}


def test_a_long_string_in_an_object_goes_on_beside_its_small_neighbours(api, upstream):
    upstream.reply = Reply({"name": "a.txt", "content": TEXT, "sha": "f00"})
    answers = pages([api(limits=SMALL)], "op")
    assert "".join(answer.data["content"] for answer in answers) == TEXT
    assert {(answer.data["name"], answer.data["sha"]) for answer in answers} == {("a.txt", "f00")}
    assert answers[0].meta["truncated"]["pointer"] == "/content"


def test_an_item_over_the_budget_comes_once_and_its_rest_has_a_cursor_of_its_own(api, upstream):
    upstream.reply = Reply([{"id": 1}, {"id": 2, "body": TEXT}, {"id": 3}])
    client = api(limits=SMALL)
    answers = pages([client], "op")
    assert [item["id"] for answer in answers for item in answer.data] == [1, 2, 3]
    rest = pages([client], "op", pageCursor=answers[1].meta["truncated"]["itemCursor"])
    items = [item for answer in [answers[1], *rest] for item in answer.data]
    assert "".join(item["body"] for item in items if item["id"] == 2) == TEXT


@pytest.mark.parametrize(
    "change",
    [
        lambda items: [{"id": -1, "note": "new"}, *items],
        lambda items: items[1:],
        lambda items: [item | {"note": "edited"} for item in items],
    ],
    ids=["an item came", "an earlier item went", "every item was edited"],
)
def test_a_cursor_finds_its_place_in_a_list_that_changed(api, upstream, change):
    upstream.reply = Reply(ITEMS)
    client = api(limits=SMALL)
    first = client.call("op")
    upstream.reply = Reply(change(ITEMS))
    second = client.call("op", pageCursor=first.pagination["nextCursor"])
    assert second.data[0]["id"] == first.data[-1]["id"] + 1


def test_a_cursor_belongs_to_its_caller_and_arguments_but_not_to_its_fields(api, upstream):
    upstream.reply = Reply(ITEMS)
    client = api(document(parameters=[parameter("state")]), limits=SMALL)
    alice, bob = client.signed_in(Caller("alice")), client.signed_in(Caller("bob"))
    first = alice.call("op", state="open")
    cursor = first.pagination["nextCursor"]
    assert problem_of(bob, state="open", pageCursor=cursor).code == "invalid_arguments"
    assert problem_of(alice, state="closed", pageCursor=cursor).code == "invalid_arguments"
    assert len(upstream.requests) == 1
    rest = alice.call("op", state="open", pageCursor=cursor, selectFields=["id"]).data
    assert rest == [{"id": item["id"]} for item in ITEMS[len(first.data) :]]


@pytest.mark.parametrize(("hours", "works"), [(23.9, True), (24.1, False)])
def test_a_cursor_lasts_a_day(api, upstream, monkeypatch, hours, works):
    upstream.reply = Reply(ITEMS)
    client = api(limits=SMALL)
    cursor = client.call("op").pagination["nextCursor"]
    monkeypatch.setattr("transom.answers.cursors.time", lambda: time.time() + hours * 3600)
    if works:
        assert client.call("op", pageCursor=cursor).data
    else:
        assert problem_of(client, pageCursor=cursor).code == "cursor_stale"


def test_the_rest_of_a_writes_answer_comes_from_its_record(api, upstream):
    upstream.reply = Reply({"made": ITEMS})
    answers = pages([api(document("POST /items"), limits=SMALL)], "op")
    assert [item for answer in answers for item in answer.data["made"]] == ITEMS
    assert len(upstream.requests) == 1
    assert len(answers[0].pagination["nextCursor"]) <= 64


def test_without_the_envelope_a_second_text_block_gives_the_cursor(api, upstream):
    upstream.reply = Reply(ITEMS)
    answers = pages([api(limits=SMALL, tools={"envelope": False})], "op")
    assert [item for answer in answers for item in answer.data["result"]] == ITEMS
    assert answers[0].pagination["nextCursor"] in answers[0].blocks[0]["text"]


# Python 3.12 inlines comprehensions, so the same stack takes twice the depth.
@pytest.mark.parametrize("depth", [700 if sys.version_info < (3, 12) else 1200, 3000, 12_000])
def test_json_too_deep_to_take_apart_is_read_as_text(api, upstream, depth):
    body = "[" * depth + "]" * depth
    upstream.reply = Reply(body.encode(), headers={"Content-Type": "application/json"})
    answers = pages([api(limits=SMALL, tools={"redact": ["email"]})], "op")
    assert "".join(answer.data for answer in answers) == body


def test_a_python_tools_list_is_cut_in_the_same_way():
    server = Server(settings={"limits": SMALL})

    @server.tool(effect="read")
    def op() -> list[dict]:
        """Lists everything."""
        return ITEMS

    with Client(server) as client:
        assert [item for answer in pages([client], "op") for item in answer.data] == ITEMS


@pytest.fixture(scope="module")
def small_server():
    with Recorder() as upstream:
        server = server_for(document(), upstream.url, limits={"result_bytes": 600})
        with Client(server) as client:
            yield upstream, client


def numbered(value, counter):
    """`value` with each leaf made one of a kind, so that a lost one shows."""
    if isinstance(value, dict):
        return {key: numbered(member, counter) for key, member in value.items()}
    if isinstance(value, list):
        return [numbered(item, counter) for item in value]
    return chr(next(counter)) * value


def letters(value):
    return {
        letter: count for letter in set(value) if (count := value.count(letter)) and letter > "~"
    }


SHAPES = st.recursive(
    st.sampled_from([1, 5, 40, 400]),
    lambda inner: (
        st.lists(inner, max_size=5)
        | st.dictionaries(st.sampled_from(["a", "b", "c.d", "e/f", "id"]), inner, max_size=4)
    ),
    max_leaves=15,
)


@settings(max_examples=80)
@given(SHAPES)
def test_any_value_is_read_whole_within_the_budget(small_server, shape):
    upstream, client = small_server
    value = numbered(shape, iter(range(0x100, 0x7FF)))
    upstream.reply = Reply(value)
    read, cursor = "", None
    for _ in range(500):
        result = client.request("tools/call", name="op", arguments={"pageCursor": cursor})
        assert len(result["content"][0]["text"].encode()) <= 600
        answer = result["structuredContent"]
        read += json.dumps(answer["data"], ensure_ascii=False)
        cursor = answer["meta"].get("truncated", {}).get("itemCursor")
        if not (cursor := cursor or answer.get("pagination", {}).get("nextCursor")):
            break
    assert cursor is None
    for letter, count in letters(json.dumps(value, ensure_ascii=False)).items():
        assert read.count(letter) >= count
