"""Finds operations from a request in plain words."""

from transom.catalog.search.service import Search

__all__ = ["Search"]
