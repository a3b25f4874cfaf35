"""The tests' folders and the page on architecture both follow the source's packages."""

from support.needs import ROOT

SOURCE, TESTS = ROOT / "src/transom", ROOT / "tests"


def folders_with(root, pattern):
    return {path.parent.relative_to(root) for path in root.rglob(pattern)}


def test_each_folder_of_tests_is_a_package_of_the_source():
    assert folders_with(TESTS, "test_*.py") - folders_with(SOURCE, "__init__.py") == set()


def test_the_architecture_page_names_each_package():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    packages = [path.parent.name for path in SOURCE.glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}`" not in page] == []
