"""An API for orders, and servers in front of it, for tests of the guards."""

import json
from contextlib import AsyncExitStack
from copy import deepcopy

import pytest

from support.client import CallResult
from support.stores import SECRET
from transom import Server
from transom.model import ANONYMOUS

_OBJECT = {"content": {"application/json": {"schema": {"type": "object"}}}}
_ID = ("path", "id")


def _operation(name, *parameters, body=False):
    operation = {
        "operationId": name,
        "parameters": [
            {"name": name, "in": place, "required": place == "path", "schema": {"type": "string"}}
            for place, name in parameters
        ],
        "responses": {"200": {"description": "Done.", **_OBJECT}},
    }
    return operation | ({"requestBody": _OBJECT} if body else {})


DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Shop", "version": "1"},
    "paths": {
        "/orders": {
            "get": _operation("listOrders", ("query", "q"), ("cookie", "theme")),
            "post": _operation("createOrder", body=True),
        },
        "/orders/{id}": {
            "get": _operation("getOrder", _ID),
            "put": _operation("replaceOrder", _ID, body=True),
            "patch": _operation("changeOrder", _ID, body=True),
            "delete": _operation("deleteOrder", _ID),
        },
        "/payments": {
            "post": _operation("createPayment", ("header", "Idempotency-Key"), body=True)
        },
        "/logout": {"get": _operation("revokeSession")},
    },
}


def shop_server(upstream_url, store=":memory:", **tables):
    tables["server"] = {"store": store, "secret": SECRET} | tables.get("server", {})
    server = Server(settings=tables)
    spec = deepcopy(DOCUMENT)
    # The PUT reads nothing first, so that each write is one request.
    spec["paths"]["/orders/{id}"]["put"]["x-transom"] = {"replace": True}
    server.add_openapi(spec, upstream=upstream_url)
    return server


def shop_config(folder, upstream_url, store, rate="1000000/minute"):
    """The text of a `transom.toml` for `folder`, where the document is put."""
    (folder / "shop.json").write_text(json.dumps(DOCUMENT))
    return f"""
        server = {{ store = "{store}", secret = "{SECRET}" }}
        api.spec = "shop.json"
        upstream.url = "{upstream_url}"
        limits.rate = "{rate}"
    """


class Shop:
    """A started server, called with no socket."""

    def __init__(self, server):
        self.server = server

    async def call(self, tool, caller=ANONYMOUS, /, **arguments):
        return CallResult(await self.server.call(tool, arguments, caller))

    async def order(self, key=None, caller=ANONYMOUS, /, **more):
        given = {"idempotencyKey": key} if key else {}
        return await self.call("createOrder", caller, **{"body": {"sku": "A1"}} | given | more)


@pytest.fixture
async def open_shop():
    """Takes a `Server`, or the arguments of `shop_server`."""
    async with AsyncExitStack() as stack:

        async def start(first, *arguments, **tables):
            given = isinstance(first, Server)
            server = first if given else shop_server(first, *arguments, **tables)
            await stack.enter_async_context(server.lifespan())
            return Shop(server)

        yield start
