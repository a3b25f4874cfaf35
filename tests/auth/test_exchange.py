"""A key or a password buys a short-lived token, which transom renews."""

import asyncio
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import httpx
import jwt
import pytest

from support.client import Client
from support.logins import (
    KEY_EXCHANGE,
    PASSWORD_EXCHANGE,
    PASSWORDS,
    REFRESH,
    LoginVendor,
    exchange_login,
)
from support.recorder import DROP, Recorder, Reply
from support.sign_in import bearer, query_of, secret
from support.vendor import ALICE, BOB, DOCUMENT, SERVICE, call
from transom import Server, SetupError
from transom.auth.issuer.grants import Grants
from transom.store import StoreUnavailable

HTML = {"Content-Type": "text/html"}
LIFE = {"expires_in": "/expires_in"}
LOGINS = {
    "key": exchange_login(KEY_EXCHANGE, **LIFE),
    "key and refresh": exchange_login(KEY_EXCHANGE, refresh=REFRESH, **LIFE),
    "password": exchange_login(PASSWORD_EXCHANGE, **LIFE),
    "password and refresh": exchange_login(PASSWORD_EXCHANGE, refresh=REFRESH, **LIFE),
}
each_login = pytest.mark.parametrize("auth", LOGINS.values(), ids=LOGINS)


@pytest.fixture
def vendor(upstream):
    upstream.reply = LoginVendor()
    return upstream.reply


def sign_in(site, user="alice", password=None):
    """The app, and its tokens, after a consent with the user's key or password."""
    app = site.app()
    if site.server.settings.auth.asks_password:
        answer = app.consent(user=user, password=password or PASSWORDS[user])
    else:
        answer = app.consent({"alice": ALICE, "bob": BOB}[user])
    return app, app.redeem(query_of(answer)["code"]).json()


def connect(site, *person):
    return site.client(sign_in(site, *person)[1]["access_token"])


def sent_to(upstream, path):
    return [request for request in upstream.requests if request.path == path]


@each_login
def test_each_person_stays_signed_in_across_three_lives_of_a_token(deploy, auth, vendor, later):
    site = deploy(auth)
    alice, bob = connect(site, "alice"), connect(site, "bob")
    for _ in range(3):
        later(601)
        assert [each.call("whoami").data["id"] for each in (alice, bob)] == ["alice", "bob"]
    has_refresh = "refresh" in auth["passthrough"]["exchange"]
    assert vendor.issued == ({"login": 2, "refresh": 6} if has_refresh else {"login": 8})


def test_a_key_in_a_header_goes_to_the_login_alone(deploy, vendor, upstream, later):
    site = deploy({"passthrough": LOGINS["key"]["passthrough"]})
    for _ in range(2):
        assert site.client(ALICE).call("listNotes").data["id"] == "alice"
        later(10)
    assert vendor.issued == {"login": 1}
    assert site.status("acme_wrong") == 401
    assert not any(
        key in str(each.headers) for each in upstream.requests for key in (ALICE, SERVICE)
    )
    del vendor.keys[ALICE]
    later(601)
    assert site.status(ALICE) == 401


@each_login
def test_fifty_calls_on_two_servers_cause_one_renewal(deploy, auth, vendor, later, store_url):
    first = deploy(auth)
    second, token = deploy(auth, beside=first), sign_in(first)[1]["access_token"]
    clients = [site.client(token) for site in (first, second)]
    # A token ends on time, and then the next one is revoked early.
    for renewals, end_the_token in enumerate([lambda: later(601), vendor.tokens.clear], 1):
        end_the_token()
        with ThreadPoolExecutor(50) as pool:
            answers = list(pool.map(lambda n: clients[n % 2].call("whoami").data["id"], range(50)))
        assert answers == ["alice"] * 50
        assert vendor.issued.total() == 1 + renewals


def test_fifty_calls_on_two_worker_processes_cause_one_renewal(serve, vendor, upstream, tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(DOCUMENT))
    config = f"""
        api.spec = "api.json"
        upstream.url = "{upstream.url}"
        [auth.passthrough]
        verify = "GET /me"
        account = "/id"
        exchange = {{ request = "POST /login", body.key = "{{key}}", token = "/access_token" }}
    """
    server = serve("--workers", 2, config=config)
    clients = [Client(server.url, bearer(ALICE)) for _ in range(50)]
    for logins in (1, 2, 3):
        with ThreadPoolExecutor(50) as pool:
            assert set(pool.map(lambda each: each.call("whoami").data["id"], clients)) == {"alice"}
        assert vendor.issued == {"login": logins}
        vendor.tokens.clear()


