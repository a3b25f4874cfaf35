"""`transom diff`."""

import argparse
import sys
from pathlib import Path

from transom import Server, SetupError
from transom.cli.options import (
    add_api,
    add_settings,
    config_of,
    configured_server,
    names_module,
    server_from,
    upstream_of,
    with_api_flags,
)
from transom.cli.printing import changes_text, print_json
from transom.diff import ServerSnapshot, compare, former_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="an OpenAPI file or URL, a .toml file, or module:server")
    add("new", metavar="NEW", help="the same, after the change")
    add("--server", metavar="MODULE:SERVER", help="the server whose Python tools both have")
    add_api(parser)
    add("--json", action="store_true", help="print the changes as JSON")
    add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    sources = (arguments.old, arguments.new)
    if arguments.config and all(map(_names_settings, sources)):
        raise SetupError("OLD and NEW are both settings files, so --config has no use. Drop it.")
    if arguments.server and all(map(names_module, sources)):
        raise SetupError("OLD and NEW are both servers, so --server has no use. Drop it.")
    before, after = _server(arguments.old, arguments), _server(arguments.new, arguments)
    old, new = _version(before, after), _version(after, before)
    for message in old.errors:
        scope = "both versions" if message in new.errors else "the old version"
        print(f"warning: left out of {scope}: {message}", file=sys.stderr)
    changes = compare(old, new)
    breaking = any(found.breaking for found in changes)
    if arguments.json:
        print_json({"breaking": breaking, "changes": changes})
    else:
        print(changes_text(changes))
    return 1 if breaking else 0


def _server(source: str, arguments: argparse.Namespace) -> Server:
    sources = (arguments.old, arguments.new)
    has_document = not all(names_module(each) or _names_settings(each) for each in sources)

    def load(**own: object) -> Server:
        if has_document and not upstream_of(arguments):
            own["api"] = None  # `--api` is meant for the other side, which is a document.
        return server_from(argparse.Namespace(**(vars(arguments) | own)))

    module = arguments.server or next(filter(names_module, sources), None)
    if module and not names_module(module):
        raise SetupError(f"--server {module}: give a module and its Server, as in acme:server.")
    if names_module(source):
        return load(spec=source)
    if _names_settings(source):
        return load(spec=module, config=Path(source))
    server = configured_server(arguments, module, config_of(arguments))
    api = _api_of(server, arguments) if arguments.api is None else arguments.api
    return with_api_flags(server, argparse.Namespace(**(vars(arguments) | {"api": api})), source)


def _names_settings(source: str) -> bool:
    return source.lower().endswith(".toml")


def _api_of(server: Server, arguments: argparse.Namespace) -> str | None:
    """Returns the name of the API whose document is compared, or `None` if that is ambiguous."""
    sources = {Path(source).resolve() for source in (arguments.old, arguments.new)}
    apis = server._api_definitions()
    files = [(api.name, Path(api.spec)) for api in apis if isinstance(api.spec, str)]
    described = (name for name, file in files if file.resolve() in sources)
    # The empty name, of `[api]`, comes first.
    first = min((api.name for api in apis), default="")
    return next(described, first if len(apis) == 1 or not first else None)


def _version(server: Server, other: Server) -> ServerSnapshot:
    """Returns a snapshot of `server`, to be compared with that of `other`.

    A setting that does not fit the document is noted and skipped, where `serve` would stop.
    """
    errors: dict[str, str] = {}
    assembly = server._assemble(errors.__setitem__, former_names(server.apis, other.apis))
    return ServerSnapshot(
        assembly.catalog, assembly.definitions, assembly.apis, server.signs_in, errors
    )
