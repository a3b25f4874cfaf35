from contextlib import ExitStack

import pytest
from hypothesis import settings

from support.client import Client
from support.recorder import Recorder
from support.running import Running, hosted

pytest_plugins = ["support.services", "support.stores", "support.orders"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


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
