"""The conformance suite's scenarios for Tasks, against the tools that they ask for."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from support.documents import document
from support.recorder import Recorder, Reply
from support.running import hosted
from support.sdks import conformance_command
from transom import Context, Form, Problem, Server

PASSING = (
    "tasks-lifecycle",
    "tasks-capability-negotiation",
    "tasks-wire-fields",
    "tasks-request-state-removal",
    "tasks-mrtr-input",
    "tasks-dispatch-and-envelope",
    "tasks-mrtr-composition",
)
# The one check of each that transom does not meet, by design.
FAILING = {
    # It wants the first block to be the bare greeting, and here that block is always JSON.
    "tasks-request-headers": "tasks-headers-tolerate-mcp-method-on-tools-call",
    # It wants a tool that refuses a client without Tasks, and here every tool serves one.
    "tasks-required-task-error": "sep-2663-server-returns-missing-capability-when-required",
}


@dataclass
class Person:
    name: str


@dataclass
class Consent:
    confirm: bool


def work(request):
    """An API whose work ends after `seconds`."""
    query = dict(request.query)
    if request.path == "/compute":
        ends = time.time() + float(query["seconds"])
        return Reply({}, 202, {"Location": f"/status?ends={ends}"})
    return Reply({"status": "succeeded" if time.time() > float(query["ends"]) else "running"})


def server_for(api_url):
    parameters = [
        {"name": name, "in": "query", "schema": {"type": kind}}
        for name, kind in (("seconds", "number"), ("label", "string"))
    ]
    tools = {"override": {"slow_compute": {"poll": {"seconds": 0.1}}}}
    server = Server(settings={"server": {"store": ":memory:"}, "tools": tools})
    operation = {"operationId": "slow_compute", "parameters": parameters}
    server.add_openapi(document({"/compute": {"get": operation}}), upstream=api_url)
    job = server.tool(resumable=True, dedupe_seconds=0, idempotent=True)

    async def pause(context):
        await context.call("slow_compute", {"seconds": 1})

    @server.tool(effect="read")
    def greet(name: str) -> str:
        return f"Hello, {name}!"

    @job
    async def failing_job(context: Context) -> None:
        await pause(context)
        raise Problem("conflict", "This job always fails.")

    @job
    async def protocol_error_job(context: Context) -> None:
        await pause(context)
        raise RuntimeError("a bug")

    @job
    async def confirm_delete(context: Context, filename: str) -> bool:
        await pause(context)
        return context.ask(Form(f"Delete {filename}?", Consent)).confirm

    @job
    async def multi_input(context: Context) -> list[Person]:
        await pause(context)
        return list(context.ask_together(Form("Who sends?", Person), Form("Who gets?", Person)))

    @job
    async def test_tool_with_task(context: Context) -> str:
        person = context.ask(Form("Who are you?", Person, key="user_name"))
        await pause(context)
        return f"Hello, {person.name}!"

    return server


@pytest.fixture(scope="module")
def outputs():
    """What the suite printed for each scenario. They mostly wait, so they run together."""
    with Recorder(work) as api, hosted(server_for(api.url).app) as origin:

        def run(scenario):
            options = conformance_command(
                "server", "--url", f"{origin}/mcp", "--scenario", scenario
            )
            done = subprocess.run(**options, capture_output=True, text=True, timeout=200)
            return re.sub(r"\x1b\[\d+m", "", done.stdout + done.stderr)

        with ThreadPoolExecutor(3) as pool:
            scenarios = [*PASSING, *FAILING]
            return dict(zip(scenarios, pool.map(run, scenarios), strict=True))


@pytest.mark.parametrize("scenario", PASSING)
def test_a_scenario_passes(outputs, scenario):
    output = outputs[scenario]
    assert re.search(r"Passed: ([1-9]\d*)/\1, 0 failed, 0 warnings", output), output


@pytest.mark.parametrize(("scenario", "check"), FAILING.items())
def test_a_scenario_fails_only_its_known_check(outputs, scenario, check):
    output = outputs[scenario]
    assert re.findall(r"\[(\S+) *\] FAILURE", output) == [check], output
