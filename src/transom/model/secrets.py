"""What stands in for a hidden secret, and what a document says of an answer's secrets."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from transom.model.values import JsonObject, encode_json
from transom.problems import Problem

HIDDEN = "hidden-by-transom"
"""No real value holds this text, so a write that does would overwrite a secret. It needs no
escape in JSON, XML, a URL or a header."""

OTHER_FIELDS = "*"


class Secrecy(IntEnum):
    """Which values of a field are hidden."""

    NONE = 0
    SIGNED = 1
    """A JWT."""
    OPAQUE = 2
    """Text that looks like a generated key. A bare `token` may also be a word or a currency."""
    NON_WORD = 3
    """Text that is no plain word, and no symbol or address of a currency."""
    TEXT = 4
    ALL = 5
    """The document marks the field, so its type does not matter."""


@dataclass(eq=False, slots=True)
class DeclaredSecrets:
    """One object of an answer's schema. A list stands for its items, and a union for all forms."""

    fields: dict[str, Secrecy] = field(default_factory=dict)
    """Those of which the document says more than their names do."""
    below: dict[str, "DeclaredSecrets"] = field(default_factory=dict)
    """By field. `OTHER_FIELDS` is for the values of a map."""
    documented: list[str] = field(default_factory=list)
    """The listed fields that hold a secret, whatever shows that."""
    is_secret: bool = False
    """The whole answer is one, as a string with `format: password`."""

    def walk(self) -> Iterator["DeclaredSecrets"]:
        seen, queue = {self}, [self]
        for each in queue:
            yield each
            fresh = [inner for inner in dict.fromkeys(each.below.values()) if inner not in seen]
            seen.update(fresh)
            queue += fresh


def with_base64_forms(text: str) -> Iterator[str]:
    """`text`, and what stands for it in Base64, at each of the three offsets that it may have."""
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
