import asyncio

import pytest

from support.issuers import CLIENT
from support.recorder import Reply
from support.sign_in import CALLBACK, answer_consent, bearer, error_of
from support.stores import SECRET
from support.vendor import ALICE, BOB, KEY_LOGIN, PASSTHROUGH
from transom import SetupError
from transom.cli import main


def from_address(number):
    return {"X-Forwarded-For": f"192.0.2.{number}"}


def register(site, headers=None):
    body = {"redirect_uris": [CALLBACK]}
    return site.anonymous.http.post(f"{site.base}/oauth/register", json=body, headers=headers)


def test_limits(issuer, later):
    key, app = issuer.new_key(), issuer.app()
    tokens, page = app.sign_in(key), app.authorize()

    def wrong_key(n):
        return issuer.anonymous.post("ping", headers=bearer(f"tsk_{n}") | from_address(n))

    def authorize(n):
        return issuer.get("/oauth/authorize", params=app.parameters(), headers=from_address(n))

    attempts = [
        (lambda n: register(issuer, from_address(n)), 30 - 1, 201),
        (authorize, 60 - 2, 200),
        (wrong_key, 60, 401),
    ]
    for attempt, allowed, status in attempts:
        answers = [attempt(n) for n in range(allowed + 1)]
        assert [answer.status_code for answer in answers] == [status] * allowed + [429]
        assert 0 < int(answers[-1].headers["retry-after"]) <= 60

    assert answer_consent(app.http, page, "tsk_wrong").status_code == 429
    assert app.refresh({"refresh_token": "wrong"}).status_code == 429
    assert (issuer.status(key), issuer.status(tokens["access_token"])) == (200, 200)
    assert app.refresh(tokens).status_code == 200
    later(60)
    assert [attempt(0).status_code for attempt, _, _ in attempts] == [201, 200, 401]


def test_a_grant_that_refreshes_in_a_loop_is_slowed_but_not_ended(deploy, later):
    app = deploy(KEY_LOGIN | {"limits": {"refreshes": 2}}).app()
    tokens = app.refresh(app.refresh(app.sign_in(ALICE)).json()).json()
    assert (app.refresh(tokens).status_code, app.refresh(app.sign_in(BOB)).status_code) == (
        429,
        200,
    )
    later(60)
    assert app.refresh(tokens).status_code == 200


def test_behind_a_trusted_proxy_each_address_has_its_own_limit_on_all_servers(deploy):
    settings = KEY_LOGIN | {"limits": {"registrations": 1}}
    one, two = (deploy(settings, server={"trusted_proxies": ["127.0.0.1"]}) for _ in range(2))
    forged = {"X-Forwarded-For": "192.0.2.3, 192.0.2.1"}
    tries = [(one, from_address(1)), (two, from_address(1)), (one, forged), (two, from_address(2))]
    assert [register(*each).status_code for each in tries] == [201, 429, 429, 201]


def test_anonymous_callers_of_one_ipv6_network_share_a_rate_limit(deploy):
    tables = {"server": {"trusted_proxies": ["127.0.0.1"]}, "limits": {"rate": "2/hour"}}
    site = deploy({"anonymous": True}, **tables)
    addresses = ["2001:db8::1", "2001:db8::2", "2001:db8::f:3", "2001:db8:0:1::1", "192.0.2.1"]
    call = {"name": "whoami", "arguments": {}}
    answers = [
        site.anonymous.post("tools/call", call, headers={"X-Forwarded-For": address})
        for address in addresses
    ]
    assert ["rate_limited" in each.text for each in answers] == [False, False, True, False, False]


def test_guesses_reach_the_vendor_only_so_often_and_lock_no_known_caller_out(
    deploy, upstream, mock, later
):
    mock.answers["/introspect"] = Reply({"active": False})
    site = deploy(
        {
            "passthrough": PASSTHROUGH | {"prefix": "acme_"},
            "issuer": {"url": mock.url, "introspect": True} | CLIENT,
            "limits": {"checks": 4},
        }
    )
    assert site.status(ALICE) == 200
    later(60)
    upstream.requests.clear()
    guesses = [f"{prefix}{n}" for n in range(4) for prefix in ("acme_", "opaque")]
    assert [site.status(guess) for guess in guesses] == [401] * 4 + [429] * 4
    assert len(upstream.requests) == len(mock.forms("/introspect")) == 2
    assert (site.status(ALICE), site.status(BOB)) == (200, 429)


