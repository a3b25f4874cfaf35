"""`transom diff`."""

import argparse
from pathlib import Path

import msgspec

from transom.check.diff import Release, compare
from transom.check.printing import changes_text
from transom.cli.options import add_settings, server_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="an OpenAPI file or URL, or a .toml file of settings")
    add("new", metavar="NEW", help="the same, after the change")
    add("--json", action="store_true", help="print the changes as JSON")
    add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    changes = compare(_release(arguments.old, arguments), _release(arguments.new, arguments))
    breaking = any(found.breaking for found in changes)
    if arguments.json:
        summary = {"breaking": breaking, "changes": changes}
        print(msgspec.json.format(msgspec.json.encode(summary).decode()))
    else:
        print(changes_text(changes))
    return 1 if breaking else 0


def _release(source: str, arguments: argparse.Namespace) -> Release:
    own = {"config": Path(source)} if source.lower().endswith(".toml") else {"spec": source}
    server = server_from(argparse.Namespace(**(vars(arguments) | own)))
    return Release(server.catalog, server.offer, server.apis, server.signs_in)
