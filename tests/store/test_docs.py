"""The pages on problems and performance say what the code does."""

import ast
import re

import pytest

from support.needs import ROOT
from support.statements import reads_and_changes, statements_by_call
from transom.problems import CATALOGUE


def test_every_problem_has_an_entry_with_its_status_and_no_other_has():
    page = (ROOT / "docs/reference/problems.md").read_text()
    entries = dict(re.findall(r"^\| `(\w+)` \| ([^|]*\d{3}[^|]*) \|", page, re.MULTILINE))
    assert set(entries) == set(CATALOGUE)
    for code, kind in CATALOGUE.items():
        assert str(kind.status) in entries[code], code


def test_every_code_that_the_source_raises_is_in_the_catalogue():
    raised = {
        node.args[0].value
        for path in (ROOT / "src/transom").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Problem"
        if node.args and isinstance(node.args[0], ast.Constant)
    }
    assert "outcome_unknown" in raised
    assert raised <= set(CATALOGUE)


@pytest.mark.anyio
async def test_each_kind_of_call_costs_the_statements_that_the_page_gives(store_url):
    page = (ROOT / "docs/reference/performance.md").read_text()
    for name, statements in (await statements_by_call(store_url)).items():
        reads, changes = reads_and_changes(statements)
        assert f"| {name} | {reads} | {changes} |" in page
