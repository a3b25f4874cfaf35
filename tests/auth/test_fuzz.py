"""Seeded mutations of good requests, sent to the app with no HTTP parser to shield it."""

import asyncio
import json
import random
from base64 import urlsafe_b64encode
from collections import Counter
from urllib.parse import quote_from_bytes

import httpx
import pytest

from support.issuers import CLIENT, Signer
from support.recorder import Reply
from support.sign_in import CALLBACK, form_token, query_of
from support.vendor import ALICE, PASSTHROUGH

ROUNDS = 200
LIMITS = dict.fromkeys(
    ("registrations", "authorizations", "failures", "checks", "refreshes"), 10**6
)
# No piece makes an https URL, and fetching is off besides.
PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"%&'+,./:;<=>?@[\\]{}\x7f\x80\xa0\xff"),
    *(b"%00", b"%ff", b"%ed%a0%80", b"\xed\xa0\x80", "é\u202e𝄞".encode(), b"\\ud800", b", "),
    *(b"tsk_", b"tsa_", b"Bearer ", b"Basic ", b"http://[", b"//", b"null", b"9" * 5000),
]
VALUES = [None, True, 0, -1, 1e308, 10**40, "", "x", "\ud800", "\0", [], [[]], [None], {}, {"a": 1}]


def mutated(rng, value):
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(value))
        end = rng.choice([start, start + 1, len(value)])
        value = value[:start] + rng.choice([*PIECES, b"", rng.randbytes(4)]) + value[end:]
    return value


def mutated_form(rng, form):
    pairs = [(name.encode(), value.encode()) for name, value in form.items()]
    name, value = pairs.pop(rng.randrange(len(pairs)))
    changed = (name, mutated(rng, value))
    pairs += rng.choice([[], [changed], [changed], [changed], [changed, (name, value)]])
    encoded = b"&".join(name + b"=" + quote_from_bytes(value).encode() for name, value in pairs)
    return mutated(rng, encoded) if rng.random() < 0.2 else encoded


def mutated_json(rng, document):
    changed = json.dumps(document | {rng.choice([*document]): rng.choice(VALUES)}).encode()
    return mutated(rng, changed) if rng.random() < 0.3 else changed


def statuses(site, requests):
    """Sends `(method, path, query, headers, body)` each, to a copy of the site's server."""

    async def send(app, method, path, query, headers, body):
        async def raw(scope, receive, respond):
            pairs = [(name.encode(), value) for name, value in headers.items()]
            await app(scope | {"query_string": query, "headers": pairs}, receive, respond)

        request = httpx.Request(method, site.base + path, content=body)
        async with asyncio.timeout(30):
            answer = await httpx.ASGITransport(raw).handle_async_request(request)
        assert answer.headers.get("location", CALLBACK).startswith((CALLBACK, "/oauth/consent?")), (
            body
        )
        assert answer.status_code < 500, (path, query, headers, body)
        return answer.status_code

    async def run():
        server = site.server.with_settings({})
        async with server.lifespan():
            return Counter([await send(server.app, *request) for request in requests])

    return asyncio.run(run())


@pytest.fixture
def site(deploy):
    auth = {"keys": True, "passthrough": PASSTHROUGH, "oauth": {"cimd": False}}
    return deploy(auth | {"key_header": "X-Key", "limits": LIMITS})


