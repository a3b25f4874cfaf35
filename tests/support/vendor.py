"""A vendor's small API with keys of its own, and transom in front of it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from support.client import Client
from support.recorder import Reply
from support.sign_in import OAuthApp, bearer
from transom import Server
from transom.auth import Keys
from transom.store import make_store

ALICE, BOB = "acme_alice-0123456789abcdef", "acme_bob-0123456789abcdef"
SERVICE = "acme_service-0123456789abcdef"
PASSTHROUGH = {"verify": "GET /me", "account": "/id"}
KEY_LOGIN = {"keys": True, "passthrough": PASSTHROUGH, "oauth": {}}


def _operation(name, tag, **more):
    return {"operationId": name, "tags": [tag], "responses": {"200": {"description": "ok"}}, **more}


DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Acme", "version": "1"},
    "paths": {
        "/me": {"get": _operation("whoami", "user")},
        "/notes": {"get": _operation("listNotes", "Notes"), "post": _operation("addNote", "Notes")},
    },
}


class Vendor:
    """A `Recorder`'s reply: it tells whose key came. Take a key out of `accounts` to revoke it."""

    def __init__(self):
        self.accounts = {ALICE: "alice", BOB: "bob", SERVICE: "service"}

    def __call__(self, request):
        key = request.headers.get("authorization", "").removeprefix("Bearer ")
        return Reply({"id": self.accounts[key]}) if key in self.accounts else Reply({}, 401)


@dataclass
class HostedServer:
    server: Server
    base: str
    """Where the app's own paths start."""

    def __post_init__(self):
        self.url = self.base + self.server.settings.server.path
        self.anonymous = Client(self.url)

    def client(self, token):
        return Client(self.url, bearer(token))

    def ping(self, token):
        return self.anonymous.post("ping", headers=bearer(token))

    def status(self, token):
        return self.ping(token).status_code

    def get(self, path, **options):
        return self.anonymous.http.get(self.base + path, **options)

    def app(self, *arguments, **options):
        return OAuthApp(self.base, *arguments, **options)

    def new_key(self, name="carol", scopes=("read", "write"), account=None):
        return self._with_keys(lambda keys: keys.create(name, scopes, account))

    def revoke_key(self, name):
        async def revoke(keys):
            await keys.end(await keys.require(name))

        self._with_keys(revoke)

    def _with_keys(self, act):
        return self.with_store(lambda store: act(Keys(store)))

    def with_store(self, act):
        """Awaits `act(store)` on a connection of its own, as a command would."""

        async def run():
            store = make_store(self.server.store_location)
            await store.open()
            try:
                return await act(store)
            finally:
                await store.close()

        # On a thread, since Playwright may have a loop on this one.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, run()).result()


def call(client, tool):
    """The HTTP response to a call, for tests of its status."""
    return client.post("tools/call", {"name": tool, "arguments": {}})
