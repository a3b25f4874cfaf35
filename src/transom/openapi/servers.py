"""Where an operation is sent."""

import re
from urllib.parse import urljoin, urlsplit

from transom.model import Json, JsonObject
from transom.openapi.document import Document, as_list, as_object, as_text
from transom.openapi.files import display_name, is_url, origin_or_none


class ServerUrls:
    """The base URL of each operation: from the settings, or else from the document."""

    def __init__(self, document: Document, location: str, override: str | None) -> None:
        self._document = document
        self._location = display_name(location) if is_url(location) else ""
        self._override = override

    def base_url(self, *holders: JsonObject) -> str:
        """The first of `holders` that names a server beats the rest, and the document."""
        if self._override:
            return self._override.rstrip("/")
        stated = self.stated(*holders)
        if origin_or_none(stated) is None:
            return ""
        url = urljoin(self._location, stated)
        parts = origin_or_none(url)
        return url.rstrip("/") if is_url(url) and parts and parts[1] and "{" not in url else ""

    def stated(self, *holders: JsonObject) -> str:
        """The URL that the document gives, which may be relative."""
        root = self._document.root
        if not self._document.is_swagger:
            servers = (as_list(holder.get("servers")) for holder in (*holders, root))
            # As a reference, an empty URL would be the document's own address, which is no API.
            return _filled(next(filter(None, servers), ["/"])[0]) or "/"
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

    def warnings(self) -> list[str]:
        stated = self.stated()
        if not self._override or origin_or_none(stated) is None:
            return []
        base_path = urlsplit(stated).path.rstrip("/")
        if not base_path.startswith("/") or urlsplit(self._override).path.strip("/"):
            return []
        return [
            f"The document's base path is {base_path}, and the upstream URL has none. If calls "
            f"answer 404, use {display_name(self._override).rstrip('/')}{base_path}."
        ]


def _filled(server: Json) -> str:
    variables = as_object(as_object(server).get("variables"))

    def value(match: re.Match[str]) -> str:
        variable = as_object(variables.get(match[1]))
        choices = [*as_list(variable.get("default")), *as_list(variable.get("enum"))]
        return as_text(choices[0]) if choices else match[0]

    return re.sub(r"\{([^{}]*)\}", value, as_text(as_object(server).get("url", server))).strip()
