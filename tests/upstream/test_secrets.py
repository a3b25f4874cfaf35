"""An API repeats each kind of credential, plain and encoded, and none gets any further."""

import html
import json
import logging
import random
import string
from base64 import b64encode, urlsafe_b64decode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import pytest

from support.orders import DOCUMENT
from support.recorder import Recorder, Reply
from transom import Caller, Context, Credential, Form, Image, Problem, Server, testing
from transom.answers.cursors import Cursors

pytestmark = pytest.mark.anyio


def basic(pair):
    return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}


def oauth(issuer, secret="not-the-secret"):
    return {"oauth": {"token_url": issuer.url, "client_id": "us", "client_secret": secret}}


# From a secret and an issuer whose token it is, to `[upstream]` and the caller's own headers.
KINDS = {
    "bearer": lambda s, _: ({"headers": {"Authorization": f"Bearer {s}"}}, None),
    "parameters": lambda s, _: ({"headers": {"Authorization": f'Token token="{s}", v=2'}}, None),
    "key header": lambda s, _: ({"headers": {"X-Api-Key": s}}, None),
    "templated": lambda s, _: ({"headers": {"X-Api-Key": s + "{caller.id}"}}, None),
    "password": lambda s, _: ({"headers": basic(f"ann:{s}")}, None),
    "key as user": lambda s, _: ({"headers": basic(f"{s}:")}, None),
    "cookie": lambda s, _: ({"headers": {"Cookie": f"theme=dark; acme={s}; lang=en"}}, None),
    "query": lambda s, _: ({"query": {"api_key": s}}, None),
    "access token": lambda _, issuer: (oauth(issuer), None),
    "client secret": lambda s, issuer: (oauth(issuer, s), None),
    "caller's key": lambda s, _: ({}, {"X-Acme": s}),
    "caller's token": lambda s, _: ({}, {"Authorization": f"Bearer {s}", "X-Tenant": "a"}),
}
ENCODINGS = [
    str,
    quote,
    quote_plus,
    lambda s: quote(quote(s, safe=""), safe=""),
    lambda s: "".join(f"%{ord(c):02x}" for c in s),
    lambda s: "".join(f"\\u{ord(c):04X}" for c in s),
    lambda s: s.replace("/", "\\/").replace("&", "\\u0026"),
    html.escape,
    lambda s: "".join(c if c.isalnum() else f"&#x{ord(c):x};" for c in s),
    lambda s: b64encode(s.encode()).decode(),
    lambda s: b64encode(f"user:{s}!".encode()).decode(),
    lambda s: urlsafe_b64encode(f"?{s}".encode()).decode(),
]


def replies(said):
    """Answers that hold `said` wherever an answer can, and the word "marker" beside it."""
    body = f'{{"ok":true,"{said}":"marker {said}"}}'.encode()
    as_json, link = {"Content-Type": "application/json"}, f"/orders?page=2&marker=1&k={said}"
    yield Reply(body, 200, as_json | {"ETag": f'"{said}"', "Operation-Location": link})
    yield Reply(body, 401, as_json)
    yield Reply(body.replace(b"true", b"false"), 200, as_json)
    yield Reply(body.decode().encode("utf-16"), 200, as_json)
    yield Reply(f"marker {'x' * 990}{said}".encode(), 500, {"Content-Type": "text/plain"})
    yield Reply(
        f"marker {'x' * 1500}{said}{'x' * 900}".encode(), 200, {"Content-Type": "text/html"}
    )
    yield Reply(b"", 302, {"Location": f"https://elsewhere.invalid{link}"})
    yield Reply(["marker"], 200, {"Link": f'<{link}>; rel="next"'})
    yield Reply(f'{{"items":["marker"],"next":"{link}"}}'.encode(), 200, as_json)


def fragments(*texts):
    """Any twelve characters in a row count as a leak, so that a cut secret is found too."""
    return {text[at : at + 12] for text in texts for at in range(8, len(text) - 15)}


