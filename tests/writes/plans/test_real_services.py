"""Plans on a live Gitea, Kinto and Directus, whose own state says what was changed."""

import itertools
from collections import Counter

import httpx
import pytest

from support.helpdesk import preview
from support.jobs import NOT_YET, finish_at
from support.operations import server_for
from support.recorder import DROP, Recorder, Reply
from transom.testing import Client

pytestmark = pytest.mark.timeout(600)  # The first test of each service starts it.

ISSUES = "/repos/alice/planned/issues"
CLOSE_STALE = """
repo = {"owner": "alice", "repo": "planned"}
unknown = []
for issue in await items("issueListIssues", repo | {"state": "open"}):
    if issue["title"].startswith("Stale"):
        where = repo | {"index": issue["number"]}
        try:
            text = f"Closing #{issue['number']} as stale."
            await call("issueCreateComment", where | {"body": {"body": text}})
        except RuntimeError as error:
            assert str(error).startswith("outcome_unknown")
            unknown.append(issue["number"])
        await call("issueEditIssue", where | {"body": {"state": "closed"}})
unknown
"""
PLAN_RELEASE = """
repo = {"owner": "alice", "repo": "planned"}
milestone = await call("issueCreateMilestone", repo | {"body": {"title": "2.0"}})
numbers = []
for name in ("docs", "tests"):
    label = await call("issueCreateLabel", repo | {"body": {"name": name, "color": "#888888"}})
    body = {"title": f"Write {name}", "milestone": milestone["id"], "labels": [label["id"]]}
    numbers.append((await call("issueCreateIssue", repo | {"body": body}))["number"])
for own, other in zip(numbers, numbers[::-1]):
    await call("issueCreateComment", repo | {"index": own, "body": {"body": f"See #{other}."}})
await call("issueEditIssue", repo | {"index": numbers[0], "body": {"state": "closed"}})
numbers
"""


@pytest.fixture
def repository(gitea):
    """It is deleted afterwards, since a search of all issues would find its own."""
    post(gitea, "/user/repos", {"name": "planned"})
    yield
    gitea.request("DELETE", "/repos/alice/planned").raise_for_status()


def in_front_of(service):
    headers = {"Authorization": service.authorization()}
    tools = {"mode": "search", "scripts": True}
    return Client(server_for(service.spec_url, service.api, headers, tools=tools))


def run(client, plan):
    return client.call("run_write_script", plan=plan["plan"], summary=plan["summary"]).data


def post(service, path, body):
    return service.request("POST", path, json=body).raise_for_status().json()


def listed(gitea, path, **query):
    pages = (
        gitea.request("GET", path, params=query | {"limit": 50, "page": page}).json()
        for page in itertools.count(1)
    )
    return [item for page in itertools.takewhile(bool, pages) for item in page]


def state_of(gitea):
    """The issues by their numbers, and each comment with its issue's number."""
    issues = listed(gitea, ISSUES, state="all")
    comments = [
        (int(comment["issue_url"].rpartition("/")[2]), comment["body"])
        for comment in listed(gitea, f"{ISSUES}/comments")
    ]
    return {issue["number"]: issue for issue in issues}, sorted(comments)


class KillingRelay:
    """Relays requests to a service, and can kill transom before it gets a chosen answer."""

    def __init__(self, service):
        self._service = service
        self.victims = {}
        """The process to kill, by the method and path of a request."""

    def __call__(self, got):
        service, names = self._service, ("Authorization", "Content-Type")
        headers = {name: got.headers[name] for name in names if name in got.headers}
        url = f"{service.api}{got.path}?{got.raw_query}"
        answer = service.http.request(got.method, url, headers=headers, content=got.body)
        if victim := self.victims.pop((got.method, got.path), None):
            victim.kill()
            victim.wait()
            return DROP
        names = {"content-type", "x-total-count"} & {*answer.headers}
        return Reply(answer.content, answer.status_code, {n: answer.headers[n] for n in names})


def call_until_cut_off(client, arguments):
    """Repeats the call while a dead server's claim lasts, until this server dies too."""
    with pytest.raises(httpx.TransportError):
        for _ in range(100):
            problem = client.call("run_write_script", arguments).problem
            assert problem["code"] in NOT_YET, problem


@pytest.mark.usefixtures("repository")
def test_a_plan_closes_200_issues_across_two_kills_and_changes_nothing_else(gitea, serve, tmp_path):
    for number in range(1, 211):
        title = "Wanted" if number % 42 == 0 else "Stale"
        post(gitea, ISSUES, {"title": f"{title} {number}", "closed": number % 42 == 21})
    stale = [number for number in range(1, 211) if number % 21]
    before, _ = state_of(gitea)

    with Recorder(KillingRelay(gitea)) as relay:
        running = serve(
            config=f"""
            server.store = "{tmp_path / "store.db"}"
            api.spec = "{gitea.spec_url}"
            upstream.url = "{relay.url}"
            upstream.headers.Authorization = "{gitea.authorization()}"
            tools = {{ mode = "search", scripts = true }}
            limits = {{ rate = "100000/minute", script_seconds = 300 }}
            """
        )
        plan = preview(running.client, CLOSE_STALE)
        assert plan["summary"] == (
            "200 × issueCreateComment; 200 × issueEditIssue: state open → closed"
        )
        assert (plan["count"], plan["complete"]) == (400, True)
        assert plan["changes"][1]["fields"] == {"state": ["open", "closed"]}
        assert {request.method for request in relay.requests} == {"GET"}
        assert state_of(gitea) == (before, [])

        # The script would choose this issue now, but the plan does not show it.
        late = post(gitea, ISSUES, {"title": "Stale, since the preview"})
        arguments = {"plan": plan["plan"], "summary": plan["summary"]}
        # Gitea lists the newest first. One kill comes during a check, and one during a write.
        for request in ("GET", f"{ISSUES}/190"), ("POST", f"{ISSUES}/170/comments"):
            relay.reply.victims[request] = running.process
            call_until_cut_off(running.client, arguments)
            assert not relay.reply.victims
            running = serve()
        assert len(state_of(gitea)[1]) == sum(number >= 170 for number in stale)
        done = finish_at(running.url, "run_write_script", arguments).data
        assert finish_at(running.url, "run_write_script", arguments).data == done

    assert done["result"] == [170]
    writes = Counter((each.method, each.path) for each in relay.requests if each.method != "GET")
    assert (len(writes), set(writes.values())) == (400, {1})
    after, comments = state_of(gitea)
    assert comments == [(number, f"Closing #{number} as stale.") for number in stale]
    for number in stale:
        times = {name: after[number][name] for name in ("updated_at", "closed_at")}
        before[number] |= times | {"state": "closed", "comments": 1}
    assert after == before | {late["number"]: late}


