"""Registering clients, finding them, and checking that a request comes from one."""

import re
import secrets
import time
from base64 import b64decode
from hmac import compare_digest
from urllib.parse import unquote_plus

import msgspec
from msgspec.structs import replace

from transom.auth.credentials import CLIENT_SECRET, digest, mint, stable_id, unverified_claims
from transom.auth.issuer import redirects
from transom.auth.issuer.client import SECRET_METHODS, Client, bad_metadata, described_by
from transom.auth.issuer.documents import Documents
from transom.auth.issuer.fetching import is_document_url
from transom.auth.issuer.forms import Form, OAuthError
from transom.auth.jwts import LEEWAY_SECONDS
from transom.auth.limits import AddressLimits
from transom.auth.records import Record, Records
from transom.auth.refusals import Invalid
from transom.config.auth import OAuthSettings
from transom.model import JsonObject
from transom.store import Store

UNUSED_SECONDS = 7 * 24 * 3600

_JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
_LONGEST_ASSERTION_SECONDS = 3600
_REGISTERED_ID = re.compile(r"[0-9a-f]{32}")


class Clients:
    def __init__(
        self,
        settings: OAuthSettings,
        store: Store,
        limits: AddressLimits,
        issuer_url: str,
        ca_file: str | None,
    ) -> None:
        self.methods = ("none", *SECRET_METHODS, *(("private_key_jwt",) if settings.cimd else ()))
        self._app_schemes = settings.redirect_schemes
        self._limits = limits
        self._audiences = [issuer_url + end for end in ("", "/oauth/token", "/oauth/revoke")]
        self._documents = Documents(settings, ca_file, limits) if settings.cimd else None
        self._granted = Records(store, "oauth.clients", Client)
        self._unused = Records(store, "oauth.unused-clients", Client, capacity=settings.max_pending)
        self._assertions = Records(store, "oauth.assertions", Record)

    async def register(self, body: bytes, address: str) -> JsonObject:
        await self._limits.count("registrations", address)
        try:
            document = msgspec.json.decode(body.decode("utf-8-sig"), type=JsonObject)
        except (ValueError, RecursionError):
            raise bad_metadata("The body must be a JSON object.") from None
        method = document.get("token_endpoint_auth_method") or "client_secret_basic"
        if method not in self.methods:
            raise bad_metadata(f"token_endpoint_auth_method takes {', '.join(self.methods)}.")
        client = described_by(document, secrets.token_hex(16), method, self._app_schemes)
        answer: JsonObject = {
            "client_id": client.id,
            "client_id_issued_at": int(time.time()),
            "redirect_uris": client.redirect_uris,
            "grant_types": client.grant_types,
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
            **({"client_name": client.name} if client.name else {}),
            **({"jwks_uri": client.jwks_uri} if client.jwks_uri else {}),
        }
        if method in SECRET_METHODS:
            secret = mint(CLIENT_SECRET)
            client = replace(client, secret_digest=digest(secret))
            answer |= {"client_secret": secret, "client_secret_expires_at": 0}
        await self._unused.put(client.id, client, UNUSED_SECONDS)
        return answer

    async def keep(self, client: Client) -> None:
        """Someone has approved it, so its registration no longer expires."""
        if not client.host:
            await self._granted.put(client.id, client, None)
            await self._unused.delete(client.id)

    async def find(self, client_id: str, address: str) -> Client | None:
        if _REGISTERED_ID.fullmatch(client_id):
            # In this order, one that is just being moved is found.
            return await self._unused.get(client_id) or await self._granted.get(client_id)
        if self._documents and is_document_url(client_id):
            return await self._documents.client(client_id, address)
        return None

    def may_return_to(self, client: Client, uri: str) -> bool:
        # The allowed schemes may have changed since it registered.
        return redirects.is_among(uri, redirects.usable(client.redirect_uris, self._app_schemes))

    async def authenticate(self, form: Form, authorization: str, address: str) -> Client:
        """The client that sent a request to the token or revocation endpoint."""
        try:
            client_id, secret = _claimed(form, authorization)
            if (client := await self.find(client_id, address)) is None:
                raise Invalid("no such client")
            if client.method in SECRET_METHODS:
                if not compare_digest(digest(secret), client.secret_digest):
                    raise Invalid("wrong client secret")
            elif client.method != "none" or form.get("client_assertion"):
                await self._check_assertion(client, form, address)
        except Invalid as reason:
            await self._limits.count_failure(address, reason)
            detail = "The client is not known, or its credential is wrong."
            raise OAuthError("invalid_client", detail, 401) from None
        return client

    async def _check_assertion(self, client: Client, form: Form, address: str) -> None:
        """RFC 7523, section 3."""
        is_jwt = form.get("client_assertion_type") == _JWT_BEARER
        if not (is_jwt and client.jwks_uri and self._documents):
            raise Invalid("no client assertion that can be checked")
        assertion = form.get("client_assertion")
        claims = await self._documents.verify(client, assertion, self._audiences, address)
        # Its id is remembered until it expires, so it may not last long.
        latest = time.time() + _LONGEST_ASSERTION_SECONDS + LEEWAY_SECONDS
        if claims["sub"] != client.id or int(claims["exp"]) > latest:
            raise Invalid("the client assertion names another client, or lasts over an hour")
        seconds = int(claims["exp"]) + LEEWAY_SECONDS + 1 - time.time()
        used = stable_id("assertion", client.id, claims["jti"])
        if not await self._assertions.add(used, Record(), seconds):
            raise Invalid("the client assertion was used before")


def _claimed(form: Form, authorization: str) -> tuple[str, str]:
    """The client's id and its secret, from wherever they were sent."""
    scheme, _, encoded = authorization.partition(" ")
    if scheme.lower() != "basic":
        claims = unverified_claims(form.get("client_assertion")) or {}
        return form.get("client_id") or str(claims.get("sub")), form.get("client_secret")
    try:
        client_id, _, secret = map(unquote_plus, b64decode(encoded).decode().partition(":"))
    except ValueError:
        raise Invalid("the Basic credential cannot be read") from None
    if form.get("client_id") not in ("", client_id):
        raise Invalid("the request names two clients")
    return client_id, secret
