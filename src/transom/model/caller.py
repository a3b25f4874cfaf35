"""Who is calling."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal
from urllib.parse import quote
from uuid import UUID

from transom.config.placeholders import IDENTITY, PLACEHOLDER, WORKSPACE
from transom.model.values import Json
from transom.problems import Problem
from transom.urls import leaves_its_place, limit_key

CallerKind = Literal["anonymous", "key", "oauth", "passthrough", "external", "custom"]


@dataclass(frozen=True, slots=True)
class Credential:
    """A caller's own credential for the upstream. It replaces the service credential."""

    headers: Mapping[str, str] = field(repr=False)
    keep_headers: frozenset[str] = frozenset()
    """Names of further `[upstream]` headers and query values to send with it."""
    on_rejected: Callable[[], None] | None = field(default=None, repr=False, compare=False)
    """Called when the upstream answers 401."""
    latest: Callable[[], Awaitable["Credential"]] | None = field(
        default=None, repr=False, compare=False
    )
    """For a token that expires: gives the one to send now, renewed if need be, or a `Problem`."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """What else to hide in answers, such as the key that bought the token."""


@dataclass(frozen=True, slots=True)
class WorkspaceAccess:
    """The workspaces that a caller may use."""

    is_several: bool
    """True if each call must name its workspace."""
    current: Callable[[], Awaitable[Mapping[str, str]]]
    """Gives the name, by id, of each that was allowed and is still theirs. Raises a `Problem`."""


@dataclass(frozen=True, slots=True)
class Caller:
    id: str
    """An id that survives token refreshes. Cursors, limits and idempotency keys belong to it."""
    account: str | None = None
    scopes: frozenset[str] | None = frozenset({"read", "write"})
    """The scopes that the caller holds. `None` allows everything."""
    kind: CallerKind = "custom"
    client: str | None = None
    credential: Credential | None = field(default=None, repr=False)
    client_name: str = ""
    source: str = field(default="", repr=False)
    """The stored record behind the credential: a key's digest, or a grant's id."""
    grantable: frozenset[str] | None = None
    """The scopes that a new sign-in with the same key or login could give, if they are known."""
    attributes: Mapping[str, str] = field(default_factory=dict, hash=False)
    """What fills each `{caller.NAME}` of `[auth.attributes]`."""
    realm: str | None = field(default=None, repr=False)
    """The attributes in the API's URL, such as `eu`. `None` until the attributes are checked."""
    workspaces: WorkspaceAccess | None = field(default=None, repr=False, compare=False)
    """Set for a signed-in caller if `[auth.workspaces]` is on."""
    workspace: str = ""
    """During a call: the id of its workspace, once that is checked."""

    def __post_init__(self) -> None:
        # Users' authenticators build callers, often straight from a database row or from claims.
        for name in ("id", "account"):
            if isinstance(value := getattr(self, name), int | UUID):
                object.__setattr__(self, name, str(value))
        # In one string of scopes, `in` would match any substring.
        scopes: Iterable[str] | None = self.scopes
        if scopes is not None and not isinstance(scopes, frozenset):
            words = scopes.split() if isinstance(scopes, str) else scopes
            object.__setattr__(self, "scopes", frozenset(words))

    def has_scope(self, scope: str) -> bool:
        """Whether the caller holds `scope`. `write` implies `read`, in a group too."""
        held = self.scopes
        if held is None or scope in held:
            return True
        group, colon, level = scope.rpartition(":")
        return level == "read" and f"{group}{colon}write" in held


ANONYMOUS = Caller("anonymous", scopes=None, kind="anonymous")
"""The caller of a server with no sign-in, which answers only its own machine."""
PUBLIC = Caller("anonymous", kind="anonymous")
"""The caller of a server with `anonymous = true`, who may not use a tool with its own scope."""

_IP_KEY = r"\d+\.\d+\.\d+\.\d+|[\da-f:]+/64"
"""The forms that `limit_key` gives an IP address."""


def is_public(caller: Caller) -> bool:
    """Whether `caller` is `PUBLIC`, with or without the default attributes."""
    return caller.kind == "anonymous" and caller.scopes is not None


def account_of(caller: Caller) -> str:
    """The name by which a caller is listed and blocked, such as `42`, or `eu/42` with regions.

    An authenticator's caller may have only an id.
    """
    if not caller.account:
        return caller.id
    return f"{caller.realm}/{caller.account}" if caller.realm else caller.account


def in_workspace(caller: Caller, workspace: str) -> Caller:
    """`caller` for a call in `workspace`, which must have been checked. "" changes nothing."""
    if not workspace:
        return caller
    attributes = {**caller.attributes, WORKSPACE: workspace}
    return replace(caller, workspace=workspace, attributes=attributes)


def owner_of(caller: Caller) -> Json:
    """Whom an idempotency key or a handle belongs to: the caller, within their call's workspace."""
    return [caller.id, caller.workspace] if caller.workspace else caller.id


def keeper_of(caller: Caller, address: str) -> str:
    """Whom a task or a plan belongs to: the caller's id or, for the public, their address."""
    return sender_of(caller, address) if is_public(caller) else caller.id


def sender_of(caller: Caller, address: str) -> str:
    """The key that a caller's limits are counted by: their id or, if anonymous, their address.

    No id has the key of an address. Stored records are named by these keys, so ordinary ids and IP
    addresses stay as they are, and only what could be mistaken for the other kind gets a prefix.
    """
    return _key_of_address(address) if caller.kind == "anonymous" else _key_of_id(caller.id)


@lru_cache(maxsize=4096)
def _key_of_address(address: str) -> str:
    key = limit_key(address)
    return key if re.fullmatch(_IP_KEY, key) else f"address:{key}"


@lru_cache(maxsize=4096)
def _key_of_id(caller_id: str) -> str:
    is_ambiguous = re.match(f"{_IP_KEY}|address:|signed-in:", caller_id)
    return f"signed-in:{caller_id}" if is_ambiguous else caller_id


def has_placeholder(text: str) -> bool:
    return PLACEHOLDER.search(text) is not None


def fill_caller(text: str, caller: Caller) -> str:
    """`text` with each `{caller.NAME}` filled in."""
    return PLACEHOLDER.sub(lambda match: _value_of(match[1], caller), text)


def fill_url(url: str, caller: Caller) -> str:
    """`url` with each `{caller.NAME}` filled in."""
    if "{" not in url:
        return url

    def part(match: re.Match[str]) -> str:
        name = match[1]
        value = _value_of(name, caller)
        # An attribute is a choice or a DNS label. Only a choice may begin the URL.
        if name not in (*IDENTITY, WORKSPACE) or match.start() == 0:
            return value
        if leaves_its_place(value):
            detail = f"This caller's {name} cannot stand in a URL, so nothing was sent."
            raise Problem("forbidden", detail, retryable=True)
        return quote(value, safe="")

    return PLACEHOLDER.sub(part, url)


def _value_of(name: str, caller: Caller) -> str:
    own = {"account": caller.account, "id": caller.id}
    if value := own[name] if name in own else caller.attributes.get(name):
        return value
    detail = (
        "This call is made on behalf of an account, and the caller has none, so nothing was "
        "sent. Sign in with a credential that belongs to an account."
        if name in own
        else f"This call needs the caller's {name}, which is not known, so nothing was sent. "
        "Sign in with a credential that has one."
    )
    raise Problem("forbidden", detail, retryable=True)
