"""Fixed arguments: taken out of a tool's schema, and put into each of its calls."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import msgspec

from transom.model import Call, Caller, Json, JsonObject, Result, Tool, fill_caller, join_pointer
from transom.problems import SetupError, did_you_mean, invalid_arguments
from transom.sources.fields import parts_of, with_fields


def with_fixed(tool: Tool, fixed: Mapping[str, Json], where: str) -> Tool:
    """For an operation, a table under `body`, or `body.name`, fixes fields of the body."""
    arguments, fields = _split(tool, fixed)
    _check_names(tool, arguments, fields, where)

    async def run(call: Call) -> Result:
        given = call.arguments | _filled(arguments, call.caller)
        if fields:
            given["body"] = _body(given.get("body"), _filled(fields, call.caller))
        return await tool.run(msgspec.structs.replace(call, arguments=given))

    def examples() -> list[JsonObject]:
        shown = [_without(example, arguments) for example in tool.examples()]
        return [
            example | {"body": _without(example["body"], fields)}
            if isinstance(example.get("body"), dict)
            else example
            for example in shown
        ]

    return replace(
        tool,
        schema=cache(lambda: _schema(tool.schema(), arguments, fields)),
        run=run,
        examples=examples,
        hidden=_without(tool.hidden, arguments),
    )


def _split(tool: Tool, fixed: Mapping[str, Json]) -> tuple[JsonObject, JsonObject]:
    arguments: JsonObject = {}
    fields: JsonObject = {}
    has_body = tool.kind == "operation" and "body" in tool.schema()["properties"]
    for name, value in fixed.items():
        if has_body and name == "body" and isinstance(value, dict) and value:
            fields |= value
        elif has_body and name.startswith("body."):
            fields[name.removeprefix("body.")] = value
        else:
            arguments[name] = value
    return arguments, fields


def _check_names(tool: Tool, arguments: JsonObject, fields: JsonObject, where: str) -> None:
    schema = tool.schema()
    parts = parts_of(schema["properties"].get("body"), schema.get("$defs", {}))
    in_body = [name for part in parts for name in part.get("properties", ())]
    known = [*schema["properties"], *tool.hidden]
    for name in arguments:
        if name not in known:
            hint = f" It is a field of the body: write body.{name}." * (name in in_body)
            hint = hint or did_you_mean(name, known) or f" It has: {', '.join(known) or 'none'}."
            raise SetupError(f"{where} fixed: {tool.name} has no argument {name}.{hint}")
    for name in fields:
        if in_body and name not in in_body:
            hint = did_you_mean(name, in_body) or f" It has: {', '.join(in_body)}."
            raise SetupError(f"{where} fixed: the body of {tool.name} has no field {name}.{hint}")


def _schema(schema: JsonObject, arguments: JsonObject, fields: JsonObject) -> JsonObject:
    properties = _without(schema["properties"], arguments)
    required = [name for name in schema.get("required", ()) if name not in arguments]
    if fields and "body" in properties:
        forbidden = dict.fromkeys(fields, False)
        body = with_fields(properties["body"], schema.get("$defs", {}), forbidden, fields)
        properties["body"] = body | {"type": "object"}
        if not any(part.get("required") for part in parts_of(body, {})):
            required = [name for name in required if name != "body"]
        elif "body" not in required:
            required.append("body")
    return schema | {"properties": properties, "required": required}


def _body(given: JsonObject | None, fields: JsonObject) -> JsonObject:
    """Servers also read `Owner`, and in a form `owner[]`, as `owner`."""
    reserved = {name.casefold() for name in fields}
    for name in given or ():
        if not reserved.isdisjoint((name.casefold(), name.casefold().partition("[")[0])):
            pointer = join_pointer(["body", name])
            raise invalid_arguments((pointer, "the server sets this field. Leave it out."))
    return (given or {}) | fields


def _without(values: Mapping[str, Json], names: Mapping[str, Json]) -> JsonObject:
    return {name: value for name, value in values.items() if name not in names}


def _filled(value: Json, caller: Caller) -> Json:
    if isinstance(value, dict):
        return {name: _filled(item, caller) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, caller) for item in value]
    return fill_caller(value, caller) if isinstance(value, str) else value
