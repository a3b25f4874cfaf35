"""The APIs of a server. Each owns its document, address, credential and prefix.

`[api]` with `[upstream]`, `[apis.NAME]` and `add_openapi` are three ways to write an
`ApiDefinition`, and only `define_apis` tells them apart.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from msgspec import structs

from transom.config import ApiSettings, Poll, Settings, UpstreamSettings, load_settings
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
    spec: Spec
    document: ApiSettings
    """How `spec` is fetched and changed."""
    upstream: UpstreamSettings
    app: App | None = None
    """The ASGI app that it calls in process, if any."""
    caller_credential: bool = True
    name: str = ""
    """The NAME of its `[apis.NAME]`."""
    prefix: str = ""
    table: str = "[upstream]"
    """Where the user sets `upstream`, for a message."""
    url_setting: str = "--upstream URL, or url under [upstream]"


@dataclass(frozen=True)
class ApiSource:
    """One API, loaded: its tools, and the client that holds its credential."""

    definition: ApiDefinition
    api: Api
    upstream: Upstream
    provenance: tuple[str, ...]
    """That of each of its tools."""


@dataclass(frozen=True)
class AddedApi:
    """The arguments of one `Server.add_openapi`."""

    spec: Spec
    upstream: str | App | None
    headers: Mapping[str, str] = field(repr=False)
    caller_credential: bool

    def overridden(self, table: Mapping[str, Any]) -> "AddedApi":
        """A copy without the address and headers that a later `[upstream]` gives anew."""
        new = {name.lower() for name in table.get("headers", ())}
        return replace(
            self,
            upstream=None if table.get("url") else self.upstream,
            headers={name: text for name, text in self.headers.items() if name.lower() not in new},
        )


def define_apis(settings: Settings, added: Sequence[AddedApi]) -> list[ApiDefinition]:
    """That of `[api]`, each `[apis.NAME]` by name, and then those that were added.

    Raises `SetupError` where it is in doubt which API an address or a credential is for.
    """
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
    """`[upstream]` describes one API. A document that is added belongs to it if it is the only
    one, or if it leaves both its address and its headers to `[upstream] url`.
    """
    main, shorthand = settings.api, settings.upstream
    if len(added) == 1 and not main.spec:
        only = _added(added[0], main, shorthand)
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
            own = _added(each, document, shorthand.without_credential())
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
            defined.append(_added(each, document, shorthand))
            is_claimed = True
    if added and not is_claimed and (shorthand.url or shorthand != shorthand.without_credential()):
        raise SetupError(
            "[upstream] describes one API, and add_openapi has added several. Give each its own "
            "upstream= and headers=, or put each under [apis.NAME], and leave url and the "
            "credential out of [upstream]."
        )
    return defined


def _added(added: AddedApi, document: ApiSettings, under: UpstreamSettings) -> ApiDefinition:
    app = added.upstream if callable(added.upstream) else None
    url = IN_PROCESS_URL if app else added.upstream or under.url
    own = {"upstream": {"url": url, "headers": added.headers}}
    upstream = load_settings(None, own, Settings(upstream=under)).upstream
    return ApiDefinition(spec=added.spec, document=document, upstream=upstream, app=app)


def load(definition: ApiDefinition, settings: Settings) -> ApiSource:
    """Raises `SetupError`."""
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
    tools = [
        replace(
            _prefixed(tool, definition.prefix),
            http=replace(_prefixed(tool, definition.prefix).http, api=name, provenance=provenance),
        )
        for tool in api.tools
    ]
    return ApiSource(definition, replace(api, tools=tools), client, provenance)


def _check_token_url(definition: ApiDefinition) -> None:
    """An `http://` address that the user gave for the API shows that the network is trusted."""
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
