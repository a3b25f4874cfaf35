"""Joins a document's files into one, so that every `$ref` is a local pointer.

A schema from another file gets a name among the document's own, as schemas may be cyclic.
Anything else is put in the place of its reference.
"""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import PurePosixPath
from posixpath import dirname, relpath
from typing import Literal, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

import msgspec

from transom.model import Json, JsonObject, at_pointer, join_pointer, split_pointer
from transom.openapi.document import (
    UNRESOLVED,
    Document,
    DocumentError,
    as_list,
    as_object,
    is_reference,
)
from transom.openapi.loader import DocumentLoader, display_name
from transom.openapi.parsing import (
    MAX_DEPTH,
    MAX_VALUES,
    DocumentLimitError,
    to_json,
    too_deep,
    too_many_values,
)
from transom.problems import SetupError
from transom.schema.subschemas import SUBSCHEMA_KEYWORDS
from transom.urls import is_url, origin_or_none

# The kind of a value decides what its keys mean. In `names` and `schemas`, the keys are names that
# the author chose, not keywords.
Kind = Literal["object", "names", "schema", "schemas", "data"]

_NO_ORIGIN = "https://self.invalid/"
"""The base of a relative `$self` in a file on disk. Nothing is fetched from it."""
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
    key: "schemas" if holds == "map" else "schema" for key, holds in SUBSCHEMA_KEYWORDS.items()
}


class _Position(NamedTuple):
    """Where a value is among the document's files."""

    file: str
    pointer: str

    def inside(self, key: str | int) -> "_Position":
        return _Position(self.file, self.pointer + join_pointer([key]))


def bundle(document: Document, base: str, files: DocumentLoader, name: str) -> JsonObject:
    """Returns the document's root, with every `$ref` made local.

    `base` is where the document was read from. It is empty if a dictionary was given.
    """
    written = set(_REFERENCE.findall(msgspec.json.encode(document.root)))
    try:
        for ref in written:
            document.target({"$ref": msgspec.json.decode(ref)})
    except DocumentError:
        return _Bundler(document, base, files, name).run()
    return document.root


