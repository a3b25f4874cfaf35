import gc
import json
import logging
import signal
from contextlib import ExitStack

import pytest
from hypothesis import settings

from support.client import Client
from support.operations import document, server_for
from support.recorder import Recorder
from support.running import Running, hosted
from transom import testing
from transom.cli import main
from transom.telemetry import logs

pytest_plugins = [
    "support.services",
    "support.sample_data",
    "support.stores",
    "support.orders",
    "support.tracker",
    "support.helpdesk",
]

SLOW_SERVICES = ("directus", "prefect")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Keeps the garbage collector from walking every test module again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a worker. So do all that need one of the services that are slow to fill.

    Those come first, then the slow tests of writes, so that no long group ends the run alone.
    """
    slow = {
        item.path: name for item in items for name in SLOW_SERVICES if name in item.fixturenames
    }
    items.sort(key=lambda item: (item.path not in slow, item.path.parent.name != "writes"))
    for item in items:
        own = f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(slow.get(item.path, own)))


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture(autouse=True)
def own_logging(monkeypatch):
    """A command sets up logging for its whole process, which would reach every later test."""
    loggers = [logging.getLogger(name) for name in ("transom", "transom.startup")]
    levels = [logger.level for logger in loggers]
    monkeypatch.setattr(logs, "_handler", None)
    yield
    for logger, level in zip(loggers, levels, strict=True):
        logger.setLevel(level)
    for handler in logging.root.handlers[:]:
        if isinstance(handler, logs._StderrHandler):
            logging.root.removeHandler(handler)


@pytest.fixture
def upstream():
    with Recorder() as recorder:
        yield recorder


@pytest.fixture
def serve(tmp_path):
    """Starts `transom serve` in `tmp_path`, with `config` as its `transom.toml`."""
    with ExitStack() as stack:

        def start(*arguments, config=None, env=None):
            if config is not None:
                (tmp_path / "transom.toml").write_text(config)
            return stack.enter_context(Running("serve", *arguments, cwd=tmp_path, env=env))

        yield start


@pytest.fixture
def connect():
    """Hosts a library `Server` on a socket, and returns a client of it."""
    with ExitStack() as stack:

        def start(server, headers=None):
            origin = stack.enter_context(hosted(server.app))
            client = Client(origin + server.settings.server.path, headers)
            stack.callback(client.http.close)
            return client

        yield start


@pytest.fixture
def api(upstream):
    """An in-process client of a server that stands in front of `upstream`."""
    with ExitStack() as stack:

        def start(spec=None, base="", **tables):
            server = server_for(spec or document(), upstream.url + base, **tables)
            return stack.enter_context(testing.Client(server))

        yield start


@pytest.fixture
def write(tmp_path):
    """Saves text, bytes, or a value as JSON."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def transom(capsys, tmp_path, monkeypatch):
    """Runs a command in `tmp_path`, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        status = main([*map(str, words)])
        out, err = capsys.readouterr()
        return status, err if status == 2 else out

    return run
