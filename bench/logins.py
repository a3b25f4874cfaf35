"""What a call costs with each way to sign in, and what many customers' hosts cost."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from bench import api
from bench.instructions import counted_server, per_call
from bench.load import get
from bench.processes import TRANSOM, ServerProcess, serving
from bench.tables import print_table
from support.logins import LoginVendor
from support.sign_in import OAuthApp, query_of

HOSTS = (10, 100, 1000, 3000)
_AT_ONCE = 16

_VERIFY = {"verify": "GET /me", "account": "/id"}
_KEY = {"auth.passthrough": _VERIFY}
_EXCHANGE = {"request": "POST /login", "token": "/access_token", "expires_in": "/expires_in"}
_EXCHANGED = {"auth.passthrough": _VERIFY | {"exchange": _EXCHANGE | {"body": {"key": "{key}"}}}}
_BY_PASSWORD = _EXCHANGE | {"body": {"email": "{user}", "password": "{password}"}}
_PASSWORD = {"auth.passthrough": _VERIFY | {"exchange": _BY_PASSWORD}}
_CLIENT = {"client_id": "bench", "authorization_url": "/authorize", "token_url": "/token"}
_OAUTH2 = {"auth.oauth.oauth2": _VERIFY | _CLIENT}
_ISSUER = {"server.public_url": "${PUBLIC_URL}", "server.secret": "b" * 32, "auth.oauth": {}}

SignIn = Callable[[ServerProcess], ServerProcess]
"""Gives the server as a signed-in caller reaches it."""


def cost(api_url: str) -> None:
    regions = {
        "upstream.url": "{caller.region}",
        "auth.attributes.region": {
            "choices": {"us": api_url, "eu": f"{api_url}/eu"},
            "header": "X-Region",
            "default": "us",
        },
    }
    key = {"In a header": _by_header(), "Behind a grant": _by_consent(key=api.CUSTOMER_KEY)}
    key_in_region = {
        "In a header": _by_header({"X-Region": "eu"}),
        "Behind a grant": _by_consent(key=api.CUSTOMER_KEY, region="eu"),
    }
    logins = {
        "A key": (_KEY, key),
        "An exchanged key": (_EXCHANGED, key),
        "A password": (_PASSWORD, {"Behind a grant": _by_consent(user="a", password="password")}),
        "OAuth 2": (_OAUTH2, {"Behind a grant": _by_oauth2}),
        "A key and a region": (_KEY | regions, key_in_region),
        "An exchanged key and a region": (_EXCHANGED | regions, key_in_region),
    }
    rows, of_a_key = [], {}
    for title, (settings, ways) in logins.items():
        with counted_server(api_url, settings=_toml(_ISSUER | settings)) as server:
            for way, sign_in in ways.items():
                count = per_call(sign_in(server), get(1))
                ratio = count / of_a_key.setdefault(way, count)
                rows.append((title, way, f"{count / 1000:,.0f}", f"{ratio:.3f}"))
    print_table(["Login", "Sent", "Instructions per call, thousands", "Ratio to a key"], rows)


def hosts(api_url: str) -> None:
    """Each customer has a key and a host of their own, and makes three reads."""
    port = urlsplit(api_url).port
    settings = _KEY | {
        "upstream.url": f"http://{{caller.site}}.localhost:{port}",
        "auth.attributes.site": {"header": "X-Site", "default": "site0"},
        "auth.limits.checks": 1_000_000,  # All the customers come from one address.
    }
    rows = []
    for count in HOSTS:
        with serving(TRANSOM, api_url, settings=_toml(settings)) as server:
            connections = max(_read_at_each_site(server, count, port))
            rows.append((f"{count:,}", f"{server.megabytes():.0f}", connections))
    print_table(["Hosts", "Memory, MB", "Most connections to the API"], rows)


def _read_at_each_site(server: ServerProcess, sites: int, port: int) -> Iterator[int]:
    """Yields the number of open connections after each round of reads."""
    read = get(1)

    def read_at(site: int) -> None:
        customer = _by_header({"X-Site": f"site{site}"}, f"{api.CUSTOMER_KEY}{site}")(server)
        read.check(customer, modern=False)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for _ in range(3):
            list(pool.map(read_at, range(sites)))
            yield _connections_to(port)


def _connections_to(port: int) -> int:
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    established = "01"
    return sum(each[2].endswith(f":{port:04X}") and each[3] == established for each in sockets)


def _by_header(headers: dict[str, str] | None = None, key: str = api.CUSTOMER_KEY) -> SignIn:
    return lambda server: replace(server, keys=[key], more_headers=headers or {})


def _by_consent(**form: str) -> SignIn:
    def sign_in(server: ServerProcess) -> ServerProcess:
        app = _app_of(server)
        return _redeemed(server, app, app.consent(**form))

    return sign_in


def _by_oauth2(server: ServerProcess) -> ServerProcess:
    app = _app_of(server)
    callback = LoginVendor().approve(app.consent())
    return _redeemed(server, app, app.http.get(callback))


def _app_of(server: ServerProcess) -> OAuthApp:
    return OAuthApp(server.url.removesuffix("/mcp"))


def _redeemed(server: ServerProcess, app: OAuthApp, redirect: object) -> ServerProcess:
    return replace(server, keys=[app.redeem(query_of(redirect)["code"]).json()["access_token"]])


def _toml(settings: dict, prefix: str = "") -> str:
    """One line with a dotted key for each value."""
    has_own_table = "auth.oauth.oauth2" in settings
    return "".join(
        _toml(value, f"{prefix}{name}.")
        if isinstance(value, dict) and (value or has_own_table)
        else f"{prefix}{name} = {json.dumps(value)}\n"
        for name, value in settings.items()
    )
