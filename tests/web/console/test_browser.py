"""The console, driven in Chromium."""

import json
import os
import re
import subprocess
from typing import Annotated

from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from support.client import Client
from support.console import (
    answer,
    answered,
    field,
    listed,
    notes,
    press,
    run_write,
    sign_in,
    snippet,
)
from support.examples import run_example
from support.needs import need_program
from support.recorder import Reply
from support.running import hosted
from transom import Header, Image, Server

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def test_search_narrows_the_catalogue_which_shows_effect_scope_and_size(page, visit, acme):
    client = visit(acme(), "tools")
    expect(listed(page)).to_have_count(len(client.tools()))

    page.get_by_label("Search tools").fill("invoice DELETE")
    expect(listed(page).first).to_have_text("deleteInvoice")
    page.get_by_label("Search tools").fill("invoice")
    page.get_by_label("Effect").select_option("delete")
    expect(listed(page)).to_have_text(["deleteInvoice", "deleteCustomer"])

    definition = json.dumps(client.tools()["deleteInvoice"], separators=(",", ":"))
    entry = page.get_by_role("link", name="deleteInvoice")
    expect(entry.locator(".badge")).to_have_text("delete")
    expect(entry).to_contain_text("Scope invoices:write")
    expect(entry.locator(".size")).to_have_text(f"{len(definition.encode())} B")

    page.get_by_label("Search tools").fill("zebra")
    expect(page.get_by_role("status")).to_have_text("No tool matches.")


def test_the_search_box_finds_what_an_agent_would(page, visit, acme):
    for mode in ("direct", "search"):
        visit(acme(tools={"mode": mode}), "tools")
        page.get_by_label("Search tools").fill("list all customers")
        expect(listed(page).first).to_have_text("listCustomers")
        page.get_by_label("Search tools").fill("get rid of a client")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="deleteCustomer")).to_be_visible()


def test_a_read_runs_at_once_and_pages(page, visit, acme):
    client = visit(acme(), "tools/listCustomers")
    everyone = client.call("listCustomers", limit=4).data
    page.get_by_label("limit").fill("2")
    press(page, "Run")
    assert answered(page)["data"] == everyone[:2]

    press(page, "Next page")
    expect(answer(page)).to_contain_text(everyone[2]["id"])
    assert answered(page)["data"] == everyone[2:]


def test_a_write_is_sent_only_once_it_is_confirmed(page, visit, acme):
    client = visit(acme(), "tools/createCustomer")
    calls = []
    page.on("request", lambda request: request.method == "POST" and calls.append(request))
    page.get_by_label(re.compile("^name")).fill("Quince Tiles")
    page.get_by_label(re.compile("^email")).fill("pay@quince.example")

    for way_out in ("Enter", "Escape"):
        press(page, "Review and run")
        expect(page.get_by_role("dialog")).to_contain_text('"name": "Quince Tiles"')
        page.keyboard.press(way_out)
        expect(page.locator("dialog")).to_have_count(0)

    run_write(page)
    created = answered(page)["data"]
    assert len(calls) == 1
    assert client.call("getCustomer", id=created["id"]).data["name"] == "Quince Tiles"


def test_a_wrong_key_is_refused_and_a_right_one_shows_only_its_tools(page, visit, acme):
    visit(acme(signs_in=True), "tools")
    expect(page.get_by_role("heading", name="Sign in to see the tools")).to_be_visible()
    page.get_by_role("main").get_by_role("button", name="Sign in").click()
    sign_in(page, "wrong-key")
    expect(page.get_by_role("alert")).to_have_text("The server did not accept this key.")
    expect(listed(page)).to_have_count(0)

    sign_in(page, " Bearer reader-key ")
    expect(listed(page)).to_have_text(["listInvoices", "getInvoice"])
    expect(page.get_by_role("banner")).to_contain_text("Auditor")
    kept = page.evaluate(
        "JSON.stringify([localStorage, sessionStorage, document.cookie, location])"
    )
    assert "reader-key" not in kept + page.content()

    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in to see the tools")).to_be_visible()


def test_a_public_catalogue_asks_for_the_key_at_the_first_call(page, visit, acme):
    visit(acme(signs_in=True, auth={"public_catalog": True}), "tools/listInvoices")
    page.get_by_label("limit").fill("1")
    press(page, "Run")
    sign_in(page, "reader-key")
    assert len(answered(page)["data"]) == 1
    expect(listed(page)).to_have_text(["listInvoices", "getInvoice"])


