"""This server as OAuth sees it: its public addresses, and the challenges that point to them."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from transom.auth.refusals import Denied
from transom.config import Settings
from transom.config.auth import SCOPE, check_secure_url
from transom.model import JsonObject
from transom.problems import Problem, SetupError

METADATA_PATH = "/.well-known/oauth-protected-resource"

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class ProtectedResource:
    """All of it comes from `public_url`, and none from a request's `Host`."""

    def __init__(self, settings: Settings, name: str, scopes: Iterable[str]) -> None:
        self.name = name
        self.base = _checked_base(settings.server.public_url)
        self.origin = _origin(self.base)
        self.prefix = urlsplit(self.base).path
        self.path = settings.server.path.rstrip("/")
        self.url = self.base + self.path
        # Under the prefix, since that works even where the host's root is not ours.
        self.metadata_url = self.base + METADATA_PATH + self.path
        external = settings.auth.issuer
        self.metadata: JsonObject = {
            "resource": self.url,
            "authorization_servers": [external.url if external else self.base],
            "scopes_supported": [scope for scope in scopes if scope != "offline_access"],
            "bearer_methods_supported": ["header"],
            "resource_name": name,
        }

    def is_named_by(self, indicator: str) -> bool:
        """RFC 8707, as clients send it: also with a trailing slash, or as the bare origin."""
        try:
            origin, parts = _origin(indicator), urlsplit(indicator)
        except ValueError:
            return False
        paths = ("", self.prefix, self.prefix + self.path)
        is_bare = not (parts.query or parts.fragment)
        return origin == self.origin and parts.path.rstrip("/") in paths and is_bare


class Challenges:
    """The 401s and the 403 of RFC 6750, section 3."""

    def __init__(
        self, resource: ProtectedResource | None, scopes: Iterable[str], key_header: str | None
    ) -> None:
        self._metadata = {"resource_metadata": resource.metadata_url} if resource else {}
        self._scope = {"scope": " ".join(scopes)} if resource else {}
        also = f", or a key as {key_header}" if key_header else ""
        self._how = f"Send a key or token as Authorization: Bearer{also}."

    def missing(self) -> Denied:
        problem = Problem("unauthorized", f"This server needs sign-in. {self._how}")
        return _challenge(problem, **self._metadata, **self._scope)

    def invalid(self) -> Denied:
        problem = Problem("unauthorized", "The credential is not valid. Sign in again.")
        return _challenge(problem, error="invalid_token", **self._metadata, **self._scope)

    def insufficient(self, held: Iterable[str], needed: Iterable[str]) -> Denied:
        missing = " ".join(needed)
        detail = f"This needs the scope {missing}. Sign in again and allow it."
        # What is held is named too, or the new token would lose it.
        sendable = sorted(filter(SCOPE.fullmatch, held))
        scope = " ".join(dict.fromkeys((*sendable, *missing.split())))
        problem = Problem("insufficient_scope", detail, scope=missing)
        return _challenge(problem, error="insufficient_scope", scope=scope, **self._metadata)


def _challenge(problem: Problem, **parameters: str) -> Denied:
    listed = ", ".join(f'{name}="{value}"' for name, value in parameters.items())
    return Denied(problem, {"WWW-Authenticate": f"Bearer {listed}".rstrip()})


def _origin(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    return f"{parts.scheme}://{host}"


def _checked_base(public_url: str | None) -> str:
    if public_url is None:
        raise SetupError(
            "OAuth needs the address that clients use. Set [server] public_url, such as "
            '"https://mcp.acme.example" or "http://127.0.0.1:8000".'
        )
    try:
        check_secure_url("public_url", public_url)
    except ValueError as error:
        raise SetupError(f"[server] {error}, since OAuth tokens are sent to it.") from None
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.~/-]*)?", public_url, re.ASCII):
        raise SetupError(
            "[server] public_url names the OAuth issuer, so it may hold only a host, a port and a "
            "plain path. Remove the rest."
        )
    return public_url.rstrip("/")
