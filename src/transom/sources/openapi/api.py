"""Loads one document, and makes a tool of each of its operations."""

import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from transom.config import Settings
from transom.model import Json, JsonObject, Tool
from transom.sources.openapi.bundling import bundle
from transom.sources.openapi.document import Document, table, text, version_of
from transom.sources.openapi.files import Files, shown
from transom.sources.openapi.operation import Operation
from transom.sources.openapi.overlays import apply_overlay
from transom.sources.openapi.parameters import Hiding
from transom.sources.openapi.parsing import plain
from transom.sources.openapi.prose import plain_text
from transom.sources.openapi.reading import Reader
from transom.sources.openapi.schemas import Schemas
from transom.sources.openapi.servers import Servers
from transom.sources.openapi.tools import OperationTool

if TYPE_CHECKING:
    from transom.sources.openapi.answers import Runner
    from transom.upstream import Upstream


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Api:
    title: str
    version: str
    description: str
    source: str
    """Where it came from, fit to show."""
    base_url: str
    """Empty if neither the document nor the settings give one."""
    tools: Sequence[Tool]
    """One for each of `operations`, before shaping: two may still share a name."""
    operations: Sequence[Operation]
    warnings: Sequence[str]
    """About the whole document, and what is skipped. Each tool has its own as well."""
    files: Sequence[Path]
    document: JsonObject
    """In its own version, with the overlays applied and every `$ref` local."""
    security_schemes: Mapping[str, JsonObject]
    """As OpenAPI 3 writes them."""


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Looking for cycles among a large document's new values would double the time to load it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def load_api(
    spec: str | os.PathLike[str] | Mapping[str, Json], settings: Settings, upstream: "Upstream"
) -> Api:
    """Raises `SetupError`."""
    entry = "" if isinstance(spec, Mapping) else os.fspath(spec)
    name = shown(entry) or "the document"
    files = Files(entry, settings.upstream)
    root, location = (plain(spec, name), "") if isinstance(spec, Mapping) else files.read(entry)
    version = version_of(root, name)
    root = bundle(Document(root, version), location, files, name)
    warnings = []
    for overlay in settings.api.overlays:
        warnings += apply_overlay(root, files.read(overlay)[0], shown(overlay))
        root = bundle(Document(plain(root, name), version), location, files, name)

    document = Document(root, version)
    schemas = Schemas(document)
    servers = Servers(document, location, settings.upstream.url)
    schemes = _security_schemes(document)
    hiding = Hiding(settings, schemes.values())
    reader = Reader(document, schemas, servers, hiding, name)
    readings = reader.read()
    operations = [reading.operation for reading in readings]
    with_etags = {operation.path for operation in operations if "etag" in operation.answer_headers}

    def make_runner(operation: Operation) -> "Runner":
        from transom.sources.openapi.answers import Runner

        return Runner(operation, upstream, settings)

    tools = [
        OperationTool(reading, document, schemas, hiding, make_runner).tool(name, with_etags)
        for reading in readings
    ]
    if not readings:
        warnings.append(f"{name} has no operations under `paths`.")
    info = document.peek(root.get("info"))
    return Api(
        title=" ".join(plain_text(text(info.get("title")), 200).split()),
        version=text(info.get("version")),
        description=plain_text(text(info.get("description")), 4000),
        source=name,
        base_url=servers.base_url() or next(filter(None, (o.base_url for o in operations)), ""),
        tools=tools,
        operations=operations,
        warnings=[*servers.warnings(), *reader.warnings, *warnings],
        files=files.paths,
        document=root,
        security_schemes=schemes,
    )


def _security_schemes(document: Document) -> dict[str, JsonObject]:
    declared = document.peek(document.root.get("securityDefinitions")) or document.peek(
        table(document.root.get("components")).get("securitySchemes")
    )
    schemes = {name: document.peek(scheme) for name, scheme in declared.items()}
    for name, scheme in schemes.items():
        if scheme.get("type") == "basic":
            schemes[name] = scheme | {"type": "http", "scheme": "basic"}
        elif flow := text(scheme.get("flow")):
            renamed = {"application": "clientCredentials", "accessCode": "authorizationCode"}
            schemes[name] = {"type": "oauth2", "flows": {renamed.get(flow, flow): scheme}}
    return schemes
