"""Finds the name of the client behind a call, such as "Claude".

A client of an older revision gives its name only in `initialize`, and there is no session. Its
later calls are taken to be those with the same caller and User-Agent.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

from transom.model import Caller, Json
from transom.model.caller import sender_of
from transom.naming import printable
from transom.store import Keyring, Store
from transom.usage.history import RecentHistory

_LONGEST_NAME = 64
_MAX_REMEMBERED = 5000
_REMEMBER_SECONDS = 7 * 86400


class _ClientNameEntry(Struct, frozen=True):
    at: float
    name: str


class ClientNames:
    """Remembers the names that clients give in `initialize`, to attribute their later calls."""

    def __init__(self, store: Store, keyring: Keyring, *, shared: bool) -> None:
        """With `shared`, names are also saved in the store, so that other workers learn them."""
        self._now = store.now
        self._shared = shared
        self._told_here: dict[str, str] = {}
        history = RecentHistory(store, keyring, "clients", _ClientNameEntry, _REMEMBER_SECONDS)
        self._history = history
        self.introductions, self.flush, self.close = history.of, history.flush, history.close

    def introduce(
        self, caller: Caller, address: str, headers: Mapping[str, str], info: Json
    ) -> None:
        """Remembers the `clientInfo` of an `initialize`."""
        if not caller.client_name and (name := _name_in(info)):
            key = _key(caller, address, headers.get("user-agent", ""))
            if len(self._told_here) >= _MAX_REMEMBERED:
                del self._told_here[next(iter(self._told_here))]
            self._told_here[key] = name
            if self._shared:
                self._history.add(key, _ClientNameEntry(self._now(), name))

    def identify(
        self, caller: Caller, address: str, headers: Mapping[str, str], info: Json
    ) -> tuple[str, str]:
        """Returns the best name that this worker knows for the client, and a key into the history.

        Another worker may have stored a better name under the key. A certain name has an empty key.
        """
        # An OAuth client's registered name comes first, since the person saw and approved it.
        if caller.client_name:
            return _shown(caller.client_name[:_LONGEST_NAME]), ""
        if info is not None and (name := _name_in(info)):
            return name, ""
        agent = headers.get("user-agent", "")
        key = _key(caller, address, agent)
        return self._told_here.get(key) or _product(agent[:_LONGEST_NAME]), key


def _key(caller: Caller, address: str, agent: str) -> str:
    return f"{sender_of(caller, address)} {agent[:200]}"


def _name_in(info: Json) -> str:
    name = info.get("name") if isinstance(info, dict) else None
    return _shown(name[:_LONGEST_NAME]) if isinstance(name, str) else ""


@lru_cache(maxsize=256)
def _product(agent: str) -> str:
    """Returns the product name that starts a User-Agent, without its version (RFC 9110, 10.1.5)."""
    return _shown(re.split(r"[/(]", agent)[0])


def _shown(name: str) -> str:
    return printable(name.strip())
