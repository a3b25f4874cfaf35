"""A payments API behind the console, with a relay on a real socket that can lose answers."""

import re
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from transom import Caller, Server

_AMOUNT = {"amount": {"type": "number"}, "note": {"type": "string"}}
_RECEIPT = {"receipt": {"type": "string", "format": "binary"}}
_WRITE = re.compile(rb'idempotencyKey|"plan":')


def _post(name, media_type, fields):
    content = {media_type: {"schema": {"type": "object", "properties": fields}}}
    return {"post": {"operationId": name, "requestBody": {"content": content}}}


def payments_server(url, store=":memory:", revoked=(), **tables):
    """A key such as `ann-1` is of the account `ann`. With no hyphen, its account is not known."""
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Payments", "version": "1"},
        "paths": {
            "/payments": _post("pay", "application/json", _AMOUNT),
            "/expenses": _post("payExpense", "multipart/form-data", _AMOUNT | _RECEIPT),
            "/search": _post("searchPayments", "application/json", _AMOUNT),
            "/balance": {"get": {"operationId": "getBalance"}},
        },
    }
    settings = {
        "server": {"store": store, "secret": "s" * 40},
        "tools": {"scripts": True},
        "files": {"links": True},
        "limits": {"rate": "100000/minute"},
    }
    server = Server(settings=settings | tables)
    server.add_openapi(document, upstream=url)

    @server.authenticator
    async def by_key(headers):
        key = headers.get("authorization", "").removeprefix("Bearer ")
        return Caller(key, key.rpartition("-")[0] or None) if key and key not in revoked else None

    return server


def paying(*amounts):
    """A script that pays each amount, which is a Python expression."""
    return "".join(f'await call("pay", {{"body": {{"amount": {each}}}}})\n' for each in amounts)


def paid(upstream):
    return [request.json["amount"] for request in upstream.requests if request.path == "/payments"]


@contextmanager
def lossy_relay(url):
    """While `drops` is above 0, the relay hangs up as the answer to a write comes back."""

    class Relay(BaseRequestHandler):
        def handle(self):
            self.is_write = False
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as server:
                threading.Thread(target=self.forward, args=[server], daemon=True).start()
                with suppress(OSError):
                    while data := server.recv(65536):
                        if self.is_write and relay.drops:
                            relay.drops -= 1
                            break
                        self.is_write = False
                        self.request.sendall(data)

        def forward(self, server):
            with suppress(OSError):
                while data := self.request.recv(65536):
                    self.is_write |= bool(_WRITE.search(data))
                    server.sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads, relay.drops = True, 0
        relay.origin = f"http://127.0.0.1:{relay.server_address[1]}"
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        yield relay
        relay.shutdown()
