"""Finds operations from a request in plain words."""

from transom.catalog.search.service import Search
from transom.catalog.search.words import stems

__all__ = ["Search", "stems"]