def test_markup_stays_text_wherever_it_comes_from(page, visit, upstream, tmp_path):
    text = f"{MARKUP} **bold** [link](javascript:alert(1)) ![picture]({upstream.url}/picture.png)"
    (tmp_path / "guides").mkdir()
    (tmp_path / "guides/a guide.md").write_text(f"# {MARKUP}\n\n{text}\n\n[Next](./more/b.md#top)")
    (tmp_path / "guides/more").mkdir()
    (tmp_path / "guides/more/b.md").write_text("# Second\n\nWords.")
    parameter = {"name": "q", "in": "query", "description": MARKUP, "schema": {"enum": [MARKUP]}}
    operation = {"tags": [MARKUP], "parameters": [parameter]}
    upstream.reply = Reply({MARKUP: MARKUP})
    # A document's description loses its tags on the way in. One from the settings keeps them.
    tools = {"override": {"note": {"description": text}}}
    server = notes(upstream, operation, tools=tools, docs={"guides": tmp_path / "guides"})
    visit(server, "tools/note")

    def holds_only_text():
        expect(page.locator("main :is(img, script, [href^=javascript])")).to_have_count(0)

    expect(page.locator(".prose")).to_contain_text(MARKUP)
    expect(page.locator(".prose strong")).to_have_text("bold")
    page.get_by_label(re.compile("^q")).select_option(label=MARKUP)
    press(page, "Run")
    assert answered(page)["data"] == {MARKUP: MARKUP}
    holds_only_text()

    page.get_by_role("link", name="Guides", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    holds_only_text()
    page.get_by_role("link", name="Next", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Second")
    assert [request.path for request in upstream.requests] == ["/note"]


def test_a_long_integer_keeps_every_digit_both_ways(page, visit, upstream):
    number = 9007199254740993
    upstream.reply = Reply({"id": number})
    parameter = {"name": "id", "in": "query", "schema": {"type": "integer"}}
    visit(notes(upstream, {"parameters": [parameter]}), "tools/note")
    page.get_by_label(re.compile("^id")).fill(str(number))
    press(page, "Edit as JSON")
    expect(page.get_by_label("Arguments as JSON")).to_have_value(f'{{\n  "id": {number}\n}}')
    page.get_by_label("Arguments as JSON").fill(f'{{"id": {number + 2}}}')
    press(page, "Edit as fields")
    press(page, "Run")
    assert answered(page)["data"] == {"id": str(number)}
    assert upstream.requests[0].query == [("id", str(number + 2))]


def test_a_question_from_the_server_is_put_to_the_person_and_a_blank_is_no_yes(page, visit, acme):
    client = visit(acme(tools={"ask": True, "mode": "search"}), "tools/deleteInvoice")
    draft = client.call("listInvoices", status="draft").data[0]["id"]
    page.get_by_label(re.compile("^id ")).fill(draft)
    run_write(page)
    expect(page.get_by_role("dialog")).to_contain_text("The server asks")
    expect(page.get_by_role("dialog")).not_to_contain_text("Default")
    press(page, "Answer")
    expect(field(page, "Go ahead")).to_have_accessible_description("Answer this, or cancel.")
    assert client.call("getInvoice", id=draft).data["id"] == draft

    field(page, "Go ahead").select_option("true")
    press(page, "Answer")
    answered(page)
    assert client.call("getInvoice", id=draft).problem["code"] == "not_found"


def test_a_guides_example_is_called_json_only_if_it_is(page, visit, acme):
    visit(acme(), "guides/bulk-changes")
    expect(page.locator("article figcaption").first).to_contain_text("Example")
    page.get_by_role("link", name="Take a payment").first.click()
    expect(page.locator("article figcaption").first).to_contain_text("JSON")


def test_the_keyboard_alone_finds_and_runs_a_tool(page, visit, acme):
    visit(acme(server={"revisions": ["2025-06-18"]}, tools={"envelope": False}), "tools")
    expect(listed(page).first).to_be_visible()
    page.keyboard.type("/getaccount")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="getAccount")).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert answered(page)["name"] == "Acme North"


def test_a_phone_shows_one_pane_and_never_scrolls_sideways(page, visit, acme):
    def fits():
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.set_viewport_size({"width": 340, "height": 700})
    visit(acme())
    snippet(page, "curl")
    assert fits()
    page.get_by_role("link", name="Tools", exact=True).click()
    page.get_by_role("link", name="listInvoices").click()
    press(page, "Run")
    answered(page)
    expect(page.get_by_label("Search tools")).to_be_hidden()
    assert fits()
    page.get_by_role("link", name="All tools").click()
    expect(page.get_by_label("Search tools")).to_be_visible()


