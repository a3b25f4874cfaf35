"""`server.json`: one address of a server, as the MCP registry describes it."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from transom.auth.attribute_headers import AttributeHeader, attribute_headers
from transom.config import Settings
from transom.model import Branding, JsonObject
from transom.openapi.prose import shortened, summarise
from transom.problems import SetupError
from transom.urls import parse_address, percent_but

_SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
_NAME = re.compile(r"[A-Za-z0-9.-]+/[A-Za-z0-9._-]+")
_LONGEST_NAME = 200
_LONGEST_TEXT = 100
_LONGEST_VALUE = 255
_PUBLIC_URL = re.compile(r"https://[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+(:\d+)?(/[\w.~/-]*)?", re.ASCII)
_VERSION_RANGE = re.compile(r"latest$|[\^~<>=]|v?\d[\d.]*(?: *\|\|| - v?\d|(?<=\.)[xX*](?:\.|$))")
_as_uri = percent_but("/:?#@!$&'()*+,;=")


class RegistryEntry(NamedTuple):
    json: JsonObject
    notes: list[str]
    """What the registry has no room for, and how to mend that."""


def registry_entry(
    settings: Settings,
    branding: Branding,
    address: str,
    *,
    server_name: str,
    about: str,
    signs_in: bool,
    name: str | None,
    description: str | None,
) -> RegistryEntry:
    """Describes the catalog at `address`. Raises `SetupError` for what the registry would refuse.

    `about` is the API's description. `name` and `description` are the user's own, if given.
    """
    base, notes = _public_url(settings), []
    if description is None:
        whole = summarise("", about) or f"Tools for {branding.title}."
        description = shortened(whole, _LONGEST_TEXT)
        if description != whole:
            notes.append(
                f"The description is cut to {_LONGEST_TEXT} characters: give --description."
            )
    elif not description.strip() or len(description) > _LONGEST_TEXT:
        raise SetupError(f"--description takes 1 to {_LONGEST_TEXT} characters.")
    title = shortened(branding.title, _LONGEST_TEXT)
    if title != branding.title:
        notes.append(f"The title is cut to {_LONGEST_TEXT} characters: set [server] title.")
    entry: JsonObject = {
        "$schema": _SCHEMA,
        "name": _checked_name(_name(base, server_name, address) if name is None else name),
        "title": title,
        "description": description,
        "version": _checked_version(branding.version),
    }
    if branding.website_url:
        entry["websiteUrl"] = _as_uri(branding.website_url)
    if icon := branding.icon and _as_uri(branding.icon):
        if icon.startswith("https://") and len(icon) <= _LONGEST_VALUE:
            entry["icons"] = [{"src": icon}]
        else:
            notes.append("The icon is left out: set [server] icon to a short https:// URL.")
    path = f"{settings.server.path.rstrip('/')}/{address}" if address else settings.server.path
    if (own := settings.server.path.rstrip("/")) and base.endswith(own):
        notes.append(f"The address has {own} twice: leave it out of [server] public_url.")
    remote: JsonObject = {"type": "streamable-http", "url": base + path}
    # A client finds OAuth by itself. A header would have it ask for a key instead.
    if signs_in and not (settings.auth.oauth or settings.auth.issuer):
        remote["headers"] = [
            _key_header(settings.auth.key_header, branding),
            *map(_attribute_header, attribute_headers(settings.auth)),
        ]
    return RegistryEntry(entry | {"remotes": [remote]}, notes)


def _public_url(settings: Settings) -> str:
    url, example = settings.server.public_url, 'such as "https://mcp.acme.example"'
    if url is None:
        raise SetupError(
            f"A listing needs the server's address. Set [server] public_url, {example}."
        )
    if not _PUBLIC_URL.fullmatch(url) or parse_address(urlsplit(url).hostname or ""):
        raise SetupError(
            "[server] public_url must be a public HTTPS address to be listed, with a domain name "
            f"and no user, password or query, {example}."
        )
    return url.rstrip("/")


def _name(base: str, server_name: str, address: str) -> str:
    """The host in reverse, which is the namespace that its owner can prove, and a name in it."""
    namespace = ".".join(reversed((urlsplit(base).hostname or "").split(".")))
    return f"{namespace}/{server_name}{'-' * bool(address)}{address.replace('/', '-')}"


def _checked_name(name: str) -> str:
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise SetupError(
            "The registry takes a name of a domain in reverse, one slash and a word, in at most "
            f"{_LONGEST_NAME} characters. Give one with --name, such as example.acme/billing."
        )
    return name


def _checked_version(version: str) -> str:
    if _VERSION_RANGE.match(version) or len(version) > _LONGEST_VALUE:
        raise SetupError(
            f'The registry takes one exact version, and "{version[:40]}" is none. '
            'Set [server] version, such as "1.0.0".'
        )
    return version


def _key_header(own_header: str | None, branding: Branding) -> JsonObject:
    """The header for which a client asks its user. It holds a placeholder, and never a key."""
    about = branding.key_help or f"Your key for {branding.title}."
    key = {"description": about, "isRequired": True, "isSecret": True}
    if own_header:
        return {"name": own_header, **key}
    return {"name": "Authorization", **key, "value": "Bearer {key}", "variables": {"key": key}}


def _attribute_header(header: AttributeHeader) -> JsonObject:
    entry = {"name": header.name, "description": header.description, "isRequired": header.required}
    known = {"choices": header.choices, "default": header.default}
    return entry | {field: value for field, value in known.items() if value}
