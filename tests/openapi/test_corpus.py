"""Real, public documents."""

import csv
import json
import re

import pytest
from jsonschema_rs import meta

from support.documents import loaded, refusal
from support.needs import need_shared
from support.running import run_transom
from transom.testing import RpcError

SLACK = "corpus/slack/slack_web_openapi_v2.json"


@pytest.fixture(scope="module")
def corpus():
    with need_shared("corpus/MANIFEST.tsv").open() as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    return [(row, loaded(need_shared(f"corpus/{row['entry']}"))) for row in rows]


def test_every_operation_is_served_with_no_warning(corpus):
    for row, server in corpus:
        served = len(server.catalog.operations) + len(server.definitions.made_internal)
        assert served == int(row["operations"]), row["name"]
        assert server.warnings == []
        assert [tool.name for tool in server.definitions.tools if tool.source.warnings()] == []
    assert (len(corpus), sum(len(server.catalog.operations) for _, server in corpus)) == (13, 1509)


def test_every_name_and_schema_is_valid(corpus):
    for tool in (tool for _, server in corpus for tool in server.definitions.tools):
        schema = tool.schema()
        meta.validate(schema)
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name)
        assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in schema["properties"])
        named = re.findall(r'"\$ref": "#/\$defs/([^"]+)"', json.dumps(schema))
        assert set(named) == set(schema.get("$defs", ()))
        assert 0 < len(tool.description) < 2500


def test_no_name_depends_on_the_order_of_the_document(corpus):
    for _, server in corpus:
        original = server.apis[0].document
        paths = {path: dict(reversed(item.items())) for path, item in original["paths"].items()}
        reordered = loaded(original | {"paths": dict(reversed(paths.items()))})
        names = [
            {tool.http.route: tool.name for tool in s.definitions.tools}
            for s in (server, reordered)
        ]
        assert names[0] == names[1]


def test_a_document_of_many_files_lists_the_same_bytes_on_every_start(tmp_path):
    spec = need_shared("corpus/beacon/beacon-node-oapi.yaml")
    command = ("tools", spec, "--mode", "direct", "--json")
    first, second = (
        run_transom(*command, cwd=tmp_path, env={"PYTHONHASHSEED": seed}).stdout for seed in "12"
    )
    assert len(json.loads(first)["tools"]) >= 89
    assert first == second


@pytest.mark.parametrize("mode", ["direct", "search"])
def test_read_only_leaves_no_way_to_a_get_that_revokes(agent, upstream, mode):
    slack = agent(need_shared(SLACK), read_only=True, mode=mode, hide=["token"])
    attempts = [("auth_revoke", {})] + [
        (door, {"operation": "auth_revoke", "arguments": {}})
        for door in ("call_read", "call_write", "call_destructive")
    ]
    for name, arguments in attempts:
        try:
            assert slack.request("tools/call", name=name, arguments=arguments)["isError"]
        except RpcError as error:
            assert error.code == -32602
    assert upstream.requests == []
    slack.call("auth_test")
    assert [request.path for request in upstream.requests] == ["/auth.test"]


def test_slacks_required_token_is_hidden_in_headers_queries_and_forms(agent, upstream):
    slack = agent(need_shared(SLACK), {"Authorization": "Bearer ours"}, hide=["token"])
    for tool in slack.tools().values():
        arguments = tool["inputSchema"]["properties"]
        assert "token" not in arguments | arguments.get("body", {}).get("properties", {})
    refusal(slack, "auth_test", token="theirs")
    refusal(slack, "admin_emoji_remove", body={"name": "x", "token": "theirs"})
    slack.call("admin_emoji_remove", body={"name": "x"})
    [sent] = upstream.requests
    assert (sent.body, sent.headers["authorization"]) == (b"name=x", "Bearer ours")
