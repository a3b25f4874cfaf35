"""Loads one document, and makes a tool of each of its operations."""

import gc
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from transom.config import Settings
from transom.model import ApiName, Json, JsonObject, Tool
from transom.model.operation import Operation
from transom.openapi.bundling import bundle
from transom.openapi.document import Document, as_object, as_text, version_of
from transom.openapi.loader import DocumentLoader, display_name
from transom.openapi.overlays import apply_overlay
from transom.openapi.parameters import HiddenParameters
from transom.openapi.parsing import to_json
from transom.openapi.prose import plain_text
from transom.openapi.reading import OperationParser
from transom.openapi.schemas import SchemaConverter
from transom.openapi.secrets import DocumentSecrets
from transom.openapi.servers import ServerUrls, with_hint_on_404
from transom.openapi.tools import OperationTool, reads_by_path
from transom.problems import SetupError
from transom.urls import origin_or_none

if TYPE_CHECKING:
    from transom.openapi.runner import OperationRunner
    from transom.upstream import Upstream

Spec = str | os.PathLike[str] | Mapping[str, Json]

# A short, whole URL with no user or password, which is fit to show in a description.
_PLAIN_LINK = re.compile(r"https?://[\w.:-]{1,100}(?:[/?#][!-~]{0,200})?", re.ASCII)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Api:
    """A loaded OpenAPI document, with its operations and their tools."""

    title: str
    version: str
    description: str
    source: str
    """The document's path or URL, in a form that is safe to show."""
    base_url: str
    """The API's own base URL. Empty if neither the document nor the settings give one."""
    first_url: str
    """The first address that the settings or the document give. It names the default store."""
    base_path: str
    """The path of the document's own server URL, whatever the settings say."""
    is_placeholder: bool
    """True if `base_url` is only an example in the document, such as `api.example.com`."""
    unconfirmed_http: frozenset[str]
    """The plain-HTTP base URLs that would get a credential, and that only the document names."""
    tools: Sequence[Tool]
    """One tool for each of `operations`, before curation: two may still share a name."""
    operations: Sequence[Operation]
    warnings: Sequence[str]
    """Warnings about the whole document and skipped operations. Each tool also has its own."""
    mistakes: Sequence[str]
    """The overlay actions that match nothing. These stop a server, but not `transom diff`."""
    files: Sequence[Path]
    document: JsonObject
    """The document in its own OpenAPI version, with overlays applied and every `$ref` local."""
    security_schemes: Mapping[str, JsonObject]
    """The security schemes by name, in the form of OpenAPI 3."""


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pauses the garbage collector, which would double the time to load a large document."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def load_api(spec: Spec, settings: Settings, upstream: "Upstream", url_setting: str) -> Api:
    """Loads a document, and makes its tools.

    Raises `SetupError`. `url_setting` names the setting for this API's URL, for use in error
    messages.
    """
    entry = "" if isinstance(spec, Mapping) else os.fspath(spec)
    given = settings.upstream
    files = DocumentLoader(entry, settings, given.url)
    api = _load(spec, files, settings, upstream, url_setting)
    is_own_host = not given.url and origin_or_none(api.base_url) in files.withheld
    is_safe = api.base_url not in api.unconfirmed_http
    if is_own_host and is_safe and given != given.without_credential():
        # The credential was withheld, as only the document shows that its host is the API. Fetch
        # the document again with it, since the API may show more to a signed-in user.
        files = DocumentLoader(entry, settings, api.base_url)
        return _load(spec, files, settings, upstream, url_setting)
    return api


