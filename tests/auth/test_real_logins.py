"""The official clients sign in through real logins: Directus's, and Gitea's in two regions."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from html import unescape

import pytest

from support.client import Client
from support.running import free_port, run_transom, wait_until
from support.services import run_directus, run_gitea
from support.sign_in import OAuthApp, answer_consent, bearer, browser, followed, query_of, secret
from support.signed_in import SDKS, signed_in
from support.stores import SECRET

# How long each API's access tokens live.
SECONDS = 6

DIRECTUS = """
    api = {{ spec = "{directus.spec_url}", headers.Authorization = "{admin}" }}
    upstream.url = "{directus.api}"
    server = {{ public_url = "http://127.0.0.1:{port}", secret = "{secret}" }}
    tools.include = ["getMe"]
    [auth.oauth]
    [auth.passthrough]
    verify = "GET /users/me"
    account = "/data/id"
    [auth.passthrough.exchange]
    request = "POST /auth/login"
    body = {{ email = "{{user}}", password = "{{password}}" }}
    token = "/data/access_token"
    [auth.passthrough.exchange.refresh]
    request = "POST /auth/refresh"
    body = {{ refresh_token = "{{refresh_token}}" }}
    token = "/data/refresh_token"
"""
GITEAS = """
    api.spec = "{us.spec_url}"
    upstream.url = "{{caller.region}}/api/v1"
    server = {{ public_url = "http://127.0.0.1:{port}", secret = "{secret}" }}
    tools.include = ["userGetCurrent", "userCurrentListRepos", "createCurrentUserRepo", "orgGet"]
    [auth.attributes.region]
    choices = {{ us = "{us.url}", eu = "{eu.url}" }}
    header = "X-Region"
    default = "us"
"""
GITEA_OAUTH2 = """
    [auth.oauth.oauth2]
    client_id = {{ us = "{us[client_id]}", eu = "{eu[client_id]}" }}
    client_secret = {{ us = "{us[client_secret]}", eu = "{eu[client_secret]}" }}
    authorization_url = "/login/oauth/authorize"
    token_url = "/login/oauth/access_token"
    scopes.read = ["read:user", "read:repository", "read:organization"]
    scopes.write = ["write:user", "write:repository"]
    verify = "GET /user"
    account = "/id"
    [auth.workspaces]
    list = "GET /user/orgs"
    id = "/name"
    [tools.override]
    orgGet.fixed.org = "{{caller.workspace}}"
    userGetCurrent.any_workspace = true
"""
GITEA_KEYS = """
    [auth.oauth]
    [auth.passthrough]
    verify = "GET /user"
    account = "/id"
    send = "Authorization: token {key}"
"""


@pytest.fixture(scope="module")
def giteas(tmp_path_factory):
    """Two of them, in each of which Alice has the id 1. A refresh token works only once."""
    settings = (
        f"[oauth2]\nACCESS_TOKEN_EXPIRATION_TIME = {SECONDS}\nINVALIDATE_REFRESH_TOKENS = true\n"
    )
    with ExitStack() as stack:
        yield {
            region: stack.enter_context(run_gitea(tmp_path_factory.mktemp(region), settings))
            for region in ("us", "eu")
        }


def across_three_lives_and_a_restart(calls, restart):
    """Yields what each of `calls` gives, at first and then after each life of the API's token."""
    yield [call() for call in calls]
    for life in range(3):
        ends = time.monotonic() + SECONDS
        if life == 1:
            restart()
        time.sleep(max(0, ends - time.monotonic()))
        yield [call() for call in calls]


def test_directus_password_and_rotating_refresh_token(serve, tmp_path_factory):
    home = tmp_path_factory.mktemp("directus")
    life = {"ACCESS_TOKEN_TTL": f"{SECONDS}s", "LOGIN_STALL_TIME": "0"}
    with run_directus(home, life) as directus, ExitStack() as stack:
        port, password = free_port(), secret("pw-admin-123")
        admin = directus.authorization()
        config = DIRECTUS.format(directus=directus, admin=admin, port=port, secret=SECRET)
        servers = [serve("--port", port, "--workers", 2, config=config)]

        def log_in(url, user):
            http = browser()
            return answer_consent(http, http.get(url), user=user, password=password).headers[
                "location"
            ]

        def restart():
            servers[-1].stop()
            servers.append(serve("--port", port, "--workers", 2))

        def renewals():
            return (home / "service.log").read_text().count("POST /auth/refresh")

        email = "admin@example.com"
        clients = [
            stack.enter_context(signed_in(sdk, servers[0].url, email, log_in)) for sdk in SDKS
        ]
        calls = [lambda call=call: call("getMe").data["data"]["email"] for call in clients]
        assert list(across_three_lives_and_a_restart(calls, restart)) == [[email] * 3] * 4

        app = OAuthApp(servers[0].origin)
        assert "code=" not in app.consent(user=email, password="wrong").headers.get("location", "")
        code = query_of(app.consent(user=email, password=password))["code"]
        token = app.redeem(code).json()["access_token"]
        time.sleep(SECONDS)
        before, began = renewals(), time.monotonic()
        with ThreadPoolExecutor(50) as pool:
            burst = pool.map(
                lambda _: Client(servers[-1].url, bearer(token)).call("getMe"), range(50)
            )
            assert {answer.data["data"]["email"] for answer in burst} == {email}
        wait_until(lambda: renewals() > before, "Directus to log the renewal")
        # On a slow machine the burst may outlast the new token too.
        assert renewals() - before <= 1 + (time.monotonic() - began) // (SECONDS / 3)


