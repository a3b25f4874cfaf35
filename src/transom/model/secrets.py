"""The placeholder for a hidden secret, and what a document says about an answer's secrets."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from transom.model.values import JsonObject, encode_json
from transom.problems import Problem

HIDDEN = "hidden-by-transom"
"""The text that replaces a secret. It needs no escaping in JSON, XML, a URL or a header.

No real value contains it, so a write that does would overwrite a secret.
"""

OTHER_FIELDS = "*"


class Secrecy(IntEnum):
    """Which values of a field are hidden."""

    NONE = 0
    SIGNED = 1
    """Only a JWT, or a credential in a field that is named `authorization` or `cookie`."""
    OPAQUE = 2
    """Only generated-looking text: 16 or more characters, no space, and a digit, `-`, `_` or `aB`.
    A field named just `token` may also hold a word or a currency."""
    NON_WORD = 3
    """Text that is no plain word, and no symbol or address of a currency."""
    TEXT = 4
    ALL = 5
    """Values of any type, because the document marks the field as secret."""


@dataclass(eq=False, slots=True)
class DeclaredSecrets:
    """Where an answer's schema says that its secrets are, as a tree with a node for each object.

    One node covers a list and its items, or all the branches of a union.
    """

    fields: dict[str, Secrecy] = field(default_factory=dict)
    """The secrecy of each field for which the document overrules what the name suggests."""
    below: dict[str, "DeclaredSecrets"] = field(default_factory=dict)
    """The nodes of nested objects, by field. `OTHER_FIELDS` stands for the values of a map."""
    documented: list[str] = field(default_factory=list)
    """The declared fields that hold a secret, whether their name or their schema shows it."""
    is_secret: bool = False
    """True if the whole answer is a secret, such as a string with `format: password`."""

    def walk(self) -> Iterator["DeclaredSecrets"]:
        seen, queue = {self}, [self]
        for each in queue:
            yield each
            fresh = [inner for inner in dict.fromkeys(each.below.values()) if inner not in seen]
            seen.update(fresh)
            queue += fresh


def with_base64_forms(text: str) -> Iterator[str]:
    """Yields `text`, then its Base64 form at each of the three alignments that it may have."""
    yield text
    data = text.encode()
    for offset in range(3):
        whole = b64encode(bytes(offset) + data).decode()
        yield whole[(offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3]


_HIDDEN_FORMS = [form.encode() for form in with_base64_forms(HIDDEN)]


def refuse_hidden(arguments: JsonObject) -> None:
    """Raises `would_erase` for a write that would put `HIDDEN` in place of a real value."""
    encoded = encode_json(arguments)
    if any(encoded.find(form) >= 0 for form in _HIDDEN_FORMS):
        raise Problem(
            "would_erase",
            f'Nothing was sent. The arguments hold "{HIDDEN}", which stands for a secret that you '
            "were not shown, and would overwrite it. Leave that field out, or give it a new value. "
            "If it cannot be left out, a person must make this change.",
            retryable=True,
        )
