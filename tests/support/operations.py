"""One-operation APIs, and paging through any tool to its end."""

from itertools import cycle

import pytest

from transom import Problem, Server

SECRET = "a secret that two test servers share"


def parameter(name, place="query", schema=None, **more):
    required = {"required": True} if place == "path" else {}
    return {"name": name, "in": place, "schema": schema or {}, **required, **more}


def document(route="GET /items", *, version="3.1.0", **operation):
    """Its one tool is called `op`."""
    method, path = route.split()
    operation = {"operationId": "op", "responses": {"200": {"description": "Done."}}} | operation
    return {
        "openapi": version,
        "info": {"title": "Sample", "version": "1"},
        "paths": {path: {method.lower(): operation}},
    }


AS_DOCUMENTED = {"override": {"*": {"internal": False}}}
"""The `[tools]` table that also publishes what is internal by default."""


def server_for(spec, url, /, headers=None, **tables):
    """`tables` are those of `transom.toml`. All these servers share one secret."""
    defaults = {
        "server": {"store": ":memory:", "secret": SECRET},
        "tools": {"mode": "direct"},
        "limits": {"rate": "1000000/minute"},
    }
    settings = tables | {name: table | tables.get(name, {}) for name, table in defaults.items()}
    server = Server(settings=settings)
    server.add_openapi(spec, upstream=url, headers=headers)
    return server


def problem_of(client, tool="op", /, **arguments):
    with pytest.raises(Problem) as raised:
        client.call(tool, **arguments)
    return raised.value


def pages(clients, tool, /, **arguments):
    """Every answer, as an agent gets them by following `nextCursor`. The clients take turns."""
    answers = []
    for client in cycle(clients):
        answers.append(client.call(tool, **arguments))
        pagination = answers[-1].pagination
        if "nextCursor" not in pagination:
            return answers
        assert pagination["hasMore"] is True
        assert len(answers) < 500, "paging does not end"
        arguments["pageCursor"] = pagination["nextCursor"]
    raise AssertionError("there is no client")
