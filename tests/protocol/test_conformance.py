"""The official conformance suite, against a server written with the public library."""

import re
import subprocess

import pytest

from protocol.servers.conformance import server
from support.running import hosted
from support.sdks import conformance_command

NEED_A_SESSION = {
    "tools-call-sampling",
    "tools-call-elicitation",
    "elicitation-sep1034-defaults",
    "elicitation-sep1330-enums",
    "resources-subscribe",
    "resources-unsubscribe",
}
UNSCORED = ("http-header-validation", "http-custom-header-server-validation", "json-schema-2020-12")


@pytest.fixture(scope="module")
def url():
    with hosted(server.with_settings({"server": {"store": ":memory:"}}).app) as origin:
        yield f"{origin}/mcp"


def run_suite(url, *arguments, status=0):
    options = conformance_command("server", "--url", url, *arguments)
    done = subprocess.run(**options, capture_output=True, text=True, timeout=200)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def scored(output):
    """Each scenario of a run that counts, and whether it passed."""
    summary, _, unscored = output.partition("=== SUMMARY ===")[2].partition("Not scored")
    marks = re.findall(r"^([✓✗]) (\S+): ", summary, re.M)
    return {name: mark == "✓" for mark, name in marks if f" {name} (" not in unscored}


def test_all_37_required_scenarios_pass_on_2026_07_28(url):
    passed = scored(run_suite(url, "--requirements", "2026-07-28"))

    assert list(passed.values()) == [True] * 37


def test_the_24_of_30_that_need_no_session_pass_on_2025_11_25(url):
    passed = scored(run_suite(url, "--requirements", "2025-11-25", status=1))

    assert len(passed) == 30
    assert {name for name in passed if not passed[name]} == NEED_A_SESSION


@pytest.mark.parametrize("scenario", UNSCORED)
def test_an_unscored_scenario_passes(url, scenario):
    output = run_suite(url, "--scenario", scenario, "--spec-version", "2026-07-28")

    assert re.search(r"Passed: ([1-9]\d*)/\1, 0 failed, 0 warnings", output), output
