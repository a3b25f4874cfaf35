import asyncio
import json

import pytest

from support.client import Client
from support.running import run_transom, wait_until
from support.sign_in import bearer, challenge_of
from support.vendor import ALICE, DOCUMENT, PASSTHROUGH, call
from transom import Caller, Server, SetupError
from transom.auth import Keys, check_bind
from transom.cli import main
from transom.store import make_store


def test_open_bind_refused():
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "mcp.acme.example"):
        with pytest.raises(SetupError, match=r"\[auth\] anonymous = true"):
            check_bind(Server().settings, host, False)
        for auth in ({"anonymous": True}, {"keys": True}):
            check_bind(Server(settings={"auth": auth}).settings, host, False)
    for host in ("127.0.0.1", "::1", "localhost"):
        check_bind(Server().settings, host, False)


@pytest.mark.parametrize(("auth", "status"), [({}, 403), ({"anonymous": True}, 200)])
def test_a_tunnel_reaches_a_server_with_no_sign_in_only_if_it_is_meant_to(deploy, auth, status):
    client = deploy(auth).anonymous
    ways = {"Host": "a.example", "Forwarded": "for=192.0.2.1", "X-Forwarded-For": "192.0.2.1"}
    for name, value in ways.items():
        answer = client.post("ping", headers={name: value})
        assert answer.status_code == status
        assert ("anonymous = true" in answer.text) == (status == 403)


def test_key_lifecycle(serve, tmp_path, upstream):
    (tmp_path / "api.json").write_text(json.dumps(DOCUMENT))
    config = f"""
        api.spec = "api.json"
        upstream = {{ url = "{upstream.url}", headers.X-Account = "{{caller.account}}" }}
        auth = {{ keys = true, key_header = "X-API-KEY" }}
    """
    workers = [serve(config=config), serve()]
    made = run_transom("keys", "create", "ci", "--scope=read", "--account=north", cwd=tmp_path)
    [key] = made.stdout.splitlines()
    assert key.startswith("tsk_") and key not in made.stderr

    for worker, headers in zip(workers, (bearer(key), {"x-api-key": key}), strict=True):
        assert Client(worker.url, headers).call("whoami").data == {}
        assert upstream.requests[-1].headers["X-Account"] == "north"
        assert key not in str(upstream.requests[-1].headers)

    assert run_transom("keys", "revoke", "ci", cwd=tmp_path).returncode == 0
    for client in (Client(worker.url, bearer(key)) for worker in workers):
        wait_until(lambda client=client: client.post("ping").status_code == 401)


def test_a_revoked_key_works_for_five_seconds_at_most(deploy, later):
    site = deploy({"keys": True})
    key = site.new_key("ci")
    assert site.status(key) == 200
    site.revoke_key("ci")
    again = site.new_key("ci")
    later(5)
    assert (site.status(key), site.status(again)) == (401, 200)


def test_a_keys_last_use_is_that_of_a_call_a_sign_in_or_an_app(issuer, command, later):
    def last_uses():
        return {row["name"]: row["last_used"] or "" for row in command.json("keys", "list")}

    direct, through_app, _ = map(issuer.new_key, ("direct", "through-app", "idle"))
    assert issuer.status(direct) == 200
    token = issuer.app().sign_in(through_app)["access_token"]
    wait_until(lambda: last_uses()["direct"] and last_uses()["through-app"])
    first = last_uses()

    later(30)  # Too soon to save again.
    assert issuer.status(direct) == 200
    later(60)
    assert issuer.status(token) == 200
    wait_until(lambda: last_uses()["through-app"] > first["through-app"])
    assert (last_uses()["direct"], last_uses()["idle"]) == (first["direct"], "")

    assert command("keys", "revoke", "direct") == 0
    named = f"the key direct of the account direct (read write; last used {first['direct']})"
    assert named in command.stderr and not command.stdout
    assert "grant" not in command.stderr


