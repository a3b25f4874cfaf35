"""What `fixed` and `arguments` say of each field of a tool, checked against its schema."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import msgspec
from msgspec import UNSET

from transom.calls.arguments import ArgumentChecker
from transom.config import ArgumentSettings
from transom.curation.selection import Candidate, ErrorHandler
from transom.model import OWN_ARGUMENTS, Json, JsonObject, Tool, join_pointer, split_pointer
from transom.model.caller import has_placeholder
from transom.model.values import at_pointer
from transom.problems import Problem, SetupError, did_you_mean
from transom.schema import Shape, ShapeResolver
from transom.schema.subschemas import Path

_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_MAX_LISTED = 30


@dataclass(eq=False)
class FieldRule:
    """One field, what the settings say of it, and the rules for the fields within it."""

    path: Path
    schemas: list[Json]
    """The schemas that the field's value must all satisfy."""
    shape: Shape
    where: str = ""
    """The setting that last named the field, for error messages."""
    fixed: Json = UNSET
    default: Json = UNSET
    hidden: bool = False
    opened: bool = False
    """True if the settings say `hide = false`, which confirms that an agent may give the field."""
    required: bool = False
    name: str | None = None
    """The name of the top-level argument that gives the field, if it was moved or renamed."""
    description: str | None = None
    fields: dict[str, "FieldRule"] = field(default_factory=dict)
    is_list: bool = False
    """True if a setting points into the field's item 0, so the server builds a list of one item."""

    @property
    def pointer(self) -> str:
        return join_pointer(self.path)

    @property
    def is_reserved(self) -> bool:
        """True if the agent cannot give the field at all."""
        return self.fixed is not UNSET or self.hidden or self.is_list

    @property
    def is_removed(self) -> bool:
        """True if the agent cannot give the field at its original path: it is reserved or moved."""
        return self.is_reserved or self.name is not None

    @property
    def is_guarded(self) -> bool:
        """True if this field, or any field within it, `is_removed`."""
        return any(rule.is_removed for rule in self.walk())

    @property
    def has_value(self) -> bool:
        return self.fixed is not UNSET or self.default is not UNSET

    @property
    def is_always_sent(self) -> bool:
        return any(rule.has_value or rule.required for rule in self.walk())

    @property
    def may_be_sent(self) -> bool:
        return any(rule.has_value or rule.name for rule in self.walk())

    def walk(self) -> Iterator["FieldRule"]:
        yield self
        for rule in self.fields.values():
            yield from rule.walk()


