"""From a function to a `Prompt`."""

from collections.abc import Mapping, Sequence
from typing import Any

from transom.model import Caller, Exchange, Message, Prompt, PromptArgument
from transom.sources.python.completions import listed_choices
from transom.sources.python.function import Function
from transom.sources.python.returns import as_block


def make_prompt(
    name: str, function: Function, *, title: str | None, description: str | None, scope: str
) -> Prompt:
    async def render(
        caller: Caller, exchange: Exchange, arguments: Mapping[str, str]
    ) -> Sequence[Message]:
        # Clients send an optional field that the person left blank as empty text.
        given = {key: text for key, text in arguments.items() if text or key in required}
        return await function.run(function.bind_text(given), _messages, caller, exchange)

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
        completers=listed_choices(function),
    )


def _messages(value: Any) -> Sequence[Message]:
    return [_message(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _message(value: Any) -> Message:
    message = value if isinstance(value, Message) else Message(value)
    return Message(as_block(message.content), message.role)