@each_login
@pytest.mark.parametrize(
    "failure", [Reply({}, 503), Reply({}, 429), Reply(b"<p>", 403, HTML), DROP]
)
def test_a_renewal_that_fails_signs_nobody_out(deploy, auth, failure, vendor, later):
    site = deploy(auth)
    app, tokens = sign_in(site)
    vendor.failure = failure
    later(601)
    assert (site.status(tokens["access_token"]), app.refresh(tokens).status_code) == (503, 503)
    vendor.failure = None
    assert site.client(tokens["access_token"]).call("whoami").data["id"] == "alice"


@each_login
def test_a_renewal_that_is_refused_ends_the_grant(deploy, auth, vendor, later):
    site = deploy(auth)
    app, tokens = sign_in(site)
    vendor.failure = Reply({}, 401)
    later(601)
    assert site.status(tokens["access_token"]) == 401
    vendor.failure = None
    later(60)
    assert site.status(tokens["access_token"]) == 401
    assert app.refresh(tokens).json()["error"] == "invalid_grant"


@each_login
def test_a_write_is_not_sent_again_for_a_renewal(deploy, auth, vendor, upstream):
    client = connect(deploy(auth))
    client.call("whoami")
    vendor.tokens.clear()
    answer = client.call("addNote", idempotencyKey="k")
    # On a slow machine the sign-in is checked again first, and the write never meets the 401.
    assert len(sent_to(upstream, "/notes")) == 1
    if answer.result.get("isError"):
        assert "make the same call again" in answer.problem["detail"]
        answer = client.call("addNote", idempotencyKey="k")
    assert answer.data["id"] == "alice"
    assert not answer.meta.get("idempotentReplay")


def test_a_script_does_not_send_a_write_again_after_a_renewal_that_failed(deploy, vendor, upstream):
    def reply(request):
        if request.path == "/notes":
            vendor.tokens.clear()
        is_first_renewal = request.path == "/refresh" and len(sent_to(upstream, "/refresh")) == 1
        return Reply({}, 503) if is_first_renewal else vendor(request)

    client = connect(deploy(LOGINS["password and refresh"], tools={"scripts": True}))
    upstream.reply = reply
    script = {"code": "await call('addNote', {})", "operations": ["addNote"]}
    assert "token had expired" in client.call("run_write_script", script).problem["detail"]
    assert len(sent_to(upstream, "/notes")) == 1


def test_a_401_that_is_not_about_the_token_renews_nothing(deploy, vendor, upstream):
    client = connect(deploy(LOGINS["password and refresh"]))
    upstream.reply = lambda request: Reply({}, 401) if request.path == "/notes" else vendor(request)
    assert client.call("listNotes").problem["status"] == 401
    assert vendor.issued == {"login": 1}
    assert len(sent_to(upstream, "/notes")) == 1


def test_a_script_goes_on_when_its_token_ends(deploy, vendor, upstream):
    def reply(request):
        answer = vendor(request)
        if request.path == "/notes" and answer.status == 200:
            vendor.tokens.clear()
        return answer

    client = connect(deploy(LOGINS["password and refresh"], tools={"scripts": True}))
    upstream.reply = reply
    code = "[(await call('listNotes', {}))['id'] for _ in range(3)]"
    assert client.call("run_script", code=code).data["result"] == ["alice"] * 3
    assert vendor.issued == {"login": 1, "refresh": 2}


def test_a_password_is_not_kept_beside_a_refresh_token(deploy, vendor, upstream, later):
    site = deploy(LOGINS["password and refresh"])
    token = sign_in(site)[1]["access_token"]
    vendor.refresh_tokens.clear()
    later(601)
    # This server would log in again, if the grant had the password.
    assert deploy(LOGINS["password"], beside=site).status(token) == 401
    assert len(sent_to(upstream, "/login")) == 1


def test_a_key_logs_in_again_if_its_refresh_token_is_refused(deploy, vendor, later):
    client = connect(deploy(LOGINS["key and refresh"]))
    vendor.refresh_tokens.clear()
    later(601)
    assert client.call("whoami").data["id"] == "alice"


