"""This server as OAuth sees it: its public addresses, and the challenges that point to them."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

from transom.auth.attribute_headers import attribute_headers
from transom.auth.errors import AccessDenied
from transom.auth.scope_prefixes import ScopePrefixes
from transom.auth.scopes import Scopes
from transom.config import ServerSettings, Settings
from transom.config.table import SCOPE, check_secure_url
from transom.model import JsonObject
from transom.problems import Problem, SetupError
from transom.urls import HTTP_PORTS

METADATA_PATH = "/.well-known/oauth-protected-resource"


class ProtectedResource:
    """The URLs and metadata of RFC 9728. They come from `public_url`, never from `Host`."""

    def __init__(self, settings: Settings, name: str, scopes: Scopes) -> None:
        self.name = name
        self.base = _checked_base(settings.server.public_url)
        self.origin = _origin(self.base)
        self.prefix = urlsplit(self.base).path
        self.path = settings.server.path.rstrip("/")
        self.url = self.base + self.path
        self.paths = list(settings.endpoints)
        """`path`, and each toolset's path below it. A token for one is valid at all of them."""
        # The metadata is under the prefix, which works even where the host's root is not ours.
        self.metadata_url = self.base + METADATA_PATH + self.path
        external = settings.auth.issuer
        self.prefixes = ScopePrefixes(settings, scopes)
        self._read_only = {p for p, at in settings.endpoints.items() if settings.is_read_only(at)}
        self._advertised = scopes.advertised
        self._for_reading = scopes.for_reading(scopes.advertised)
        if external and not {*self._for_reading} <= {*scopes.advertised}:
            self._for_reading = scopes.advertised  # The issuer may know no narrower scope.
        self.metadata: JsonObject = {
            "resource": self.url,
            "authorization_servers": [external.url if external else self.base],
            "scopes_supported": self._supported_at(self.path),
            "bearer_methods_supported": ["header"],
            "resource_name": name,
            **policy_links("resource", settings.server),
        }

    def metadata_at(self, path: str) -> JsonObject:
        """The metadata for one path, which must name that very URL (RFC 9728, section 3.3)."""
        own = {"resource": self.base + path, "scopes_supported": self._supported_at(path)}
        return self.metadata | own

    def scopes_at(self, path: str) -> tuple[str, ...]:
        """The scopes that a client first asks for at `path`.

        A token is valid at every path, so a read-only path asks only for reading.
        """
        return self._for_reading if path in self._read_only else self._advertised

    def only_reads(self, indicators: Sequence[str]) -> bool:
        """Whether all the addresses that a client names as its `resource` are read-only."""
        paths = {urlsplit(each).path.rstrip("/").removeprefix(self.prefix) for each in indicators}
        return self.path in self._read_only or (bool(paths) and paths <= self._read_only)

    def challenge_at(self, toolset: str, denied: AccessDenied) -> AccessDenied:
        """`denied`, with its `WWW-Authenticate` pointing to the metadata of `toolset`'s address.

        In a 401, `scope` also becomes the scopes that a client first asks for there. Any
        scope gets that address's prefix.
        """
        if not (challenge := denied.headers.get("WWW-Authenticate")):
            return denied
        challenge = challenge.replace(f'"{self.metadata_url}"', f'"{self.metadata_url}/{toolset}"')
        path = f"{self.path}/{toolset}"

        def scope(named: re.Match[str]) -> str:
            ours = self.scopes_at(path) if denied.problem.status == 401 else named[1].split()
            return f'scope="{" ".join(self.prefixes.add(ours, path))}"'

        challenge = re.sub(r'scope="([^"]*)"', scope, challenge)
        return AccessDenied(denied.problem, {**denied.headers, "WWW-Authenticate": challenge})

    def accepts_indicator(self, indicator: str) -> bool:
        """Whether a `resource` parameter (RFC 8707) names this server.

        Clients also send it with a trailing slash, or as the bare origin.
        """
        try:
            origin, parts = _origin(indicator), urlsplit(indicator)
        except ValueError:
            return False
        paths = ("", self.prefix, *(self.prefix + path for path in self.paths))
        is_bare = not (parts.query or parts.fragment)
        return origin == self.origin and parts.path.rstrip("/") in paths and is_bare

    def _supported_at(self, path: str) -> list[str]:
        return self.prefixes.add((s for s in self.scopes_at(path) if s != "offline_access"), path)


class Challenges:
    """The 401s and the 403 of RFC 6750, section 3."""

    def __init__(
        self, settings: Settings, resource: ProtectedResource | None, scopes: Scopes
    ) -> None:
        self._resource = resource
        self._scopes = scopes
        self._metadata = {"resource_metadata": resource.metadata_url} if resource else {}
        self._scope = self._scope_parameter(resource.scopes_at(resource.path) if resource else ())
        key_header, key_help = settings.auth.key_header, settings.server.key_help or ""
        also = f", or a key as {key_header}" if key_header else ""
        self._how = f"Send a key or token as Authorization: Bearer{also}. {key_help}".strip()
        chosen = " and ".join(header.name for header in attribute_headers(settings.auth))
        self._where = f" With a key, check {chosen} too." if chosen else ""

    def missing(self) -> AccessDenied:
        problem = Problem("unauthorized", f"This server needs sign-in. {self._how}")
        return _challenge(problem, **self._metadata, **self._scope)

    def invalid(self) -> AccessDenied:
        problem = Problem(
            "unauthorized", f"The credential is not valid. Sign in again.{self._where}"
        )
        return _challenge(problem, error="invalid_token", **self._metadata, **self._scope)

    def insufficient(self, held: Iterable[str], needed: Iterable[str]) -> AccessDenied:
        missing = " ".join(needed)
        detail = f"This needs the scope {missing}. Sign in again and allow it."
        # The scopes that the caller holds are named too, or the new token would lose them.
        kept: Iterable[str] = sorted(filter(SCOPE.fullmatch, held))
        # The prefix would spoil another API's scopes.
        if self._resource and self._resource.prefixes.main:
            kept = self._scopes.known(" ".join(kept))
        scope = self._scope_parameter(dict.fromkeys((*kept, *missing.split())))
        problem = Problem("insufficient_scope", detail, scope=missing)
        return _challenge(problem, error="insufficient_scope", **scope, **self._metadata)

    def _scope_parameter(self, scopes: Iterable[str]) -> dict[str, str]:
        resource = self._resource
        return {"scope": " ".join(resource.prefixes.add(scopes, resource.path))} if resource else {}


def policy_links(prefix: str, server: ServerSettings) -> JsonObject:
    """The privacy and terms links, as metadata: `resource_…` in RFC 9728, `op_…` in RFC 8414."""
    links = {f"{prefix}_policy_uri": server.privacy_url, f"{prefix}_tos_uri": server.terms_url}
    return {name: url for name, url in links.items() if url}


def _challenge(problem: Problem, **parameters: str) -> AccessDenied:
    listed = ", ".join(f'{name}="{value}"' for name, value in parameters.items())
    return AccessDenied(problem, {"WWW-Authenticate": f"Bearer {listed}".rstrip()})


def _origin(url: str) -> str:
    """The origin of `url`, as a browser writes it in `Origin`."""
    parts = urlsplit(url)
    host = parts.netloc.lower().removesuffix(f":{HTTP_PORTS.get(parts.scheme)}")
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
