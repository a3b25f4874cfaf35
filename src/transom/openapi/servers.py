"""Where an operation is sent, and which of those addresses is the API's own."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import urljoin, urlsplit

from transom.model import Call, Json, JsonObject, Result, Tool
from transom.model.operation import Operation
from transom.openapi.document import Document, as_list, as_object, as_text
from transom.openapi.loader import display_name
from transom.problems import Problem
from transom.urls import is_below_localhost, is_loopback, is_url, origin_or_none

# RFC 2606, and what authors write for a host that each customer has to fill in.
_EXAMPLE_HOST = re.compile(r"(^|\.)(example\.|your[-_]|your(domain|host|server|site|company)\.)")


class ServerUrls:
    """The base URL of each operation: from the settings, or else from the document."""

    def __init__(
        self, document: Document, location: str, override: str | None, entry: str = ""
    ) -> None:
        """`entry` is the document's address as the user gave it, and `location` where that led."""
        self._document = document
        self._entry = entry
        self._location = display_name(location) if is_url(location) else ""
        self._override = override

    def base_url(self, *holders: JsonObject, prefer_https: bool = True) -> str:
        """Returns the base URL from the settings, else from `holders`, else from the document.

        `holders` are an operation and its path item, and the first that names a server wins. The
        result is empty if there is no usable URL.
        """
        if self._override:
            return self._override.rstrip("/")
        stated = self.stated(*holders, prefer_https=prefer_https)
        if origin_or_none(stated) is None:
            return ""
        url = urljoin(self._location, stated)
        parts = origin_or_none(url)
        if not (is_url(url) and parts and parts[1] and "{" not in url):
            return ""
        named, source = urlsplit(url), urlsplit(self._location)
        if named.port and named.netloc == source.netloc:
            # One port speaks one protocol, and the document has just come from this one.
            url = named._replace(scheme=source.scheme).geturl()
        return url.rstrip("/")

    def api_url(self, operations: Sequence[Operation]) -> str:
        """Returns the API's own base URL. An operation may be sent to another."""
        url = self.base_url()
        root = self._document.root
        is_used = any(operation.base_url == url for operation in operations)
        if url and (is_used or root.get("servers") or root.get("host")):
            return url
        # The document names no server at its root that is in use, so take an operation's, and
        # prefer one that needs a credential.
        own = sorted(operations, key=self.is_public)
        return next(filter(None, (operation.base_url for operation in own)), url)

    def is_public(self, operation: Operation) -> bool:
        """Returns True if the operation declares that it takes no credential."""
        security = self._security(operation)
        return isinstance(security, list) and not any(security)

    def may_be_public_part(self, operations: Sequence[Operation]) -> bool:
        """Whether the document may list only the operations that need no sign-in.

        That is so if it came from a URL, its API is on that host or on loopback, and none of
        `operations` requires a credential.
        """
        own = ServerUrls(self._document, self._location, None)
        if not (self._location and (url := own.base_url())):
            return False
        host = urlsplit(url).hostname or ""
        is_its_own = host == urlsplit(self._location).hostname or is_loopback(host)
        choices = (as_list(self._security(operation)) for operation in operations)
        return is_its_own and not any(each and all(each) for each in choices)

    def _security(self, operation: Operation) -> object:
        return operation.source.get("security", self._document.root.get("security"))

    def is_placeholder(self, url: str) -> bool:
        """Returns True if `url` is an example host, or a local host in a remote document."""
        if self._override or not (host := urlsplit(url).hostname):
            return False
        source = urlsplit(self._location).hostname
        if host == source:
            return False
        is_authors_own = _is_local(host) and source and not is_loopback(source)
        return bool(_EXAMPLE_HOST.search(host) or is_authors_own)

    def is_unconfirmed_http(self, url: str) -> bool:
        """Whether `url` is plain HTTP to another machine, and only the document asks for that."""
        # A user who fetches the document from there by plain HTTP has asked for that too.
        origins = {origin_or_none(each) for each in (url, self._entry, self._location)}
        return is_cleartext(url) and not self._override and len(origins) > 1

    def stated(self, *holders: JsonObject, prefer_https: bool = True) -> str:
        """The URL that the document gives, which may be relative."""
        root = self._document.root
        if not self._document.is_swagger:
            servers = (as_list(holder.get("servers")) for holder in (*holders, root))
            first, *others = next(filter(None, servers), ["/"])
            # As a reference, an empty URL would be the document's own address, which is no API.
            url = _filled(first) or "/"
            if prefer_https and is_cleartext(url):
                twin = f"https{url[4:]}".rstrip("/")
                return twin if twin in (_filled(each).rstrip("/") for each in others) else url
            return url
        path = "/" + as_text(root.get("basePath")).strip().lstrip("/")
        host = as_text(root.get("host")).strip().rpartition("://")[2].rstrip("/")
        schemes = next(filter(None, (as_list(h.get("schemes")) for h in (*holders, root))), [])
        if not host:
            return path
        if not schemes and self._location:
            return f"//{host}{path}"
        return (
            f"{'http' if 'http' in schemes and 'https' not in schemes else 'https'}://{host}{path}"
        )

    def base_path(self) -> str:
        """Returns the path of the document's own server URL, ignoring the settings.

        Empty for `/`.
        """
        # A variable with no default may stand for the host, or for the whole origin.
        path, has_host = re.subn(r"^([^/]*//|\{)[^/]*", "", self.stated())
        if not has_host and self._location and origin_or_none(path):
            path = urljoin(urlsplit(self._location).path, path)
        return path.rstrip("/") if path.startswith("/") and "{" not in path else ""

    def lacking_path(self) -> str:
        """The document's base path, if the URL in the settings has none."""
        is_bare = self._override and not urlsplit(self._override).path.strip("/")
        return self.base_path() if is_bare else ""


def is_cleartext(url: str) -> bool:
    """Whether what is sent to `url` crosses a network unencrypted."""
    scheme, host, _ = origin_or_none(url) or ("", None, None)
    return scheme == "http" and host is not None and not _is_local(host)


def _is_local(host: str) -> bool:
    return is_loopback(host) or is_below_localhost(host) or host in ("0.0.0.0", "::")


def with_hint_on_404(tools: Sequence[Tool], lacking_path: str) -> list[Tool]:
    """Wraps `tools` so that a 404 says that the base URL may lack `lacking_path`.

    The hint stops once any call has succeeded.
    """
    has_worked = False

    async def run(tool: Tool, call: Call) -> Result:
        nonlocal has_worked
        try:
            result = await tool.run(call)
        except Problem as problem:
            if has_worked or problem.status != 404:
                raise
            doubted = problem.extended()
            doubted.detail += (
                " This may not mean that the record is missing: the API's address in this "
                f"server's settings lacks the document's base path, {lacking_path}. If every call "
                "fails so, ask the operator to add it."
            )
            raise doubted from None
        has_worked = True
        return result

    return [replace(tool, run=partial(run, tool)) for tool in tools]


def _filled(server: Json) -> str:
    variables = as_object(as_object(server).get("variables"))

    def value(match: re.Match[str]) -> str:
        variable = as_object(variables.get(match[1]))
        choices = [*as_list(variable.get("default")), *as_list(variable.get("enum"))]
        return as_text(choices[0]) if choices else match[0]

    return re.sub(r"\{([^{}]*)\}", value, as_text(as_object(server).get("url", server))).strip()
