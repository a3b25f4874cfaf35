"""Applies a tool's argument rules to its schema and its examples."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import UNSET

from transom.curation.rules import ArgumentRules, FieldRule, all_of
from transom.model import Json, JsonObject, at_pointer
from transom.model.caller import has_placeholder
from transom.schema.subschemas import local_resolver, with_fields


def published_schema(rules: ArgumentRules) -> JsonObject:
    root, schema = rules.root, rules.schema
    properties: JsonObject = {}
    required: list[str] = []
    if rules.is_defined:
        schema = {"type": "object", "additionalProperties": False} | _only(schema, "$defs")
    else:
        required = _required_in_place(rules, root)
        for name, declared in schema["properties"].items():
            rule = root.fields.get(name)
            if not (rule and rule.is_removed):
                properties[name] = _field_schema(rules, rule) if rule else declared
    needed = set(_required_names(root, is_sent=True))
    for rule in rules.named:
        properties[str(rule.name)] = _field_schema(rules, rule)
        required += [str(rule.name)] * (rule.name in needed)
    schema = schema | {"properties": properties, "required": required}
    if together := dict(_required_together(root, needed)):
        schema["dependentRequired"] = schema.get("dependentRequired", {}) | together
    return schema


def _required_names(parent: FieldRule, is_sent: bool) -> Iterator[str]:
    """Yields the names of the moved arguments within `parent` that a call must give.

    `is_sent` means that `parent` itself is sent in every call.
    """
    for name, rule in parent.fields.items():
        is_required = is_sent and (name in parent.shape.required or parent.is_list)
        if rule.name and not rule.has_value and (is_required or rule.required):
            yield rule.name
        # Documents seldom mark a body as required.
        is_inner_sent = is_required or rule.is_always_sent or rule.path == ("body",)
        yield from _required_names(rule, is_inner_sent)


def _required_together(root: FieldRule, needed: set[str]) -> Iterator[tuple[str, list[str]]]:
    """Yields `dependentRequired` entries for moved arguments that fill an optional object.

    Giving one such argument creates the object, whose required fields are then needed too.
    """
    for parent in list(root.walk())[1:]:
        others = [name for name in _required_names(parent, is_sent=True) if name not in needed]
        for rule in parent.fields.values():
            if rule.name and (missing := [name for name in others if name != rule.name]):
                yield rule.name, missing


def _field_schema(rules: ArgumentRules, rule: FieldRule) -> JsonObject:
    schema = all_of(rule.schemas)
    if rule.fields:
        declared = rules.declared_fields(rule.shape)
        required = _required_in_place(rules, rule)
        replaced: JsonObject = {
            name: False if inner.is_removed else _field_schema(rules, inner)
            for name, inner in rule.fields.items()
        }
        optional = [name for name in rule.fields if name not in required]
        schema = with_fields(schema, local_resolver(rules.schema), replaced, optional)
        if added := {name: own for name, own in replaced.items() if own and name not in declared}:
            schema["properties"] = schema.get("properties", {}) | added
        if newly_required := [name for name in required if name not in rule.shape.required]:
            schema["required"] = [*schema.get("required", ()), *newly_required]
        is_guarded = any(inner.is_guarded for inner in rule.fields.values())
        if is_guarded and (rule.path == ("body",) or rule.shape.types != ("object",)):
            schema["type"] = "object"
    if rule.description:
        schema = schema | {"description": rule.description}
    if rule.default is not UNSET and not has_placeholder(repr(rule.default)):
        schema = schema | {"default": rule.default}
    return schema


def target_schema(rules: ArgumentRules) -> JsonObject:
    """The operation's schema, without the parameters that an agent cannot give."""

    def is_open(name: str, schemas: list[Json]) -> bool:
        rule = rules.root.fields.get(name)
        if name == "body" or rules.shapes.of(schemas).properties:
            return not (rule and rule.fixed is not UNSET)  # Paging may set one of its fields.
        if rule and any(each.name for each in rule.walk()):
            return True
        return not rules.is_defined and not (rule and rule.is_reserved)

    open_names = [name for name, each in rules.root.shape.properties.items() if is_open(name, each)]
    return rules.schema | {"properties": _only(rules.schema["properties"], *open_names)}


def published_examples(rules: ArgumentRules, required: list[str]) -> Iterator[JsonObject]:
    for example in rules.tool.listing.examples():
        shown = {} if rules.is_defined else _without_removed(example, rules.root)
        for rule in rules.named:
            with suppress(LookupError):
                shown[str(rule.name)] = _without_removed(at_pointer(example, rule.pointer), rule)
        if shown.keys() >= set(required) and (shown or not rules.is_defined):
            yield shown


def _without_removed(value: Json, rule: FieldRule | None) -> Json:
    if not (rule and isinstance(value, dict)):
        return value
    removed = {name for name, inner in rule.fields.items() if inner.is_removed}
    kept = (name for name in value if name not in removed)
    return {name: _without_removed(value[name], rule.fields.get(name)) for name in kept}


def empty_fields(rules: ArgumentRules, parent: FieldRule) -> JsonObject:
    """The required objects that the server must send even when no argument falls within them."""
    return {
        name: [] if rule.is_list else empty_fields(rules, rule)
        for name, rule in parent.fields.items()
        if name in parent.shape.required and _is_supplied(rules, rule)
    }


def _is_supplied(rules: ArgumentRules, rule: FieldRule) -> bool:
    """Returns True if the server builds this object, so that the agent need not give it."""
    if rules.is_defined:
        return not (rule.name or rule.has_value) and (rule.may_be_sent or rule.path == ("body",))
    return bool(rule.fields) and rule.may_be_sent and not _required_in_place(rules, rule)


def _required_in_place(rules: ArgumentRules, parent: FieldRule) -> list[str]:
    """The fields that an agent must still give within this object."""

    def is_needed(name: str) -> bool:
        rule = parent.fields.get(name)
        if rule is None:
            return True
        if rule.is_removed or rule.has_value:
            return False
        if rule.may_be_sent and not rule.required:
            is_sent = name in parent.shape.required or rule.is_always_sent
            return is_sent and bool(_required_in_place(rules, rule))
        return name in parent.shape.required or rule.is_always_sent

    return list(filter(is_needed, dict.fromkeys([*parent.shape.required, *parent.fields])))


def _only(values: JsonObject, *names: str) -> JsonObject:
    return {name: values[name] for name in names if name in values}