def test_no_form_breaks_an_oauth_endpoint(site):
    rng, app = random.Random(5), site.app(token_endpoint_auth_method="client_secret_post")
    tokens, code = app.sign_in(ALICE), app.code(ALICE)
    own = {"client_id": app.id, "client_secret": app.registration["client_secret"]}
    redeem = {"code": code, "code_verifier": app.verifier, "redirect_uri": CALLBACK}
    forms = [
        ("token", own | redeem | {"grant_type": "authorization_code", "resource": site.url}),
        ("token", own | tokens | {"grant_type": "refresh_token", "expires_in": "1"}),
        ("token", {"grant_type": "refresh_token", "client_assertion": Signer().sign({"sub": "x"})}),
        ("revoke", own | {"token": tokens["access_token"]}),
    ]
    usual = {
        "content-type": b"application/x-www-form-urlencoded",
        "cookie": f"transom-consent={app.http.cookies['transom-consent']}".encode(),
        "origin": site.base.encode(),
    }
    basic = b"Basic " + urlsafe_b64encode(":".join(own.values()).encode())

    def headers():
        name, value = rng.choice([*usual.items(), ("authorization", basic)])
        return usual | {name: mutated(rng, value)} if rng.random() < 0.2 else usual

    def requests():
        query = app.parameters(scope="read", resource=site.url)
        for turn in range(ROUNDS):
            if turn % 3 == 0:  # A form that is answered is used up.
                consent = {"request": form_token(app.authorize()), "key": ALICE}
            yield "GET", "/oauth/authorize", mutated_form(rng, query), headers(), b""
            yield "POST", "/oauth/register", b"", {}, mutated_json(rng, app.registration)
            for name, form in rng.sample(forms, 2):
                yield "POST", f"/oauth/{name}", b"", headers(), mutated_form(rng, form)
            form = consent | {"scope": "read", "decision": "allow"}
            yield "POST", "/oauth/consent", b"", headers(), mutated_form(rng, form)

    seen = statuses(site, requests())
    assert {200, 201, 303, 400, 401} <= set(seen) <= {200, 201, 303, 400, 401, 403, 413}


def test_no_query_breaks_the_callback(deploy, mock):
    rng, oidc = random.Random(6), {"url": mock.url} | CLIENT
    site = deploy({"oauth": {"login": "oidc", "oidc": oidc, "cimd": False}, "limits": LIMITS})
    mock.answers["/token"] = Reply({"error": "invalid_grant"}, 400)
    app, requests = site.app(), []
    for _ in range(40):
        leaving = app.consent()
        form = {"code": "c", "iss": mock.url, "state": query_of(leaving)["state"]}
        query = mutated_form(rng, form | rng.choice([{}, {"error": "access_denied"}]))
        cookie = leaving.headers["set-cookie"].partition(";")[0].encode()
        requests.append(("GET", "/oauth/callback", query, {"cookie": cookie}, b""))
    assert set(statuses(site, requests)) == {303, 400}


def pings(header_sets):
    body = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
    usual = {"content-type": b"application/json"}
    return [("POST", "/mcp", b"", usual | headers, body) for headers in header_sets]


def test_no_credential_header_breaks_the_gate_or_passes_it(site):
    rng = random.Random(7)
    good = [each.encode() for each in (site.new_key(), site.app().sign_in(ALICE)["access_token"])]
    good.append(ALICE.encode())

    def spoilt():
        value = rng.choice(good)
        return mutated(rng, value[:20]) + b"x" + value[21:-1]

    def headers():
        choices = [("authorization", b"Bearer " + spoilt()), ("x-key", spoilt())]
        choices.append(("authorization", mutated(rng, b"Bearer ") + spoilt()))
        return dict(rng.sample(choices, rng.randint(1, 2)))

    assert set(statuses(site, pings(headers() for _ in range(2 * ROUNDS)))) == {400, 401}


def test_no_jwt_breaks_the_gate(deploy, mock):
    rng, site = random.Random(8), deploy({"issuer": {"url": mock.url}, "limits": LIMITS})
    mock.signers += [Signer("EdDSA"), Signer("RS256")]
    signer = mock.signers[0]
    claims = {"iss": mock.url, "aud": site.url, "sub": "carol", "exp": 2**33, "nbf": 1, "iat": 1}
    claims |= {"scope": "read", "scp": ["read"], "client_id": "app", "azp": "app", "jti": "1"}

    def token():
        if rng.random() < 0.5:
            return signer.sign(claims | {rng.choice([*claims]): rng.choice(VALUES)}).encode()
        header = {"alg": rng.choice(["ES256", "RS256", "EdDSA"]), "typ": "JWT"}
        header |= rng.choice([{}, {"kid": signer.kid}, {"crit": ["b64"], "b64": False}])
        forged = urlsafe_b64encode(mutated_json(rng, header)).rstrip(b"=")
        return forged + b"." + signer.sign(claims).encode().partition(b".")[2]

    requests = pings({"authorization": b"Bearer " + token()} for _ in range(2 * ROUNDS))
    assert set(statuses(site, requests)) == {200, 401}