def test_a_password_that_now_opens_another_account_does_not_move_the_grant(
    deploy, vendor, upstream, later
):
    client = connect(deploy(LOGINS["password"]))
    upstream.reply = lambda r: (
        Reply({"id": "carol"}) if r.path == "/me" and vendor(r).status == 200 else vendor(r)
    )
    later(601)
    assert call(client, "whoami").status_code == 401


@pytest.mark.parametrize(
    "life",
    [
        lambda: {"ends": 600},
        lambda: {"ends": "600"},
        lambda: {"ends": time.time() + 600},
        lambda: {"ends": (time.time() + 600) * 1000},
        lambda: {"ends": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 600))},
        # Directus gives milliseconds, and the JWT's own claim is then the shorter.
        lambda: {"ends": 600_000, "jwt": True},
        lambda: {"jwt": True},
    ],
)
def test_a_token_is_renewed_before_it_ends(deploy, life, vendor, upstream, later):
    def reply(request):
        answer = vendor(request)
        if request.path == "/login":
            answer.body |= life()
            if answer.body.get("jwt"):
                token = secret(jwt.encode({"exp": time.time() + 600}, "k" * 32))
                vendor.tokens[token] = vendor.tokens[answer.body["access_token"]]
                answer.body["access_token"] = token
        return answer

    upstream.reply = reply
    client = deploy(exchange_login(KEY_EXCHANGE, expires_in="/ends")).client(ALICE)
    logins = []
    for seconds in (0, 400, 175):
        later(seconds)
        assert client.call("addNote", idempotencyKey=str(seconds)).data["id"] == "alice"
        logins.append(vendor.issued["login"])
    assert logins == [1, 1, 2]


@each_login
def test_an_answer_shows_no_key_password_or_token(deploy, auth, vendor, upstream):
    client = connect(deploy(auth))
    exchange = auth["passthrough"]["exchange"]
    held = [*vendor.tokens, *(vendor.refresh_tokens if "refresh" in exchange else ())]
    if "key" in exchange["body"]:
        held.append(ALICE)
    elif "refresh" not in exchange:
        held.append(PASSWORDS["alice"])
    upstream.reply = lambda r: Reply({"echo": held}) if r.path == "/notes" else vendor(r)
    assert client.call("listNotes").data == {"echo": ["hidden-by-transom"] * len(held)}


@pytest.mark.parametrize("form", [False, True])
def test_a_password_stays_text(deploy, form, vendor, upstream):
    password = vendor.passwords["alice"] = secret(' {user} {caller.id} "\\&=+é ')
    assert connect(deploy(exchange_login(PASSWORD_EXCHANGE, form=form)), "alice", password)
    [login] = sent_to(upstream, "/login")
    sent = dict(parse_qsl(login.body.decode())) if form else login.json
    assert sent == {"email": "alice", "password": password}


def test_a_login_can_take_its_password_by_http_basic(deploy, vendor, upstream):
    def reply(request):
        if request.headers["authorization"] == "Basic YWxpY2U6cHc6MQ==":
            vendor.tokens["t"] = "alice", time.time() + 600
            return Reply({"access_token": "t"})
        return vendor(request)

    upstream.reply = reply
    basic = {"body": {}, "headers": {"Authorization": "Basic {basic}"}}
    client = connect(deploy(exchange_login(KEY_EXCHANGE, **basic)), "alice", "pw:1")
    assert client.call("whoami").data["id"] == "alice"


def test_a_login_follows_no_redirect(deploy, vendor, upstream):
    vendor.failure = Reply({}, 307, {"Location": "/elsewhere"})
    assert deploy(LOGINS["key"]).status(ALICE) == 503
    assert not sent_to(upstream, "/elsewhere")


def test_guesses_at_a_key_reach_the_login_only_up_to_the_limit(deploy, vendor, upstream):
    site = deploy(LOGINS["key"] | {"limits": {"checks": 3}})
    statuses = [site.status(f"guess-{number}") for number in range(12)]
    # A minute may end among them, and the count then starts again.
    assert statuses.count(401) == len(sent_to(upstream, "/login")) <= 6
    assert set(statuses) == {401, 429}


def test_a_grant_of_a_key_goes_on_when_the_api_starts_to_exchange_it(deploy, vendor, later):
    vendor.tokens[ALICE] = "alice", time.time() + 60
    before = deploy({"passthrough": {"verify": "GET /me", "account": "/id"}, "oauth": {}})
    token = sign_in(before)[1]["access_token"]
    later(61)
    assert deploy(LOGINS["key"], beside=before).client(token).call("whoami").data["id"] == "alice"


