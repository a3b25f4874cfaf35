"""How one operation's requests are made, worked out once."""

import re
from collections.abc import Collection

from transom.model import Call, JsonObject
from transom.problems import Problem, invalid_arguments
from transom.sources.openapi.operation import Operation, Parameter
from transom.sources.openapi.requests.bodies import BodyWriter
from transom.sources.openapi.requests.media_types import is_json
from transom.sources.openapi.requests.parameters import (
    in_cookie,
    in_header,
    in_path,
    in_query,
    refusal,
)
from transom.sources.openapi.requests.styles import percent_but
from transom.upstream import Request

_VARIABLE = re.compile(r"\{([^{}]+)\}")
_as_url = percent_but("/?:@!$&'()*+,;=")


class RequestPlan:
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
        self._body = operation.body and BodyWriter(operation.body)
        self._accept = _accept(operation.produces)

    def request(self, call: Call, arguments: JsonObject) -> Request:
        """Raises `invalid_arguments`."""
        try:
            url, headers, content = self._url(arguments), self._header_fields(arguments), None
            if self._body and "body" in arguments:
                headers["content-type"], content = self._body.write(arguments["body"])
        except UnicodeEncodeError:
            raise invalid_arguments(("", "some text holds half of a surrogate pair.")) from None
        operation, tool = self._operation, call.tool
        if call.if_match:
            headers["if-match"] = call.if_match
        if call.upstream_key and operation.idempotency_header:
            headers[operation.idempotency_header.lower()] = call.upstream_key
        return Request(operation.method, url, headers, content, tool.effect != "read", tool.timeout)

    def _url(self, arguments: JsonObject) -> str:
        if not self._operation.base_url:
            raise _no_upstream()
        url = self._operation.base_url + _filled(self._path, arguments)
        entries = [_filled(self._literal_query, arguments)] if self._literal_query else []
        for parameter in self._query:
            if (value := arguments.get(parameter.argument)) is not None:
                written = in_query(parameter, value, self._taken)
                # Left out, a required filter such as `ids` could widen a write to everything.
                if value == [] and not written and parameter.required:
                    raise refusal(parameter, "give at least one item.")
                entries += written
        return f"{url}?{'&'.join(entries)}" if entries else url

    def _header_fields(self, arguments: JsonObject) -> dict[str, str]:
        headers = {"accept": self._accept}
        for parameter in self._headers:
            if (value := arguments.get(parameter.argument)) is not None:
                headers[parameter.name.lower()] = in_header(parameter, value)
        cookies = [headers["cookie"]] if "cookie" in headers else []
        for parameter in self._cookies:
            if (value := arguments.get(parameter.argument)) is not None:
                cookies += in_cookie(parameter, value, self._taken)
        if cookies:
            headers["cookie"] = "; ".join(cookies)
        return headers


def _template(text: str, variables: dict[str, Parameter]) -> list[str | Parameter]:
    pieces = enumerate(_VARIABLE.split(text))
    return [variables[piece] if at % 2 else _as_url(piece) for at, piece in pieces if piece]


def _filled(template: list[str | Parameter], arguments: JsonObject) -> str:
    text = ""
    for piece in template:
        if isinstance(piece, str):
            text += piece
        elif (value := arguments.get(piece.argument)) is None:
            hint = "the server's settings hide it and give it no fixed value."
            raise refusal(piece, hint if piece.hidden else "the path needs a value for it.")
        else:
            text += in_path(piece, value)
    return text


def _accept(produces: tuple[str, ...]) -> str:
    """JSON alone where there is a choice: some servers answer a list of types with HTML."""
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
