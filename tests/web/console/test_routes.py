"""The answers that the console reads give a caller no more than the tools do."""

import pytest

READER = {"Authorization": "Bearer reader-key"}
WRITER = {"Authorization": "Bearer writer-key"}
CLOSED = [
    "search?query=account",
    "catalog",
    "sizes?name=getAccount",
    "tool?name=getAccount",
    "guide?slug=getting-started",
]


@pytest.fixture
def console(connect):
    def start(server):
        client = connect(server)
        origin = client.url.removesuffix("/mcp")
        return lambda path, headers=None: client.http.get(origin + path, headers=headers)

    return start


def names(response):
    return {tool["name"] for tool in response.json()["tools"]}


def test_a_stranger_learns_only_how_to_connect(console, acme):
    get = console(acme(signs_in=True))
    for path in CLOSED:
        assert get(f"/console/api/{path}").status_code == 401
        assert get(f"/console/api/{path}", WRITER).headers["cache-control"] == "no-store"
    assert get("/console/api/server").json()["signIn"]["required"]
    assert "invoice" not in (get("/").text + get("/console/api/server").text).lower()


def test_a_key_sees_only_what_it_may_call(console, acme):
    get = console(acme(signs_in=True))
    catalog = get("/console/api/catalog", READER)
    assert names(catalog) == {"listInvoices", "getInvoice"}
    assert catalog.json()["guides"] == []
    sizes = get("/console/api/sizes?name=getAccount&name=getInvoice", READER).json()
    assert set(get("/console/api/search?query=get+account+invoice", READER).json()) == names(
        catalog
    )
    assert list(sizes) == ["getInvoice"]
    hidden, missing = (
        get(f"/console/api/tool?name={name}", READER) for name in ("getAccount", "x")
    )
    assert (hidden.status_code, hidden.text) == (404, missing.text)
    assert get("/console/api/guide?slug=getting-started", READER).status_code == 404


def test_a_public_catalogue_opens_neither_the_search_nor_the_guides(console, acme):
    get = console(acme(signs_in=True, auth={"public_catalog": True}, tools={"mode": "search"}))
    assert "search_operations" in names(get("/console/api/catalog"))
    assert "getAccount" not in names(get("/console/api/catalog"))
    assert "getAccount" in names(get("/console/api/catalog", WRITER))
    assert get("/console/api/tool?name=getAccount").status_code == 404
    assert get("/console/api/search?query=account").status_code == 401
    assert get("/console/api/guide?slug=getting-started").status_code == 401


def test_only_the_pages_own_files_are_served(console, acme):
    get = console(acme())
    script = get("/console/app.js")
    assert "default-src 'none'" in get("/").headers["content-security-policy"]
    assert get("/console/app.js", {"If-None-Match": script.headers["etag"]}).status_code == 304
    assert get("/console/..%2Fview.py").status_code == 404


def test_the_console_can_be_turned_off(console, acme):
    get = console(acme(server={"console": False}))
    assert {get(path).status_code for path in ("/", "/console/api/server")} == {404}
