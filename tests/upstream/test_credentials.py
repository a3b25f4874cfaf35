"""Whose credential goes to the API, and where it never shows."""

import asyncio
import base64
from urllib.parse import parse_qsl

import pytest

from support.recorder import Recorder, Reply
from support.sockets import eventually
from transom import Caller, Credential, SetupError

pytestmark = pytest.mark.anyio

ANN = Caller("key:ann", account="ann & co")


async def test_headers_and_query_go_with_every_call_and_name_the_caller(open_shop, upstream):
    settings = {
        "headers": {"Authorization": "Bearer ours", "X-Account": "{caller.account}"},
        "query": {"api key": "a&b=c/é", "for": "{caller.account}"},
    }
    await (await open_shop(upstream.url, upstream=settings)).call("listOrders", ANN, q="x y")
    [request] = upstream.requests
    assert request.headers["authorization"] == "Bearer ours"
    assert request.headers["x-account"] == "ann & co"
    assert request.query == [("q", "x y"), ("api key", "a&b=c/é"), ("for", "ann & co")]


@pytest.mark.parametrize("account", [None, "ann\r\nX-Admin: yes"])
async def test_a_missing_or_unsendable_account_sends_nothing(open_shop, upstream, account):
    shop = await open_shop(upstream.url, upstream={"headers": {"X-Account": "{caller.account}"}})
    assert (await shop.order("k", Caller("c", account))).problem["code"] == "forbidden"
    assert upstream.requests == []


async def test_configured_headers_win_but_the_body_keeps_its_type(open_shop, upstream):
    headers = {"accept": "application/vnd.shop+json", "user-agent": "us", "content-type": "a/b"}
    await (await open_shop(upstream.url, upstream={"headers": headers})).order()
    sent = upstream.requests[0].headers
    assert sent.get_all("accept") == ["application/vnd.shop+json"]
    assert sent.get_all("user-agent") == ["us"]
    assert sent.get_all("content-type") == ["application/json"]


async def test_a_configured_cookie_joins_those_of_the_arguments(open_shop, upstream):
    shop = await open_shop(upstream.url, upstream={"headers": {"Cookie": "session=s"}})
    await shop.call("listOrders", theme="dark")
    assert upstream.requests[0].headers.get_all("cookie") == ["session=s; theme=dark"]


async def test_a_callers_own_credential_replaces_the_services(open_shop, upstream, issuer):
    rejected = []
    own = Credential({"X-Key": "anns"}, frozenset({"x-version"}), lambda: rejected.append(1))
    ann = Caller("ann", credential=own)
    settings = {"headers": {"X-Admin": "ours", "X-Version": "2"}, "query": {"key": "ours"}}
    settings["service_only"] = ["X-Admin"]
    shop = await open_shop(upstream.url, upstream=settings | oauth(issuer))
    await shop.call("listOrders", ann)
    [request] = upstream.requests
    assert (request.headers["x-key"], request.headers["x-version"]) == ("anns", "2")
    assert "ours" not in str(request.headers) + request.raw_query
    assert (issuer.requests, rejected) == ([], [])
    upstream.reply = Reply(status=401)
    await shop.call("listOrders", ann)
    assert rejected == [1]


@pytest.mark.parametrize("status", [200, 302, 400])
async def test_a_key_in_the_query_is_masked_where_the_api_repeats_it(open_shop, upstream, status):
    def repeat(request):
        url = f"https://shop.example{request.path}?{request.raw_query}"
        return Reply({"self": url}, status, {"Location": url})

    upstream.reply = repeat
    shop = await open_shop(upstream.url, upstream={"query": {"key": "sesame/0123456789"}})
    shown = str((await shop.call("getOrder", id="1")).result)
    assert "key=hidden-by-transom" in shown
    assert "sesame" not in shown


async def test_a_token_that_an_error_quotes_is_masked(open_shop, upstream):
    upstream.reply = Reply({"error": "sk_0123456789 is not for version 2030-01-01"}, 401)
    headers = {"Authorization": "Bearer sk_0123456789", "Version": "2030-01-01"}
    shop = await open_shop(upstream.url, upstream={"headers": headers})
    problem = (await shop.call("listOrders")).problem
    assert problem["upstream"] == {"error": "hidden-by-transom is not for version 2030-01-01"}


