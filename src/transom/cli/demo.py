"""Start a sample billing API, and transom in front of it."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from transom.cli.options import add_scripts
from transom.cli.serve import add_listening, serve
from transom.demo import DOCUMENT, GUIDES, KEYS, SKILLS, running_api
from transom.server import Server
from transom.urls import is_loopback


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_listening(parser)
    add_scripts(parser)


def run(arguments: argparse.Namespace) -> int:
    # The API forgets its records when it stops, so the record of its writes must go with them.
    with running_api() as url, TemporaryDirectory(prefix="transom-demo-") as folder:
        settings = {
            "server": {"name": "acme", "store": Path(folder) / "store.db"},
            "api": {"spec": DOCUMENT},
            "docs": {"guides": GUIDES, "skills": SKILLS},
            "tools": {"scripts": bool(arguments.scripts)},
            "files": {
                "links": is_loopback(arguments.host.strip("[]").lower()) and not arguments.stdio
            },
            "upstream": {"url": url, "headers": {"X-API-KEY": KEYS[0]}, "proxy": ""},
        }
        notes = [
            ("Sample API", f'curl -H "X-API-KEY: {KEYS[0]}" {url}/invoices'),
            ("Ask", "Which invoices are overdue, and how much is due in all?"),
        ]
        if arguments.scripts:
            notes += [
                ("Then", "Remind every customer who has an open invoice weekly."),
                ("Or try", "In the console: Tools, preview_script, Use the example, Preview."),
            ]
        return serve(lambda: Server.from_config(None, settings), arguments, notes)
