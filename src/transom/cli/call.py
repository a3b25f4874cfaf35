"""`transom call`."""

import argparse
import asyncio
import sys
from contextlib import redirect_stdout

import msgspec

from transom import Caller, Problem, Server, SetupError
from transom.cli.options import add_set, add_source, caller_for, server_from
from transom.decoding import decode_file
from transom.model import JsonObject
from transom.telemetry.logs import log_to_stderr

# A float is passed on as it was typed, with all of its digits.
_decode = msgspec.json.Decoder(JsonObject, float_hook=msgspec.Raw).decode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tool", metavar="TOOL", help="a name from `transom tools`")
    add(
        "json",
        metavar="JSON",
        nargs="?",
        default="{}",
        help="the arguments; - reads standard input",
    )
    add("--account", metavar="NAME", help="call on behalf of this account, for {caller.account}")
    add_set(parser)
    add_source(parser, "--spec")


def run(arguments: argparse.Namespace) -> int:
    """Prints the call's result or its problem. Returns 1 if the call failed."""
    log_to_stderr(calls=False)
    text = arguments.json
    if text == "-":
        text = decode_file(sys.stdin.buffer.read(), "Standard input")
    given = parse_arguments(text)
    with redirect_stdout(sys.stderr):  # A tool's `print` is no part of the result.
        server = server_from(arguments)
        caller = caller_for(arguments, server.settings)
        result = asyncio.run(_call(server, arguments.tool, given, caller))
    first, *others = result["content"]
    sys.stdout.buffer.write(msgspec.json.format(first["text"].encode(), indent=2) + b"\n")
    for block in others:
        print(block.get("text") or f"The {block['type']} content is not shown.", file=sys.stderr)
    return 1 if result.get("isError") else 0


async def _call(server: Server, tool: str, given: JsonObject, caller: Caller) -> JsonObject:
    async with server.lifespan():
        try:
            return await server.call(tool, given, caller)
        except Problem as problem:
            raise SetupError(f"{problem.detail} `transom tools` lists the names.") from None


def parse_arguments(text: str) -> JsonObject:
    try:
        return _decode(text.removeprefix("\ufeff").strip() or "{}")
    except (ValueError, RecursionError) as error:
        example = "'{\"id\": 7}'"
        raise SetupError(
            f"The arguments are not a JSON object: {error}. Write them as {example}."
        ) from None
