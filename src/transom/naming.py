"""Makes tool names that are stable and that every client accepts, and splits and escapes names."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import TypeVar

T = TypeVar("T")

MAX_NAME = 64
_MOST_CACHED = 4096
# Where an acronym meets a word, its last capital starts that word, unless the word is a plural's s.
_WORD_BOUNDARY = re.compile(
    r"[_.-]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z](?!s(?![a-z]))[a-z])"
)
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


def tool_name(operation_id: str | None, route: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", operation_id or "")
    if not name.strip("_-"):
        method, _, path = route.partition(" ")
        name = "_".join([method.lower(), *re.findall(r"[A-Za-z0-9-]+", unaccented(path))])
    return fitted(name, MAX_NAME)


def unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def fitted(name: str, length: int) -> str:
    return name if len(name) <= length else suffixed(name, name, length)


def suffixed(name: str, identity: str, length: int = MAX_NAME) -> str:
    """Appends a short hash of `identity` to `name`, which is cut so that both fit `length`."""
    return f"{name[: length - 7]}_{sha256(identity.encode()).hexdigest()[:6]}"


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def as_title(name: str) -> str:
    """Spells a name as words: `listDNSRecords_v2` becomes "List DNS records v2"."""
    parts = filter(None, _WORD_BOUNDARY.split(name))
    text = " ".join(part if part[:2].isupper() and part[1:] else part.lower() for part in parts)
    return text[:1].upper() + text[1:] or name


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def singular(word: str) -> str:
    """Guesses the singular of a plural, or the stem of a verb such as "deletes"."""
    if not word.endswith("s") or word.endswith(("ss", "us")):
        return word
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    return word[:-2] if word.endswith("shes") else word[:-1]


def cached_by_name(judge: Callable[[str], T]) -> Callable[[str], T]:
    """Caches a function of a member's name. A long name is truncated, and is not cached."""

    class Cache(dict[str, T]):
        def __missing__(self, name: str) -> T:
            if len(name) > MAX_NAME:
                return judge(name[: 4 * MAX_NAME])
            if len(self) == _MOST_CACHED:
                self.clear()
            return self.setdefault(name, judge(name))

    return Cache().__getitem__


def printable(text: str) -> str:
    """Escapes control characters, so that untrusted text cannot forge output."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def some_of(names: Sequence[str], most: int) -> str:
    """Lists the first `most` names, and counts the rest."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_value(value: object) -> str:
    """Formats a string, number or list as TOML, which is as in JSON but for the character DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
