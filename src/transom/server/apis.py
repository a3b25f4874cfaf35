"""The APIs of a server. Each owns its document, address, credential and prefix.

`[api]` with `[upstream]`, `[apis.NAME]` and `add_openapi` are three ways to write an
`ApiDefinition`, and only this module tells them apart.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from msgspec import structs

from transom.auth import Attributes
from transom.config import ApiSettings, Poll, Settings, UpstreamSettings, load_settings
from transom.config.placeholders import filled, placeholders_in
from transom.model import Tool
from transom.naming import MAX_NAME, fitted
from transom.openapi.api import Api, Spec, load_api
from transom.openapi.servers import is_cleartext
from transom.problems import SetupError
from transom.upstream import IN_PROCESS_URL, Upstream
from transom.urls import origin
from transom.web.asgi import App


@dataclass(frozen=True, kw_only=True, repr=False)
class ApiDefinition:
    """Everything that is needed to load one API: its document, address and credential."""

    spec: Spec
    document: ApiSettings
    """How `spec` is fetched and changed."""
    upstream: UpstreamSettings
    app: App | None = None
    """The ASGI app to call in process, in place of the network, if any."""
    caller_credential: bool = True
    name: str = ""
    """The NAME of the API's `[apis.NAME]`, or empty if it has none."""
    prefix: str = ""
    table: str = "[upstream]"
    """The settings table that `upstream` comes from, for error messages."""
    url_setting: str = "--upstream URL, or url under [upstream]"


@dataclass(frozen=True)
class ApiSource:
    """One API, loaded: its tools, and the client that holds its credential."""

    definition: ApiDefinition
    api: Api
    upstream: Upstream
    provenance: tuple[str, ...]
    """The API's name, title, file name, URL and document location, which tell it from other APIs.

    Each of its tools has the same tuple as `http.provenance`, and is matched to the API by it.
    """


@dataclass(frozen=True)
class AddedApi:
    """The arguments of one `Server.add_openapi`."""

    spec: Spec
    upstream: str | App | None
    headers: Mapping[str, str] = field(repr=False)
    caller_credential: bool

    def overridden(self, table: Mapping[str, Any]) -> "AddedApi":
        """Returns a copy without the address and headers that a later `[upstream]` replaces."""
        new = {name.lower() for name in table.get("headers", ())}
        return replace(
            self,
            upstream=None if table.get("url") else self.upstream,
            headers={name: text for name, text in self.headers.items() if name.lower() not in new},
        )


@dataclass(frozen=True)
class ApiList:
    """The APIs that `add_openapi` added to a `Server`, and how later overrides affect them."""

    added: tuple[AddedApi, ...] = ()
    has_stand_in: bool = False
    """True if an override has given `[upstream]` an address or a credential, as a test does."""

    def definitions(self, settings: Settings) -> list[ApiDefinition]:
        """Defines every API. Raises `SetupError` if an address or credential has no clear owner."""
        definitions = _define(settings, self.added)
        if self.has_stand_in and (tables := _tables_if_all_named(definitions)):
            raise SetupError(
                "No API takes the address or credential that was given for [upstream], so calls "
                f"would still reach the configured one. Give it for {tables}."
            )
        return definitions

    def with_stand_in(self, table: Mapping[str, Any]) -> "ApiList":
        """Returns a copy that notes whether an `[upstream]` override has an address or credential.

        If it has, `definitions` requires some API to use it.
        """
        is_stand_in = any(map(table.get, ("url", "headers", "query", "oauth", "client_cert")))
        return replace(self, has_stand_in=self.has_stand_in or is_stand_in)

    def with_upstream(
        self, table: Mapping[str, Any], before: Settings, after: Settings
    ) -> "ApiList":
        """Returns a copy with an `[upstream]` override applied, so that no call bypasses it.

        `table` is the override, and `before` and `after` are the settings without and with it.
        """
        if self._is_one_added(after):
            return replace(self, added=(self.added[0].overridden(table),))
        if table.get("url") and any(each.upstream for each in self.added) and not after.api.spec:
            raise SetupError(
                "[upstream] url cannot stand in for several APIs, and one that add_openapi "
                "gave an upstream= would still be called there. Change it in add_openapi."
            )
        return self.with_stand_in(table) if before.apis else self

    def overrides_for(
        self, settings: Settings, name: str, spec: str | None, upstream: Mapping[str, Any]
    ) -> tuple["ApiList", dict[str, Any]]:
        """Returns the list and the overrides that give the API `name` a new document or address."""
        document = {} if spec is None else {"spec": spec}
        if name:
            return self, {"apis": {name: document | {"upstream": upstream}}}
        if spec is not None and self._is_one_added(settings):
            return replace(self, added=(replace(self.added[0], spec=spec),)), {"upstream": upstream}
        return self, {"api": document, "upstream": upstream}

    def _is_one_added(self, settings: Settings) -> bool:
        return len(self.added) == 1 and not settings.api.spec


