"""Joins a document's files into one, so that every `$ref` is a local pointer.

A schema from another file gets a name among the document's own, as schemas may be cyclic.
Anything else is put in the place of its reference.
"""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal, NamedTuple
from urllib.parse import unquote, urljoin

import msgspec

from transom.model import Json, JsonObject, at_pointer, join_pointer, split_pointer
from transom.problems import SetupError
from transom.sources.keywords import LISTED_SCHEMAS, NAMED_SCHEMAS, ONE_SCHEMA
from transom.sources.openapi.document import UNRESOLVED, Document, Flaw, is_reference, table
from transom.sources.openapi.files import Files, shown
from transom.sources.openapi.parsing import (
    MAX_DEPTH,
    MAX_VALUES,
    LimitError,
    plain,
    too_deep,
    too_many_values,
)

# What a value is decides what its keys mean: under `names` and `schemas` they are the author's.
Kind = Literal["object", "names", "schema", "schemas", "data"]

_REFERENCE = re.compile(rb'"\$ref":("(?:[^"\\]|\\.)*")')
_WITHIN_OBJECT: dict[str, Kind] = {
    **dict.fromkeys(("schema", "itemSchema", "items"), "schema"),
    **dict.fromkeys(("schemas", "definitions"), "schemas"),
    **dict.fromkeys(("example", "value", "dataValue", "default", "enum", "x-transom"), "data"),
    **dict.fromkeys(
        ("responses", "parameters", "headers", "examples", "requestBodies", "encoding"), "names"
    ),
}
_WITHIN_SCHEMA: dict[str, Kind] = {
    **dict.fromkeys((*ONE_SCHEMA, *LISTED_SCHEMAS, "additionalItems"), "schema"),
    **dict.fromkeys((*NAMED_SCHEMAS, "$defs", "definitions"), "schemas"),
}


class _Spot(NamedTuple):
    file: str
    pointer: str

    def inside(self, key: str | int) -> "_Spot":
        return _Spot(self.file, self.pointer + join_pointer([key]))


def bundle(document: Document, base: str, files: Files, name: str) -> JsonObject:
    """`base` is where the document was read from, and empty if it was given as a dictionary."""
    written = set(_REFERENCE.findall(msgspec.json.encode(document.root)))
    try:
        for ref in written:
            document.target({"$ref": msgspec.json.decode(ref)})
    except Flaw:
        return _Bundler(document, base, files, name).run()
    return document.root


