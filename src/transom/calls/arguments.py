"""Checks a call's arguments against its tool's schema."""

from collections.abc import Callable
from functools import partial

import msgspec

from transom.answers.big_integers import refuse_rounded, unquoted
from transom.calls.diagnosis import ArgumentRepairer
from transom.calls.misspellings import SpellingCheck
from transom.calls.validation import CompiledSchema, backtracked
from transom.config import ToolsSettings
from transom.model import OWN_ARGUMENTS, Call, Caller, JsonObject, Tool, join_pointer, split_pointer
from transom.model.changes import has_mark
from transom.model.values import at_pointer, encode_json, has_long_number
from transom.problems import Problem, did_you_mean, invalid_arguments
from transom.schema import ShapeResolver
from transom.schema.subschemas import COMPOSITION
from transom.slicing import SlicedRunner
from transom.writes.filters import Filters, blank_filter, is_option

_DEFAULTS = ToolsSettings()
_MAX_UNKNOWN = 5
_CONTAINERS = frozenset({list, dict})
_MAX_NAMED = 30
_ADMITS_MORE_NAMES = ("additionalProperties", "patternProperties", "$ref", *COMPOSITION)
_NEVER_BLANK_FORMATS = ("date", "date-time", "time", "duration", "uuid", "email", "uri")


class ArgumentChecker:
    """Checks one tool's arguments. Valid ones cost a single pass of a compiled validator."""

    def __init__(self, tool: Tool, settings: ToolsSettings = _DEFAULTS) -> None:
        self._compiled = CompiledSchema(tool)
        schema = self._compiled.schema
        self._validates = tool.input.validate
        self._is_valid = self._compiled.is_valid
        self._shapes = ShapeResolver(schema)
        self._names = frozenset(schema.get("properties", ()))
        self._ignored = settings.ignored_arguments - self._shapes.root.properties.keys()
        self._writes = tool.effect != "read"
        self._route = tool.http.route
        self._filters = Filters(tool) if self._writes and tool.kind == "operation" else None
        self._refuses_rounded = self._writes and settings.big_integers == "string"
        self.is_ambiguous = settings.big_integers == "string" and any(
            len(types := self._shapes.of(schemas).types) != 1 or types[0] in ("object", "array")
            for schemas in self._shapes.root.properties.values()
        )
        """True if some value in the arguments might be valid both as an integer and as a string."""
        self._spelling = SpellingCheck(schema, self._filters) if tool.input.validate else None
        self._is_closed = all(schema.get(key, False) is False for key in _ADMITS_MORE_NAMES)
        # Models in strict mode fill in every argument, with null for those they do not want.
        # To a function that accepts None, though, None may differ from the parameter's default.
        self._null_means_absent = frozenset(
            name
            for name, schemas in self._shapes.root.properties.items()
            if name not in self._shapes.root.required
            and not (tool.input.takes_null and self._shapes.of(schemas).admits_type_of(None))
        )
        self._blank_means_absent = frozenset(
            name
            for name in self._names.difference(self._shapes.root.required)
            if not (name == "body" and tool.input.has_body)
        )
        # Formats are not validated, so `""` would pass. In a write, `""` may clear a value.
        self._never_blank = frozenset(
            name
            for name in (
                self._blank_means_absent
                if tool.kind == "operation" and tool.effect == "read"
                else ()
            )
            if self._shapes.of(self._shapes.root.properties[name]).keywords.get("format")
            in _NEVER_BLANK_FORMATS
        )

    async def check(
        self, arguments: JsonObject, caller: Caller, slices: SlicedRunner, parent: Call | None
    ) -> JsonObject:
        """Returns the checked and repaired arguments, or raises `invalid_arguments`."""
        is_from_script = parent is not None and parent.tool.guards.calls_as_agent
        if not self._names.issuperset(arguments):
            arguments = {name: arguments[name] for name in arguments if name not in self._ignored}
            if self._is_closed and not self._names.issuperset(arguments):
                raise self._unknown(arguments)
        if None in arguments.values():
            arguments = self._without_nulls(arguments, is_from_script)
        if self._never_blank and "" in arguments.values():
            blank = [name for name in self._never_blank if arguments.get(name) == ""]
            arguments = self._without(blank, arguments, is_from_script)
        if self._refuses_rounded and parent is None and has_long_number(encode_json(arguments)):
            schema = self._compiled.schema
            await slices.run(partial(refuse_rounded, self._shapes, schema, arguments), caller.id)
        if self._compiled.may_backtrack or not self._is_valid(arguments):
            may_have_marks = bool(parent and parent.dry_run)
            examine = partial(self.examine, arguments, is_from_script, may_have_marks)
            arguments = await slices.run(examine, caller.id)
        if self._spelling and not _CONTAINERS.isdisjoint(map(type, arguments.values())):
            await slices.run(partial(self._spelling.check, arguments), caller.id)
        if not self._route:
            # An operation sends every digit on. A function expects floats, as from `json.loads`.
            encoded = encode_json(arguments)
            if is_from_script or has_long_number(encoded):
                arguments = msgspec.json.decode(encoded)
        return arguments

    def examine(
        self, arguments: JsonObject, is_from_script: bool = False, may_have_marks: bool = False
    ) -> JsonObject:
        """Does the part of `check` that may take long: slow patterns, repairs and diagnosis.

        In a preview, a mark stands for an id of any type, so it is no mistake.
        """
        schema, accepts = self._compiled.schema, self._compiled.accepts
        token = backtracked.set({})
        try:
            if self._compiled.may_backtrack and accepts(schema, arguments):
                return arguments
            arguments = self._without(self._invalid_blanks(arguments), arguments, is_from_script)
            diagnosis = ArgumentRepairer(self._compiled, self._shapes, trusts_types=self._validates)
            repaired = self._without_nulls(diagnosis.repair(arguments), is_from_script)
            if accepts(schema, repaired):
                return repaired
            if not self._validates and repaired.keys() >= set(self._shapes.root.required):
                return repaired
            errors = [
                (pointer, detail)
                for pointer, detail in diagnosis.errors
                if not (may_have_marks and _is_mark(repaired, pointer))
            ]
            if not errors:
                return repaired
            raise invalid_arguments(*errors)
        finally:
            backtracked.reset(token)

    def with_integers(self, arguments: JsonObject, was_quoted: Callable[[str], bool]) -> JsonObject:
        """Turns big integers that an answer quoted back into numbers, if the schema allows."""
        schema = self._compiled.schema
        restored = unquoted(self._shapes, schema, arguments, was_quoted)
        token = backtracked.set({})
        try:
            is_valid = not self._validates or self._compiled.accepts(schema, restored)
        finally:
            backtracked.reset(token)
        return restored if is_valid else arguments

    def without_map_keys(self, pointer: str) -> str:
        """Replaces each map key in `pointer` with `*`. Such keys are data, such as addresses."""
        shapes, steps = {self._shapes.root}, []
        for step in split_pointer(pointer):
            shapes |= {branch for shape in shapes for branch in shape.branches}
            named = [shape.properties[step] for shape in shapes if step in shape.properties]
            mapped = [shape.other_properties for shape in shapes if shape.other_properties]
            steps.append("*" if mapped and not named else step)
            below = named or mapped or [shape.items for shape in shapes]
            shapes = {self._shapes.of(schemas) for schemas in below}
        return join_pointer(steps)

    def _without_nulls(self, arguments: JsonObject, is_from_script: bool) -> JsonObject:
        nulls = [n for n in arguments if arguments[n] is None and n in self._null_means_absent]
        if nulls and self._filters and not self._filters.reach.creates:
            # A script has no strict mode, so its None is a value that it failed to find.
            missing = nulls if is_from_script else self._filters.lost_to_null(arguments)
            for name in missing:
                if name in nulls and not is_option(name):
                    raise blank_filter((name,))
        return {name: value for name, value in arguments.items() if name not in nulls}

    def _invalid_blanks(self, arguments: JsonObject) -> list[str]:
        """Lists the optional arguments that are `""` although their schema rejects it.

        Models fill in `""` for an argument that they mean to leave out.
        """
        schemas = self._compiled.schema.get("properties", {})
        return [
            name
            for name, value in arguments.items()
            if value == ""
            and name in self._blank_means_absent
            and not self._compiled.accepts(schemas[name], "")
        ]

    def _without(self, blank: list[str], arguments: JsonObject, is_from_script: bool) -> JsonObject:
        """Removes the `blank` arguments, or raises `invalid_arguments` in a write or a script.

        Only in a direct read does the agent see the note about them before it acts.
        """
        if blank and (self._writes or is_from_script):
            raise blank_filter((blank[0],))
        return {name: value for name, value in arguments.items() if name not in blank}

    def _unknown(self, arguments: JsonObject) -> Problem:
        unknown = [name for name in arguments if name not in self._names][:_MAX_UNKNOWN]
        return invalid_arguments(
            *(
                (join_pointer([name[:80]]), f"unknown argument.{self._hint(name)}")
                for name in unknown
            )
        )

    def _hint(self, name: str) -> str:
        known = self._shapes.root.properties
        if name in self._shapes.of(known.get("body", ())).properties:
            return " It belongs inside `body`."
        listed = ", ".join(list(known)[:_MAX_NAMED]) + ", …" * (len(known) > _MAX_NAMED)
        return did_you_mean(name, [*known, *sorted(OWN_ARGUMENTS)]) or (
            f" The arguments are: {listed}." if known else " This tool takes none."
        )


def _is_mark(arguments: JsonObject, pointer: str) -> bool:
    try:
        value = at_pointer(arguments, pointer)
    except LookupError:
        return False
    return isinstance(value, str) and has_mark(value)


def note_of_blanks(given: JsonObject, checked: JsonObject) -> str | None:
    """Returns a note that names the blank arguments that `check` left out of a read, if any."""
    blank = [name[:80] for name in given if given[name] == "" and name not in checked]
    if not blank:
        return None
    return f"These were blank, and were left out: {', '.join(blank[:_MAX_NAMED])}."
