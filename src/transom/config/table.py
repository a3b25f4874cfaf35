"""The base class, field types and checks that the settings tables share."""

import re
from collections.abc import Iterable
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from transom.naming import HEADER_NAME
from transom.urls import is_loopback

# A URL, or a path that is relative to the settings file.
Location = Annotated[str, Meta(extra={"location": True})]
Count = Annotated[int, Meta(gt=0)]
Seconds = Annotated[float, Meta(gt=0)]

DEFAULT_SCOPES = ("read", "write")
SCOPE = re.compile(r"[!#-\[\]-~]+")
"""The syntax of one OAuth scope (RFC 6749, section 3.3)."""


class SettingsTable(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base of each table. A `ValueError` in `__post_init__` is reported under its name."""

    def __repr__(self) -> str:
        # Settings hold secrets, and a repr ends up in logs.
        return f"{type(self).__name__}(...)"


def check_url(key: str, url: str | None) -> None:
    if url is None:
        return
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"{key} must be a whole URL, such as https://api.acme.example")


def check_secure_url(key: str, url: str) -> None:
    """Raises `ValueError` unless `url` is HTTPS or on loopback, since tokens may be sent to it."""
    check_url(key, url)
    parts = urlsplit(url)
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError(f"{key} must start with https://, except on loopback")


def check_scopes(key: str, scopes: Iterable[str]) -> None:
    if not scopes or not all(map(SCOPE.fullmatch, scopes)):
        raise ValueError(f'{key} must be one word each, such as "read" or "issue:write"')


def check_link(key: str, url: str | None) -> None:
    """Raises `ValueError` unless `url` is safe to put in a public page and its headers."""
    check_url(key, url)
    if url and not re.fullmatch(r"\w+://[\w.:\[\]-]+([/?#]\S*)?", url, re.ASCII):
        raise ValueError(f"{key} must be a plain URL, with no spaces, user or password")


def check_pointer(key: str, pointer: str | None) -> None:
    if pointer and not pointer.startswith("/"):
        raise ValueError(f'{key} must be a JSON pointer, such as "/{pointer.replace(".", "/")}"')


def check_headers(headers: dict[str, str]) -> None:
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name may hold only letters, digits and hyphens")
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise ValueError(f"the value of the header {name} has a line break: remove it")