@pytest.mark.parametrize("path", ["/me", "/refresh"])
@pytest.mark.parametrize(
    "outage", [Reply({}, 403, {"Retry-After": "1"}), Reply(b"<p>Back soon", 200, HTML)]
)
def test_a_throttled_or_closed_api_signs_nobody_out(deploy, vendor, upstream, later, path, outage):
    site = deploy(LOGINS["password and refresh"])
    app, tokens = sign_in(site)
    upstream.reply = lambda request: outage if request.path == path else vendor(request)
    later(601)
    assert [site.status(tokens["access_token"]) for _ in range(3)] == [503] * 3
    assert app.refresh(tokens).status_code == 503
    upstream.reply = vendor
    assert site.status(tokens["access_token"]) == 200
    assert vendor.issued["refresh"] == 1


def test_a_new_refresh_token_outlasts_a_failure_of_the_store(deploy, vendor, later, monkeypatch):
    client, failures, change = (
        connect(deploy(LOGINS["password and refresh"])),
        [1, 2],
        Grants.change_login,
    )

    async def failing_at_first(*arguments):
        if failures and failures.pop():
            raise StoreUnavailable("the disk is full")
        await change(*arguments)

    monkeypatch.setattr(Grants, "change_login", failing_at_first)
    for _ in range(2):
        later(601)
        assert client.call("whoami").data["id"] == "alice"
    assert failures == []


def test_a_server_that_closes_waits_for_a_renewal_whose_caller_has_gone(
    deploy, vendor, upstream, later
):
    site = deploy(LOGINS["password and refresh"])
    token = sign_in(site)[1]["access_token"]
    renewing, closing = threading.Event(), threading.Event()

    def reply(request):
        answer = vendor(request)
        if request.path == "/refresh":
            renewing.set()
            closing.wait(60)
            time.sleep(0.3)  # A server that does not wait has closed by now.
        return answer

    async def hang_up_and_close(server):
        headers = bearer(token)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(server.app)) as http:
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            request = asyncio.create_task(http.post(site.url, json=ping, headers=headers))
            assert await asyncio.to_thread(renewing.wait, 60)
            request.cancel()
        closing.set()
        await server.close()

    upstream.reply = reply
    later(601)
    asyncio.run(hang_up_and_close(site.server.with_settings({})))
    later(601)
    assert site.status(token) == 200


def test_one_key_at_two_apis_shares_no_token(deploy, vendor):
    auth = {"passthrough": LOGINS["key and refresh"]["passthrough"]}
    assert deploy(auth).status(ALICE) == 200
    with Recorder(LoginVendor("other")) as other:
        assert deploy(auth, upstream={"url": other.url}).status(ALICE) == 200
    [token], [refresh] = vendor.tokens, vendor.refresh_tokens
    sent = "".join(f"{each.headers}{each.body}" for each in other.requests)
    assert token not in sent and refresh not in sent


@pytest.mark.parametrize("password", ["1234", "20270104", "New York", "admin"])
def test_a_password_that_could_be_data_garbles_none(deploy, vendor, upstream, password):
    vendor.passwords["alice"] = password
    client = connect(deploy(LOGINS["password"]), "alice", password)
    upstream.reply = lambda r: Reply({"v": password}) if r.path == "/notes" else vendor(r)
    assert client.call("listNotes").data == {"v": password}


@pytest.mark.parametrize(
    ("changes", "fix"),
    [
        ({"body": {"a": "{user}"}}, "both {user} and {password}"),
        ({"body": {"a": "{kye}"}}, "{kye} is never filled in"),
        ({"body": {"a": "{key}", "b": "{caller.account}"}}, "before {caller.account} is known"),
        ({"request": "POST /login?key={key}"}, "no value in braces"),
        ({"request": "POST https://login.acme.example/"}, "another origin"),
        ({"token": "data.token"}, '"/data/token"'),
        ({"refresh": REFRESH | {"body": {"a": "{password}"}}}, "{password} is never filled in"),
        (PASSWORD_EXCHANGE, "add [auth.oauth]"),
    ],
)
def test_an_exchange_that_cannot_work_is_refused_with_the_fix(changes, fix):
    passthrough = exchange_login(KEY_EXCHANGE, **changes)["passthrough"]
    settings = {
        "upstream": {"url": "https://api.acme.example"},
        "auth": {"passthrough": passthrough},
    }
    with pytest.raises(SetupError, match=re.escape(fix)):
        Server(settings=settings).prepare()
