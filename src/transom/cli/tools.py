"""`transom tools`."""

import argparse
import sys
from collections.abc import Sequence

import msgspec

from transom.catalog import Catalog
from transom.cli.options import add_source, add_toolset, address_of, server_from
from transom.model import ANONYMOUS, Tool, json_size
from transom.naming import printable
from transom.openapi.effects import looks_like_a_read
from transom.server.notices import internal_lines

_HEADINGS = ("NAME", "EFFECT", "BYTES", "ROUTE")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_toolset(parser)
    parser.add_argument("--json", action="store_true", help="print the tools/list result alone")


def run(arguments: argparse.Namespace) -> int:
    server = server_from(arguments)
    catalog = server.catalog.at(address_of(arguments, server))
    listing = catalog.listing(ANONYMOUS)
    if arguments.json:
        result = msgspec.json.encode({"tools": msgspec.Raw(listing)})
        sys.stdout.buffer.write(msgspec.json.format(result, indent=2) + b"\n")
    else:
        print(*_table(catalog, catalog.visible(ANONYMOUS)), sep="\n", flush=True)
        print(f"\n{_summary(catalog, listing)}", file=sys.stderr)
    for line in internal_lines(server.definitions.made_internal):
        print(f"internal: {line}", file=sys.stderr)
    for warning in server.warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    return 0


def _table(catalog: Catalog, tools: Sequence[Tool]) -> list[str]:
    """Returns the lines of the table of tools.

    The columns are plain, so that a line can be searched and a name copied whole.
    """
    rows = [_HEADINGS, *(_row(catalog, tool) for tool in tools)]
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    warnings = [[], *(_warnings(catalog, tool) for tool in tools)]
    lines = []
    for (name, effect, size, route), own in zip(rows, warnings, strict=True):
        lines.append(f"{name:<{widths[0]}}  {effect:<{widths[1]}}  {size:>{widths[2]}}  {route}")
        lines += [f"  warning: {warning}" for warning in own]
    return [printable(line.rstrip()) for line in lines]


def _row(catalog: Catalog, tool: Tool) -> tuple[str, str, str, str]:
    size = json_size(catalog.definition(tool))
    return tool.name, tool.effect + ", confirm" * tool.guards.confirm, f"{size:,}", tool.http.route


def _warnings(catalog: Catalog, tool: Tool) -> list[str]:
    warnings = catalog.warnings_of(tool)
    if looks_like_a_read(tool):
        warnings.append(
            f'This POST looks like a read. If it is, set effect = "read" under '
            f"[tools.override.{tool.name}]."
        )
    return warnings


def _summary(catalog: Catalog, listing: bytes) -> str:
    listed = len(msgspec.json.decode(listing, type=list[msgspec.Raw]))
    text = f"Mode {catalog.mode}: tools/list has {listed:,} tools in {len(listing):,} bytes."
    if catalog.mode == "search":
        text += f" An agent finds the {len(catalog.operations):,} operations by searching."
    return text
