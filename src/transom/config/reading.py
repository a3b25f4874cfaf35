"""Reads `transom.toml`, flags and dictionaries into checked settings."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from transom.config.settings import Settings
from transom.config.table import SettingsTable
from transom.decoding import decode_file
from transom.problems import SetupError, did_you_mean, invisible_character
from transom.urls import is_url, origin_or_none

T = TypeVar("T", bound=SettingsTable)
KeyPath = tuple[str, ...]

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_WORDS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list in [ ]",
    "object": "a table",
}
_ONE_DOCUMENT = """\
expected one file or URL, not a list. For several, write these tables for each document. \
With prefix = "", its tools keep their names.

[apis.NAME]
spec = "openapi.yaml"
prefix = ""

[apis.NAME.upstream]  # Its own url and credential: it takes nothing from [upstream]."""

# msgspec evaluates a class's annotations anew each time, which takes milliseconds.
_type_info = cache(inspect.type_info)
_fields = cache(msgspec.structs.fields)


def load_settings(
    file: Path | None, overrides: Mapping[str, Any], base: Settings | None = None
) -> Settings:
    """Merges `base`, the file and `overrides` (shaped as the file is). The later one wins."""
    tables: dict[str, Any] = msgspec.to_builtins(base) if base else {}
    if file is not None:
        folder = file.parent.resolve()
        read = _SettingsReader(str(file), folder).read(_parse(file), _type_info(Settings), ())
        tables = _merge(tables, read)
        # A folder that is mounted into a container often belongs to another user.
        has_room = os.access(folder, os.W_OK) or (folder / ".transom").exists()
        if has_room and not tables.setdefault("server", {}).get("store"):
            tables["server"]["store"] = str(folder / ".transom" / "store.db")
    return convert(_merge(tables, overrides), Settings, "settings")


def convert(value: Any, table: type[T], source: str) -> T:
    """Validates `value` and converts it to `table`. `source` names its origin in an error."""
    return msgspec.convert(
        _SettingsReader(source, None).read(value, _type_info(table), ()), table, strict=False
    )


