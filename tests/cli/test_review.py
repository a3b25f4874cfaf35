"""`transom init` ends with what a vendor should look at."""

import json

from support.documents import body, document
from support.running import run_transom


def answering(name, *fields):
    schema = {"properties": {field: {"type": "string"} for field in fields}}
    content = {"content": {"application/json": {"schema": schema}}}
    return {"operationId": name, "responses": {"200": content}}


def review_of(spec, folder):
    (folder / "api.json").write_text(json.dumps(spec))
    printed = run_transom("init", "api.json", cwd=folder).stdout
    return [" ".join(item.split()) for item in printed.partition("\nReview\n- ")[2].split("\n- ")]


def test_the_review_names_what_is_internal_deletes_returns_or_makes_a_secret(tmp_path):
    action = {"properties": {"action": {"enum": ["close", "delete"]}}}
    paths = {
        "/costs": {"get": {"operationId": "listCosts", "x-internal": True}},
        "/hooks": {"get": answering("getHook", "url", "secret"), "delete": answering("dropHooks")},
        "/bulk": {"post": {"operationId": "bulk", "requestBody": body(action)}},
        "/tokens": {"post": answering("createToken", "token")},
        "/permissions/me": {"get": answering("myRights")},
        "/users/me": {"get": answering("whoAmI", "id")},
    }
    schemes = {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
    *lists, sign_in = review_of(document(paths, components=schemes), tmp_path)
    assert [item.rpartition(": ")[2] for item in lists] == [
        "listCosts.",
        "dropHooks.",
        "bulk (with /body/action = delete).",
        "secret (of getHook).",
        "createToken.",
    ]
    assert '[auth.passthrough], with verify = "GET /users/me"' in sign_in


def test_a_plain_document_has_nothing_to_review_but_how_to_sign_in(tmp_path):
    *lists, sign_in = review_of(document({"/notes": {"get": answering("list", "text")}}), tmp_path)
    assert [item.rpartition(": ")[2] for item in lists] == ["none."] * 5
    assert "shared = true" in sign_in
    assert "passthrough" not in sign_in
