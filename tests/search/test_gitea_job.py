"""A real job, done as an agent does it: each operation is found from a plain request."""

import json
from base64 import b64encode

import pytest

from transom import Server

REPO = {"owner": "alice", "repo": "through-five-tools"}


class Agent:
    """Uses only what `tools/list` shows, and counts the text that a model would read."""

    def __init__(self, client):
        self._client = client
        self._tools = client.tools()
        self.read = len(json.dumps(list(self._tools.values())))

    def find(self, request, name):
        hits = self._call("search_operations", query=request, limit=5).data
        hit = next(hit for hit in hits if hit["name"] == name)

        def run(arguments, *fields, **more):
            assert arguments.keys() <= hit["arguments"].keys()
            given = {"operation": name, "arguments": arguments, "selectFields": fields}
            return self._call(hit["via"], **given, **more)

        return run

    def _call(self, tool, **arguments):
        assert tool in self._tools
        outcome = self._client.call(tool, arguments)
        self.read += len(outcome.result["content"][0]["text"].encode())
        return outcome


@pytest.fixture
def client(gitea, connect):
    server = Server()
    headers = {"Authorization": gitea.authorization()}
    server.add_openapi(gitea.spec_url, upstream=gitea.api, headers=headers)
    return connect(server)


def test_a_ten_step_job_on_gitea_reads_under_40_kb(client, gitea, record_property):
    assert len(client.post("tools/list").content) <= 6000
    agent = Agent(client)
    first = REPO | {"index": 1}

    assert agent.find("who am I", "userGetCurrent")({}, "login").data == {"login": "alice"}

    body = {"name": REPO["repo"], "private": True, "auto_init": True, "default_branch": "main"}
    created = agent.find("create a repository", "createCurrentUserRepo")({"body": body}, "private")
    assert created.data == {"private": True}

    file = REPO | {"filepath": "docs/hello.txt"}
    body = {"content": b64encode(b"hello\n").decode(), "message": "add"}
    agent.find("add a new file to the repo", "repoCreateFile")(file | {"body": body}, "commit.sha")

    create_issue = agent.find("open an issue", "issueCreateIssue")
    for n in range(1, 6):
        assert create_issue(REPO | {"body": {"title": f"bug {n}"}}, "number").data == {"number": n}

    list_issues = agent.find("list the open issues of a repo", "issueListIssues")
    pages, cursor = [], None
    while cursor or not pages:
        wanted = REPO | {"state": "open", "type": "issues", "limit": 2}
        page = list_issues(wanted, "number", pageCursor=cursor)
        pages.append([issue["number"] for issue in page.data])
        cursor = page.pagination.get("nextCursor")
    assert pages == [[5, 4], [3, 2], [1]]

    comment = agent.find("comment on an issue", "issueCreateComment")
    assert comment(first | {"body": {"body": "seen"}}, "body").data == {"body": "seen"}

    attach = agent.find("attach a file to an issue", "issueCreateIssueAttachment")
    body = {"attachment": {"filename": "log.txt", "text": "boom"}}
    assert attach(first | {"name": "log.txt", "body": body}, "size").data == {"size": 4}

    assert agent.find("read the raw text of a file", "repoGetRawFile")(file).data == "hello\n"

    close = agent.find("close an issue", "issueEditIssue")
    assert close(first | {"body": {"state": "closed"}}, "state").data == {"state": "closed"}

    assert agent.find("delete the repository", "repoDelete")(REPO).data is None
    assert gitea.request("GET", "/repos/{owner}/{repo}".format(**REPO)).status_code == 404

    record_property("bytes_read", agent.read)
    assert agent.read < 40_000
