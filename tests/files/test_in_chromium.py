"""Real files, between a real Gitea and curl or a browser."""

import json
import random
import re
import subprocess
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from playwright.sync_api import expect

from support.console import answer, field, run_write
from support.needs import need_program
from transom import Server
from transom.demo import files
from transom.files import storage
from transom.store import StoreUnavailable
from transom.store.blobs import Blobs

MB = 2**20
LINKS = {"files": {"links": True}, "server": {"store": ":memory:"}}


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def a_file(content):
    return {"name": "order.pdf", "mimeType": "application/pdf", "buffer": content}


def upload_by_page(page, url, path):
    page.goto(url)
    page.get_by_label("File").set_input_files(path)
    page.get_by_role("button", name="Upload").click()


def test_attachments_go_up_and_an_archive_comes_down_past_the_model(
    gitea, connect, page, http, tmp_path
):
    server = Server(settings=LINKS)
    server.add_openapi(
        gitea.spec_url, upstream=gitea.api, headers={"Authorization": gitea.authorization()}
    )
    client = connect(server)
    gitea.request(
        "POST", "/user/repos", json={"name": "files", "auto_init": True}
    ).raise_for_status()
    gitea.request("POST", "/repos/alice/files/issues", json={"title": "Crash"}).raise_for_status()
    repository, dump = {"owner": "alice", "repo": "files"}, tmp_path / "dump.zip"
    dump.write_bytes(random.Random(3).randbytes(20_000_000))

    def small(tool, **arguments):
        answer = client.call(tool, arguments)
        assert len(json.dumps(answer.result, separators=(",", ":"))) <= 1024
        return answer.data

    def by_curl(url):
        subprocess.run(
            [need_program("curl"), "-fsS", "--noproxy", "*", "-T", dump, url], check=True
        )

    def by_page(url):
        upload_by_page(page, url, dump)
        expect(page.get_by_role("status")).to_have_text("dump.zip (19 MB) has arrived.")

    for send, named in ((by_curl, {"filename": "dump.zip"}), (by_page, {})):
        created = small("create_upload", **named)
        send(created["url"])
        arguments = repository | {"index": 1, "body": {"attachment": {"upload": created["upload"]}}}
        attached = small("call_write", operation="issueCreateIssueAttachment", arguments=arguments)
        assert attached["name"] == "dump.zip"
        assert http.get(attached["browser_download_url"]).content == dump.read_bytes()

    arguments = repository | {"archive": "main.zip", "returnLink": True}
    link = small("call_read", operation="repoGetArchive", arguments=arguments)
    direct = gitea.request("GET", "/repos/alice/files/archive/main.zip").content
    assert direct.startswith(b"PK")
    assert http.get(link["url"]).content == direct


def in_a_customers_words(page):
    """The page's text, which may name no setting, tool, argument or problem code."""
    text = page.locator("body").inner_text()
    assert not re.search(r"[_\[\]{}]|caller|server|multipart|PUT", text), text
    return text


def test_the_page_says_that_a_file_arrived_however_often_it_is_sent_or_opened(
    make, connect, upstream, page
):
    client = connect(make())
    created = client.call("create_upload").data
    again, changed = page.context.new_page(), page.context.new_page()
    for tab, content in ((again, b"first"), (changed, b"other"), (page, b"first")):
        tab.goto(created["url"])
        tab.get_by_label("File").set_input_files(a_file(content))

    def expect_arrival(tab, alerts=0):
        expect(tab.get_by_role("status")).to_have_text("order.pdf (5 bytes) has arrived.")
        assert tab.get_by_role("alert").count() == alerts
        return in_a_customers_words(tab)

    page.get_by_role("button", name="Upload").dblclick()
    expect_arrival(page)
    methods = set()
    page.on("request", lambda request: methods.add(request.method))
    for step in (page.reload, page.go_back, lambda: page.goto(created["url"])):
        step()
        expect_arrival(page)
    assert methods == {"GET"}

    # This is what a double click does if the first click's file has already landed.
    again.get_by_role("button", name="Upload").click()
    expect_arrival(again)
    changed.get_by_role("button", name="Upload").click()
    assert "was not kept. Your assistant gets the first one" in expect_arrival(changed, alerts=1)
    client.call("putFile", body={"upload": created["upload"]})
    assert upstream.requests[0].body == b"first"


