"""`/admin`, in Chromium and over plain HTTP."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from support.notes import write_document
from support.orders import shop_server
from support.recorder import Reply
from support.running import free_port, hosted, wait_until
from support.sign_in import bearer
from support.vendor import HostedServer

TOKEN = "an-admin-token-for-the-tests"
MARKUP = "<img src=x onerror=alert`1`>"


@pytest.fixture
def host(upstream, tmp_path):
    with ExitStack() as stack:

        def start(token=TOKEN, prefix="", **tables):
            port = free_port()
            settings = {"admin_token": token, "public_url": f"http://127.0.0.1:{port}{prefix}"}
            settings = {name: value for name, value in settings.items() if value}
            server = shop_server(
                upstream.url, str(tmp_path / "store.db"), server=settings, **tables
            )
            app = Starlette(routes=[Mount(prefix, server.app)]) if prefix else server.app
            return HostedServer(server, stack.enter_context(hosted(app, port)) + prefix)

        yield start


def rows(page, section):
    found = page.locator(f"#{section} tbody tr").all()
    return [[cell.strip() for cell in row.locator("td").all_inner_texts()] for row in found]


def test_the_operator_signs_in_reads_the_usage_and_ends_a_grant_and_a_key(host, upstream, browser):
    upstream.reply = lambda sent: Reply({}, 404 if "missing" in sent.path else 200)
    usage = {"searches": True, "feedback": True}
    site = host(auth={"keys": True, "oauth": {}}, tools={"mode": "search"}, usage=usage)
    key = site.new_key("ann")
    token = site.app(client_name="Claude").sign_in(key)["access_token"]
    claude, script = site.client(token), site.client(key)
    script.http.headers["User-Agent"] = MARKUP
    for _ in range(3):
        claude.call("getOrder", id="missing")
    claude.call("createOrder", body={})
    for _ in range(2):
        script.call("listOrders", {"<b>": 1})
    script.call("search_operations", query="<zebra>")
    script.call("send_feedback", message=MARKUP)
    saved = re.compile(r'id="calls">8<.*id="writes".*createOrder', re.DOTALL)
    wait_until(lambda: saved.search(site.get("/admin", headers=bearer(TOKEN)).text))

    page, errors = browser.new_page(), []
    page.on("console", lambda line: "Policy" in line.text and errors.append(line.text))
    page.goto(f"{site.base}/admin")
    for attempt in ("wrong", TOKEN):
        assert "ann" not in page.inner_text("main")
        page.get_by_label("Admin token").fill(attempt)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_load_state()
    expect(page.locator("#failures")).to_have_text("5")
    assert rows(page, "account") == [["ann", "8", "5"]]
    assert sorted(rows(page, "client")) == [[MARKUP, "4", "2"], ["Claude", "4", "3"]]
    missing, unknown = rows(page, "failure")
    assert missing[:4] == ["getOrder", "not_found", "404", "3"]
    assert unknown[:4] == ["listOrders", "invalid_arguments", "/<b>", "2"]
    assert 'no argument "<b>"' in unknown[4]
    assert rows(page, "search") == [["<zebra>", "1", "1", "0"]]
    assert rows(page, "feedback")[0][-1] == MARKUP
    assert [row[1:5] for row in rows(page, "writes")] == [["ann", "Claude", "createOrder", "ok"]]
    assert page.locator(".chart rect").first.bounding_box()["height"] > 50
    assert (page.locator("main img, main b").count(), errors) == (0, [])

    for section, credential in (("grants", token), ("keys", key)):
        assert site.status(credential) == 200
        page.locator(f"#{section}").get_by_role("button", name="Revoke").click()
        expect(page.locator(f"#{section}")).to_contain_text("None.")
        assert site.status(credential) == 401
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin token")).to_be_visible()


def test_without_a_token_it_opens_only_where_metrics_do(host):
    private, public = host(None), host(None, auth={"keys": True})
    for site, headers, status in (
        (private, {}, 200),
        (private, {"X-Forwarded-For": "203.0.113.9"}, 403),
        (public, {}, 401),
        (public, bearer(public.new_key()), 401),
        (public, bearer("None"), 401),
    ):
        assert site.get("/admin", headers=headers).status_code == status
        assert site.get("/metrics", headers=headers).is_success == (status == 200)
    assert private.get("/admin?since=soon").status_code == 400


def test_a_forged_form_or_session_changes_nothing(host):
    site = host(prefix="/agents", auth={"keys": True})
    key, url = site.new_key("ann"), f"{site.base}/admin"
    with httpx.Client(trust_env=False) as operator, httpx.Client(trust_env=False) as stranger:

        def form(http, **fields):
            found = re.search(r'name="form_token" value="(.+?)"', http.get(url).text)
            return {"form_token": found[1], **fields}

        signed_in = operator.post(url, data=form(operator, action="sign-in", token=TOKEN))
        assert signed_in.next_request.url == url
        assert operator.post(url, data={"key": "ann"}).status_code == 403
        assert operator.post(url, data=form(stranger, key="ann")).status_code == 403
        elsewhere = {"Origin": "http://127.0.0.1:1"}
        assert (
            operator.post(url, data=form(operator, key="ann"), headers=elsewhere).status_code == 403
        )
        stranger.cookies["transom-admin"] = "9" + operator.cookies["transom-admin"][1:]
        assert stranger.post(url, data=form(stranger, key="ann")).status_code == 401
        assert site.status(key) == 200
        assert operator.post(url, data=form(operator, key="ann")).status_code == 303
        assert site.status(key) == 401


def test_guesses_are_limited_across_workers_and_right_tokens_are_not(host):
    sites = host(), host()

    def status(number, token):
        return sites[number % 2].get("/admin", headers=bearer(token)).status_code

    assert [status(number, TOKEN) for number in range(12)] == [200] * 12
    with ThreadPoolExecutor(8) as pool:
        statuses = sorted(pool.map(status, range(16), ["wrong"] * 16))
    assert statuses == [401] * 10 + [429] * 6
    assert status(0, TOKEN) == 429


def test_a_form_that_is_cut_off_logs_no_traceback(serve, upstream, tmp_path):
    running = serve(
        write_document(tmp_path, upstream.url), config=f'server.admin_token = "{TOKEN}"'
    )
    with running.connect() as connection:
        head = "POST /admin HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
        connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")  # It now waits for the form.

    assert running.stop() == 0
    assert "Traceback" not in running.log


def test_a_health_check_does_not_load_the_oauth_issuer(serve, upstream, tmp_path):
    running = serve(write_document(tmp_path, upstream.url), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert running.client.http.get(f"{running.origin}/healthz").status_code == 200
    assert "transom.web.admin" in running.log
    assert "transom.auth.issuer" not in running.log


def test_the_libraries_for_pages_load_when_they_are_first_needed(serve, upstream, tmp_path):
    running = serve(write_document(tmp_path, upstream.url), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert running.client.tools()
    assert "starlette" not in running.log
    assert running.client.http.get(f"{running.origin}/healthz").status_code == 200
    assert "starlette" in running.log and "jinja2" not in running.log
    assert running.client.http.get(f"{running.origin}/admin").status_code == 200
    assert "jinja2" in running.log
