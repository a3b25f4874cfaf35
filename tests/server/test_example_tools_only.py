import json

import pytest

from support.client import Client
from support.sdks import official_client
from support.sign_in import OAuthApp, bearer
from transom.demo import KEYS

EXAMPLE = "tools-only"


def test_a_bearer_key_or_an_oauth_token_signs_in_to_its_own_account(example, client, stranger):
    token = OAuthApp(example.origin).sign_in(KEYS[1])["access_token"]

    assert client.call("getAccount").structured["id"] == "acct_north"
    assert Client(example.url, bearer(token)).call("getAccount").structured["id"] == "acct_south"
    assert stranger.post("tools/list").status_code == 401
    assert stranger.post("tools/list", headers=bearer("acme_wrong")).status_code == 401


@pytest.mark.parametrize("revision", ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"])
def test_initialize_echoes_the_revision_and_gives_instructions(client, revision):
    result = client.request("initialize", {"protocolVersion": revision})

    assert result["protocolVersion"] == revision
    assert result["instructions"].startswith("Acme Billing: customers, invoices and payments.")


def test_it_has_tools_only_and_in_one_page(client):
    listing = client.request("tools/list")

    assert list(
        client.request("initialize", {"protocolVersion": "2025-06-18"})["capabilities"]
    ) == ["tools"]
    assert len(listing["tools"]) == 20
    assert "nextCursor" not in listing
    for method in ("resources/list", "prompts/list"):
        assert client.post(method).json()["error"]["code"] == -32601


def test_a_batch_is_answered_in_order(client):
    batch = [
        {"jsonrpc": "2.0", "id": "b", "method": "tools/call", "params": {"name": "getAccount"}},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": "a", "method": "ping"},
    ]

    first, second = client.http.post(client.url, json=batch).json()

    assert (first["id"], first["result"]["structuredContent"]["id"]) == ("b", "acct_north")
    assert (second["id"], second["result"]) == ("a", {})


def test_a_notification_gets_202_and_get_and_delete_get_405(client):
    notified = client.http.post(
        client.url, json={"jsonrpc": "2.0", "method": "notifications/initialized"}
    )

    assert (notified.status_code, notified.content) == (202, b"")
    for method in ("GET", "DELETE"):
        refused = client.http.request(method, client.url)
        assert (refused.status_code, refused.json()["error"]["code"]) == (405, -32000)


def test_an_answer_is_bare_comes_twice_and_has_a_top_level_schema(example, client):
    direct = client.http.get(f"{example.api}/customers/cus_10001").json()

    result = client.call("getCustomer", id="cus_10001").result
    schema = client.tools()["getCustomer"]["outputSchema"]

    assert result["structuredContent"] == json.loads(result["content"][0]["text"]) == direct
    assert schema["type"] == "object"
    assert list(schema["properties"]) == list(direct)


def test_an_official_client_takes_a_bare_list_and_is_told_of_its_next_page(example):
    with official_client("typescript-1.32.1", example.url, example.headers) as client:
        client.tools()  # From now on it holds each answer to its outputSchema.
        result = client.call("listCustomers").result

    assert len(result["structuredContent"]["result"]) == 10
    assert result["_meta"]["pagination"]["nextCursor"] in result["content"][1]["text"]
