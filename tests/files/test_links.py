import asyncio
import json
import random
import time

import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Mount, Route

from support.client import Client
from support.recorder import Reply
from support.running import free_port, hosted, run_transom, wait_until
from support.stores import SECRET
from support.vendor import HostedServer
from transom import Image, Problem, SetupError, testing
from transom.cli import main
from transom.demo import DOCUMENT, files

LARGE = random.Random(1).randbytes(2_500_000)
KEY = "service-key-0123456789"


def file(content, media_type="application/zip", **headers):
    return Reply(content, headers={"Content-Type": media_type, **headers})


def test_links_off_offers_no_link_and_renames_the_same_parameter(make, connect, upstream):
    off, on = connect(make(files={"links": False})), connect(make())
    off.call("getCheckout", query_returnLink="a")
    on.call("getCheckout", query_returnLink="b")

    assert [request.raw_query for request in upstream.requests] == ["returnLink=a", "returnLink=b"]
    assert "upload" not in json.dumps(off.tools())
    assert off.call("getFile", returnLink=True).problem["code"] == "invalid_arguments"
    offered = {
        name
        for name, tool in on.tools().items()
        if "returnLink" in tool["inputSchema"]["properties"]
    }
    assert offered == {"getFile", "listRows", "getCheckout"}
    assert on.call("render", returnLink=True).problem["code"] == "invalid_arguments"


def test_a_large_binary_is_a_link_on_any_server_of_the_store(
    make, connect, upstream, http, store_url
):
    upstream.reply = file(LARGE)
    tables = {"server": {"store": store_url, "secret": SECRET}, "limits": {"upstream_bytes": 1000}}
    one, other = connect(make(**tables)), connect(make(**tables))
    answer = one.call("getFile", {}).result
    data = answer["structuredContent"]["data"]
    url = data["url"].replace(one.url.removesuffix("/mcp"), other.url.removesuffix("/mcp"))

    assert (data["mediaType"], data["bytes"]) == ("application/zip", len(LARGE))
    assert data["expires"] > time.strftime("%FT%TZ", time.gmtime(time.time() + 500))
    assert data["url"] in json.dumps(answer["content"][1])
    assert http.get(url).content == LARGE
    assert http.head(url).headers["content-length"] == str(len(LARGE))
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("content", "media_type"),
    [
        (b'{\n "a": 1.10\n}\n', "application/json"),
        ("naïve\r\n".encode("latin-1"), "text/csv; charset=iso-8859-1"),
        (b"a,b\n" * 500_000, "text/csv"),
        (b"\x89PNG", "image/png"),
        (b"", "text/plain"),
    ],
    ids=["json", "latin-1", "long text", "image", "empty"],
)
def test_return_link_serves_the_apis_own_bytes(make, connect, upstream, http, content, media_type):
    upstream.reply = file(content, media_type)
    client = connect(make(tools={"mode": "search"}))
    download = http.get(
        client.call("call_read", operation="getFile", returnLink="true").data["url"]
    )

    assert (download.content, download.headers["content-type"]) == (content, media_type)


def test_small_binaries_and_long_text_stay_in_the_answer(make, connect, upstream):
    client = connect(make())
    upstream.reply = file(b"\x89PNG", "image/png")
    assert client.call("getFile", returnLink=False).result["content"][1]["type"] == "image"
    upstream.reply = file(b"a,b\n" * 500_000, "text/csv")
    assert client.call("getFile").data.startswith("a,b")


def test_a_link_to_one_page_says_that_more_follow(make, connect, upstream, http):
    rows = [{"id": number, "text": "x" * 1000} for number in range(1500)]
    upstream.reply = Reply({"rows": rows, "next": f"{upstream.url}/rows?page=2"})
    answer = connect(make()).call("listRows", returnLink=True, selectFields=["id", "nope"])

    assert answer.pagination["hasMore"]
    assert "nope" in answer.meta["note"]
    assert http.get(answer.data["url"]).json()["rows"] == [{"id": row["id"]} for row in rows]


@pytest.mark.parametrize("count", [2, 40_000])
@pytest.mark.parametrize(
    "media_type", ["application/json", "text/plain", "application/octet-stream"]
)
def test_a_link_never_gets_round_redact(make, connect, upstream, http, count, media_type):
    rows = [{"id": number, "url": "https://private.example/"} for number in range(count)]
    upstream.reply = file(json.dumps(rows).encode(), media_type)
    link = connect(make(tools={"redact": ["url"]})).call("getFile", returnLink=True).data

    assert http.get(link["url"]).json() == [{"id": number} for number in range(count)]


