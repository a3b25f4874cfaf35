"""`[auth.issuer] scope_prefix`: translates between our scopes and an external issuer's."""

from collections.abc import Collection, Iterable

from transom.auth.scopes import Scopes
from transom.config import Settings

_OPENID_SCOPES = ("openid", "offline_access", "profile", "email", "address", "phone")


class ScopePrefixes:
    """What stands before our scopes at each path.

    Cognito and Entra refuse a scope that does not belong to the `resource` that a client names. So
    a prefix that is the endpoint's own URL becomes, at each address, that address's URL.
    """

    def __init__(self, settings: Settings, scopes: Scopes) -> None:
        self.main = settings.auth.issuer.scope_prefix if settings.auth.issuer else ""
        self._scopes = scopes
        base = (settings.server.public_url or "").rstrip("/")
        is_own_url = self.main == f"{base}{settings.server.path.rstrip('/')}/"
        endpoints = settings.endpoints if is_own_url else {}
        self._by_path = {path: f"{base}{path}/" for path in endpoints}
        self._read_only = {
            self._by_path[path] for path, at in endpoints.items() if settings.is_read_only(at)
        }
        self._longest_first = sorted({self.main, *self._by_path.values()}, key=len, reverse=True)

    def add(self, scopes: Iterable[str], path: str) -> list[str]:
        """`scopes` as a client of `path` must ask the issuer for them."""
        prefix = self._by_path.get(path, self.main)
        return [s if s in _OPENID_SCOPES else prefix + s.removeprefix(self.main) for s in scopes]

    def remove(self, words: Iterable[str], audiences: Collection[str]) -> frozenset[str]:
        """Our scopes in a token. What was granted for a read-only address allows only reading."""
        named = {f"{audience}/" for audience in audiences}.intersection(self._longest_first)
        only_reads = bool(named) and named <= self._read_only
        held: set[str] = set()
        for word in words:
            prefix = next(filter(word.startswith, self._longest_first), "")
            scope = [word.removeprefix(prefix)]
            is_narrowed = only_reads or prefix in self._read_only
            held.update(self._scopes.for_reading(scope) if is_narrowed else scope)
        return frozenset(held)
