"""A server on stdio serves the pages of its plans, and nothing else, on a port of its own."""

import json
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from support.client import CallResult
from support.helpdesk import desk_config
from support.plan_pages import Visitor, ask_to_delete, status_of
from support.running import TRANSOM, environment

EXTERNAL_ISSUER = 'auth.issuer.url = "http://127.0.0.1:9"'


class StdioClient(subprocess.Popen):
    def __init__(self, folder):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*TRANSOM, "serve", "--stdio"]
        super().__init__(command, cwd=folder, env=environment(folder), text=True, **pipes)

    def call(self, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        print(json.dumps(message), file=self.stdin, flush=True)
        return CallResult(json.loads(self.stdout.readline())["result"])

    def __exit__(self, *details):
        self.kill()
        super().__exit__(*details)


@pytest.fixture
def start(tmp_path, write, upstream, desk):
    def start(more=""):
        config = desk_config(tmp_path, upstream.url, more=f"tools.ask = true\n{more}")
        public = 'server = { public_url = "https://mcp.acme.test", '
        write("transom.toml", config.replace("server = { ", public))
        return StdioClient(tmp_path)

    return start


@pytest.mark.parametrize("settings", ["", "auth.keys = true", EXTERNAL_ISSUER])
def test_a_call_is_approved_on_the_page_whatever_sign_in_the_settings_have(start, desk, settings):
    with start(settings) as client:
        url = ask_to_delete(client)
        assert url.startswith("http://127.0.0.1:")
        assert status_of(Visitor(url).press("approve")) == "Approved"
        assert client.call("deleteTicket", id=3).structured
    assert desk.writes == [("DELETE", "/tickets/3", None)]


def test_only_plans_are_served_and_only_to_this_machine(start):
    with start("auth.anonymous = true") as client:
        visitor = Visitor(ask_to_delete(client))
        origin = visitor.url.partition("/plans")[0]
        assert ask_to_delete(client, 4).startswith(f"{origin}/")
        for path in ("/", "/mcp", "/console", "/admin", "/metrics", "/healthz"):
            assert visitor.http.get(origin + path).status_code == 404
            assert visitor.http.post(origin + path, json={}).status_code == 404
        assert visitor.http.get(visitor.url, headers={"Host": "other.example"}).status_code == 403


@pytest.mark.parametrize("is_signalled", [False, True])
def test_the_process_ends_cleanly_with_a_browser_still_connected(start, is_signalled):
    with start() as client:
        visitor = Visitor(ask_to_delete(client))
        assert visitor.open().status_code == 200
        with socket.create_connection(("127.0.0.1", urlsplit(visitor.url).port)):
            if is_signalled:
                client.terminate()
                client.wait(60)
            output, log = client.communicate(timeout=60)
    assert (client.returncode, output) == (0, "")
    assert "Traceback" not in log
