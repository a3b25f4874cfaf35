"""What the document marks as internal, and what makes a credential, is not published."""

import json

import pytest

from support.documents import body, document, loaded
from support.running import run_transom
from transom.model.secrets import HIDDEN

TEXT = {"type": "string"}


def giving(*fields, **operation):
    schema = {"properties": dict.fromkeys(fields, TEXT)}
    content = {"content": {"application/json": {"schema": schema}}} if fields else {}
    return {"operationId": "op", "responses": {"200": content}} | operation


def taking(field):
    return body({"properties": {field: TEXT}})


MARKED = document(
    {
        "/orders": {"get": {"operationId": "listOrders", "x-internal": False, "tags": ["staff"]}},
        "/a": {"get": {"operationId": "a", "x-internal": True}},
        "/b": {"get": {"operationId": "b", "x-hidden": "true"}},
        "/c": {"x-excluded": True, "get": {"operationId": "c"}},
        "/d": {"get": {"operationId": "d", "tags": ["staff"]}},
        "/tokens": {"post": giving("token", operationId="createToken")},
    },
    tags=[{"name": "staff", "x-internal": True}],
)


def test_a_marked_operation_is_in_no_list_search_or_reference(api):
    client = api(MARKED, tools={"mode": "search"}, docs={"api": True})
    groups = client.call("list_api_groups").data
    assert "staff" in json.dumps(groups)
    spec = client.call("get_api_spec", api_group="staff").data
    assert (spec["endpoint_count"], "/orders" in spec["spec"]) == (1, True)
    assert list(loaded(MARKED).catalog.operations) == ["listOrders"]


def test_a_server_of_documentation_alone_shows_how_to_get_a_token(api):
    groups = api(MARKED, tools={"mode": "docs"}).call("list_api_groups").data
    assert "tokens" in json.dumps(groups)
    assert '"a"' not in json.dumps(groups)


def test_an_override_publishes_one_and_its_secret_stays_hidden(api, upstream):
    client = api(
        MARKED, tools={"override": {name: {"internal": False} for name in ("a", "createToken")}}
    )
    assert list(client.tools()) == ["listOrders", "a", "createToken"]
    upstream.reply.body = {"token": "new-1"}
    assert client.call("createToken").data == {"token": HIDDEN}


def test_start_up_and_the_tools_command_name_what_was_made_internal(serve, tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(MARKED))
    flags = ("api.json", "--upstream", "http://127.0.0.1:9")
    for said in (serve(*flags).log, run_transom("tools", *flags, cwd=tmp_path).stderr):
        assert "a, b, c, d: the document marks" in said
        assert "createToken: a credential" in said
        assert "internal = false" in said


@pytest.mark.parametrize(
    ("route", "operation", "is_internal"),
    [
        ("post /api/token/", giving("token"), True),
        ("post /me/reset-token", giving(), True),
        ("post /api-keys", giving("id", "name", "key"), True),
        ("post /keys/{id}/rotate", giving("id", "secret"), True),
        ("post /auth/login", giving("access_token", "user"), True),
        ("post /tickets/{id}/exchange", giving("access_token", "expires_at"), True),
        ("post /runners/registration-token", giving(), True),
        ("post /keys", giving("id", "name", "key", operationId="createApiKey"), True),
        ("post /keys", giving("id", "key", summary="Generate a new API key for a user"), True),
        ("post /pats", giving("id", "name", "value"), True),
        ("post /service-accounts/{id}/keys", giving("name", "privateKeyData"), True),
        ("post /tokens", giving(summary="Create a token to push images. Save it"), True),
        ("post /sessions", giving("id", "token", "user"), True),
        ("post /users/{id}/reset-password", giving(), True),
        ("post /password-reset", giving("password", summary="Request a new password"), True),
        ("post /keys", giving("id", "key", summary="Add a deploy key"), False),
        ("post /keys", giving("id", "key", summary="Create an index key"), False),
        ("post /user/ssh_signing_keys", giving("id", "key"), False),
        ("post /users", giving("id", "key", summary="Create a user with an API key"), False),
        ("post /users", giving("email", "password", requestBody=taking("password")), False),
        ("post /webhooks", giving("id", "url", "secret", "status", "created_at"), False),
        ("post /meetings", giving("join_url", "start_time", "password"), False),
        ("post /password-reset", giving(operationId="requestPasswordReset"), False),
        ("post /password/reset", giving(requestBody=taking("email")), False),
        ("post /devices/{id}/push-token", giving(), False),
        ("post /devices/tokens", giving(requestBody=taking("token")), False),
        ("post /credentials", giving(summary="Store a credential"), False),
        ("post /llm/tokens", giving("tokens"), False),
        ("post /tokens/{id}/refresh", giving(summary="Refresh an NFT"), False),
        ("get /me/token", giving("token"), False),
        ("delete /tokens/{id}", giving("token"), False),
        ("post /tokens/verify", giving("token", "valid"), False),
        ("post /tokens", giving("id", "card"), False),
        ("post /ssh/keys", giving("id", "key"), False),
        ("post /payments", giving("id", "amount", "client_secret"), False),
        ("post /hooks", giving("id", "url", "events", "secret"), False),
        ("post /secrets", giving(), False),
        ("post /secrets", giving("secret", requestBody=body({"required": ["secret"]})), False),
    ],
)
def test_an_operation_is_internal_only_if_a_credential_is_what_it_makes(
    route, operation, is_internal
):
    method, path = route.split()
    server = loaded(document({path: {method: operation}}))
    assert (operation["operationId"] not in server.catalog.operations) is is_internal


def test_a_write_only_password_is_not_what_an_operation_makes():
    schema = {"properties": {"email": TEXT, "password": TEXT | {"writeOnly": True}}}
    answers = {"201": {"content": {"application/json": {"schema": schema}}}}
    spec = document({"/users": {"post": giving(responses=answers)}})
    assert "op" in loaded(spec).catalog.operations
