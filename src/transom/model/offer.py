"""What a source offers: tools, resources and prompts."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from transom.model.call import Exchange
from transom.model.caller import Caller
from transom.model.content import Contents, Message
from transom.model.tool import Tool

# Takes what was typed so far, and the other arguments that are already chosen.
Completer = Callable[[Caller, str, Mapping[str, str]], Awaitable[Sequence[str]]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Resource:
    uri: str
    """With `{name}` in it, a template. A variable at the very end may hold slashes."""
    name: str
    read: Callable[[Caller, Exchange, str, Mapping[str, str]], Awaitable[Sequence[Contents]]]
    """Takes the URI that was asked for and the template's values. May raise `not_found`."""
    title: str | None = None
    description: str | None = None
    mime_type: str | None = None
    scope: str = "read"
    completers: Mapping[str, Completer] = field(default_factory=dict)

    @property
    def is_template(self) -> bool:
        return "{" in self.uri


@dataclass(frozen=True, slots=True)
class PromptArgument:
    name: str
    description: str | None = None
    required: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    name: str
    render: Callable[[Caller, Exchange, Mapping[str, str]], Awaitable[Sequence[Message]]]
    arguments: Sequence[PromptArgument] = ()
    title: str | None = None
    description: str | None = None
    scope: str = "read"
    completers: Mapping[str, Completer] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Offer:
    tools: Sequence[Tool] = ()
    resources: Sequence[Resource] = ()
    prompts: Sequence[Prompt] = ()
    warnings: Sequence[str] = ()
    sends_logs: bool = False
    """Some tool may send log messages, so the server announces `logging`."""

    def __add__(self, other: "Offer") -> "Offer":
        return Offer(
            tools=(*self.tools, *other.tools),
            resources=(*self.resources, *other.resources),
            prompts=(*self.prompts, *other.prompts),
            warnings=(*self.warnings, *other.warnings),
            sends_logs=self.sends_logs or other.sends_logs,
        )
