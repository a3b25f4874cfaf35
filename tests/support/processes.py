"""What Linux tells of a running server."""

import sys
from contextlib import suppress
from pathlib import Path

from support.needs import unavailable


def _folder(pid):
    if sys.platform != "linux":
        unavailable("needs /proc")
    return Path(f"/proc/{pid}")


def children_of(pid):
    children = set()
    for of_thread in _folder(pid).glob("task/*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):  # The thread may have ended since.
            children.update(map(int, of_thread.read_text().split()))
    return children


def threads_of(pid):
    return {int(thread.name) for thread in (_folder(pid) / "task").iterdir()}


def open_files(pid):
    return len(list((_folder(pid) / "fd").iterdir()))


def has_ended(pid):
    try:
        return (_folder(pid) / "stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True
