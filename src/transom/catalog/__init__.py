"""Which tools a caller sees, how they are published, and search among them."""

from transom.catalog.catalog import Catalog, UnknownTool

__all__ = ["Catalog", "UnknownTool"]
