"""A call's cost in instructions, counted by valgrind, which a busy machine hardly changes."""

import json
import re
import subprocess
from contextlib import AbstractContextManager, ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from bench import api
from bench.load import ECHO, WRITE, Workload, get
from bench.processes import ROOT, TRANSOM, ServerProcess, serving
from bench.tables import print_table

# As under load. One at a time, the work that timers do would weigh on each call.
_AT_ONCE = 16
_VALGRIND = ("valgrind", "--tool=callgrind", "--instr-atstart=no", "--callgrind-out-file=counts")


def run(api_url: str, revision: str | None) -> None:
    """With a git `revision`, also counts that version, in the same environment."""
    workloads = (ECHO, get(1), get(50), WRITE)
    with counted_server(api_url) as server:
        counts = [per_call(server, workload) for workload in workloads]
    rows = [
        [each.title, f"{count / 1000:,.0f}"] for each, count in zip(workloads, counts, strict=True)
    ]
    if revision is None:
        print_table(["Work", "Instructions per call, thousands"], rows)
        return
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", revision, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        with counted_server(api_url, source=Path(folder, "src")) as server:
            for row, workload, count in zip(rows, workloads, counts, strict=True):
                before = per_call(server, workload)
                row += [f"{before / 1000:,.0f}", f"{count / before:.3f}"]
    print_table(["Work", "Instructions per call, thousands", f"At {revision}", "Ratio"], rows)


def counted_server(api_url: str, **options) -> AbstractContextManager[ServerProcess]:
    """transom under valgrind. `options` are those of `serving`."""
    return serving(TRANSOM, api_url, under=_VALGRIND, **options)


def per_call(server: ServerProcess, workload: Workload, calls: int = 800) -> float:
    """In all of the server's threads, and outside the kernel."""
    _send(server, workload, 100)  # Python specializes the code that runs often.
    _control(server, "--instr=on")
    _send(server, workload, calls)
    _control(server, "--dump")
    _control(server, "--instr=off")
    [dump] = server.folder.glob("counts.*")
    total = int(re.search(r"^totals: (\d+)", dump.read_text(), re.MULTILINE)[1])
    dump.unlink()
    return total / calls


def _send(server: ServerProcess, workload: Workload, calls: int) -> None:
    address = urlsplit(server.url).netloc
    with ExitStack() as stack:
        pool = [stack.enter_context(closing(HTTPConnection(address))) for _ in range(_AT_ONCE)]
        for sent in range(0, calls, _AT_ONCE):
            for connection in (busy := pool[: calls - sent]):
                headers, request = workload.request(server, modern=True)
                body = json.dumps(request).encode()
                connection.request("POST", "/mcp", body, server.headers() | headers)
            for connection in busy:
                answer = connection.getresponse().read().decode()
                if api.LAST not in answer or '"isError"' in answer:
                    raise SystemExit(f"{workload.title} failed: {answer[:500]}")


def _control(server: ServerProcess, option: str) -> None:
    subprocess.run(["callgrind_control", option, str(server.pid)], check=True, capture_output=True)
