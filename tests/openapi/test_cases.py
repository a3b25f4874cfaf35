"""Each folder of `cases` is a small API, with calls and the request that each must make."""

import json
from base64 import b64decode
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from support.recorder import Reply
from transom import Server
from transom.testing import Client

CASES = sorted((Path(__file__).parent / "cases").iterdir())


def calls_of(folder):
    return json.loads((folder / "case.json").read_text())["calls"]


def reply_of(given):
    content = given.get("body", b"")
    if "text" in given:
        content = given["text"].encode()
    if "base64" in given:
        content = b64decode(given["base64"])
    return Reply(content, given.get("status", 200), given.get("headers", {}))


def parts_of(received):
    return [
        {
            "name": part.get_param("name", header="content-disposition"),
            "text": part.get_payload(decode=True).decode(),
            **({"filename": part.get_filename()} if part.get_filename() else {}),
        }
        for part in received.parts
    ]


def by_name(entries, name=0):
    return sorted(entries, key=lambda entry: entry[name])


def exactly(value):
    """Tells `0` from `false`, as comparing the values would not."""
    return json.dumps(value, sort_keys=True)


def check_request(received, expected):
    assert (received.method, received.path) == (expected["method"], expected["path"])
    assert by_name(map(list, received.query)) == by_name(expected["query"])
    for name, value in expected.get("headers", {}).items():
        assert received.headers[name].partition("; boundary=")[0] == value
    if "json" in expected:
        assert exactly(received.json) == exactly(expected["json"])
    elif "form" in expected:
        form = parse_qsl(received.body.decode(), keep_blank_values=True)
        assert by_name(map(list, form)) == by_name(expected["form"])
    elif "parts" in expected:
        assert by_name(parts_of(received), "name") == by_name(expected["parts"], "name")
    else:
        assert received.body.decode() == expected.get("text", "")


def check_result(result, expected):
    assert bool(result.get("isError")) == ("problem" in expected), result
    if "problem" in expected:
        assert json.loads(result["content"][0]["text"]).items() >= expected["problem"].items()
    elif "data" in expected:
        assert exactly(result["structuredContent"]["data"]) == exactly(expected["data"])


def test_no_case_has_gone_missing():
    assert sum(len(calls_of(folder)) for folder in CASES) == 124


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_each_call_sends_the_request_that_the_document_describes(folder, upstream):
    settings = {"api": {"spec": next(folder.glob("openapi.*"))}, "upstream": {"url": upstream.url}}
    with Client(Server(settings=settings)) as client:
        for call in calls_of(folder):
            upstream.requests.clear()
            upstream.reply = reply_of(call.get("upstream", {"body": {}}))
            result = client.request("tools/call", name=call["tool"], arguments=call["arguments"])
            check_result(result, call.get("result", {}))
            assert len(upstream.requests) == (call["request"] is not None), call
            for received in upstream.requests:
                check_request(received, call["request"])
