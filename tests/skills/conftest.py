from contextlib import ExitStack

import pytest

from support.documentation import write_files
from transom import Server, SetupError
from transom.demo import DOCUMENT
from transom.testing import Client


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "skills").mkdir()
    return tmp_path / "skills"


@pytest.fixture
def server_with(folder, upstream):
    """Makes a server of the sample API with these skills. `tables` are those of `transom.toml`."""

    def make(files, /, **tables):
        defaults = {
            "server": {"name": "acme", "store": ":memory:"},
            "api": {"spec": DOCUMENT},
            "upstream": {"url": f"{upstream.url}/v1"},
            "docs": {"skills": write_files(folder, files)},
        }
        merged = {name: table | tables.get(name, {}) for name, table in defaults.items()}
        return Server(settings=tables | merged)

    return make


@pytest.fixture
def client_of(server_with):
    with ExitStack() as stack:
        yield lambda files, **tables: stack.enter_context(Client(server_with(files, **tables)))


@pytest.fixture
def refusal(server_with, folder):
    """The message that stops such a server, with paths from the folder of skills."""

    def message(files, **tables):
        with pytest.raises(SetupError) as raised:
            server_with(files, **tables).prepare()
        return str(raised.value).replace(f"{folder}/", "")

    return message
