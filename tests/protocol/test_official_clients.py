"""The same seven cases through each official client, against `transom serve`."""

import json

import pytest

from support.library import MODERN, PREFIX
from support.recorder import Recorder, Reply
from support.running import Running, run_transom
from support.sdks import PYTHON_SDKS, TYPESCRIPT_SDKS, SdkError, official_client

SDKS = [*TYPESCRIPT_SDKS, *PYTHON_SDKS]
CLIENTS = [(name, None) for name in SDKS if "-1." in name] + [
    (name, mode) for name in SDKS if "-2." in name for mode in ("legacy", MODERN)
]
SETTINGS = """
[api]
spec = "openapi.json"
[auth]
keys = true
[tools.override.deleteNote]
scope = "admin"
[tools.override.listNotes]
rate = "1/hour"
"""


def document(url):
    def operation(name, **more):
        return {"operationId": name, "responses": {"200": {"description": "Done."}}, **more}

    text = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    body = {"required": True, "content": {"application/json": {"schema": text}}}
    number = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Notes", "version": "1"},
        "servers": [{"url": url}],
        "paths": {
            "/notes": {
                "get": operation("listNotes"),
                "post": operation("addNote", requestBody=body),
            },
            "/notes/{id}": {
                "parameters": [number],
                "get": operation("getNote"),
                "delete": operation("deleteNote"),
            },
        },
    }


def notes(request):
    if request.method == "POST":
        return Reply(request.json, 201)
    return Reply({"message": "No such note."}, 404) if "9" in request.path else Reply({"id": 1})


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The server's URL, the headers of a key, and the upstream."""
    folder = tmp_path_factory.mktemp("notes")
    with Recorder(notes) as upstream:
        (folder / "openapi.json").write_text(json.dumps(document(upstream.url)))
        (folder / "transom.toml").write_text(SETTINGS)
        made = run_transom("keys", "create", "tests", "--scope", "write", cwd=folder, check=True)
        headers = {"Authorization": f"Bearer {made.stdout.strip()}"}
        with Running("serve", cwd=folder) as running:
            yield running.url, headers, upstream


@pytest.mark.parametrize(("name", "mode"), CLIENTS)
def test_seven_cases_pass_and_only_an_unknown_tool_throws(served, name, mode):
    url, headers, upstream = served
    write = {"body": {"text": name}, "idempotencyKey": f"{name} {mode}"}
    upstream.requests.clear()

    with official_client(name, url, headers, mode) as client:
        assert set(client.tools()) == {"listNotes", "addNote", "getNote"}
        read = client.call("getNote", id=1)
        first, replay = client.call("addNote", write), client.call("addNote", write)
        invalid = client.call("addNote", body={})
        forbidden = client.call("deleteNote", id=1)
        missing = client.call("getNote", id=9)
        writes = sum(request.method != "GET" for request in upstream.requests)
        # One call may be admitted, or two if the window turns between them.
        limited = [client.call("listNotes") for _ in range(3)][-1]
        with pytest.raises(SdkError, match="getNotes"):
            client.call("getNotes")
        assert client.call("getNote", id=1).data == read.data

    assert read.data == {"id": 1}
    assert (f"{PREFIX}serverInfo" in read.result.get("_meta", {})) is (mode == MODERN)
    assert (first.data, "idempotentReplay" in first.meta) == ({"text": name}, False)
    assert (replay.data, replay.meta["idempotentReplay"], writes) == (first.data, True, 1)
    failures = [outcome.problem for outcome in (invalid, forbidden, missing, limited)]
    assert [(problem["status"], problem["code"]) for problem in failures] == [
        (400, "invalid_arguments"),
        (403, "insufficient_scope"),
        (404, "not_found"),
        (429, "rate_limited"),
    ]
    assert 0 < limited.problem["retryAfter"] <= 3600
