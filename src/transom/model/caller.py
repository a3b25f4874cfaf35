"""Who is calling."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal
from uuid import UUID

from transom.problems import Problem
from transom.urls import limit_key

CallerKind = Literal["anonymous", "key", "oauth", "passthrough", "external", "custom"]


@dataclass(frozen=True, slots=True)
class Credential:
    """A caller's own credential for the upstream. It replaces the service credential."""

    headers: Mapping[str, str] = field(repr=False)
    keep_headers: frozenset[str] = frozenset()
    """Names of further `[upstream]` headers and query values to send with it."""
    on_rejected: Callable[[], None] | None = field(default=None, repr=False, compare=False)
    """Called when the upstream answers 401."""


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

_PLACEHOLDER = re.compile(r"\{caller\.(account|id)\}")
_IP_KEY = r"\d+\.\d+\.\d+\.\d+|[\da-f:]+/64"
"""The forms that `limit_key` gives an IP address."""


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
    return _PLACEHOLDER.search(text) is not None


def fill_caller(text: str, caller: Caller) -> str:
    """`text` with `{caller.account}` and `{caller.id}` filled in."""

    def value(match: re.Match[str]) -> str:
        if filled := caller.account if match[1] == "account" else caller.id:
            return filled
        raise Problem(
            "forbidden",
            "This call is made on behalf of an account, and the caller has none, so nothing was "
            "sent. Sign in with a credential that belongs to an account.",
            retryable=True,
        )

    return _PLACEHOLDER.sub(value, text)
