"""Checks for blank and empty values, which would vanish from a request or be read as no filter."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from transom.media_types import is_json
from transom.model import Call, Json, JsonObject, Tool, join_pointer
from transom.model.operation import Encoding, Operation, Parameter
from transom.model.values import Path
from transom.naming import words
from transom.openapi.effects import looks_like_a_read
from transom.problems import invalid_arguments
from transom.writes.filters import (
    Filters,
    blank_filter,
    blank_in,
    inner_filters,
    is_blank,
    is_option,
    names_a_filter,
)

_CONTAINERS = frozenset({list, dict})
_EXCLUDING = frozenset({"exclude", "excluded", "except", "not", "without"})
_MAX_NAMED = 5
_PLAIN = Encoding()


class BlankCheck:
    """Checks one tool's calls for blank values, after the settings have shaped their arguments."""

    def __init__(self, operation: Operation, tool: Tool) -> None:
        self._parameters = {
            each.argument: each
            for each in operation.parameters
            if not (each.hidden or each.place == "path")
        }
        self._body = body = operation.body
        self._is_form = bool(body and body.kind in ("form", "multipart"))
        self._fixed = tool.input.hidden
        self._reads = tool.effect == "read" or looks_like_a_read(tool)
        self._filters = Filters(tool)

    def check(self, call: Call) -> tuple[Call, str | None]:
        """Returns the call to send, and a note of any empty lists that are left out of it.

        Raises `invalid_arguments`.
        """
        if not self._reads:
            self._check_write(call.arguments, call.is_from_script)
        elif not _CONTAINERS.isdisjoint(map(type, call.arguments.values())):
            return self._check_read(call)
        return call, None

    def _check_read(self, call: Call) -> tuple[Call, str | None]:
        empty = [
            name
            for name, parameter in self._parameters.items()
            if not parameter.media_type and _is_empty_list(call.arguments.get(name))
        ]
        lost = [(name,) for name in empty] + [
            path for path, value in self._unwritten(call.arguments) if _is_empty_list(value)
        ]
        named: dict[str, None] = {}
        for path in lost:
            is_required = path[0] in empty and self._parameters[str(path[0])].required
            is_filter = not any(_needs_no_items(str(step)) for step in path)
            # An inner call is refused: code does not read notes, and may act on every result.
            if is_required or (is_filter and call.parent):
                detail = (
                    "an empty list cannot be sent, and without it nothing is filtered out. "
                    "Give at least one item, or skip the call when there is none."
                )
                raise invalid_arguments((join_pointer(path), detail))
            if is_filter and len(named) < _MAX_NAMED:
                named[".".join(str(step)[:80] for step in path)] = None
        if empty:
            kept = {name: value for name, value in call.arguments.items() if name not in empty}
            call = replace(call, arguments=kept)
        note = f"An empty list was left out, so nothing is filtered by: {', '.join(named)}."
        return call, note if named else None

    def _check_write(self, arguments: JsonObject, is_from_script: bool) -> None:
        filters, body = self._filters, arguments.get("body")
        given = {
            name: value
            for name, parameter in self._parameters.items()
            if (value := arguments.get(name)) is not None and self._is_filter(parameter)
        }
        fields = body if isinstance(body, dict) else {}
        is_aimed = not filters.reach.creates and filters.is_aimed(given | fields)
        for name, value in given.items():
            blank = blank_in(value, (name,), is_from_script)
            if blank and not (filters.may_be_a_value(name, is_field=False) and is_aimed):
                raise blank_filter(blank)
        if self._body and self._body.kind != "binary" and "body" in arguments:
            has_filter = any(self._parameters[name].place != "header" for name in given)
            self._check_body(body, is_from_script, has_filter, is_aimed)
        for path, value in self._unwritten(arguments):
            is_filler = value is None and not is_from_script and isinstance(path[-1], str)
            is_absent = filters.may_vanish(path, value)
            is_required = len(path) == 1 and self._parameters[str(path[0])].required
            if is_required or not (is_filler or is_absent or is_option(str(path[-1]))):
                detail = (
                    "a query or form cannot carry null, or an empty list or object, so the API "
                    'would not see it. Leave it out or give a value. Some APIs clear one with "".'
                )
                raise invalid_arguments((join_pointer(path), detail))

    def _is_filter(self, parameter: Parameter) -> bool:
        is_in_query = parameter.place in ("query", "querystring")
        filters = self._filters
        return (is_in_query or filters.reach.needs_filter) and filters.has_parameter(parameter.name)

    def _check_body(
        self, body: Json, is_from_script: bool, has_filter: bool, is_aimed: bool
    ) -> None:
        assert self._body is not None
        filters = self._filters
        if filters.reach.needs_filter and isinstance(body, list | dict):
            for path, inner in inner_filters(body, ("body",)):
                if ".".join(map(str, path)) not in self._fixed:
                    self._check_field(inner, path, is_from_script)
        if not isinstance(body, dict):
            if filters.reach.deletes and filters.reach.needs_filter:
                self._check_field(body, ("body",), is_from_script)
            return
        chosen = [n for n in body if filters.has_field(n) and f"body.{n}" not in self._fixed]
        for name in chosen:
            if body[name] is None and not is_from_script:
                continue
            may_be_value = filters.may_be_a_value(name, is_field=True)
            if not (may_be_value and ((has_filter and not filters.reach.deletes) or is_aimed)):
                self._check_field(body[name], ("body", name), is_from_script)
        # A model in strict mode sends null for unused filters, which is harmless if one has a
        # value.
        if filters.reach.needs_filter and not (has_filter or filters.is_in(body)):
            if nulls := [n for n in filters.blank_in_body(body) if f"body.{n}" not in self._fixed]:
                raise blank_filter(("body", nulls[0]))
            if (
                not body
                and filters.reach.deletes
                and any(map(filters.has_field, self._body.encodings()))
            ):
                raise blank_filter(("body",))

    def _check_field(self, value: Json, path: Path, is_from_script: bool) -> None:
        """Raises `blank_filter` if a body field that chooses records is blank.

        A filter may have no blank at any depth. A record, or a delete's details, may have blanks.
        """
        is_named = names_a_filter(str(path[-1]))
        deletes_many = self._filters.reach.deletes and self._filters.reach.needs_filter
        if isinstance(value, dict) and not (is_named or deletes_many):
            return
        if isinstance(value, list) and value and not is_named:
            blank = next(((*path, at) for at, item in enumerate(value) if is_blank(item)), None)
        else:
            blank = blank_in(value, path, is_from_script)
        if blank:
            raise blank_filter(blank)

    def _unwritten(self, arguments: JsonObject) -> Iterator[tuple[Path, Json]]:
        """Yields the path and value of each argument or field that the request would omit."""
        for name, parameter in self._parameters.items():
            if (value := arguments.get(name)) is None:
                continue
            if parameter.place == "querystring" and not is_json(parameter.media_type or ""):
                yield from _unwritten_fields(value, (name,), parameter.encodings())
            elif not parameter.media_type:
                encoding = Encoding(style=parameter.style, explode=parameter.explode)
                yield from _unwritten(value, (name,), encoding)
        if self._body and self._is_form:
            yield from _unwritten_fields(arguments.get("body"), ("body",), self._body.encodings())


