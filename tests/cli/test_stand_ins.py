"""A stand-in for an API is used or refused, and never ignored."""

import json
from pathlib import Path

import pytest

from support.documents import document
from support.recorder import Recorder
from transom import Server, SetupError
from transom.cli import main
from transom.testing import Client

SPEC = document({"/pay": {"post": {"operationId": "pay"}}, "/me": {"get": {"operationId": "me"}}})


@pytest.fixture
def real(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("api.json").write_text(json.dumps(SPEC))
    with Recorder() as recorder:
        yield recorder


def configure(real, *names):
    """The empty name is `[api]`."""
    upstream = f'upstream = {{ url = "{real.url}", headers.X-Key = "live" }}'
    tables = [
        f'[apis.{name}]\nspec = "api.json"\n{upstream}'
        if name
        else f'api.spec = "api.json"\n{upstream}'
        for name in names
    ]
    Path("transom.toml").write_text("\n".join(tables))


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["a"], ["call", "a_pay"]),
        (["a"], ["probe"]),
        (["a", "b"], ["call", "b_pay", "--api", "b"]),
        (["", "b"], ["call", "pay", "--api", ""]),
    ],
)
def test_the_flags_are_for_the_only_api_or_the_one_that_is_named(real, upstream, names, words):
    configure(real, *names)
    assert main([*words, "--upstream", upstream.url, "--header", "x-key: test"]) == 0
    assert ({got.headers["X-Key"] for got in upstream.requests}, real.requests) == ({"test"}, [])


@pytest.mark.parametrize("names", [("a", "b"), ("", "b")])
@pytest.mark.parametrize("flag", [("--upstream", "http://127.0.0.1:9"), ("--header", "X-Key: t")])
@pytest.mark.parametrize(
    "command", ["call b_pay", "probe", "tools", "diff transom.toml transom.toml"]
)
def test_among_several_apis_a_flag_for_none_is_refused(real, capsys, names, flag, command):
    configure(real, *names)
    assert main([*command.split(), *flag]) == 2
    assert "with --api: " in capsys.readouterr().err
    assert real.requests == []


def test_serve_uses_the_stand_in_too(real, upstream, serve):
    configure(real, "a")
    serve("--upstream", upstream.url).client.call("a_pay")
    assert (len(upstream.requests), real.requests) == (1, [])


def test_a_document_replaces_that_of_a_named_api_only_when_told_to(real, capsys):
    configure(real, "a")
    Path("new.json").write_text(json.dumps(document({"/new": {"get": {"operationId": "new"}}})))
    assert main(["call", "a_pay", "--spec", "new.json"]) == 2
    assert main(["tools", "new.json", "--api", "typo"]) == 2
    assert main(["tools", "new.json", "--api", "a", "--json"]) == 0
    assert [tool["name"] for tool in json.loads(capsys.readouterr().out)["tools"]] == ["a_new"]
    assert real.requests == []


def test_later_settings_that_no_api_takes_are_refused(real, upstream):
    configure(real, "a")
    stand_in = {"upstream": {"url": upstream.url}}
    Path("test.toml").write_text(f'upstream.url = "{upstream.url}"')
    for server in (
        Server.from_config().with_settings(stand_in),
        Server.from_config().with_settings({}, path="test.toml").reloaded(),
        Server.from_config(overrides=stand_in),
    ):
        with pytest.raises(SetupError, match=r"Give it for \[apis.a.upstream\]"), Client(server):
            pass


def test_one_address_cannot_stand_in_for_several_added_apis(real, upstream):
    server = Server()
    server.add_openapi(SPEC, upstream=real.url)
    server.add_openapi(SPEC)
    with pytest.raises(SetupError, match="cannot stand in for several"):
        server.with_settings({"upstream": {"url": upstream.url}})


def test_a_stand_in_that_the_settings_already_name_still_replaces_the_added_one(upstream):
    stand_in = {"upstream": {"url": f"{upstream.url}/sandbox"}}
    server = Server(settings=stand_in)
    server.add_openapi(SPEC, upstream=f"{upstream.url}/live")
    with Client(server.with_settings(stand_in)) as client:
        client.call("pay")
    assert [got.path for got in upstream.requests] == ["/sandbox/pay"]
