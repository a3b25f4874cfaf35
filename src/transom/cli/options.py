"""The flags that several commands share, and the `Server` that they describe."""

import argparse
import importlib
import re
import sys
import sysconfig
import traceback
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from transom import Server, SetupError
from transom.auth.attributes import Attributes, Choices
from transom.auth.errors import InvalidAttribute
from transom.config import Mode, Settings
from transom.model import ANONYMOUS, Caller
from transom.naming import printable
from transom.problems import did_you_mean

DEFAULT_CONFIG = Path("transom.toml")

_MODULE = re.compile(r"([\w.]{2,}|.+\.py):([A-Za-z_]\w*)")
_SETTINGS = {
    "guides": ("docs", "guides"),
    "mode": ("tools", "mode"),
    "include": ("tools", "include"),
    "exclude": ("tools", "exclude"),
    "read_only": ("tools", "read_only"),
    "scripts": ("tools", "scripts"),
    "store": ("server", "store"),
}


def add_config(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", metavar="FILE", type=Path, help="settings (default: ./transom.toml, if there)")
    add("--store", metavar="STORE", help="an SQLite file, or a postgresql:// URL")


def add_source(parser: argparse.ArgumentParser, spec: str = "spec") -> None:
    """Adds the argument that names the document, and the flags for settings.

    `spec` is `--spec` for a command that has positional arguments of its own.
    """
    text = "an OpenAPI file or URL, or module:server"
    parser.add_argument(spec, metavar="SPEC", nargs="?", help=text)
    add_api(parser)
    add_settings(parser)


def add_api(parser: argparse.ArgumentParser) -> None:
    text = "the [apis.NAME] that the document, --upstream and --header are for"
    parser.add_argument("--api", metavar="NAME", help=text)


def add_settings(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that override settings. Every command that loads a server takes them."""
    add = parser.add_argument
    add("--upstream", metavar="URL", help="the API's address, base path included")
    add("--header", metavar='"NAME: VALUE"', action="append", help="sent upstream; may be repeated")
    add("--guides", metavar="DIR", help="a folder of Markdown guides")
    text = "how tools are listed (default: auto)"
    add("--mode", type=str.lower, choices=get_args(Mode), help=text)
    patterns = 'a name, tag:NAME or "GET /path/*"; may be repeated'
    add("--include", metavar="PATTERN", action="append", help=f"serve only these: {patterns}")
    add("--exclude", metavar="PATTERN", action="append", help="leave these out too")
    add("--read-only", action="store_true", default=None, help="serve only tools that read")
    add_scripts(parser)
    add_config(parser)


def add_scripts(parser: argparse.ArgumentParser) -> None:
    text = "let agents send scripts; needs transom[scripts]"
    parser.add_argument("--scripts", action="store_true", default=None, help=text)


def add_toolset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--toolset", metavar="NAME", help="a toolset, read-only or NAME/read-only")


def address_of(arguments: argparse.Namespace, server: Server) -> str:
    """Returns the address that `--toolset` names, which is empty for the main one."""
    address, known = (arguments.toolset or "").strip("/"), server.settings.endpoints.values()
    if address not in known:
        raise SetupError(f"--toolset {address}: choose from {', '.join(filter(None, known))}.")
    return address


def config_of(arguments: argparse.Namespace) -> Path | None:
    named: Path | None = getattr(arguments, "config", None)
    return named or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None)


def overrides_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the flags that apply to the whole server, as tables of `transom.toml`."""
    overrides: dict[str, Any] = {}
    for flag, (table, key) in _SETTINGS.items():
        if (value := getattr(arguments, flag, None)) is not None:
            overrides.setdefault(table, {})[key] = value
    return overrides


def upstream_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns `--upstream` and `--header` as an `[upstream]` table."""
    table: dict[str, Any] = {}
    if (url := getattr(arguments, "upstream", None)) is not None:
        table["url"] = url
    if headers := getattr(arguments, "header", None):
        table["headers"] = dict(map(split_header, headers))
    return table


def server_from(arguments: argparse.Namespace) -> Server:
    spec, config = getattr(arguments, "spec", None), config_of(arguments)
    if spec is not None and names_module(spec):
        return with_api_flags(configured_server(arguments, spec, config), arguments, None)
    if spec is not None and spec.endswith(".py"):
        raise SetupError(f"{spec}: add the name of its Server, as in {spec}:server.")
    server = with_api_flags(configured_server(arguments, None, config), arguments, spec)
    docs = server.settings.docs
    if "include" in arguments and not (server._api_definitions() or docs.guides or docs.skills):
        where = f"or set spec under [api] in {config or DEFAULT_CONFIG}"
        raise SetupError(f"No OpenAPI document is named. Give its file or URL, {where}.")
    return server


def configured_server(
    arguments: argparse.Namespace, module: str | None, config: Path | None
) -> Server:
    """Builds the server from `module` or `config`, with the flags for the whole server.

    `with_api_flags` applies the flags for one API.
    """
    overrides = overrides_of(arguments)
    excluded = overrides.get("tools", {}).pop("exclude", None)
    if module is None:
        server = Server.from_config(config, overrides)
    else:
        server = _imported(module).reloaded()
        # If the module has read this file, applying it again would undo the module's overrides.
        is_read = config and config.resolve() in map(Path.resolve, server.settings_files)
        server = server.with_settings(overrides, path=None if is_read else config)
    if not excluded:
        return server
    # `--exclude` adds to the settings' list. Replacing the list would publish what it excludes.
    return server.with_settings({"tools": {"exclude": [*server.settings.tools.exclude, *excluded]}})


def with_api_flags(server: Server, arguments: argparse.Namespace, spec: str | None) -> Server:
    """Applies `spec`, `--upstream` and `--header` to the API that `--api` names, or the only one.

    With several APIs, `--api` is required. A user who points `--upstream` at a test server might
    otherwise not see that calls to the other APIs still reach the real ones.
    """
    name, upstream = getattr(arguments, "api", None), upstream_of(arguments)
    if spec is None and not upstream:
        if name is not None:
            raise SetupError(
                "--api names the API that a document, --upstream or --header is for, and none is "
                "given. To choose among tools, use --include."
            )
        return server
    names = [each.name for each in server._api_definitions()]
    # A document may be meant as a second API beside a named one, whose credential it must not get.
    if name is None and len(names) <= 1 and not (spec and any(names)):
        name = names[0] if names else ""
    if name not in ("", *names):
        choices = ", ".join([*filter(None, names), '"" for [api]'])
        unknown = f"There is no [apis.{name}]. " if name else ""
        raise SetupError(
            f"{unknown}Name the API that the document, --upstream and --header are for with "
            f"--api: {choices}. Any other API keeps its own address."
        )
    return server._with_api(name, spec, upstream)


def add_set(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        metavar="NAME=VALUE",
        help="the value of an attribute, such as region=eu; may be repeated",
    )


def choices_of(arguments: argparse.Namespace, settings: Settings) -> Choices:
    """Returns the attributes that `--set` gives, checked."""
    given = {}
    for entry in arguments.set or ():
        name, equals, value = entry.partition("=")
        if not equals:
            raise SetupError("--set needs a name, = and a value: --set region=eu.")
        given[name.strip()] = value
    try:
        return Attributes(settings).parse(given)
    except InvalidAttribute as refusal:
        raise SetupError(f"--set: {printable(str(refusal))}.") from None


def caller_for(arguments: argparse.Namespace, settings: Settings) -> Caller:
    """Returns the `Caller` for `--account` and `--set`, who is anonymous with no account."""
    account = arguments.account
    caller = Caller(f"account:{account}", account, scopes=None) if account else ANONYMOUS
    return replace(caller, attributes=choices_of(arguments, settings))


def split_header(header: str) -> tuple[str, str]:
    name, colon, value = header.partition(":")
    if not colon:
        raise SetupError('--header needs a name, a colon and a value: --header "X-Api-Key: …".')
    return name.strip(), value.strip()


def names_module(spec: str) -> bool:
    return bool(_MODULE.fullmatch(spec)) and not Path(spec).exists()


def _imported(spec: str) -> Server:
    name, _, attribute = spec.rpartition(":")
    folder = Path.cwd()
    if name.endswith(".py"):
        folder, name = Path(name).resolve().parent, Path(name).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):
            module = importlib.import_module(name)
    except SetupError:
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise SetupError(
                f"{spec}: {folder} has no module {name}. Run from its folder."
            ) from None
        raise SetupError(
            f"{spec}: importing it raised {type(error).__name__}: {error}{_user_frame(error)}."
        ) from None
    server = getattr(module, attribute, None)
    if not isinstance(server, Server):
        servers = [key for key, value in vars(module).items() if isinstance(value, Server)]
        hint = did_you_mean(attribute, servers) or "".join(f" Try {name}:{s}." for s in servers[:1])
        raise SetupError(f"{spec}: {attribute} is not a transom Server in {name}.{hint}")
    return server


def _user_frame(error: Exception) -> str:
    """Returns " (file, line N)" for the innermost frame of the user's own code, or "".

    A frame inside a library would tell the user little.
    """
    libraries = (
        "<",
        str(Path(__file__).parents[1]),
        *map(sysconfig.get_path, ("stdlib", "purelib")),
    )
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    return f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
