"""The `transom` command. Each subcommand is a module, imported only when it runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from transom.cli.parser import Parser
from transom.problems import SetupError, did_you_mean
from transom.version import __version__

COMMANDS = {
    "demo": "Start a sample REST API with guides, and transom in front of it.",
    "serve": "Serve an OpenAPI document as an MCP server.",
    "tools": "Show the tools that an agent will see.",
    "call": "Make one call through every guard, with no server.",
    "init": "Write a commented transom.toml from a document.",
    "keys": "Create, list and revoke API keys.",
    "secret": "Seal stored credentials again after a change of secret.",
    "check": "Test a running MCP server.",
    "diff": "List what changes for an agent between two documents.",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, TextIOWrapper):  # A pipe on Windows would refuse most characters.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        if not words or words[0].startswith("-"):
            overview = _overview()
            overview.parse_args(words)
            overview.print_help()
            return 0
        name = words[0]
        arguments = parser_for(name).parse_args(words[1:])
        status: int = import_module(f"{__name__}.{name}").run(arguments)
        sys.stdout.flush()
        return status
    except SetupError as error:
        print(f"transom: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `transom tools | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def parser_for(name: str) -> argparse.ArgumentParser:
    if name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS) or f" The commands are {', '.join(COMMANDS)}."
        raise SetupError(f"There is no command {name}.{hint}")
    parser = Parser(f"transom {name}", description=COMMANDS[name])
    import_module(f"{__name__}.{name}").add_arguments(parser)
    return parser


def _overview() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:<8}{text}" for name, text in COMMANDS.items())
    parser = Parser(
        "transom",
        usage="transom COMMAND [OPTIONS]",
        description=f"A hosted MCP server from your OpenAPI document.\n\ncommands:\n{commands}",
        epilog="`transom COMMAND --help` gives a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"transom {__version__}")
    return parser
