"""The MCP Inspector's command line. It has no model."""

import json

from support.agents import ledger
from support.agents.isolation import run_program
from support.needs import need_tool
from support.running import Running


def inspect(home, url, method, *options):
    program = need_tool("agents/node_modules/.bin/mcp-inspector")
    return run_program([program, "--cli", url, "--method", method, *options], home)


def list_and_call(folder, mode, calls):
    """Returns the strict listing of the ledger's tools, each call's run, and the API's writes."""
    with ledger.served(folder, mode, "tools.scripts = true") as (url, api):
        listing = inspect(folder, url, "tools/list", "--strict")
        results = [inspect(folder, url, "tools/call", *_options(*call)) for call in calls]
    return listing, results, [request.json for request in api.requests if request.method == "POST"]


def verify_skills(folder):
    """Has the Inspector check the demo's skills against their digests."""
    options = ("--protocol-era", "modern", "--verify", "--require-digests")
    with Running("demo", cwd=folder) as demo:
        return inspect(folder, demo.url, "skills/list", *options)


def _options(tool, arguments):
    return ["--tool-name", tool, "--tool-args-json", json.dumps(arguments)]
