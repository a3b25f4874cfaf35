"""Turns the arguments that an agent gives into the arguments that the operation gets."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

from msgspec import UNSET, structs

from transom.calls.misspellings import spelling
from transom.config.placeholders import placeholders_in
from transom.curation.deleting import with_published_deleting
from transom.curation.rules import ArgumentRules, FieldRule
from transom.curation.schemas import (
    empty_fields,
    published_examples,
    published_schema,
    target_schema,
)
from transom.curation.selection import Candidate, ErrorHandler
from transom.model import Call, Caller, Json, JsonObject, Result, Tool, fill_caller, join_pointer
from transom.model.caller import has_placeholder
from transom.model.values import map_strings
from transom.problems import Problem, SetupError, invalid_arguments
from transom.schema.subschemas import Path

_MAX_KEY_CHARACTERS = 100_000
_FIRST_SEGMENT = re.compile(r"[^\[\].\x00]+")


def with_argument_rules(
    tool: Tool, candidate: Candidate, on_error: ErrorHandler
) -> tuple[Tool, list[str]]:
    """Wraps `tool` so that its `fixed` and `arguments` settings apply to its schema and its calls.

    Also returns a message for each field with which an agent might override a fixed one.
    """
    rules = ArgumentRules(tool, candidate, on_error)
    # Two overrides may name one field in two ways, so only the rules show which value is sent.
    fixed = {rule.pointer: rule.fixed for rule in rules.root.walk() if rule.fixed is not UNSET}
    sent = placeholders_in(list(fixed.values()))
    defaults = {
        each.pointer: each.default for each in rules.root.walk() if each.default is not UNSET
    }
    renamed = {str(rule.name): rule.pointer for rule in rules.named}
    tool = replace(
        tool,
        guards=replace(tool.guards, placeholders=sent),
        input=replace(tool.input, fixed=fixed, defaults=defaults, renamed=renamed),
    )
    shared_names = _names_from_elsewhere(rules)
    root = _FieldBuilder(rules, rules.root, "", shared_names)
    names = frozenset(rule.name for rule in rules.named)
    filled = {name for name, rule in rules.root.fields.items() if rule.has_value}
    hidden = {key: name for key, name in tool.input.hidden.items() if key not in filled}
    # Paging may set fields that the agent cannot, so it is given the operation's own schema.
    own_schema = cache(lambda: target_schema(rules))
    target = replace(
        tool, schema=own_schema, input=replace(tool.input, hidden=hidden | _fixed_keys(rules))
    )
    delete = cache(target.as_delete)

    async def run(call: Call) -> Result:
        given = call.arguments
        in_place = {} if rules.is_defined else {k: v for k, v in given.items() if k not in names}
        arguments = root.build(in_place, given, call.caller)
        try:
            runs_as = delete() if call.tool.effect == "delete" else target
            return await tool.run(structs.replace(call, tool=runs_as, arguments=arguments))
        except Problem as problem:
            raise _in_published_names(problem, rules.named) from None

    schema = cache(lambda: published_schema(rules))
    served = replace(
        tool,
        schema=schema,
        run=run,
        listing=replace(
            tool.listing, examples=lambda: list(published_examples(rules, schema()["required"]))
        ),
        input=replace(
            tool.input, hidden=hidden, has_body=tool.input.has_body and not rules.is_defined
        ),
    )
    if deleting := tool.guards.deleting():
        served = with_published_deleting(served, deleting, rules)
    return served, list(_open_twin_messages(rules))


class _FieldBuilder:
    """Builds one field's value for a call, and stops an agent setting fixed or hidden fields.

    This is the only such guard. It does not rely on validation, which may be lax or switched off.
    """

    def __init__(
        self, rules: ArgumentRules, rule: FieldRule, pointer: str, shared: Mapping[Path, set[str]]
    ) -> None:
        self._rule = rule
        self._pointer = pointer = join_pointer([rule.name]) if rule.name else pointer
        self._value = rule.default if rule.fixed is UNSET else rule.fixed
        self._has_placeholder = has_placeholder(repr(self._value))
        self._fields = [
            (name, _FieldBuilder(rules, inner, pointer + join_pointer([name]), shared))
            for name, inner in rule.fields.items()
        ]
        self._empty_fields = empty_fields(rules, rule)
        guarded = [name for name, inner in rule.fields.items() if inner.is_guarded]
        self._must_be_object = bool(guarded)
        self._spellings = frozenset(map(spelling, [*guarded, *shared.get(rule.path, ())]))
        # A field that the schema lists is allowed even if it is spelled like a guarded one, unless
        # the two differ only by case or `[]`.
        folded = {name.casefold() for name in guarded if rule.path}
        self._allowed = frozenset(
            name
            for name in (*rules.declared_fields(rule.shape), *rule.fields)
            if (
                not rule.fields[name].is_removed
                if name in guarded
                else name.casefold().partition("[")[0] not in folded
            )
        )

    def build(
        self, given: Json, arguments: JsonObject, caller: Caller, is_ours: bool = False
    ) -> Json:
        """Returns the value to send for this field, or `UNSET` to leave it out.

        `given` is the field's value in its parent. `is_ours` means that it came from the settings.
        """
        rule, value = self._rule, given
        if rule.name in arguments:
            value, is_ours = arguments[rule.name], False
        is_absent = value is UNSET or value is None
        if rule.fixed is not UNSET or (is_absent and rule.default is not UNSET):
            value = _filled(self._value, caller) if self._has_placeholder else self._value
            is_ours = True
        if self._spellings and not is_ours:
            value = self._checked(value)
        if not self._fields or not (isinstance(value, dict) or value is UNSET or value is None):
            return value
        members = dict(value or ())
        for name, field in self._fields:
            member = field.build(members.get(name, UNSET), arguments, caller, is_ours)
            if member is UNSET:
                members.pop(name, None)
            else:
                members[name] = member
        if not members and not isinstance(value, dict):
            return value
        return list(members.values()) if rule.is_list else self._empty_fields | members

    def _checked(self, value: Json) -> Json:
        if isinstance(value, dict):
            if sum(map(len, value)) > _MAX_KEY_CHARACTERS:  # Reading each key takes time.
                detail = f"its keys have over {_MAX_KEY_CHARACTERS:,} characters. Send fewer."
                raise invalid_arguments((self._pointer, detail))
            for key in value:
                if key not in self._allowed and not self._spellings.isdisjoint(_readings(key)):
                    raise invalid_arguments(self._refusal_of(key[:80]))
        elif self._must_be_object and value is not UNSET:
            if value is None:
                return UNSET  # Sending the null would clear the fields within.
            raise invalid_arguments((self._pointer, "give an object."))
        return value

    def _refusal_of(self, key: str) -> tuple[str, str]:
        if self._must_be_object or self._rule.path[:1] == ("body",):
            return self._pointer + join_pointer([key]), "the server sets this field. Leave it out."
        return self._pointer, f"its key {key} names a parameter that the server sets. Leave it out."


def _readings(key: str) -> tuple[str, str]:
    """Returns the normalized spellings of `key` and of its first segment.

    Servers also read `owner[]`, `owner[id]` and `owner.id` as setting `owner`.
    """
    first = _FIRST_SEGMENT.search(key)
    return spelling(key), spelling(first[0] if first else key)


def _names_from_elsewhere(rules: ArgumentRules) -> dict[Path, set[str]]:
    """Maps the body and each exploded object to the names that are fixed or hidden outside it.

    Their keys are sent beside the parameters, and frameworks such as Rails merge the two.
    """
    tool, by_path = rules.tool, {rule.path: rule for rule in rules.root.walk()}
    paths = [*[("body",)] * tool.input.has_body, *tool.input.exploded()]
    reserved = {
        (parent, name)
        for parent in by_path.keys() & {(), *paths}
        for name, rule in by_path[parent].fields.items()
        if any(each.is_reserved for each in rule.walk()) and (parent or _is_beside_body(name, tool))
    }
    shared = {}
    for path in paths:
        names = {name for parent, name in reserved if parent != path}
        with suppress(SetupError):  # An encoding may name a field that the schema lacks.
            if names and rules.rule_at(path).shape.admits_type_of({}):
                shared[path] = names
    return shared


def _is_beside_body(argument: str, tool: Tool) -> bool:
    """Returns True for a parameter that a body field of the same name could override.

    Path variables do not count, since they win wherever parameters are merged.
    """
    return argument != "body" and f"{{{argument}}}" not in tool.http.route


def _fixed_keys(rules: ArgumentRules) -> dict[str, str]:
    """Maps the path of each fixed key of an object argument to the key: `body.owner` to `owner`."""
    return {
        f"{argument}.{key}": key
        for argument, parent in rules.root.fields.items()
        for key, rule in parent.fields.items()
        if any(each.fixed is not UNSET for each in rule.walk())
    }


def _open_twin_messages(rules: ArgumentRules) -> Iterator[str]:
    """Yields a message for each field that an agent can give and is spelled like a fixed one."""
    if rules.is_defined or not rules.tool.input.has_body:
        return
    root, body = rules.root, rules.root.fields.get("body")
    fields = [
        (join_pointer([*parent.path, name]), name, parent.fields.get(name))
        for parent in filter(None, (root, body))
        for name in rules.declared_fields(parent.shape)
        if parent is body or _is_beside_body(name, rules.tool)
    ]
    fixed = {spelling(name): at for at, name, rule in fields if rule and rule.fixed is not UNSET}
    for pointer, name, rule in fields:
        is_decided = rule and (rule.is_reserved or rule.opened)
        if (twin := fixed.get(spelling(name))) and not is_decided:
            yield (
                f"{rules.tool.name}: {twin} is fixed, but an agent can give {pointer}, and the API "
                f'may read the two as one. In its override, set arguments."{pointer}" = '
                "{ hide = true }, or hide = false if the two differ."
            )


def _in_published_names(problem: Problem, named: Iterable[FieldRule]) -> Problem:
    """Rewrites the pointers in an `invalid_arguments` problem to the names that the agent uses."""
    if problem.code != "invalid_arguments" or "errors" not in problem.extra:
        return problem
    deepest_first = sorted(named, key=lambda rule: -len(rule.path))

    def published(pointer: str) -> str:
        for rule in deepest_first:
            if f"{pointer}/".startswith(f"{rule.pointer}/"):
                return f"/{rule.name}{pointer.removeprefix(rule.pointer)}"
        return pointer

    errors = [(error["pointer"], error["detail"]) for error in problem.extra["errors"]]
    renamed = [(published(pointer), detail) for pointer, detail in errors]
    return problem if renamed == errors else invalid_arguments(*renamed)


def _filled(value: Json, caller: Caller) -> Json:
    return map_strings(value, lambda text: fill_caller(text, caller))
