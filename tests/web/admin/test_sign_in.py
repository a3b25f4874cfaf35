"""Who may open `/admin`, and for how long."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from support.accessibility import assert_accessible
from support.admin import TOKEN
from support.notes import write_document
from support.sign_in import bearer
from support.stores import SECRET
from transom.web.admin.links import PAGES


def session_of(operator):
    [cookie] = [each for each in operator.page.context.cookies() if "admin" in each["name"]]
    return {"Cookie": f"{cookie['name']}={cookie['value']}"}


def test_sign_out_ends_every_copy_of_the_cookie_on_every_worker(host, operate):
    workers = host(), host()
    operator = operate(workers[0])
    stale_tab, first = operator.new_tab(), session_of(operator)

    def statuses(cookie):
        return [worker.get("/admin", headers=cookie).status_code for worker in workers]

    assert statuses(first) == [200, 200]
    operator.press("Sign out").sees("You are signed out")
    assert statuses(first) == [401, 401]
    operator.page.go_back()
    operator.sees("Admin token")
    operator.sign_in("wrong").sees("That is not the admin token")
    assert_accessible(operator.page)

    stale_tab.open()
    replaced = session_of(operator.sign_in())
    stale_tab.sign_in().press("Sign out")
    assert statuses(replaced) == [401, 401]


def test_a_session_ends_with_its_token_its_secret_or_eight_hours(host, operate, tmp_path):
    site = host()
    cookie = session_of(operate(site))
    others = host(f"new-{TOKEN}"), host(server={"secret": [f"new {SECRET}", SECRET]})
    assert [each.get("/admin", headers=cookie).status_code for each in others] == [401, 401]
    for minutes, status in ((8 * 60 - 5, 200), (5, 401)):
        with closing(sqlite3.connect(tmp_path / "store.db", timeout=60)) as store, store:
            store.execute("UPDATE transom_records SET expires = expires - ?", [minutes * 60])
        assert site.get("/admin", headers=cookie).status_code == status


def test_every_page_needs_the_token_and_takes_it_as_a_bearer(host):
    site = host(auth={"keys": True}, usage={"searches": True, "feedback": True})
    for page in PAGES.values():
        assert site.get(page.path).status_code == 401
        opened = site.get(page.path, headers=bearer(TOKEN))
        assert opened.status_code == 200 and "Sign out" not in opened.text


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
        link = re.search(r'href="(.+?)" aria-label="Revoke', operator.get(f"{url}/access").text)
        url, revoke = httpx.URL(f"{url}/access").join(link[1]), {"action": "revoke"}
        assert operator.post(url, data=revoke).status_code == 403
        assert operator.post(url, data=form(stranger, **revoke)).status_code == 403
        elsewhere = {"Origin": "http://127.0.0.1:1"}
        assert (
            operator.post(url, data=form(operator, **revoke), headers=elsewhere).status_code == 403
        )
        stranger.cookies["transom-admin"] = "9" + operator.cookies["transom-admin"]
        assert stranger.post(url, data=form(stranger, **revoke)).status_code == 401
        assert site.status(key) == 200
        assert operator.post(url, data=form(operator, **revoke)).status_code == 303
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
