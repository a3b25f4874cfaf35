"""Outside programs and data. Without them a test skips, but in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
SHARED = ROOT.parent / "shared"


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def need_tool(relative):
    """A path under `.tools`, which `.ci/install` fills."""
    if not (TOOLS / relative).exists():
        unavailable(f"needs .tools/{relative}: run .ci/install")
    return TOOLS / relative


def need_program(name):
    return shutil.which(name) or unavailable(f"needs {name} on PATH")


def need_shared(relative):
    if not (SHARED / relative).exists():
        unavailable(f"needs ../shared/{relative}, public data that is kept outside the project")
    return SHARED / relative
