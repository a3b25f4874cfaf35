"""The vendor's three links, and the texts of `[server.well_known]`."""

import pytest

from support.running import free_port, hosted
from support.sign_in import OAuthApp, browser
from transom import Server, SetupError

PRIVACY, TERMS, SUPPORT = (f"https://acme.example/{name}?a=1&b=2" for name in ("p", "t", "s"))
LINKS = {"privacy_url": PRIVACY, "terms_url": TERMS, "support_url": SUPPORT}
TEXTS = {"openai-apps-challenge": "token-1", "security.txt": "Contact: <é>\r\n\n"}


@pytest.fixture
def site(request):
    """The origin of a server with OAuth, whose `[server]` also has the test's parameter."""
    port = free_port()
    own = {"public_url": f"http://127.0.0.1:{port}", "store": ":memory:"} | request.param
    settings = {"server": own, "auth": {"keys": True, "oauth": {}}}
    with hosted(Server("acme", settings=settings).app, port) as origin:
        yield origin


def public_documents(origin):
    paths = ("oauth-protected-resource/mcp/read-only", "oauth-authorization-server")
    with browser() as http:
        found = [http.get(f"{origin}/.well-known/{path}").json() for path in paths]
        return (*found, http.get(f"{origin}/openapi.json").json()["info"])


@pytest.mark.parametrize("site", [LINKS], indirect=True)
def test_the_links_are_on_the_consent_page_and_in_the_public_documents(site):
    page = OAuthApp(site).authorize().text
    for label, url in {"Privacy": PRIVACY, "Terms": TERMS, "Support": SUPPORT}.items():
        assert f'<a href="{url.replace("&", "&amp;")}" target="_blank">{label}</a>' in page

    resource, issuer, info = public_documents(site)
    assert (resource["resource_policy_uri"], resource["resource_tos_uri"]) == (PRIVACY, TERMS)
    assert (issuer["op_policy_uri"], issuer["op_tos_uri"]) == (PRIVACY, TERMS)
    assert (info["x-privacy-policy"], info["termsOfService"]) == (PRIVACY, TERMS)
    assert info["contact"] == {"url": SUPPORT}


@pytest.mark.parametrize("site", [{}], indirect=True)
def test_a_link_that_is_not_set_leaves_no_trace(site):
    assert "<footer>" not in OAuthApp(site).authorize().text
    names = [name for document in public_documents(site) for name in document]
    assert not [name for name in names if name.endswith(("_uri", "policy", "Service", "contact"))]


@pytest.mark.parametrize("site", [{"well_known": TEXTS}], indirect=True)
def test_a_well_known_text_is_served_exactly_and_to_anyone(site):
    with browser({"Origin": "https://portal.example"}) as http:
        for name, text in TEXTS.items():
            answer = http.get(f"{site}/.well-known/{name}")
            assert (answer.status_code, answer.content) == (200, text.encode())
            assert answer.headers["content-type"] == "text/plain; charset=utf-8"
        for other in ("securityXtxt", "security.txt/more", "OPENAI-APPS-CHALLENGE"):
            assert http.get(f"{site}/.well-known/{other}").status_code == 404


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"/.well-known/a" = "x"', "give only what follows /.well-known/"),
        ('".." = "x"', "give only what follows"),
        ('"{name}" = "x"', "give only what follows"),
        ('"" = "x"', "give only what follows"),
        ('oauth-protected-resource = "x"', "keeps for OAuth's metadata"),
        ('oauth-authorization-server = "x"', "keeps for OAuth's metadata"),
        ('openid-configuration = "x"', "keeps for OAuth's metadata"),
        ('token = " "', "with no text"),
        ("token = 7", "put the value in quotes"),
        ('security.txt = "x"', "put a name that has a dot in quotes"),
    ],
)
def test_a_wrong_entry_stops_the_start(write, line, message):
    path = write("transom.toml", f"[server.well_known]\n{line}")
    with pytest.raises(SetupError, match=f"well_known.*{message}"):
        Server.from_config(path).prepare()
