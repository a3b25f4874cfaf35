"""The decorators of `Server`. Each registers a function, and returns it unchanged."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, Unpack, overload

from transom.config import Override, convert
from transom.functions.function import Function, name_of
from transom.functions.primitives import make_completer, make_prompt, make_resource, variables_of
from transom.functions.tools import ToolOptions, make_tool
from transom.model import Definitions, Prompt, Resource, Tool
from transom.problems import SetupError, did_you_mean

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class Registry:
    """The tools, resources and prompts that the decorators have registered."""

    def __init__(self) -> None:
        self.__tools: dict[str, Tool] = {}
        self.__resources: dict[str, Resource] = {}
        self.__prompts: dict[str, Prompt] = {}
        self.__completed: dict[str, None] = {}
        self.__sends_logs = False

    @overload
    def tool(self, function: F, /, **options: Unpack[ToolOptions]) -> F: ...
    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
        """Offers a function as a tool. With no `effect`, it is a write."""

        def add(own_name: str, parsed: Function) -> None:
            name = options.get("name") or own_name
            _add_once(self.__tools, name, make_tool(name, parsed, options), "a tool named")

        return self.__decorator("tool", add, function)

    def resource(
        self,
        uri: str,
        *,
        name: str | None = None,
        title: str | None = None,
        description: str | None = None,
        mime_type: str | None = None,
        scope: str = "read",
    ) -> Callable[[F], F]:
        """Offers what a function returns at `uri`. Each `{name}` in it fills that parameter."""
        if not isinstance(uri, str):
            raise SetupError(f'resource {name_of(uri)}: give a URI, as resource("acme://terms").')

        def add(own_name: str, parsed: Function) -> None:
            resource = make_resource(uri, parsed, name or own_name, title, description, mime_type)
            resource = replace(resource, scope=_valid_scope(scope))
            _add_once(self.__resources, uri, resource, "a resource at")

        decorator: Callable[[F], F] = self.__decorator("resource", add)
        return decorator

    @overload
    def prompt(self, function: F, /) -> F: ...
    @overload
    def prompt(
        self,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        description: str | None = None,
        scope: str = "read",
    ) -> Callable[[F], F]: ...
    def prompt(
        self,
        function: Any = None,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        description: str | None = None,
        scope: str = "read",
    ) -> Any:
        """Offers a function as a prompt. It returns text, a block, a `Message`, or a list."""

        def add(own_name: str, parsed: Function) -> None:
            prompt = make_prompt(name or own_name, parsed, title, description, _valid_scope(scope))
            _add_once(self.__prompts, prompt.name, prompt, "a prompt named")

        return self.__decorator("prompt", add, function)

    def completion(self, of: str, argument: str) -> Callable[[F], F]:
        """Suggests values for `argument` of the prompt or the resource template that `of` names."""

        def add(_: str, parsed: Function) -> None:
            owners: dict[str, Any] = self.__prompts if of in self.__prompts else self.__resources
            arguments = self.__arguments_of(of)
            if argument not in arguments:
                raise SetupError(f"{of} has no {argument}.{did_you_mean(argument, arguments)}")
            completers = {**owners[of].completers, argument: make_completer(parsed, arguments)}
            _add_once(self.__completed, f"{argument} of {of}", None, "a completion for")
            owners[of] = replace(owners[of], completers=completers)

        decorator: Callable[[F], F] = self.__decorator("completion", add)
        return decorator

    def _registered(self) -> Definitions:
        return Definitions(
            tools=tuple(self.__tools.values()),
            resources=tuple(self.__resources.values()),
            prompts=tuple(self.__prompts.values()),
            sends_logs=self.__sends_logs,
        )

    def _copy_definitions(self, other: "Registry") -> None:
        self.__tools = dict(other.__tools)
        self.__resources = dict(other.__resources)
        self.__prompts = dict(other.__prompts)
        self.__completed = dict(other.__completed)
        self.__sends_logs = other.__sends_logs

    def _changed(self) -> None:
        """A hook for subclasses, called after each definition is registered."""

    def __decorator(
        self, kind: str, add: Callable[[str, Function], None], given: Any = None
    ) -> Any:
        """A decorator that runs `add`; or, with a function `given`, that decorator's result."""
        if isinstance(given, str):
            raise SetupError(f'{kind} {given}: write the name as {kind}(name="{given}").')

        def decorate(function: F) -> F:
            try:
                parsed = Function(function)
                add(name_of(function), parsed)
            except SetupError as error:
                raise SetupError(f"{kind} {name_of(function)}: {error}") from None
            self.__sends_logs |= parsed.takes_context
            self._changed()
            return function

        return decorate if given is None else decorate(given)

    def __arguments_of(self, owner: str) -> list[str]:
        if owner in self.__prompts:
            return [argument.name for argument in self.__prompts[owner].arguments]
        if owner in self.__resources:
            return variables_of(owner)
        hint = did_you_mean(owner, [*self.__prompts, *self.__resources]) or " Define it first."
        raise SetupError(f"there is no prompt or resource template {owner}.{hint}")


def _add_once(defined: dict[str, T], key: str, value: T, what: str) -> None:
    if key in defined:
        raise SetupError(f"there is already {what} {key}. Rename or remove one.")
    defined[key] = value


def _valid_scope(scope: str) -> str:
    convert({"scope": scope}, Override, "its options")
    return scope
