"""From an operation to its tool."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from transom.config import Override, convert
from transom.model import Call, Json, JsonObject, Result, Tool
from transom.sources.naming import tool_name
from transom.sources.openapi.document import Document, listed, table
from transom.sources.openapi.effects import effect_of
from transom.sources.openapi.operation import Operation, Parameter
from transom.sources.openapi.parameters import Hiding
from transom.sources.openapi.prose import describe, summarise
from transom.sources.openapi.reading import Reading
from transom.sources.openapi.schemas import Needs, Schemas

if TYPE_CHECKING:
    from transom.sources.openapi.answers import Runner

_LONGEST_TITLE = 60


class OperationTool:
    """Works out each costly part of a tool when it is first asked for."""

    def __init__(
        self,
        reading: Reading,
        document: Document,
        schemas: Schemas,
        hiding: Hiding,
        make_runner: Callable[[Operation], "Runner"],
    ) -> None:
        self._reading = reading
        self._operation = reading.operation
        self._document = document
        self._schemas = schemas
        self._hiding = hiding
        self._make_runner = make_runner

    def tool(self, source_name: str, paths_with_etags: Collection[str]) -> Tool:
        operation = self._operation
        effect = effect_of(
            operation.method, operation.operation_id or operation.path + operation.fragment
        )
        summary = summarise(operation.summary, operation.description)
        wishes = operation.source.get("x-transom")
        where = f"{source_name}, x-transom of {operation.route}"
        return Tool(
            name=tool_name(operation.operation_id, operation.route),
            description=describe(
                operation.summary, operation.description, operation.route, operation.deprecated
            ),
            effect=effect,
            schema=self._schema,
            run=self._run,
            kind="operation",
            title=summary.rstrip(".") if 0 < len(operation.summary) <= _LONGEST_TITLE else None,
            summary=summary or operation.route,
            group=operation.group,
            tags=operation.tags,
            route=operation.route,
            operation_id=operation.operation_id,
            deprecated=operation.deprecated,
            examples=self._examples,
            answers=self._reading.responses.kind,
            answer_fields=self._answer_fields,
            shows_etags=operation.declares_if_match or operation.path in paths_with_etags,
            confirm=effect == "delete",
            idempotent=operation.method in ("PUT", "DELETE"),
            upstream_dedupes=operation.idempotency_header is not None,
            upstream=operation.base_url,
            hidden={p.argument: p.name for p in operation.parameters if p.hidden}
            | {f"body.{name}": name for name in self._hidden_fields},
            override=None if wishes is None else convert(wishes, Override, where),
            warnings=self._warnings,
        )

    @cached_property
    def _runner(self) -> "Runner":
        return self._make_runner(self._operation)

    async def _run(self, call: Call) -> Result:
        return await self._runner.run(call)

    @cached_property
    def _hidden_fields(self) -> list[str]:
        """The fields of a form are parameters, to Swagger and to most servers."""
        content = self._reading.content
        if not (self._hiding.names and content and content.kind in ("form", "multipart")):
            return []
        return [name for name in content.fields if name in self._hiding.names]

    def _schema(self) -> JsonObject:
        schema = self._arguments(needs := Needs())
        definitions = self._schemas.definitions(needs)
        return schema | {"$defs": definitions} if definitions else schema

    def _warnings(self) -> list[str]:
        self._arguments(needs := Needs())
        loosened = [f"A schema is loosened: {flaw}." for flaw in self._schemas.flaws(needs)]
        return [*self._reading.flaws, *loosened]

    def _arguments(self, needs: Needs) -> JsonObject:
        properties: JsonObject = {}
        required = []
        for parameter, declared in zip(
            self._operation.parameters, self._reading.declared, strict=True
        ):
            if not parameter.hidden:
                schema = self._schemas.convert(declared.schema, needs)
                description = parameter.description or schema.get("description", "")
                if not parameter.name.isascii():  # Little of it is left in the argument's name.
                    description = f"{parameter.name}: {description}".removesuffix(": ")
                schema |= {"description": description} if description else {}
                schema |= {"deprecated": True} if declared.source.get("deprecated") is True else {}
                properties[parameter.argument] = schema | self._guard(parameter, declared.schema)
                required += [parameter.argument] * parameter.required
        if content := self._reading.content:
            properties["body"] = content.schema(self._schemas, needs, self._hidden_fields)
            only_hidden = self._hidden_fields and properties["body"].get("required") == []
            required += ["body"] * (content.required and not only_hidden)
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        return schema | {"required": required} if required else schema

    def _guard(self, parameter: Parameter, source: Json) -> JsonObject:
        """An exploded object's keys are sent as parameters, and must not pose as a fixed one."""
        spreads = parameter.explode and parameter.style != "deepObject"
        if parameter.place not in ("query", "cookie") or not spreads:
            return {}
        parts = self._document.parts(source)
        types = [kind for part in parts for kind in listed(part.get("type"))]
        if types and "object" not in types:
            return {}
        others = [
            other.name
            for other in self._operation.parameters
            if other.place == parameter.place and other is not parameter
        ]
        return {"propertyNames": {"not": {"enum": others}}} if others else {}

    def _answer_fields(self) -> Sequence[str]:
        parts = self._document.parts(self._reading.responses.schema)
        return list(dict.fromkeys(name for p in parts for name in table(p.get("properties"))))

    def _examples(self) -> Sequence[JsonObject]:
        """The document's examples as one set of arguments, if it has all that are required."""
        holders = {
            parameter.argument: declared.content[1] | declared.source
            for parameter, declared in zip(
                self._operation.parameters, self._reading.declared, strict=True
            )
            if not parameter.hidden
        }
        content = self._reading.content
        if content and content.kind in ("json", "form", "text") and not self._hidden_fields:
            holders["body"] = content.media
        found = {name: self._example(holder) for name, holder in holders.items()}
        arguments = {name: values[0] for name, values in found.items() if values}
        is_whole = arguments.keys() >= set(self._arguments(Needs()).get("required", ()))
        return [arguments] if arguments and is_whole else []

    def _example(self, holder: JsonObject) -> list[Json]:
        schema = self._document.peek(holder.get("schema"))
        named = map(self._document.peek, table(holder.get("examples")).values())
        candidates = [
            holder.get("example"),
            holder.get("x-example"),
            *(example.get("dataValue", example.get("value")) for example in named),
            schema.get("example"),
            *(schema["examples"] if isinstance(schema.get("examples"), list) else ()),
        ]
        return [value for value in candidates if value is not None]
