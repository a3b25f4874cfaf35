"""What `tools/list` says of each tool: its title, the API that it calls, and how far it reaches."""

import json

import pytest

from support.operations import server_for
from support.shop import NOWHERE, document, json_body, server_of, shop
from transom import Server
from transom.model import ANONYMOUS, json_size

FREE_FORM = ("call_read", "call_write", "call_destructive", "run_script", "run_write_script")
CUT_AT = 2048


def listed(server, address=""):
    tools = json.loads(server.catalog.at(address).listing(ANONYMOUS))
    return {tool["name"]: tool for tool in tools}


def open_tools(server, address=""):
    tools = listed(server, address).items()
    return {name for name, tool in tools if tool["annotations"]["openWorldHint"]}


def with_every_builtin(spec, write):
    spec["paths"]["/orders"]["get"]["responses"]["202"] = {"description": "Later."}
    return server_for(
        spec,
        NOWHERE,
        tools={"mode": "search", "scripts": True},
        docs={"guides": write("guides/start.md", "# Start").parent, "api": True},
        files={"links": True},
        usage={"feedback": True},
    )


def test_each_built_in_tool_has_a_title_that_was_written_for_it(write):
    tools = listed(with_every_builtin(shop(), write))
    assert len({tool["title"] for tool in tools.values()}) == len(tools) >= 15
    for name, tool in tools.items():
        assert tool["annotations"]["title"] == tool["title"]
        assert name == "send_feedback" or tool["title"].lower() != name.replace("_", " ")


@pytest.mark.parametrize(
    ("operation", "title"),
    [
        ({"operationId": "a", "summary": "List the pets."}, "List the pets"),
        ({"operationId": "listPets", "summary": "Too long. " * 9}, "List pets"),
        ({"operationId": "listDNSRecords_v2"}, "List DNS records v2"),
        ({"operationId": "GetOAuthIDs"}, "Get OAuth IDs"),
        ({"operationId": "stock.items.list"}, "Stock items list"),
        ({}, "Get pets id"),
    ],
)
def test_an_operation_is_titled_by_its_summary_or_else_its_name(operation, title):
    [tool] = listed(server_of(document({"GET /pets/{id}": operation}))).values()
    assert (tool["title"], tool["annotations"]["title"]) == (title, title)


def test_functions_defined_tools_and_renamed_tools_have_titles():
    server = server_of(
        shop(),
        define={"open_orders": {"operation": "listOrders"}},
        override={"getOrder": {"name": "read_order"}, "listCustomers": {"title": " "}},
    )

    @server.tool
    def call_read() -> int:
        return 0

    titles = {name: tool["annotations"]["title"] for name, tool in listed(server).items()}
    assert titles["open_orders"] == "Open orders"
    assert titles["read_order"] == "Read order"
    assert titles["listCustomers"] == "List customers"
    assert titles["call_read"] == "Call read"


def test_added_titles_do_not_tip_a_server_into_search_mode():
    def server(padding):
        names = [f"list_the_things_of_kind_{number}" for number in range(35)]
        spec = document({f"GET /{name}": {"operationId": name} for name in names})
        return server_of(spec, override={"*": {"description": "x" * padding}})

    untitled = list(listed(server(1)).values())
    for tool in untitled:
        del tool["title"], tool["annotations"]["title"]
    most = (60_000 - json_size(untitled)) // 35 + 1

    assert len(server(most).catalog.listing(ANONYMOUS)) > 62_000
    assert (server(most).catalog.mode, server(most + 1).catalog.mode) == ("direct", "search")


def test_a_free_form_tool_names_each_api_of_its_address():
    billing = document({"GET /bills": {"operationId": "listBills"}})
    billing["info"]["title"] = "Billing API"
    billing["externalDocs"] = {"url": "https://docs.acme.example/billing"}
    toolsets = {"bills": {"include": ["listBills"]}}
    server = server_for(
        shop(), NOWHERE, tools={"mode": "search", "scripts": True}, toolsets=toolsets
    )
    server.add_openapi(billing, upstream=NOWHERE)

    named = "the Billing API (https://docs.acme.example/billing)."
    for name in FREE_FORM:
        assert listed(server)[name]["description"].endswith(f"It calls the Shop API and {named}")
    for name in ("call_read", "run_script"):
        assert listed(server, "bills")[name]["description"].endswith(f"It calls {named}")


