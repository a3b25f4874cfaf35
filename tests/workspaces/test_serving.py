"""Only an operation whose request carries the workspace is served."""

import pytest

from support.documents import document, query
from support.vendor import ALICE, BOB, PASSTHROUGH
from support.workspaces import HEADER, WORKSPACES
from transom import SetupError

CARRIED = "{caller.workspace}"
NO_HEADER = {"headers": {}}
FIXED = {"fixed": {"team": CARRIED}}
ANY = {"any_workspace": True}


def served(server):
    return list(server.catalog.operations)


def override(**tables):
    return {"override": tables}


def test_what_could_reach_any_workspace_is_served_nowhere(deploy, vendor, upstream):
    tools = override(listNotes=FIXED) | {"mode": "search", "scripts": True}
    site = deploy(upstream=NO_HEADER, tools=tools, docs={"api": True})
    alice = site.client(ALICE)
    [warning] = site.server.definitions.warnings
    assert "addNote, addFile, export." in warning and "any_workspace = true" in warning
    assert [hit["name"] for hit in alice.call("search_operations").data] == ["listNotes"]
    reference = str(alice.call("get_api_spec", api_group="notes").data)
    assert "listNotes" in reference and "addNote" not in reference
    assert "not_found" in alice.call("run_script", code='await call("export")').problem["detail"]
    assert vendor.reached == []
    assert alice.call("call_read", operation="listNotes", workspace="south").data
    assert upstream.requests[-1].query == [("team", "south")]


@pytest.mark.parametrize(
    "tables",
    [
        {"tools": override(listNotes={"arguments": {"team": {"default": CARRIED}}})},
        {"tools": override(**{"list*": FIXED, "listNotes": {"fixed": {"/team": "all"}}})},
        {"upstream": {"headers": HEADER, "service_only": ["X-Workspace"]}},
        {"upstream": {"headers": {"X-Workspace-Token": CARRIED}}},
    ],
    ids=["a default", "a fixed value that another replaces", "service_only", "a dropped header"],
)
def test_a_value_that_may_not_be_sent_does_not_count(build, tables):
    assert served(build(**{"upstream": NO_HEADER} | tables)) == []


def test_a_kept_header_a_query_and_the_url_count(build, upstream):
    keeps = {"passthrough": PASSTHROUGH | {"keep_headers": ["X-Workspace-Token"]}}
    for tables in (
        {"upstream": {"headers": {"X-Workspace-Token": CARRIED}}, "auth": keeps},
        {"upstream": NO_HEADER | {"query": {"space": CARRIED}}},
        {"upstream": NO_HEADER | {"url": f"{upstream.url}/{CARRIED}"}},
    ):
        assert len(served(build(**tables))) == 4


def test_a_defined_tool_may_carry_what_its_operation_does_not(deploy, upstream):
    define = {"team_notes": {"operation": "listNotes", "description": "Lists notes.", **FIXED}}
    site = deploy(upstream=NO_HEADER, tools={"define": define})
    assert served(site.server) == ["team_notes"]
    assert site.client(ALICE).call("team_notes", workspace=7).data
    assert upstream.requests[-1].query == [("team", "7")]


def test_a_tool_with_any_workspace_takes_none(deploy):
    tools = override(listNotes=ANY) | {"scripts": True}
    alice = deploy(upstream=NO_HEADER, tools=tools).client(ALICE)
    assert "workspace" not in alice.tools()["listNotes"]["inputSchema"]["properties"]
    assert alice.call("listNotes").data
    assert alice.call("run_script", code='await items("listNotes")', workspace="north").data
    # To take it would suggest that the answer is of that workspace.
    assert alice.call("listNotes", workspace="north").problem["code"] == "invalid_arguments"


def test_an_override_beats_the_setting_for_all(build):
    auth = {"workspaces": WORKSPACES | ANY}
    server = build(upstream=NO_HEADER, auth=auth, tools=override(export={"any_workspace": False}))
    assert served(server) == ["listNotes", "addNote", "addFile"]


def test_a_default_is_still_filled_under_any_workspace(deploy, upstream):
    tools = override(listNotes=ANY | {"arguments": {"team": {"default": CARRIED}}})
    site = deploy(upstream=NO_HEADER, tools=tools)
    assert site.client(ALICE).call("listNotes", workspace="south").data
    assert site.client(BOB).call("listNotes").data
    teams = [each.query for each in upstream.requests if each.path == "/notes"]
    assert teams == [[("team", "south")], [("team", "north")]]


def test_a_function_that_calls_what_is_left_out_is_refused_with_the_fix(build):
    server = build(upstream=NO_HEADER)
    server.tool(lambda: None, name="tidy", calls=["addNote"])
    with pytest.raises(SetupError, match="addNote, which could reach any workspace"):
        served(server)


def test_an_apis_own_workspace_parameter_must_be_fixed_or_renamed(build, deploy, upstream):
    spec = document({"/a": {"get": {"operationId": "op", "parameters": [query("workspace")]}}})
    with pytest.raises(SetupError, match="op has an argument named workspace"):
        served(build(spec))

    alice = deploy(spec, tools=override(op={"fixed": {"workspace": CARRIED}})).client(ALICE)
    assert alice.call("op", workspace="west").problem["code"] == "forbidden"
    assert alice.call("op", workspace="south").data
    assert upstream.requests[-1].query == [("workspace", "south")]

    renamed = override(op={"arguments": {"folder": {"to": "/workspace"}}})
    assert deploy(spec, tools=renamed).client(ALICE).call("op", workspace=7, folder="tmp").data
    assert upstream.requests[-1].query == [("workspace", "tmp")]


def test_an_operation_named_list_workspaces_is_renamed(deploy):
    site = deploy(document({"/all": {"get": {"operationId": "list_workspaces"}}}))
    assert served(site.server) == ["list_workspaces_"]
    assert "list_workspaces_" in site.server.catalog.warnings[0]
    assert len(site.client(ALICE).call("list_workspaces").data) == 3


def test_a_skill_may_name_list_workspaces(build, write):
    text = "---\nname: notes\ndescription: Reads notes.\n---\nCall `list_workspaces` first.\n"
    folder = write("skills/notes/SKILL.md", text).parent.parent
    assert build(docs={"skills": str(folder)}).definitions.skills
