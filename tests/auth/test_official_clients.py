import json
import re
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from support.issuers import CLIENT, log_in_at_provider, oidc_provider
from support.recorder import Reply
from support.running import free_port, wait_until
from support.sdks import conformance_command
from support.sign_in import answer_consent, approve, browser, secret
from support.signed_in import SDKS, signed_in
from support.vendor import ALICE, DOCUMENT, PASSTHROUGH

GITEA = """
    [api]
    spec = "{gitea.spec_url}"
    [upstream]
    url = "{gitea.api}"
    [server]
    public_url = "http://127.0.0.1:{port}"
    path = "/api/v1/mcp"
    [tools]
    include = ["userGetCurrent"]
    [auth.passthrough]
    verify = "GET /user"
    account = "/id"
    send = "Authorization: token {{key}}"
    [auth.oauth]
"""


def test_official_sdks(gitea, serve, tmp_path):
    port, alices, bobs = free_port(), secret(gitea.tokens["alice"]), secret(gitea.tokens["bob"])
    server = serve("--port", port, config=GITEA.format(gitea=gitea, port=port))
    store = tmp_path / ".transom" / "store.db"
    with (
        signed_in(SDKS[0], server.url, alices) as python,
        signed_in(SDKS[1], server.url, bobs) as older,
        signed_in(SDKS[2], server.url, alices) as newer,
    ):

        def logins():
            return [call("userGetCurrent").data["login"] for call in (python, older, newer)]

        assert logins() == ["alice", "bob", "alice"]
        assert count(store, "oauth.refresh-tokens") == 3

        server.stop()
        server = serve("--port", port)
        assert logins() == ["alice", "bob", "alice"]
        assert count(store, "oauth.refresh-tokens") == 3

        server.stop()
        expire(store, "oauth.access-tokens")
        server = serve("--port", port)
        assert logins() == ["alice", "bob", "alice"]
        assert (count(store, "oauth.refresh-tokens"), count(store, "oauth.grants")) == (6, 3)


ROLES = {
    "login": "[auth.oauth]\nlogin = 'oidc'\n[auth.oauth.oidc]",
    "issuer": "[auth.issuer]\nintrospect = true",
}


@pytest.mark.parametrize("role", ROLES)
def test_they_sign_in_through_a_real_provider_and_outlast_a_refresh_and_a_restart(
    role, serve, upstream, tmp_path
):
    port, seconds = free_port(), 4
    origin = f"http://127.0.0.1:{port}"

    def log_in(url, name):
        http = browser()
        if role == "issuer":
            return log_in_at_provider(url, name, http)
        leaving = answer_consent(http, http.get(url)).headers["location"]
        return http.get(log_in_at_provider(leaving, name, http)).headers["location"]

    def whoami(request):
        if role == "issuer":
            return Reply({"sub": request.headers["X-Account"]})
        sent = {"Authorization": secret(request.headers["Authorization"])}
        answer = browser().get(f"{provider}/me", headers=sent)
        return Reply(answer.json(), answer.status_code)

    def granted(grant_type):
        return (tmp_path / "service.log").read_text().count(f"granted {grant_type}")

    upstream.reply = whoami
    (tmp_path / "api.json").write_text(json.dumps(DOCUMENT))
    with (
        oidc_provider(tmp_path, f"{origin}/oauth/callback", seconds) as provider,
        ExitStack() as stack,
    ):
        config = f"""
            api.spec = "api.json"
            server.public_url = "{origin}"
            upstream = {{ url = "{upstream.url}", headers.X-Account = "{{caller.account}}" }}
            {ROLES[role]}
            url = "{provider}"
            client_id = "{CLIENT["client_id"]}"
            client_secret = "{CLIENT["client_secret"]}"
        """
        server = serve("--port", port, config=config)
        names, calls = ["ann", "ben", "cy"], []
        for sdk, name in zip(SDKS, names, strict=True):
            calls.append(stack.enter_context(signed_in(sdk, server.url, name, log_in)))
            assert calls[-1]("whoami").data["sub"] == name

        expired, refreshes = time.monotonic() + seconds, granted("refresh_token")
        server.stop()
        expire(tmp_path / ".transom" / "store.db", "oauth.access-tokens")
        serve("--port", port)
        time.sleep(max(0, expired - time.monotonic()))
        assert [call("whoami").data["sub"] for call in calls] == names
        assert granted("authorization_code") == 3 and granted("refresh_token") >= refreshes + 3


def count(store, space):
    with closing(sqlite3.connect(store)) as connection:
        query = "SELECT count(*) FROM transom_records WHERE space = ?"
        return connection.execute(query, [space]).fetchone()[0]


def expire(store, space):
    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        connection.execute("UPDATE transom_records SET expires = 0 WHERE space = ?", [space])


@pytest.mark.parametrize("sdk", SDKS)
def test_a_client_signs_in_under_a_prefix_where_the_hosts_root_is_not_ours(deploy, sdk):
    def host(server):
        return Starlette(routes=[Mount("/agents", server.app)], lifespan=server.lifespan)

    site = deploy({"passthrough": PASSTHROUGH, "oauth": {}}, prefix="/agents", host=host)
    with signed_in(sdk, site.url, ALICE) as call:
        assert call("whoami").data == {"id": "alice"}


@pytest.mark.parametrize("sdk", SDKS)
def test_a_client_signs_in_at_a_toolsets_address_and_can_call_nothing_outside_it(deploy, sdk):
    toolsets = {"support": {"include": ["whoami"]}}
    site = deploy({"passthrough": PASSTHROUGH, "oauth": {}}, toolsets=toolsets)
    with signed_in(sdk, f"{site.url}/support", ALICE) as call:
        assert call("whoami").data == {"id": "alice"}
        for tool in ("listNotes", "addNote"):
            assert f"Unknown tool: {tool}" in call(tool).result["refused"]


def test_conformance(issuer, tmp_path):
    port, report = free_port(), tmp_path / "report.txt"
    app = issuer.app(redirect_uri=f"http://127.0.0.1:{port}/callback")
    flags = ["--url", issuer.base, "--client-id", app.id, "--resource", issuer.url, "-p", port]
    with (
        report.open("w") as output,
        subprocess.Popen(
            **conformance_command("authorization", *flags), cwd=tmp_path, stdout=output
        ) as suite,
    ):
        try:
            url = wait_until(lambda: re.search(r"http\S+/oauth/authorize\?\S+", report.read_text()))
            browser().get(approve(url[0], ALICE))
            assert suite.wait(60) == 0, report.read_text()
        finally:
            suite.kill()
    assert "3 passed, 0 failed" in report.read_text()
