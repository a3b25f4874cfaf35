"""A hosted MCP server from an OpenAPI document, guides and Python functions."""

from transom.model import Caller, Credential
from transom.problems import Problem, SetupError
from transom.server import Server
from transom.sources.python import (
    Audio,
    Contents,
    Context,
    Embedded,
    Form,
    Header,
    Image,
    Link,
    Message,
    Page,
    Reply,
    Roots,
    Sample,
    Text,
)
from transom.version import __version__

__all__ = [
    "Audio",
    "Caller",
    "Contents",
    "Context",
    "Credential",
    "Embedded",
    "Form",
    "Header",
    "Image",
    "Link",
    "Message",
    "Page",
    "Problem",
    "Reply",
    "Roots",
    "Sample",
    "Server",
    "SetupError",
    "Text",
    "__version__",
]