def test_a_download_holds_no_credential_wherever_its_pieces_end(make, connect, http):
    async def api(scope, receive, send):
        pieces = [
            part for _ in range(9) for part in (KEY[9:].encode() + bytes(2**19), KEY[:9].encode())
        ]
        await StreamingResponse(iter(pieces), media_type="application/zip")(scope, receive, send)

    client = connect(make(api=api, upstream={"headers": {"X-Api-Key": KEY}}))
    content = http.get(client.call("getFile").data["url"]).content

    assert (content.count(KEY.encode()), content.count(b"hidden")) == (0, 8)


@pytest.mark.parametrize("media_type", ["text/html", "image/svg+xml", "text/javascript"])
def test_a_download_cannot_run_and_its_name_stays_text(make, connect, upstream, http, media_type):
    disposition = "inline; filename*=UTF-8''..%2F%C3%A9%22%3B%0D%0AX-Evil%3A%20%3Cb%3E.html"
    upstream.reply = file(
        b"<script>alert(1)</script>", media_type, **{"Content-Disposition": disposition}
    )
    headers = http.get(connect(make()).call("getFile", returnLink=True).data["url"]).headers

    assert headers["content-type"] == "application/octet-stream"
    assert headers["x-content-type-options"] == "nosniff"
    assert headers["content-security-policy"].startswith("sandbox;")
    assert headers["content-disposition"] == (
        'attachment; filename="___X-Evil_ _b_.html"; '
        "filename*=UTF-8''%C3%A9%22%3BX-Evil%3A%20%3Cb%3E.html"
    )


def test_an_altered_or_expired_link_is_refused(make, connect, http):
    url = connect(make(files={"seconds": 1})).call("getFile", returnLink=True).data["url"]

    assert http.get(url[:-1] + "AB"[url.endswith("A")]).status_code == 404
    assert http.get(url.replace("/files/", "/uploads/")).status_code == 404
    time.sleep(1.1)
    assert http.get(url).json()["code"] == "not_found"


def test_links_end_with_their_key_and_are_never_logged(serve, tmp_path, upstream, http):
    config = "auth.keys = true\nfiles.links = true"
    server = serve(DOCUMENT, "--upstream", upstream.url, config=config)
    key = run_transom("keys", "create", "ci", cwd=tmp_path).stdout.strip()
    client = Client(server.url, {"Authorization": f"Bearer {key}"})
    link = client.call("getAccount", returnLink=True).data["url"]
    upload = client.call("create_upload").data["url"]
    assert [http.get(url).status_code for url in (link, upload)] == [200, 200]
    run_transom("keys", "revoke", "ci", cwd=tmp_path)

    assert [http.get(link).status_code, http.put(upload, content=b"a").status_code] == [404, 404]
    server.stop()
    assert "create_upload" in server.log
    assert not [url for url in (link, upload) if url.rpartition("/")[2] in server.log]


@pytest.mark.parametrize(
    ("tables", "code"),
    [
        ({"files": {"max_bytes": 2_000_000}}, "file_too_large"),
        ({"limits": {"stored_bytes": 20_000_000}}, "storage_full"),
    ],
)
def test_a_file_past_a_limit_fails_a_read_but_not_a_write(make, connect, upstream, tables, code):
    upstream.reply = file(LARGE)
    client = connect(make(**tables))

    assert client.call("getFile").problem["code"] == code
    assert "The write succeeded" in client.call("render").meta["note"]


@pytest.mark.parametrize("in_process", [True, False])
def test_a_download_may_outlast_the_timeout_only_while_it_moves(make, connect, in_process):
    pause = 0.3

    async def pieces():
        for _ in range(10):
            yield bytes(1_100_000)
            await asyncio.sleep(pause)

    async def download(request):
        return StreamingResponse(pieces(), media_type="application/zip")

    api = Starlette(routes=[Route("/file", download)])
    with hosted(api) as url:
        patient, hasty = (
            connect(make(api=api if in_process else url, upstream={"timeout": seconds}))
            for seconds in (2.5, 1)
        )
        assert patient.call("getFile").data["bytes"] == 11_000_000
        pause = 30
        assert hasty.call("getFile").problem["code"] == "upstream_timeout"


def test_a_functions_answer_becomes_a_link_too(make, connect, http):
    server = make(limits={"binary_bytes": 3})

    @server.tool(effect="read")
    def chart() -> Image:
        return Image(b"\x89PNG", "image/png")

    @server.tool(effect="read")
    def notes() -> str:
        return "née"

    client = connect(server)
    assert http.get(client.call("chart").data["url"]).content == b"\x89PNG"
    assert http.get(client.call("notes", returnLink=True).data["url"]).text == "née"


def test_a_slow_export_comes_as_a_link(acme, connect, http, monkeypatch):
    monkeypatch.setattr(files, "EXPORT_SECONDS", 0.5)
    tools = {"override": {"startExport": {"poll": True}}}
    server = acme(tools=tools)
    download = http.get(connect(server).call("startExport", returnLink=True).data["url"])

    assert len(download.text.splitlines()) == 25
    assert "invoices.csv" in download.headers["content-disposition"]


