"""Keys, cursors, jobs, handles, tasks and links belong to their workspace."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from support.helpdesk import run_plan
from support.recorder import Reply
from support.sign_in import bearer, browser
from support.stores import SECRET
from support.tasks import TaskClient
from support.vendor import ALICE
from transom.auth.issuer.grants import SPACE, Grant
from transom.store import load_keyring, make_store
from transom.store.records import Records

TWO_WRITES = {
    "code": 'first = await call("addNote", {"body": {}, "workspace": "north"})\n'
    '[first, await call("addNote", {"body": {}, "workspace": "south"})]',
    "operations": ["addNote"],
    "idempotencyKey": "job",
}
ONE_WRITE = {"code": 'await call("addNote", {"body": {}})', "operations": ["addNote"]}
BUSY = Reply({}, 429, {"Retry-After": "3600"})


def counts(vendor):
    return {workspace: len(bodies) for workspace, bodies in vendor.added.items()}


def test_one_key_makes_one_write_in_each_workspace(alice, vendor, upstream):
    for is_replay in (False, True):
        for workspace in ("north", "south"):
            added = alice.call("addNote", body={}, workspace=workspace, idempotencyKey="k")
            assert added.data == {"in": workspace, "number": 1}
            assert added.meta.get("idempotentReplay", False) is is_replay
    sent = [each.headers["idempotency-key"] for each in upstream.requests if each.method == "POST"]
    assert len(set(sent)) == len(sent) == 2


def test_the_same_write_is_a_duplicate_only_in_the_same_workspace(alice):
    assert alice.call("addNote", body={}, workspace=7).data["in"] == "7"
    assert alice.call("addNote", body={}, workspace="south").data["in"] == "south"
    assert alice.call("addNote", body={}, workspace="7").problem["code"] == "possible_duplicate"


def test_a_retry_is_known_after_a_second_workspace_is_joined(bob, vendor):
    bob.call("addNote", body={}, idempotencyKey="k")
    vendor.workspaces["bob"].append("south")
    again = bob.call("addNote", body={}, idempotencyKey="k", workspace="north")
    assert again.meta["idempotentReplay"]


def test_a_caller_who_moves_takes_nothing_along(bob, vendor):
    cursor = bob.call("listNotes").pagination["nextCursor"]
    handle = bob.call("export").meta["pending"]["handle"]
    assert bob.call("addNote", body={"a": 1}, idempotencyKey="k").data["in"] == "north"
    assert bob.call("run_write_script", ONE_WRITE, idempotencyKey="job").data

    vendor.workspaces["bob"] = ["south"]
    assert bob.call("listNotes", pageCursor=cursor).problem["code"] == "invalid_arguments"
    assert bob.call("wait_for_result", handle=handle).problem["code"] == "invalid_arguments"
    assert bob.call("addNote", body={"a": 1}, idempotencyKey="k").data["in"] == "south"
    assert bob.call("run_write_script", ONE_WRITE, idempotencyKey="job").problem["status"] == 403
    assert bob.call("run_write_script", ONE_WRITE).data["result"]["in"] == "south"


def test_a_cursor_is_of_one_workspace(alice):
    cursor = alice.call("listNotes", workspace="north").pagination["nextCursor"]
    assert alice.call("listNotes", workspace="south", pageCursor=cursor).problem["status"] == 400
    rest = alice.call("listNotes", workspace="north", pageCursor=cursor)
    assert rest.data["data"] == [{"id": "north-2"}]


@pytest.mark.parametrize("tool", ["run_script", "run_write_script"])
def test_the_rest_of_a_scripts_cut_answer_needs_its_workspaces(alice, vendor, tool):
    given = {"code": 'await items("listNotes", {"workspace": "south"}) * 20_000'}
    if tool == "run_write_script":
        given |= {"operations": [], "idempotencyKey": "job"}
    cursor = alice.call(tool, given).pagination["nextCursor"]
    assert "south" in str(alice.call(tool, given, pageCursor=cursor).data)
    vendor.workspaces["alice"].remove("south")
    assert alice.call(tool, given, pageCursor=cursor).problem["status"] in (400, 403)


@pytest.fixture
def resume(alice, vendor, deploy):
    """Pauses `TWO_WRITES` after its write in `north`. Gives what resumes it, on another server."""
    vendor.replies["/notes"] = lambda sent: sent.headers["x-workspace"] == "south" and BUSY
    assert alice.call("run_write_script", TWO_WRITES).problem["code"] == "job_paused"
    vendor.replies.clear()
    there = deploy(tools={"scripts": True}).client(ALICE)
    return lambda **more: there.call("run_write_script", TWO_WRITES, **more)


def test_a_job_replays_nothing_of_a_workspace_that_was_left(resume, vendor):
    vendor.workspaces["alice"] = ["south"]
    assert resume().problem["code"] == "forbidden"
    assert counts(vendor) == {"north": 1}

    vendor.workspaces["alice"] = ["south", "north"]
    assert [each["in"] for each in resume().data["result"]] == ["north", "south"]
    assert counts(vendor) == {"north": 1, "south": 1}


def test_a_job_can_be_cancelled_after_a_workspace_was_left(resume, vendor):
    vendor.workspaces["alice"] = ["south"]
    assert resume(cancelJob=True).problem["code"] == "job_cancelled"


def test_a_finished_jobs_answer_needs_the_workspaces_of_all_its_runs(resume, vendor):
    assert resume().data
    vendor.workspaces["alice"] = ["north", "south"]
    assert resume().meta["idempotentReplay"]
    vendor.workspaces["alice"] = ["south"]
    assert resume().problem["code"] == "forbidden"
    assert resume(idempotencyKey=None).problem["code"] == "forbidden"
    assert counts(vendor) == {"north": 1, "south": 1}


def test_a_handle_is_of_one_workspace(alice, vendor):
    handle = alice.call("export", workspace="south").meta["pending"]["handle"]
    vendor.replies["/progress"] = Reply({"status": "succeeded"})
    assert alice.call("wait_for_result", handle=handle, workspace="north").problem["status"] == 400
    done = alice.call("wait_for_result", handle=handle, workspace="south")
    assert done.data == {"status": "succeeded"}
    assert set(vendor.reached) == {"south"}


def test_no_poll_is_sent_once_the_workspace_is_left(deploy, vendor):
    vendor.replies["/exports"] = lambda request: vendor.workspaces["alice"].remove("south")
    problem = deploy().client(ALICE).call("export", workspace="south").problem
    assert (problem["code"], vendor.reached) == ("poll_failed", ["south"])


def test_a_task_keeps_its_workspace_and_ends_with_it(site, vendor):
    vendor.workspaces["alice"] = ["south"]
    client = TaskClient(site.url, headers=bearer(ALICE))
    task = client.start("export")
    vendor.workspaces["alice"] = ["north", "south"]
    vendor.replies["/progress"] = Reply({"status": "succeeded"})
    assert client.result(task).data == {"status": "succeeded"}
    assert set(vendor.reached) == {"south"}

    vendor.workspaces["alice"] = ["north"]
    assert client.error("tasks/get", taskId=task)["data"]["code"] == "forbidden"


def test_an_upload_is_of_one_workspace(alice, vendor):
    made = alice.call("create_upload", workspace="north").data
    browser().put(made["url"], content=b"minutes").raise_for_status()
    body = {"file": {"upload": made["upload"]}}
    assert alice.call("addFile", body=body, workspace="south").problem["status"] == 400
    assert alice.call("addFile", body=body, workspace="north").data["in"] == "north"
    assert vendor.reached == ["north"]


def test_a_link_stops_working_when_its_workspace_is_left(alice, vendor):
    code = 'await items("listNotes", {"workspace": "south"})'
    urls = [
        alice.call("listNotes", workspace="north", returnLink=True).data["url"],
        alice.call("listNotes", workspace="south", returnLink=True).data["url"],
        alice.call("run_script", code=code, returnLink=True).data["url"],
    ]

    def statuses():
        return [browser().get(url).status_code for url in urls]

    assert statuses() == [200, 200, 200]
    vendor.workspaces["alice"].remove("south")
    assert statuses() == [200, 404, 404]
    vendor.replies["/workspaces"] = Reply({}, 502)
    assert statuses() == [503, 503, 503]


def grant(site, vendor, app, *workspaces):
    """A client with a new grant of Alice's to `app`, which allows `workspaces`."""
    # With one workspace, the consent page has nothing to ask.
    theirs, vendor.workspaces["alice"] = vendor.workspaces["alice"], [workspaces[0]]
    token = app.sign_in(ALICE)["access_token"]
    vendor.workspaces["alice"] = theirs

    async def narrow():
        store = make_store(site.server.store_location)
        await store.open()
        records = Records(store, SPACE, Grant, load_keyring(site.server.store_location, [SECRET]))
        newest = max([each async for each in records.all()], key=lambda each: each.ends)
        await records.update(newest.id, lambda old: replace(old, workspaces=workspaces))
        await store.close()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, narrow()).result()
    return site.client(token)