def _load(
    spec: Spec, files: DocumentLoader, settings: Settings, upstream: "Upstream", url_setting: str
) -> Api:
    entry = "" if isinstance(spec, Mapping) else os.fspath(spec)
    name = display_name(entry) or "the document"
    warnings = []
    mistakes: list[str] = []
    try:
        root, location = (
            (to_json(spec, name), "") if isinstance(spec, Mapping) else files.read(entry)
        )
        version = version_of(root, name)
        root = bundle(Document(root, version), location, files, name)
        for overlay in settings.api.overlays:
            warnings += apply_overlay(root, files.read(overlay)[0], display_name(overlay), mistakes)
            root = bundle(Document(to_json(root, name), version), location, files, name)
    except SetupError as error:
        if not (files.withheld and settings.upstream.has_credential):
            raise
        host = urljoin(display_name(list(files.withheld.values())[-1]), "/").rstrip("/")
        raise type(error)(
            f"{error} The API's credential was not sent to {host}, as nothing says that this is "
            f"the API. If it is, give that address, with any base path, as {url_setting}. "
            "If it only serves the document, give its own credential as [api] headers."
        ) from None

    document = Document(root, version)
    schemas = SchemaConverter(document)
    servers = ServerUrls(document, location, settings.upstream.url, entry)
    schemes = _security_schemes(document)
    hidden = HiddenParameters(settings, schemes.values())
    parser = OperationParser(document, schemas, servers, hidden, name)
    parsed_operations = parser.read()
    operations = [parsed.operation for parsed in parsed_operations]
    with_etags = {operation.path for operation in operations if "etag" in operation.answer_headers}

    secrets, reads = DocumentSecrets(document, operations), reads_by_path(operations)
    base_url = servers.api_url(operations)

    def takes_credential(operation: Operation) -> bool:
        is_elsewhere = origin_or_none(operation.base_url) != origin_or_none(base_url)
        return not (is_elsewhere and servers.is_public(operation))

    def make_runner(operation: Operation, read: Operation | None) -> "OperationRunner":
        from transom.openapi.runner import OperationRunner

        client = upstream if takes_credential(operation) else upstream.without_credential()
        return OperationRunner(operation, read, client, settings)

    info = document.try_follow(root.get("info"))
    title = " ".join(plain_text(as_text(info.get("title")), 200).split())
    api_name = ApiName(title, _documentation_url(document))
    tools = [
        OperationTool(parsed, document, schemas, hidden, secrets, reads, make_runner).tool(
            api_name, name, with_etags, settings.upstream.error_when
        )
        for parsed in parsed_operations
    ]
    if path := servers.lacking_path():
        warnings.append(
            f"The document's base path is {path}, and the upstream URL has none. If calls "
            f"answer 404, use {display_name(base_url)}{path}."
        )
        tools = with_hint_on_404(tools, path)
    if not parsed_operations:
        warnings.append(f"{name} has no operations under `paths`.")
    if schemes and not files.sent_credential and servers.may_be_public_part(operations):
        warnings.append(
            f"{name} was fetched with no credential, and none of its {len(operations):,} "
            "operations needs one, though it declares a way to sign in. The API may show more "
            "to a user: give a credential with --header, or as [api] headers."
        )
    credential_urls = {base_url, *(o.base_url for o in operations if takes_credential(o))}
    stated_urls = [servers.base_url(prefer_https=False), *(o.base_url for o in operations)]
    return Api(
        title=title,
        version=as_text(info.get("version")),
        description=plain_text(as_text(info.get("description")), 4000),
        source=name,
        base_url=base_url,
        first_url=next(filter(None, stated_urls), ""),
        base_path=servers.base_path(),
        is_placeholder=servers.is_placeholder(base_url),
        unconfirmed_http=frozenset(filter(servers.is_unconfirmed_http, credential_urls)),
        tools=tools,
        operations=operations,
        warnings=[*warnings, *parser.warnings],
        mistakes=mistakes,
        files=files.paths,
        document=root,
        security_schemes=schemes,
    )


def _documentation_url(document: Document) -> str:
    url = as_text(document.try_follow(document.root.get("externalDocs")).get("url")).strip()
    return url if _PLAIN_LINK.fullmatch(url) else ""


def _security_schemes(document: Document) -> dict[str, JsonObject]:
    declared = document.try_follow(document.root.get("securityDefinitions")) or document.try_follow(
        as_object(document.root.get("components")).get("securitySchemes")
    )
    schemes = {name: document.try_follow(scheme) for name, scheme in declared.items()}
    for name, scheme in schemes.items():
        if scheme.get("type") == "basic":
            schemes[name] = scheme | {"type": "http", "scheme": "basic"}
        elif flow := as_text(scheme.get("flow")):
            renamed = {"application": "clientCredentials", "accessCode": "authorizationCode"}
            schemes[name] = {"type": "oauth2", "flows": {renamed.get(flow, flow): scheme}}
    return schemes
