"""The two sides of a sign-in, played over plain HTTP: an OAuth client, and a person's browser."""

import re
import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256
from html import unescape
from urllib.parse import parse_qsl, urlsplit

from support.client import Client

CALLBACK = "http://127.0.0.1:7777/callback"
"""Nothing listens there, and nothing goes there: the tests read the redirect."""

SECRETS = set()
"""What must be in no store and no log."""


def secret(text):
    SECRETS.add(text)
    return text


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def browser(headers=None):
    return Client("", headers).http


def query_of(response_or_url):
    url = response_or_url
    if not isinstance(url, str):
        assert url.status_code == 303, url.text
        url = url.headers["location"]
    return dict(parse_qsl(urlsplit(url).query))


def challenge_of(response):
    return dict(re.findall(r'(\w+)="([^"]*)"', response.headers["www-authenticate"]))


def way_back(page):
    found = re.search(r'<a [^>]*href="([^"]*)"', page.text)
    return found and unescape(found[1])


def link_to(page, text):
    return unescape(re.search(rf'<a [^>]*href="([^"]*)"[^>]*>{text}', page.text)[1])


def form_token(page):
    return secret(re.search(r'name="request" value="([^"]+)"', page.text)[1])


def followed(http, answer):
    """Follows redirects among the server's own pages, as a browser does after a form."""
    while answer.status_code == 303 and answer.headers["location"].startswith("/"):
        answer = http.get(answer.url.join(answer.headers["location"]))
    return answer


def answer_consent(http, page, key=None, headers=None, **changes):
    """Sends the page's form as it stands, with `changes`."""
    assert "<form" in page.text, page.text
    form = {
        "request": form_token(page),
        "scope": re.findall(r'name="scope" value="([^"]+)" checked', page.text),
        "decision": "allow",
        "key": key,
    }
    return followed(http, http.post(page.url.join("consent"), data=form | changes, headers=headers))


def approve(url, key):
    """What a person does with an authorization URL. Returns where the browser is sent."""
    with browser() as http:
        answer = answer_consent(http, http.get(url), key)
    assert answer.status_code == 303, answer.text
    return answer.headers["location"]


class OAuthApp:
    """A client of the issuer at `base`. It registers, unless it is given a `client_id`."""

    def __init__(self, base, client_id=None, redirect_uri=CALLBACK, **metadata):
        self.base, self.redirect_uri = base, redirect_uri
        self.http = browser()
        self.verifier = secret(secrets.token_urlsafe(32))
        self.state = secret(secrets.token_urlsafe(12) + " &=é")
        self.registration = {"client_id": client_id}
        if client_id is None:
            usual = {"client_name": "Test app", "token_endpoint_auth_method": "none"}
            body = usual | {"redirect_uris": [redirect_uri]} | metadata
            answer = self.http.post(f"{base}/oauth/register", json=_given(body))
            assert answer.status_code == 201, answer.text
            self.registration = answer.json()
        self.id = self.registration["client_id"]

    def parameters(self, **changes):
        challenge = urlsafe_b64encode(sha256(self.verifier.encode()).digest()).decode()
        usual = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": self.redirect_uri,
            "state": self.state,
            "code_challenge": challenge.rstrip("="),
            "code_challenge_method": "S256",
            # A real client's challenge differs each time. The same query again would mean Back.
            "nonce": secrets.token_hex(8),
        }
        return _given(usual | changes)

    def authorize(self, **changes):
        return self.http.get(f"{self.base}/oauth/authorize", params=self.parameters(**changes))

    def consent(self, key=None, **changes):
        return answer_consent(self.http, self.authorize(), key, **changes)

    def code(self, key, **changes):
        return query_of(answer_consent(self.http, self.authorize(**changes), key))["code"]

    def post(self, endpoint, auth=None, **form):
        own = {"client_id": self.id, "client_secret": self.registration.get("client_secret")}
        return self.http.post(f"{self.base}/oauth/{endpoint}", data=_given(own | form), auth=auth)

    def redeem(self, code, **changes):
        form = {"code": code, "redirect_uri": self.redirect_uri, "code_verifier": self.verifier}
        return self.post("token", grant_type="authorization_code", **form | changes)

    def refresh(self, tokens, **changes):
        form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
        return self.post("token", **form | changes)

    def sign_in(self, key, **changes):
        answer = self.redeem(self.code(key, **changes))
        assert answer.status_code == 200, answer.text
        return answer.json()


class Connections:
    """A customer's browser at the page of connected apps."""

    def __init__(self, base):
        self.url, self.http = f"{base}/connections", browser()

    def open(self):
        return self.http.get(self.url)

    def fields(self):
        """The hidden fields of the page's forms."""
        hidden = r'name="(form_token|request|account)" value="([^"]+)"'
        return dict(re.findall(hidden, self.open().text))

    def button(self, client_id):
        """What confirming an app's Disconnect would send, as the page stands now."""
        for app in re.findall(r'name="disconnect" value="([^"]*)"', self.open().text):
            question = self.http.get(self.url, params={"disconnect": app}).text
            hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', question)
            fields = {name: unescape(value) for name, value in hidden}
            if fields.get("client") == client_id:
                return fields | {"action": "disconnect"}
        return self.fields() | {"action": "disconnect", "client": client_id}

    def post(self, headers=None, **form):
        answer = self.http.post(self.url, data=form, headers=headers)
        return followed(self.http, answer)

    def sign_in(self, key=None, **fields):
        return self.post(**self.fields(), key=key, **fields)

    def disconnect(self, client_id, **changes):
        return self.post(**self.button(client_id) | changes)

    @staticmethod
    def apps(page):
        return [unescape(name) for name in re.findall(r"<h2[^>]*><bdi>(.*?)</bdi>", page.text)]


def error_of(response):
    return response.status_code, response.json().get("error")


def _given(values):
    return {name: value for name, value in values.items() if value is not None}