def unused_upstream_warnings(settings: Settings, sources: Sequence[ApiSource]) -> list[str]:
    shorthand, tables = settings.upstream, _tables_if_all_named([s.definition for s in sources])
    # `[auth.passthrough]` may check keys at `[upstream] url`.
    if tables and not settings.auth.api_login and (shorthand.url or shorthand.has_credential):
        return [f"No API takes the address or credential in [upstream]. Move them to {tables}."]
    return []


def store_urls(settings: Settings, load_all: Callable[[], Sequence[ApiSource]]) -> list[str]:
    """Returns the URLs that the default store is named after.

    No document is read if `[upstream] url` is set.
    """
    if settings.upstream.url:
        # With the defaults filled in, a server keeps its store when it gains regions.
        return [filled(settings.upstream.url, Attributes(settings).values({}))]
    remote = [each for each in load_all() if each.definition.app is None]
    # A new `[apis.NAME]` must not move the store of a server that has other APIs.
    unnamed = [each for each in remote if not each.definition.name]
    return [each.api.first_url for each in unnamed or remote]


def _tables_if_all_named(definitions: Sequence[ApiDefinition]) -> str:
    """Names the tables to use in place of `[upstream]` if no API uses that one, or returns ""."""
    all_named = all(each.name for each in definitions)
    return " or ".join(each.table for each in definitions) if all_named else ""


def _define(settings: Settings, added: Sequence[AddedApi]) -> list[ApiDefinition]:
    """Defines the API of `[api]`, each `[apis.NAME]` in order of name, and then the added APIs."""
    main, shorthand = settings.api, settings.upstream
    defined = (
        [ApiDefinition(spec=main.spec, document=main, upstream=shorthand)] if main.spec else []
    )
    for name, table in sorted(settings.apis.items()):
        assert table.spec
        defined.append(
            ApiDefinition(
                spec=table.spec,
                document=table,
                upstream=table.upstream,
                caller_credential=table.caller_credential,
                name=name,
                prefix=f"{name}_" if table.prefix is None else table.prefix,
                table=f"[apis.{name}.upstream]",
                url_setting=f"url under [apis.{name}.upstream]",
            )
        )
    return [*defined, *_define_added(added, settings)]


def _define_added(added: Sequence[AddedApi], settings: Settings) -> list[ApiDefinition]:
    """Defines the APIs of `add_openapi`, and decides which of them use `[upstream]`.

    `[upstream]` describes one API. An added document belongs to that API if it is the only
    document, or if it has no address or headers of its own and `[upstream] url` is set.
    """
    main, shorthand = settings.api, settings.upstream
    if len(added) == 1 and not main.spec:
        only = _added(added[0], main, shorthand, settings)
        url = only.upstream.url
        if shorthand.url and url and not only.app and origin(shorthand.url) != origin(url):
            raise SetupError(
                "add_openapi and [upstream] url give the API two addresses. Remove one, or if "
                "these are two APIs, add that of [upstream] first."
            )
        return [only]
    document, defined = ApiSettings(overlays=main.overlays), []
    is_claimed = bool(main.spec)
    for each in added:
        if each.upstream or not shorthand.url:
            own = _added(each, document, shorthand.without_credential(), settings)
            setting = "upstream= of add_openapi"
            defined.append(
                replace(own, caller_credential=each.caller_credential, url_setting=setting)
            )
        elif each.headers:
            raise SetupError(
                "add_openapi has headers= and no upstream=, so they would go to [upstream] url. "
                "Give upstream= too."
            )
        else:
            defined.append(_added(each, document, shorthand, settings))
            is_claimed = True
    if added and not is_claimed and (shorthand.url or shorthand != shorthand.without_credential()):
        raise SetupError(
            "[upstream] describes one API, and add_openapi has added several. Give each its own "
            "upstream= and headers=, or put each under [apis.NAME], and leave url and the "
            "credential out of [upstream]."
        )
    return defined


