import json

import pytest

from support.mock_mcp import KEY, MockMcp


@pytest.fixture
def mock():
    with MockMcp() as server:
        yield server


@pytest.fixture
def check(transom):
    """The JSON report on a URL, with the `codes` of its findings."""

    def run(url, *flags, key=KEY):
        credential = ["--header", f"Authorization: Bearer {key}"] if key else []
        status, printed = transom("check", url, "--json", *credential, *flags)
        report = json.loads(printed)
        assert status == (0 if report["passed"] else 1)
        return report | {"codes": {finding["code"] for finding in report["findings"]}}

    return run
