"""A document's schemas, converted when first needed and shared by all of its tools."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from transom.model import Json, JsonObject
from transom.sources.keywords import COMPOSITION, LISTED_SCHEMAS, NAMED_SCHEMAS, ONE_SCHEMA
from transom.sources.naming import suffixed
from transom.sources.openapi.dialects import (
    ANNOTATIONS,
    admitting,
    discriminator_note,
    is_nullable,
    or_null,
    own_keywords,
)
from transom.sources.openapi.document import Document, Flaw, is_reference, is_set, listed, table

_SAME_VALUE = (*COMPOSITION, "not", "if", "then", "else")
_MAX_CHECKS = 20_000
"""How many schemas one value may have to be checked against."""
_MAX_CHAIN = 64
_MAX_FLAWS = 5
_NONE: frozenset[str] = frozenset()
# Before 3.1 all else is ignored there. These refuse no value, and authors count on them.
_BESIDE_AN_OLD_REFERENCE = frozenset(
    {"$ref", "x-unresolved", "description", "readOnly", "nullable", "x-nullable"}
)


@dataclass(slots=True)
class Needs:
    """What converting some schemas came upon."""

    names: dict[str, None] = field(default_factory=dict)
    """The definitions that they refer to."""
    flaws: list[str] = field(default_factory=list)


class Schemas:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._sources: dict[str, tuple[Json, frozenset[str]]] = {}
        self._converted: dict[str, tuple[Json, Needs]] = {}
        self._flaws: dict[str, list[str]] = {}
        self._checks: dict[int, int] = {}

    def convert(self, schema: Json, needs: Needs, read_only: frozenset[str] = _NONE) -> JsonObject:
        """`read_only` names the fields that another part of the same object marks so."""
        if not isinstance(schema, dict):
            return {"not": {}} if schema is False else {}
        if is_reference(schema) and not self._document.has_modern_schemas:
            schema = {key: schema[key] for key in schema if key in _BESIDE_AN_OLD_REFERENCE}
        if not schema.keys().isdisjoint(("required", *COMPOSITION)):
            read_only |= self._read_only(schema)
        converted = own_keywords(schema, needs.flaws)
        converted |= self._inner(schema, needs, read_only)
        if is_reference(schema):
            converted |= self._reference(schema, needs, read_only)
        if "type" in converted and not schema.keys().isdisjoint(("$ref", *COMPOSITION)):
            parts = self._document.parts(schema, COMPOSITION)
            converted["type"] = admitting(converted["type"], parts)
        if "discriminator" in schema and converted.get("additionalProperties") is False:
            del converted["additionalProperties"]  # Its subtypes bring fields of their own.
        if read_only and "required" in converted:
            converted["required"] = [n for n in converted["required"] if n not in read_only]
        notes = ["Read-only." * ("readOnly" in converted), discriminator_note(schema)]
        if any(notes):
            converted["description"] = " ".join(
                filter(None, [converted.get("description"), *notes])
            )
        return or_null(converted) if is_nullable(schema) else converted

    def definitions(self, needs: Needs) -> JsonObject:
        """All that `needs` leads to, for `$defs`."""
        found: JsonObject = {}
        queue = list(needs.names)
        for name in queue:
            if name not in found:
                found[name], inner = self._definition(name)
                queue += inner.names
        return found

    def flaws(self, needs: Needs) -> list[str]:
        """The first flaws in all that `needs` leads to.

        Every tool asks at start, so each definition is visited once however many share it.
        """
        users = defaultdict(list)
        news: list[tuple[str, str]] = []
        queue = list(needs.names)
        for name in queue:
            if name not in self._flaws:
                self._flaws[name] = []
                inner = self._definition(name)[1]
                news += [(name, flaw) for flaw in inner.flaws]
                for used in inner.names:
                    users[used].append(name)
                    news += [(name, flaw) for flaw in self._flaws.get(used, ())]
                    queue.append(used)
        for name, flaw in news:
            if len(self._flaws[name]) < _MAX_FLAWS and flaw not in self._flaws[name]:
                self._flaws[name].append(flaw)
                news += [(user, flaw) for user in users[name]]
        reached = [flaw for name in needs.names for flaw in self._flaws[name]]
        return list(dict.fromkeys(needs.flaws + reached))[:_MAX_FLAWS]

    def standalone(self, schema: Json) -> JsonObject:
        """With no `$ref` at its root, and with its own `$defs`."""
        needs = Needs()
        converted = self.convert(self._document.peek(schema), needs)
        definitions = self.definitions(needs)
        return converted | {"$defs": definitions} if definitions else converted

    def _definition(self, name: str) -> tuple[Json, Needs]:
        if name not in self._converted:
            source, read_only = self._sources[name]
            needs = Needs()
            self._converted[name] = self.convert(source, needs, read_only), needs
        return self._converted[name]

    def _inner(self, schema: JsonObject, needs: Needs, read_only: frozenset[str]) -> JsonObject:
        inner: JsonObject = {}
        for key, value in schema.items():
            if key == "items" and isinstance(value, list):
                key = "prefixItems"
            if key in NAMED_SCHEMAS and isinstance(value, dict):
                inner[key] = {name: self._child(item, needs) for name, item in value.items()}
            elif key in ONE_SCHEMA and isinstance(value, dict | bool):
                flaws = len(needs.flaws)
                inner[key] = self._child(value, needs)
                if key == "not" and (len(needs.flaws) > flaws or not inner[key]):
                    del inner[key]  # Loosening what is forbidden would forbid everything.
            elif key in LISTED_SCHEMAS and value:
                shared = read_only if key in COMPOSITION else _NONE
                inner[key] = [self._branch(key, item, needs, shared) for item in listed(value)]
        return inner

    def _child(self, schema: Json, needs: Needs) -> Json:
        return schema if isinstance(schema, bool) else self.convert(schema, needs)

    def _branch(self, key: str, schema: Json, needs: Needs, read_only: frozenset[str]) -> Json:
        # Generators write 3.0's missing null type as a branch that is only `nullable`.
        if key in ("anyOf", "oneOf") and table(schema).keys() - ANNOTATIONS == {"nullable"}:
            return {"type": "null"} if is_nullable(schema) else {}
        return self.convert(schema, needs, read_only)

    def _reference(self, holder: JsonObject, needs: Needs, read_only: frozenset[str]) -> JsonObject:
        ref = holder["$ref"]
        try:
            self._document.follow(holder)
            target = self._document.target(holder)
            if self._count_checks(target, 0) > _MAX_CHECKS:
                raise Flaw(f"{ref} combines too many schemas to be checked")
        except Flaw as flaw:
            needs.flaws.append(str(flaw))
            return {}
        if read_only:
            parts = self._document.parts(target, COMPOSITION)
            required = {str(name) for part in parts for name in listed(part.get("required"))}
            read_only = (read_only & required) - self._read_only(target)
        name = ref.removeprefix(f"#{self._document.schemas_pointer}/")
        if read_only or not re.fullmatch(r"[A-Za-z0-9._-]+", name):
            stem = re.sub(r"[^A-Za-z0-9._-]+", "_", name.rpartition("/")[2])
            name = suffixed(stem, f"{ref} {sorted(read_only)}")
        self._sources[name] = target, read_only
        needs.names[name] = None
        return {"$ref": f"#/$defs/{name}"}

    def _read_only(self, schema: Json) -> frozenset[str]:
        parts = self._document.parts
        return frozenset(
            name
            for part in parts(schema)
            for name, inner in table(part.get("properties")).items()
            if isinstance(inner, dict)
            and not inner.keys().isdisjoint(("readOnly", "$ref", "allOf"))
            and any(is_set(piece.get("readOnly")) for piece in parts(inner))
        )

    def _count_checks(self, schema: Json, depth: int) -> int:
        """References can make this grow as a power of the document's size."""
        if not isinstance(schema, dict):
            return 1
        if depth > _MAX_CHAIN:
            return _MAX_CHECKS
        if id(schema) not in self._checks:
            self._checks[id(schema)] = 1  # What a schema that includes itself finds.
            inner = [item for key in _SAME_VALUE for item in listed(schema.get(key))]
            if is_reference(schema) and self._document.peek(schema):
                inner.append(self._document.target(schema))
            self._checks[id(schema)] += sum(self._count_checks(item, depth + 1) for item in inner)
        return self._checks[id(schema)]