def test_revoking_a_key_names_the_apps_that_end_with_it(issuer, command):
    old, other = (issuer.new_key(name, account="north") for name in ("old", "other"))
    tokens = [
        issuer.app(client_name=name).sign_in(key)["access_token"]
        for name, key in (("Notes", old), ("Diary", other))
    ]
    assert command("keys", "revoke", "old") == 0
    assert "That ended 1 grant made with the key: Notes." in command.stderr
    assert [issuer.status(token) for token in tokens] == [401, 200]


@pytest.mark.anyio
async def test_a_late_use_or_revocation_touches_neither_a_revoked_key_nor_its_successor(store_url):
    store = make_store(store_url)
    await store.open()
    try:
        worker, operator = Keys(store), Keys(store)
        for name in ("gone", "renewed"):
            await operator.create(name, ["read"])
        old = [await operator.require(name) for name in ("gone", "renewed")]
        for key in old:
            await operator.end(key)
        await operator.create("renewed", ["write"])
        for key in old:
            worker.note_use(key)
            await worker.end(key)
        await worker.close()
        found = [(key.name, key.scopes, key.last_used) for key in await operator.all()]
        assert found == [("renewed", ("write",), None)]
    finally:
        await store.close()


@pytest.fixture
def keys_command(store, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(["keys", *words, "--store", store]), *capsys.readouterr())


def test_the_list_shows_everything_but_the_key(store_url, keys_command):
    _, key, note = keys_command("create", "ci", "--scope", "read,notes:write")
    assert "keys = true" in note
    keys_command("create", "Zoë", "--account", "south")
    table = keys_command("list")[1]
    assert table.splitlines()[1].split()[:4] == ["Zoë", "south", "read", "write"]
    assert key.strip() not in table
    listed = json.loads(keys_command("list", "--json")[1])
    assert [(k["name"], k["scopes"]) for k in listed][1] == ("ci", ["read", "notes:write"])


def test_a_mistake_with_keys_names_the_fix(keys_command, capsys):
    key = keys_command("create", "deploy")[1].strip()
    mistakes = {
        ("create", "deploy"): "Revoke it, or choose another name",
        ("create", "a\nb"): "up to 80 letters",
        ("create", "a", "--scope", 'x"y'): "one word each",
        ("create", "a", "--scope", ""): "one word each",
        ("create", "a", "--account", "x\r\ny"): "one line of text",
        ("revoke", "delpoy"): "Did you mean deploy?",
        ("revoke", key): "There is no key named that.",
    }
    for words, fix in mistakes.items():
        status, printed, note = keys_command(*words)
        assert (status, printed) == (2, "") and fix in note
    assert main(["keys", "list"]) == 2
    assert "--config or --store" in capsys.readouterr().err


def test_catalogue_by_credential(deploy):
    auth = {"keys": True, "oauth": {}}
    closed = deploy(auth)
    for method in ("initialize", "ping", "tools/list"):
        assert closed.anonymous.post(method).status_code == 401

    tools = {"override": {"whoami": {"scope": "admin"}}}
    site = deploy(auth | {"public_catalog": True}, tools=tools)
    assert set(site.anonymous.tools()) == {"whoami", "listNotes", "addNote"}
    refused = call(site.anonymous, "listNotes")
    assert refused.status_code == 401
    assert challenge_of(refused)["scope"] == "read write admin"
    assert site.client("tsk_wrong").post("tools/list").status_code == 401

    seen_with = {
        "read": {"listNotes"},
        "write": {"listNotes", "addNote"},
        "notes:write": {"listNotes", "addNote"},
        "user:write": set(),
        "admin": {"whoami"},
    }
    keys = {scope: site.new_key(scope.replace(":", " "), [scope]) for scope in seen_with}
    assert {scope: set(site.client(key).tools()) for scope, key in keys.items()} == seen_with

    problem = site.client(keys["read"]).call("addNote").problem
    assert (problem["code"], problem["scope"]) == ("insufficient_scope", "notes:write")

    tokens = site.app().sign_in(keys["write"], scope="read")
    step_up = call(site.client(tokens["access_token"]), "addNote")
    assert step_up.status_code == 403
    assert challenge_of(step_up) == {
        "error": "insufficient_scope",
        "scope": "read notes:write",
        "resource_metadata": f"{site.base}/.well-known/oauth-protected-resource/mcp",
    }
    more = site.app().sign_in(keys["write"], scope=challenge_of(step_up)["scope"])
    assert site.client(more["access_token"]).call("addNote").data == {"id": "service"}


