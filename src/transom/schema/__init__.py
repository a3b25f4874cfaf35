"""A tool's schema as agents see it: small, self-contained, in keywords that all clients read."""

from transom.schema.portable import shorten, without_blank_choices
from transom.schema.publishing import PublishedSchema, printed_size, publish
from transom.schema.shapes import Shape, ShapeResolver, json_type

__all__ = [
    "PublishedSchema",
    "Shape",
    "ShapeResolver",
    "json_type",
    "printed_size",
    "publish",
    "shorten",
    "without_blank_choices",
]
