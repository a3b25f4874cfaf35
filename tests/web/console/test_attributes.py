"""A caller who sends a key is told of each attribute's header, and may send it from a browser."""

import json
import os
import subprocess

import pytest
from openapi_spec_validator import validate
from playwright.sync_api import expect

from support.console import answered, press, sign_in, snippet
from transom import Server
from transom.demo import DOCUMENT, running_api

APP = "https://app.example"
REGION = {"label": "Where is your account?", "header": "X-Region"}


@pytest.fixture
def regional():
    """Makes a server in front of the sample API's regions."""

    def make(**region):
        choices = {"us": origin, "eu": f"{origin}/eu"}
        auth = {
            "passthrough": {"verify": "GET /me", "account": "/id"},
            "attributes": {"region": REGION | {"choices": choices} | region},
        }
        server = {"store": ":memory:", "allowed_origins": [APP]}
        url = (
            "{caller.region}/v1" if region.get("choices", True) else origin + "/{caller.region}/v1"
        )
        made = Server("acme", settings={"server": server, "auth": auth, "upstream": {"url": url}})
        made.add_openapi(DOCUMENT)
        return made

    with running_api() as api:
        origin = api.removesuffix("/v1")
        yield make


def test_a_key_signs_in_and_calls_at_the_chosen_region(page, visit, regional):
    visit(regional(default="us"), "tools/getAccount")
    page.get_by_role("banner").get_by_role("button", name="Sign in").click()
    sign_in(page, "acme_demo_eu")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    page.get_by_label(REGION["label"]).select_option("eu")
    press(page, "Sign in")
    expect(page.get_by_role("banner")).to_contain_text("acct_eu · eu")
    press(page, "Run")
    assert "acct_eu" in str(answered(page))

    page.get_by_role("link", name="Connect", exact=True).click()
    assert snippet(page, "Claude Code").endswith('--header "X-Region: eu"')


def test_the_snippets_carry_the_choice_and_curl_runs_as_it_stands(page, visit, regional):
    visit(regional(default="us"))
    assert '"X-Region: us"' in snippet(page, "curl")
    page.get_by_label(REGION["label"]).select_option("eu")
    expect(page.get_by_role("tabpanel", name="curl")).to_contain_text("X-Region: eu")

    for client, servers in {"Cursor": "mcpServers", "VS Code": "servers"}.items():
        assert json.loads(snippet(page, client))[servers]["acme"]["headers"]["X-Region"] == "eu"
    environment = os.environ | {"ACME_API_KEY": "acme_demo_eu", "no_proxy": "*"}
    printed = subprocess.check_output(["sh", "-c", snippet(page, "curl")], env=environment)
    assert json.loads(printed)["result"]["tools"]

    press(page, "Sign in")
    expect(page.get_by_role("dialog").get_by_label(REGION["label"])).to_have_value("eu")


def test_a_typed_attribute_reaches_a_snippet_only_as_one_label(page, visit, regional):
    visit(regional(choices=None))
    for typed, shown in {"": "<yours>", "eu": "eu", "two words": "<yours>"}.items():
        page.get_by_label(REGION["label"]).fill(typed)
        assert f'"X-Region: {shown}"' in snippet(page, "curl")


@pytest.mark.parametrize("default", [{"default": "us"}, {}])
def test_openapi_json_has_the_header_with_the_names_of_its_choices(connect, regional, default):
    client = connect(regional(**default))
    document = client.http.get(client.url.replace("/mcp", "/openapi.json")).json()
    validate(document)
    *_, header = document["paths"]["/mcp"]["post"]["parameters"]
    assert (header["name"], header["required"]) == ("X-Region", not default)
    assert header["schema"] == {"type": "string", "enum": ["us", "eu"]} | default


def test_a_page_on_another_origin_may_send_the_header(connect, regional):
    client = connect(regional())
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-region"}
    answer = client.http.options(client.url, headers=asked | {"Origin": APP})
    assert "x-region" in answer.headers["access-control-allow-headers"].lower().split(", ")