def test_a_large_failure_is_not_linked_as_if_it_were_the_result(make, connect, upstream):
    failed = json.dumps({"status": "failed", "log": "x" * 2_000_000}).encode()
    accepted = Reply({}, 202, {"Location": "/task"})
    upstream.reply = lambda request: (
        accepted if request.method == "POST" else file(failed, "text/plain")
    )
    poll = {"status": "/status", "succeeded": ["done"], "failed": ["failed"]}
    client = connect(make(tools={"override": {"render": {"poll": poll}}}))

    assert client.call("render", returnLink=True).problem["code"] == "operation_failed"


def test_a_link_starts_with_public_url_or_else_with_the_loopback_address(make, connect, http):
    public = connect(make(server={"public_url": "https://mcp.acme.test/ai/"}))
    assert (
        public.call("getFile", returnLink=True)
        .data["url"]
        .startswith("https://mcp.acme.test/ai/files/")
    )
    server = make()
    with hosted(Starlette(routes=[Mount("/ai", server.app)], lifespan=server.lifespan)) as origin:
        assert (
            http.get(Client(f"{origin}/ai/mcp").call("getFile", returnLink=True).data["url"]).json()
            == {}
        )


def test_with_no_address_for_links_the_cause_is_named(make, connect, upstream, tmp_path):
    remote = connect(make(auth={"anonymous": True}), {"Host": "mcp.acme.test"})
    assert "public_url" in remote.call("getFile", returnLink=True).problem["detail"]
    with testing.Client(make()) as client, pytest.raises(Problem, match="over HTTP"):
        client.call("create_upload")
    assert upstream.requests == []
    with pytest.raises(SetupError, match="stored_bytes"):
        make(limits={"stored_bytes": 0})


@pytest.mark.parametrize("links", [True, False])
def test_no_argument_can_take_the_reserved_name(make, links):
    def pay(returnLink: str) -> str:
        return returnLink

    with pytest.raises(SetupError, match="returnLink is one of transom's own"):
        make(files={"links": links}).tool(pay)
    renamed = {"listRows": {"arguments": {"returnLink": {"to": "/page"}}}}
    with pytest.raises(SetupError, match="returnLink cannot be an argument's name"):
        make(files={"links": links}, tools={"override": renamed}).prepare()


@pytest.mark.parametrize("count", [2, 40_000])
@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_a_json_file_in_another_encoding_is_redacted(
    make, connect, upstream, http, count, encoding
):
    rows = [{"name": "Zoë", "email": "zoe@example.com"}] * count
    content = json.dumps(rows, ensure_ascii=False).encode(encoding)
    upstream.reply = file(content, "application/octet-stream")
    link = connect(make(tools={"redact": ["email"]})).call("getFile", returnLink=True).data

    got = http.get(link["url"]).json()
    assert (len(got), got[0], got[-1]) == (count, {"name": "Zoë"}, {"name": "Zoë"})


def test_a_link_that_was_asked_for_is_given_when_the_wait_ends(make, connect, upstream, http):
    upstream.reply = Reply({}, 202, {"Location": "/renders/1"})
    client = connect(make(tools={"override": {"render": {"poll": {"seconds": 0}}}}))
    pending = client.call("render", returnLink=True, selectFields=["id"]).meta["pending"]
    upstream.reply = Reply({"id": 1, "text": "long"})
    link = client.call("wait_for_result", handle=pending["handle"]).data

    assert http.get(link["url"]).json() == {"id": 1}


@pytest.mark.parametrize("ended", ["grant", "key", "account"])
def test_links_end_with_a_grant_its_key_or_a_block(make, http, tmp_path, ended):
    port, store = free_port(), str(tmp_path / "store.db")
    address = {"store": store, "public_url": f"http://127.0.0.1:{port}"}
    server = make(auth={"keys": True, "oauth": {}}, server=address)
    with hosted(server.app, port) as base:
        site = HostedServer(server, base)
        app = site.app()
        tokens = app.sign_in(site.new_key("ann"))
        client = site.client(tokens["access_token"])
        urls = [client.call("getFile", returnLink=True).data["url"]]
        urls.append(client.call("create_upload").data["url"])
        assert [http.get(url).status_code for url in urls] == [200, 200]
        if ended == "grant":
            app.post("revoke", token=tokens["refresh_token"])
        else:
            command = ["keys", "revoke"] if ended == "key" else ["accounts", "block"]
            assert main([*command, "ann", "--store", store]) == 0

        wait_until(lambda: [http.get(url).status_code for url in urls] == [404, 404])
