"""With no sign-in, a plan's page opens on the server's own machine alone."""

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from support.plan_pages import Visitor, ask_to_delete, form_of, status_of

WAITING = "Waiting for your approval"


@pytest.mark.parametrize("auth", [{}, {"anonymous": True}])
@pytest.mark.parametrize(
    "headers", [{"X-Forwarded-For": "203.0.113.9"}, {"Host": "mcp.acme.test"}, {"Via": "1.1 edge"}]
)
def test_a_request_from_elsewhere_neither_sees_nor_approves(deploy, auth, headers):
    visitor = Visitor(ask_to_delete(deploy(auth=auth).anonymous))
    form = form_of(visitor.open()) | {"action": "approve"}
    headers = headers | {"Cookie": f"transom-form={visitor.http.cookies['transom-form']}"}
    for page in (visitor.http.get(visitor.url, headers=headers), visitor.send(form, headers)):
        assert page.status_code == 403
        assert "Ticket 3" not in page.text
    assert status_of(visitor.open()) == WAITING


def test_a_forged_form_is_refused(client):
    visitor = Visitor(ask_to_delete(client))
    form = form_of(visitor.open()) | {"action": "approve"}
    anothers = form_of(Visitor(visitor.url).open())
    refusals = [
        visitor.send({"action": "approve"}),
        visitor.send(form | anothers),
        Visitor(visitor.url).send(form),
        visitor.send(form, {"Origin": "https://other.example"}),
        visitor.send(form, {"Origin": "http://127.0.0.1:1"}),
        visitor.send(form, {"Origin": "null"}),
    ]
    assert [page.status_code for page in refusals] == [403] * 6
    assert status_of(visitor.open(**form)) == WAITING
    assert status_of(visitor.send(form)) == "Approved"


def test_the_page_has_no_script_and_is_neither_framed_nor_cached(client):
    headers = Visitor(ask_to_delete(client)).open().headers
    assert (headers["x-frame-options"], headers["cache-control"]) == ("DENY", "no-store")
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]


@pytest.mark.parametrize("plan_id", ["0" * 24, "x" * 500, "%00", "%E5%8C%97", "%22%3E%3Cb%3E"])
def test_an_unknown_plan_gets_a_page(deploy, plan_id):
    page = deploy().get(f"/plans/{plan_id}")
    assert (page.status_code, "Nothing to review" in page.text) == (404, True)


def test_an_accounts_plan_does_not_open_on_a_server_with_no_sign_in_that_shares_its_store(deploy):
    site = deploy(auth={"keys": True})
    url = ask_to_delete(site.client(site.new_key()))
    assert Visitor(url.replace(site.base, deploy().base)).open().status_code == 404


def test_the_page_works_under_a_prefix_with_an_https_address_and_no_console(deploy, desk):
    site = deploy(
        prefix="/agents",
        host=lambda server: Starlette(
            routes=[Mount("/agents", server.app)], lifespan=server.lifespan
        ),
        auth={"anonymous": True},
        server={"public_url": "https://mcp.acme.test/tools", "console": False},
    )
    url = ask_to_delete(site.anonymous)
    assert url.startswith(f"{site.base}/plans/")
    assert status_of(Visitor(url).press("approve")) == "Approved"
    assert site.anonymous.call("deleteTicket", id=3).structured
    assert 3 not in desk.tickets
