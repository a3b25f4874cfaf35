"""A server with no sign-in is not made public by a proxy on its machine."""

import subprocess

import httpx
import pytest

from support.client import Client
from support.needs import need_program
from support.notes import notes_server, write_document
from support.running import free_port, wait_until

PUBLIC = 'server.public_url = "https://mcp.acme.example"'


@pytest.fixture
def bare_nginx(tmp_path):
    """Puts nginx in front of an endpoint, with nothing but `proxy_pass`, and gives its origin."""
    nginx, started = need_program("/usr/sbin/nginx"), []

    def start(url):
        address = f"127.0.0.1:{free_port()}"
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {tmp_path}/{kind};" for kind in kinds)
        site = f"listen {address}; location / {{ proxy_pass {url.removesuffix('/mcp')}; }}"
        (file := tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}"
            f"http {{ access_log off; {temporary} server {{ {site} }} }}"
        )
        started.append(subprocess.Popen([nginx, "-e", "stderr", "-c", file]))
        wait_until(lambda: (tmp_path / "pid").exists() or started[0].poll(), "nginx to start")
        return f"http://{address}"

    yield start
    for process in started:
        process.terminate()
        process.wait()


def test_through_a_bare_nginx_only_the_health_checks_answer(serve, upstream, tmp_path, bare_nginx):
    running = serve(write_document(tmp_path, upstream.url))
    origin = bare_nginx(running.url)

    call = {"name": "getNote", "arguments": {"id": 1}}
    assert Client(f"{origin}/mcp").post("tools/call", call).status_code == 403
    expected = {"/": 403, "/admin": 403, "/metrics": 401, "/healthz": 200, "/readyz": 200}
    assert {path: httpx.get(origin + path).status_code for path in expected} == expected
    assert upstream.requests == []
    assert running.client.call("getNote", id=1).data == {}


def test_an_anonymous_server_answers_through_it(serve, upstream, tmp_path, bare_nginx):
    config = f"auth.anonymous = true\n{PUBLIC}"
    running = serve(write_document(tmp_path, upstream.url), config=config)

    assert Client(f"{bare_nginx(running.url)}/mcp").call("getNote", id=1).data == {}


@pytest.mark.parametrize("header", ["Via", "X-Forwarded-Proto", "CF-Connecting-IP"])
def test_any_header_of_a_proxy_shows_it(connect, upstream, header):
    client = connect(notes_server(upstream.url), {header: "1"})
    assert client.post("tools/list").status_code == 403
