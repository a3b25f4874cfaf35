"""Which of the headers and query of `[upstream]` go with a caller's own credential."""

import pytest

from support.documents import document, loaded
from support.operations import problem_of
from support.recorder import Reply
from support.vendor import ALICE, DOCUMENT, PASSTHROUGH, SERVICE
from transom import Caller, Credential, Server, SetupError
from transom.testing import Client

PROVIDER = {"url": "https://id.acme.example", "client_id": "transom"}
SIGN_INS = {
    "[auth.passthrough]": lambda keep: {"passthrough": PASSTHROUGH | keep},
    "[auth.oauth.oidc]": lambda keep: {"oauth": {"login": "oidc", "oidc": PROVIDER | keep}},
    "[auth.issuer.exchange]": lambda keep: {
        "issuer": PROVIDER | {"exchange": {"audience": "api"} | keep}
    },
}


def prepare(auth, **upstream):
    loaded(DOCUMENT, auth=auth, upstream={"url": "http://127.0.0.1:9"} | upstream).prepare()


def test_a_version_an_account_and_a_kept_filter_go_and_no_service_credential_does(deploy, upstream):
    headers = {"Api-Version": "2", "X-Account": "{caller.account}", "X-Tenant": "north"}
    secrets = dict.fromkeys(["Authorization", "X-Api-Key", "Private-Token", "X-Odd"], SERVICE)
    query = {"Environment": "sandbox", "of": "{caller.account}", "api_key": SERVICE}
    site = deploy(
        {"passthrough": PASSTHROUGH | {"keep_headers": ["x-tenant", "Environment"]}},
        upstream={"headers": headers | secrets, "query": query, "service_only": ["x-odd"]},
    )
    assert site.client(ALICE).call("addNote").data == {"id": "alice"}
    *_, check, write = upstream.requests
    assert [write.headers[name] for name in headers] == ["2", "alice", "north"]
    assert write.query == [("Environment", "sandbox"), ("of", "alice")]
    assert [check.headers[name] for name in headers] == ["2", None, "north"]
    assert check.query == [("Environment", "sandbox")]
    assert not any(SERVICE in f"{got.headers}{got.raw_query}" for got in upstream.requests)


@pytest.mark.parametrize("table", SIGN_INS)
@pytest.mark.parametrize(
    ("place", "name", "value"),
    [
        ("query", "environment", "sandbox"),
        ("query", "project_key", "OPS"),
        ("headers", "X-Auth-Tenant", "north"),
        ("headers", "X-Acme", SERVICE + "/{caller.account}"),
    ],
)
def test_a_value_that_may_be_a_filter_or_a_credential_stops_the_start(table, place, name, value):
    auth, given = SIGN_INS[table], {place: {name: value}}
    with pytest.raises(SetupError, match=name) as refusal:
        prepare(auth({}), **given)
    assert f"keep_headers of {table}" in str(refusal.value) and value not in str(refusal.value)
    prepare(auth({"keep_headers": [name]}), **given)
    prepare(auth({}), **given, service_only=[name])


def test_nothing_is_in_doubt_in_a_header_that_the_key_replaces_or_an_api_that_gets_no_key():
    prepare({"passthrough": PASSTHROUGH | {"send": "X-Odd: {key}"}}, headers={"x-odd": SERVICE})
    prepare(SIGN_INS["[auth.oauth.oidc]"]({"upstream": "service"}), query={"a": "b"}, shared=True)
    server = Server(settings={"auth": {"passthrough": PASSTHROUGH}})
    server.add_openapi(DOCUMENT, upstream="http://127.0.0.1:9", caller_credential=True)
    other = document({"/b": {"get": {"operationId": "b"}}})
    server.add_openapi(other, upstream="http://127.0.0.1:9", headers={"X-Of": "{caller.id}/b"})
    server.prepare()


def test_an_authenticators_credential_sends_nothing_while_a_value_is_in_doubt(upstream):
    upstream.reply = Reply()
    server = loaded(DOCUMENT, upstream={"url": upstream.url, "query": {"environment": "sandbox"}})
    with Client(server) as client:
        ann = client.signed_in(Caller("ann", credential=Credential({"X-Key": ALICE})))
        assert "keep_headers" in problem_of(ann, "addNote").detail
        own = Credential({"X-Key": ALICE}, frozenset({"environment"}))
        client.signed_in(Caller("ann", credential=own)).call("addNote")
    assert [got.raw_query for got in upstream.requests] == ["environment=sandbox"]
