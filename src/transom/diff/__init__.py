"""Compares two catalogs, and lists the changes that an agent would notice."""

from transom.diff.catalogs import ServerSnapshot, compare, former_names
from transom.diff.changes import KINDS, Change

__all__ = ["KINDS", "Change", "ServerSnapshot", "compare", "former_names"]
