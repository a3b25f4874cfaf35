"""Codes, access tokens and refresh tokens. The store has their digests only."""

import logging
import re
import time
from collections.abc import Sequence
from dataclasses import replace as changed
from functools import partial
from hmac import compare_digest

from msgspec.structs import replace

from transom.auth.cache import Cache
from transom.auth.credentials import (
    ACCESS_TOKEN,
    CODE,
    REFRESH_TOKEN,
    digest,
    mint,
    pkce_challenge,
    stable_id,
)
from transom.auth.issuer import redirects
from transom.auth.issuer.client import Client
from transom.auth.issuer.forms import Form, OAuthError
from transom.auth.issuer.grants import IDLE_SECONDS, Grant, Grants
from transom.auth.issuer.logins import Login
from transom.auth.limits import AddressLimits
from transom.auth.records import LOOKUP_SECONDS, Record, Records
from transom.auth.refusals import Invalid
from transom.auth.scopes import Scopes
from transom.config.auth import OAuthSettings
from transom.model import Caller, JsonObject
from transom.store import Keyring, Store

log = logging.getLogger("transom")

CODE_SECONDS = 60

_VERIFIER = re.compile(r"[A-Za-z0-9._~-]{43,128}")


class _Code(Record, frozen=True):
    grant: str
    redirect_uri: str
    challenge: str
    used: bool = False


class _AccessToken(Record, frozen=True):
    grant: str
    scopes: tuple[str, ...]
    expires: float


class _RefreshToken(Record, frozen=True):
    grant: str
    successor: str = ""
    """Once it is spent, the digest of the refresh token that replaced it."""


class Pair(Record, frozen=True):
    access_token: str
    refresh_token: str
    scopes: tuple[str, ...]
    expires: float

    def as_json(self) -> JsonObject:
        return {
            "access_token": self.access_token,
            "token_type": "Bearer",
            "expires_in": max(1, round(self.expires - time.time())),
            "scope": " ".join(self.scopes),
            **({"refresh_token": self.refresh_token} if self.refresh_token else {}),
        }


