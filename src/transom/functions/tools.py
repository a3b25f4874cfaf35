"""From a function to a `Tool`."""

import asyncio
import copy
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypedDict

from transom.config import Ask, Effect, Override, convert
from transom.functions.context import with_notes
from transom.functions.function import USABLE_HINTS, Function
from transom.functions.returns import (
    answer_fields,
    answer_kind,
    answer_schema,
    check_returned,
    to_result,
)
from transom.functions.schemas import check_mirrored, offline_validator
from transom.model import (
    Call,
    Guards,
    HttpTarget,
    Input,
    JsonObject,
    Listing,
    Output,
    Result,
    Retries,
    SourceNotes,
    Tool,
)
from transom.model.secrets import refuse_hidden
from transom.model.tool import reserved_names
from transom.openapi.deleting import find_deleting
from transom.openapi.effects import looks_like_a_read
from transom.problems import Problem, SetupError, did_you_mean, outcome_unknown


class ToolOptions(TypedDict, total=False):
    """The keyword options of the `tool` decorator."""

    name: str
    """Default: the function's name."""
    title: str
    description: str
    """Default: the docstring, without its section on arguments."""
    effect: Effect
    """Default: `write`."""
    scope: str
    confirm: bool
    """Whether a call must be confirmed. Default: true for a delete."""
    ask: Ask
    """Whether the server asks the person before each call. Default: as `[tools] ask` says."""
    destructive: bool
    """Default: true. False says that the write only adds."""
    idempotent: bool
    """The write is harmless to repeat."""
    resumable: bool
    """After a pause or a crash, the same call goes on from its first unrecorded inner call."""
    etags: bool
    """The write honours `Context.if_match`, so `ifMatch` is listed."""
    rate: str
    timeout: float
    dedupe_seconds: float
    select: Sequence[str]
    redact: Sequence[str]
    reveal: Sequence[str]
    """The secret fields of the tool's answer that are shown to the caller."""
    tags: Sequence[str]
    calls: Sequence[str]
    """The names of the tools that this one calls, so that start-up notices when one is gone."""
    input_schema: Mapping[str, Any]
    """A JSON Schema to publish unchanged, in place of the one made from the hints."""


def make_tool(name: str, function: Function, options: ToolOptions) -> Tool:
    guards = _checked_options(name, options)
    written = options.get("input_schema")
    schema = _from_hints(function) if written is None else _verbatim(written, function)
    own = reserved_names(resumable=options.get("resumable", False))
    if taken := own.intersection(schema["properties"]):
        raise SetupError(f"{min(taken)} is one of transom's own arguments. Rename the parameter.")
    check_mirrored(schema)
    try:
        check_returned(function.returns)
    except (TypeError, NameError) as error:
        fault = f"the return hint cannot become a schema ({error})."
        raise SetupError(f"{fault} {USABLE_HINTS}") from None

    effect = guards.effect or "write"
    if options.get("resumable") and effect == "read":
        raise SetupError('only a tool that writes can be resumable: leave out effect="read".')
    tags = tuple(options.get("tags", ()))
    description = guards.description or function.docstring.description
    description = description or name.replace("_", " ").strip().capitalize()
    tool: Tool = Tool(
        name=name,
        description=description,
        kind="function",
        effect=effect,
        schema=partial(copy.deepcopy, schema),
        run=_runner(function),
        source=SourceNotes(calls=tuple(options.get("calls", ()))),
        listing=Listing(
            title=options.get("title"),
            summary=" ".join(description.partition("\n\n")[0].split()),
            publish_verbatim=written is not None,
            prefers_listing=True,
            group=tags[0] if tags else "",
            tags=tags,
            shows_etags=options.get("etags", False),
            destructive=guards.destructive is not False,
        ),
        input=Input(takes_null=True),
        output=Output(
            kind=answer_kind(function.returns),
            fields=partial(answer_fields, function.returns),
            schema=partial(answer_schema, function.returns),
            select=guards.select or (),
            redact=guards.redact,
            reveal=guards.reveal,
        ),
        guards=Guards(
            scope=guards.scope,
            confirm=effect == "delete" if guards.confirm is None else guards.confirm,
            ask=guards.ask,
            deleting=cache(lambda: None if guards.effect else find_deleting(tool)),
            confirms_deletes=guards.confirm is not False,
            rate=guards.rate,
            timeout=guards.timeout,
        ),
        retries=Retries(
            idempotent=options.get("idempotent", False),
            resumable=options.get("resumable", False),
            dedupe_seconds=guards.dedupe_seconds,
        ),
    )
    # A function with no `effect` is a write. If it looks like a read, judged as a POST would be
    # (`get_weather`), a repeated call is not refused as a duplicate.
    as_post = replace(tool, http=HttpTarget(method="POST", path=f"/{name}", operation_id=name))
    if guards.effect or tool.retries.dedupe_seconds is not None or not looks_like_a_read(as_post):
        return tool
    return replace(tool, retries=replace(tool.retries, dedupe_seconds=0, looks_like_read=True))


def _runner(function: Function) -> Callable[[Call], Awaitable[Result]]:
    def finish(values: dict[str, Any]) -> Callable[[Any], Result]:
        if not (names := function.context_parameters):
            return to_result
        return lambda returned: with_notes(to_result(returned), values[names[0]])

    def run(call: Call) -> Awaitable[Result]:
        if call.tool.effect != "read":
            refuse_hidden(call.arguments)
        values = function.bind(call.arguments)
        running = function.run(values, finish(values), call.caller, call.request_context, call)
        return running if call.tool.guards.timeout is None else _within_timeout(running, call)

    return run


async def _within_timeout(running: Awaitable[Result], call: Call) -> Result:
    tool = call.tool
    try:
        async with asyncio.timeout(tool.guards.timeout) as deadline:
            return await running
    except TimeoutError:
        if not deadline.expired():
            raise
    cause = f"{tool.name} did not finish in {tool.guards.timeout:g} seconds."
    too_slow = Problem("upstream_timeout", f"{cause} Try again, or ask for less.", retryable=True)
    if call.job is not None:
        raise call.job.interrupted(too_slow)
    raise too_slow if tool.effect == "read" else outcome_unknown(cause)


def _checked_options(name: str, options: ToolOptions) -> Override:
    """Checks the options, and returns those that `[tools.override]` also has, by its rules."""
    known = ToolOptions.__annotations__
    for key in options:
        if key not in known:
            raise SetupError(f"there is no option {key}.{did_you_mean(key, known)}")
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", name):
        raise SetupError("give it a name= of letters, digits, underscores and hyphens.")
    for key in ("tags", "calls"):
        if isinstance(text := options.get(key), str):
            raise SetupError(f'{key} is a list: write {key}=["{text}"].')
    shared = set(Override.__struct_fields__) - {"name"}
    return convert({k: v for k, v in options.items() if k in shared}, Override, "its options")


def _from_hints(function: Function) -> JsonObject:
    if function.takes_any_name:
        raise SetupError("** has no schema. Name each parameter, or give input_schema.")
    parameters = function.parameters.values()
    schema: JsonObject = {"type": "object", "properties": {p.name: p.schema for p in parameters}}
    if required := [p.name for p in parameters if p.required]:
        schema["required"] = required
    return function.definitions.attach(schema)


def _verbatim(written: Mapping[str, Any], function: Function) -> JsonObject:
    schema = copy.deepcopy(dict(written))
    if schema.get("type") != "object":
        raise SetupError('input_schema needs "type": "object" at its root.')
    try:
        offline_validator(schema)
    except ValueError as error:
        fault = str(error).partition("\n")[0]
        raise SetupError(f"input_schema is not a self-contained JSON Schema: {fault}") from None
    for name, field in schema.setdefault("properties", {}).items():
        if not isinstance(field, dict):
            raise SetupError(f"the schema of {name} must be an object: some clients refuse a bool.")
        if name not in function.parameters and not function.takes_any_name:
            raise SetupError(f"input_schema has {name}. Add that parameter, or take **arguments.")
    for name, parameter in function.parameters.items():
        if parameter.required and name not in schema.get("required", ()):
            raise SetupError(
                f"input_schema does not require {name}. Require it, or give a default."
            )
    return schema
