"""Real work on a live Gitea, each step checked against Gitea itself."""

import threading
from base64 import b64encode

import pytest

from support.library import hanging_up
from support.operations import pages, server_for
from support.recorder import Reply
from support.running import Running, wait_until
from support.sdks import official_client


@pytest.fixture(scope="module")
def served(gitea, tmp_path_factory):
    arguments = (*gitea.serve_arguments(), "--mode", "direct")
    with Running("serve", *arguments, cwd=tmp_path_factory.mktemp("served")) as running:
        yield running


def new_repository(gitea, name):
    gitea.request("POST", "/user/repos", json={"name": name}).raise_for_status()
    return {"owner": "alice", "repo": name}


def titles_in(gitea, repo):
    issues = gitea.request("GET", f"/repos/alice/{repo['repo']}/issues").json()
    return [issue["title"] for issue in issues]


def in_front_of(gitea, url=None, **tables):
    headers = {"Authorization": gitea.authorization()}
    return server_for(gitea.spec_url, url or gitea.api, headers, **tables)


@pytest.mark.parametrize("sdk", ["python-2.3.0", "typescript-1.32.1"])
def test_an_official_client_does_a_ten_step_job(gitea, served, sdk):
    repo = {"owner": "alice", "repo": f"job-{sdk}"}

    def truth(path=""):
        return gitea.request("GET", f"/repos/alice/{repo['repo']}{path}")

    with official_client(sdk, served.url) as client:
        assert len([name for name in client.tools() if name != "describe_operation"]) == 461

        assert client.call("userGetCurrent").data == gitea.request("GET", "/user").json()

        body = {"name": repo["repo"], "private": True, "auto_init": True, "default_branch": "main"}
        assert client.call("createCurrentUserRepo", body=body).data["id"] == truth().json()["id"]
        assert truth().json()["private"] is True
        again = client.call("createCurrentUserRepo", body=body, idempotencyKey=repo["repo"])
        assert again.problem["code"] == "conflict"

        file = repo | {"filepath": "docs/hello.txt"}
        client.call("repoCreateFile", file, body={"content": "aGVsbG8K", "message": "add"})
        assert truth("/raw/docs/hello.txt").text == "hello\n"

        for number in range(1, 6):
            client.call("issueCreateIssue", repo, body={"title": f"bug {number}"})
        assert titles_in(gitea, repo) == [f"bug {number}" for number in (5, 4, 3, 2, 1)]

        listed = pages([client], "issueListIssues", **repo, state="open", type="issues", limit=2)
        assert [[issue["number"] for issue in page.data] for page in listed] == [
            [5, 4],
            [3, 2],
            [1],
        ]
        assert listed[-1].pagination == {"hasMore": False, "total": 5}

        first = repo | {"index": 1}
        client.call("issueCreateComment", first, body={"body": "seen"})
        assert [comment["body"] for comment in truth("/issues/1/comments").json()] == ["seen"]

        attachment = {"filename": "log.txt", "mediaType": "text/plain", "text": "né\r\nboom"}
        client.call(
            "issueCreateIssueAttachment", first, name="log.txt", body={"attachment": attachment}
        )
        [asset] = truth("/issues/1/assets").json()
        signed_in = {"Authorization": gitea.authorization()}
        stored = gitea.http.get(asset["browser_download_url"], headers=signed_in)
        assert (asset["name"], stored.content) == ("log.txt", attachment["text"].encode())

        assert client.call("repoGetRawFile", file).data == "hello\n"

        closed = client.call("issueEditIssue", first, body={"state": "closed"})
        assert closed.data["state"] == truth("/issues/1").json()["state"] == "closed"

        assert client.call("repoDelete", repo).data is None
        assert truth().status_code == 404


def test_three_sends_with_one_key_make_one_issue(gitea, served):
    repo = new_repository(gitea, "one-key")
    arguments = repo | {"body": {"title": "once"}, "idempotencyKey": "k1"}
    answers = [served.client.call("issueCreateIssue", arguments) for _ in range(3)]
    assert [answer.meta.get("idempotentReplay") for answer in answers] == [None, True, True]
    assert answers[0].data == answers[2].data
    assert titles_in(gitea, repo) == ["once"]


def test_a_client_that_times_out_and_sends_again_with_no_key_makes_one_issue(
    gitea, connect, upstream
):
    repo = new_repository(gitea, "no-key")
    given_up = threading.Event()

    def slow_gitea(received):
        answer = gitea.request(received.method, received.path, json=received.json)
        given_up.wait(60)
        return Reply(answer.json(), answer.status_code)

    upstream.reply = slow_gitea
    client = connect(in_front_of(gitea, upstream.url))
    arguments = repo | {"body": {"title": "once"}}
    params = {"name": "issueCreateIssue", "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    with hanging_up(client.url, message, {}):
        wait_until(lambda: titles_in(gitea, repo), "the first send to reach Gitea")
    given_up.set()
    again = client.call("issueCreateIssue", arguments)
    assert (again.data["number"], again.meta["idempotentReplay"]) == (1, True)
    assert titles_in(gitea, repo) == ["once"]


def test_cut_pages_give_every_issue_once_from_two_servers(gitea, connect):
    repo = new_repository(gitea, "paged")
    for number in range(12):
        issue = {"title": str(number), "body": "words " * 100}
        gitea.request("POST", "/repos/alice/paged/issues", json=issue).raise_for_status()
    clients = [connect(in_front_of(gitea, limits={"result_bytes": 5000})) for _ in range(2)]
    answers = pages(clients, "issueListIssues", **repo, limit=5)
    assert [issue["title"] for answer in answers for issue in answer.data] == titles_in(gitea, repo)
    assert sum("truncated" in answer.meta for answer in answers) >= 2
    assert answers[-1].pagination == {"hasMore": False, "total": 12}


def test_a_list_that_comes_whole_is_not_given_again_by_its_link(gitea, served):
    for number in range(3):
        gitea.request("POST", "/orgs", json={"username": f"whole{number}"}).raise_for_status()
    whole = gitea.request("GET", "/user/orgs?limit=2")
    assert "next" in whole.links
    [answer] = pages([served.client], "orgListCurrentUserOrgs", limit=2)
    assert answer.data == whole.json()


def test_a_text_file_of_a_megabyte_is_read_whole(gitea, served):
    file = new_repository(gitea, "large") | {"filepath": "large.txt"}
    text = "".join(f'{number:07} "né" \\ 😀 and some plain words\r\n' for number in range(25_000))
    assert len(text.encode()) > 2**20
    content = b64encode(text.encode()).decode()
    gitea.request("POST", "/repos/alice/large/contents/large.txt", json={"content": content})
    raw = pages([served.client], "repoGetRawFile", **file)
    assert "".join(answer.data for answer in raw) == text
    wrapped = pages([served.client], "repoGetContents", **file)
    assert "".join(answer.data["content"] for answer in wrapped) == content
