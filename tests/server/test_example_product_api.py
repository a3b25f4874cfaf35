import pytest

from support.client import Client
from support.examples import create_key
from support.sign_in import OAuthApp, bearer, challenge_of

EXAMPLE = "product-api"


def test_it_is_served_at_its_own_path_only(example, client):
    assert example.url == f"{example.origin}/api/v1/mcp"
    assert client.call("getAccount").data["id"] == "acct_north"
    assert Client(f"{example.origin}/mcp", example.headers).post("ping").status_code == 404


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        ("2025-06-18", "2025-06-18"),
        ("2025-03-26", "2025-03-26"),
        ("2024-11-05", "2024-11-05"),
        ("2025-11-25", "2025-06-18"),
        ("1999-01-01", "2025-06-18"),
    ],
)
def test_it_speaks_three_revisions_and_answers_any_other_with_the_newest(stranger, asked, given):
    assert stranger.request("initialize", {"protocolVersion": asked})["protocolVersion"] == given


def test_the_catalogue_and_ping_are_public_and_filtered_once_signed_in(example, folder, stranger):
    reader = Client(example.url, bearer(create_key(folder, "south", "invoices:read")))

    assert stranger.request("ping") == {}
    assert len(stranger.tools()) == 20
    assert set(reader.tools()) == {"listInvoices", "getInvoice"}
    assert reader.call("listInvoices").pagination["total"] == 6


def test_a_call_with_no_credential_gets_a_bare_problem_that_leads_to_sign_in(example, stranger):
    refused = stranger.post("tools/call", {"name": "getAccount"})
    challenge = challenge_of(refused)

    assert refused.status_code == refused.json()["status"] == 401
    assert refused.headers["content-type"] == "application/problem+json"
    assert "jsonrpc" not in refused.json()
    assert challenge["scope"] == "read write"
    assert stranger.http.get(challenge["resource_metadata"]).json()["resource"] == example.url


def test_another_host_gets_308_to_the_canonical_one(example, stranger):
    moved = stranger.post("ping", headers={"Host": "old.acme.example"})

    assert (moved.status_code, moved.headers["location"]) == (308, example.url)


def test_a_list_has_data_and_pagination(client):
    first = client.call("listCustomers")
    second = client.call("listCustomers", pageCursor=first.pagination["nextCursor"])

    assert (len(first.data), first.pagination["hasMore"], first.pagination["total"]) == (
        10,
        True,
        12,
    )
    assert (len(second.data), second.pagination["hasMore"]) == (2, False)


def test_a_retried_write_has_all_four_of_meta(client):
    etag = client.call("getCustomer", id="cus_10002").meta["etag"]
    change = {"id": "cus_10002", "body": {"name": "Basalt"}, "ifMatch": etag}

    first, again = (client.call("updateCustomer", change, idempotencyKey="k") for _ in range(2))

    assert again.data == first.data
    assert (again.meta["idempotencyKey"], again.meta["idempotentReplay"]) == ("k", True)
    assert again.meta["etag"] == first.meta["etag"] != etag
    assert 0 < again.meta["rateLimit"]["remaining"] < again.meta["rateLimit"]["limit"]
    assert client.call("updateCustomer", change).problem["code"] == "precondition_failed"


def test_what_cannot_be_taken_back_requires_user_interaction(client):
    marks = {name: tool.get("_meta", {}) for name, tool in client.tools().items()}
    asking = {name for name in marks if marks[name].get("anthropic/requiresUserInteraction")}

    assert asking == {"deleteCustomer", "deleteInvoice", "sendInvoice", "createPayment"}


def test_oauth_has_dynamic_registration_and_no_client_documents(example, stranger):
    key = example.headers["Authorization"].removeprefix("Bearer ")
    issuer = stranger.http.get(f"{example.origin}/.well-known/oauth-authorization-server").json()

    token = OAuthApp(example.origin).sign_in(key, scope="read", resource=example.url)[
        "access_token"
    ]
    reader = Client(example.url, bearer(token))

    assert issuer["registration_endpoint"] == f"{example.origin}/oauth/register"
    assert not issuer.get("client_id_metadata_document_supported")
    assert reader.call("getAccount").data["id"] == "acct_north"
    assert "createInvoice" not in reader.tools()
