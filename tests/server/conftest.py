import pytest

from support.client import Client
from support.examples import run_example
from support.library import examples, server, start  # noqa: F401


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("example")


@pytest.fixture(scope="module")
def example(request, folder):
    """The one that the test module names as `EXAMPLE`."""
    with run_example(request.module.EXAMPLE, folder) as running:
        yield running


@pytest.fixture
def client(example):
    signed_in = Client(example.url, example.headers)
    yield signed_in
    signed_in.http.close()


@pytest.fixture
def stranger(example):
    anonymous = Client(example.url)
    yield anonymous
    anonymous.http.close()
