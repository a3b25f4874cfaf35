import os
import signal
import socket

import pytest

from support.client import Client
from support.notes import write_document
from support.processes import children_of, has_ended
from support.running import wait_until

WRITE = {"body": {"text": "Hi"}, "idempotencyKey": "once"}


def refuses_connections(running):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(running.origin.rpartition(":")[2]))) != 0


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_calls_and_records_writes(
    serve, upstream, release, background, tmp_path, workers
):
    spec = write_document(tmp_path, upstream.url)
    running = serve(spec, "--workers", workers)
    read = background(running.client.call, "getNote", id=0)
    write = background(running.client.call, "createNote", WRITE)
    wait_until(lambda: len(upstream.requests) == 2)
    running.process.terminate()
    wait_until(lambda: refuses_connections(running))
    release.set()
    assert (read.result().data, write.result().data) == ({"path": "/notes/0"}, {"path": "/notes"})
    assert running.process.wait(30) == 0
    assert serve(spec).client.call("createNote", WRITE).meta["idempotentReplay"]
    assert len(upstream.requests) == 2


def test_sigterm_records_a_write_whose_client_has_gone(serve, upstream, release, tmp_path):
    spec = write_document(tmp_path, upstream.url)
    running = serve(spec)
    with running.send_raw("tools/call", {"name": "createNote", "arguments": WRITE}):
        wait_until(lambda: upstream.requests)
    running.process.terminate()
    wait_until(lambda: refuses_connections(running))
    release.set()
    assert running.process.wait(30) == 0
    assert serve(spec).client.call("createNote", WRITE).data == {"path": "/notes"}
    assert len(upstream.requests) == 1


def test_a_worker_that_dies_is_replaced(serve, upstream, tmp_path):
    running = serve(write_document(tmp_path, upstream.url), "--workers", 2)
    first = children_of(running.process.pid)
    assert len(first) == 2
    for worker in first:
        os.kill(worker, signal.SIGKILL)
    wait_until(lambda: len(children_of(running.process.pid) - first) == 2)
    assert Client(running.url).call("getNote", id=1).data == {}
    assert "ended with code -9" in running.log


def test_workers_end_with_their_supervisor(serve, upstream, tmp_path):
    running = serve(
        write_document(tmp_path, upstream.url), "--workers", 2, env={"TMPDIR": str(tmp_path)}
    )
    workers = children_of(running.process.pid)
    running.process.kill()
    wait_until(lambda: all(map(has_ended, workers)))
    assert refuses_connections(running)
