"""The changes between two catalogues, as an agent meets them."""

from transom.check.diff.catalogs import Release, compare
from transom.check.diff.changes import KINDS, Change

__all__ = ["KINDS", "Change", "Release", "compare"]
