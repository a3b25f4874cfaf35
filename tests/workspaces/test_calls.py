"""Each call names its workspace, and reaches no other."""

import re

import pytest

from support.recorder import Reply
from support.stores import SECRET
from support.vendor import ALICE, BOB
from support.workspaces import HEADER, NOTES
from transom import Caller, Context, Problem, testing


def required(tool):
    return tool["inputSchema"].get("required", [])


def test_with_one_workspace_tools_are_as_before(bob, vendor):
    assert "workspace" not in str(bob.tools())
    assert bob.call("listNotes").data["data"] == [{"id": "north-1"}]
    assert bob.call("listNotes", workspace="north").data["data"] == [{"id": "north-1"}]
    assert bob.call("listNotes", workspace="south").problem["code"] == "forbidden"
    assert vendor.reached == ["north", "north"]


def test_with_several_each_tool_requires_one_and_a_tool_lists_them(alice, bob):
    bob.tools()  # His list has the same scopes, and must not be cached for her.
    tools = alice.tools()
    for name in ("listNotes", "addNote", "create_upload", "wait_for_result"):
        assert "workspace" in required(tools[name])
    assert "workspace" in tools["run_script"]["inputSchema"]["properties"]
    assert "workspace" not in required(tools["run_script"])
    assert tools["list_workspaces"]["annotations"]["readOnlyHint"]
    assert tools["list_workspaces"]["title"] == "List workspaces"
    assert alice.call("list_workspaces").data == [
        {"id": "north", "name": "North"},
        {"id": "south", "name": "South"},
        {"id": "7", "name": "7"},
    ]


def test_there_is_no_current_workspace(alice, vendor):
    assert alice.call("listNotes", workspace="south").data["data"] == [{"id": "south-1"}]
    assert alice.call("listNotes", workspace=7).data["data"] == [{"id": "7-1"}]
    for given in ({}, *({"workspace": each} for each in (None, "", True, ["north"], 7.5))):
        problem = alice.call("listNotes", given).problem
        assert problem["code"] == "invalid_arguments"
        assert "list_workspaces" in problem["detail"]
    assert vendor.reached == ["south", "7"]


def test_a_workspace_of_others_is_refused_as_one_that_does_not_exist(bob, vendor):
    real, unreal = (bob.call("addNote", body={}, workspace=w).problem for w in ("south", "moon"))
    assert (real["code"], real) == ("forbidden", unreal)
    assert vendor.reached == []


def test_a_workspace_that_was_left_is_refused(alice, bob, vendor):
    assert alice.call("listNotes", workspace="south").data
    vendor.workspaces = {"alice": ["north", 7], "bob": []}
    assert alice.call("listNotes", workspace="south").problem["code"] == "forbidden"
    assert bob.call("listNotes").problem["code"] == "forbidden"
    assert vendor.reached == ["south"]


def test_search_mode_takes_it_beside_or_inside_the_arguments(deploy, vendor):
    alice = deploy(tools={"mode": "search"}).client(ALICE)
    tools = alice.tools()
    assert "list_workspaces" in tools
    assert "workspace" in required(tools["call_read"])
    assert "workspace" in required(alice.call("describe_operation", operation="addNote").data)
    assert "workspace" in alice.call("search_operations", query="list notes").data[0]["arguments"]

    def read(**given):
        return alice.call("call_read", operation="listNotes", **given)

    assert read(workspace="north").data and read(arguments={"workspace": "south"}).data
    assert read().problem["code"] == "invalid_arguments"
    assert read(workspace="north", arguments={"workspace": "south"}).problem["status"] == 400
    assert read(workspace="west").problem["code"] == "forbidden"
    assert vendor.reached == ["north", "south"]


def test_a_python_tools_calls_stay_in_its_workspace(deploy, vendor):
    def define(server):
        @server.tool(effect="read")
        async def note_ids(context: Context, elsewhere: bool = False) -> list[str]:
            given = {"workspace": "north"} if elsewhere else {}
            ids = [note["id"] async for note in context.items("listNotes", given)]
            return [context.caller.workspace, *ids]

    alice = deploy(define=define).client(ALICE)
    assert required(alice.tools()["note_ids"]) == ["workspace"]
    assert alice.call("note_ids", workspace="south").data == ["south", "south-1", "south-2"]
    assert alice.call("note_ids").problem["code"] == "invalid_arguments"
    assert alice.call("note_ids", workspace="south", elsewhere=True).problem["status"] == 400
    assert set(vendor.reached) == {"south"}