@pytest.mark.usefixtures("repository")
def test_a_script_that_uses_the_ids_of_its_new_records_has_one_plan_on_gitea(gitea):
    with in_front_of(gitea) as client:
        plan = client.call("preview_script", code=PLAN_RELEASE).data
        assert (plan["count"], plan["complete"]) == (8, True)
        assert plan["changes"][2]["arguments"]["body"] == {
            "title": "Write docs",
            "milestone": "<id from change 1>",
            "labels": ["<id from change 2>"],
        }
        assert plan["result"] == ["<number from change 3>", "<number from change 5>"]
        assert state_of(gitea) == ({}, [])
        # This takes the number that the plan's first issue would have had.
        other = post(gitea, ISSUES, {"title": "Another"})
        assert run(client, plan)["result"] == [2, 3]

    issues, comments = state_of(gitea)
    assert issues.pop(1) == other
    assert {
        number: (issue["title"], issue["state"], issue["milestone"]["title"], label["name"])
        for number, issue in issues.items()
        for label in issue["labels"]
    } == {2: ("Write docs", "closed", "2.0", "docs"), 3: ("Write tests", "open", "2.0", "tests")}
    assert comments == [(2, "See #3."), (3, "See #2.")]


def test_a_plan_shows_and_changes_the_fields_inside_kintos_wrapper(kinto):
    records = "/buckets/planned/collections/c/records"
    for path in ("/buckets/planned", records.removesuffix("/records")):
        kinto.request("PUT", path).raise_for_status()
    for name in ("patched", "put", "deleted", "kept"):
        post(kinto, records, {"data": {"id": name, "title": name, "limit": 80}})
    code = """
at = {"bucket_id": "planned", "collection_id": "c"}
await call("patch_record", at | {"id": "patched", "body": {"data": {"limit": 90}}})
await call("update_record", at | {"id": "put", "body": {"data": {"limit": 95}}})
await call("delete_record", at | {"id": "deleted"})
new = (await call("create_record", at | {"body": {"data": {"title": "new"}}}))["data"]
await call("patch_record", at | {"id": new["id"], "body": {"data": {"limit": 1}}})
"""

    def limits():
        return {row["title"]: row["limit"] for row in kinto.request("GET", records).json()["data"]}

    before = limits()
    with in_front_of(kinto) as client:
        plan = client.call("preview_script", code=code).data
        assert (plan["count"], plan["complete"]) == (5, True)
        patch, put, delete, *_ = plan["changes"]
        assert (patch["fields"], put["fields"]) == ({"limit": [80, 90]}, {"limit": [80, 95]})
        assert delete["record"]["title"] == "deleted"
        assert limits() == before
        # The plan shows no title for this record, so the change must be kept and stop nothing.
        kinto.request("PATCH", f"{records}/put", json={"data": {"title": "theirs"}})
        run(client, plan)
    assert limits() == {"patched": 90, "theirs": 95, "kept": 80, "new": 1}


def test_a_plan_shows_and_uses_the_fields_inside_directuss_wrapper(directus):
    """It uses folders, since a new collection would change the document that other tests read."""
    old, spare = (post(directus, "/folders", {"name": n})["data"]["id"] for n in ("Old", "Spare"))
    code = f"""
new = (await call("createFolder", {{"body": {{"name": "Draft"}}}}))["data"]
await call("updateFolder", {{"id": new["id"], "body": {{"name": "New"}}}})
await call("updateFolder", {{"id": "{old}", "body": {{"name": "Archive"}}}})
await call("deleteFolder", {{"id": "{spare}"}})
new["id"]
"""

    def names():
        return {
            row["id"]: row["name"] for row in directus.request("GET", "/folders").json()["data"]
        }

    with in_front_of(directus) as client:
        plan = client.call("preview_script", code=code).data
        assert (plan["count"], plan["complete"]) == (4, True)
        _, of_new, rename, delete = plan["changes"]
        assert of_new["arguments"]["id"] == "<data.id from change 1>"
        assert rename["fields"] == {"name": ["Old", "Archive"]}
        assert delete["record"]["name"] == "Spare"
        assert names() == {old: "Old", spare: "Spare"}
        new = run(client, plan)["result"]
    assert names() == {old: "Archive", new: "New"}
