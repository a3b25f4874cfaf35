"""`tools.md` gives the hints that clients see, and the true reason for each."""

import re
from html import escape

import pytest
from markdown_it import MarkdownIt

from support.corpus import NAMES, entry_of
from support.operations import server_for
from support.shop import NOWHERE, document, json_body, server_of, shop
from transom.listing import tools_page
from transom.model import ANONYMOUS

ACTION = json_body({"type": "object", "properties": {"action": {"enum": ["archive", "delete"]}}})
FIXED = {"fixed": {"/body/action": "delete"}}
OWN = "`[tools.override.op]` sets"


def hints_of(server):
    """Each tool's lines on the page, as `{tool: {hint: (value, reason)}}`."""
    page = tools_page(server.catalog, "Shop", "https://mcp.acme.example/mcp")
    sections = re.split(r"^### `(.+)`$", page, flags=re.M)
    found = {}
    for name, text in zip(sections[1::2], sections[2::2], strict=True):
        lines = re.findall(r"^- `(\w+)Hint: (true|false)`\. (.+)$", text, re.M)
        found[name] = {hint: (value == "true", reason) for hint, value, reason in lines}
    return found


@pytest.mark.parametrize(
    ("route", "operation", "override", "hint", "value", "reason"),
    [
        ("GET /pets", {}, {}, "readOnly", True, "Its method is GET, and"),
        ("POST /pets", {}, {}, "readOnly", False, "Its method is POST."),
        ("GET /sms/send", {}, {}, "readOnly", False, 'a verb that acts: "send"'),
        ("GET /auth.revoke", {}, {}, "destructive", True, 'a verb that destroys: "revoke"'),
        ("POST /a", {"summary": "Purges the cache"}, {}, "destructive", True, '"purge"'),
        ("DELETE /pets/{id}", {}, {}, "destructive", True, "Its method is DELETE."),
        ("PATCH /pets/{id}", {}, {}, "destructive", True, "Its method is PATCH"),
        ("POST /pets/{id}", {}, {}, "destructive", True, "one record's own path"),
        ("POST /pets", {"summary": "Create a pet"}, {}, "destructive", False, "say that it adds"),
        ("POST /refunds", {"summary": "Create a refund"}, {}, "destructive", True, '"refund"'),
        ("POST /pets", {"summary": "Add or feed"}, {}, "destructive", True, "more than adding"),
        ("POST /pets", {"summary": "Add a setting"}, {}, "destructive", True, "overwrites"),
        (
            "POST /a",
            {"summary": "Add", "description": "Upserts."},
            {},
            "destructive",
            True,
            "replac",
        ),
        ("POST /a", ACTION, {}, "destructive", True, "if `/body/action` is `delete`"),
        ("POST /a", ACTION, FIXED, "destructive", True, "no agent can change"),
        ("POST /a", {}, {"effect": "read"}, "readOnly", True, f'{OWN} `effect = "read"`'),
        (
            "POST /a",
            {},
            {"destructive": False},
            "destructive",
            False,
            f"{OWN} `destructive = false`",
        ),
        ("POST /a/purge", {}, {"effect": "write"}, "destructive", True, '"purge"'),
        ("GET /a", {}, {}, "openWorld", True, "No setting says"),
        ("GET /a", {}, {"open_world": False}, "openWorld", False, f"{OWN} `open_world = false`"),
        ("GET /a", {"x-transom": {"open_world": False}}, {}, "openWorld", False, "of GET /a` sets"),
    ],
)
def test_an_operations_reason_is_what_decided(route, operation, override, hint, value, reason):
    spec = document({route: {"operationId": "op", **operation}})
    shown, why = hints_of(server_of(spec, override={"op": override}))["op"][hint]
    assert shown is value
    assert reason in why


def test_the_override_that_wins_is_named_also_for_a_defined_tool():
    override = {"*": {"open_world": False}, "getOrder": {"open_world": True}}
    define = {
        "mine": {"operation": "listOrders"},
        "wide": {"operation": "listOrders", "open_world": True},
    }
    hints = hints_of(server_of(shop(), override=override, define=define))
    assert hints["getOrder"]["openWorld"][1].startswith("`[tools.override.getOrder]`")
    assert hints["mine"]["openWorld"][1].startswith('`[tools.override."*"]`')
    assert hints["wide"]["openWorld"][1].startswith("`[tools.define.wide]")


def test_functions_and_built_in_tools_have_reasons_of_their_own():
    override = {"*": {"open_world": False}, "createOrder": {"open_world": True}}
    tools = {"mode": "search", "override": override}
    server = server_for(shop(), NOWHERE, tools=tools, usage={"feedback": True})

    @server.tool(effect="read")
    def count() -> None: ...

    @server.tool(destructive=False)
    def note() -> None: ...

    hints = hints_of(server)
    assert 'declared with `effect="read"`' in hints["count"]["readOnly"][1]
    assert "not declared as a read" in hints["note"]["readOnly"][1]
    assert "`destructive=False`" in hints["note"]["destructive"][1]
    assert "such as `createOrder`" in hints["call_write"]["openWorld"][1]
    assert hints["call_read"]["openWorld"] == (False, "No tool that it reaches has this hint.")
    assert hints["send_feedback"]["destructive"] == (False, "It only adds a record.")


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x> [a](https://a.example) *b* _c_ `d` ~~e~~ &amp; \\",
        "# Heading",
        "- Item",
        "1. Item",
        "> Quote",
        "---",
        "One\n\n## Two",
    ],
)
def test_a_vendors_text_stays_text(text):
    spec = document({"GET /a`<b>": {"operationId": "op"}})
    page = tools_page(server_of(spec, override={"op": {"title": text}}).catalog, text, "https://a")
    html = MarkdownIt().enable(["table", "strikethrough"]).render(page)

    plain = escape(" ".join(text.split()))
    assert f"<h1>The tools of {plain}</h1>" in html
    assert f"<p>{plain}: <code>GET /a`&lt;b&gt;</code></p>" in html


@pytest.mark.parametrize("name", NAMES)
def test_each_tool_of_a_real_document_has_its_hints_and_reasons(name):
    server = server_of(entry_of(name))
    hints, tools = hints_of(server), server.catalog.visible(ANONYMOUS)
    assert list(hints) == [tool.name for tool in tools]
    for tool in tools:
        published = server.catalog.definition(tool)["annotations"]
        assert len(hints[tool.name]) == 3
        for hint, (value, reason) in hints[tool.name].items():
            assert value is published[f"{hint}Hint"]
            assert re.search(r"[\w`\"]\.$", reason), reason
            assert not (value and "say that it adds" in reason)