class ArgumentRules:
    """The rules of one tool, as a tree of its fields. Later overrides win, key by key."""

    def __init__(self, tool: Tool, candidate: Candidate, on_error: ErrorHandler) -> None:
        self.tool = tool
        self.schema = tool.schema()
        self.shapes = ShapeResolver(self.schema)
        self.root = FieldRule((), [self.schema], self.shapes.root)
        self.is_defined = candidate.operation is not None
        """True for a tool of `[tools.define]`, which publishes only the arguments that it names."""
        self.named: list[FieldRule] = []
        """The rules that have a `name`, in the order of the settings."""
        self._source = candidate.operation.name if candidate.operation else tool.name
        self._on_error = on_error
        self._has_body = tool.input.has_body and "body" in self.schema["properties"]

        for _, where, override in candidate.operation.overrides if candidate.operation else ():
            self._read(where, override.fixed, override.arguments, flat=False)
        for rule in self.named:
            rule.name, rule.required = None, False
        self.named = []
        for _, where, override in candidate.overrides:
            self._read(where, override.fixed, override.arguments, flat=self.is_defined)
        self.root.where = candidate.named_by.where if candidate.named_by else ""
        self._check(self.root, None, is_built=self.is_defined)

    def declared_fields(self, shape: Shape) -> dict[str, list[Json]]:
        """The schemas of each field that an object has, in any of its branches."""
        options = defaultdict(list)
        for branch in shape.branches:
            for name, schemas in self.declared_fields(branch).items():
                options[name].append(all_of(schemas))
        declared = {name: list(schemas) for name, schemas in shape.properties.items()}
        for name, schemas in options.items():
            declared.setdefault(name, []).append(
                schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
            )
        return declared

    def rule_at(self, path: Path, where: str = "") -> FieldRule:
        """Finds or adds the rule at `path`. Raises `SetupError` if there is no such field."""
        rule = self.root
        for step in path:
            if step not in rule.fields:
                schemas = self._schemas_of(rule, step)
                rule.fields[step] = FieldRule((*rule.path, step), schemas, self.shapes.of(schemas))
            rule = rule.fields[step]
            rule.where = rule.where or where
        return rule

    @contextmanager
    def _reporting(self, where: str) -> Iterator[None]:
        try:
            yield
        except SetupError as error:
            self._on_error(f"{where}: {error}", self.tool.name)

    def _read(
        self, where: str, fixed: JsonObject, arguments: Mapping[str, ArgumentSettings], flat: bool
    ) -> None:
        for key, value in fixed.items():
            with self._reporting(f"{where} fixed"):
                if self._has_body and key == "body" and isinstance(value, dict) and value:
                    # TOML also reads `fixed.body.x` as this table, where the author means one
                    # field.
                    raise SetupError(
                        f'write a field of the body as a pointer: fixed."'
                        f'{join_pointer(["body", next(iter(value))])}" = …. '
                        'To fix the whole body, write fixed."/body".'
                    )
                rule = self.rule_at(self._path_of(key), f"{where} fixed")
                rule.fixed, rule.where = msgspec.to_builtins(value), f"{where} fixed"
        keys: dict[FieldRule, str] = {}
        for key, table in arguments.items():
            place = f'{where} arguments."{key}"' if "/" in key else f"{where} arguments.{key}"
            with self._reporting(place):
                rule = self._read_argument(key, table, place, flat)
                rule.where = place
                if keys.setdefault(rule, key) != key:
                    raise SetupError(f"{keys[rule]} means {rule.pointer} too. Keep one of them.")

    def _path_of(self, key: str) -> Path:
        """Returns the field path for a settings key: a pointer, or a top-level argument's name."""
        if key.startswith("/"):
            return split_pointer(key)
        return next((rule.path for rule in self.named if rule.name == key), (key,))

    def _read_argument(
        self, key: str, table: ArgumentSettings, where: str, flat: bool
    ) -> FieldRule:
        rule = self.rule_at(self._path_of(table.to or key), where)
        if table.hide is not None:
            rule.hidden, rule.opened = table.hide, not table.hide
        if table.default is not None:
            rule.default = msgspec.to_builtins(table.default)
        rule.description = table.description or rule.description
        rule.required = table.required or rule.required
        if table.hide:
            rule.name = None
        elif table.to or flat:
            rule.name = key if table.to else rule.name or rule.path[-1]
        self.named = [each for each in dict.fromkeys([*self.named, rule]) if each.name]
        return rule

    def _schemas_of(self, parent: FieldRule, step: str) -> list[Json]:
        shape, declared = parent.shape, self.declared_fields(parent.shape)
        if step in declared:
            return declared[step]
        if not parent.path:
            # `hidden` lists the fields of a form too, as `body.NAME`. Those are not arguments.
            if step in self.tool.input.hidden and not (self._has_body and step.startswith("body.")):
                return [False]
            raise SetupError(self._no_such_argument(step))
        if "array" in shape.types and step == "0":
            parent.is_list = True
            return shape.items or [item for branch in shape.branches for item in branch.items][:1]
        takes_fields = not shape.types or "object" in shape.types
        # Where some fields are listed, another name is more likely a typo than a free field.
        if takes_fields and (shape.other_properties or not (declared or shape.closed)):
            return list(shape.other_properties)
        if declared:
            hint = did_you_mean(step, declared) or _it_has(declared)
        elif "array" in shape.types:
            hint = f" It is a list: give it whole, or write {parent.pointer}/0 for a list of one."
        else:
            hint = " It has no fields."
        raise SetupError(f"{parent.pointer} of {self._source} has no field {step}.{hint}")

    def _no_such_argument(self, name: str) -> str:
        known = [*self.schema["properties"], *self.tool.input.hidden]
        body = self.shapes.of(self.root.shape.properties.get("body", ()))
        hint = did_you_mean(name, known) or _it_has(known)
        in_body = name.removeprefix("body.")
        if self._has_body and (in_body != name or name in self.declared_fields(body)):
            hint = (
                f' For a field of the body, write the pointer "{join_pointer(["body", in_body])}".'
            )
        return f"{self._source} has no argument {name}.{hint}"

    def _check(self, rule: FieldRule, closed_by: FieldRule | None, is_built: bool) -> None:
        """Checks `rule` and the rules within it, and reports each mistake to `on_error`.

        `closed_by` is a fixed or hidden ancestor. `is_built` means that the server builds the
        parent, and the agent does not give it.
        """
        if rule.fixed is not UNSET or rule.hidden:
            closed_by = rule
        with self._reporting(rule.where):
            if rule.is_list and (rule.name or rule.has_value or not rule.may_be_sent):
                raise SetupError(
                    f"{rule.pointer}/0 makes {rule.pointer} a list of one item. Give that item "
                    "a fixed value, a default or an argument with `to`, and the list itself none."
                )
            if rule.name:
                self._check_name(rule, closed_by)
            if rule.fixed is not UNSET:
                rule.fixed = self._checked_value(rule, rule.fixed)
            if rule.default is not UNSET:
                rule.default = self._checked_value(rule, rule.default)
        is_built = (is_built or rule.is_list or rule.hidden) and not (rule.name or rule.has_value)
        if rule.fixed is UNSET and (not is_built or rule.may_be_sent or not rule.path):
            self._check_required(rule, is_built)
        for inner in rule.fields.values():
            self._check(inner, closed_by, is_built)

    def _check_name(self, rule: FieldRule, closed_by: FieldRule | None) -> None:
        if closed_by or False in rule.schemas:
            cause = "it is fixed" if rule.fixed is not UNSET else "it is hidden"
            if closed_by and closed_by is not rule:
                state = "hidden" if closed_by.hidden else "fixed"
                cause = f"{closed_by.pointer} is {state} by {closed_by.where}"
            raise SetupError(
                f"an agent cannot give {rule.pointer}, as {cause}. Remove one of them."
            )
        name = rule.name or ""
        if not _ARGUMENT_NAME.fullmatch(name) or name in OWN_ARGUMENTS:
            raise SetupError(
                f"{name} cannot be an argument's name. Use letters, digits and underscores, "
                f'as in arguments.my_name = {{ to = "{rule.pointer}" }}.'
            )
        others = [each.pointer for each in self.named if each.name == name and each is not rule]
        is_gone = self.is_defined or (
            name in self.root.fields and self.root.fields[name].is_removed
        )
        if name in self.schema["properties"] and not is_gone:
            others.append(f"/{name}")
        if others:
            raise SetupError(f"{others[0]} is named {name} too. Give one another name with `to`.")

    def _check_required(self, parent: FieldRule, is_built: bool) -> None:
        for name in parent.shape.required:
            rule = parent.fields.get(name)
            if (rule and rule.may_be_sent) or not (is_built or (rule and rule.hidden)):
                continue
            pointer = join_pointer([*parent.path, name])
            if is_built and self._has_body and pointer == "/body":
                body = self.rule_at(("body",))
                # An empty body is sent if it requires no fields.
                if body.shape.types == ("object",):
                    self._check_required(body, is_built)
                    continue
            where = rule.where if rule and rule.hidden else self.root.where or parent.where
            self._on_error(
                f"{where}: {self._source} requires {pointer}, and nothing fills it. Add fixed."
                f'"{pointer}", or an argument with to = "{pointer}", or give it a default.',
                self.tool.name,
            )

    def _checked_value(self, rule: FieldRule, value: Json) -> Json:
        """The value to send. Raises `SetupError` if the field's schema refuses it."""
        if not self.tool.input.validate or False in rule.schemas:
            return value
        schema = {"properties": {"value": all_of(rule.schemas)}, "required": ["value"]}
        schema["$defs"] = self.schema.get("$defs", {})
        try:
            checker = ArgumentChecker(replace(self.tool, schema=lambda: schema))
            repaired = checker.examine({"value": value})["value"]
        except Problem as problem:
            for error in problem.extra["errors"]:
                inner = error["pointer"].removeprefix("/value")
                if not self._is_filled_later(rule, value, inner):
                    raise SetupError(
                        f"the value for {rule.pointer}{inner} does not fit: {error['detail']}"
                    ) from None
            return value
        if self._has_body and rule.path[0] != "body":
            return value  # A parameter is sent as text, so 5 and "5" are the same.
        if repaired != value and not isinstance(value, str):  # `${NAME}` gives only text.
            expected = " or ".join(rule.shape.types)
            raise SetupError(f"the value for {rule.pointer} does not fit: expected {expected}.")
        return repaired

    def _is_filled_later(self, rule: FieldRule, value: Json, pointer: str) -> bool:
        """Returns True if the part of `value` at `pointer` gets its real value only during a call.

        That is so for a scalar with a caller placeholder, and for a missing field with its own
        rule.
        """
        try:
            part = at_pointer(value, pointer)
        except LookupError:
            return any(each.pointer == rule.pointer + pointer for each in rule.walk())
        shape = rule.shape
        for step in split_pointer(pointer):
            shape = self.shapes.of(shape.properties.get(step) or shape.items)
        is_scalar = not shape.types or bool(set(shape.types) - {"object", "array"})
        return isinstance(part, str) and has_placeholder(part) and is_scalar


def all_of(schemas: Sequence[Json]) -> JsonObject:
    if len(schemas) == 1 and isinstance(schemas[0], dict):
        return schemas[0]
    return {"allOf": list(schemas)} if schemas else {}


def _it_has(names: Sequence[str] | Mapping[str, Json]) -> str:
    listed = ", ".join(list(names)[:_MAX_LISTED]) + ", …" * (len(names) > _MAX_LISTED)
    return f" It has: {listed or 'none'}."
