"""What it costs to ask about a finished task, beside a replay of the same call."""

import time
from dataclasses import dataclass, field
from statistics import median

from bench.load import Workload, measure
from bench.processes import TRANSOM, ServerProcess, message, serving
from bench.tables import print_table, with_spread

# Two reads of a second each cannot fit one run, so the job pauses, and becomes a task.
_SETTINGS = "tools.scripts = true\nlimits.script_seconds = 1.5"
_CODE = 'for size in (1, {}):\n    report = await call("getSlowly", {{"size": size}})\nreport'
_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {
        "extensions": {"io.modelcontextprotocol/tasks": {}}
    },
}


@dataclass(frozen=True)
class _Request(Workload):
    """One request of a client that declares Tasks. `tool` is its `Mcp-Name`."""

    method: str = "tools/call"
    params: dict = field(default_factory=dict)

    def request(self, server: ServerProcess, modern: bool) -> tuple[dict[str, str], dict]:
        headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": self.method}
        return headers | {"Mcp-Name": self.tool}, message(
            self.method, self.params | {"_meta": _META}
        )

    def send(self, server: ServerProcess) -> dict:
        headers, request = self.request(server, modern=True)
        return server.post(request, headers)


def run(api_url: str, seconds: int, rounds: int) -> None:
    rows = []
    with serving(TRANSOM, api_url, settings=_SETTINGS) as server:
        for kilobytes in (1, 30):
            works = _finished_job(server, kilobytes)
            costs = [
                [measure(server, [work], seconds).cpu_us for work in works] for _ in range(rounds)
            ]
            ratio = median(asking / replay for asking, replay in costs)
            rows.append(
                [f"{kilobytes} KB", *map(with_spread, zip(*costs, strict=True)), f"{ratio:.2f}"]
            )
    print_table(["A job's answer", "`tasks/get`, µs", "Replay, µs", "Ratio"], rows)


def _finished_job(server: ServerProcess, kilobytes: int) -> tuple[_Request, _Request]:
    """Runs a job to its end as a task. Returns the question about it, and the call's replay."""
    job = {"code": _CODE.format(kilobytes), "operations": [], "idempotencyKey": f"job-{kilobytes}"}
    name = "run_write_script"
    call = _Request("Replay", name, params={"name": name, "arguments": job})
    task = call.send(server)["taskId"]
    asking = _Request("tasks/get", task, method="tasks/get", params={"taskId": task})
    while asking.send(server)["status"] == "working":
        time.sleep(0.2)
    return asking, call