class Tokens:
    def __init__(
        self,
        settings: OAuthSettings,
        store: Store,
        keyring: Keyring,
        grants: Grants,
        scopes: Scopes,
        limits: AddressLimits,
    ) -> None:
        self._settings = settings
        self._grants = grants
        self._scopes = scopes
        self._limits = limits
        # Sealed though they hold no secret, so that nobody can point a row at another's grant.
        self._codes = Records(store, "oauth.codes", _Code, keyring)
        self._access = Records(store, "oauth.access-tokens", _AccessToken, keyring)
        self._refresh = Records(store, "oauth.refresh-tokens", _RefreshToken, keyring)
        self._successors = Records(store, "oauth.successors", Pair, keyring)
        self._callers: Cache[Caller] = Cache()

    async def identify(self, token: str) -> Caller:
        hashed = digest(token)
        return self._callers.get(hashed) or await self._callers.load(
            hashed, partial(self._load, hashed)
        )

    async def new_code(
        self, client_id: str, scopes: Sequence[str], login: Login, redirect_uri: str, challenge: str
    ) -> str:
        grant = await self._grants.create(client_id, scopes, login, 2 * CODE_SECONDS)
        code = mint(CODE)
        await self._codes.put(digest(code), _Code(grant.id, redirect_uri, challenge), CODE_SECONDS)
        return code

    async def redeem(self, client: Client, form: Form) -> Pair:
        hashed, redirect_uri = digest(form.require("code")), form.require("redirect_uri")
        if not _VERIFIER.fullmatch(verifier := form.require("code_verifier")):
            raise OAuthError("invalid_request", "code_verifier must be 43 to 128 characters.")
        code = await self._codes.get(hashed)
        if code is None or not compare_digest(pkce_challenge(verifier), code.challenge):
            raise Invalid("no such code, or the wrong verifier")
        if redirects.parse(redirect_uri) != redirects.parse(code.redirect_uri):
            raise Invalid("the code was sent to another redirect URI")
        grant = await self._grant_of(client, code.grant)
        holder = await self._grants.holder(grant)
        pair = await self._new_pair(client, grant, grant.scopes)
        # Last, so that a request that met an outage can be repeated.
        before = await self._codes.update(hashed, partial(replace, used=True))
        if before is None or before.used:
            await self._grants.end(grant, "its code was used twice")
            raise Invalid("the code was used before")
        caller_id, scope = _caller_id(holder, grant), " ".join(pair.scopes)
        log.info("Signed in %s through the client %s, with %s.", caller_id, client.id, scope)
        return pair

    async def refresh(self, client: Client, form: Form) -> Pair:
        """Processes that share a token race, so for a while a spent one gives the same pair."""
        hashed = digest(form.require("refresh_token"))
        if (token := await self._refresh.get(hashed)) is None:
            raise Invalid("no such refresh token")
        grant = await self._grant_of(client, token.grant)
        scopes = self._narrowed(grant, form.get("scope"))
        try:
            await self._grants.holder(grant)
        except Invalid as reason:
            await self._grants.end(grant, reason)
            raise
        successor = token.successor or await self._rotate(hashed, client, grant, scopes)
        if (pair := await self._successors.get(successor)) is None:
            await self._grants.end(grant, "a spent refresh token was used again")
            raise Invalid("the refresh token is spent")
        return pair

    async def revoke(self, client: Client, token: str) -> None:
        """Raises `Invalid` if the token is another client's, or its grant has ended."""
        hashed = digest(token)
        if refresh := await self._refresh.get(hashed):
            await self._grants.end(await self._grant_of(client, refresh.grant), "it was revoked")
        elif access := await self._access.get(hashed):
            await self._grant_of(client, access.grant)
            await self._access.delete(hashed)
            self._callers.drop(hashed)

    async def _rotate(
        self, hashed: str, client: Client, grant: Grant, scopes: Sequence[str]
    ) -> str:
        """Offers a new pair, and returns the digest of the one that won."""
        # A spent token is remembered for weeks, so a client in a loop would fill the store.
        await self._limits.count("refreshes", grant.id)
        pair = await self._new_pair(client, grant, scopes)
        offered = digest(pair.refresh_token)
        await self._successors.put(offered, pair, self._settings.reuse_seconds)
        before = await self._refresh.update(
            hashed, lambda token: token if token.successor else replace(token, successor=offered)
        )
        if before is None:
            raise Invalid("the refresh token has expired")
        if before.successor:
            await self._access.delete(digest(pair.access_token))
            await self._refresh.delete(offered)
        return before.successor or offered

    async def _new_pair(self, client: Client, grant: Grant, scopes: Sequence[str]) -> Pair:
        now = time.time()
        seconds = min(self._settings.access_seconds, grant.ends - now)
        refresh_token = mint(REFRESH_TOKEN) if "refresh_token" in client.grant_types else ""
        pair = Pair(mint(ACCESS_TOKEN), refresh_token, tuple(scopes), now + seconds)
        await self._grants.extend(grant, IDLE_SECONDS if refresh_token else seconds)
        access = _AccessToken(grant.id, pair.scopes, pair.expires)
        await self._access.put(digest(pair.access_token), access, seconds)
        if refresh_token:
            await self._refresh.put(digest(refresh_token), _RefreshToken(grant.id), IDLE_SECONDS)
        return pair

    async def _grant_of(self, client: Client, grant_id: str) -> Grant:
        grant = await self._grants.get(grant_id)
        if grant.client_id != client.id:
            raise Invalid("the grant is another client's")
        return grant

    def _narrowed(self, grant: Grant, scope: str) -> tuple[str, ...]:
        # Clients repeat words such as offline_access, which were dropped when they first asked.
        wanted = self._scopes.known(scope)
        if not all(self._scopes.covers(grant.scopes, word) for word in wanted):
            raise OAuthError(
                "invalid_scope", "A refresh cannot add scopes. Sign in again for more."
            )
        return wanted or grant.scopes

    async def _load(self, hashed: str) -> tuple[Caller, float]:
        started = time.time()
        if (token := await self._access.get(hashed)) is None:
            raise Invalid("no such access token")
        grant = await self._grants.get(token.grant)
        holder = await self._grants.holder(grant)
        scopes = frozenset(self._scopes.common(token.scopes, holder.scopes or ()))
        credential = holder.credential and changed(
            holder.credential, on_rejected=partial(self._forget, hashed, holder)
        )
        caller = Caller(
            _caller_id(holder, grant), holder.account, scopes, "oauth", grant.client_id, credential
        )
        return caller, min(LOOKUP_SECONDS, token.expires - started)

    def _forget(self, hashed: str, holder: Caller) -> None:
        self._callers.drop(hashed)
        if holder.credential and holder.credential.on_rejected:
            holder.credential.on_rejected()


def _caller_id(holder: Caller, grant: Grant) -> str:
    return stable_id("oauth", holder.id, grant.client_id)
