import pytest
from playwright.sync_api import expect

from support.recorder import Recorder, Reply
from support.running import wait_until
from support.sign_in import query_of
from support.vendor import ALICE

MARKUP = '<img src=x onerror="alert(1)"></bdi><b>Bold'


@pytest.fixture
def other_site():
    """The client's site, which can also misbehave."""
    with Recorder(Reply(b"<p>Done", headers={"Content-Type": "text/html"})) as site:
        yield site


def test_consent_in_chromium(browser, issuer, other_site):
    app = issuer.app(redirect_uri=f"{other_site.url}/callback", client_name=MARKUP)
    url = str(app.authorize().url)
    page, loaded, complaints = browser.new_page(viewport={"width": 320, "height": 640}), [], []
    page.on("request", lambda request: loaded.append(request.url))
    page.on("console", lambda line: "Policy" in line.text and complaints.append(line.text))

    def returned():
        page.wait_for_url(f"{other_site.url}/callback?*")
        return query_of(page.url)

    page.goto(url)
    expect(page.get_by_role("heading", level=1)).to_contain_text(MARKUP)
    assert page.locator("img, b, script").count() == 0
    assert (loaded, complaints) == ([url], [])
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.get_by_role("button", name="Deny").click()
    assert returned() == {"error": "access_denied", "state": app.state, "iss": issuer.base}

    page.goto(url)
    page.get_by_label("create, change and delete").uncheck()
    page.get_by_label("API key").fill("wrong")
    page.get_by_role("button", name="Allow").click()
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    expect(page.get_by_label("API key")).to_be_empty()
    page.get_by_label("API key").fill(ALICE)
    page.keyboard.press("Enter")
    assert app.redeem(returned()["code"]).json()["scope"] == "read"
    assert not any("Referer" in request.headers for request in other_site.requests if request.query)

    # Even with the form's token, and on a port that gets the cookie, another origin is refused.
    page.goto(url)
    fields = {"request": page.locator("[name=request]").input_value(), "key": ALICE}
    fields |= {"decision": "allow", "scope": "read"}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())
    form = f'<form method="post" action="{issuer.base}/oauth/consent">{inputs}<button>Go</button>'
    other_site.reply.body = f'<iframe src="{url}"></iframe>{form}</form>'.encode()
    page.goto(other_site.url)
    wait_until(lambda: page.title() == "" and complaints, "the frame to be refused")
    assert "frame-ancestors" in complaints[0]
    assert page.frames[1].locator("form").count() == 0
    page.get_by_role("button", name="Go").click()
    expect(page.get_by_text("sent from another site")).to_be_visible()