class _Bundler:
    def __init__(self, document: Document, base: str, files: Files, name: str) -> None:
        self._base = base
        self._files = files
        self._name = name
        self._home = document.schemas_pointer
        self._contents: dict[str, Json] = {base: document.root}
        self._failures: dict[str, str] = {}
        self._identified: dict[str, dict[str, _Spot]] = {}
        self._names: dict[_Spot, str] = {}
        self._taken: set[str] = set()
        self._waiting: deque[_Spot] = deque()
        self._open: set[_Spot] = set()
        self._inlined: dict[tuple[_Spot, Kind], tuple[Json, int]] = {}
        self._room = MAX_VALUES

    def run(self) -> JsonObject:
        self._keep_given_names()
        root: JsonObject = self._copy(self._contents[self._base], _Spot(self._base, ""), "object")
        schemas = root
        for key in split_pointer(self._home):
            schemas[key] = table(schemas.get(key))
            schemas = schemas[key]
        while self._waiting:
            spot = self._waiting.popleft()
            schemas[self._names[spot]] = self._copy(self._at(spot), spot, "schema")
        return table(plain(root, self._name))  # So that no two places share a value.

    def _keep_given_names(self) -> None:
        """`Pet: {$ref: pet.yaml}` among the schemas makes `Pet` the name of that file."""
        try:
            index = self._find(f"#{self._home}", _Spot(self._base, ""))
            if is_reference(self._at(index)):
                index = self._find(self._at(index)["$ref"], index)
        except Flaw:
            return
        self._taken.update(table(self._at(index)))
        for name, schema in table(self._at(index)).items():
            spot = index.inside(name)
            if is_reference(schema) and len(schema) == 1:
                try:
                    spot = self._find(schema["$ref"], spot)
                except Flaw:
                    continue
            if spot.file != self._base and spot not in self._names:
                self._names[spot] = name
                self._waiting.append(spot)

    def _copy(self, value: Json, spot: _Spot, kind: Kind, depth: int = 0) -> Json:
        if kind == "data" or not isinstance(value, dict | list):
            return value
        self._spend(len(value))
        if depth > MAX_DEPTH:
            raise too_deep(self._name)
        if isinstance(value, list):
            inner: Kind = "schema" if kind == "schema" else "object"
            return [self._copy(v, spot.inside(i), inner, depth + 1) for i, v in enumerate(value)]
        copy = {
            key: self._copy(item, spot.inside(key), _kind_of(key, kind), depth + 1)
            if isinstance(item, dict | list)
            else item
            for key, item in value.items()
        }
        if kind == "schema" and "discriminator" in copy:
            copy["discriminator"] = self._discriminator(copy["discriminator"], spot)
        return self._resolved(copy, spot, kind, depth) if is_reference(copy) else copy

    def _resolved(self, holder: JsonObject, spot: _Spot, kind: Kind, depth: int) -> Json:
        try:
            target = self._find(holder["$ref"], spot)
            if target in self._open:
                raise Flaw(f"the reference {shown(holder['$ref'])} goes round in a circle")
        except Flaw as flaw:
            return holder | {"$ref": f"#/{UNRESOLVED}", UNRESOLVED: str(flaw)}
        if target.file == self._base or kind == "schema":
            return holder | {"$ref": self._local(target)}
        content = self._content(target, kind, depth)
        del holder["$ref"]
        return content | holder if isinstance(content, dict) else content

    def _content(self, spot: _Spot, kind: Kind, depth: int) -> Json:
        """Worked out once, but counted each time that it is put in place."""
        if (spot, kind) in self._inlined:
            self._spend(self._inlined[spot, kind][1])
        else:
            room = self._room
            self._open.add(spot)
            content = self._copy(self._at(spot), spot, kind, depth + 1)
            self._open.remove(spot)
            self._inlined[spot, kind] = content, room - self._room
        return self._inlined[spot, kind][0]

    def _spend(self, values: int) -> None:
        self._room -= values
        if self._room < 0:
            raise too_many_values(self._name)

    def _discriminator(self, discriminator: Json, spot: _Spot) -> Json:
        mapping = dict(table(table(discriminator).get("mapping")))
        for value, ref in mapping.items():
            if isinstance(ref, str) and ref not in self._taken:
                try:
                    mapping[value] = self._local(self._find(ref, spot))
                except Flaw:
                    continue
        return discriminator | {"mapping": mapping} if mapping else discriminator

    def _local(self, spot: _Spot) -> str:
        if spot.file == self._base:
            return "#" + spot.pointer.replace("%", "%25")
        if spot not in self._names:
            last = spot.pointer.rpartition("/")[2] or PurePosixPath(shown(spot.file)).stem
            name = stem = re.sub(r"[^A-Za-z0-9._-]+", "_", last)
            number = 1
            while name in self._taken:
                number += 1
                name = f"{stem}_{number}"
            self._taken.add(name)
            self._names[spot] = name
            self._waiting.append(spot)
        return f"#{self._home}" + join_pointer([self._names[spot]]).replace("%", "%25")

    def _at(self, spot: _Spot) -> Json:
        return at_pointer(self._contents[spot.file], spot.pointer)

    def _find(self, ref: str, source: _Spot) -> _Spot:
        """Raises `Flaw`."""
        address, _, fragment = ref.partition("#")
        fragment = unquote(fragment)
        try:
            start = self._start(address, source)
            if fragment and not fragment.startswith("/"):
                return self._identifiers(start.file)[f"#{fragment}"]
            # A schema pasted into a document still points at its own `$defs`.
            starts = [start] if address else [start, *_around(source)]
            for candidate in starts:
                if spot := self._descend(candidate, fragment):
                    return spot
        except LimitError:
            raise
        except SetupError as error:
            reason = str(error).rstrip(".")
            raise Flaw(f"the reference {shown(ref)} cannot be followed: {reason}") from None
        except (LookupError, ValueError, OSError):
            pass
        raise Flaw(f"the reference {shown(ref)} leads nowhere")

    def _descend(self, start: _Spot, pointer: str) -> _Spot | None:
        spot = start
        for step in split_pointer(pointer):
            value = self._at(spot)
            if is_reference(value) and step not in value and spot not in self._open:
                if len(self._open) > MAX_DEPTH:
                    return None
                self._open.add(holder := spot)
                try:
                    spot = self._find(value["$ref"], holder)
                finally:
                    self._open.remove(holder)
            spot = spot.inside(step)
            try:
                self._at(spot)
            except LookupError:
                return None
        return spot

    def _start(self, address: str, source: _Spot) -> _Spot:
        if not address:
            return _Spot(source.file, "")
        if identifiers := self._identifiers(source.file):
            ids = (table(self._at(spot)).get("$id") for spot in _around(source))
            own = next((found for found in ids if isinstance(found, str)), "")
            if spot := identifiers.get(urljoin(own, address)):
                return spot
        file = self._files.locate(address, source.file)
        if file not in self._contents and file not in self._failures:
            self._read(file)
        if file in self._failures:
            raise SetupError(self._failures[file])
        return _Spot(file, "")

    def _read(self, file: str) -> None:
        try:
            self._contents[file] = self._files.read(file, referred=True)[0]
        except LimitError:
            raise
        except SetupError as error:
            self._failures[file] = str(error)

    def _identifiers(self, file: str) -> dict[str, _Spot]:
        """The schemas of a file that have an `$id` or an `$anchor`."""
        if file not in self._identified:
            self._identified[file] = {
                name: _Spot(file, join_pointer(path))
                for name, path in _identified(self._contents[file], ())
            }
        return self._identified[file]


def _kind_of(key: str, parent: Kind) -> Kind:
    if parent == "object":
        return _WITHIN_OBJECT.get(key, "object")
    if parent == "schema":
        return _WITHIN_SCHEMA.get(key, "data")
    return "schema" if parent == "schemas" else "object"


def _around(spot: _Spot) -> Iterator[_Spot]:
    """The spot and those that hold it, innermost first."""
    pointer = spot.pointer
    while pointer:
        yield _Spot(spot.file, pointer)
        pointer = pointer.rpartition("/")[0]


def _identified(value: Json, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(_items(value)):
        if key in ("$id", "$anchor") and isinstance(item, str):
            yield (item if key == "$id" else f"#{item}"), path
        elif isinstance(item, dict | list):
            yield from _identified(item, (*path, str(key)))


def _items(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []
