"""Checks a call's arguments against its tool's schema."""

from transom.calls.diagnosis import Diagnosis
from transom.calls.validation import Validation
from transom.catalog.schemas import Shapes
from transom.model import OWN_ARGUMENTS, JsonObject, Tool, join_pointer
from transom.problems import Problem, did_you_mean, invalid_arguments

_MAX_UNKNOWN = 5
_MAX_NAMED = 30
_ADMITS_MORE_NAMES = (
    "additionalProperties",
    "patternProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "$ref",
)


class ArgumentChecker:
    """Valid arguments cost one pass of a compiled validator. All else happens on failure."""

    def __init__(self, tool: Tool) -> None:
        self._validation = Validation(tool)
        schema = self._validation.schema
        self._is_valid = self._validation.is_valid
        self._shapes = Shapes(schema)
        self._names = frozenset(schema.get("properties", ()))
        self._is_closed = all(schema.get(key, False) is False for key in _ADMITS_MORE_NAMES)
        # Models in strict mode fill in every argument, with null for those they do not want.
        # A function that takes None, though, may mean something else by it than by its default.
        self._null_means_absent = frozenset(
            name
            for name, schemas in self._shapes.root.properties.items()
            if name not in self._shapes.root.required
            and (tool.kind != "function" or not self._shapes.of(schemas).admits_type_of(None))
        )

    def check(self, arguments: JsonObject) -> JsonObject:
        """The arguments to run with. Raises `invalid_arguments`."""
        if self._is_closed and not self._names.issuperset(arguments):
            raise self._unknown(arguments)
        if None in arguments.values():
            arguments = self._without_nulls(arguments)
        if self._is_valid(arguments):
            return arguments
        diagnosis = Diagnosis(self._validation, self._shapes)
        repaired = self._without_nulls(diagnosis.repair(arguments))
        if self._is_valid(repaired):
            return repaired
        raise invalid_arguments(*diagnosis.errors)

    def _without_nulls(self, arguments: JsonObject) -> JsonObject:
        return {
            name: value
            for name, value in arguments.items()
            if value is not None or name not in self._null_means_absent
        }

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
