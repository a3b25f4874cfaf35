"""docs/reference/protocol.md, held to what the server does."""

import json
import re

from support.library import modern
from support.needs import ROOT
from transom.protocol import jsonrpc
from transom.protocol.revisions import REVISIONS

REFERENCE = (ROOT / "docs/reference/protocol.md").read_text()


def read_message(text):
    head, _, body = text.partition("\n\n")
    first, *lines = head.splitlines()
    return first, dict(line.split(": ", 1) for line in lines), body


def messages_in(body):
    return [json.loads(text) for text in re.findall(r"^data: (.*)", body, re.M) or [body]]


def as_shown(actual, shown):
    """`actual`, with what the page leaves open replaced as it is there."""
    if shown == "…":
        return shown
    if isinstance(shown, list):
        return [as_shown(*pair) for pair in zip(actual, shown, strict=True)]
    if isinstance(shown, dict):
        if "KEY" in shown:
            actual = dict(zip(shown, actual.values(), strict=True))
        return {name: as_shown(value, shown.get(name)) for name, value in actual.items()}
    return actual


def test_each_exchange_is_what_the_server_answers(examples, connect):
    client = connect(examples("billing").server)
    blocks = [read_message(text) for text in re.findall(r"```http\n(.*?)```", REFERENCE, re.S)]

    assert len(blocks) == 8
    for (_, sent, body), (status, headers, answer) in zip(blocks[::2], blocks[1::2], strict=True):
        response = client.http.post(client.url, headers=sent, content=body)
        shown = messages_in(answer)
        assert response.status_code == int(status)
        assert {name: response.headers[name] for name in headers} == headers
        assert as_shown(messages_in(response.text), shown) == shown


def test_each_method_is_served_on_the_revisions_that_the_page_names(examples, connect):
    client = connect(examples("billing").server, {"Authorization": "Bearer session-of-ada"})
    table = REFERENCE.partition("## Methods")[2].partition("## Tool results")[0]
    methods = re.findall(r"^\| `([\w/]+)` (?:\((\w+)\))?", table, re.M)

    assert len(methods) == 12
    for method, only in methods:
        replies = {
            "legacy": client.post(method).json(),
            "modern": client.http.post(
                client.url, **modern(method, {"name": "x", "uri": "x"})
            ).json(),
        }
        served = {era for era in replies if replies[era].get("error", {}).get("code") != -32601}
        assert served == ({only} if only else set(replies)), method


def test_each_error_code_and_revision_is_explained():
    codes = [value for value in vars(jsonrpc).values() if type(value) is int and value < 0]

    for name in (*codes, *(revision.name for revision in REVISIONS)):
        assert f"`{name}`" in REFERENCE