def test_the_vendors_name_icon_and_key_help_are_shown(page, visit, acme):
    icon = "https://cdn.acme.test/icon.svg"
    picture = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    page.route(icon, lambda route: route.fulfill(body=picture, content_type="image/svg+xml"))
    branding = {"title": "Acme Billing", "icon": icon, "website_url": "https://acme.test"}
    branding |= {
        f"{name}_url": f"https://acme.test/{name}" for name in ("privacy", "terms", "support")
    }
    key_help = f"Make one in [Settings](https://acme.test/keys). {MARKUP}"
    visit(acme(signs_in=True, server=branding | {"key_help": key_help}))

    expect(page).to_have_title("Acme Billing MCP server")
    expect(page.get_by_role("banner").locator("img")).to_have_js_property("naturalWidth", 9)
    expect(page.get_by_role("main").locator("[href='https://acme.test']")).to_be_visible()
    for label in ("Privacy", "Terms", "Support"):
        link = page.get_by_role("link", name=label)
        expect(link).to_have_attribute("href", f"https://acme.test/{label.lower()}")
    press(page, "Sign in")
    expect(page.get_by_role("dialog").get_by_role("link")).to_have_text("Settings")
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)


def test_the_snippets_name_the_endpoint_and_curl_runs_as_it_stands(page, visit, acme):
    client = visit(acme(signs_in=True, server={"path": "/api/mcp"}))
    url = client.url
    assert snippet(page, "Claude Code") == (
        f"claude mcp add --transport http acme {url} \\\n"
        '  --header "Authorization: Bearer $ACME_API_KEY"'
    )
    assert json.loads(snippet(page, "Cursor"))["mcpServers"]["acme"] == {
        "url": url,
        "headers": {"Authorization": "Bearer ${env:ACME_API_KEY}"},
    }
    code = json.loads(snippet(page, "VS Code"))
    assert code["inputs"][0] | {"id": "acme-key", "password": True} == code["inputs"][0]
    assert code["servers"]["acme"] == {
        "type": "http",
        "url": url,
        "headers": {"Authorization": "Bearer ${input:acme-key}"},
    }
    for hosted_client in ("Claude", "ChatGPT"):
        assert snippet(page, hosted_client) == url
        expect(page.get_by_role("tabpanel")).to_contain_text("needs a public HTTPS address")

    need_program("curl")
    environment = {"PATH": os.environ["PATH"], "ACME_API_KEY": "reader-key"}
    printed = subprocess.check_output(["sh", "-c", snippet(page, "curl")], env=environment)
    assert len(json.loads(printed)["result"]["tools"]) == 2


def test_it_works_under_a_prefix_and_a_host_name_and_loads_nothing_else(page, acme):
    server = acme(auth={"anonymous": True})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    host = Starlette(routes=[Mount("/agents", server.app)], lifespan=server.lifespan)
    with hosted(host) as origin:
        page.goto(f"{origin}/agents/#/tools/getAccount")
        press(page, "Run")
        assert answered(page)["data"]["name"] == "Acme North"
        assert all(url.startswith(f"{origin}/agents/") for url in requests)

        named = origin.replace("127.0.0.1", "mcp.acme.test")
        page.goto(f"{named}/agents/")
        assert snippet(page, "Claude") == f"{named}/agents/mcp"


def test_with_oauth_the_snippets_hold_no_key_and_a_real_key_signs_in(page, tmp_path):
    with run_example("product-api", tmp_path) as example:
        page.goto(example.origin)
        assert snippet(page, "Claude Code").endswith(f" {example.url}")
        assert list(json.loads(snippet(page, "Cursor"))["mcpServers"].values()) == [
            {"url": example.url}
        ]
        press(page, "Sign in")
        sign_in(page, example.headers["Authorization"])
        expect(page.get_by_role("banner")).to_contain_text("north")
        page.goto(f"{example.origin}/#/tools/getAccount")
        press(page, "Run")
        assert answered(page)["data"]["name"] == "Acme North"


def test_a_function_gets_its_mirrored_header_and_its_picture_is_shown(page, visit):
    server = Server("maps", settings={"server": {"store": ":memory:"}})
    regions = []

    @server.tool(effect="read")
    def draw(region: Annotated[str, Header("Region")]) -> Image:
        """Draw a region."""
        regions.append(region)
        return Image(b"GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\0;", "image/gif")

    visit(server, "tools/draw")
    page.get_by_label(re.compile("^region")).fill("Zürich")
    press(page, "Run")
    expect(answer(page).get_by_role("img")).to_have_js_property("naturalWidth", 1)
    assert regions == ["Zürich"]


def test_connect_offers_each_toolset_and_its_read_only_address(page, visit, acme):
    toolsets = {"billing": {"include": ["tag:invoices"], "instructions": "Chase what is unpaid."}}
    client = visit(acme(toolsets=toolsets))
    choice = page.get_by_label("Toolset")
    expect(choice.locator("option")).to_have_text(
        ["All tools", "All tools, read-only", "billing", "billing, read-only"]
    )
    choice.select_option(label="billing, read-only")
    expect(page.get_by_text("Chase what is unpaid.")).to_be_visible()
    *_, name, url = snippet(page, "Claude Code").split()
    assert (name, url) == ("acme-billing-read-only", f"{client.url}/billing/read-only")
    tools = Client(url).tools()
    assert "listInvoices" in tools
    assert tools.keys().isdisjoint(["sendInvoice", "listCustomers"])
