"""`transom probe`."""

import argparse
import asyncio
import shutil
import sys
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, redirect_stdout
from functools import partial
from pathlib import Path

import msgspec

from transom import Server, SetupError
from transom.cli.options import add_set, add_source, caller_for, server_from
from transom.cli.printing import print_json, verdicts_text
from transom.decoding import decode_file
from transom.model import Caller, JsonObject
from transom.naming import printable
from transom.probe import CallLimit, Prober, ProbeStopped, Reader
from transom.problems import did_you_mean
from transom.store.location import IN_MEMORY
from transom.telemetry.logs import log_to_stderr

# The probe sees whole pages, and is not held back by the server's own rate limit.
_LIMITS = {"rate": "1000000/minute", "result_bytes": sys.maxsize}
_CALLS_PER_READ = 25
_LEAST_CALLS = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add = parser.add_argument
    add(
        "--calls",
        metavar="N",
        type=int,
        help=f"the most calls to make (default: {_CALLS_PER_READ} for each tool that reads, "
        f"and at least {_LEAST_CALLS})",
    )
    add(
        "--arguments",
        metavar="FILE",
        type=Path,
        help='JSON: arguments by tool, and under "*" for any tool that requires them',
    )
    add("--account", metavar="NAME", help="call on behalf of this account, for {caller.account}")
    add_set(parser)
    add("--json", action="store_true", help="print [{tool, verdict, detail}]")


def run(arguments: argparse.Namespace) -> int:
    """Returns 1 if a tool's paging is wrong, and 2 if the reads fail, as with a wrong URL."""
    if arguments.calls is not None and arguments.calls < 1:
        raise SetupError("--calls takes a number from 1 up.")
    log_to_stderr(calls=False)
    # Unless `--store` names one, the probe leaves nothing in any store.
    store = {"store": arguments.store or IN_MEMORY}
    server = server_from(arguments).with_settings({"server": store, "limits": _LIMITS})
    tools = server.catalog.operations
    given = _read_arguments(arguments.arguments, tools) if arguments.arguments else {}
    reads = sum(tool.effect == "read" for tool in tools.values())
    limit = CallLimit(arguments.calls or max(_LEAST_CALLS, _CALLS_PER_READ * reads))
    opener = partial(_open, server, caller_for(arguments, server.settings))
    prober = Prober(tools.values(), server.settings, opener, limit, given)
    stop, status = "", 0
    try:
        with redirect_stdout(sys.stderr):  # A tool's `print` is no part of the result.
            asyncio.run(prober.run(partial(_show_progress, limit)))
    except ProbeStopped as stopped:
        stop, status = f"The probe stopped. {stopped}", 2 * stopped.is_setup
    except KeyboardInterrupt:
        stop, status = "The probe was interrupted.", 130
    _show_line("")
    verdicts = list(prober.verdicts.values())
    if arguments.json:
        print_json(verdicts)
    else:
        print(verdicts_text(verdicts, prober.proven_lists, limit.used), flush=True)
    if stop:
        print(f"transom: {printable(stop)}", file=sys.stderr)
    return 1 if any(found.verdict == "wrong" for found in verdicts) else status


@asynccontextmanager
async def _open(server: Server, caller: Caller, settings: JsonObject) -> AsyncIterator[Reader]:
    server = server.with_settings(settings) if settings else server
    async with server.lifespan():
        yield partial((await server._started()).pipeline.call_for_data, caller)


def _read_arguments(path: Path, tools: Collection[str]) -> dict[str, JsonObject]:
    try:
        text = decode_file(path.read_bytes(), str(path))
        given = msgspec.json.decode(text, type=dict[str, JsonObject])
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        example = '{"listIssues": {"owner": "acme"}}'
        raise SetupError(f"{path}: {error}. Write JSON in UTF-8, such as {example}.") from None
    for name in given:
        if name != "*" and name not in tools:
            raise SetupError(f"{path}: there is no tool {name}.{did_you_mean(name, tools)}")
    return given


def _show_progress(limit: CallLimit, tool: str, done: int, tools: int) -> None:
    _show_line(f"{done}/{tools} tools, {limit.used}/{limit.most} calls: {tool}")


def _show_line(text: str) -> None:
    """Overwrites the progress line on standard error, if that is a terminal."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(f"\r\x1b[K{text[:width]}", end="", file=sys.stderr, flush=True)
