import pytest

from support.documents import document, query
from support.recorder import Recorder, Reply
from support.running import free_port
from transom import Server, SetupError
from transom.config import UpstreamSettings
from transom.testing import Client
from transom.upstream import fetch_document

SETTINGS = UpstreamSettings(
    headers={"X-Key": "sesame", "X-Account": "{caller.account}"}, query={"key": "sesame"}
)


def fetch(url, **options):
    return fetch_document(url, SETTINGS, **{"with_credential": True, "limit": 2**20} | options)


@pytest.mark.anyio
@pytest.mark.parametrize("with_credential", [True, False])
async def test_a_document_is_fetched_even_inside_a_running_loop(upstream, with_credential):
    upstream.reply = Reply(b"openapi: 3.1.0")
    answer = fetch(f"{upstream.url}/é 1.yaml#top", with_credential=with_credential)
    assert (answer.body, answer.url) == (b"openapi: 3.1.0", f"{upstream.url}/%C3%A9%201.yaml")
    [request] = upstream.requests
    assert ("x-key" in request.headers, bool(request.query)) == (with_credential,) * 2
    assert "x-account" not in request.headers


def test_another_origin_gets_no_credential_and_may_be_ruled_out(upstream):
    with Recorder() as elsewhere:
        upstream.reply = Reply(status=302, headers={"Location": f"{elsewhere.url}/api.json"})
        with pytest.raises(SetupError, match="redirect cannot be followed"):
            fetch(upstream.url, same_origin=True)
        assert elsewhere.requests == []
        assert fetch(upstream.url).url == f"{elsewhere.url}/api.json"
    [request] = elsewhere.requests
    assert "sesame" not in str(request.headers) + request.raw_query


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(status=401), "answered 401. Check the credential"),
        (Reply(status=404), "answered 404"),
        (Reply(status=302, headers={"Location": "/again"}), "redirect cannot be followed"),
        (Reply(bytes(2**20 + 1)), "larger than the limit of 1 MiB"),
    ],
)
def test_a_refusal_names_the_url_without_its_query(upstream, reply, message):
    upstream.reply = reply
    with pytest.raises(SetupError, match=message) as refusal:
        fetch(f"{upstream.url}/api.json?token=sesame")
    assert str(refusal.value).startswith(f"{upstream.url}/api.json ")


def test_a_document_that_needs_a_credential_says_how_to_give_one(upstream):
    upstream.reply = Reply(status=401)
    with pytest.raises(SetupError, match="Give a credential with --header"):
        Server().add_openapi(upstream.url)


def test_an_address_that_gives_no_answer_is_a_clear_error():
    with pytest.raises(SetupError, match=r"cannot be fetched \(connection refused\)") as refusal:
        fetch(f"http://ann:sesame@127.0.0.1:{free_port()}/api.json")
    assert "sesame" not in str(refusal.value)
    with pytest.raises(SetupError, match="check its host and port"):
        fetch("http://127.0.0.1:eighty/api.json")


@pytest.mark.parametrize("table", ["api", "named"])
@pytest.mark.parametrize(
    ("user", "headers", "sent"),
    [("docs:p%40w@", {}, "Basic ZG9jczpwQHc="), ("", {"authorization": "Docs 1"}, "Docs 1")],
)
def test_the_documents_own_credential_goes_to_it_alone(upstream, table, user, headers, sent):
    spec = document({"/me": {"get": {"operationId": "me", "parameters": [{"$ref": "q.json"}]}}})
    upstream.reply = lambda request: Reply({"/spec": spec, "/q.json": query("q")}.get(request.path))
    api = {"spec": upstream.url.replace("//", f"//{user}") + "/spec", "headers": headers}
    service = {"upstream": {"url": upstream.url, "headers": {"Authorization": "Bearer api"}}}
    named = {"apis": {"a": api | service | {"prefix": ""}}}
    server = Server(settings=named if table == "named" else {"api": api} | service)
    with Client(server) as client:
        client.call("me")
    assert [
        (request.path, request.headers.get_all("authorization")) for request in upstream.requests
    ] == [
        ("/spec", [sent]),
        ("/q.json", [sent]),
        ("/me", ["Bearer api"]),
    ]
    assert "docs:" not in server.apis[0].source + server.apis[0].base_url


def test_an_overlay_of_another_origin_does_not_get_the_documents_credential(upstream):
    upstream.reply = Reply(document({}))
    with Recorder(Reply({"overlay": "1.0.0", "actions": []})) as elsewhere:
        api = {"spec": upstream.url, "overlays": [elsewhere.url], "headers": {"X-Docs": "sesame"}}
        assert Server(settings={"api": api}).apis
    assert [r.headers["x-docs"] for r in upstream.requests + elsewhere.requests] == ["sesame", None]
