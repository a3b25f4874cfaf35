"""From a call's arguments to the HTTP request that the document describes.

A value that would reach outside its own parameter is refused.
"""

import re
from collections.abc import Collection
from urllib.parse import unquote

from transom.media_types import essence, is_json
from transom.model import Call, Json, JsonObject, join_pointer
from transom.model.caller import Caller, fill_url
from transom.model.operation import Operation, Parameter
from transom.openapi.body_encoding import BodyWriter, check_exploded_fields, form_pairs
from transom.openapi.styles import (
    NOT_AN_OBJECT,
    RESERVED_IN_PATH,
    RESERVED_IN_QUERY,
    Escape,
    Pair,
    each,
    inline,
    is_taken,
    json_text,
    pairs,
    percent,
    text_of,
    verbatim,
)
from transom.problems import Problem, invalid_arguments
from transom.schema.patterns import matches
from transom.upstream import HttpRequest
from transom.urls import leaves_its_place, percent_but
from transom.writes.filters import is_blank

_VARIABLE = re.compile(r"\{([^{}]+)\}")
_as_url = percent_but("/?:@!$&'()*+,;=")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class RequestPlan:
    """Builds one operation's requests. What they all share is worked out once."""

    def __init__(self, operation: Operation, configured_query: Collection[str]) -> None:
        self._operation = operation
        parameters = operation.parameters
        path, _, query = operation.path.partition("?")
        variables = {p.name: p for p in parameters if p.place == "path"}
        self._path = _template(path, variables)
        self._literal_query = _template(query, variables)
        self._query = [p for p in parameters if p.place in ("query", "querystring")]
        self._cookies = [p for p in parameters if p.place == "cookie"]
        self._headers = [p for p in parameters if p.place == "header"]
        hidden = [p.name for p in parameters if p.hidden]
        self._taken = frozenset(map(str.casefold, (*configured_query, *hidden)))
        self._configured = frozenset(configured_query)
        self._body = operation.body and BodyWriter(operation.body)
        self._accept = _accept(operation.produces)

    def request(self, call: Call, arguments: JsonObject) -> HttpRequest:
        """Builds the HTTP request for `arguments`. Raises `invalid_arguments`."""
        try:
            url = self._url(arguments, call.caller)
            headers, content = self.header_fields(arguments), None
            if self._body and "body" in arguments:
                headers["content-type"], content = self._body.write(arguments["body"])
        except UnicodeEncodeError:
            raise invalid_arguments(("", "some text holds half of a surrogate pair.")) from None
        operation, tool = self._operation, call.tool
        if call.if_match:
            headers["if-match"] = call.if_match
        if call.upstream_key and operation.idempotency_header:
            headers[operation.idempotency_header.lower()] = call.upstream_key
        return HttpRequest(
            operation.method, url, headers, content, tool.effect != "read", tool.guards.timeout
        )

    def query(self, name: str, value: Json) -> str:
        """Encodes `name=value` for a query. The value is the API's own, such as a page token."""
        return "&".join(f"{percent(name)}={percent(text_of(one))}" for one in each(value))

    def fixed_names(self, call: Call) -> frozenset[str]:
        """Returns the names of the parameters whose values come from the settings."""
        parameters = self._operation.parameters
        names = {p.name for p in parameters if p.hidden and p.argument in call.arguments}
        for p in parameters if call.tool.input.hidden else ():
            if isinstance(value := call.arguments.get(p.argument), dict):
                fixed = {
                    k: v for k, v in value.items() if f"{p.argument}.{k}" in call.tool.input.hidden
                }
                written = pairs(p.name, fixed, p.style, p.explode, verbatim) if fixed else ()
                names.update(name for name, _ in written)
        return self._configured | names

    def _url(self, arguments: JsonObject, caller: Caller) -> str:
        if not self._operation.base_url:
            raise _no_upstream()
        url = fill_url(self._operation.base_url, caller) + _filled(self._path, arguments)
        literal = _filled(self._literal_query, arguments).split("&") if self._literal_query else []
        entries = list(literal)
        for parameter in self._query:
            if (value := arguments.get(parameter.argument)) is not None:
                written = _in_query(parameter, value, self._taken)
                # Azure declares the path's own `?view=totals` as a parameter too.
                entries += [entry for entry in written if entry not in literal]
        return f"{url}?{'&'.join(entries)}" if entries else url

    def header_fields(self, arguments: JsonObject) -> dict[str, str]:
        headers = {"accept": self._accept}
        for parameter in self._headers:
            if (value := arguments.get(parameter.argument)) is not None:
                headers[parameter.name.lower()] = _in_header(parameter, value, self._taken)
        cookies = [headers["cookie"]] if "cookie" in headers else []
        for parameter in self._cookies:
            if (value := arguments.get(parameter.argument)) is not None:
                cookies += _in_cookie(parameter, value, self._taken)
        if cookies:
            headers["cookie"] = "; ".join(cookies)
        return headers


def _template(text: str, variables: dict[str, Parameter]) -> list[str | Parameter]:
    pieces = enumerate(_VARIABLE.split(text))
    return [variables[piece] if at % 2 else _as_url(piece) for at, piece in pieces if piece]


def _filled(template: list[str | Parameter], arguments: JsonObject) -> str:
    text = ""
    for at, piece in enumerate(template):
        if isinstance(piece, str):
            text += piece
        elif (value := arguments.get(piece.argument)) is None:
            hint = "the server's settings hide it and give it no fixed value."
            raise _invalid(piece, hint if piece.hidden else "the path needs a value for it.")
        else:
            # In an OData string, as in `find(text='{text}')`, an apostrophe is doubled.
            following = template[at + 1] if at + 1 < len(template) else ""
            is_quoted = text.endswith("'") and isinstance(following, str) and following[:1] == "'"
            if is_quoted and isinstance(value, str):
                value = value.replace("'", "''")
            text += _in_path(piece, value)
    return text


