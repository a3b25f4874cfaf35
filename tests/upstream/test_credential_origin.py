"""An API's credential goes to that API's origin alone."""

import pytest

from support.documents import document, loaded, query
from support.recorder import Recorder, Reply
from transom import Caller, Credential, Server, SetupError
from transom.testing import Client

CREDENTIAL = {"headers": {"X-Key": "sesame-of-the-api"}, "query": {"key": "sesame-of-the-api"}}
PATHS = {"/a": {"get": {"operationId": "a"}}}
OVERLAY = {"overlay": "1.0.0", "actions": []}


@pytest.fixture
def other():
    with Recorder() as recorder:
        yield recorder


def with_credential(recorder):
    return ["sesame" in f"{got.headers}{got.raw_query}" for got in recorder.requests]


def test_a_host_of_the_document_its_files_and_its_overlay_gets_none(upstream, other):
    operation = {"operationId": "a", "parameters": [{"$ref": "q.json"}]}
    spec = document({"/a": {"get": operation}}, servers=[{"url": upstream.url}])
    files = {"/spec": spec, "/q.json": query("q"), "/overlay": OVERLAY}
    other.reply = lambda got: Reply(files[got.path])
    api = {"spec": f"{other.url}/spec", "overlays": [f"{other.url}/overlay"]}
    with Client(Server(settings={"api": api, "upstream": CREDENTIAL})) as client:
        client.call("a", q="x")
    assert (with_credential(other), with_credential(upstream)) == ([False] * 3, [True])


def test_a_host_that_no_operation_calls_is_not_the_api(upstream, other):
    other.reply = Reply(document({"/a": PATHS["/a"] | {"servers": [{"url": upstream.url}]}}))
    with Client(loaded(other.url, upstream=CREDENTIAL)) as client:
        client.call("a")
    assert (with_credential(other), with_credential(upstream)) == ([False], [True])


@pytest.mark.parametrize("is_redirected", [False, True])
def test_a_document_that_names_its_own_origin_is_fetched_again_as_a_user(
    upstream, other, is_redirected
):
    upstream.reply = lambda got: Reply(document(PATHS if got.headers["X-Key"] else {}))
    other.reply = Reply(status=301, headers={"Location": f"{upstream.url}/spec"})
    server = loaded((other if is_redirected else upstream).url, upstream=CREDENTIAL)
    assert list(server.catalog.operations) == ["a"]
    assert not any(with_credential(other))


@pytest.mark.parametrize(
    "refusal", [Reply(status=401), Reply(status=404), Reply(b"<html>Sign in"), Reply({"error": 1})]
)
def test_a_document_that_needs_the_credential_loads_once_the_address_is_given(upstream, refusal):
    upstream.reply = lambda got: Reply(document(PATHS)) if got.headers["X-Key"] else refusal
    api = {"spec": f"{upstream.url}/spec"}
    server = Server(settings={"apis": {"b": api | {"upstream": CREDENTIAL}}})
    with pytest.raises(SetupError, match=rf"not sent to {upstream.url},.*\[apis.b.upstream\]"):
        server.prepare()
    assert with_credential(upstream) == [False]
    server.with_settings({"apis": {"b": {"upstream": {"url": upstream.url}}}}).prepare()


def test_the_documents_own_headers_do_not_follow_it_to_another_host(upstream, other):
    upstream.reply = other.reply = Reply(document(PATHS))
    server = Server(settings={"api": {"spec": upstream.url, "headers": {"X-Docs": "sesame"}}})
    for url in (f"{upstream.url}/v2", other.url):
        server.with_settings({"api": {"spec": url}}).prepare()
    assert (with_credential(upstream), with_credential(other)) == ([True], [False])


@pytest.mark.parametrize("sender", ["headers and query", "oauth", "the caller"])
@pytest.mark.parametrize(
    ("own", "root", "is_sent"),
    [
        ({"security": []}, {"security": [{"key": []}]}, False),
        ({"security": [{}]}, {}, False),
        ({}, {"security": []}, False),
        ({}, {}, True),
        ({"security": [{"key": []}]}, {"security": []}, True),
    ],
)
def test_an_operation_elsewhere_that_takes_no_credential_gets_none_nor_do_its_pages_and_polls(
    upstream, other, sender, own, root, is_sent
):
    upstream.reply = Reply({"access_token": "sesame-token"})
    replies = {
        "/maps": Reply([{"id": 1}], headers={"Link": '</maps?after=1>; rel="next"'}),
        "/draw": Reply(status=202, headers={"Location": "/work"}),
        "/work": Reply({"status": "succeeded"}),
    }
    other.reply = lambda got: Reply([{"id": 2}]) if "after" in got.raw_query else replies[got.path]
    elsewhere = own | {"servers": [{"url": other.url}]}
    paths = {
        "/maps": {"get": elsewhere | {"operationId": "maps"}},
        "/draw": {"post": elsewhere | {"operationId": "draw"}},
        "/a": {"get": {"operationId": "a", "security": []}},
    }
    oauth = {"token_url": upstream.url, "client_id": "a", "client_secret": "b"}
    service = {"headers and query": CREDENTIAL, "oauth": {"oauth": oauth}}.get(sender, {})
    key = Credential({"X-Key": "sesame-of-ada"}) if sender == "the caller" else None
    server = loaded(document(paths, servers=[{"url": upstream.url}], **root), upstream=service)
    with Client(server) as anyone:
        client = anyone.signed_in(Caller("ada", credential=key))
        client.call("maps", pageCursor=client.call("maps").pagination["nextCursor"])
        client.call("draw")
        client.call("a")
    assert [got.path for got in other.requests] == ["/maps", "/maps", "/draw", "/work"]
    assert with_credential(other) == [is_sent] * 4
    assert with_credential(upstream)[-1]


@pytest.mark.parametrize("host", ["api.example.com", "your-site.acme.example"])
def test_a_server_with_a_credential_does_not_start_on_an_example_host(host):
    spec = document(PATHS, servers=[{"url": f"https://{host}"}])
    with pytest.raises(SetupError, match="Give the real one as --upstream"):
        loaded(spec, upstream=CREDENTIAL).prepare()
    loaded(spec).prepare()
