"""Suggestions for an argument of a prompt or of a resource template."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from transom.model import Caller, Completer, Exchange
from transom.problems import Problem, SetupError
from transom.sources.python.function import Function
from transom.sources.python.returns import as_text


def make_completer(function: Function, arguments: Sequence[str]) -> Completer:
    """The first parameter gets what was typed; any other, the chosen argument of its name."""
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
        return await function.run(values, _as_texts, caller, Exchange())

    return complete


def listed_choices(function: Function) -> dict[str, Completer]:
    """A parameter that is an enum or a `Literal` completes itself."""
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
