"""Resources and prompts from functions, and the completion of their arguments."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from transom.answers.content import starts_as_json
from transom.answers.redaction import redact, redact_bytes
from transom.functions.function import Function
from transom.functions.returns import as_block, as_text, encode
from transom.media_types import essence
from transom.model import (
    Caller,
    Completer,
    Contents,
    Message,
    Prompt,
    PromptArgument,
    RequestContext,
    Resource,
)
from transom.problems import Problem, SetupError

_VARIABLE = re.compile(r"\{\+?([A-Za-z_]\w*)\}")
# Functions often join a URI's value to a folder's path. These patterns would lead out of it.
_PATH_TRAVERSAL = re.compile(r"^[/\\]|(?:^|[/\\])\.\.(?:$|[/\\])|\0")
_PROSE_TYPES = ("text/plain", "text/markdown", "text/html")


def make_resource(
    uri: str,
    function: Function,
    name: str,
    title: str | None,
    description: str | None,
    mime_type: str | None,
) -> Resource:
    _check_template(uri, function)

    async def read(
        caller: Caller,
        request_context: RequestContext,
        requested: str,
        variables: Mapping[str, str],
    ) -> Sequence[Contents]:
        if any(map(_PATH_TRAVERSAL.search, variables.values())):
            raise _not_found(requested)
        try:
            values = function.bind_text(variables)
        except Problem:
            raise _not_found(requested) from None
        return await function.run(
            values, partial(_contents, requested, mime_type), caller, request_context
        )

    return Resource(
        uri=uri,
        name=name,
        read=read,
        title=title,
        description=description or function.docstring.description or None,
        mime_type=mime_type,
        completers=_enum_completers(function),
    )


def redacted(resource: Resource, paths: tuple[str, ...]) -> Resource:
    """`resource`, with `paths` removed from its data as from a tool's answer."""

    async def read(*request: Any) -> Sequence[Contents]:
        return [_redact_contents(each, paths) for each in await resource.read(*request)]

    return replace(resource, read=read) if paths else resource


def _redact_contents(contents: Contents, paths: tuple[str, ...]) -> Contents:
    if contents.text is None:
        return structs.replace(contents, blob=redact_bytes(contents.blob or b"", paths))
    # The author's own prose may name a field, or show it in an example.
    is_prose = essence(contents.mime_type or "text/plain") in _PROSE_TYPES
    if is_prose and not starts_as_json(contents.text.encode(errors="replace")):
        return contents
    return structs.replace(contents, text=redact(contents.text, paths))


def variables_of(uri: str) -> list[str]:
    return _VARIABLE.findall(uri)


def _check_template(uri: str, function: Function) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*:[^\s{}]+", _VARIABLE.sub("x", uri)):
        raise SetupError(f'"{uri}" is not a URI. Write it as "acme://invoices/{{id}}".')
    variables = variables_of(uri)
    for name in variables:
        if name not in function.parameters:
            raise SetupError(f"{uri} has {{{name}}}. Add that parameter.")
        if variables.count(name) > 1:
            raise SetupError(f"{uri} has {{{name}}} twice. Rename one.")
    for name, parameter in function.parameters.items():
        if parameter.required and name not in variables:
            raise SetupError(f"nothing fills {name}. Put {{{name}}} in {uri}, or give a default.")


def _contents(uri: str, mime_type: str | None, value: Any) -> Sequence[Contents]:
    if value is None:
        raise _not_found(uri)
    if isinstance(value, str):
        return [Contents(uri, mime_type or "text/plain", text=value)]
    if isinstance(value, bytes):
        return [Contents(uri, mime_type or "application/octet-stream", blob=value)]
    several = value if isinstance(value, list | tuple) else [value]
    if several and all(isinstance(item, Contents) for item in several):
        return several
    return [Contents(uri, mime_type or "application/json", text=encode(value).decode())]


def _not_found(uri: str) -> Problem:
    return Problem("not_found", f"There is no resource {uri}.")


def make_prompt(
    name: str, function: Function, title: str | None, description: str | None, scope: str
) -> Prompt:
    async def render(
        caller: Caller, request_context: RequestContext, arguments: Mapping[str, str]
    ) -> Sequence[Message]:
        # Clients send an optional field that the person left blank as empty text.
        given = {key: text for key, text in arguments.items() if text or key in required}
        return await function.run(function.bind_text(given), _messages, caller, request_context)

    parameters = function.parameters.values()
    required = {p.name for p in parameters if p.required}
    return Prompt(
        name=name,
        render=render,
        arguments=[
            PromptArgument(p.name, p.schema.get("description"), p.required) for p in parameters
        ],
        title=title,
        description=description or function.docstring.description or None,
        scope=scope,
        completers=_enum_completers(function),
    )


def _messages(value: Any) -> Sequence[Message]:
    items = value if isinstance(value, list | tuple) else [value]
    messages = (item if isinstance(item, Message) else Message(item) for item in items)
    return [Message(as_block(message.content), message.role) for message in messages]


def make_completer(function: Function, arguments: Sequence[str]) -> Completer:
    """Wraps `function` as a completer, whose first parameter gets the text typed so far.

    Its other parameters get the arguments that are already chosen, by name.
    """
    if not function.parameters:
        raise SetupError("add a first parameter, for the text that was typed so far.")
    first, *others = function.parameters
    for name in others:
        if name not in arguments:
            raise SetupError(f"nothing fills {name}. The arguments are: {', '.join(arguments)}.")
    needed = {name for name in others if function.parameters[name].required}

    async def complete(caller: Caller, typed: str, chosen: Mapping[str, str]) -> Sequence[str]:
        given = {name: chosen[name] for name in others if chosen.get(name)}
        if not needed.issubset(given):
            return []
        try:
            values = function.bind_text(given) | {first: typed}
        except Problem:
            return []
        return await function.run(values, _as_texts, caller, RequestContext())

    return complete


def _enum_completers(function: Function) -> dict[str, Completer]:
    """A completer for each parameter that is an enum or a `Literal`."""
    return {
        name: partial(_starting_with, _as_texts(choices))
        for name, parameter in function.parameters.items()
        if (choices := function.definitions.resolve(parameter.schema).get("enum"))
    }


async def _starting_with(
    choices: Sequence[str], caller: Caller, typed: str, chosen: Mapping[str, str]
) -> Sequence[str]:
    return [choice for choice in choices if choice.casefold().startswith(typed.casefold())]


def _as_texts(values: Iterable[object]) -> Sequence[str]:
    return [as_text(value).text for value in values]