def _added(
    added: AddedApi, document: ApiSettings, under: UpstreamSettings, settings: Settings
) -> ApiDefinition:
    app = added.upstream if callable(added.upstream) else None
    url = IN_PROCESS_URL if app else added.upstream or under.url
    # Commands name accounts by the attributes in the settings' URLs, and see no other.
    in_url = placeholders_in(url).intersection(settings.auth.attributes)
    if unlisted := in_url - Attributes(settings).in_url:
        raise SetupError(
            f"upstream= of add_openapi has {{caller.{min(unlisted)}}}. Give that URL in the "
            "settings, as url under [upstream] or [apis.NAME.upstream]."
        )
    own = {"upstream": {"url": url, "headers": added.headers}}
    upstream = load_settings(None, own, Settings(upstream=under, auth=settings.auth)).upstream
    return ApiDefinition(spec=added.spec, document=document, upstream=upstream, app=app)


def load(definition: ApiDefinition, settings: Settings) -> ApiSource:
    """Reads an API's document, and makes its tools and its HTTP client. Raises `SetupError`."""
    _check_token_url(definition)
    client = Upstream(
        definition.upstream,
        settings.limits,
        definition.app,
        settings.server.public_url,
        caller_credential=definition.caller_credential,
    )
    # To `openapi`, this is the server's one API.
    own = structs.replace(settings, api=definition.document, upstream=definition.upstream, apis={})
    api, name = load_api(definition.spec, own, client, definition.url_setting), definition.name
    provenance = (name, api.title, PurePath(api.source).name, api.first_url, api.source)
    prefixed = (_prefixed(tool, definition.prefix) for tool in api.tools)
    tools = [replace(t, http=replace(t.http, api=name, provenance=provenance)) for t in prefixed]
    return ApiSource(definition, replace(api, tools=tools), client, provenance)


def _check_token_url(definition: ApiDefinition) -> None:
    """Raises `SetupError` if the OAuth client secret would cross the network over plain HTTP.

    That is allowed if the user gave the API an `http://` address, which shows a trusted network.
    """
    oauth, url = definition.upstream.oauth, definition.upstream.url
    trusts_network = url and not definition.app and origin(url)[0] == "http"
    if oauth and is_cleartext(oauth.token_url) and not trusts_network:
        raise SetupError(
            f"token_url of {definition.table} oauth is plain http, so the client secret would "
            "cross the network unencrypted. Use https://. Plain http is allowed on loopback, or "
            f"beside an http:// address given as {definition.url_setting}."
        )


def _prefixed(tool: Tool, prefix: str) -> Tool:
    if not prefix:
        return tool
    override = tool.source.override
    if override and override.name:
        override = structs.replace(override, name=fitted(prefix + override.name, MAX_NAME))
    poll = override and override.poll
    if override and isinstance(poll, Poll) and poll.operation and " " not in poll.operation:
        poll = structs.replace(poll, operation=prefix + poll.operation)
        override = structs.replace(override, poll=poll)
    return replace(
        tool,
        name=fitted(prefix + tool.name, MAX_NAME),
        http=replace(
            tool.http, operation_id=tool.http.operation_id and prefix + tool.http.operation_id
        ),
        source=replace(tool.source, override=override),
    )
