from openapi_spec_validator import validate

from support.documentation import read_yaml, routes_in

EXAMPLE = "docs-server"
KEYS = {"us": "acme_demo_north", "eu": "acme_demo_eu", "uk": "acme_demo_uk", "au": "acme_demo_au"}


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


def test_a_key_is_checked_at_the_chosen_region_and_else_at_the_default(stranger):
    def status(key, region):
        headers = {"X-API-KEY": key} | ({"X-Region": region} if region else {})
        return stranger.post("tools/call", {"name": "list_guides"}, headers=headers).status_code

    for home, key in KEYS.items():
        for region in (*KEYS, None):
            assert status(key, region) == (200 if home == (region or "us") else 401)
    assert status(KEYS["us"], "mars") == 400


def test_it_tells_nobody_the_address_of_a_region(example, stranger):
    pages = ("openapi.json", "console/api/server", "console/api/catalog", "llms.txt")
    for headers in ({}, {"X-Region": "mars"}, {"X-API-KEY": KEYS["eu"], "X-Region": "eu"}):
        texts = [stranger.http.get(f"{example.origin}/{p}", headers=headers).text for p in pages]
        call = {"name": "get_api_spec", "arguments": {"api_group": "account"}}
        texts.append(stranger.post("tools/call", call, headers=headers).text)
        assert example.api.removesuffix("v1") not in "".join(texts)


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
    guides = ("bulk-changes", "getting-started", "lists-and-errors")
    guides += ("billing/invoices", "billing/payments")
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
