"""`transom listing`."""

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path

from transom import SetupError
from transom.cli.options import add_source, add_toolset, address_of, server_from
from transom.listing import registry_entry, tools_page
from transom.naming import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_toolset(parser)
    add = parser.add_argument
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for the two files")
    add("--name", metavar="NAME", help="in the registry (default: from public_url and the name)")
    add("--description", metavar="TEXT", help="up to 100 characters (default: the document's)")
    add("--force", action="store_true", help="replace files that differ")


def run(arguments: argparse.Namespace) -> int:
    server = server_from(arguments)
    address, branding = address_of(arguments, server), server._assembled().branding
    entry, notes = registry_entry(
        server.settings,
        branding,
        address,
        server_name=server.name,
        about=server.apis[0].description if server.apis else "",
        signs_in=server.signs_in,
        name=arguments.name,
        description=arguments.description,
    )
    url = entry["remotes"][0]["url"]
    page = tools_page(server.catalog.at(address), branding.title, url)
    texts = {
        "server.json": json.dumps(entry, indent=2, ensure_ascii=False) + "\n",
        "tools.md": page,
    }
    files = {arguments.out / name: text.encode(errors="replace") for name, text in texts.items()}
    _write(files, replace=arguments.force)
    # A published entry cannot be changed, so the user should see what was taken from the document.
    lines = [f"{entry['name']} {entry['version']}: {entry['description']}", f"At {url}"]
    print(*map(printable, lines + [f"Wrote {path}" for path in files]), sep="\n")
    for warning in (*server.warnings, *notes):
        print(f"warning: {printable(warning)}", file=sys.stderr)
    return 0


def _write(files: Mapping[Path, bytes], replace: bool) -> None:
    """Writes the files, or none of them if one holds something else, which may be the user's."""
    try:
        for path, content in files.items():
            if path.exists() and path.read_bytes() != content and not replace:
                raise SetupError(
                    f"{path} exists, and differs. Choose another --out, or replace it with --force."
                )
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise SetupError(
            f"{error.filename or path} cannot be written: {error.strerror}. Choose another --out."
        ) from None
