"""A vendor's API whose logins give short-lived tokens: for a key, a password or an OAuth 2 code."""

import json
import secrets
import threading
import time
from collections import Counter
from urllib.parse import parse_qsl, urlencode

from support.recorder import Reply
from support.sign_in import query_of, secret
from support.vendor import ALICE, BOB, PASSTHROUGH

PASSWORDS = {"alice": "pw of alice 123", "bob": "pw of bob 456"}
KEY_EXCHANGE = {"request": "POST /login", "body": {"key": "{key}"}, "token": "/access_token"}
PASSWORD_EXCHANGE = KEY_EXCHANGE | {"body": {"email": "{user}", "password": "{password}"}}
REFRESH = {
    "request": "POST /refresh",
    "body": {"refresh_token": "{refresh_token}"},
    "token": "/refresh_token",
}
OAUTH2 = PASSTHROUGH | {
    "client_id": "transom",
    "client_secret": "oauth2-client-secret-0123456789",
    "authorization_url": "/authorize",
    "token_url": "/token",
}


def exchange_login(exchange, **more):
    """`[auth]` for a consent page whose key or password goes to `exchange`."""
    return {"passthrough": PASSTHROUGH | {"exchange": exchange | more}, "oauth": {}}


def oauth2_login(**more):
    return {"oauth": {"oauth2": OAUTH2 | more}}


class LoginVendor:
    """A `Recorder`'s reply. Only its tokens open the API, and each refresh token works once."""

    def __init__(self, name="acme"):
        self.name = name
        self.keys = {ALICE: "alice", BOB: "bob"}
        self.passwords = {user: secret(password) for user, password in PASSWORDS.items()}
        self.workspaces = {"alice": ["north", "south", "west"], "bob": ["north"]}
        self.seconds = 600
        self.extra = {}
        """More members of each answer that has a token."""
        self.failure = None
        """A `Reply` that every request for a token gets."""
        self.issued = Counter()
        """How many tokens each of `login`, `code` and `refresh` has bought."""
        self.tokens, self.refresh_tokens, self._codes = {}, {}, {}
        self._lock = threading.Lock()

    def approve(self, location, user="alice"):
        """What the login page does for an authorization URL. Returns the callback's URL."""
        asked, code = query_of(location), secret(secrets.token_hex(16))
        self._codes[code] = user
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def __call__(self, request):
        if request.path in ("/login", "/refresh", "/token"):
            with self._lock:
                return self.failure or self._issue(request)
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        user, ends = self.tokens.get(token, (None, 0))
        if time.time() >= ends:
            return Reply({"message": "The token has expired."}, 401)
        if request.path == "/workspaces":
            return Reply([{"id": each, "name": each.title()} for each in self.workspaces[user]])
        return Reply({"id": user, "at": self.name})

    def _issue(self, request):
        is_json = "json" in request.headers.get("content-type", "")
        sent = json.loads(request.body) if is_json else dict(parse_qsl(request.body.decode()))
        if "refresh_token" in sent:
            way, user = "refresh", self.refresh_tokens.pop(sent["refresh_token"], None)
        elif "code" in sent:
            way, user = "code", self._codes.pop(sent["code"], None)
        elif "key" in sent:
            way, user = "login", self.keys.get(sent["key"])
        else:
            is_right = self.passwords.get(sent.get("email"), False) == sent.get("password")
            way, user = "login", sent["email"] if is_right else None
        if user is None:
            return Reply({"error": "invalid_grant"}, 400 if request.path == "/token" else 401)
        self.issued[way] += 1
        access, refresh = (secret(secrets.token_hex(16)) for _ in range(2))
        self.tokens[access] = user, time.time() + self.seconds
        self.refresh_tokens[refresh] = user
        answer = {"access_token": access, "refresh_token": refresh, "expires_in": self.seconds}
        return Reply(answer | self.extra)
