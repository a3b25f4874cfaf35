"""The advice beside a failure, which must never lead to a wrong result."""

import asyncio
import random
import re
import string

import pytest

from support.stores import SECRET
from transom import Server
from transom.problems import CATALOGUE
from transom.usage.advice import advice
from transom.usage.secrets import is_made_of_words

on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
UNSAFE = re.compile(r"default|validate|fixed|include|\] scope|page size|ignore_arguments")


def object_of(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def payments_server(store_url, **tools):
    body = object_of(
        amount={"type": "integer"},
        lines={"type": "array", "items": object_of(quantity={"type": "integer"})},
    )
    status = {"name": "status", "in": "query", "schema": {"enum": ["open", "paid"]}}
    content = {"application/json": {"schema": body | {"required": ["amount"]}}}
    operations = {
        "get": {"operationId": "listPayments", "parameters": [status], "responses": {}},
        "post": {"operationId": "pay", "requestBody": {"content": content}, "responses": {}},
    }
    info = {"title": "Payments", "version": "1"}
    server = Server(settings={"server": {"store": store_url, "secret": SECRET}, "tools": tools})
    document = {"openapi": "3.1.0", "info": info, "paths": {"/payments": operations}}
    server.add_openapi(document, upstream="http://127.0.0.1:1")
    return server


def advice_by_cause(server, calls, report):
    async def run():
        async with server.lifespan():
            for name, arguments in calls:
                assert (await server.call(name, arguments))["isError"]
            return server.catalog.tools

    tools = asyncio.run(run())
    return {
        row["cause"]: advice(tools, row["tool"], row["outcome"], row["cause"])
        for row in report("failure")
    }


@on_sqlite
def test_a_wrong_argument_is_explained_and_never_waved_through(store_url, report):
    calls = [
        *(("listPayments", {name: "x"}) for name in ("stauts", "status", "region", "tool_call_id")),
        ("listPayments", {"Zk3x9QmP7vTn2LwB8cYd4HfJ": 1}),
        ("pay", {"amount": 1}),
        ("pay", {"body": {}}),
        ("pay", {"body": {"amount": 1, "lines": [{"quantiy": 1}]}}),
    ]
    said = advice_by_cause(payments_server(store_url), calls, report)
    assert said.pop("/tool_call_id").endswith('add "tool_call_id" to [tools] ignore_arguments.')
    assert said.pop("/*") == ""
    assert {
        cause: text.partition(". ")[0].partition(", with")[0] for cause, text in said.items()
    } == {
        "/stauts": 'There is no "stauts", and the nearest name is "status"',
        "/status": 'Say what "status" takes',
        "/region": 'The tool has no argument "region"',
        "/amount": '"amount" belongs inside body',
        "/body/amount": 'Say what "body.amount" takes',
        "/body/lines/0/quantiy": 'There is no "quantiy", and the nearest name is "quantity"',
    }
    assert not any(map(UNSAFE.search, said.values()))


def test_no_outcome_or_status_has_unsafe_advice():
    tools = payments_server(":memory:").catalog.tools
    causes = ("", "(other)", "/", "/*", "/body/lines/0/*/x", *map(str, range(300, 600)))
    said = {advice(tools, "pay", code, cause) for code in CATALOGUE for cause in causes}
    assert len(said) > 20
    assert [text for text in said if UNSAFE.search(text)] == []
    for name in ("pay", "run_write_script"):
        assert all("may have happened" in advice(tools, name, "outcome_unknown", c) for c in causes)


@on_sqlite
def test_an_unknown_tool_has_its_name_and_the_nearest_one(store_url, report):
    calls = [
        ("call_read", {"operation": name})
        for name in ("listPaymnets", "export", "sk_live_4eC39HqLyjWDarjtT1zdp7dc", "a\nb", "a" * 99)
    ]
    said = advice_by_cause(payments_server(store_url, mode="search"), calls, report)
    assert said.keys() == {"listPaymnets", "export", "(other)"}
    assert "The nearest is listPayments." in said["listPaymnets"]
    assert "or one like it" in said["export"]


def test_a_name_is_told_from_a_generated_secret():
    names = (
        "get_pr ls mcp__shop__listOrders functions.getHTTPSProxy s3_list_v2 getURLById listorders"
    )
    assert all(map(is_made_of_words, [*names.split(), "GET /orders"]))
    chance = random.Random(1)
    for alphabet in (string.ascii_letters + string.digits + "-_", "0123456789abcdef"):
        secrets = ("".join(chance.choices(alphabet, k=32)) for _ in range(2000))
        assert not any(map(is_made_of_words, secrets))
