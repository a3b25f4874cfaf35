"""`/openapi.json` is valid, and true of the endpoint, by validators that are not transom's."""

import json

import pytest
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest, MockResponse
from openapi_spec_validator import OpenAPIV31SpecValidator

from support.client import Client
from support.running import free_port, hosted

WRITER = {"Authorization": "Bearer writer-key"}
VARIANTS = {
    "open": {},
    "modern only": {"server": {"revisions": ["2026-07-28"]}},
    "legacy only": {"server": {"revisions": ["2025-06-18"], "path": "/api/v1/mcp"}},
    "search": {"tools": {"mode": "search"}},
    "keys": {"signs_in": True, "auth": {"key_header": "X-API-KEY", "challenge_body": "problem"}},
}


def describe(client, path, headers=None):
    return client.http.get(client.url.removesuffix(path) + "/openapi.json", headers=headers).json()


def examples(operation):
    """The headers and body of each."""
    for name, example in operation["requestBody"]["content"]["application/json"][
        "examples"
    ].items():
        given = (header for header in operation["parameters"] if name in header["examples"])
        yield (
            {header["name"]: header["examples"][name]["value"] for header in given},
            example["value"],
        )


@pytest.mark.parametrize("settings", VARIANTS.values(), ids=VARIANTS)
def test_it_is_valid_and_its_examples_run_as_it_says(connect, acme, settings):
    server = acme(**settings)
    client, path = connect(server), server.settings.server.path
    document = describe(client, path, WRITER)
    OpenAPIV31SpecValidator(document).validate()

    origin = client.url.removesuffix(path)
    config = Config(extra_media_type_deserializers={"application/problem+json": json.loads})
    api = OpenAPI.from_dict(document | {"servers": [{"url": origin}]}, config)

    def send(headers, message):
        reply = client.http.post(client.url, json=message, headers=headers)
        request = MockRequest(origin, "post", path, headers=headers, data=reply.request.content)
        media_type = reply.headers.get("content-type", "")
        api.validate_response(
            request, MockResponse(reply.content, reply.status_code, {}, media_type)
        )
        return request, reply

    messages = list(examples(document["paths"][path]["post"]))
    assert any(message["method"] == "tools/call" for _, message in messages)
    for headers, message in messages:
        request, reply = send(headers | WRITER, message)
        api.validate_request(request)
        assert not reply.json()["result"].get("isError"), reply.text

    assert send(WRITER, {"jsonrpc": "1.0"})[1].status_code == 400
    assert send(*messages[0])[1].status_code == (401 if server.signs_in else 200)


def test_it_names_each_way_to_sign_in_and_no_tool_to_a_stranger(acme):
    port = free_port()
    auth = {"keys": True, "key_header": "X-API-KEY", "oauth": {}}
    server = acme(server={"public_url": f"http://127.0.0.1:{port}"}, auth=auth)
    with hosted(server.app, port) as origin:
        client = Client(f"{origin}/mcp")
        document = describe(client, "/mcp")
        issuer = client.http.get(f"{origin}/.well-known/oauth-authorization-server").json()
    OpenAPIV31SpecValidator(document).validate()
    assert document["servers"] == [{"url": origin}]
    assert document["security"] == [{"bearer": []}, {"apiKey": []}, {"oauth": []}]
    schemes = document["components"]["securitySchemes"]
    assert schemes["apiKey"]["name"] == "X-API-KEY"
    flow = schemes["oauth"]["flows"]["authorizationCode"]
    assert flow["authorizationUrl"] == issuer["authorization_endpoint"]
    assert flow["tokenUrl"] == issuer["token_endpoint"]
    assert list(flow["scopes"]) == issuer["scopes_supported"]
    assert "getAccount" not in str(document)
