"""Signed-in callers share a service credential only where the settings say that this is meant."""

import json
from contextlib import nullcontext

import pytest

from support.documents import document, query
from support.running import run_transom
from transom import Server, SetupError

SPEC = document(
    {f"/{name}": {"get": {"operationId": name, "parameters": [query("of")]}} for name in "ab"},
    servers=[{"url": "http://127.0.0.1:9"}],
)
KEY = {"headers": {"Authorization": "Bearer the-service-key"}}
KEYS = {"keys": True}
PASSTHROUGH = {"passthrough": {"verify": "GET /a", "account": "/id"}}
PROVIDER = {"url": "https://id.acme.example", "client_id": "transom"}
BY_ACCOUNT = {"fixed": {"of": "{caller.account}"}}


def oidc(upstream):
    return {"oauth": {"login": "oidc", "oidc": PROVIDER | {"upstream": upstream}}}


def refusal(server):
    try:
        server.prepare()
    except SetupError as error:
        return str(error)
    return None


def server_with(auth, upstream=KEY, **tables):
    server = Server(settings={"auth": auth, "upstream": upstream, **tables})
    server.add_openapi(SPEC)
    return server


@pytest.mark.parametrize(
    "auth", [KEYS, KEYS | PASSTHROUGH, oidc("service"), {"issuer": PROVIDER}], ids=str
)
def test_callers_with_no_credential_of_their_own_need_shared(auth):
    assert "shared = true under [upstream]" in refusal(server_with(auth))
    assert refusal(server_with(auth, KEY | {"shared": True})) is None


@pytest.mark.parametrize(
    "auth",
    [
        {},
        {"anonymous": True},
        PASSTHROUGH,
        oidc("user"),
        {"issuer": PROVIDER | {"exchange": {"audience": "api"}}},
    ],
    ids=str,
)
def test_callers_who_bring_their_own_or_do_not_sign_in_need_nothing(auth):
    assert refusal(server_with(auth)) is None


@pytest.mark.parametrize(
    ("upstream", "is_refused"),
    [
        ({"query": {"key": "k"}}, True),
        ({"headers": {"X-Odd": "k"}}, True),
        ({"oauth": {"token_url": "http://a", "client_id": "a", "client_secret": "s"}}, True),
        ({}, False),
        ({"headers": {"Accept": "text/csv", "Acme-Version": "2"}}, False),
        ({"headers": KEY["headers"] | {"X-Account": "{caller.account}"}}, False),
        (KEY | {"query": {"as": "{caller.id}"}}, False),
    ],
)
def test_only_a_credential_that_names_no_caller_is_refused(upstream, is_refused):
    assert bool(refusal(server_with(KEYS, upstream))) == is_refused


def test_an_authenticator_and_the_headers_of_add_openapi_count_too():
    server = Server(authenticator=lambda headers: None)
    server.add_openapi(SPEC, **KEY)
    assert "shared = true" in refusal(server)
    assert refusal(server.with_settings({"upstream": {"shared": True}})) is None


def test_a_fixed_argument_speaks_for_its_own_tool_alone():
    def refusal_with(**tools):
        return refusal(server_with(KEYS, tools=tools))

    assert "who calls b. " in refusal_with(override={"a": BY_ACCOUNT})
    assert "who calls b. " in refusal_with(override={"*": BY_ACCOUNT, "b": {"fixed": {"of": "x"}}})
    assert "who calls. " in refusal_with(internal=["*"])
    assert refusal_with(override={"GET /*": BY_ACCOUNT}) is None
    assert refusal_with(override={"a": BY_ACCOUNT}, exclude=["b"]) is None
    assert refusal_with(internal=["*"], define={"mine": BY_ACCOUNT | {"operation": "a"}}) is None
    assert refusal_with(mode="docs") is None


def test_each_named_api_says_it_for_itself(tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(SPEC))
    api = {"spec": tmp_path / "api.json", "upstream": KEY}
    apis = {"own": api | {"caller_credential": True}, "mail": api}
    server = Server(settings={"auth": PASSTHROUGH, "apis": apis, "upstream": {"shared": True}})
    assert "shared = true under [apis.mail.upstream]" in refusal(server)
    assert refusal(server.with_settings({"apis": {"mail": {"upstream": {"shared": True}}}})) is None


def test_it_stops_serve_but_not_the_commands_that_call_no_api(tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(SPEC))
    settings = 'api.spec = "api.json"\nupstream.headers.X-Key = "k"\nauth.keys = true'
    (tmp_path / "transom.toml").write_text(settings)
    commands = [("serve", "--port", 0), ("keys", "create", "north"), ("tools",)]
    assert [run_transom(*words, cwd=tmp_path).returncode for words in commands] == [2, 0, 0]


@pytest.mark.parametrize("route", ["GET /workspaces", "GET /users/{caller.account}/workspaces"])
def test_a_workspace_keeps_callers_apart_only_if_its_list_names_the_caller(route):
    headers = {"Authorization": "Bearer service", "X-Workspace": "{caller.workspace}"}
    auth = {"keys": True, "workspaces": {"list": route}}
    server = Server(
        settings={"upstream": {"url": "https://a.test", "headers": headers}, "auth": auth}
    )
    server.add_openapi(SPEC)
    refusal = pytest.raises(SetupError, match="nothing tells it who calls")
    with nullcontext() if "account" in route else refusal:
        server.prepare()
