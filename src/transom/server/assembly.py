"""What a server offers: its documents, guides and functions, made into one catalogue."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import structs

from transom.catalog import Catalog
from transom.config import Settings, UpstreamSettings, load_settings
from transom.model import Offer, Tool
from transom.problems import SetupError
from transom.version import __version__
from transom.web.asgi import App

if TYPE_CHECKING:
    from transom.sources.docs import Documentation
    from transom.sources.openapi import Api
    from transom.upstream import Upstream

Spec = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Document:
    """An OpenAPI document, and what it has that differs from `[upstream]`."""

    spec: Spec
    upstream: str | App | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def load(self, settings: Settings, earlier: Sequence["Loaded"]) -> "Loaded":
        from transom.sources.openapi import load_api
        from transom.upstream import IN_PROCESS_URL, Upstream

        app = self.upstream if callable(self.upstream) else None
        url = IN_PROCESS_URL if callable(self.upstream) else self.upstream
        if url is not None:
            settings = load_settings(None, {"upstream": {"url": url}}, settings)
            settings = _kept_to_their_api(settings, earlier, url)
        if self.headers:
            settings = load_settings(None, {"upstream": {"headers": self.headers}}, settings)
        upstream = Upstream(settings.upstream, settings.limits, app)
        return Loaded(load_api(self.spec, settings, upstream), upstream, app is not None)

    def yielding(self, before: UpstreamSettings, after: UpstreamSettings) -> "Document":
        """Without its own address and headers, where `after` has new ones."""
        new = {name.lower() for name, _ in after.headers.items() - before.headers.items()}
        return replace(
            self,
            upstream=self.upstream if after.url == before.url else None,
            headers={name: text for name, text in self.headers.items() if name.lower() not in new},
        )


@dataclass(frozen=True)
class Loaded:
    api: "Api"
    upstream: "Upstream"
    in_process: bool


class Assembly:
    def __init__(self, settings: Settings, loaded: Sequence[Loaded], functions: Offer) -> None:
        from transom.sources.shaping import shape

        self.settings = settings
        self.loaded = loaded
        self.apis = [each.api for each in loaded]
        first = self.apis[0] if self.apis else None
        self.name = name_for(settings, self.apis)
        self.title = settings.server.name or (first and first.title) or self.name
        self.version = (first and first.version) or __version__

        operations = [tool for api in self.apis for tool in api.tools]
        tools, warnings = shape([*operations, *functions.tools], settings.tools)
        self.offer = Offer(
            tools=tools,
            resources=functions.resources,
            prompts=functions.prompts,
            warnings=[*(warning for api in self.apis for warning in api.warnings), *warnings],
            sends_logs=functions.sends_logs,
        )
        self.documentation = self._document([*operations, *functions.tools])
        if self.documentation:
            self.offer += self.documentation.offer
        self.catalog = Catalog(self.offer, settings, (first and first.description) or "")

    def check_upstreams(self) -> None:
        """A document with no server URL can be listed, but not called."""
        for api in self.apis:
            if not api.base_url and self.catalog.mode != "docs":
                raise SetupError(
                    f"{api.source} does not give the address of its API. "
                    "Add --upstream URL, or url under [upstream]."
                )

    @cached_property
    def key_checker(self) -> tuple["Upstream | None", str]:
        """The upstream that `[auth.passthrough]` asks, and its URL."""
        if self.loaded:
            return self.loaded[0].upstream, self.loaded[0].api.base_url
        if url := self.settings.upstream.url:
            from transom.upstream import Upstream

            return Upstream(self.settings.upstream, self.settings.limits), url
        return None, ""

    async def close(self) -> None:
        for upstream in {self.key_checker[0], *(each.upstream for each in self.loaded)}:
            if upstream:
                await upstream.close()

    def _document(self, tools: Sequence[Tool]) -> "Documentation | None":
        settings = self.settings
        if not (settings.docs.guides or settings.docs.api or settings.tools.mode == "docs"):
            return None
        from transom.sources.docs import documentation
        from transom.sources.shaping import selected

        shown = selected(tools, settings.tools)
        return documentation(self.name, self.title, self.apis, shown, settings)


def _kept_to_their_api(settings: Settings, loaded: Sequence[Loaded], url: str) -> Settings:
    """The credentials in `[upstream]` are those of `[api] spec`. No other origin gets them."""
    from transom.upstream.redirects import origin

    owners = [each.api.base_url for each in loaded[: len(settings.api.specs)]]
    if not owners or origin(url) in map(origin, owners):
        return settings
    upstream = structs.replace(
        settings.upstream, headers={}, query={}, oauth=None, client_cert=None, client_key=None
    )
    return structs.replace(settings, upstream=upstream)


def name_for(settings: Settings, apis: Sequence["Api"]) -> str:
    """The name is also the scheme of resource URIs, so it keeps to RFC 3986, section 3.1."""
    given = settings.server.name or (apis[0].title if apis else "")
    plain = unicodedata.normalize("NFKD", given).encode("ascii", "ignore").decode().lower()
    slug = re.sub(r"[^a-z0-9]+", "-", plain)[:48].strip("-")
    return slug if slug[:1].isalpha() else f"api-{slug}".rstrip("-")
