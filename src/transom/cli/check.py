"""`transom check`."""

import argparse
import asyncio
import re
from urllib.parse import urlsplit

from transom.check import DIRECTORIES, check_server
from transom.cli.call import parse_arguments
from transom.cli.options import split_header
from transom.cli.printing import print_json, report_text
from transom.model import JsonObject
from transom.naming import HEADER_NAME
from transom.problems import SetupError

_HEADER = re.compile(rf"{HEADER_NAME.pattern}: [\t -~]*")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", metavar="URL", help="the MCP endpoint, such as http://127.0.0.1:8000/mcp")
    add(
        "--header",
        metavar='"NAME: VALUE"',
        action="append",
        default=[],
        help="a credential, sent to the endpoint alone; may be repeated",
    )
    add(
        "--call",
        metavar=("TOOL", "JSON"),
        nargs="+",
        action="append",
        default=[],
        help="also call this tool, for real, and check its answer; may be repeated",
    )
    add(
        "--for",
        dest="directories",
        action="append",
        default=[],
        type=str.lower,
        choices=DIRECTORIES,
        help="also apply the rules of this directory's review",
    )
    add(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=15,
        help="for each request (default: 15)",
    )
    add("--strict", action="store_true", help="exit 1 on a warning too")
    add("--json", action="store_true", help="print the report as JSON")


def run(arguments: argparse.Namespace) -> int:
    if not 0 < arguments.timeout <= 3600:
        raise SetupError("--timeout takes a number of seconds, above 0 and up to 3600.")
    if len(set(arguments.directories)) > 1:
        raise SetupError("--for takes one directory. Run the check once for each.")
    directory = next(iter(arguments.directories), None)
    url, headers = _url(arguments.url), dict(map(_header, arguments.header))
    calls = list(map(_call, arguments.call))
    report = asyncio.run(check_server(url, headers, calls, arguments.timeout, directory))
    passed = not any(arguments.strict or found.severity == "fault" for found in report.findings)
    if arguments.json:
        review = {"review": report.review} if report.review else {}
        print_json({"passed": passed, **report.facts, "findings": report.findings, **review})
    else:
        print(report_text(report))
    return 0 if passed else 1


def _url(text: str) -> str:
    try:
        parts = urlsplit(text.strip())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise SetupError("Give the endpoint as a whole URL, such as http://127.0.0.1:8000/mcp.")
    if parts.username is not None:
        raise SetupError('Take the credential out of the URL, and give it with --header "NAME: …".')
    return parts.geturl()


def _header(text: str) -> tuple[str, str]:
    name, value = split_header(text)
    if not _HEADER.fullmatch(f"{name}: {value}"):
        raise SetupError(
            "--header takes a name with no spaces, and one line of ASCII as its value."
        )
    return name, value


def _call(words: list[str]) -> tuple[str, JsonObject]:
    if len(words) > 2:
        raise SetupError("--call takes a tool and its arguments: put the JSON in single quotes.")
    return words[0], parse_arguments("".join(words[1:]))
