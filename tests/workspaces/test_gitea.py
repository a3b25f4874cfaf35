"""Gitea's organisations as workspaces."""

import pytest

from support.running import wait_until
from support.services import run_gitea
from support.workspaces import WORKSPACES

# Gitea gives 30 to a page.
OURS = [f"space-{number:02}" for number in range(32)]
FIRST, LAST, THEIRS = OURS[0], OURS[-1], "space-of-others"
BOTH = f"""
lists = [await items("orgListRepos", {{"workspace": each}}) for each in {[FIRST, LAST]}]
[repo["full_name"] for repos in lists for repo in repos]
"""


@pytest.fixture
def gitea(tmp_path_factory):
    """A Gitea of its own, since other tests count what the shared one holds."""
    with run_gitea(tmp_path_factory.mktemp("gitea")) as service:
        yield service


def test_one_connection_reads_from_two_organisations_and_not_from_a_third(gitea, deploy):
    def as_admin(method, path, **body):
        answer = gitea.request(method, path, "admin", json=body or None).raise_for_status()
        return answer.content and answer.json()

    person = {"username": "joiner", "password": "pw-joiner-123", "must_change_password": False}
    as_admin("POST", "/admin/users", email="joiner@example.com", **person)
    key = gitea.http.post(
        f"{gitea.api}/users/joiner/tokens",
        json={"name": "test", "scopes": ["all"]},
        auth=("joiner", person["password"]),
    ).json()["sha1"]
    for name in OURS:
        as_admin("POST", "/admin/users/joiner/orgs", username=name, visibility="private")
    as_admin("POST", "/orgs", username=THEIRS)  # It is public, so only transom keeps it out.
    for name in (FIRST, LAST, THEIRS):
        as_admin("POST", f"/orgs/{name}/repos", name="plans")

    site = deploy(
        gitea.spec_url,
        upstream={"url": gitea.api, "headers": {}},
        auth={
            "passthrough": {"verify": "GET /user", "account": "/login"},
            "workspaces": WORKSPACES | {"list": "GET /user/orgs", "id": "/name", "seconds": 0.2},
        },
        tools={
            "mode": "auto",
            "scripts": True,
            "override": {"GET /orgs/{org}/*": {"fixed": {"org": "{caller.workspace}"}}},
        },
    )
    client = site.client(key)

    def listed():
        return [each["id"] for each in client.call("list_workspaces").data]

    def repositories(workspace):
        return client.call("orgListRepos", workspace=workspace)

    assert sorted(listed()) == OURS
    assert "repoGet" not in site.server.catalog.operations
    assert [repo["full_name"] for repo in repositories(LAST).data] == [f"{LAST}/plans"]
    assert client.call("run_script", code=BOTH).data["result"] == [
        f"{FIRST}/plans",
        f"{LAST}/plans",
    ]
    assert repositories(THEIRS).problem["code"] == "forbidden"
    assert client.call("orgListRepos", workspace=LAST, org=THEIRS).problem["status"] == 400

    [owners] = as_admin("GET", f"/orgs/{LAST}/teams")
    as_admin("PUT", f"/teams/{owners['id']}/members/root")
    as_admin("DELETE", f"/orgs/{LAST}/members/joiner")
    wait_until(lambda: LAST not in listed(), "the list without that organisation")
    assert repositories(LAST).problem["code"] == "forbidden"
    assert "forbidden" in client.call("run_script", code=BOTH).problem["detail"]