def _unwritten_fields(
    form: Json, path: Path, encodings: Mapping[str, Encoding]
) -> Iterator[tuple[Path, Json]]:
    for name, value in form.items() if isinstance(form, dict) else ():
        encoding = encodings.get(name, _PLAIN)
        if value is None or encoding.style or not is_json(encoding.media_type or ""):
            yield from _unwritten(value, (*path, name), encoding)


def _unwritten(value: Json, path: Path, encoding: Encoding) -> Iterator[tuple[Path, Json]]:
    """Yields the parts of `value` that `styles.pairs` would omit, with their paths.

    Values nested deeper than the style reaches are written as JSON, so they are not omitted.
    """
    is_deep = encoding.style == "deepObject"
    if isinstance(value, dict) and not encoding.style:
        return
    is_empty = value in ([], {}) and (is_deep or encoding.explode)
    if value is None or is_empty or (value and _is_empty_list(value)):
        yield path, value
    elif isinstance(value, list | dict):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            is_repeated = encoding.explode and isinstance(key, str) and isinstance(member, list)
            if is_deep or is_repeated or member is None:
                yield from _unwritten(member, (*path, key), encoding)


def _is_empty_list(value: Json) -> bool:
    return isinstance(value, list) and all(item is None for item in value)


def _needs_no_items(name: str) -> bool:
    """Returns True if an empty list under this name means the same as leaving it out."""
    return is_option(name) or not _EXCLUDING.isdisjoint(words(name))
