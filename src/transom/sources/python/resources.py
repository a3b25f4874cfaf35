"""From a function to a `Resource`."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from transom.model import Caller, Contents, Exchange, Resource
from transom.problems import Problem, SetupError
from transom.sources.python.completions import listed_choices
from transom.sources.python.function import Function
from transom.sources.python.returns import encode

_VARIABLE = re.compile(r"\{\+?([A-Za-z_]\w*)\}")
# Values are often joined to a folder. These would lead out of it.
_LEAVES_FOLDER = re.compile(r"^[/\\]|(?:^|[/\\])\.\.(?:$|[/\\])|\0")


def make_resource(
    uri: str,
    function: Function,
    *,
    name: str,
    title: str | None,
    description: str | None,
    mime_type: str | None,
    scope: str,
) -> Resource:
    _check_template(uri, function)

    async def read(
        caller: Caller, exchange: Exchange, asked: str, variables: Mapping[str, str]
    ) -> Sequence[Contents]:
        if any(map(_LEAVES_FOLDER.search, variables.values())):
            raise _not_found(asked)
        try:
            values = function.bind_text(variables)
        except Problem:
            raise _not_found(asked) from None
        return await function.run(values, partial(_contents, asked, mime_type), caller, exchange)

    return Resource(
        uri=uri,
        name=name,
        read=read,
        title=title,
        description=description or function.docstring.description or None,
        mime_type=mime_type,
        scope=scope,
        completers=listed_choices(function),
    )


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