async def test_a_password_in_the_upstreams_url_is_refused(open_shop):
    with pytest.raises(SetupError, match="Authorization header") as refusal:
        await open_shop("http://ann:sesame@127.0.0.1")
    assert "sesame" not in str(refusal.value)


@pytest.fixture
def issuer():
    """Gives out token-0001, token-0002 and so on, each for `life` seconds."""

    def grant(_):
        return Reply(
            {"access_token": f"token-{len(server.requests):04}", "expires_in": server.life}
        )

    with Recorder(grant) as server:
        server.life = "3600"
        yield server


def oauth(issuer, **more):
    client = {"client_id": "our id", "client_secret": "se:cret"}
    return {"oauth": {"token_url": f"{issuer.url}/token", **client, **more}}


def bearers(upstream):
    return [request.headers["authorization"][7:] for request in upstream.requests]


async def test_concurrent_calls_share_one_access_token(open_shop, upstream, issuer):
    shop = await open_shop(upstream.url, upstream=oauth(issuer, scope="orders all"))
    await asyncio.gather(*(shop.call("listOrders") for _ in range(20)))
    await shop.order()
    assert bearers(upstream) == ["token-0001"] * 21
    [asked] = issuer.requests
    form = dict(parse_qsl(asked.body.decode()))
    assert form == {"grant_type": "client_credentials", "scope": "orders all"}
    assert base64.b64decode(asked.headers["authorization"][6:]) == b"our+id:se%3Acret"


async def test_the_client_secret_can_go_in_the_form(open_shop, upstream, issuer):
    settings = oauth(issuer, auth_method="client_secret_post", audience="shop")
    await (await open_shop(upstream.url, upstream=settings)).call("listOrders")
    [asked] = issuer.requests
    assert asked.headers["authorization"] is None
    assert dict(parse_qsl(asked.body.decode())) == {
        "grant_type": "client_credentials",
        "audience": "shop",
        "client_id": "our id",
        "client_secret": "se:cret",
    }


async def test_a_token_is_renewed_when_its_time_runs_out(open_shop, upstream, issuer):
    issuer.life = 0.2
    shop = await open_shop(upstream.url, upstream=oauth(issuer))

    async def renewed():
        assert (await shop.call("listOrders")).data == {}
        return bearers(upstream)[-1] == "token-0002"

    await eventually(renewed)


async def test_a_revoked_token_is_replaced_once(open_shop, upstream, issuer):
    shop = await open_shop(upstream.url, upstream=oauth(issuer))
    await shop.order()
    upstream.reply = lambda _: Reply(status=401 if bearers(upstream)[-1] == "token-0001" else 201)
    assert (await shop.order("second")).data == {}
    upstream.reply = lambda _: Reply({"bad": bearers(upstream)[-1]}, 401)
    problem = (await shop.order("third")).problem
    assert (problem["status"], problem["upstream"]) == (401, {"bad": "hidden-by-transom"})
    assert [token[-1] for token in bearers(upstream)] == ["1", "1", "2", "2", "3"]


@pytest.mark.parametrize(
    "reply",
    [
        Reply({"error": "se:cret is wrong"}, 401),
        Reply(b"<html>"),
        Reply({"access_token": "two\nlines"}),
        Reply(status=307, headers={"Location": "/elsewhere"}),
    ],
)
async def test_with_no_token_nothing_is_sent_and_the_key_stays_free(
    open_shop, upstream, issuer, reply, caplog
):
    grant, issuer.reply = issuer.reply, reply
    shop = await open_shop(upstream.url, upstream=oauth(issuer))
    problem = (await shop.order("k")).problem
    assert problem["code"] == "upstream_unreachable"
    assert "[upstream] oauth gave no token" in problem["detail"]
    assert "se:cret" not in str(problem) + caplog.text
    assert (len(issuer.requests), upstream.requests) == (1, [])
    issuer.reply = grant
    assert (await shop.order("k")).data == {}
