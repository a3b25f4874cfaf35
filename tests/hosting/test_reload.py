import os
import signal
import threading

import pytest

from support.client import Client
from support.notes import write_document
from support.processes import children_of
from support.running import wait_until


@pytest.mark.parametrize("workers", [1, 2])
def test_sighup_takes_a_changed_document_and_drops_no_call(
    serve, upstream, release, background, tmp_path, workers
):
    spec = write_document(tmp_path, upstream.url)
    running = serve(spec, "--workers", workers, config='limits.rate = "99999/minute"')
    done = threading.Event()

    def keep_calling():
        client, calls = Client(running.url), 0
        while not done.wait(0.005) and calls < 10_000:
            assert client.call("getNote", id=1).data == {"path": "/notes/1"}
            calls += 1
        return calls

    write = {"body": {"text": "Hi"}, "idempotencyKey": "once"}
    held = background(running.client.call, "createNote", write)
    wait_until(lambda: upstream.requests)
    steady = background(keep_calling)
    write_document(tmp_path, upstream.url, tags="listTags")
    running.process.send_signal(signal.SIGHUP)
    wait_until(lambda: running.log.count("Reloaded: 4 operations") == workers)
    assert "listTags" in running.client.tools()
    release.set()
    done.set()
    assert held.result().data == {"path": "/notes"}
    assert steady.result() > 0
    assert running.client.call("createNote", write).meta["idempotentReplay"]


def test_reload_follows_the_document_the_settings_and_the_guides(serve, upstream, tmp_path):
    guide = tmp_path / "guides/start.md"
    guide.parent.mkdir()
    guide.write_text("# Start\n\nOld words.")
    spec = write_document(tmp_path, upstream.url)
    client = serve(spec, "--guides", "guides", "--reload", config="").client

    write_document(tmp_path, upstream.url, tags="listTags")
    wait_until(lambda: "listTags" in client.tools())
    (tmp_path / "transom.toml").write_text("tools.read_only = true")
    wait_until(lambda: "createNote" not in client.tools())
    guide.write_text("# Start\n\nNew words.")
    wait_until(lambda: "New words" in client.call("get_guide", slug="start").data["content"])
    (sample := guide.with_name("sample.py")).write_text("old()")
    guide.write_text('--8<-- "sample.py"')
    wait_until(lambda: "old()" in client.call("get_guide", slug="start").data["content"])
    sample.write_text("newer()")
    wait_until(lambda: "newer()" in client.call("get_guide", slug="start").data["content"])


@pytest.mark.parametrize("workers", [1, 2])
def test_a_broken_change_keeps_the_old_catalogue(serve, upstream, tmp_path, workers):
    spec = write_document(tmp_path, upstream.url)
    running = serve(spec, "--reload", "--workers", workers)
    spec.write_text('{"openapi": "3.1.0",\n "paths": {')
    wait_until(lambda: "Not reloaded" in running.log)
    assert "notes.json" in running.log.partition("Not reloaded")[2]
    assert "Traceback" not in running.log
    assert running.client.call("getNote", id=1).data == {}
    write_document(tmp_path, upstream.url, tags="listTags")
    wait_until(lambda: "listTags" in running.client.tools())


@pytest.mark.parametrize(
    "own", ["Server()", "Server.from_config()", "Server.from_config('a.toml')"]
)
def test_a_line_taken_out_of_the_settings_leaves_a_module_s_server(serve, tmp_path, own):
    settings = tmp_path / ("a.toml" if "a.toml" in own else "transom.toml")
    settings.write_text("tools.read_only = true")
    (tmp_path / "app.py").write_text(
        f"from transom import Server\nserver = {own}\nserver.tool(lambda: 1, name='write')"
    )
    client = serve("app:server", "--reload").client
    assert "write" not in client.tools()
    settings.write_text("")
    wait_until(lambda: "write" in client.tools())


def test_settings_that_go_missing_are_not_dropped(serve, upstream, tmp_path):
    running = serve(write_document(tmp_path, upstream.url), config="auth.keys = true")
    (tmp_path / "transom.toml").unlink()
    running.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "Not reloaded" in running.log)
    assert running.client.post("tools/list").status_code == 401


def test_a_server_that_cannot_start_does_not_keep_a_worker_from_being_replaced(
    serve, upstream, tmp_path
):
    running = serve(write_document(tmp_path, upstream.url), "--workers", 2, config="")
    (tmp_path / "transom.toml").write_text("auth = {keys = true, oauth = {}}")
    running.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "Not reloaded" in running.log)
    for worker in children_of(running.process.pid):
        os.kill(worker, signal.SIGKILL)
    assert Client(running.url).call("getNote", id=1).data == {}
