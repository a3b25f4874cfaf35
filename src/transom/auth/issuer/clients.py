"""Registering clients, finding them, and checking that a request comes from one."""

import re
import secrets
import time
from base64 import b64decode
from hmac import compare_digest
from urllib.parse import unquote_plus

from msgspec.structs import replace

from transom.auth.context import AuthContext
from transom.auth.credentials import (
    CLIENT_SECRET,
    digest,
    json_object,
    random_token,
    stable_id,
    unverified_claims,
)
from transom.auth.errors import InvalidCredential
from transom.auth.issuer import redirects
from transom.auth.issuer.client_metadata import (
    SECRET_METHODS,
    CimdResolver,
    OAuthClient,
    bad_metadata,
    parse_client,
)
from transom.auth.issuer.fetching import is_document_url
from transom.auth.issuer.params import OAuthError, OAuthParams
from transom.auth.jwts import LEEWAY_SECONDS
from transom.model import JsonObject
from transom.store import Store
from transom.store.records import Record, Records

UNUSED_SECONDS = 7 * 24 * 3600

_JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
_LONGEST_ASSERTION_SECONDS = 3600
_REGISTERED_ID = re.compile(r"[0-9a-f]{32}")


class ClientRegistry:
    """The OAuth clients: those that registered, and those with a metadata document."""

    def __init__(self, context: AuthContext, issuer_url: str) -> None:
        settings, store = context.oauth, context.store
        self.methods = ("none", *SECRET_METHODS, *(("private_key_jwt",) if settings.cimd else ()))
        self._app_schemes = settings.redirect_schemes
        self._limits = context.limits
        self._audiences = [issuer_url + end for end in ("", "/oauth/token", "/oauth/revoke")]
        self._cimd = CimdResolver(context) if settings.cimd else None
        self._granted = granted_clients(store)
        self._unused = Records(
            store, "oauth.unused-clients", OAuthClient, capacity=settings.max_pending
        )
        self._assertions = Records(store, "oauth.assertions", Record)

    async def register(self, body: bytes, address: str) -> JsonObject:
        await self._limits.count("registrations", address)
        if (document := json_object(body)) is None:
            raise bad_metadata("The body must be a JSON object.")
        method = document.get("token_endpoint_auth_method") or "client_secret_basic"
        if method not in self.methods:
            raise bad_metadata(f"token_endpoint_auth_method takes {', '.join(self.methods)}.")
        client = parse_client(document, secrets.token_hex(16), method, self._app_schemes)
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
            secret = random_token(CLIENT_SECRET)
            client = replace(client, secret_digest=digest(secret))
            answer |= {"client_secret": secret, "client_secret_expires_at": 0}
        await self._unused.put(client.id, client, UNUSED_SECONDS)
        return answer

    async def keep(self, client: OAuthClient) -> None:
        """Stops a registration from expiring, once someone has approved the client."""
        if not client.host:
            await self._granted.put(client.id, client, None)
            await self._unused.delete(client.id)

    async def find(self, client_id: str, address: str) -> OAuthClient | None:
        if _REGISTERED_ID.fullmatch(client_id):
            # In this order, a client that `keep` is moving just now is still found.
            return await self._unused.get(client_id) or await self._granted.get(client_id)
        if self._cimd and is_document_url(client_id):
            return await self._cimd.client(client_id, address)
        return None

    def allows_redirect(self, client: OAuthClient, uri: str) -> bool:
        # The allowed schemes may have changed since the client registered.
        return redirects.is_registered(
            uri, redirects.usable(client.redirect_uris, self._app_schemes)
        )

    async def authenticate(
        self, form: OAuthParams, authorization: str, address: str
    ) -> OAuthClient:
        """The client that sent a request to the token or revocation endpoint."""
        try:
            client_id, secret = _client_credentials(form, authorization)
            if (client := await self.find(client_id, address)) is None:
                raise InvalidCredential("no such client")
            if client.method in SECRET_METHODS:
                if not compare_digest(digest(secret), client.secret_digest):
                    raise InvalidCredential("wrong client secret")
            elif client.method != "none" or form.get("client_assertion"):
                await self._check_assertion(client, form, address)
        except InvalidCredential as reason:
            await self._limits.count_failure(address, reason)
            detail = "The client is not known, or its credential is wrong."
            raise OAuthError("invalid_client", detail, 401) from None
        return client

    async def _check_assertion(self, client: OAuthClient, form: OAuthParams, address: str) -> None:
        """Verifies a client's signed JWT, which works only once (RFC 7523, section 3)."""
        is_jwt = form.get("client_assertion_type") == _JWT_BEARER
        if not (is_jwt and client.jwks_uri and self._cimd):
            raise InvalidCredential("no client assertion that can be checked")
        assertion = form.get("client_assertion")
        claims = await self._cimd.verify(client, assertion, self._audiences, address)
        # An assertion's id is stored until it expires, so its life is limited.
        latest = time.time() + _LONGEST_ASSERTION_SECONDS + LEEWAY_SECONDS
        if claims["sub"] != client.id or int(claims["exp"]) > latest:
            raise InvalidCredential("the assertion names another client, or lasts over an hour")
        seconds = int(claims["exp"]) + LEEWAY_SECONDS + 1 - time.time()
        used = stable_id("assertion", client.id, claims["jti"])
        if not await self._assertions.add(used, Record(), seconds):
            raise InvalidCredential("the client assertion was used before")


def granted_clients(store: Store) -> Records[OAuthClient]:
    """The registered clients that someone has approved."""
    return Records(store, "oauth.clients", OAuthClient)


def _client_credentials(form: OAuthParams, authorization: str) -> tuple[str, str]:
    """The client's id and its secret, from wherever they were sent."""
    scheme, _, encoded = authorization.partition(" ")
    if scheme.lower() != "basic":
        claims = unverified_claims(form.get("client_assertion")) or {}
        return form.get("client_id") or str(claims.get("sub")), form.get("client_secret")
    try:
        client_id, _, secret = map(unquote_plus, b64decode(encoded).decode().partition(":"))
    except ValueError:
        raise InvalidCredential("the Basic credential cannot be read") from None
    if form.get("client_id") not in ("", client_id):
        raise InvalidCredential("the request names two clients")
    return client_id, secret
