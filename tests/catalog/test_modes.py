import pytest

from support.shop import document, json_body, server_of, shop
from transom import Caller, Server, SetupError
from transom.testing import Client, RpcError

FIVE = ["search_operations", "describe_operation", "call_read", "call_write", "call_destructive"]


def listed(server, caller=None):
    with Client(server) as client:
        return (client.signed_in(caller) if caller else client).tools()


def reads(count, **more):
    return document({f"GET /r{n}": {"operationId": f"read{n}", **more} for n in range(count)})


def test_auto_lists_forty_operations_and_hides_forty_one():
    assert len(listed(server_of(reads(40)))) == 40
    assert list(listed(server_of(reads(41)))) == FIVE


def test_auto_hides_a_few_operations_whose_list_is_over_60_kb():
    fields = {f"field{n}": {"type": "string", "description": "x" * 50} for n in range(100)}
    body = json_body({"type": "object", "properties": fields})

    def writes(count):
        return document({f"POST /w{n}": {"operationId": f"w{n}", **body} for n in range(count)})

    assert server_of(writes(5)).catalog.mode == "direct"
    assert server_of(writes(7)).catalog.mode == "search"


def test_each_of_the_five_tools_has_true_hints():
    tools = listed(server_of(shop(), mode="search"))
    hints = [tools[name]["annotations"] for name in FIVE]
    assert [hint["readOnlyHint"] for hint in hints] == [True, True, True, False, False]
    assert [hint["destructiveHint"] for hint in hints] == [False] * 3 + [True] * 2
    assert [name for name in FIVE if "_meta" in tools[name]] == ["call_destructive"]
    assert tools["call_destructive"]["_meta"] == {"anthropic/requiresUserInteraction": True}


def test_pinned_tools_are_listed_by_tool_name_operation_id_or_route():
    override = {"getOrder": {"name": "order"}}
    pinned = ["getOrder", "listOrders", "POST /orders"]
    server = server_of(shop(), mode="search", pinned=pinned, override=override)
    assert list(listed(server)) == [*FIVE, "order", "listOrders", "createOrder"]


def test_pinning_an_unknown_tool_names_the_nearest():
    with pytest.raises(SetupError, match=r"pinned: .*listOrder\. Did you mean listOrders\?"):
        server_of(shop(), pinned=["listOrder"]).prepare()


def test_a_reader_is_shown_no_way_to_write():
    reader = Caller("ann", scopes=frozenset({"read"}))
    server = server_of(shop(), mode="search", pinned=["createOrder"])
    assert list(listed(server, reader)) == FIVE[:3]
    assert list(listed(server_of(shop(), mode="search", read_only=True))) == FIVE[:3]


def test_the_search_tool_names_only_the_groups_of_its_caller():
    server = server_of(shop(), mode="search")
    clerk = Caller("ann", scopes=frozenset({"orders:write"}))
    with Client(server) as client:
        everyone, one = client.tools(), client.signed_in(clerk).tools()
    assert everyone["search_operations"]["description"].endswith(
        "Groups: customers, orders, warehouses, webhooks."
    )
    assert one["search_operations"]["description"].endswith("Groups: orders.")
    assert list(one) == FIVE


def test_a_thousand_groups_keep_the_list_under_6_kb(connect):
    spec = document({f"GET /r{n}": {"tags": [f"Grüppchen {n}"]} for n in range(1000)})
    assert len(connect(server_of(spec)).post("tools/list").content) <= 6000


def test_python_tools_stay_listed_beside_a_large_api():
    server = server_of(reads(41))

    @server.tool(effect="read")
    def today() -> str:
        """The date."""
        return "Monday"

    assert list(listed(server)) == [*FIVE, "today"]


def test_an_operation_gives_way_to_one_of_transoms_own_names(upstream):
    spec = document({"GET /mine": {"operationId": "call_read"}})
    server = server_of(spec, upstream.url, mode="search")
    with Client(server) as client:
        client.call("call_read", operation="call_read_")
    assert [request.path for request in upstream.requests] == ["/mine"]
    assert "yours is call_read_" in server.warnings[0]


def test_docs_mode_has_no_route_to_an_operation():
    with Client(server_of(shop(), mode="docs")) as client:
        assert list(client.tools()) == ["list_api_groups", "get_api_spec"]
        for name in ("listOrders", *FIVE):
            with pytest.raises(RpcError, match="Unknown tool"):
                client.call(name)


def test_an_unknown_tool_gets_the_nearest_that_the_caller_may_call():
    with Client(server_of(shop())) as client:
        with pytest.raises(RpcError, match="Did you mean deleteOrder"):
            client.call("deleteOrdr")
        with pytest.raises(RpcError) as refusal:
            client.signed_in(Caller("ann", scopes=frozenset({"read"}))).call("deleteOrdr")
    assert "deleteOrder" not in str(refusal.value)


@pytest.mark.parametrize(
    ("tools", "taught", "not_taught"),
    [
        ({"mode": "search"}, ["search_operations", "pageCursor", "idempotencyKey"], []),
        ({"read_only": True}, ["pageCursor"], ["search_operations", "idempotencyKey"]),
        ({"envelope": False}, ["pageCursor"], ["`data`"]),
        ({"mode": "docs"}, ["get_api_spec"], ["search_operations", "idempotencyKey"]),
    ],
)
def test_the_instructions_teach_what_this_server_has(connect, tools, taught, not_taught):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    text = connect(server_of(shop(), **tools)).request("initialize", hello)["instructions"]
    assert [word for word in taught + not_taught if word in text] == taught
    assert len(text) < 1000


def test_a_long_description_does_not_crowd_out_the_instructions():
    spec = shop()
    spec["info"]["description"] = "The shop sells things. " * 500
    text = server_of(spec, mode="search").catalog.instructions
    assert text.startswith("The shop sells things.")
    assert len(text) < 1500


def test_the_authors_instructions_replace_the_default():
    assert Server(instructions="Ask first.").catalog.instructions == "Ask first."