def test_past_the_cap_the_oldest_unused_clients_and_waiting_consents_go(deploy):
    site = deploy(KEY_LOGIN | {"oauth": {"max_pending": 2}})
    granted = site.app()
    granted.sign_in(ALICE)
    apps = [granted, *(site.app() for _ in range(3))]
    pages = [app.authorize() for app in apps]
    assert [page.status_code for page in pages] == [200, 400, 200, 200]
    answers = [answer_consent(apps[n].http, pages[n], ALICE).status_code for n in (0, 2, 3)]
    assert answers == [400, 303, 303]


def test_wrong_expired_and_revoked_credentials_get_one_and_the_same_401(issuer, later):
    app, revoked_key = issuer.app(), issuer.new_key("gone")
    expired = app.sign_in(ALICE)
    later(3600)
    revoked = app.sign_in(ALICE)
    app.post("revoke", token=revoked["refresh_token"])
    issuer.revoke_key("gone")
    tokens = [expired["access_token"], revoked["access_token"], expired["refresh_token"]]
    answers = [issuer.ping(each) for each in (*tokens, revoked_key, "tsk_x", "tsz_x", "wrong")]
    [(status, _, challenge)] = {
        (answer.status_code, answer.text, answer.headers["www-authenticate"]) for answer in answers
    }
    assert status == 401 and 'error="invalid_token"' in challenge


def test_a_store_that_fails_gives_503_and_signs_nobody_out(store_url, run_sql, issuer, later):
    key, app = issuer.new_key(), issuer.app()
    tokens, code, page = app.sign_in(key), app.code(key), app.authorize()
    attempts = [
        lambda: issuer.ping(key),
        lambda: issuer.ping(tokens["access_token"]),
        lambda: app.refresh(tokens),
        lambda: app.redeem(code),
        lambda: app.post("revoke", token="unknown"),
        app.authorize,
        lambda: register(issuer),
        lambda: answer_consent(app.http, page, key),
        lambda: issuer.ping("tsk_wrong"),
    ]
    later(5)
    run_sql("ALTER TABLE transom_records RENAME TO away")
    for attempt in attempts:
        answer = attempt()
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "5")
    run_sql("ALTER TABLE away RENAME TO transom_records")
    assert [attempt().status_code for attempt in attempts] == [200] * 6 + [201, 303, 401]


def test_a_key_check_that_fails_gives_503_and_ends_no_grant(issuer, upstream, vendor, later):
    app = issuer.app()
    tokens = app.sign_in(ALICE)
    later(60)
    upstream.reply = Reply({}, 500)
    assert issuer.status(tokens["access_token"]) == 503
    assert error_of(app.refresh(tokens)) == (503, "temporarily_unavailable")
    upstream.reply = vendor
    assert (issuer.status(tokens["access_token"]), app.refresh(tokens).status_code) == (200, 200)


def test_sealed_and_silent(store_url, run_sql, issuer, deploy, tmp_path, capsys):
    """The search of the store and the log is `nothing_in_clear`, which follows every test."""
    new = "another secret, which is long enough too"
    app = issuer.app(token_endpoint_auth_method="client_secret_post")
    tokens = app.refresh(app.sign_in(ALICE)).json()
    app.authorize(), app.code(BOB)

    def reseal(*secrets):
        (tmp_path / "transom.toml").write_text(f"server.secret = {list(secrets)}")
        place = ["--config", str(tmp_path / "transom.toml"), "--store", store_url]
        return main(["secret", "reseal", *place]), capsys.readouterr().out

    def first_write(site):
        outcome = site.client(tokens["access_token"]).call("addNote", idempotencyKey="once")
        return not outcome.meta.get("idempotentReplay")

    assert first_write(issuer)
    with pytest.raises(SetupError, match="a secret that this server lacks"):
        asyncio.run(issuer.server.with_settings({"server": {"secret": new}}).start())
    assert reseal(new)[0] == 1
    status, printed = reseal(new, SECRET)
    assert status == 0 and "again: 0" not in printed
    assert reseal(new) == (0, "Records sealed again: 0. Unreadable: 0.\n")

    rotated = deploy(KEY_LOGIN, beside=issuer, server={"secret": new})
    assert not first_write(rotated)
    app.base = rotated.base
    assert app.refresh(tokens).status_code == 200
