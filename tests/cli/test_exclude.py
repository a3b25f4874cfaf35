"""`--exclude` adds to what the settings leave out."""

import json
from pathlib import Path

import pytest

from support.documents import document
from transom.cli import main

SPEC = document({f"/{name}": {"get": {"operationId": name}} for name in ("one", "two", "three")})
MODULE = """\
from transom import Server
server = Server(settings={"api": {"spec": "api.json"}, "tools": {"exclude": ["one"]}})
"""


@pytest.mark.parametrize(
    ("file", "content", "source"),
    [
        ("transom.toml", 'api.spec = "api.json"\ntools.exclude = ["one"]', []),
        ("excluding.py", MODULE, ["--spec", "excluding:server"]),
    ],
    ids=["file", "module"],
)
def test_the_flag_publishes_nothing_that_was_left_out(
    tmp_path, monkeypatch, upstream, file, content, source
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("api.json").write_text(json.dumps(SPEC))
    Path(file).write_text(content)
    for name in ("one", "two", "three"):
        main(["call", name, *source, "--upstream", upstream.url, "--exclude", "two"])
    assert [sent.path for sent in upstream.requests] == ["/three"]
