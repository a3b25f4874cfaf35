"""The address and the document that `transom init` writes down."""

import tomllib
from pathlib import Path

import pytest

from support.documents import document, loaded
from support.operations import problem_of
from support.recorder import Recorder, Reply
from transom import Server
from transom.cli import main
from transom.testing import Client

PETS = {"/pets": {"get": {"operationId": "pets"}}}
SIGN_IN = {"components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}}


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Gives the `url` that was written, and all that was printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        assert main(["init", *words]) == 0
        written = tomllib.loads(Path("transom.toml").read_text())
        return written["upstream"].get("url"), "".join(capsys.readouterr())

    return run


def at(url):
    return document(PETS, servers=[{"url": url}])


def answer(upstream, spec, base):
    replies = {"/app/docs/spec": Reply(spec), f"{base}/pets": Reply(status=401)}
    upstream.reply = lambda got: replies.get(got.path, Reply(status=404))
    return f"{upstream.url}/app/docs/spec"


@pytest.mark.parametrize(
    ("spec", "base"),
    [
        (at("/v1"), "/v1"),
        (at("../v1"), "/app/v1"),
        (at("/v1"), "/app/v1"),
        (document(PETS), ""),
        (document(PETS), "/app"),
        (document(PETS, "2.0", basePath="/v1", schemes=["https", "http"]), "/v1"),
        (document(PETS, "2.0", host="localhost", basePath="/v1"), "/v1"),
        (at("http://0.0.0.0:8080/v1"), "/v1"),
        (at("https://api.example.com/v1"), "/v1"),
        (at("https://{site}/v1"), "/v1"),
        (at("{origin}/v1"), "/v1"),
    ],
)
def test_init_writes_the_address_at_which_the_api_answers(init, upstream, spec, base):
    assert init(answer(upstream, spec, base))[0] == upstream.url + base


def test_the_port_that_served_the_document_keeps_its_protocol(upstream):
    host = upstream.url.removeprefix("http://")
    upstream.reply = Reply(document(PETS, "2.0", host=host, schemes=["https", "http"]))
    assert loaded(upstream.url).apis[0].base_url == upstream.url


@pytest.mark.parametrize(("answers_at", "base"), [("/v1", "/v1"), ("", ""), ("/nowhere", "/v1")])
def test_an_upstream_gets_the_base_path_unless_the_api_answers_without(
    init, upstream, answers_at, base
):
    spec = answer(upstream, at("https://api.acme.example/v1"), answers_at)
    assert init(spec, "--upstream", upstream.url)[0] == upstream.url + base


@pytest.mark.parametrize("is_example", [False, True])
def test_a_host_that_answers_any_path_is_not_taken_for_the_api(init, upstream, is_example):
    with Recorder(Reply(at("https://api.example.com/v1" if is_example else upstream.url))) as pages:
        url, printed = init(f"{pages.url}/spec", "--header", "X-Key: sesame")
    assert url == (None if is_example else upstream.url)
    assert ("Set url under [upstream], ending in /v1" in printed) == is_example
    assert not any(got.headers["X-Key"] for got in pages.requests)


def test_an_address_that_no_read_confirms_is_to_be_checked(init, upstream):
    assert "no read showed" in init(answer(upstream, document(PETS), "/nowhere"))[1]
    assert "Check url" not in init(answer(upstream, document(PETS), ""), "--force")[1]


def test_until_a_call_works_a_404_says_that_the_base_path_is_missing(upstream):
    upstream.reply = Reply(status=404)
    with Client(loaded(at("/v1"), upstream={"url": upstream.url})) as client:
        assert "base path, /v1" in problem_of(client, "pets").detail
        upstream.reply = Reply()
        client.call("pets")
        upstream.reply = Reply(status=404)
        assert "base path" not in problem_of(client, "pets").detail


def test_the_query_that_chooses_the_document_is_kept_and_a_secret_is_not(
    init, upstream, monkeypatch
):
    upstream.reply = Reply(document(PETS))
    _, printed = init(upstream.url.replace("//", "//ann:sesame@") + "/spec?format=json&t=sesame")
    assert "sesame" not in Path("transom.toml").read_text() + printed
    monkeypatch.setenv("YARD_SPEC_LOGIN", "ann:sesame")
    monkeypatch.setenv("YARD_SPEC_T", "sesame")
    Server.from_config().prepare()
    first, *_, last = upstream.requests
    assert (last.query, last.headers.items()) == (first.query, first.headers.items())


@pytest.mark.parametrize(
    ("more", "is_doubted"),
    [(SIGN_IN, True), (SIGN_IN | {"security": [{"key": []}]}, False), ({}, False)],
)
def test_a_document_with_a_way_to_sign_in_that_nothing_needs_may_have_shrunk(
    init, upstream, more, is_doubted
):
    upstream.reply = Reply(document(PETS, **more))
    assert ("fetched with no credential" in init(upstream.url)[1]) == is_doubted
