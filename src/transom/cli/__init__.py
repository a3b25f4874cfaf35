"""The `transom` command. Each subcommand is a module, imported only when it runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import Any, NoReturn

from transom.problems import SetupError, did_you_mean
from transom.version import __version__

COMMANDS = {
    "demo": "Start a sample REST API with guides, and transom in front of it.",
    "serve": "Serve an OpenAPI document as an MCP server.",
    "tools": "Show the tools that an agent will see.",
    "call": "Make one call through every guard, with no server.",
    "init": "Write a commented transom.toml from a document.",
    "keys": "Create, list and revoke API keys.",
    "grants": "List the apps that are connected by OAuth, and revoke one.",
    "accounts": "Block and unblock accounts.",
    "secret": "Encrypt stored credentials again after a change of secret.",
    "usage": "Show what agents did, and where they failed.",
    "probe": "Test the paging of each list against the real API, with reads alone.",
    "check": "Test a running MCP server.",
    "listing": "Write server.json and tools.md, for a registry or a directory's review.",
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
        parser = parser_for(name)
        # Before Python 3.12, a flag between two positional arguments hides the second.
        parse = parser.parse_args if parser._subparsers else parser.parse_intermixed_args
        arguments = parse(words[1:])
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
    parser = CommandParser(f"transom {name}", description=COMMANDS[name])
    import_module(f"{__name__}.{name}").add_arguments(parser)
    return parser


def _overview() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:<10}{text}" for name, text in COMMANDS.items())
    parser = CommandParser(
        "transom",
        usage="transom COMMAND [OPTIONS]",
        description=f"A hosted MCP server from your OpenAPI document.\n\ncommands:\n{commands}",
        epilog="`transom COMMAND --help` gives a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"transom {__version__}")
    return parser


class CommandParser(argparse.ArgumentParser):
    """An argument parser that raises a mistake as a `SetupError` that names the fix."""

    def __init__(self, prog: str, **options: Any) -> None:
        # A shortened flag would stop working when a later release adds one like it.
        super().__init__(prog, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        hint = ""
        if message.startswith("unrecognized arguments: -"):
            # What follows the flag is left out, as it may be a secret.
            flag = message.split()[2].partition("=")[0]
            message, hint = (
                f"there is no flag {flag}",
                did_you_mean(flag, self._option_string_actions),
            )
        elif message.startswith("unrecognized arguments"):
            message, hint = "there are too many arguments", " Put a value with spaces in quotes."
        raise SetupError(f"{message[0].upper()}{message[1:]}.{hint} See `{self.prog} --help`.")
