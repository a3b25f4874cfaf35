"""Who is offered a skill, and at which address."""

import time

import pytest

from skills.samples import MAIN, names_at, post, skill
from support.issuers import MockIssuer
from support.sign_in import bearer, challenge_of
from transom import Caller

SKILLS = {
    **skill("Call `listInvoices`, then `createPayment`."),
    **skill("Call `listInvoices`.", name="aging"),
    **skill("Call `getCustomer`.", name="contacts"),
    **skill("Be brief.", name="tone"),
}
ALL = ["aging", "contacts", "refunds", "tone"]
READS = [
    ("skills/get", MAIN),
    ("resources/read", MAIN),
    ("resources/directory/read", "skill://refunds"),
]


@pytest.fixture
def signed_in(server_with, connect):
    """A client of a server whose callers have the scopes that their header `Scopes` names."""

    def start(**tables):
        server = server_with(SKILLS, **tables)

        @server.authenticator
        def by_header(headers):
            return Caller("carol", scopes=headers["scopes"]) if "scopes" in headers else None

        return connect(server)

    return start


@pytest.mark.parametrize("mode", ["direct", "search"])
def test_an_address_offers_only_the_skills_whose_tools_it_serves(server_with, connect, mode):
    toolsets = {"money": {"include": ["tag:invoices", "tag:payments"]}, "help": {"mode": "docs"}}
    client = connect(server_with(SKILLS, tools={"mode": mode}, toolsets=toolsets))

    for address, names in {
        "": ALL,
        "/read-only": ["aging", "contacts", "tone"],
        "/money": ["aging", "refunds", "tone"],
        "/money/read-only": ["aging", "tone"],
        "/help": ["tone"],
    }.items():
        resources = post(client, "resources/list", address).json()["result"]["resources"]
        assert names_at(client, address) == [each["name"] for each in resources] == names


@pytest.mark.parametrize(("method", "uri"), READS)
def test_a_skill_that_is_not_offered_cannot_be_read_and_says_why(signed_in, method, uri):
    client = signed_in()

    client.http.headers["Scopes"] = "read write"
    assert "result" in post(client, method, uri=uri).json()
    at_address = post(client, method, "/read-only", uri=uri).json()["error"]
    client.http.headers["Scopes"] = "read"
    for_caller = post(client, method, uri=uri).json()["error"]

    assert at_address["code"] == for_caller["code"] == -32602
    assert "uses createPayment, which this address does not serve" in at_address["message"]
    assert "uses createPayment, which this credential may not call" in for_caller["message"]


def test_a_skill_that_names_a_dispatch_tool_is_offered_only_where_that_is_listed(
    server_with, connect
):
    files = skill("Use `call_write`.") | skill("Use `search_operations`.", name="find")
    client = connect(server_with(files, toolsets={"big": {"mode": "search"}}))

    assert names_at(client) == []
    assert names_at(client, "/big") == ["find", "refunds"]
    assert names_at(client, "/big/read-only") == ["find"]


@pytest.mark.parametrize(
    ("scopes", "names"),
    [
        ("write", ALL),
        ("read", ["aging", "contacts", "tone"]),
        ("read payments:write", ALL),
        ("invoices:read", []),
    ],
)
def test_a_caller_is_offered_the_skills_that_their_scopes_allow(signed_in, scopes, names):
    client = signed_in()
    client.http.headers["Scopes"] = scopes

    assert names_at(client) == names
    assert post(client, "skills/list").json()["result"]["cacheScope"] == "private"


@pytest.mark.parametrize(("is_public", "status"), [(False, 401), (True, 200)])
def test_a_stranger_gets_at_most_the_list(server_with, connect, is_public, status):
    client = connect(server_with(SKILLS, auth={"keys": True, "public_catalog": is_public}))

    assert post(client, "skills/list").status_code == status
    assert [post(client, method, uri=uri).status_code for method, uri in READS] == [401] * 3


@pytest.mark.parametrize(("method", "uri"), READS)
def test_a_token_without_the_scope_is_asked_to_get_it(server_with, connect, method, uri):
    with MockIssuer() as issuer:
        claims = {"iss": issuer.url, "aud": "acme", "sub": "carol", "exp": time.time() + 600}
        token = issuer.signers[0].sign(claims | {"scope": "invoices:read"})
        auth = {"issuer": {"url": issuer.url, "audience": "acme"}}
        server = server_with(SKILLS, auth=auth, server={"public_url": "https://mcp.acme.example"})

        response = post(connect(server, bearer(token)), method, uri=uri)

    assert response.status_code == 403
    assert "read" in challenge_of(response)["scope"].split()


@pytest.mark.parametrize(("method", "uri"), [*READS, ("skills/list", None)])
def test_each_method_counts_against_the_rate_limit(signed_in, method, uri):
    client = signed_in(limits={"rate": "2/hour"})
    client.http.headers["Scopes"] = "write"

    replies = [post(client, method, uri=uri).json() for _ in range(3)]

    assert ["result" in reply for reply in replies] == [True, True, False]
    assert replies[2]["error"]["data"]["code"] == "rate_limited"