def server_of(url, settings):
    failing = {"error_when": {"pointer": "/ok", "equals": False}}
    limits = {"result_bytes": 2048, "rate": "9999/minute"}
    server = Server(settings={"upstream": {"url": url} | failing | settings, "limits": limits})
    server.add_openapi(DOCUMENT)
    return server


@pytest.mark.parametrize("kind", KINDS)
async def test_no_credential_reaches_a_caller_a_tool_a_cursor_or_the_log(
    kind, upstream, caplog, monkeypatch
):
    seeded = random.Random(kind)
    secret = "".join(seeded.choices(string.ascii_letters + string.digits * 2 + "/+=&-_.~<", k=40))
    seen, issue = [], Cursors.issue
    monkeypatch.setattr(Cursors, "issue", lambda *args: seen.append(args[2:]) or issue(*args))
    caplog.set_level(logging.DEBUG, "transom")
    with Recorder(Reply({"access_token": secret})) as issuer:
        settings, own = KINDS[kind](secret, issuer)
        server = server_of(upstream.url, settings)

        @server.tool(effect="read")
        async def nested(context: Context):
            try:
                seen.append(await context.call("listOrders", {}))
            except Problem as problem:
                seen.append(problem.as_json())

        async with testing.AsyncClient(server) as client:
            ann = client.signed_in(Caller("ann", credential=own and Credential(own)))
            for encode in ENCODINGS:
                for upstream.reply in replies(said := encode(secret)):
                    seen.clear()
                    call = {"name": "listOrders", "arguments": {}}
                    if seeded.random() < 0.3 and upstream.reply.status != 302:
                        call = {"name": "createOrder", "arguments": {"body": {"sku": "A1"}}}
                    result = await ann.request("tools/call", **call)
                    assert "marker" in str(result)
                    await ann.call("nested")
                    shown = f"{result} {seen} {caplog.text}"
                    assert not [part for part in fragments(secret, said) if part in shown]


async def test_a_file_does_not_carry_a_credential(open_shop, upstream):
    upstream.reply = Reply(b"\x89PNG\0sesame-0123456789\0", headers={"Content-Type": "image/png"})
    shop = await open_shop(upstream.url, upstream={"headers": {"X-Key": "sesame-0123456789"}})
    image = (await shop.call("listOrders")).result["content"][1]
    assert urlsafe_b64decode(image["data"]) == b"\x89PNG\0hidden-by-transom\0"


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({"query": {"k": "sesame/0123456789"}}, [("page", "2"), ("k", "sesame/0123456789")]),
        ({"headers": {"X-Key": "sesame/0123456789"}}, [("page", "2")]),
    ],
)
async def test_a_link_that_held_the_credential_still_leads_on(open_shop, upstream, settings, sent):
    upstream.reply = Reply(
        [1], headers={"Link": '</orders?k=sesame%2F0123456789&page=2>; rel="next"'}
    )
    shop = await open_shop(upstream.url, upstream=settings)
    cursor = (await shop.call("listOrders")).pagination["nextCursor"]
    await shop.call("listOrders", pageCursor=cursor)
    assert upstream.requests[1].query == sent


async def test_what_is_configured_but_is_no_secret_stays_in_the_data(open_shop, upstream):
    data = ["2030-01-01", "acme-north", "johnsmith", "en_GB.UTF-8", "administrator", "password"]
    headers = {"X-Project-Key": "acme-north", "X-Author": "johnsmith", "Cookie": "lang=en_GB.UTF-8"}
    settings = {"query": {"version": data[0]}, "headers": headers | basic("administrator:password")}
    upstream.reply = Reply(data)
    shop = await open_shop(upstream.url, upstream=settings)
    assert (await shop.call("listOrders")).data == data
    own = Credential(
        {"Authorization": "Bearer anns-own-key", "X-Tenant": "acme-north"}, frozenset(headers)
    )
    assert (await shop.call("listOrders", Caller("ann", credential=own))).data == data


