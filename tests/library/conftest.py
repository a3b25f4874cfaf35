import importlib
import re
import sys
from collections import defaultdict
from contextlib import ExitStack

import pytest

from library.helpers import GUIDE
from transom import Server
from transom.testing import Client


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
