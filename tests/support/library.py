"""Helpers and fixtures for tests of a server that is written with the library."""

import importlib
import re
import sys
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from json import dumps
from urllib.parse import urlsplit

import pytest

from support.needs import ROOT
from transom import Server
from transom.testing import Client

GUIDE = (ROOT / "docs/reference/library.md").read_text()
MODERN = "2026-07-28"
PREFIX = "io.modelcontextprotocol/"


def modern(method, params=None, *, capabilities=None, meta=None):
    """The options of `httpx`'s `post` for one request on the revision with no handshake."""
    params = params or {}
    meta = (meta or {}) | {
        f"{PREFIX}protocolVersion": MODERN,
        f"{PREFIX}clientCapabilities": capabilities or {},
    }
    headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method}
    if name := params.get("name") or params.get("uri"):
        headers["Mcp-Name"] = name
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}
    return {"json": message, "headers": headers}


@contextmanager
def hanging_up(url, json, headers):
    """Sends a request, and closes the connection at the end of the block, with nothing read."""
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc)) as connection:
        headers = headers | {"Content-Type": "application/json"}
        connection.request("POST", parts.path, dumps(json), headers)
        yield


@pytest.fixture
def server():
    return Server("acme")


@pytest.fixture
def start(server):
    """Starts an in-process client, once the test has defined its functions."""
    with ExitStack() as stack:

        def start(settings=None, **options):
            return stack.enter_context(Client(server.with_settings(settings or {}), **options))

        yield start


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """Saves the examples, and returns the function that imports one."""
    files = defaultdict(list)
    for heading, code in re.findall(r"^```python(.*?)\n(.*?)^```", GUIDE, re.M | re.S):
        files[re.fullmatch(r' title="(\w+)\.py"', heading)[1]].append(code)
    for name, parts in files.items():
        (tmp_path / f"{name}.py").write_text("\n\n".join(parts))
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module
    for name in files:
        sys.modules.pop(name, None)