def _accept(produces: tuple[str, ...]) -> str:
    """Returns the `Accept` header: only JSON, if the operation offers it.

    Some servers answer a list of types with HTML.
    """
    if produces and is_json(produces[0]):
        return produces[0]
    return ", ".join(produces) or "*/*"


def _no_upstream() -> Problem:
    return Problem(
        "upstream_unreachable",
        "Nothing was sent, as the document gives no address for the API. "
        "The server's operator must set --upstream or [upstream] url.",
        retryable=True,
    )


def _invalid(parameter: Parameter, detail: str) -> Problem:
    return invalid_arguments((join_pointer([parameter.argument]), detail))


def _in_path(parameter: Parameter, value: Json) -> str:
    """Encodes a path parameter's value.

    Raises `invalid_arguments` if it is blank, or leads to another path, even on a server that
    decodes `%2F`.
    """
    escape = RESERVED_IN_PATH if parameter.allow_reserved else percent
    pattern = parameter.slash_pattern
    # Only a value that matches keeps its slashes, as more segments could name another operation.
    if pattern and isinstance(value, str) and matches(pattern, value):
        written = "/".join(map(escape, value.split("/")))
    else:
        written = _inline(parameter, value, escape)
    # A blank value is refused because on some APIs (Kinto) an empty id deletes every record.
    if not written.isalnum() and (
        value in (".", "..") or is_blank(value) or leaves_its_place(written)
    ):
        raise _invalid(parameter, 'a path value cannot be blank, or have "." or ".." as a part.')
    return written


def _in_header(parameter: Parameter, value: Json, taken: Collection[str]) -> str:
    written = _inline(parameter, value, verbatim)
    if _CONTROL.search(written):
        raise _invalid(parameter, "a header cannot hold a line break or a control character.")
    if parameter.name.lower() == "cookie" and not parameter.hidden:
        # Of two cookies with one name, many servers take the first.
        for name in (cookie.partition("=")[0].strip() for cookie in written.split(";")):
            if is_taken(unquote(name), taken):
                raise _invalid(parameter, f"{name} cannot be set here: leave it out.")
    return written


def _in_query(parameter: Parameter, value: Json, taken: Collection[str]) -> list[str]:
    """Returns a parameter's `name=value` entries. `taken` are names that an agent may not set."""
    escape = RESERVED_IN_QUERY if parameter.allow_reserved else percent
    if parameter.place == "querystring":
        return _whole_query(parameter, value, taken)
    return _entries(parameter, value, _pairs(parameter, value, escape), taken)


def _in_cookie(parameter: Parameter, value: Json, taken: Collection[str]) -> list[str]:
    # The style `cookie` sends a value unescaped, so the value must not start another cookie.
    written = _pairs(parameter, value, verbatim if parameter.style == "cookie" else percent)
    if any(
        "=" in name or ";" in name + text or _CONTROL.search(name + text) for name, text in written
    ):
        raise _invalid(parameter, "a cookie cannot hold a semicolon or a control character.")
    return _entries(parameter, value, written, taken)


def _inline(parameter: Parameter, value: Json, escape: Escape) -> str:
    if parameter.media_type:
        return escape(_as_content(parameter.media_type, value))
    if parameter.style == "simple" and not isinstance(value, list | dict):
        return escape(text_of(value))
    if parameter.style == "matrix":
        _check_exploded(parameter, value)
    return inline(parameter.name, value, parameter.style, parameter.explode, escape)


def _pairs(parameter: Parameter, value: Json, escape: Escape) -> list[Pair]:
    if parameter.media_type:
        value = _as_content(parameter.media_type, value)
    if parameter.style != "deepObject":
        _check_exploded(parameter, value)
    return pairs(parameter.name, value, parameter.style, parameter.explode, escape)


def _check_exploded(parameter: Parameter, value: Json) -> None:
    """Refuses an object for an exploded parameter that is not declared as an object.

    `status={"eq": 1}` would be sent as `eq=1`, and a lax schema does not stop it.
    """
    is_spread = isinstance(value, dict) and parameter.explode
    if is_spread and not (parameter.hidden or parameter.is_object()):
        raise _invalid(parameter, NOT_AN_OBJECT)


def _as_content(media_type: str, value: Json) -> str:
    return json_text(value) if is_json(media_type) else text_of(value)


def _whole_query(parameter: Parameter, value: Json, taken: Collection[str]) -> list[str]:
    media_type = essence(parameter.media_type or "")
    if media_type == "application/x-www-form-urlencoded" and isinstance(value, dict):
        check_exploded_fields(value, encodings := parameter.encodings(), parameter.argument)
        return _entries(parameter, value, form_pairs(value, encodings), taken)
    return [percent(_as_content(media_type, value))]


def _entries(
    parameter: Parameter, value: Json, written: list[Pair], taken: Collection[str]
) -> list[str]:
    # An object's keys become names of their own, and could stand in for a fixed parameter.
    if isinstance(value, dict) and not parameter.hidden:
        for name, _ in written:
            if is_taken(unquote(name), taken):
                raise _invalid(parameter, f"{unquote(name)} cannot be set here: leave it out.")
    return [f"{name}={text}" for name, text in written]
