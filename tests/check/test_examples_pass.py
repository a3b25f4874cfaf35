"""transom's own servers pass `transom check`."""

import pytest

from support.examples import EXAMPLES, run_example
from support.running import Running

# It stands behind the API's own keys, with no OAuth, on purpose.
WARNINGS = {"docs-server": {"no_oauth"}}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_passes(name, tmp_path, check):
    with run_example(name, tmp_path) as example:
        [header] = (f"{name}: {value}" for name, value in example.headers.items())
        tool = "list_guides" if name == "docs-server" else "getAccount"
        report = check(example.url, "--header", header, "--call", tool, key=None)
    assert report["codes"] == WARNINGS.get(name, set()), report
    assert report["passed"]
    assert report["called"] == [tool]


def test_the_demo_has_no_finding(tmp_path, check):
    with Running("demo", cwd=tmp_path) as demo:
        assert check(demo.url, "--call", "listInvoices", key=None)["findings"] == []
