from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from copy import copy
from threading import Lock

import pytest

from support.sign_in import secret

USERS = ("alice", "bob")
GITEA_KEYS = {"verify": "GET /user", "account": "/id", "send": "Authorization: token {key}"}
TOOLS = ["userGetCurrent", "repoGet", "issueListIssues", "issueCreateLabel"]


@pytest.fixture
def in_front_of_gitea(gitea, deploy):
    for token in gitea.tokens.values():
        secret(token)

    def start(auth, headers=None, **tables):
        as_admin = {"Authorization": gitea.authorization("admin")} | (headers or {})
        upstream = {"url": gitea.api, "headers": as_admin}
        tools = {"include": TOOLS}
        return deploy(auth, spec=gitea.spec_url, upstream=upstream, tools=tools, **tables)

    return start


def test_two_gitea_users_never_get_anything_of_each_others(gitea, in_front_of_gitea):
    site = in_front_of_gitea({"passthrough": GITEA_KEYS}, limits={"rate": "520/hour"})
    clients = {user: site.client(gitea.tokens[user]) for user in USERS}
    other = dict(zip(USERS, reversed(USERS), strict=True))
    for user in USERS:
        made = gitea.request("POST", "/user/repos", user, json={"name": "apart", "private": True})
        assert made.status_code == 201
    gitea.request("POST", "/user/repos", json={"name": "to-page"})
    for title in "abcde":
        gitea.request("POST", "/repos/alice/to-page/issues", json={"title": title})
    listing = {"owner": "alice", "repo": "to-page", "limit": 2}
    cursors = {
        user: clients[user].call("issueListIssues", listing).pagination["nextCursor"]
        for user in USERS
    }

    def identity(user):
        assert clients[user].call("userGetCurrent").data["login"] == user

    def own_repository(user):
        assert clients[user].call("repoGet", owner=user, repo="apart").data["private"]

    def others_repository(user):
        problem = clients[user].call("repoGet", owner=other[user], repo="apart").problem
        assert problem["code"] == "not_found"

    def replay(user):
        # The same key and the same arguments, which only alice may send.
        label = {"owner": "alice", "repo": "apart", "body": {"name": "a", "color": "#000000"}}
        with turns[user]:
            outcome = clients[user].call("issueCreateLabel", label, idempotencyKey="shared")
        if user == "bob":
            assert outcome.problem["code"] == "not_found"
        else:
            labels.add(outcome.data["id"])

    def own_cursor(user):
        assert (
            len(clients[user].call("issueListIssues", listing, pageCursor=cursors[user]).data) == 2
        )

    def others_cursor(user):
        outcome = clients[user].call("issueListIssues", listing, pageCursor=cursors[other[user]])
        assert outcome.problem["code"] == "invalid_arguments"

    # Each of bob's refusals frees his key, so calls that raced for it could wait past their time.
    labels, turns = set(), {"alice": nullcontext(), "bob": Lock()}
    replay("alice"), replay("bob")
    checks = [identity, own_repository, others_repository, replay, own_cursor, others_cursor]
    calls = [(checks[n // 2 % len(checks)], USERS[n % 2]) for n in range(1000)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda call: call[0](call[1]), calls))
    assert len(labels) == 1

    # Each has made 502 of their 520 calls.
    for user in USERS:
        failed = [
            bool(clients[user].call("userGetCurrent").result.get("isError")) for _ in range(19)
        ]
        assert failed == [False] * 18 + [True]
        assert clients[user].call("userGetCurrent").problem["code"] == "rate_limited"


def test_two_of_our_keys_reach_gitea_as_two_users(in_front_of_gitea):
    site = in_front_of_gitea({"keys": True}, {"Sudo": "{caller.account}"})
    for user in USERS:
        client = site.client(site.new_key(f"key of {user}", account=user))
        client.http.headers["Sudo"] = "root"
        assert client.call("userGetCurrent").data["login"] == user
        for name in ("Sudo", "sudo"):
            assert (
                client.call("userGetCurrent", {name: "root"}).problem["code"] == "invalid_arguments"
            )


def test_a_grant_works_on_a_second_server(store_url, gitea, in_front_of_gitea):
    auth = {"passthrough": GITEA_KEYS, "oauth": {}}
    first = in_front_of_gitea(auth)
    second = in_front_of_gitea(auth, beside=first)
    app = first.app()
    there = copy(app)
    there.base = second.base
    tokens = there.redeem(app.code(gitea.tokens["bob"])).json()
    for site, client in ((second, app), (first, there)):
        tokens = client.refresh(tokens).json()
        assert site.client(tokens["access_token"]).call("userGetCurrent").data["login"] == "bob"


def test_jupyters_cookie_does_not_sign_the_next_caller_in(jupyter, deploy):
    check = {"verify": "GET /api/me", "account": "/identity/username"}
    upstream = {"url": jupyter.api, "headers": {"Authorization": jupyter.authorization()}}
    site = deploy({"passthrough": GITEA_KEYS | check}, upstream=upstream)
    statuses = [site.status(key) for key in (secret(jupyter.tokens["alice"]), "wrong")]
    assert statuses == [200, 401]