class _Bundler:
    def __init__(self, document: Document, base: str, files: DocumentLoader, name: str) -> None:
        self._base = base
        self._files = files
        self._name = name
        self._schemas_pointer = document.schemas_pointer
        self._contents: dict[str, Json] = {base: document.root}
        self._by_self = {self._self_uri(base): base}
        self._failures: dict[str, str] = {}
        self._identified: dict[str, dict[str, _Position]] = {}
        self._names: dict[_Position, str] = {}
        self._taken: set[str] = set()
        self._pending: deque[_Position] = deque()
        self._in_progress: set[_Position] = set()
        self._inlined: dict[tuple[_Position, Kind], tuple[Json, int]] = {}
        self._remaining = MAX_VALUES

    def run(self) -> JsonObject:
        self._keep_given_names()
        root: JsonObject = self._copy(
            self._contents[self._base], _Position(self._base, ""), "object"
        )
        schemas = root
        for key in split_pointer(self._schemas_pointer):
            schemas[key] = as_object(schemas.get(key))
            schemas = schemas[key]
        while self._pending:
            position = self._pending.popleft()
            schemas[self._names[position]] = self._copy(self._at(position), position, "schema")
        return as_object(to_json(root, self._name))  # So that no two places share a value.

    def _keep_given_names(self) -> None:
        """Keeps the document's names for external schemas, as `Pet` in `Pet: {$ref: pet.yaml}`."""
        try:
            index = self._find(f"#{self._schemas_pointer}", _Position(self._base, ""))
            if is_reference(self._at(index)):
                index = self._find(self._at(index)["$ref"], index)
        except DocumentError:
            return
        self._taken.update(as_object(self._at(index)))
        for name, schema in as_object(self._at(index)).items():
            position = index.inside(name)
            if is_reference(schema) and len(schema) == 1:
                try:
                    position = self._find(schema["$ref"], position)
                except DocumentError:
                    continue
            if position.file != self._base and position not in self._names:
                self._names[position] = name
                self._pending.append(position)

    def _copy(self, value: Json, position: _Position, kind: Kind, depth: int = 0) -> Json:
        if kind == "data" or not isinstance(value, dict | list):
            return value
        self._count_values(len(value))
        if depth > MAX_DEPTH:
            raise too_deep(self._name)
        if isinstance(value, list):
            inner: Kind = "schema" if kind == "schema" else "object"
            return [
                self._copy(v, position.inside(i), inner, depth + 1) for i, v in enumerate(value)
            ]
        copy = {
            key: self._copy(item, position.inside(key), _kind_of(key, kind), depth + 1)
            if isinstance(item, dict | list)
            else item
            for key, item in value.items()
        }
        if kind == "schema" and "discriminator" in copy:
            copy["discriminator"] = self._discriminator(copy["discriminator"], position)
        return self._resolved(copy, position, kind, depth) if is_reference(copy) else copy

    def _resolved(self, holder: JsonObject, position: _Position, kind: Kind, depth: int) -> Json:
        try:
            target = self._find(holder["$ref"], position)
            if target in self._in_progress:
                raise DocumentError(
                    f"the reference {display_name(holder['$ref'])} goes round in a circle"
                )
        except DocumentError as error:
            return holder | {"$ref": f"#/{UNRESOLVED}", UNRESOLVED: str(error)}
        if target.file == self._base or kind == "schema":
            return holder | {"$ref": self._local(target)}
        content = self._content(target, kind, depth)
        del holder["$ref"]
        return content | holder if isinstance(content, dict) else content

    def _content(self, position: _Position, kind: Kind, depth: int) -> Json:
        """Returns the value to inline for `position`.

        It is copied once, but counts against `MAX_VALUES` each time that it is inlined.
        """
        if (position, kind) in self._inlined:
            self._count_values(self._inlined[position, kind][1])
        else:
            before = self._remaining
            self._in_progress.add(position)
            content = self._copy(self._at(position), position, kind, depth + 1)
            self._in_progress.remove(position)
            self._inlined[position, kind] = content, before - self._remaining
        return self._inlined[position, kind][0]

    def _count_values(self, values: int) -> None:
        self._remaining -= values
        if self._remaining < 0:
            raise too_many_values(self._name)

    def _discriminator(self, discriminator: Json, position: _Position) -> Json:
        mapping = dict(as_object(as_object(discriminator).get("mapping")))
        for value, ref in mapping.items():
            if isinstance(ref, str) and ref not in self._taken:
                try:
                    mapping[value] = self._local(self._find(ref, position))
                except DocumentError:
                    continue
        return discriminator | {"mapping": mapping} if mapping else discriminator

    def _local(self, position: _Position) -> str:
        if position.file == self._base:
            return "#" + position.pointer.replace("%", "%25")
        if position not in self._names:
            last = (
                position.pointer.rpartition("/")[2]
                or PurePosixPath(display_name(position.file)).stem
            )
            name = stem = re.sub(r"[^A-Za-z0-9._-]+", "_", last)
            number = 1
            while name in self._taken:
                number += 1
                name = f"{stem}_{number}"
            self._taken.add(name)
            self._names[position] = name
            self._pending.append(position)
        return f"#{self._schemas_pointer}" + join_pointer([self._names[position]]).replace(
            "%", "%25"
        )

    def _at(self, position: _Position) -> Json:
        return at_pointer(self._contents[position.file], position.pointer)

    def _find(self, ref: str, source: _Position) -> _Position:
        """Returns the position that `ref`, written at `source`, names. Raises `DocumentError`."""
        address, _, fragment = ref.partition("#")
        fragment = unquote(fragment)
        try:
            start = self._start(address, source)
            if fragment and not fragment.startswith("/"):
                return self._identifiers(start.file)[f"#{fragment}"]
            # A schema pasted into a document still points at its own `$defs`.
            starts = [start] if address else [start, *_ancestors(source)]
            for candidate in starts:
                if position := self._descend(candidate, fragment):
                    return position
        except DocumentLimitError:
            raise
        except SetupError as error:
            reason = str(error).rstrip(".")
            raise DocumentError(
                f"the reference {display_name(ref)} cannot be followed: {reason}"
            ) from None
        except (LookupError, ValueError, OSError):
            pass
        raise DocumentError(f"the reference {display_name(ref)} leads nowhere")

    def _descend(self, start: _Position, pointer: str) -> _Position | None:
        position = start
        for step in split_pointer(pointer):
            value = self._at(position)
            if is_reference(value) and step not in value and position not in self._in_progress:
                if len(self._in_progress) > MAX_DEPTH:
                    return None
                self._in_progress.add(holder := position)
                try:
                    position = self._find(value["$ref"], holder)
                finally:
                    self._in_progress.remove(holder)
            position = position.inside(step)
            try:
                self._at(position)
            except LookupError:
                return None
        return position

    def _start(self, address: str, source: _Position) -> _Position:
        if not address:
            return _Position(source.file, "")
        if identifiers := self._identifiers(source.file):
            ids = (as_object(self._at(position)).get("$id") for position in _ancestors(source))
            own = next((found for found in ids if isinstance(found, str)), "")
            if position := identifiers.get(urljoin(own, address)):
                return position
        file = self._locate(address, source.file)
        if file not in self._contents and file not in self._failures:
            self._read(file)
        if file in self._failures:
            raise SetupError(self._failures[file])
        return _Position(file, "")

    def _locate(self, address: str, source: str) -> str:
        """Returns the file or URL that `address` names, from the file `source`."""
        # OpenAPI 3.2: a file's references are relative to its `$self`, wherever it was read.
        if own := self._self_uri(source):
            target = urljoin(own, address)
            if target in self._by_self:
                return self._by_self[target]
            address = target
            # The file is a copy of the one at `$self`. Assume that the files it refers to were
            # copied with it.
            if origin_or_none(own) == origin_or_none(target) != origin_or_none(source):
                address = relpath(urlsplit(target).path, dirname(urlsplit(own).path) or "/")
        return self._files.locate(address, source)

    def _self_uri(self, file: str) -> str:
        own = as_object(self._contents[file]).get("$self")
        if not isinstance(own, str) or not own:
            return ""
        return urljoin(file if is_url(file) else _NO_ORIGIN, own)

    def _read(self, file: str) -> None:
        try:
            self._contents[file] = self._files.read(file, referred=True)[0]
            self._by_self.setdefault(self._self_uri(file), file)
        except DocumentLimitError:
            raise
        except SetupError as error:
            self._failures[file] = str(error)

    def _identifiers(self, file: str) -> dict[str, _Position]:
        """The schemas of a file that have an `$id` or an `$anchor`."""
        if file not in self._identified:
            self._identified[file] = {
                name: _Position(file, join_pointer(path))
                for name, path in _identified(self._contents[file], ())
            }
        return self._identified[file]


def _kind_of(key: str, parent: Kind) -> Kind:
    if parent == "object":
        return _WITHIN_OBJECT.get(key, "object")
    if parent == "schema":
        return _WITHIN_SCHEMA.get(key, "data")
    return "schema" if parent == "schemas" else "object"


def _ancestors(position: _Position) -> Iterator[_Position]:
    """The position and those that hold it, innermost first."""
    pointer = position.pointer
    while pointer:
        yield _Position(position.file, pointer)
        pointer = pointer.rpartition("/")[0]


def _identified(value: Json, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(as_list(value)):
        if key in ("$id", "$anchor") and isinstance(item, str):
            yield (item if key == "$id" else f"#{item}"), path
        elif isinstance(item, dict | list):
            yield from _identified(item, (*path, str(key)))