def test_a_grant_reaches_only_what_it_allows_and_the_person_still_has(deploy, vendor):
    site = deploy(auth={"oauth": {}}, files={"links": True})
    client = grant(site, vendor, site.app(), "north", "south")
    assert [each["id"] for each in client.call("list_workspaces").data] == ["north", "south"]
    assert client.call("listNotes", workspace=7).problem["code"] == "forbidden"
    url = client.call("listNotes", workspace="south", returnLink=True).data["url"]
    assert browser().get(url).status_code == 200

    vendor.workspaces["alice"].remove("south")
    assert browser().get(url).status_code == 404
    assert client.call("listNotes").problem["code"] == "invalid_arguments"


def test_two_grants_to_one_app_share_no_answer(deploy, vendor):
    site = deploy(auth={"oauth": {}})
    app = site.app()
    for workspace in ("north", "south"):
        added = grant(site, vendor, app, workspace).call("addNote", body={}, idempotencyKey="k")
        assert added.data == {"in": workspace, "number": 1}


def test_a_plan_runs_in_the_workspaces_that_it_showed(alice, vendor):
    code = (
        'await call("addNote", {"body": {}})\nawait call("addNote", {"body": {}, "workspace": 7})'
    )
    plan = alice.call("preview_script", code=code, workspace="north").data
    assert [change["workspace"] for change in plan["changes"]] == ["north", "7"]
    assert run_plan(alice, plan, workspace="south").data["writes"]
    assert counts(vendor) == {"north": 1, "7": 1}


def test_a_plan_does_not_run_once_a_workspace_that_it_read_is_left(alice, vendor):
    code = 'await items("listNotes", {"workspace": "south"})\nawait call("addNote", {"body": {}})'
    plan = alice.call("preview_script", code=code, workspace="north").data
    vendor.workspaces["alice"].remove("south")
    assert (run_plan(alice, plan).problem["code"], counts(vendor)) == ("forbidden", {})
