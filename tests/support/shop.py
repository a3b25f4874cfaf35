"""Small OpenAPI documents, and servers of them, for tests of the catalogue."""

import re

from transom import Server

NOWHERE = "http://127.0.0.1:9"
"""The upstream of a server that is only listed or searched."""

_SHOP = [
    ("GET /orders", "listOrders", "List orders"),
    ("POST /orders", "createOrder", "Create an order"),
    ("GET /orders/{id}", "getOrder", "Get an order"),
    ("PATCH /orders/{id}", "updateOrder", "Update an order"),
    ("DELETE /orders/{id}", "deleteOrder", "Delete an order"),
    ("POST /orders/{id}/refund", "refundOrder", "Refund an order"),
    ("GET /orders/{id}/lineitems", "getOrderLineitems", ""),
    ("GET /customers", "listCustomers", "List customers"),
    ("POST /customers", "createCustomer", "Create a customer"),
    ("GET /customers/{id}", "getCustomer", "Get a customer"),
    ("PATCH /customers/{id}", "updateCustomer", "Update a customer"),
    ("DELETE /customers/{id}", "deleteCustomer", "Delete a customer"),
    ("POST /webhooks", "createWebhook", "Create a webhook"),
    ("GET /warehouses", "listWarehouses", "List warehouses"),
]
_BODIES = {
    "createOrder": {"sku": {"type": "string"}, "count": {"type": "integer"}},
    "updateOrder": {"state": {"type": "string", "enum": ["packed", "lost"]}},
    "updateCustomer": {"birthday": {"type": "string"}},
}


def document(operations, schemas=None):
    """From `{"GET /path": operation}`. A path's variables are declared as strings."""
    paths = {}
    for route, operation in operations.items():
        method, path = route.split()
        variables = [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"\{(\w+)\}", path)
        ]
        paths.setdefault(path, {"parameters": variables})[method.lower()] = {
            "responses": {"200": {"description": "OK", "content": {"application/json": {}}}},
            **operation,
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Shop", "version": "1"},
        "paths": paths,
        "components": {"schemas": schemas or {}},
    }


def json_body(schema):
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def taking(schema, schemas=None, **more):
    """A document whose one operation, `send`, has `schema` as its body."""
    return document({"POST /in": {"operationId": "send", **json_body(schema), **more}}, schemas)


def shop():
    operations = {}
    for route, name, summary in _SHOP:
        operations[route] = {"operationId": name, "summary": summary, "tags": [route.split("/")[1]]}
        if fields := _BODIES.get(name):
            schema = {"type": "object", "properties": fields, "required": list(fields)[:1]}
            operations[route] |= json_body(schema)
    return document(operations)


def server_of(spec, url=NOWHERE, **tools):
    """`tools` is the `[tools]` table."""
    server = Server(settings={"tools": tools})
    server.add_openapi(spec, upstream=url)
    return server