def test_each_refusal_is_in_a_customers_words_and_leaves_the_link_usable(
    make, connect, page, http, monkeypatch
):
    client = connect(make(files={"max_bytes": 2 * MB}, limits={"stored_bytes": 15 * MB}))
    url, earlier = (client.call("create_upload").data["url"] for _ in range(2))

    monkeypatch.setattr(storage, "ROOM_WAITS", 1)

    def refusal(size):
        upload_by_page(page, url, a_file(bytes(size)))
        expect(page.get_by_role("alert")).to_be_visible()
        return in_a_customers_words(page)

    assert "too large. Choose one of up to 1.5 MB." in refusal(4 * MB)
    assert "too large. Choose one of up to 1.5 MB." in refusal(2 * MB)  # Over the whole quota.
    http.put(earlier, content=bytes(MB)).raise_for_status()
    assert "no room for that file just now" in refusal(MB)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "MAX_TRANSFERS", 0)
        assert "Too many of your files" in refusal(1)
    with monkeypatch.context() as patch:
        patch.setattr(Blobs, "write", AsyncMock(side_effect=StoreUnavailable("down")))
        assert "The fault is on our side" in refusal(1)
    upload_by_page(page, page.url, a_file(b"small"))
    expect(page.get_by_role("status")).to_contain_text("has arrived")
    for_program = http.put(client.call("create_upload").data["url"], content=bytes(3 * MB))
    assert "[files] max_bytes" in for_program.json()["detail"]


def test_a_link_that_does_not_open_says_why_in_a_customers_words(make, connect, page, monkeypatch):
    client = connect(make())
    link = client.call("getFile", returnLink=True).data["url"]
    for url, purpose in ((link, "download"), (client.call("create_upload").data["url"], "upload")):
        assert page.goto(url[:-1]).status == 404
        assert f"To {purpose} the file, ask your assistant" in in_a_customers_words(page)
    monkeypatch.setattr(storage, "MAX_TRANSFERS", 0)
    assert page.goto(link).status == 503
    assert "Wait a few seconds" in in_a_customers_words(page)


def test_the_console_uploads_a_file_and_downloads_it_by_link(acme, connect, page, tmp_path):
    server = acme(limits={"request_bytes": 10_000})
    origin = connect(server).url.removesuffix("/mcp")
    (order := tmp_path / "order é.pdf").write_bytes(random.Random(4).randbytes(2_000_000))

    def call(tool):
        page.goto(f"{origin}/#/tools/{tool}")
        expect(page.get_by_role("heading", name=tool)).to_be_visible()
        page.get_by_role("textbox", name="id").first.fill("inv_10001")

    call("attachFile")
    page.locator("input[type=file]").set_input_files(order)
    page.get_by_role("button", name="Review and run").click()
    page.get_by_role("dialog").get_by_role("button", name="Run").click()
    expect(page.get_by_text('"order é.pdf"').first).to_be_visible()
    call("getAttachment")
    page.get_by_role("button", name="Run").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download getAttachment.pdf").click()

    assert download.value.path().read_bytes() == order.read_bytes()


@pytest.mark.parametrize(
    ("tables", "refusal"),
    [
        (
            {"files": {"links": True, "max_bytes": MB}},
            "order.pdf is too large. Choose a smaller file.",
        ),
        ({"limits": {"stored_bytes": 15 * MB}}, "smaller file, or try again in a few minutes."),
    ],
)
def test_the_console_refuses_a_file_in_a_customers_words(acme, connect, page, tables, refusal):
    page.goto(f"{connect(acme(**tables)).url.removesuffix('/mcp')}/#/tools/attachFile")
    field(page, "id").fill("inv_10001")
    page.locator("input[type=file]").set_input_files(a_file(bytes(2 * MB)))
    run_write(page)
    expect(answer(page).get_by_role("alert")).to_have_text(re.compile(f"{refusal}$"))


def test_the_console_waits_on_for_pending_work(acme, connect, page, monkeypatch):
    now = 0  # The export's clock stands still, so that it cannot end during the first wait.
    monkeypatch.setattr(files, "time", SimpleNamespace(monotonic=lambda: now))
    server = acme(tools={"override": {"startExport": {"poll": {"seconds": 1.5}}}})
    page.goto(f"{connect(server).url.removesuffix('/mcp')}/#/tools/startExport")
    page.get_by_role("button", name="Review and run").click()
    page.get_by_role("dialog").get_by_role("button", name="Run").click()
    expect(page.get_by_role("status").get_by_text("pending")).to_be_visible()
    now = files.EXPORT_SECONDS
    page.get_by_role("button", name="Keep waiting").click()

    expect(page.get_by_text("customer_id,status").first).to_be_visible()
