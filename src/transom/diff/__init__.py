"""The changes between two catalogs, as an agent meets them."""

from transom.diff.catalogs import ServerSnapshot, compare, former_names
from transom.diff.changes import KINDS, Change

__all__ = ["KINDS", "Change", "ServerSnapshot", "compare", "former_names"]
