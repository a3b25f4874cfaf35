"""A user's function: what its signature says, and how it is called."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, TypeVar, get_type_hints

import msgspec

from transom.functions.context import Context
from transom.functions.docstrings import parse_docstring
from transom.functions.hints import (
    Mismatch,
    converter_for,
    description_in,
    is_pydantic,
    metadata_of,
    unannotated,
    without_none,
)
from transom.functions.returns import as_json
from transom.functions.schemas import Header, SharedSchemas
from transom.functions.threads import run_in_thread
from transom.model import (
    Call,
    Caller,
    InputRequired,
    Json,
    JsonObject,
    RequestContext,
    join_pointer,
)
from transom.problems import Problem, SetupError, invalid_arguments
from transom.schema.shapes import HEADER

T = TypeVar("T")

_EMPTY = inspect.Parameter.empty
_NEED_NO_CONVERSION = (str, Any)
USABLE_HINTS = "Use plain types, an enum, a dataclass, a TypedDict, or a msgspec or pydantic model."


@dataclass(frozen=True, slots=True)
class FunctionParameter:
    """A parameter that the client fills."""

    name: str
    schema: JsonObject
    required: bool
    convert: Callable[[Json], Any] | None
    make_default: Callable[[], Any] | None
    """Makes the default of a pydantic `Field`, which Python itself would not supply."""


class Function:
    """A decorated function, with its parsed signature and docstring."""

    def __init__(self, target: Callable[..., Any]) -> None:
        source = _underlying_def(target)
        if inspect.isgeneratorfunction(source) or inspect.isasyncgenfunction(source):
            raise SetupError("it is a generator. Return a list or a Page.")
        try:
            hints = get_type_hints(source, include_extras=True)
        except (NameError, AttributeError, SyntaxError, TypeError) as error:
            fix = "Define or import each type at the top of the module, before the function."
            raise SetupError(f"its hints cannot be read ({error}). {fix}") from None

        self.docstring = parse_docstring(source.__doc__)
        self.returns = hints.get("return", Any)
        self.definitions = SharedSchemas()
        self.parameters: dict[str, FunctionParameter] = {}
        self.takes_any_name = False
        self._target = target
        self._is_async = inspect.iscoroutinefunction(target) or inspect.iscoroutinefunction(
            type(target).__call__
        )
        self._injected: dict[str, type] = {}
        fixed = target.keywords if isinstance(target, partial) else ()
        for name, declared in inspect.signature(target).parameters.items():
            if name not in fixed:
                self._add(declared, hints.get(name, _EMPTY))
        self._converters = [(p.name, p.convert) for p in self.parameters.values() if p.convert]
        self._defaults = [
            (p.name, p.make_default) for p in self.parameters.values() if p.make_default
        ]

    @property
    def takes_context(self) -> bool:
        return Context in self._injected.values()

    def bind(self, arguments: Mapping[str, Json]) -> dict[str, Any]:
        """Converts JSON arguments to their hinted types. Raises `invalid_arguments`."""
        values = dict(arguments)
        for name, value in arguments.items():
            # Cursors and questions are bound to the arguments, so the function changes only a copy.
            if type(value) in (dict, list):
                values[name] = as_json(value)
        faults = []
        for name, convert in self._converters:
            if name in values:
                try:
                    values[name] = convert(values[name])
                except Mismatch as mismatch:
                    faults += [(join_pointer([name]) + at, what) for at, what in mismatch.args]
        if faults:
            raise invalid_arguments(*faults)
        for name, make_default in self._defaults:
            if name not in values:
                values[name] = make_default()
        return values

    def bind_text(self, arguments: Mapping[str, str]) -> dict[str, Any]:
        """As `bind`, for prompts and URIs, where every value arrives as text."""
        return self.bind(
            {
                name: self._from_text(self.parameters[name], text)
                for name, text in arguments.items()
                if name in self.parameters
            }
        )

    async def run(
        self,
        values: dict[str, Any],
        finish: Callable[[Any], T],
        caller: Caller,
        request_context: RequestContext,
        call: Call | None = None,
    ) -> T:
        """Calls the function, and then `finish` on what it returned, in the same thread."""
        for name, kind in self._injected.items():
            values[name] = caller if kind is Caller else Context(caller, request_context, call)
        try:
            if self._is_async:
                return finish(await self._target(**values))
            return await self._run_blocking(values, finish, caller)
        except SystemExit as error:
            raise RuntimeError("the function tried to end the process") from error
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise RuntimeError("the function awaited something that was cancelled") from error
        except BaseExceptionGroup as group:
            raise _first_expected(group) or group from None

    @cached_property
    def context_parameters(self) -> list[str]:
        return [name for name, kind in self._injected.items() if kind is Context]

    async def _run_blocking(
        self, values: dict[str, Any], finish: Callable[[Any], T], caller: Caller
    ) -> T:
        def work() -> Any:
            returned = self._target(**values)
            # A plain decorator around an async def hands back its coroutine.
            return returned if inspect.isawaitable(returned) else finish(returned)

        done: T = await run_in_thread((self, caller.id), work)
        return finish(await done) if inspect.isawaitable(done) else done

    def _add(self, declared: inspect.Parameter, hint: Any) -> None:
        name = declared.name
        if declared.kind is declared.VAR_KEYWORD:
            self.takes_any_name = True
        elif declared.kind in (declared.VAR_POSITIONAL, declared.POSITIONAL_ONLY):
            raise SetupError(f"{name} cannot be passed by name. Make it an ordinary parameter.")
        elif (kind := unannotated(without_none(hint))) in (Caller, Context):
            self._injected[name] = kind
        elif hint is _EMPTY and name in ("self", "cls"):
            raise SetupError("it is a method with no object. Pass a bound one, as obj.method.")
        elif hint is _EMPTY and name in ("caller", "context", "ctx"):
            raise SetupError(f"the agent would fill {name}. Hint it as Caller or Context.")
        elif any(hasattr(item, "dependency") for item in (declared.default, *metadata_of(hint))):
            fix = "Take a Caller or a Context, or offer the route with add_openapi."
            raise SetupError(f"the agent would fill {name}, as Depends is not run here. {fix}")
        else:
            try:
                hint = Any if hint is _EMPTY else hint
                self.parameters[name] = self._parameter(name, hint, declared.default)
            except (TypeError, NameError) as error:
                fault = f"the hint of {name} cannot become a schema ({error})."
                raise SetupError(f"{fault} {USABLE_HINTS}") from None

    def _parameter(self, name: str, hint: Any, default: Any) -> FunctionParameter:
        if _is_pydantic_field(default):
            hint, default = Annotated[hint, default], _EMPTY
        metadata = metadata_of(hint)
        make_default = _field_default(metadata) if default is _EMPTY else None
        if default is None:
            # Omitting the argument already gives None, and the schema is plainer without null.
            hint = without_none(hint)
        converter = converter_for(hint, self.definitions)
        schema = converter.schema | _default_keyword(default)
        for item in metadata:
            if isinstance(item, Header):
                schema = self.definitions.resolve(schema) | {HEADER: item.name}
        schema |= description_in(hint)
        if name in self.docstring.arguments:
            schema.setdefault("description", self.docstring.arguments[name])
        convert = None if hint in _NEED_NO_CONVERSION else converter.convert
        return FunctionParameter(
            name, schema, default is _EMPTY and not make_default, convert, make_default
        )

    def _from_text(self, parameter: FunctionParameter, text: str) -> Json:
        if self.definitions.resolve(parameter.schema).get("type") in ("array", "object"):
            try:
                return msgspec.json.decode(text)
            except (msgspec.DecodeError, RecursionError):
                pass  # `bind` will report what was expected.
        return text


def name_of(target: object) -> str:
    while isinstance(target, partial):
        target = target.func
    return getattr(target, "__name__", type(target).__name__)


def _underlying_def(target: Any) -> Any:
    """The `def` that holds the hints and the docstring."""
    while isinstance(target, partial):
        target = target.func
    if inspect.isclass(target) or not callable(target):
        raise SetupError("it is not a function. Put the decorator on a def.")
    return target if hasattr(target, "__name__") else target.__call__


def _is_pydantic_field(value: object) -> bool:
    return is_pydantic(value) and hasattr(value, "get_default")


def _field_default(metadata: list[Any]) -> Callable[[], Any] | None:
    for item in metadata:
        if _is_pydantic_field(item) and not item.is_required():
            return partial(item.get_default, call_default_factory=True)
    return None


def _default_keyword(default: Any) -> JsonObject:
    if default is None or default is _EMPTY:
        return {}
    try:
        return {"default": as_json(default)}
    except TypeError:
        return {}  # A sentinel, which means nothing to the agent.


def _first_expected(group: BaseExceptionGroup[BaseException]) -> BaseException | None:
    """The first exception of a `TaskGroup`, if all of them are meant for the client."""
    _, unexpected = group.split((Problem, InputRequired))
    first: BaseException = group
    while isinstance(first, BaseExceptionGroup):
        first = first.exceptions[0]
    return None if unexpected else first
