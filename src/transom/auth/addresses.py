"""Where the server listens, and where a request came from."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from transom.config import Settings
from transom.config.auth import is_loopback
from transom.problems import SetupError


def check_bind(settings: Settings, host: str, has_authenticator: bool) -> None:
    """Refuses to offer the service credential to a network by accident."""
    auth = settings.auth
    if not (is_loopback(host) or auth.signs_in or auth.anonymous or has_authenticator):
        raise SetupError(
            f"Listening on {host or 'every address'} would let anyone who reaches it call your "
            "API, since no sign-in is set up. Add [auth] keys = true and run "
            "`transom keys create`, or set [auth] anonymous = true if it is meant to be open."
        )


def client_address(peer: str, headers: Mapping[str, str], trusted_proxies: Sequence[str]) -> str:
    """The nearest hop that is not a trusted proxy. Anything further left may be forged."""
    if not trusted_proxies or not (forwarded := headers.get("x-forwarded-for")):
        return peer
    proxies = _networks(tuple(trusted_proxies))
    address = _parse(peer)
    for hop in reversed(forwarded.split(",")):
        if address is None or not any(address in proxy for proxy in proxies):
            break
        if (further := _parse(_without_port(hop.strip()))) is None:
            break
        address = further
    return peer if address is None else str(address)


def subscriber(address: str) -> str:
    """What limits are counted by: the address, or for IPv6 its /64, which one customer holds."""
    parsed = _parse(address)
    if isinstance(parsed, IPv6Address):
        return str(IPv6Network((int(parsed), 64), strict=False))
    return str(parsed or address)


@lru_cache(maxsize=16)
def _networks(proxies: tuple[str, ...]) -> list[IPv4Network | IPv6Network]:
    return [ip_network(proxy, strict=False) for proxy in proxies]


def _without_port(hop: str) -> str:
    if hop.startswith("["):
        return hop[1:].partition("]")[0]
    return hop.partition(":")[0] if hop.count(":") == 1 else hop


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address