async def test_a_function_cannot_pass_a_credential_on_by_mistake(upstream, caplog):
    server = server_of(upstream.url, {"headers": {"X-Key": "the-services-key"}})

    @server.tool(effect="read")
    async def careless(how: str, context: Context):
        said = f"the-services-key {context.caller.credential.headers['X-Key']}"
        if how == "problem":
            raise Problem("conflict", said, words=[said])
        if how == "error":
            raise RuntimeError(said)
        return Image(said.encode(), "image/png") if how == "image" else {"said": said}

    async with testing.AsyncClient(server) as client:
        ann = client.signed_in(Caller("ann", credential=Credential({"X-Key": "anns-own-key"})))
        data, problem, image, _ = [
            await ann.request("tools/call", name="careless", arguments={"how": how})
            for how in ("data", "problem", "image", "error")
        ]
    assert data["structuredContent"]["data"] == {"said": "hidden-by-transom hidden-by-transom"}
    assert json.loads(problem["content"][0]["text"])["words"] == [
        "hidden-by-transom hidden-by-transom"
    ]
    assert urlsafe_b64decode(image["content"][-1]["data"]) == b"hidden-by-transom hidden-by-transom"
    assert "RuntimeError: hidden-by-transom hidden-by-transom" in caplog.text


async def test_one_api_cannot_show_anothers_credential(upstream):
    upstream.reply = Reply({"keys": ["the-other-apis-key"]})
    server = Server()
    server.add_openapi(DOCUMENT, upstream=upstream.url)
    other = DOCUMENT | {"paths": {}}
    server.add_openapi(
        other, upstream="http://127.0.0.1:9", headers={"X-Key": "the-other-apis-key"}
    )
    async with testing.AsyncClient(server) as client:
        assert (await client.call("listOrders")).data == {"keys": ["hidden-by-transom"]}


def test_no_credential_leaves_by_progress_logs_resources_or_prompts(connect, caplog):
    key = "sk_live_0123456789abcdef"
    tables = {"upstream": {"headers": {"X-Api-Key": key}}, "server": {"store": ":memory:"}}
    server = Server(settings=tables)

    @server.tool()
    async def tell(context: Context) -> None:
        await context.progress(1, 2, f"using {key}")
        await context.log({"using": [key], key: "as a name"})

    @server.resource("acme://{kind}")
    def read(kind: str) -> str:
        if kind == "text":
            return f"using {key}"
        raise Problem(kind, f"using {key}") if kind != "bug" else RuntimeError(f"using {key}")

    @server.prompt()
    def ask() -> str:
        return f"using {key}"

    with testing.Client(server) as client:
        told = client.call("tell")
    post = connect(server).post
    kinds = ("text", "not_found", "forbidden")
    seen = [post("resources/read", {"uri": f"acme://{kind}"}).text for kind in kinds]
    seen += [post("prompts/get", {"name": "ask"}).text, repr(told.progress), repr(told.logs)]
    post("resources/read", {"uri": "acme://bug"})

    assert all("hidden-by-transom" in text and key not in text for text in [*seen, caplog.text])


def test_no_credential_leaves_in_a_question():
    key, questions = "sk_live_0123456789abcdef", []
    server = Server(settings={"upstream": {"headers": {"X-Api-Key": key}}})

    @server.tool()
    def check(context: Context) -> bool:
        return context.ask(Form(f"Use {key}?", bool))

    with testing.Client(server, person=lambda text: questions.append(text) or True) as client:
        assert client.call("check").data is True
    assert questions == ["Use hidden-by-transom?"]


@pytest.mark.parametrize("key", ["s3cr3t", "481516"])
@pytest.mark.parametrize("kind", ["bearer", "key header", "query"])
async def test_a_short_credential_is_hidden_as_a_whole_value_alone(open_shop, upstream, kind, key):
    whole = int(key) if key.isdigit() else key
    others = {key: f"part of a{key}b", "more": f"{key}0"}
    upstream.reply = Reply({"echo": whole, "list": [key], **others})
    shop = await open_shop(upstream.url, upstream=KINDS[kind](key, None)[0])
    hidden = {"echo": "hidden-by-transom", "list": ["hidden-by-transom"]}
    assert (await shop.call("listOrders")).data == hidden | others
