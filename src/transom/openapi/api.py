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
from transom.model.operation import Operation
from transom.openapi.bundling import bundle
from transom.openapi.document import Document, as_object, as_text, version_of
from transom.openapi.files import DocumentLoader, display_name
from transom.openapi.overlays import apply_overlay
from transom.openapi.parameters import HiddenParameters
from transom.openapi.parsing import to_json
from transom.openapi.prose import plain_text
from transom.openapi.reading import OperationParser
from transom.openapi.schemas import SchemaConverter
from transom.openapi.secrets import DocumentSecrets
from transom.openapi.servers import ServerUrls
from transom.openapi.tools import OperationTool, reads_by_path

if TYPE_CHECKING:
    from transom.openapi.runner import OperationRunner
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
    name = display_name(entry) or "the document"
    files = DocumentLoader(entry, settings)
    root, location = (to_json(spec, name), "") if isinstance(spec, Mapping) else files.read(entry)
    version = version_of(root, name)
    root = bundle(Document(root, version), location, files, name)
    warnings = []
    for overlay in settings.api.overlays:
        warnings += apply_overlay(root, files.read(overlay)[0], display_name(overlay))
        root = bundle(Document(to_json(root, name), version), location, files, name)

    document = Document(root, version)
    schemas = SchemaConverter(document)
    servers = ServerUrls(document, location, settings.upstream.url)
    schemes = _security_schemes(document)
    hidden = HiddenParameters(settings, schemes.values())
    parser = OperationParser(document, schemas, servers, hidden, name)
    parsed_operations = parser.read()
    operations = [parsed.operation for parsed in parsed_operations]
    with_etags = {operation.path for operation in operations if "etag" in operation.answer_headers}

    secrets, reads = DocumentSecrets(document, operations), reads_by_path(operations)

    def make_runner(operation: Operation, read: Operation | None) -> "OperationRunner":
        from transom.openapi.runner import OperationRunner

        return OperationRunner(operation, read, upstream, settings)

    tools = [
        OperationTool(parsed, document, schemas, hidden, secrets, reads, make_runner).tool(
            name, with_etags, settings.upstream.error_when
        )
        for parsed in parsed_operations
    ]
    if not parsed_operations:
        warnings.append(f"{name} has no operations under `paths`.")
    info = document.try_follow(root.get("info"))
    return Api(
        title=" ".join(plain_text(as_text(info.get("title")), 200).split()),
        version=as_text(info.get("version")),
        description=plain_text(as_text(info.get("description")), 4000),
        source=name,
        base_url=servers.base_url() or next(filter(None, (o.base_url for o in operations)), ""),
        tools=tools,
        operations=operations,
        warnings=[*servers.warnings(), *parser.warnings, *warnings],
        files=files.paths,
        document=root,
        security_schemes=schemes,
    )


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
