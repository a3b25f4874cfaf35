"""Real files, between a real Gitea and curl or a browser."""

import json
import random
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from support.needs import need_program
from transom import Server
from transom.demo import files

LINKS = {"files": {"links": True}, "server": {"store": ":memory:"}}


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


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
        expect(page.get_by_role("status")).to_have_text("dump.zip has arrived.")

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


def test_a_person_whose_file_is_too_large_is_told_and_can_choose_another(
    make, connect, page, tmp_path
):
    url = connect(make(files={"max_bytes": 2**20})).call("create_upload").data["url"]
    (tmp_path / "large.mov").write_bytes(bytes(8 * 2**20))
    upload_by_page(page, url, tmp_path / "large.mov")

    expect(page.get_by_role("alert")).to_contain_text("over this server's limit")
    expect(page.get_by_label("File, of up to 1 MB")).to_be_visible()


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

    expect(page.get_by_text("customer_id,status")).to_be_visible()