@pytest.mark.parametrize(
    "url", ["/docs", "https://me:secret@acme.example", "https://a.example/ b", 7]
)
def test_a_documentation_link_that_is_not_a_plain_url_is_left_out(url):
    server = server_of(shop() | {"externalDocs": {"url": url}}, mode="search")
    assert listed(server)["call_read"]["description"].endswith("It calls the Shop API.")


def test_with_no_document_a_script_tool_names_the_server():
    server = Server("Ledger", settings={"tools": {"scripts": True}})

    @server.tool(effect="read")
    def balance() -> int:
        return 0

    assert listed(server)["run_script"]["description"].endswith("It calls the Ledger API.")


def test_no_text_of_transoms_own_is_long_enough_to_be_cut(write):
    spec = shop() | {"externalDocs": {"url": f"https://docs.acme.example/{'d' * 190}"}}
    spec["info"] |= {"title": "Long " * 60, "description": "word " * 900}
    groups = {f"GET /{n}": {"tags": [f"the group numbered {n}"]} for n in range(200)}
    spec["paths"] |= document(groups)["paths"]
    server = with_every_builtin(spec, write)
    for number in range(5):
        other = document({f"GET /other{number}": {}}) | {"externalDocs": spec["externalDocs"]}
        other["info"]["title"] = f"Other {number}"
        server.add_openapi(other, upstream=NOWHERE)

    tools = listed(server)
    assert max(len(tool["description"]) for tool in tools.values()) <= CUT_AT
    assert "the Other 4 API" in tools["run_script"]["description"]
    assert len(server.catalog.instructions) <= CUT_AT


@pytest.mark.parametrize("text", ["Replaces a file.", "Replaces a file. " * 130, "😀" * 1000])
def test_a_long_description_does_not_push_out_the_notes(text):
    huge = {"type": "array", "items": {"enum": [f"value {n}" for n in range(3000)]}}
    spec = document({"PUT /files/{id}": {"operationId": "put", **json_body(huge)}})
    description = listed(server_of(spec, override={"put": {"description": text}}))["put"][
        "description"
    ]

    shown = description.encode("utf-16-le")[: 2 * CUT_AT].decode("utf-16-le", "ignore")
    assert "may be erased" in shown
    assert "describe_operation opens any part" in shown
    assert text in description
    assert description.startswith(text) == (len(text) < 100)


def test_a_vendors_text_that_would_be_cut_is_a_warning():
    server = server_for(
        shop(),
        NOWHERE,
        server={"instructions": "x" * CUT_AT},
        tools={"override": {"getOrder": {"description": "x" * (CUT_AT + 1)}}},
        toolsets={"short": {}, "long": {"instructions": "x" * (CUT_AT + 1)}},
    )
    assert [warning.partition(" is over 2,048")[0] for warning in server.warnings] == [
        "[toolsets.long] instructions"
    ]
    catalog = server.catalog
    assert [name for name, tool in catalog.tools.items() if catalog.warnings_of(tool)] == [
        "getOrder"
    ]


def test_open_world_is_set_by_pattern_and_by_name():
    override = {"*": {"open_world": False}, "createWebhook": {"open_world": True}}
    server = server_of(shop(), override=override, define={"mine": {"operation": "listOrders"}})
    assert open_tools(server) == {"createWebhook"}


@pytest.mark.parametrize(
    ("opened", "expected"),
    [
        (None, set()),
        ("getOrder", {"call_read", "run_script", "run_write_script"}),
        ("createOrder", {"call_write", "run_write_script"}),
        ("deleteOrder", {"call_destructive", "run_write_script"}),
        ("act", {"call_write", "call_destructive", "run_write_script"}),
        ("export", {"call_read", "run_script", "run_write_script", "wait_for_result"}),
    ],
)
def test_a_tool_that_runs_others_is_open_if_one_of_them_is(opened, expected):
    action = {"type": "object", "properties": {"action": {"enum": ["archive", "delete"]}}}
    more = {
        "POST /orders/actions": {"operationId": "act", **json_body(action)},
        "GET /export": {"operationId": "export", "responses": {"202": {"description": "Later."}}},
    }
    spec = shop()
    spec["paths"] |= document(more)["paths"]
    override = {"*": {"open_world": False}} | ({opened: {"open_world": True}} if opened else {})
    tools = {"mode": "search", "scripts": True, "override": override}
    server = server_for(spec, NOWHERE, tools=tools, toolsets={"some": {"include": ["*Customer*"]}})

    previews = {"preview_script"} if "run_write_script" in expected else set()
    assert open_tools(server) == expected | previews
    assert open_tools(server, "some") == set()
