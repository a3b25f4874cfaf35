"""The names that programs are written against. One that goes is in the changelog."""

import argparse
import inspect
from pathlib import Path

from msgspec import inspect as types

import transom
import transom.testing
from support.notes import notes_server
from transom.cli import COMMANDS, parser_for
from transom.config import Settings
from transom.functions.tools import ToolOptions
from transom.model import OWN_ARGUMENTS
from transom.problems import CATALOGUE

SNAPSHOT = Path(__file__).with_name("public-names.txt")


def python_names():
    for module in (transom, transom.testing):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from signature(path, value)
            if inspect.isclass(value):
                ours = [base for base in value.__mro__ if base.__module__.startswith("transom")]
                for member in {key for base in ours for key in vars(base) if key[0] != "_"}:
                    yield from signature(f"{path}.{member}", getattr(value, member))
    yield from (f"transom.Server.{name}" for name in vars(transom.Server()) if name[0] != "_")
    yield from (f"transom.Server.tool(*, {name}=…)" for name in ToolOptions.__annotations__)


def signature(path, value):
    """One line for each parameter, so that a new one changes no line."""
    yield path
    if inspect.isclass(value) and value.__base__ is Exception and "__init__" not in vars(value):
        return
    if inspect.isclass(value) or inspect.isroutine(value):
        parameters = (p for p in inspect.signature(value).parameters.values() if p.name != "self")
        for number, parameter in enumerate(parameters, 1):
            place = "*" if parameter.kind >= parameter.KEYWORD_ONLY else number
            default = "" if parameter.default is parameter.empty else "=…"
            yield f"{path}({place}, {parameter.name}{default})"


def flags(parser):
    yield parser.prog
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                yield from flags(inner)
        elif action.dest != "help":
            for name in action.option_strings or [action.metavar or action.dest.upper()]:
                yield f"{parser.prog} {name}"


def settings(kind, path):
    if isinstance(kind, types.StructType):
        for field in kind.fields:
            yield f"{path}.{field.encode_name}"
            yield from settings(field.type, f"{path}.{field.encode_name}")
    elif isinstance(kind, types.UnionType):
        for branch in kind.types:
            yield from settings(branch, path)
    elif isinstance(kind, types.DictType):
        yield from settings(kind.value_type, f"{path}.*")
    elif isinstance(kind, types.LiteralType):
        yield from (f"{path} = {value}" for value in kind.values)


def routes_and_tools(connect, tmp_path):
    (tmp_path / "start.md").write_text("# Start")
    login = {"url": "https://id.example", "client_id": "a", "client_secret": "b"}
    server = notes_server(
        "http://127.0.0.1:9",
        server={"public_url": "https://mcp.example"},
        auth={"keys": True, "public_catalog": True, "oauth": {"login": "oidc", "oidc": login}},
        docs={"guides": tmp_path},
        tools={"mode": "search"},
    )
    for name, tool in connect(server).tools().items():
        yield from (f"tool {name}({each})" for each in ["", *tool["inputSchema"]["properties"]])
    yield f"route {server.settings.server.path}"
    paths = (route.path for route in server._runtime.router._pages.routes)
    # What lies under /console/ is the page's own.
    yield from (f"route {path}" for path in paths if not path.startswith("/console/"))


def test_the_public_names_are_those_of_the_release(connect, tmp_path):
    names = {
        *python_names(),
        *(flag for command in COMMANDS for flag in flags(parser_for(command))),
        *(f"setting {name[1:]}" for name in settings(types.type_info(Settings), "")),
        *routes_and_tools(connect, tmp_path),
        *(f"argument {name}" for name in OWN_ARGUMENTS),
        *(f"problem {code}" for code in CATALOGUE),
    }
    today = tmp_path / SNAPSHOT.name
    today.write_text("".join(f"{name}\n" for name in sorted(names)), encoding="utf-8")
    released = set(SNAPSHOT.read_text(encoding="utf-8").splitlines())
    gone = "A released name is gone. Put it back, or take it off the list and into CHANGELOG.md."
    assert released - names == set(), gone
    assert names - released == set(), f"If these are meant to be public, copy {today} here."
