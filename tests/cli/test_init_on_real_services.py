"""`transom init URL --header`, as a new vendor types it, and then a call with what it wrote."""

import re

import pytest

from transom import Server
from transom.cli import main
from transom.testing import Client


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(service, *flags, status=0):
        header = ("--header", f"Authorization: {service.authorization()}")
        assert main(["init", service.spec_url, *header, "--force", *flags]) == status
        printed = "".join(capsys.readouterr())
        for variable in re.findall(r"Set (\w+) to", printed):
            monkeypatch.setenv(variable, service.authorization())
        return printed

    return run


def check(service, tool, operations):
    server = Server.from_config(overrides={"tools": {"mode": "direct"}})
    assert server.settings.upstream.url == service.api
    assert len(server.apis[0].operations) == operations
    with Client(server) as client:
        client.call(tool)


@pytest.mark.parametrize(
    ("name", "tool", "operations"), [("gitea", "userGetCurrent", 467), ("kinto", "get_buckets", 44)]
)
def test_the_base_path_is_found_with_or_without_the_host(init, request, name, tool, operations):
    service = request.getfixturevalue(name)
    for flags in ((), ("--upstream", service.url)):
        assert "warning" not in init(service, *flags)
        check(service, tool, operations)


def test_jupyter_shows_its_document_only_once_it_is_named_as_the_api(init, jupyter):
    assert f"not sent to {jupyter.url}, " in init(jupyter, status=2)
    init(jupyter, "--upstream", jupyter.url)
    check(jupyter, "get_api_me", 32)


def test_directus_shows_a_stranger_less(init, directus, capsys):
    assert "only 10 of these" in init(directus)
    with Client(Server.from_config(overrides={"tools": {"mode": "direct"}})) as client:
        client.call("getMe")
    assert main(["init", directus.spec_url, "--force"]) == 0
    assert "fetched with no credential" in capsys.readouterr().err
