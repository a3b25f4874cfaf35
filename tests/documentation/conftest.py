from contextlib import ExitStack

import pytest

from support.documentation import write_files
from transom import Server
from transom.testing import Client


@pytest.fixture
def docs(tmp_path):
    """A client of a server in docs mode, with `guides` by file name and OpenAPI documents."""
    with ExitStack() as stack:

        def start(*documents, guides=None, budget=65536, **tools):
            limits = {"result_bytes": budget, "rate": "100000/second"}
            server = Server("acme", settings={"tools": {"mode": "docs", **tools}, "limits": limits})
            for document in documents:
                server.add_openapi(document)
            if isinstance(guides, dict):
                guides = write_files(tmp_path / "guides", guides)
            if guides is not None:
                server.add_guides(guides)
            client = stack.enter_context(Client(server))
            client.server = server
            return client

        yield start
