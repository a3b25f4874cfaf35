"""A library has no banner, so it logs what `transom serve` would print."""

import json
import subprocess
import sys

from support.documents import document, query

SPEC = document(
    {
        "/a": {"get": {"operationId": "a", "parameters": [query("q", {"$ref": "#/gone"})]}},
        "/b": {"$ref": "#/missing"},
        "/debug": {"get": {"operationId": "dump", "x-internal": True}},
    },
    servers=[{"url": "http://127.0.0.1:9"}],
)
NOTICES = ("/b is skipped", "a: A schema is loosened", "dump: the document marks")
PROGRAM = """
import transom.testing
with transom.testing.Client(transom.Server(settings={"api": {"spec": "api.json"}})):
    pass
"""


def test_a_program_that_sets_up_no_logging_sees_each_notice(tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(SPEC))
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert [run.stderr.count(notice) for notice in NOTICES] == [1, 1, 1]


def test_the_command_does_not_repeat_its_banner(tmp_path, serve):
    (tmp_path / "api.json").write_text(json.dumps(SPEC))
    assert [serve("api.json").log.count(notice) for notice in NOTICES] == [1, 1, 1]