def log_in_at_gitea(location, user):
    """Logs in at Gitea, authorizes transom if asked, and returns the callback's URL."""
    with browser() as http:

        def post(page, action, **more):
            hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text)
            form = {name: unescape(value) for name, value in hidden}
            return http.post(page.url.join(action), data=form | more)

        login = http.get(location, follow_redirects=True)
        post(login, "/user/login", user_name=user, password=f"pw-{user}-123")
        page = http.get(location)
        if not page.is_redirect:
            page = post(page, "/login/oauth/grant", granted="true")
        return page.headers["location"]


def test_giteas_own_oauth2_with_regions_and_organisations(giteas, serve):
    for region, gitea in giteas.items():
        for name in ("north", "south", "west"):
            gitea.request("POST", "/orgs", json={"username": name, "description": region})
    giteas["eu"].request("POST", "/orgs", "bob", json={"username": "east", "description": "eu"})
    port = free_port()
    app = {"name": "transom", "redirect_uris": [f"http://127.0.0.1:{port}/oauth/callback"]}
    registered = {
        region: gitea.request(
            "POST", "/user/applications/oauth2", "admin", json=app | {"confidential_client": True}
        ).json()
        for region, gitea in giteas.items()
    }
    config = GITEAS.format(**giteas, port=port, secret=SECRET) + GITEA_OAUTH2.format(**registered)
    servers = [serve("--port", port, "--workers", 2, config=config)]

    def log_in(url, person):
        http, (region, user) = browser(), person.split("/")
        leaving = answer_consent(http, http.get(url), region=region).headers["location"]
        back = followed(http, http.get(log_in_at_gitea(leaving, user)))
        if user == "alice":  # Bob has one organisation, and is not asked.
            back = answer_consent(http, back, workspace=["north", "south"])
        return back.headers["location"]

    def restart():
        servers[-1].stop()
        servers.append(serve("--port", port, "--workers", 2))

    def organisation(call, name):
        return "{name} in {description}".format(**call("orgGet", workspace=name).data)

    people = ["us/alice", "eu/alice", "eu/bob"]
    with ExitStack() as stack:
        clients = [
            stack.enter_context(signed_in(sdk, servers[0].url, person, log_in))
            for sdk, person in zip(SDKS, people, strict=True)
        ]
        calls = [lambda call=call: call("userGetCurrent").data["html_url"] for call in clients]
        profiles = [f"{giteas[each[:2]].url}{each[2:]}" for each in people]
        reads = [(0, "north"), (0, "south"), (1, "north"), (2, "east")]
        calls += [partial(organisation, clients[client], name) for client, name in reads]
        expected = [*profiles, "north in us", "south in us", "north in eu", "east in eu"]
        assert list(across_three_lives_and_a_restart(calls, restart)) == [expected] * 4
        # Alice belongs to this one too, and has not allowed it.
        assert clients[0]("orgGet", workspace="west").problem["code"] == "forbidden"


def test_one_id_in_two_giteas_is_two_people(giteas, serve, tmp_path):
    port = free_port()
    config = GITEAS.format(**giteas, port=port, secret=SECRET) + GITEA_KEYS
    server = serve("--port", port, config=config)
    app, clients = OAuthApp(server.origin), {}
    for region, gitea in giteas.items():
        code = query_of(app.consent(secret(gitea.tokens["alice"]), region=region))["code"]
        clients[region] = client = Client(
            server.url, bearer(app.redeem(code).json()["access_token"])
        )
        assert client.call("userGetCurrent").data["id"] == 1
        for number in "12":
            body = {"name": f"{region}-{number}"}
            made = client.call("createCurrentUserRepo", body=body, idempotencyKey=number)
        assert made.meta["rateLimit"]["remaining"] >= 597
        assert [repo["name"] for repo in client.call("userCurrentListRepos").data] == [
            f"{region}-1",
            f"{region}-2",
        ]
    cursor = clients["us"].call("userCurrentListRepos", limit=1).pagination["nextCursor"]
    assert (
        clients["eu"].call("userCurrentListRepos", limit=1, pageCursor=cursor).problem["status"]
        == 400
    )

    assert run_transom("accounts", "block", "eu/1", cwd=tmp_path).returncode == 0
    wait_until(lambda: clients["eu"].post("ping").status_code == 403, "the block")
    assert clients["us"].post("ping").status_code == 200
