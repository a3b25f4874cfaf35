import asyncio

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from support.shop import document, server_of, shop
from transom.testing import AsyncClient, Client


@pytest.fixture(scope="module")
def search():
    with Client(server_of(shop(), mode="search")) as client:
        yield lambda query: found(client, query)


def found(client, query):
    return [hit["name"] for hit in client.call("search_operations", query=query).data]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        pytest.param("getOrder", "getOrder", id="a name"),
        pytest.param("delete_customer", "deleteCustomer", id="an identifier"),
        pytest.param("PATCH /orders/{id}", "updateOrder", id="a route"),
        pytest.param("refunding", "refundOrder", id="an inflection"),
        pytest.param("show an order", "getOrder", id="one"),
        pytest.param("show orders", "listOrders", id="many"),
        pytest.param("get rid of an order", "deleteOrder", id="a verb for DELETE"),
        pytest.param("amend an order", "updateOrder", id="a verb for PATCH"),
        pytest.param("how do I place an order?", "createOrder", id="a verb for POST"),
        pytest.param("which customers do we have", "listCustomers", id="a question"),
        pytest.param("register a client", "createCustomer", id="a synonym"),
        pytest.param("money back", "refundOrder", id="a phrase"),
        pytest.param("list wraehouses", "listWarehouses", id="swapped letters"),
        pytest.param("delte custmer", "deleteCustomer", id="missing letters"),
        pytest.param("line items", "getOrderLineitems", id="words run together"),
        pytest.param("ware house", "listWarehouses", id="a word in two"),
        pytest.param("birthday", "updateCustomer", id="a field"),
        pytest.param("mark it as lost", "updateOrder", id="a value"),
        pytest.param('"refund" AND NEAR(order*', "refundOrder", id="search syntax"),
        pytest.param("ＲＥＦＵＮＤ", "refundOrder", id="wide capitals"),
    ],
)
def test_search_understands_how_people_ask(search, query, first):
    assert search(query)[0] == first


def test_words_that_match_nothing_find_nothing(search):
    assert search("zebra xylophone") == []


@given(st.text())
@example("a" * 1_000_000)
@example("order " * 100_000)
@example("\x00 ') OR 1=1 -- ^[ \\")
def test_any_text_is_a_query(search, query):
    hits = search(query)
    assert len(hits) == len(set(hits))


@pytest.mark.parametrize(
    ("query", "first"),
    [("reglement", "a"), ("RÈGLEMENTS", "a"), ("请求发票", "b"), ("ЗАКАЗ", "c"), ("भुगतान", "d")],
)
def test_search_reads_other_languages(query, first):
    summaries = {
        "a": "Lire un règlement",
        "b": "查询发票列表",
        "c": "Найти заказ",
        "d": "भुगतान सूची",
    }
    spec = document({f"GET /{n}": {"operationId": n, "summary": s} for n, s in summaries.items()})
    with Client(server_of(spec, mode="search")) as client:
        assert found(client, query) == [first]


@pytest.mark.parametrize("word", ["sku", "gpu", "menu", "status", "bonus"])
def test_a_noun_in_u_or_us_is_found_in_either_number(word):
    plural = word + ("es" if word.endswith("s") else "s")
    spec = document({"GET /a": {"operationId": f"list{plural.title()}"}, "GET /b": {}})
    with Client(server_of(spec, mode="search")) as client:
        assert found(client, word) == found(client, plural) == [f"list{plural.title()}"]


def test_hindi_words_that_share_letters_are_different_words():
    spec = document(
        {
            "GET /a": {"operationId": "a", "summary": "किताब सूची"},
            "GET /b": {"operationId": "b", "summary": "कुत्ता खोजें"},
        }
    )
    with Client(server_of(spec, mode="search")) as client:
        assert found(client, "किताब") == ["a"]


def test_a_deprecated_operation_comes_after_its_successor():
    spec = document(
        {
            "GET /v1/tax": {"operationId": "tax1", "summary": "Get the tax", "deprecated": True},
            "GET /v2/tax": {"operationId": "tax2", "summary": "Get the tax"},
        }
    )
    with Client(server_of(spec, mode="search")) as client:
        hits = client.call("search_operations", query="tax").data
    assert [hit["summary"] for hit in hits] == ["Get the tax", "Deprecated. Get the tax"]


def test_other_requests_are_answered_while_the_index_is_built():
    spec = document({f"GET /r{n}": {"summary": f"Read shelf {n}"} for n in range(300)})

    async def race():
        async with AsyncClient(server_of(spec)) as client:
            given_up, searching = (
                asyncio.create_task(client.call("search_operations", query="shelf"))
                for _ in range(2)
            )
            for _ in range(20):
                await client.tools()
                await asyncio.sleep(0)
            assert not searching.done()
            given_up.cancel()
            return (await searching).data

    assert len(asyncio.run(race())) == 10
