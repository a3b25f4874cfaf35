"""`transom diff` names each kind of change, and nothing that an agent would not meet."""

import json

import pytest

from support.needs import ROOT
from support.recorder import Reply
from transom.diff import KINDS

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def thing(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def as_json(schema):
    return {"description": "", "content": {"application/json": {"schema": schema}}}


def query(name, schema=STRING, required=False):
    return {"name": name, "in": "query", "required": required, "schema": schema}


def api(body=None, answer=None, schemas=None, method="post", path="/notes", **operation):
    """A document with one operation that never changes, and one as the arguments say."""
    changing = {
        "operationId": "addNote",
        "summary": "Add a note.",
        "requestBody": as_json(body or thing(text=STRING)) | {"required": True},
        "responses": {"200": as_json(answer or thing(id=INTEGER))},
    }
    paths = {"/me": {"get": {"operationId": "getMe", "responses": {"200": as_json(STRING)}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Notes", "version": "1"},
        "paths": paths | ({path: {method: changing | operation}} if method else {}),
        "components": {"schemas": schemas or {}},
    }


def field(schema):
    return api(thing(text=schema))


def crowded():
    document = api()
    document["paths"] |= {f"/things{n}": {"get": {"responses": {}}} for n in range(40)}
    return document


def tree(leaf):
    node = thing(name=leaf, children={"type": "array", "items": ref("Node")})
    return api(ref("Node"), schemas={"Node": node})


def pet(kind, **properties):
    return thing("kind", kind={"const": kind}, **properties)


@pytest.fixture
def diff(transom, tmp_path):
    """Each change as `(kind, tool, path)`."""

    def run(old, new, *flags):
        for name, document in (("old.json", old), ("new.json", new)):
            (tmp_path / name).write_text(json.dumps(document))
        status, printed = transom("diff", "old.json", "new.json", "--json", *flags)
        assert status != 2, printed
        report = json.loads(printed)
        assert status == report["breaking"] == any(c["breaking"] for c in report["changes"])
        return [(change["kind"], change["tool"], change["path"]) for change in report["changes"]]

    return run


CASES = [
    ("tool_removed", "", api(), api(method=None)),
    ("tool_added", "", api(method=None), api()),
    ("tool_renamed", "", api(), api(operationId="createNote")),
    ("tool_renamed", "", api(), api(path="/v2/notes", **{"x-transom": {"name": "note"}})),
    ("tool_deprecated", "", api(), api(deprecated=True)),
    ("description_changed", "", api(), api(summary="Write a note.")),
    ("effect_changed", "", api(), api(method="delete")),
    ("confirmation_changed", "", api(), api(**{"x-transom": {"confirm": True}})),
    ("argument_removed", "tag", api(parameters=[query("tag")]), api()),
    ("argument_removed", "body.tag", api(thing(text=STRING, tag=STRING)), api()),
    ("argument_added", "tag", api(), api(parameters=[query("tag")])),
    ("required_argument_added", "tag", api(), api(parameters=[query("tag", required=True)])),
    ("required_argument_added", "body.to", api(), api(thing("to", text=STRING, to=STRING))),
    ("argument_now_required", "body.text", api(), api(thing("text", text=STRING))),
    ("argument_now_optional", "body.text", api(thing("text", text=STRING)), api()),
    ("type_narrowed", "body.text", field({"type": "number"}), field(INTEGER)),
    ("type_narrowed", "body.text", field({"type": ["string", "null"]}), api()),
    ("type_narrowed", "body.text", field({"anyOf": [STRING, INTEGER]}), api()),
    ("type_narrowed", "body.text", field({}), api()),
    ("type_narrowed", "body.name", tree(STRING), tree(INTEGER)),
    (
        "type_narrowed",
        "body.text[]",
        field({"type": "array", "items": STRING}),
        field({"type": "array", "items": INTEGER}),
    ),
    (
        "type_narrowed",
        "body.text.*",
        field({"type": "object"}),
        field({"type": "object", "additionalProperties": STRING}),
    ),
    ("type_narrowed", "body", api({"oneOf": [pet("cat"), pet("dog")]}), api(pet("dog"))),
    ("type_widened", "body", api(pet("dog")), api({"oneOf": [pet("cat"), pet("dog")]})),
    ("type_widened", "body.text", field(INTEGER), field({"type": "number"})),
    ("type_widened", "body.text", api(), field({"type": ["integer", "string"]})),
    ("type_widened", "body.text", field(thing(a=STRING)), field({})),
    (
        "type_narrowed",
        "body.age",
        api({"oneOf": [pet("cat", age=STRING), pet("dog", age=STRING)]}),
        api({"oneOf": [pet("dog", age=INTEGER), pet("cat", age=STRING)]}),
    ),
    ("values_removed", "body.text", field({"enum": ["a", "b"]}), field({"enum": ["a"]})),
    ("values_removed", "body.text", api(), field(STRING | {"enum": ["a"]})),
    ("values_added", "body.text", field({"enum": ["a"]}), field({"enum": ["b", "a"]})),
    ("limit_narrowed", "body.text", api(), field(STRING | {"maxLength": 9})),
    ("limit_narrowed", "body.text", field({"minimum": 0}), field({"minimum": 1})),
    ("limit_narrowed", "body.text", field({"pattern": "a"}), field({"pattern": "b"})),
    ("limit_narrowed", "body", api(), api(thing(text=STRING) | {"additionalProperties": False})),
    ("limit_widened", "body.text", field({"maximum": 5}), field({"maximum": 9})),
    ("limit_widened", "body.text", field({"multipleOf": 10}), field({"multipleOf": 5})),
    ("default_changed", "body.text", api(), field(STRING | {"default": "Hello"})),
    ("answer_changed", "id", api(), api(answer=thing(id=STRING))),
    ("answer_changed", "id", api(), api(answer=thing(id={"type": ["integer", "null"]}))),
    ("answer_changed", "", api(), api(responses={"204": {"description": ""}})),
    ("answer_field_added", "url", api(), api(answer=thing(id=INTEGER, url=STRING))),
    (
        "answer_field_removed",
        "[].user.name",
        api(answer={"type": "array", "items": thing(user=thing(id=INTEGER, name=STRING))}),
        api(answer={"type": "array", "items": thing(user=thing(id=INTEGER))}),
    ),
]


@pytest.mark.parametrize(("kind", "path", "old", "new"), CASES, ids=[case[0] for case in CASES])
def test_a_change_is_named(diff, kind, path, old, new):
    assert diff(old, new) == [(kind, "addNote", path)]


def test_growing_past_the_direct_mode_is_breaking(diff):
    changes = diff(api(), crowded())
    assert changes[0] == ("mode_changed", "", "")
    assert [kind for kind, _, _ in changes[1:]] == ["tool_added"] * 40
    assert ("mode_changed", "", "") not in diff(api(), crowded(), "--mode", "direct")


def test_a_new_scope_matters_only_where_callers_sign_in(diff, tmp_path):
    old, new = api(tags=["notes"]), api(tags=["memos"])
    assert diff(old, new) == []
    (tmp_path / "transom.toml").write_text("[auth]\nkeys = true\n")
    assert diff(old, new) == [("scope_changed", "addNote", "")]


def test_every_kind_has_a_test_and_a_line_in_the_docs():
    of_settings = {"mode_changed", "scope_changed", "setting_broken", "removed_from_toolset"}
    assert {case[0] for case in CASES} | of_settings == KINDS.keys()
    page = (ROOT / "docs/reference/checks.md").read_text()
    for kind, is_breaking in KINDS.items():
        assert f"| `{kind}` | {'yes' if is_breaking else 'no'} |" in page


@pytest.mark.parametrize(
    "new",
    [
        api(path="/v2/notes"),
        api(ref("Note"), schemas={"Note": thing(text=STRING)}),
        api({"allOf": [thing(), thing(text=STRING | {"description": "Words.", "minLength": 0})]}),
    ],
)
def test_the_same_tool_written_another_way_is_no_change(diff, new):
    assert diff(api(), new) == []


def test_the_forms_of_a_union_may_be_put_in_another_order(diff):
    forms = [thing(value={"type": "array", "items": kind}) for kind in (STRING, INTEGER)]
    described = [form | {"description": "Reworded."} for form in reversed(forms)]
    assert diff(api({"anyOf": forms}), api({"anyOf": described})) == []


def test_a_schema_that_is_used_twice_is_reported_once(diff):
    body = thing(sender=ref("Person"), thread=thing(owner=ref("Person")))
    old, new = (api(body, schemas={"Person": thing(id=kind)}) for kind in (STRING, INTEGER))
    assert diff(old, new) == [("type_narrowed", "addNote", "body.sender.id")]


def test_what_the_settings_leave_out_is_not_compared(diff):
    assert diff(api(), api(method=None), "--include", "getMe") == []


def test_two_settings_files_are_compared(transom, tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(api()))
    (tmp_path / "old.toml").write_text('[api]\nspec = "api.json"\n')
    (tmp_path / "new.toml").write_text(
        '[api]\nspec = "api.json"\n[tools.override.addNote]\nname = "add_note"\n'
        '[tools.override.getMe]\ndescription = "Who am I?"\n'
    )
    assert transom("diff", "old.toml", "new.toml") == (
        1,
        "Breaking\n"
        "  addNote\n"
        "    It is now named add_note. [tool_renamed]\n\n"
        "Other\n"
        "  getMe\n"
        "    Its description has changed. [description_changed]\n\n"
        "1 breaking change, 1 other.\n",
    )


def test_a_document_may_be_a_url(transom, tmp_path, upstream):
    upstream.reply = Reply(api())
    (tmp_path / "new.json").write_text(json.dumps(api()))
    printed = transom("diff", f"{upstream.url}/openapi.json", "new.json")
    assert printed == (0, "Nothing changes for an agent.\n")


def test_a_missing_document_is_named(transom):
    status, message = transom("diff", "gone.yaml", "gone.yaml")
    assert status == 2
    assert "gone.yaml" in message


DEFINED = 'tools.define.note = { operation = "addNote", arguments.text.to = "/body/text" }'


@pytest.mark.parametrize(
    ("settings", "new", "changes"),
    [
        ('tools.include = ["addNote"]', api(operationId="createNote"), ["addNote tool_renamed"]),
        (
            'tools.override.addNote.effect = "read"',
            api(operationId="createNote"),
            ["addNote tool_renamed"],
        ),
        ('tools.exclude = ["addNote"]', api(operationId="createNote"), []),
        ('tools.pinned = ["addNote"]', api(method=None), ["addNote tool_removed"]),
        (f'tools.include = ["note"]\n{DEFINED}', api(operationId="createNote"), []),
        (
            f'tools.include = ["note"]\n{DEFINED}',
            api(thing(words=STRING)),
            ["note argument_removed"],
        ),
        (f'tools.include = ["note"]\n{DEFINED}', api(thing("to", text=STRING, to=STRING)), []),
    ],
)
def test_a_setting_that_the_new_document_breaks_is_a_change(diff, tmp_path, settings, new, changes):
    (tmp_path / "transom.toml").write_text(settings)
    found = diff(api(), new)
    assert [kind for kind, _, _ in found].count("setting_broken") == 1
    assert [f"{tool} {kind}" for kind, tool, _ in found if kind != "setting_broken"] == changes


def test_a_defined_tool_changes_only_with_what_it_publishes(diff, tmp_path):
    (tmp_path / "transom.toml").write_text(f'tools.internal = ["addNote"]\n{DEFINED}')
    assert diff(api(thing(text=STRING, tag=STRING)), api()) == []
    assert diff(api(), field(INTEGER)) == [("type_narrowed", "note", "text")]


def test_a_tool_that_leaves_a_toolset_is_a_breaking_change(diff, tmp_path):
    (tmp_path / "transom.toml").write_text('toolsets.notes.include = ["* /notes", "getMe"]')
    assert ("removed_from_toolset", "addNote", "") in diff(api(), api(path="/memos"))


JOBS = """
from transom import Server
server = Server.from_config("transom.toml")
server.add_openapi("old.json")
server.tool(name="jot", calls=["addNote"])(lambda: None)
"""


def test_python_tools_are_compared_if_named_and_skipped_if_not(diff, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "diffed_jobs.py").write_text(JOBS)
    (tmp_path / "transom.toml").write_text(
        'tools = { internal = ["POST /notes"], override.jot.timeout = 5 }'
    )
    renamed, flags = api(operationId="createNote"), ("--server", "diffed_jobs:server")
    assert diff(api(), renamed) == []
    assert diff(api(), renamed, *flags) == [("setting_broken", "jot", "")]
    assert diff(api(), field(INTEGER), *flags) == [("type_narrowed", "addNote", "body.text")]


def test_the_documents_of_a_named_api_are_compared_under_its_settings(diff, transom, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(api()))
    (tmp_path / "transom.toml").write_text('apis.a.spec = "a.json"\napis.b.spec = "a.json"')
    assert diff(api(), api(method=None), "--api", "b") == [("tool_removed", "b_addNote", "")]
    assert "--api" in transom("diff", "old.json", "new.json")[1]
    assert "a_addNote" in transom("diff", "a.json", "new.json")[1]
