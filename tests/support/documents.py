"""Small OpenAPI documents, and what transom makes of them."""

import pytest

from transom import Problem, Server


def document(paths, version="3.0.3", **more):
    key = "swagger" if version == "2.0" else "openapi"
    return {key: version, "info": {"title": "Yard", "version": "1"}, "paths": paths, **more}


def query(name, schema=None, **more):
    return {"name": name, "in": "query", "schema": schema or {"type": "string"}, **more}


def body(schema, media_type="application/json", **more):
    return {"required": True, "content": {media_type: {"schema": schema, **more}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def taking(schema, version="3.0.3", media_type="application/json", **schemas):
    """A document whose one operation, `add`, takes `schema` as its body."""
    operation = {"operationId": "add", "requestBody": body(schema, media_type)}
    return document({"/things": {"post": operation}}, version, components={"schemas": schemas})


def loaded(spec, **settings):
    server = Server(settings=settings)
    server.add_openapi(spec)
    return server


def tools_of(spec, **tools):
    return {tool.name: tool for tool in loaded(spec, tools=tools).definitions.tools}


def refusal(client, tool, /, **arguments):
    with pytest.raises(Problem) as raised:
        client.call(tool, **arguments)
    assert raised.value.code == "invalid_arguments", raised.value.detail
    return raised.value.detail
