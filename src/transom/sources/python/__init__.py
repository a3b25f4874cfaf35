"""Tools, resources and prompts from decorated Python functions."""

from transom.model import Audio, Contents, Embedded, Image, Link, Message, Text
from transom.sources.python.context import Context
from transom.sources.python.mirrored import Header
from transom.sources.python.questions import Form, Roots, Sample
from transom.sources.python.registry import Registry
from transom.sources.python.returns import Page, Reply

__all__ = [
    "Audio",
    "Contents",
    "Context",
    "Embedded",
    "Form",
    "Header",
    "Image",
    "Link",
    "Message",
    "Page",
    "Registry",
    "Reply",
    "Roots",
    "Sample",
    "Text",
]
