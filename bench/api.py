"""The one API that every server is put in front of: its document and its answers."""

import json
from typing import Any

LAST = "the last field"
"""Ends each answer, so that a cut one is noticed."""

AUTHORIZATION = "Bearer 9f2c41d7a8b35e60c19d4f72b8a6e305d1c7f94b"
"""The API's credential. A server that has one must search each answer for it."""

CUSTOMER_KEY = "customer-5d0c7b3e91a84f26c7d1e0b9a3f48c62"
"""How each customer's key or token for the API begins."""

_FIELDS = {
    "id": {"type": "integer"},
    "title": {"type": "string"},
    "state": {"type": "string", "enum": ["open", "closed"]},
    "labels": {"type": "array", "items": {"type": "string"}},
    "note": {"type": "string"},
}
_ITEM = {"type": "object", "properties": _FIELDS}
_REPORT = {
    "type": "object",
    "properties": {"rows": {"type": "array", "items": _ITEM}, "end": {"type": "string"}},
}


def report(kilobytes: int) -> bytes:
    row = {"title": "Fix the door", "state": "open", "labels": ["a", "b"], "note": "word " * 32}
    rows = [{"id": number} | row for number in range(kilobytes * 4)]
    return json.dumps({"rows": rows, "end": LAST}, separators=(",", ":")).encode()


def document(url: str, operations: int = 3) -> dict[str, Any]:
    body = {"requestBody": {"required": True, "content": {"application/json": {"schema": _ITEM}}}}
    paths = {
        "/reports/{size}": {"get": _operation("getReport", "size")},
        "/slow/{size}": {"get": _operation("getSlowly", "size")},
        "/items": {"post": _operation("createItem") | body},
    }
    for number in range(operations - len(paths)):
        paths[f"/things{number}/{{id}}"] = {"get": _operation(f"getThing{number}", "id")}
    info = {"title": "Bench", "version": "1"}
    return {"openapi": "3.1.0", "info": info, "servers": [{"url": url}], "paths": paths}


def plain_tools(spec: dict[str, Any]) -> list[dict[str, Any]]:
    """The same tools, as one would write them for an SDK that reads no OpenAPI."""
    tools = []
    for item in spec["paths"].values():
        for operation in item.values():
            properties = {each["name"]: each["schema"] for each in operation["parameters"]}
            tools.append(
                {
                    "name": operation["operationId"],
                    "description": operation["summary"],
                    "inputSchema": {"type": "object", "properties": properties or _FIELDS},
                    "outputSchema": _REPORT,
                }
            )
    return tools


def _operation(name: str, in_path: str | None = None) -> dict[str, Any]:
    parameters = [
        {"name": in_path, "in": "path", "required": True, "schema": {"type": "integer"}},
        {"name": "state", "in": "query", "schema": _FIELDS["state"]},
    ]
    answer = {"description": "A report", "content": {"application/json": {"schema": _REPORT}}}
    return {
        "operationId": name,
        "summary": f"Runs {name} for the account, and returns the rows of its report.",
        "parameters": parameters if in_path else [],
        "responses": {"200": answer},
    }
