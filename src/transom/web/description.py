"""`/openapi.json`: the MCP endpoint itself, described in OpenAPI 3.1."""

from collections.abc import Mapping, Sequence
from itertools import islice

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from transom.auth import AccessDenied
from transom.auth.attribute_headers import AttributeHeader, attribute_headers
from transom.model import Branding, Caller, JsonObject
from transom.protocol.revisions import CAPABILITIES, MODERN, VERSION
from transom.web.context import RouteContext

_MODERN = MODERN.name
_EXAMPLE_CALLS = 5
_ABOUT = (
    "A stateless Model Context Protocol server. Each `POST` carries one JSON-RPC 2.0 message and "
    "gets one answer, with no session. `tools/list` gives the tools that the caller may use."
)
_REFUSALS = {
    "400": "The body is not a JSON-RPC message, or its revision or a header does not fit.",
    "403": "The `Origin` is not allowed, or an OAuth token lacks a scope.",
    "404": f"On {_MODERN}: there is no such method.",
    "413": "The body is too large.",
    "415": "The `Content-Type` is not JSON.",
    "500": "An unexpected failure outside a tool.",
}
_SIGN_IN_REFUSALS = {
    "401": "The credential is missing or invalid. `WWW-Authenticate` says how to sign in.",
    "429": "Too many failed credentials came from this address. See `Retry-After`.",
    "503": "The credential cannot be checked at the moment. See `Retry-After`.",
}


def routes(context: RouteContext) -> list[Route]:
    async def describe(request: Request) -> Response:
        try:
            caller = await context.caller_of(request)
        except AccessDenied:
            caller = None  # Anyone may read how to sign in, but not the list of tools.
        body = msgspec.json.encode(_document(context, caller))
        return Response(body, headers={"Cache-Control": "no-store"}, media_type="application/json")

    return [Route("/openapi.json", describe)]


def _document(context: RouteContext, caller: Caller | None) -> JsonObject:
    server = context.settings.server
    schemes = _security_schemes(context)
    # OpenAPI 3.1, Server Object: a relative URL is resolved against the document's own.
    base_url = (server.public_url or ".").rstrip("/")
    paths = {server.path: {"post": _operation(context, caller, "")}}
    for name in context.settings.toolsets if caller else ():
        paths[f"{server.path.rstrip('/')}/{name}"] = {"post": _operation(context, caller, name)}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": f"{context.name} MCP server",
            "version": context.branding.version,
            "description": _ABOUT,
            **_links(context.branding),
        },
        "servers": [{"url": base_url}],
        "security": [{name: []} for name in schemes],
        "paths": paths,
        "components": {"schemas": _SCHEMAS, "securitySchemes": schemes},
    }


def _links(branding: Branding) -> JsonObject:
    """The vendor's links, where `transom check --for` reads them. Privacy has no standard field."""
    links = {
        "termsOfService": branding.terms_url,
        "contact": branding.support_url and {"url": branding.support_url},
        "x-privacy-policy": branding.privacy_url,
    }
    return {name: link for name, link in links.items() if link}


def _operation(context: RouteContext, caller: Caller | None, toolset: str) -> JsonObject:
    tools = msgspec.json.decode(context.catalog.at(toolset).listing(caller)) if caller else []
    names = ", ".join(f"`{tool['name']}`" for tool in tools)
    revisions = sorted(context.settings.server.revisions, reverse=True)
    # The older revisions need no headers, so their examples work wherever they are pasted.
    revision = next((name for name in revisions if name != _MODERN), _MODERN)
    messages = _example_messages(revision, tools)
    return {
        "operationId": f"sendMessage_{toolset}" if toolset else "sendMessage",
        "summary": "Send one MCP message",
        "description": f"The tools here are {names}." if names else "`tools/list` gives the tools.",
        "parameters": [
            *_headers(revisions, revision, messages),
            *map(_attribute, attribute_headers(context.settings.auth)),
        ],
        "requestBody": {
            "required": True,
            "content": {
                "application/json": {
                    "schema": _one_or_batch("Request"),
                    "examples": {name: {"value": value} for name, value in messages.items()},
                }
            },
        },
        "responses": _responses(context.authentication.required),
    }


def _example_messages(revision: str, tools: list[JsonObject]) -> dict[str, JsonObject]:
    def message(method: str, **params: object) -> JsonObject:
        if revision == _MODERN:
            params["_meta"] = {VERSION: revision, CAPABILITIES: {}}
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    if revision == _MODERN:
        examples = {"discover": message("server/discover")}
    else:
        client = {"name": "example", "version": "1.0.0"}
        hello = message("initialize", protocolVersion=revision, capabilities={}, clientInfo=client)
        examples = {"initialize": hello}
    examples["listTools"] = message("tools/list")
    for tool in islice(filter(_is_runnable_example, tools), _EXAMPLE_CALLS):
        examples[f"call_{tool['name']}"] = message("tools/call", name=tool["name"], arguments={})
    return examples


