"""From an operation to its tool."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Literal

from transom.config import Override, convert, error_rules
from transom.config.upstream import ErrorWhenSetting
from transom.model import (
    ApiName,
    Call,
    Guards,
    HintReasons,
    HttpTarget,
    Input,
    Json,
    JsonObject,
    Listing,
    Output,
    Polling,
    Result,
    Retries,
    SourceNotes,
    Tool,
)
from transom.model.operation import Encoding, Operation, Parameter, may_update, record_path
from transom.naming import tool_name
from transom.openapi.additions import why_destructive
from transom.openapi.deleting import find_deleting
from transom.openapi.document import Document, as_list, as_object, is_true
from transom.openapi.effects import effect_of, looks_like_a_read, why_effect
from transom.openapi.parameters import HiddenParameters
from transom.openapi.prose import describe, summarise
from transom.openapi.reading import ParsedOperation
from transom.openapi.schemas import SchemaConverter, SchemaUsage
from transom.openapi.secrets import DocumentSecrets
from transom.schema import ShapeResolver
from transom.schema.subschemas import COMPOSITION

if TYPE_CHECKING:
    from transom.openapi.runner import OperationRunner

_LONGEST_TITLE = 60
_INTERNAL_MARKS = ("x-internal", "x-hidden", "x-excluded")


def reads_by_path(operations: Sequence[Operation]) -> dict[str, Operation]:
    """Returns the GETs of records that some operation may change, by a path such as `/pets/{}`."""
    changed = {
        record_path(each.route)
        for each in operations
        if each.method == "DELETE" or may_update(each.method, each.path)
    }
    return {
        path: each
        for each in operations
        if each.method == "GET" and (path := record_path(each.route)) in changed
        if effect_of(each.method, each.operation_id, each.path, each.summary) == "read"
    }


class OperationTool:
    """Builds the `Tool` of one operation. Each costly part is worked out when first needed."""

    def __init__(
        self,
        parsed: ParsedOperation,
        document: Document,
        schemas: SchemaConverter,
        hidden: HiddenParameters,
        secrets: DocumentSecrets,
        reads: Mapping[str, Operation],
        make_runner: Callable[[Operation, Operation | None], "OperationRunner"],
    ) -> None:
        """`reads` has the GET of each record that may be changed, by a path such as `/pets/{}`."""
        self._parsed = parsed
        self._operation = parsed.operation
        self._document = document
        self._schemas = schemas
        self._hidden = hidden
        self._secrets = secrets
        self._make_runner = make_runner
        read = reads.get(record_path(self._operation.route))
        self._has_read = read is not None
        changes_record = self._is_update or self._operation.method == "DELETE"
        is_usable = read and changes_record and read.base_url == self._operation.base_url
        self._read = read if is_usable else None

    def tool(
        self,
        api: ApiName,
        source_name: str,
        paths_with_etags: Collection[str],
        error_when: ErrorWhenSetting,
    ) -> Tool:
        operation = self._operation
        summary = summarise(operation.summary, operation.description)
        path = operation.path + operation.fragment
        effect = effect_of(operation.method, operation.operation_id, path, summary)
        extension = operation.source.get("x-transom")
        where = f"{source_name}, x-transom of {operation.route}"
        flaws = self._parsed.flaws
        # A stray path parameter may be the record's id. Without it, a delete or an update would hit
        # the whole collection, but a plain POST only adds.
        only_posts = operation.method == "POST" and effect == "write"
        tool: Tool = Tool(
            name=tool_name(operation.operation_id, operation.route),
            description=describe(
                operation.summary, operation.description, operation.route, operation.deprecated
            ),
            kind="operation",
            effect=effect,
            schema=self._schema,
            run=self._run,
            http=HttpTarget(
                method=operation.method,
                path=path,
                path_arguments={
                    each.name: each.argument
                    for each in operation.parameters
                    if each.place == "path" and not each.hidden
                },
                operation_id=operation.operation_id,
                base_url=operation.base_url,
            ),
            source=SourceNotes(
                internal_as=self._internal_as(),
                derived_name=True,
                unfilled=tuple(
                    each.argument
                    for each, declared in zip(
                        operation.parameters, self._parsed.declared, strict=True
                    )
                    if each.hidden and self._hidden.leaves_unfilled(declared)
                ),
                unread=(*flaws.unread, *(() if only_posts else flaws.stray)),
                override=None if extension is None else convert(extension, Override, where),
                warnings=self._warnings,
                reasons=self._reasons,
            ),
            listing=Listing(
                title=summary.rstrip(".") if 0 < len(operation.summary) <= _LONGEST_TITLE else None,
                api=api,
                summary=summary or operation.route,
                group=operation.group,
                tags=operation.tags,
                deprecated=operation.deprecated,
                examples=self._examples,
                shows_etags=operation.declares_if_match or operation.path in paths_with_etags,
                destructive=effect != "write" or bool(why_destructive(operation, summary)),
            ),
            input=Input(
                has_body=operation.body is not None,
                sends_json=operation.body is not None and operation.body.kind == "json",
                exploded=self._exploded,
                requires_if_match=operation.requires_if_match,
                lenient_schema=True,
                put_mode=self._put_mode(),
                hidden=(
                    {p.argument: p.name for p in operation.parameters if p.hidden}
                    | {f"body.{name}": name for name in self._hidden_fields}
                ),
            ),
            output=Output(
                secrets=cache(partial(self._secrets.of, operation, self._parsed.responses.schemas)),
                kind=self._parsed.responses.kind,
                media_types=operation.produces,
                error_when=error_rules(error_when),
                schema=operation.answer_schema,
                fields=self._answer_fields,
            ),
            guards=Guards(confirm=effect == "delete", deleting=cache(lambda: find_deleting(tool))),
            retries=Retries(
                idempotent=self._is_idempotent,
                upstream_dedupes=operation.idempotency_header is not None,
            ),
            polling=Polling(fetch=self._fetch, answers_later=_may_be_polled(operation)),
        )
        # A caller may rightly set A, then B, then A again, so a repeat is not refused as a
        # duplicate.
        sets_state = operation.method in ("PATCH", "PUT", "DELETE") and not tool.retries.idempotent
        if not (sets_state or looks_like_a_read(tool)):
            return tool
        retries = replace(tool.retries, dedupe_seconds=0, looks_like_read=not sets_state)
        return replace(tool, retries=retries)

    @property
    def _is_idempotent(self) -> bool:
        """True for a PUT or DELETE of one record, or a PUT whose path also has a GET.

        HTTP calls any PUT or DELETE idempotent, but `PUT /send` and `DELETE /jobs?limit=9` are not.
        """
        method, path = self._operation.method, self._operation.path.partition("?")[0]
        names_record = path.rstrip("/").removesuffix(".json").endswith("}")
        return method in ("PUT", "DELETE") and (
            names_record or (method == "PUT" and self._has_read)
        )

    @property
    def _is_update(self) -> bool:
        """True if the operation's body may replace stored values."""
        operation = self._operation
        if not (operation.body and may_update(operation.method, operation.path)):
            return False
        return operation.method == "PUT" or operation.body.kind not in ("text", "binary")

    def _put_mode(self) -> Literal["merge", "whole"] | None:
        content = self._parsed.content
        if self._operation.method != "PUT" or content is None:
            return None
        has_file = content.kind in ("text", "binary") or (
            content.kind == "multipart" and self._is_upload(content.encodings())
        )
        parts = list(self._document.flatten(content.source, COMPOSITION))
        kinds = {str(kind) for part in parts for kind in as_list(part.get("type"))} - {"null"}
        is_map = any(
            as_object(part.get("additionalProperties"))
            or part.keys() & {"patternProperties", "items"}
            for part in parts
        )
        is_record = content.fields or not (is_map or kinds - {"object"})
        return "merge" if self._read and is_record and not has_file else "whole"

    def _is_upload(self, fields: Mapping[str, Encoding]) -> bool:
        """Returns True if a form has a file, and the GET returns none of its other fields.

        If the GET does return some, the form is a record with a file in it, such as a profile.
        """
        others = {name for name in fields if not fields[name].is_file}
        if len(others) == len(fields):
            return False
        answer = self._read.answer_schema() if self._read else {}
        return others.isdisjoint(ShapeResolver(answer).root.properties)

    def _internal_as(self) -> Literal["marked", "credential"] | None:
        operation = self._operation
        tags = map(as_object, as_list(self._document.root.get("tags")))
        holders = [operation.source, operation.path_item]
        holders += [tag for tag in tags if tag.get("name") in operation.tags]
        for holder in holders:
            # The nearest mark wins, even if it is false.
            if marks := holder.keys() & _INTERNAL_MARKS:
                if any(is_true(holder[mark]) for mark in marks):
                    return "marked"
                break
        content, answers = self._parsed.content, self._parsed.responses.schemas
        body = content and content.source
        return "credential" if self._secrets.makes_credential(operation, body, answers) else None

    @cached_property
    def _runner(self) -> "OperationRunner":
        return self._make_runner(self._operation, self._read)

    async def _run(self, call: Call) -> Result:
        return await self._runner.run(call)

    async def _fetch(self, call: Call, address: str, arguments: JsonObject) -> Result:
        return await self._runner.fetch(call, address, arguments)

    @cached_property
    def _hidden_fields(self) -> list[str]:
        """The form fields that `[tools] hide` names.

        Swagger and most servers see form fields as parameters.
        """
        content = self._parsed.content
        if not (self._hidden.names and content and content.kind in ("form", "multipart")):
            return []
        return [name for name in content.fields if name in self._hidden.names]

    def _schema(self) -> JsonObject:
        schema = self._arguments(usage := SchemaUsage())
        definitions = self._schemas.definitions(usage)
        return schema | {"$defs": definitions} if definitions else schema

    def _warnings(self) -> list[str]:
        self._arguments(usage := SchemaUsage())
        loosened = [f"A schema is loosened: {cause}." for cause in self._schemas.warnings(usage)]
        flaws = self._parsed.flaws
        return [*flaws.unread, *flaws.stray, *flaws.mended, *loosened]

    def _reasons(self) -> HintReasons:
        operation = self._operation
        summary = summarise(operation.summary, operation.description)
        signs = (operation.method, operation.operation_id, operation.path + operation.fragment)
        for_effect = why_effect(*signs, summary)
        if effect_of(*signs, summary) == "delete":
            return HintReasons(for_effect, for_effect)
        adds = (
            "It is a POST whose words say that it adds, and none that it overwrites, sends or pays."
        )
        return HintReasons(for_effect, why_destructive(operation, summary) or adds)

    def _arguments(self, usage: SchemaUsage) -> JsonObject:
        properties: JsonObject = {}
        required = []
        for parameter, declared in zip(
            self._operation.parameters, self._parsed.declared, strict=True
        ):
            if not parameter.hidden:
                schema = self._schemas.convert(declared.schema, usage)
                description = parameter.description or schema.get("description", "")
                if not parameter.name.isascii():  # Little of it is left in the argument's name.
                    description = f"{parameter.name}: {description}".removesuffix(": ")
                schema |= {"description": description} if description else {}
                schema |= {"deprecated": True} if declared.source.get("deprecated") is True else {}
                properties[parameter.argument] = schema | self._key_rule(parameter)
                required += [parameter.argument] * parameter.required
        if content := self._parsed.content:
            properties["body"] = content.schema(self._schemas, usage, self._hidden_fields)
            only_hidden = self._hidden_fields and properties["body"].get("required") == []
            required += ["body"] * (content.required and not only_hidden)
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        return schema | {"required": required} if required else schema

    def _exploded(self) -> list[tuple[str, ...]]:
        parameters, body = self._operation.parameters, self._operation.body
        encodings = body.encodings() if body else {}
        return [
            *((each.argument,) for each in parameters if _sends_keys(each) and not each.hidden),
            *(("body", name) for name, encoding in encodings.items() if encoding.sends_keys),
        ]

    def _key_rule(self, parameter: Parameter) -> JsonObject:
        """Returns a `propertyNames` rule that forbids other parameters' names as an object's keys.

        An exploded object's keys are sent as parameters, and must not pose as a fixed one.
        """
        is_spread = _sends_keys(parameter) and parameter.is_object()
        if parameter.place == "querystring" or not is_spread:
            return {}
        others = [
            other.name
            for other in self._operation.parameters
            if other.place == parameter.place and other is not parameter
        ]
        return {"propertyNames": {"not": {"enum": others}}} if others else {}

    def _answer_fields(self) -> Sequence[str]:
        parts = self._document.flatten(self._parsed.responses.schema)
        return list(dict.fromkeys(name for p in parts for name in as_object(p.get("properties"))))

    def _examples(self) -> Sequence[JsonObject]:
        """The document's examples as one set of arguments, if it has all that are required."""
        holders = {
            parameter.argument: declared.content[1] | declared.source
            for parameter, declared in zip(
                self._operation.parameters, self._parsed.declared, strict=True
            )
            if not parameter.hidden
        }
        content = self._parsed.content
        if content and content.kind in ("json", "form", "text") and not self._hidden_fields:
            holders["body"] = content.media
        found = {name: self._example(holder) for name, holder in holders.items()}
        arguments = {name: values[0] for name, values in found.items() if values}
        is_whole = arguments.keys() >= set(self._arguments(SchemaUsage()).get("required", ()))
        return [arguments] if arguments and is_whole else []

    def _example(self, holder: JsonObject) -> list[Json]:
        schema = self._document.try_follow(holder.get("schema"))
        named = map(self._document.try_follow, as_object(holder.get("examples")).values())
        candidates = [
            holder.get("example"),
            holder.get("x-example"),
            *(example.get("dataValue", example.get("value")) for example in named),
            schema.get("example"),
            *(schema["examples"] if isinstance(schema.get("examples"), list) else ()),
        ]
        return [value for value in candidates if value is not None]


def _may_be_polled(operation: Operation) -> bool:
    """Returns True if the operation declares a 202, and is a GET or has a header to poll by."""
    names_address = any(
        name.endswith(("location", "operation")) for name in operation.answer_headers
    )
    return "202" in as_object(operation.source.get("responses")) and (
        names_address or operation.method == "GET"
    )


def _sends_keys(parameter: Parameter) -> bool:
    """Whether an object's keys are sent as parameters of their own."""
    spreads = parameter.explode and parameter.style != "deepObject"
    return parameter.place == "querystring" or (spreads and parameter.place in ("query", "cookie"))
