"""No credential crosses a network unencrypted unless the user has asked for that.

The recorder is the proxy, so no name is resolved and nothing leaves this machine.
"""

import json

import pytest

from support.documents import document, loaded
from support.recorder import Reply
from support.running import run_transom
from transom import Server, SetupError
from transom.testing import Client

HTTP, HTTPS = "http://api.acme.test/v1", "https://api.acme.test/v1"
KEY = {"headers": {"X-Key": "sesame-of-the-api"}}
PATHS = {"/a": {"get": {"operationId": "a"}}}
PASSTHROUGH = {"passthrough": {"verify": "GET /a", "account": "/id"}}
PROVIDER = {"url": "https://id.acme.test", "client_id": "transom"}


def at(*urls, paths=PATHS):
    return document(paths, servers=[{"url": url} for url in urls])


def oauth(token_url):
    return {"oauth": {"token_url": token_url, "client_id": "a", "client_secret": "b"}}


def test_the_https_twin_is_chosen_and_the_default_store_stays_where_it_was():
    server = loaded(at(HTTP, "https://sandbox.acme.test/v1", f"{HTTPS}/"), upstream=KEY)
    server.prepare()
    assert server.catalog.operations["a"].http.base_url == HTTPS
    assert server.store_location == loaded(at(HTTP)).store_location
    assert loaded(at("http://localhost", "https://localhost")).apis[0].base_url.startswith("http:")


@pytest.mark.parametrize(
    "spec",
    [
        at(HTTP, "https://sandbox.acme.test/v1"),
        document(PATHS, "2.0", host="api.acme.test", basePath="/v1", schemes=["http"]),
    ],
)
@pytest.mark.parametrize(
    "settings",
    [
        {"upstream": KEY},
        {"upstream": oauth("https://id.acme.test/token")},
        {"auth": PASSTHROUGH},
        {"auth": PASSTHROUGH, "tools": {"mode": "docs"}},
        {"auth": {"oauth": {"login": "oidc", "oidc": PROVIDER}}},
        {"auth": {"issuer": PROVIDER | {"exchange": {"audience": "api"}}}},
    ],
    ids=str,
)
def test_an_http_address_that_only_the_document_gives_stops_the_start(spec, settings):
    server = loaded(spec, **settings)
    with pytest.raises(SetupError, match=f"unencrypted. Give {HTTPS} as --upstream"):
        server.prepare()
    server.with_settings({"upstream": {"url": HTTP}}).prepare()


def test_http_is_fine_with_no_credential_with_no_calls_or_on_this_machine():
    loaded(at(HTTP)).prepare()
    loaded(at(HTTP), upstream=KEY, tools={"mode": "docs"}).prepare()
    loaded(at("http://localhost:9"), upstream=KEY).prepare()


def test_an_operations_own_http_server_counts_if_it_is_served_and_gets_the_credential():
    def server(tools, **more):
        old = {"get": {"operationId": "old", "servers": [{"url": "http://old.acme.test"}], **more}}
        return loaded(at(HTTPS, paths=PATHS | {"/old": old}), upstream=KEY, tools=tools)

    for tools in ({}, {"internal": ["old"]}):
        with pytest.raises(SetupError, match=r"http://old\.acme\.test .* with an overlay"):
            server(tools).prepare()
    server({"exclude": ["old"]}).prepare()
    server({}, security=[]).prepare()


def test_the_http_origin_that_the_user_gave_for_the_document_is_their_choice(upstream):
    upstream.reply = Reply(at("/v1"))
    settings = {"api": {"spec": f"{HTTP}/spec"}, "upstream": KEY | {"proxy": upstream.url}}
    with Client(Server(settings=settings)) as client:
        client.call("a")
    assert (upstream.requests[-1].path, "X-Key" in upstream.requests[-1].headers) == (
        f"{HTTP}/a",
        True,
    )


def test_one_that_a_redirect_led_to_is_not_and_gets_no_credential_for_the_document(upstream):
    moved = Reply(status=301, headers={"Location": f"{HTTP}/spec"})
    upstream.reply = lambda got: Reply(at("/v1")) if got.path.startswith(HTTP) else moved
    settings = {"api": {"spec": "http://docs.acme.test"}, "upstream": KEY | {"proxy": upstream.url}}
    with pytest.raises(SetupError, match="unencrypted"):
        Server(settings=settings).prepare()
    assert [got.headers["X-Key"] for got in upstream.requests] == [None, None]


def test_an_http_token_url_needs_an_http_upstream_url_or_loopback(upstream):
    remote = oauth("http://id.acme.test/token") | {"proxy": upstream.url}
    for given in ({}, {"url": HTTPS}):
        with pytest.raises(SetupError, match=r"token_url .* Use https://"):
            loaded(at(HTTPS), upstream=remote | given).prepare()
    loaded(at(HTTPS), upstream=remote | {"url": HTTP}).prepare()
    loaded(at(HTTPS), upstream=oauth(upstream.url)).prepare()


def test_init_does_not_turn_the_documents_http_into_the_users_choice(tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(at(HTTP)))
    run = run_transom("init", "api.json", cwd=tmp_path)
    assert "has no https, write http" in run.stdout
    assert Server.from_config(tmp_path / "transom.toml").settings.upstream.url == HTTPS