def _parse(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text := decode_file(file.read_bytes(), str(file)))
    except OSError as error:
        raise SetupError(f"{file}: {error.strerror}. Name a settings file that exists.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        at = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1] if at else text.rpartition("\n")[2]
        fix = invisible_character(line, "That line") or "Fix that line."
        if line.lstrip().startswith("```"):
            fix = "That line is a Markdown fence. Remove it."
        elif re.search("= *[“”‘’]", line):
            fix = "That line has curly quotes. Type straight ones."
        raise SetupError(f"{file} is not valid TOML: {error}. {fix}") from None


def _merge(
    under: Mapping[str, Any], over: Mapping[str, Any], place: KeyPath = ()
) -> dict[str, Any]:
    merged = dict(under)
    is_api = place == ("api",) or place[:-1] == ("apis",)
    if is_api and _changes_origin(under.get("spec"), over.get("spec")):
        merged.pop("headers", None)  # The headers were meant for the old document's host.
    for key, value in over.items():
        below = merged.get(key)
        if isinstance(value, Mapping) and isinstance(below, Mapping) and key != "error_when":
            if key == "headers":
                replaced = {name.lower() for name in value}
                below = {name: text for name, text in below.items() if name.lower() not in replaced}
            value = _merge(below, value, (*place, key))
        merged[key] = value
    return merged


def _changes_origin(old: object, new: object) -> bool:
    if not (isinstance(old, str) and isinstance(new, str) and is_url(old)):
        return False
    return origin_or_none(old) != origin_or_none(new)


class _SettingsReader:
    """Checks a value against its type, key by key, so that each error names its setting.

    With a `folder`, the value is from a file: `${NAME}` is expanded, and relative paths start at
    the folder.
    """

    def __init__(self, source: str, folder: Path | None) -> None:
        self._source = source
        self._folder = folder

    def read(self, value: Any, kind: inspect.Type, place: KeyPath) -> Any:
        if isinstance(kind, inspect.UnionType):
            if choices := _choices_beside_switch(kind):
                return self._switch_or_choice(value, choices, place)
            kind = _branch_for(value, kind)
        if isinstance(value, Mapping):
            if isinstance(kind, inspect.StructType):
                return self._table(value, kind, place)
            inner = kind.value_type if isinstance(kind, inspect.DictType) else inspect.AnyType()
            return {key: self._entry(item, inner, (*place, key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            inner = kind.item_type if isinstance(kind, inspect.VarTupleType) else inspect.AnyType()
            return [self.read(item, inner, place) for item in value]
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        return self._text(value, kind, place) if isinstance(value, str) else value

    def _switch_or_choice(self, value: Any, choices: Sequence[str], place: KeyPath) -> Any:
        word = self._expand(str(value), place).strip().lower()
        if value is None or word in choices:
            return value and word
        if word not in ("true", "false", "1", "0"):
            named = " or ".join(f'"{choice}"' for choice in choices)
            raise self._error(place, f"expected true, false or {named}.")
        return word in ("true", "1")

    def _entry(self, value: Any, kind: inspect.Type, place: KeyPath) -> Any:
        if isinstance(kind, inspect.StrType) and not isinstance(value, str):
            # TOML reads `security.txt = "…"` as a table named `security`.
            part = "a name that has a dot" if isinstance(value, Mapping) else "the value"
            raise self._error(place, f"expected text: put {part} in quotes.")
        return self.read(value, kind, place)

    def _table(self, value: Mapping[str, Any], kind: inspect.StructType, place: KeyPath) -> Any:
        fields = {field.encode_name: field.type for field in kind.fields}
        annotations = {field.encode_name: field.type for field in _fields(kind.cls)}
        table = {}
        for key, item in value.items():
            if key not in fields:
                hint = _hint(key, fields, place)
                raise self._error((*place, key), f"there is no such setting.{hint}")
            if key == "spec" and isinstance(item, list | tuple):
                raise self._error((*place, key), _ONE_DOCUMENT)
            table[key] = self.read(item, fields[key], (*place, key))
            self._check(table[key], annotations[key], (*place, key))
        self._check(table, kind.cls, (*place, "") if place else ())
        return table

    def _text(self, text: str, kind: inspect.Type, place: KeyPath) -> str:
        if isinstance(kind, inspect.LiteralType):
            text = self._expand(text, place).strip().lower()
            if text not in kind.values:
                choices = ", ".join(f'"{choice}"' for choice in kind.values)
                raise self._error(place, f'"{text}" is not one of {choices}.')
            return text
        text = self._expand(text, place)
        if not (self._folder and isinstance(kind, inspect.Metadata)):
            return text
        if not text.strip():  # An empty path would name the settings file's own folder.
            raise self._error(place, "the value is empty. Give a path, or leave the setting out.")
        if "://" in text or text.startswith("data:"):
            return text
        # Unlike `Path.expanduser`, this leaves the name of an unknown user as it is.
        return str(self._folder / os.path.expanduser(text))  # noqa: PTH111

    def _expand(self, text: str, place: KeyPath) -> str:
        if self._folder is None:
            return text
        try:
            return _VARIABLE.sub(lambda match: os.environ[match[1]], text)
        except KeyError as unset:
            message = f"the environment variable {unset.args[0]} is not set. Set it and try again."
            raise self._error(place, message) from None

    def _check(self, value: Any, annotation: Any, place: KeyPath) -> None:
        try:
            msgspec.convert(value, annotation, strict=False)
        except msgspec.ValidationError as error:
            raise self._error(place, _in_words(str(error))) from None

    def _error(self, place: KeyPath, message: str) -> SetupError:
        *tables, key = place or ("",)
        where = f"[{'.'.join(tables)}] {key}".strip() if tables else key
        return SetupError(f"{self._source}{', ' if where else ''}{where}: {message}")


def _choices_beside_switch(union: inspect.UnionType) -> Sequence[str]:
    """The words that a setting takes beside `true` and `false`, as `ask` takes "page"."""
    is_switch = any(isinstance(kind, inspect.BoolType) for kind in union.types)
    literals = [kind for kind in union.types if is_switch and isinstance(kind, inspect.LiteralType)]
    return [str(value) for kind in literals for value in kind.values]


def _branch_for(value: Any, union: inspect.UnionType) -> inspect.Type:
    is_list = isinstance(value, list | tuple)
    fitting = (
        kind
        for kind in union.types
        if isinstance(kind, inspect.VarTupleType) == is_list
        if not (isinstance(kind, inspect.StrType) and isinstance(value, Mapping))
    )
    return next(fitting, union.types[0])


def _hint(key: str, known: Mapping[str, Any], place: KeyPath) -> str:
    """Returns a hint for an unknown key: the table that it belongs in, or the nearest key."""
    homes = [
        table.name
        for table in msgspec.structs.fields(Settings)
        if key in getattr(table.type, "__struct_fields__", ())
    ]
    if "upstream" in homes and place[:1] == ("apis",) and len(place) > 1:
        homes = [f"apis.{place[1]}.upstream"]
    if homes:
        return f" It belongs under [{'] or ['.join(homes)}]."
    return did_you_mean(key, known) or f" The settings here are: {', '.join(known)}."


def _in_words(message: str) -> str:
    """Rewrites a message of msgspec, with plain words for its type names."""

    def plain(match: re.Match[str]) -> str:
        names = [name for name in match[1].split(" | ") if name != "null"]
        return " or ".join(_WORDS.get(name, name) for name in names)

    message = re.sub(r"`([\w |]*)`", plain, message.partition(" - at `")[0])
    message = message.replace("Object missing required field", "add the setting")
    return f"{message[0].lower()}{message[1:]}."