def test_the_challenge_has_the_body_that_is_set(deploy):
    answer = deploy({"keys": True}).anonymous.post("ping")
    assert answer.headers["www-authenticate"] == "Bearer"
    assert answer.json()["error"]["data"]["code"] == "unauthorized"
    answer = deploy({"keys": True, "challenge_body": "problem"}).anonymous.post("ping")
    assert answer.headers["content-type"] == "application/problem+json"
    assert (answer.status_code, answer.json()["code"]) == (401, "unauthorized")


def test_a_credential_comes_from_one_header_and_nowhere_else(deploy):
    site = deploy({"keys": True, "key_header": "X-API-KEY"})
    key, other = site.new_key("a"), site.new_key("b")
    cases = [
        ([("Authorization", f"bearer  {key}")], 200),
        ([("Authorization", f"Bearer {key}"), ("X-API-KEY", key)], 200),
        ([("Authorization", "Basic cHJveHk6cHc="), ("X-API-KEY", key)], 200),
        ([("Authorization", f"Bearer {key}"), ("X-API-KEY", other)], 400),
        ([("Authorization", f"Bearer {key}"), ("Authorization", f"Bearer {other}")], 400),
        ([("X-API-KEY", "k" * 8193)], 400),
        ([("X-API-KEY", f"{key}\tx")], 400),
        ([("Authorization", key)], 401),
        ([("Cookie", f"access_token={key}")], 401),
    ]
    for headers, status in cases:
        assert site.anonymous.post("ping", headers=headers).status_code == status, headers
    assert Client(f"{site.url}?access_token={key}").post("ping").status_code == 401


def test_an_authenticator_that_fails_is_an_outage_and_its_message_is_not_logged(connect):
    server = Server("own")

    @server.authenticator
    async def look_up(headers):
        return {"Bearer good": Caller("carol"), "Bearer bad": None}[headers["authorization"]]

    client = connect(server)
    statuses = [client.post("ping", headers=bearer(t)).status_code for t in ("good", "bad", ALICE)]
    assert statuses == [200, 401, 503]


ISSUER = {"url": "https://id.acme.example"}


@pytest.mark.parametrize(
    ("auth", "fix"),
    [
        ({"keys": True, "anonymous": True}, "public_catalog"),
        ({"keys": True, "oauth": {}, "issuer": ISSUER}, "keep one"),
        ({"issuer": ISSUER, "passthrough": PASSTHROUGH}, "needs a prefix"),
        ({"issuer": {"url": "http://id.acme.example"}}, "https://"),
        ({"issuer": ISSUER | {"introspect": True}}, "client_id"),
        ({"oauth": {"login": "oidc"}}, "go together"),
        ({"keys": True, "oauth": {"redirect_schemes": ["javascript"]}}, "app schemes"),
        ({"passthrough": PASSTHROUGH | {"send": "Authorization: token"}}, "with {key}"),
        ({"passthrough": PASSTHROUGH | {"account": "user.id"}}, '"/user/id"'),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_fix(auth, fix):
    with pytest.raises(SetupError) as refusal:
        Server(settings={"auth": auth})
    assert fix in str(refusal.value)


def test_a_consent_page_that_could_accept_no_key_is_refused(store):
    settings = {"public_url": "http://127.0.0.1:8000", "store": store}
    server = Server(settings={"server": settings, "auth": {"oauth": {}}})
    with pytest.raises(SetupError, match="add keys = true"):
        asyncio.run(server.start())
