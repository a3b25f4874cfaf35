"""Starts the servers, each on the first core, with all that loads them on the last."""

import asyncio
import json
import os
import re
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from bench import api
from transom.auth import Keys
from transom.store import make_store

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / ".tools"
SERVERS = ROOT / "bench/servers"
PEER_PYTHON = TOOLS / "peers/bin/python"
CORES = sorted(os.sched_getaffinity(0))
TRANSOM, FASTMCP, PYTHON_SDK, TYPESCRIPT = "transom", "FastMCP", "Python SDK", "TypeScript SDK"
TUNED_TYPESCRIPT = "TypeScript, tuned"

_COMMANDS = {
    TRANSOM: [
        sys.executable,
        "-m",
        "transom",
        "serve",
        f"{SERVERS}/with_transom.py:server",
        "--port",
    ],
    FASTMCP: [PEER_PYTHON, SERVERS / "with_fastmcp.py"],
    PYTHON_SDK: [PEER_PYTHON, SERVERS / "with_python_sdk.py"],
    TYPESCRIPT: [TOOLS / "node22/bin/node", SERVERS / "with_typescript_sdk.cjs"],
}
_COMMANDS[TUNED_TYPESCRIPT] = [*_COMMANDS[TYPESCRIPT], "--tuned"]
_SETTINGS = """
upstream.headers.Authorization = "${API_AUTHORIZATION}"
api.spec = "openapi.json"
server.store = "store.db"
tools.mode = "direct"
auth.keys = true
limits.rate = "100000000/minute"
"""
# A 50 KB answer must come whole, as it does from the other servers.
_BUDGET = "limits.result_bytes = 65536\n"
_ECHO = {
    "name": "echo",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
}


@dataclass
class ServerProcess:
    name: str
    pid: int
    url: str
    folder: Path
    keys: Sequence[str]
    start_seconds: float = 0
    more_headers: dict[str, str] = field(default_factory=dict)

    def headers(self, caller: int = 0) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "MCP-Protocol-Version": "2025-11-25"}
        headers["Accept"] = "application/json, text/event-stream"
        headers |= self.more_headers
        return headers | ({"Authorization": f"Bearer {self.keys[caller]}"} if self.keys else {})

    def post(self, message: dict, headers: dict[str, str] | None = None) -> dict:
        request = Request(self.url, json.dumps(message).encode(), self.headers() | (headers or {}))
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return json.load(response)["result"]

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(") ")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def with_children(self) -> list["ServerProcess"]:
        """The server, and the sandboxes that it has started."""
        lists = Path(f"/proc/{self.pid}/task").glob("*/children")
        children = (int(pid) for each in lists for pid in each.read_text().split())
        return [self, *(replace(self, pid=pid) for pid in children)]

    def megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * resource.getpagesize() / 1e6

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6

    def open_files(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))


@contextmanager
def upstream() -> Iterator[str]:
    os.sched_setaffinity(0, CORES[-1:])
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))
    with mock_api("upstream") as url:
        yield url


@contextmanager
def mock_api(module: str, *arguments: object) -> Iterator[str]:
    """Runs a module of `bench.servers`, and yields its URL."""
    port = free_port()
    command = [sys.executable, "-m", f"bench.servers.{module}", port, *arguments]
    with started(command, cwd=ROOT) as process:
        wait_for(process, lambda: socket.create_connection(("127.0.0.1", port)).close())
        yield f"http://127.0.0.1:{port}"


@contextmanager
def serving(
    name: str,
    api_url: str,
    *,
    tools: int = 4,
    callers: int = 1,
    settings: str = "",
    under: Sequence[object] = (),
    spec: dict | None = None,
    source: Path | None = None,
) -> Iterator[ServerProcess]:
    """`under` is a program to run the server under. `spec` replaces the usual document, and
    `source` is the `src` folder of another version of transom."""
    # Beside the project, as the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=TOOLS) as path:
        folder, spec, port = Path(path), spec or api.document(api_url, tools - 1), free_port()
        (folder / "openapi.json").write_text(json.dumps(spec))
        (folder / "tools.json").write_text(json.dumps([*api.plain_tools(spec), _ECHO]))
        budget = "" if "result_bytes" in settings else _BUDGET
        (folder / "transom.toml").write_text(_SETTINGS + budget + _sharing(source) + settings)
        keys = asyncio.run(_make_keys(folder, callers)) if name == TRANSOM else []
        command = ["taskset", "-c", CORES[0], *under, *_COMMANDS[name], port]
        env = os.environ | {"NODE_PATH": str(TOOLS / "js/node_modules"), "NO_PROXY": "127.0.0.1"}
        env["API_AUTHORIZATION"] = api.AUTHORIZATION
        env["PUBLIC_URL"] = f"http://127.0.0.1:{port}"
        env["PYTHONHASHSEED"] = "0"  # So that a count of instructions repeats.
        env |= {"PYTHONPATH": str(source)} if source else {}
        info = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}
        began = time.perf_counter()
        with (
            (folder / "log").open("ab") as log,
            started(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
        ):
            running = ServerProcess(name, process.pid, f"http://127.0.0.1:{port}/mcp", folder, keys)
            wait_for(process, lambda: running.post(message("initialize", hello)))
            running.start_seconds = time.perf_counter() - began
            yield running


def _sharing(source: Path | None) -> str:
    """The callers share the API's credential. An older version has no setting to say so."""
    tables = (source or ROOT / "src").glob("transom/config/*.py")
    is_known = any("shared: bool" in table.read_text() for table in tables)
    return "upstream.shared = true\n" if is_known else ""


def message(method: str, params: dict) -> dict:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


async def _make_keys(folder: Path, count: int) -> list[str]:
    store = make_store(str(folder / "store.db"))
    await store.open()
    try:
        made = (Keys(store).create(f"caller{n}", ["read", "write"]) for n in range(count))
        return await asyncio.gather(*made)
    finally:
        await store.close()


@contextmanager
def started(command: Sequence[object], **options) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for(process: subprocess.Popen, attempt: Callable[[], object]) -> None:
    for _ in range(12_000):
        if process.poll() is not None:
            break
        with suppress(OSError):
            attempt()
            return
        time.sleep(0.005)
    raise SystemExit(f"This did not start: {' '.join(process.args)}")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