def test_a_python_tool_with_any_workspace_names_one_in_each_call(deploy):
    def define(server):
        @server.tool(effect="read")
        async def first_notes(context: Context) -> list[str]:
            given = [{"workspace": each["id"]} for each in await context.call("list_workspaces")]
            return [(await context.call("listNotes", each))["data"][0]["id"] for each in given]

    site = deploy(define=define, tools={"override": {"first_notes": {"any_workspace": True}}})
    assert site.client(ALICE).call("first_notes").data == ["north-1", "south-1", "7-1"]


def test_one_script_reads_from_two_workspaces_and_not_from_a_third(alice, vendor):
    code = 'await items("listNotes") + await items("listNotes", {"workspace": "south"})'
    notes = alice.call("run_script", code=code, workspace="north").data["result"]
    assert [note["id"] for note in notes] == ["north-1", "north-2", "south-1", "south-2"]
    for given, code in [("", "invalid_arguments"), (', {"workspace": "west"}', "forbidden")]:
        script = f'await items("listNotes"{given})'
        assert code in alice.call("run_script", code=script).problem["detail"]
    assert set(vendor.reached) == {"north", "south"}


def test_a_scripts_none_does_not_fall_back_on_the_default(alice, vendor):
    code = 'await items("listNotes", {"workspace": None})'
    problem = alice.call("run_script", code=code, workspace="north").problem
    assert "invalid_arguments" in problem["detail"]
    assert vendor.reached == []


def test_a_script_is_stopped_when_its_workspace_is_left(alice, vendor):
    vendor.replies["/notes"] = lambda request: vendor.workspaces["alice"].remove("south")
    problem = alice.call("run_script", code='await items("listNotes")', workspace="south").problem
    assert "forbidden" in problem["detail"]
    assert vendor.reached == ["south"]


def test_the_rate_limit_is_the_persons(deploy):
    alice = deploy(limits={"rate": "2/hour"}).client(ALICE)
    # No workspace gets over two calls, and five are too many even if the hour turns.
    results = [alice.call("listNotes", workspace=each) for each in [7, *["north", "south"] * 2]]
    assert "rate_limited" in str(results)


def test_a_caller_who_came_by_no_sign_in_has_the_workspace_of_their_attribute(build, vendor):
    with testing.Client(build()) as client:
        carol = client.signed_in(Caller("carol", attributes={"workspace": "west"}))
        assert carol.call("listNotes").data["data"] == [{"id": "west-1"}]
        for each in (carol, client, client.signed_in(Caller("dave"))):
            with pytest.raises(Problem) as refusal:
                each.call("listNotes", workspace="north")
            assert refusal.value.code == "forbidden"
    assert vendor.reached == ["west"]


def test_an_outage_of_the_list_signs_nobody_out(site, vendor):
    vendor.replies["/workspaces"] = Reply({}, 500)
    assert site.status(BOB) == 503
    vendor.replies.clear()
    assert site.status(BOB) == 200


def test_a_key_and_a_command_are_held_to_the_workspace_that_was_set(
    deploy, vendor, upstream, transom, write
):
    write("notes.json", NOTES)
    write(
        "transom.toml",
        f"""
        api.spec = "notes.json"
        server = {{ store = "store.db", secret = "{SECRET}" }}
        upstream.url = "{upstream.url}"
        upstream.headers = {{ X-Workspace = "{{caller.workspace}}", X-User = "{{caller.id}}" }}
        auth = {{ keys = true, workspaces.list = "GET /workspaces" }}
        """,
    )
    status, printed = transom("call", "listNotes", "--set", "workspace=west")
    assert status == 0 and "west-1" in printed
    _, printed = transom("keys", "create", "carol", "--set", "workspace=south")
    site = deploy(auth={"keys": True}, upstream={"headers": HEADER | {"X-User": "{caller.id}"}})
    carol = site.client(re.search(r"tsk_[\w-]+", printed)[0])
    assert carol.call("listNotes").data["data"] == [{"id": "south-1"}]
    assert carol.call("listNotes", workspace="north").problem["code"] == "forbidden"


def test_a_workspace_can_stand_in_the_path_of_the_url(deploy, vendor, upstream):
    upstream.reply = lambda r: vendor(r) if r.path in ("/me", "/workspaces") else Reply([r.path])
    auth = {
        "passthrough": {"verify": f"GET {upstream.url}/me", "account": "/id"},
        "workspaces": {"list": f"GET {upstream.url}/workspaces"},
    }
    site = deploy(
        auth=auth, upstream={"url": f"{upstream.url}/w/{{caller.workspace}}", "headers": {}}
    )
    assert site.client(ALICE).call("listNotes", workspace="south").data == ["/w/south/notes"]
