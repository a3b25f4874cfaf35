"""Content blocks, for tool answers, resources and prompts."""

from typing import Literal

from msgspec import Struct


class Text(Struct, frozen=True, tag="text"):
    text: str


class Image(Struct, frozen=True, tag="image"):
    data: bytes
    mime_type: str


class Audio(Struct, frozen=True, tag="audio"):
    data: bytes
    mime_type: str


class Contents(Struct, frozen=True):
    """The body of a resource: `text` or `blob`."""

    uri: str
    mime_type: str | None = None
    text: str | None = None
    blob: bytes | None = None


class Embedded(Struct, frozen=True, tag="resource"):
    """A block that holds the contents of a resource."""

    contents: Contents


class Link(Struct, frozen=True, tag="resource_link"):
    """A block that refers to a resource by its URI."""

    uri: str
    name: str
    mime_type: str | None = None


Block = Text | Image | Audio | Embedded | Link


class Message(Struct, frozen=True):
    """One message of a prompt."""

    content: Block
    role: Literal["user", "assistant"] = "user"
