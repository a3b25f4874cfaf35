"""No false alarm: each example of a 2xx in the public documents is served, and judged."""

import csv
import json

from support.needs import need_shared
from support.operations import server_for
from support.recorder import Reply
from support.sample_values import call_with_samples
from transom import Problem
from transom.testing import Client


def resolved(root, node):
    while isinstance(node, dict) and "$ref" in node:
        path, node = node["$ref"].split("/")[1:], root
        for key in path:
            node = node.get(key.replace("~1", "/").replace("~0", "~"), {})
    return node


def examples_of(root, response):
    """Each value that the response gives as an example, with its media type."""
    yield from response.get("examples", {}).items()
    for media_type, media in (response.get("content") or {"application/json": response}).items():
        schema = resolved(root, media.get("schema", {}))
        named = [resolved(root, each) for each in media.get("examples", {}).values()] * (
            media is not response
        )
        values = [
            media.get("example"),
            schema.get("example"),
            *(each.get("value") for each in named if isinstance(each, dict)),
        ]
        values += schema.get("examples") if isinstance(schema.get("examples"), list) else []
        yield from ((media_type, value) for value in values if value is not None)


def replies(root, operation):
    for status, response in operation.source.get("responses", {}).items():
        if status.startswith("2") and status.isdecimal():
            for media_type, value in examples_of(root, resolved(root, response)):
                body = value.encode() if isinstance(value, str) else json.dumps(value).encode()
                yield Reply(body, int(status), {"Content-Type": media_type})


def verdicts(entry, upstream):
    """Each example's tool, and how it was judged."""
    # One call is repeated for each example, which is the answer to the write alone.
    tools = {"override": {"*": {"internal": False, "dedupe_seconds": 0, "replace": True}}}
    server = server_for(need_shared(f"corpus/{entry}"), upstream.url, tools=tools)
    [api] = server.apis
    with Client(server) as client:
        published = client.tools()
        for operation, name in zip(api.operations, server.catalog.operations, strict=True):
            for upstream.reply in replies(api.document, operation):
                try:
                    _, answer = call_with_samples(client, name, published[name]["inputSchema"])
                except Problem as problem:
                    yield name, problem.code
                else:
                    has_sign = answer.pagination.get("note", "").startswith(
                        ("Beside", "The API's answer may")
                    )
                    yield name, "unclear" if has_sign or "note" in answer.meta else "ok"


def test_no_example_of_a_success_is_called_a_failure_unless_it_is_one(upstream):
    with need_shared("corpus/MANIFEST.tsv").open() as manifest:
        entries = [row["entry"] for row in csv.DictReader(manifest, delimiter="\t")]
    found = [
        each
        for entry in (*entries, "meilisearch/open-api.yaml")
        for each in verdicts(entry, upstream)
    ]
    assert [(name, verdict) for name, verdict in found if verdict != "ok"] == []
    assert len(found) == 297
