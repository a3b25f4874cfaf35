"""A mistake is one message with the place and the fix, and exit 2."""

import socket

import pytest

from support.notes import write_document
from support.running import run_transom

NOWHERE = "http://127.0.0.1:9"


def message_of(folder, *arguments):
    done = run_transom(*arguments, cwd=folder)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert done.stderr.startswith("transom: ")
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["srve"], "Did you mean serve?"),
        (["serve"], "No OpenAPI document is named"),
        (["serve", "absent.yaml"], "absent.yaml"),
        (["serve", "notes.json", "--prot", "1"], "Did you mean --port?"),
        (["serve", "notes.json", "--port", "70000"], "from 0 to 65535"),
        (["serve", "notes.json", "--port", "000000001999999"], "from 0 to 65535"),
        (["serve", "notes.json", "--mode", "all"], "'direct'"),
        (["serve", "notes.json", "--header", "Bearer s3cret"], "a name, a colon and a value"),
        (["serve", "notes.json", "--header", "X-Key:", "s3cret"], "in quotes"),
        (["serve", "notes.json", "--upstream", "api.example"], "must be a whole URL"),
        (["serve", "notes.json", "--host", "0.0.0.0"], "anonymous = true"),
        (["serve", "notes.json", "--config", "absent.toml"], "absent.toml"),
        (["serve", "notes.json", "--port", "0", "--store", "notes.json/x"], "--store"),
        (
            ["serve", "notes.json", "--port", "0", "--store", "notes.json/x", "--workers", "2"],
            "--store",
        ),
        (["serve", "absent:server"], "no module absent"),
        (["serve", "app.py"], "as in app.py:server"),
        (["serve", "notes.json", "--port", "0", "--store", ":memory:", "--workers", "2"], "share"),
        (["serve", "json:loads"], "not a transom Server"),
        (["call", "getNotes", "--spec", "notes.json"], "Did you mean getNote"),
        (["call", "getNote", "{id: 1}", "--spec", "notes.json"], "not a JSON object"),
    ],
)
def test_a_wrong_command_line(tmp_path, arguments, said):
    write_document(tmp_path, NOWHERE)
    message = message_of(tmp_path, *arguments)
    assert said in message
    assert "s3cret" not in message


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("tools --api billing", "use --include"),
        ("diff a.toml b.toml --config c.toml", "--config has no use"),
        ("diff old:server new:server --server app:server", "--server has no use"),
        ("serve notes.json --stdio --port 9000", "Drop --host and --port"),
        ("demo --stdio --host localhost", "Drop --host and --port"),
    ],
)
def test_a_flag_that_would_change_nothing_is_refused(tmp_path, command, said):
    write_document(tmp_path, NOWHERE)
    assert said in message_of(tmp_path, *command.split())


def test_a_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = message_of(tmp_path, "serve", write_document(tmp_path, NOWHERE), "--port", port)
    assert f"Port {port} is in use" in message


def test_a_document_that_names_no_server(tmp_path):
    assert "--upstream" in message_of(tmp_path, "serve", write_document(tmp_path, "/v1"))


def test_a_wrong_setting(tmp_path):
    (tmp_path / "transom.toml").write_text("[limits]\nresult_byte = 1")
    message = message_of(tmp_path, "serve")
    assert "transom.toml, [limits] result_byte" in message
    assert "Did you mean result_bytes?" in message


def test_an_empty_path_is_not_the_folder_of_the_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("GUIDES", "")
    (tmp_path / "transom.toml").write_text('docs.guides = "${GUIDES}"')
    assert "[docs] guides: the value is empty" in message_of(tmp_path, "serve")


def test_a_module_that_fails_is_named_with_its_line(tmp_path):
    (tmp_path / "app.py").write_text("import os\nos.environ['ABSENT']\n")
    message = message_of(tmp_path, "serve", "app:server")
    assert "KeyError" in message
    assert "app.py, line 2" in message
