"""An overlay's action whose target the document no longer has."""

import json

import pytest

from support.operations import document, server_for
from support.running import run_transom
from transom import SetupError

MOVED = "$.paths['/admin'].post"
FIELD = "$.components.schemas.Item.properties"


def write_overlay(folder, action):
    (path := folder / "overlay.json").write_text(
        json.dumps({"overlay": "1.1.0", "actions": [action]})
    )
    return str(path)


@pytest.fixture
def overlaid(tmp_path, upstream):
    def make(action):
        overlays = [write_overlay(tmp_path, action)]
        return server_for(document("POST /v2/admin"), upstream.url, api={"overlays": overlays})

    return make


@pytest.mark.parametrize(
    "action",
    [
        {"target": MOVED, "remove": True},
        {"target": MOVED, "remove": True, "update": {"summary": "Gone"}},
        {"target": "$.paths.*[?@.summary == 'A title']", "remove": True},
        {"target": "$.paths.*.*.parameters[?@.name == 'title']", "remove": True},
        {"target": "$.paths['/title']", "remove": True},
        {"target": MOVED, "update": {"summary": "Mine", "x-transom": {"fixed": {"title": "a"}}}},
        {"target": MOVED, "update": {"x-internal": True}},
        {"target": MOVED, "copy": "$.info"},
        {"target": f"{FIELD}['title']", "remove": True},
        {"target": FIELD, "update": {"description": {"writeOnly": True}}},
    ],
)
def test_one_that_would_have_removed_or_restricted_stops_the_start(overlaid, action):
    with pytest.raises(SetupError, match=r"overlay\.json, action 1: .* matches nothing.*Correct"):
        overlaid(action).prepare()


@pytest.mark.parametrize(
    "action",
    [
        {"target": MOVED, "update": {"summary": "New", "description": "Newer."}},
        {"target": f"{MOVED}.description", "update": "New."},
        {"target": f"{MOVED}['summary']", "copy": "$.info.title"},
        {"target": FIELD, "update": {"title": {"description": "New.", "example": {"a": 1}}}},
        {"target": "$..examples", "remove": True},
    ],
)
def test_one_that_changes_only_prose_gives_a_warning(overlaid, action):
    assert ["matches nothing" in warning for warning in overlaid(action).warnings] == [True]


def test_diff_takes_an_overlay_that_only_the_new_document_needs(tmp_path):
    old = document("GET /items")
    new = old | {"paths": old["paths"] | document("POST /admin", operationId="wipe")["paths"]}
    for name, spec in (("old.json", old), ("new.json", new)):
        (tmp_path / name).write_text(json.dumps(spec))
    write_overlay(tmp_path, {"target": MOVED, "remove": True})
    (tmp_path / "transom.toml").write_text('api.overlays = ["overlay.json"]')

    assert run_transom("diff", "old.json", "new.json", cwd=tmp_path).returncode == 0
    back = run_transom("diff", "new.json", "old.json", cwd=tmp_path)
    assert (back.returncode, "matches nothing" in back.stdout) == (1, True)
