"""A tool's schema as agents see it: small, self-contained, in keywords that all clients read."""

from transom.catalog.schemas.portable import shorten
from transom.catalog.schemas.publishing import Published, printed_size, publish
from transom.catalog.schemas.shapes import Shape, Shapes, json_type

__all__ = ["Published", "Shape", "Shapes", "json_type", "printed_size", "publish", "shorten"]
