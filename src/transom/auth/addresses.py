"""Network addresses: where the server may listen, where a request came from, and its limits."""

import logging
from collections.abc import Mapping, Sequence
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Literal, get_args

from transom.auth.errors import InvalidCredential, TooManyAttempts
from transom.cache import Cache
from transom.config import Settings
from transom.config.auth import AuthLimits
from transom.problems import Problem, SetupError
from transom.store import Store
from transom.store.counters import RateCounter
from transom.urls import is_loopback, limit_key, parse_address

log = logging.getLogger("transom")

LimitName = Literal["registrations", "authorizations", "failures", "checks", "refreshes"]

_WINDOW_SECONDS = 60
_KNOWN_SECONDS = 24 * 3600


def check_bind(settings: Settings, host: str, has_authenticator: bool) -> None:
    """Refuses to listen beyond loopback with no sign-in, which would open the API to anyone."""
    auth = settings.auth
    is_local = is_loopback(host.strip("[]").lower())
    if not (is_local or auth.signs_in or auth.anonymous or has_authenticator):
        raise SetupError(
            f"Listening on {host or 'every address'} would let anyone who reaches it call your "
            "API, since no sign-in is set up. Add [auth] keys = true and run "
            "`transom keys create`, or set [auth] anonymous = true if it is meant to be open."
        )


def client_address(peer: str, headers: Mapping[str, str], trusted_proxies: Sequence[str]) -> str:
    """The client's address: the nearest hop that is not a trusted proxy. Others may be forged."""
    if not trusted_proxies or not (forwarded := headers.get("x-forwarded-for")):
        return peer
    proxies = _networks(tuple(trusted_proxies))
    address = parse_address(peer)
    for hop in reversed(forwarded.split(",")):
        if address is None or not any(address in proxy for proxy in proxies):
            break
        if (further := parse_address(_without_port(hop.strip()))) is None:
            break
        address = further
    return peer if address is None else str(address)


@lru_cache(maxsize=16)
def _networks(proxies: tuple[str, ...]) -> list[IPv4Network | IPv6Network]:
    return [ip_network(proxy, strict=False) for proxy in proxies]


def _without_port(hop: str) -> str:
    if hop.startswith("["):
        return hop[1:].partition("]")[0]
    return hop.partition(":")[0] if hop.count(":") == 1 else hop


class AddressLimits:
    """Rate limits for each address, on the work that is done before a caller has signed in."""

    def __init__(self, limits: AuthLimits, store: Store) -> None:
        self._counters = {
            name: RateCounter(store, f"auth.{name}:", getattr(limits, name), _WINDOW_SECONDS)
            for name in get_args(LimitName)
        }
        self._known_good: Cache[bool] = Cache()

    async def count(self, name: LimitName, address: str) -> None:
        """Counts one attempt. Raises `TooManyAttempts` at the limit, or `StoreUnavailable`."""
        try:
            await self._counters[name].take(limit_key(address))
        except Problem as refusal:
            raise TooManyAttempts(refusal.extra["retryAfter"]) from None

    async def count_failure(self, address: str, reason: InvalidCredential) -> None:
        await self.count("failures", address)
        log.info("Refused a credential from %s: %s.", address, reason)

    async def count_check(self, fingerprint: str, address: str) -> None:
        """Applies the address's rate limit before the API or an issuer is asked about a credential.

        One that was valid last time is exempt, as hosted clients share addresses with guessers.
        """
        if not self._known_good.get(fingerprint):
            await self.count("checks", address)

    def record_result(self, fingerprint: str, good: bool) -> None:
        if good:
            self._known_good.put(fingerprint, True, _KNOWN_SECONDS)
        else:
            self._known_good.drop(fingerprint)
