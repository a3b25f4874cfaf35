from openapi_spec_validator import validate

from support.documentation import read_yaml, routes_in

EXAMPLE = "docs-server"


def test_it_is_read_only(client):
    tools = client.tools()

    assert set(tools) == {
        "list_api_groups",
        "get_api_spec",
        "list_guides",
        "get_guide",
        "search_docs",
    }
    assert all(tool["annotations"]["readOnlyHint"] for tool in tools.values())
    for name in ("createPayment", "getAccount", "call_write"):
        assert client.post("tools/call", {"name": name}).json()["error"]["code"] == -32602


def test_it_takes_the_apis_own_keys_in_x_api_key(example, stranger):
    def statuses(headers):
        asked = stranger.post("resources/list", headers=headers)
        index = stranger.http.get(f"{example.origin}/llms.txt", headers=headers)
        return asked.status_code, index.status_code

    assert statuses({"X-API-KEY": "acme_demo_south"}) == (200, 200)
    assert statuses({"X-API-KEY": "acme_demo_west"}) == (401, 401)
    assert statuses({}) == (401, 401)


def test_get_api_spec_is_bare(client):
    answer = client.call("get_api_spec", api_group="invoices").structured
    spec = read_yaml(answer.pop("spec"))

    assert answer == {"api_group": "invoices", "endpoint_count": 6}
    assert len(routes_in(spec)) == 6
    validate(spec)
    assert list(client.tools()["get_api_spec"]["outputSchema"]["properties"]) == [*answer, "spec"]


def test_groups_and_guides_are_listed_and_read_as_resources(client):
    texts = {
        one["uri"]: client.request("resources/read", {"uri": one["uri"]})["contents"][0]["text"]
        for one in client.request("resources/list")["resources"]
    }

    groups = ("account", "customers", "files", "invoices", "payments")
    guides = ("getting-started", "lists-and-errors", "billing/invoices", "billing/payments")
    assert list(texts) == [
        *(f"acme://api/{g}" for g in groups),
        *(f"acme://guides/{g}" for g in guides),
    ]
    assert (
        texts["acme://api/payments"]
        == client.call("get_api_spec", api_group="payments").structured["spec"]
    )
    assert "## Instalments" in texts["acme://guides/billing/payments"]


def test_it_has_an_openapi_document_of_its_own(example, client):
    description = client.http.get(f"{example.origin}/openapi.json").json()

    validate(description)
    assert "post" in description["paths"]["/mcp"]
    assert "/invoices" not in description["paths"]
    assert "X-API-KEY" in [
        one.get("name") for one in description["components"]["securitySchemes"].values()
    ]