def _is_runnable_example(tool: JsonObject) -> bool:
    """Whether a tool is a read with no required argument, so its example is safe to run as is."""
    return bool(tool["annotations"]["readOnlyHint"]) and not tool["inputSchema"].get("required")


def _headers(
    revisions: Sequence[str], revision: str, messages: Mapping[str, JsonObject]
) -> list[JsonObject]:
    def header(name: str, description: str, values: JsonObject, **schema: object) -> JsonObject:
        return {
            "name": name,
            "in": "header",
            "description": description,
            "schema": {"type": "string", **schema},
            "examples": {example: {"value": value} for example, value in values.items() if value},
        }

    versions = dict.fromkeys(messages, revision)
    headers = [header("MCP-Protocol-Version", "The revision in use.", versions, enum=revisions)]
    if _MODERN in revisions:
        methods = {example: value["method"] for example, value in messages.items()}
        names = {example: value["params"].get("name") for example, value in messages.items()}
        headers += [
            header("Mcp-Method", f"On {_MODERN}: repeats `method`.", methods),
            header("Mcp-Name", f"On {_MODERN}: repeats `params.name` or `params.uri`.", names),
        ]
    return headers


def _attribute(header: AttributeHeader) -> JsonObject:
    schema = {"type": "string", "enum": header.choices, "default": header.default}
    return {
        "name": header.name,
        "in": "header",
        "description": header.description,
        "required": header.required,
        "schema": {keyword: value for keyword, value in schema.items() if value},
    }


def _responses(signs_in: bool) -> JsonObject:
    refusal = {"application/json": {"schema": _ref("Response")}}
    responses: JsonObject = {
        "200": {
            "description": "The answer. A tool that fails is a result with `isError`. The answer "
            "is a stream only if `Accept` allows one and the tool reports progress.",
            "content": {
                "application/json": {"schema": _one_or_batch("Response")},
                "text/event-stream": {"schema": {"type": "string"}},
            },
        },
        "202": {"description": "A notification was accepted."},
    }
    if signs_in:
        refusal["application/problem+json"] = {"schema": _ref("Problem")}
    for status, meaning in sorted((_REFUSALS | (_SIGN_IN_REFUSALS if signs_in else {})).items()):
        responses[status] = {"description": meaning, "content": refusal}
    return responses


def _security_schemes(context: RouteContext) -> JsonObject:
    if not context.authentication.required:
        return {}
    auth = context.settings.auth
    bearer = "An API key or an access token."
    if auth.oauth or auth.issuer:
        bearer += " The `resource_metadata` of a 401 leads to the OAuth issuer (RFC 9728)."
    schemes: JsonObject = {"bearer": {"type": "http", "scheme": "bearer", "description": bearer}}
    if auth.key_header:
        schemes["apiKey"] = {"type": "apiKey", "in": "header", "name": auth.key_header}
    if auth.oauth and (resource := context.authentication.resource):
        flow = {
            "authorizationUrl": f"{resource.base}/oauth/authorize",
            "tokenUrl": f"{resource.base}/oauth/token",
            "scopes": dict.fromkeys(resource.metadata["scopes_supported"], ""),
        }
        schemes["oauth"] = {"type": "oauth2", "flows": {"authorizationCode": flow}}
    return schemes


def _ref(name: str) -> JsonObject:
    return {"$ref": f"#/components/schemas/{name}"}


def _one_or_batch(name: str) -> JsonObject:
    batch = {"type": "array", "items": _ref(name), "description": f"A batch, before {_MODERN}."}
    return {"oneOf": [_ref(name), batch]}


def _object(*required: str, **properties: JsonObject) -> JsonObject:
    return {"type": "object", "required": list(required), "properties": properties}


_TEXT = {"type": "string"}
_ID = {"type": ["string", "integer", "null"]}
_SCHEMAS = {
    "Request": _object(
        "jsonrpc",
        "method",
        jsonrpc={"const": "2.0"},
        id=_ID | {"description": "Left out in a notification."},
        method=_TEXT | {"examples": ["tools/list", "tools/call"]},
        params={"type": "object"},
    ),
    "Response": _object(
        "jsonrpc",
        "id",
        jsonrpc={"const": "2.0"},
        id=_ID,
        result={"type": "object"},
        error=_object("code", "message", code={"type": "integer"}, message=_TEXT, data={}),
    )
    | {"oneOf": [{"required": ["result"]}, {"required": ["error"]}]},
    "Problem": _object(
        "status",
        "detail",
        "code",
        type=_TEXT,
        title=_TEXT,
        status={"type": "integer"},
        detail=_TEXT,
        code=_TEXT,
    ),
}
