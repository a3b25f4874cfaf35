"""Ways to run transom: as the command that users run, or as an ASGI app on a thread."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from random import SystemRandom

import uvicorn

from support.client import Client

TRANSOM = (sys.executable, "-m", "transom")


def free_port():
    """Below the ports that the system hands out: a mock could get one while a service starts."""
    for port in SystemRandom().sample(range(10_000, 32_768), 100):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no free port on loopback")


def wait_until(condition, what="the condition", seconds=60):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def environment(cwd, extra=None):
    """Keeps the default store out of the user's own data folder."""
    return os.environ | {"XDG_DATA_HOME": str(Path(cwd) / "data")} | (extra or {})


def run_transom(*arguments, cwd, env=None, **options):
    return subprocess.run(
        [*TRANSOM, *map(str, arguments)],
        cwd=cwd,
        env=environment(cwd, env),
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )


class Running:
    """A transom command that serves, on a free port unless the arguments name one."""

    def __init__(self, *arguments, cwd, env=None, program=TRANSOM):
        arguments = [*map(str, arguments)]
        if "--port" not in arguments:
            arguments += ["--port", "0"]
        with tempfile.NamedTemporaryFile(dir=cwd, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self.process = subprocess.Popen(
                [*program, *arguments], cwd=cwd, env=environment(cwd, env), stdout=log, stderr=log
            )
        try:
            self.url = wait_until(self._announced_url, "transom to start")
        except BaseException:
            self.process.kill()
            raise
        self.origin = re.match(r"http://[^/]+", self.url)[0]
        self.client = Client(self.url)

    def _announced_url(self):
        assert self.process.poll() is None, self.log
        found = re.search(r"Listening +(http://\S+)\n", self.log)
        return found and found[1]

    @property
    def log(self):
        return self._log.read_text()

    def connect(self):
        return socket.create_connection(("127.0.0.1", int(self.origin.rpartition(":")[2])))

    def send_raw(self, method, params, headers=None):
        """Sends a request and returns its socket, with the answer unread."""
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        sent = {
            "Host": "localhost",
            "Content-Type": "application/json",
            "Content-Length": len(body),
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in (sent | (headers or {})).items())
        connection = self.connect()
        connection.sendall(f"POST /mcp HTTP/1.1\r\n{lines}\r\n{body}".encode())
        return connection

    def stop(self):
        self.client.http.close()
        self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


@contextmanager
def hosted(app, port=0):
    """Serves an ASGI app on a thread, and yields its origin."""
    server = uvicorn.Server(
        uvicorn.Config(app, port=port, log_level="warning", proxy_headers=False)
    )
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started or not thread.is_alive(), "the app to start")
    assert server.started, "the app did not start"
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(60)
