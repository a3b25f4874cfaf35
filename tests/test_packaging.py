"""What the package says of itself: its dependencies and its version."""

import re
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.needs import ROOT
from support.running import run_transom

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NOT_IMPORTED = {}
"""Each required dependency that the source does not import, with the reason for it."""


def test_every_required_dependency_is_imported_or_has_a_reason():
    source = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    modules = set(re.findall(r"^ *(?:from|import) (\w+)", source, re.MULTILINE))
    providers = packages_distributions()
    imported = {canonicalize_name(name) for one in modules for name in providers.get(one, ())}
    required = {canonicalize_name(Requirement(line).name) for line in PROJECT["dependencies"]}

    assert required - imported == set(NOT_IMPORTED)


def test_the_locked_versions_are_within_the_bounds():
    lock = (ROOT / "requirements-dev.txt").read_text()
    extras = [line for extra in PROJECT["optional-dependencies"].values() for line in extra]
    for wanted in map(Requirement, PROJECT["dependencies"] + extras):
        locked = re.findall(rf"^{wanted.name}==(\S+)", lock, re.MULTILINE)
        assert locked and all(version in wanted.specifier for version in locked), wanted


def test_the_version_is_the_newest_of_the_changelog(tmp_path):
    newest = re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]

    assert run_transom("--version", cwd=tmp_path).stdout == f"transom {newest}\n"
