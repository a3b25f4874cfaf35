"""Codes, access tokens and refresh tokens. The store has them as digests, or briefly encrypted."""

import logging
import re
import time
from collections.abc import Collection, Sequence
from dataclasses import replace as replace_field
from functools import partial
from hmac import compare_digest

from msgspec.structs import replace

from transom.auth.context import AuthContext
from transom.auth.credentials import (
    ACCESS_TOKEN,
    CODE,
    REFRESH_TOKEN,
    digest,
    pkce_challenge,
    random_token,
    stable_id,
)
from transom.auth.errors import InvalidCredential
from transom.auth.issuer import redirects
from transom.auth.issuer.client_metadata import OAuthClient
from transom.auth.issuer.grants import CODE_SECONDS, IDLE_SECONDS, Grant, Grants
from transom.auth.issuer.logins.records import is_same_login
from transom.auth.issuer.params import OAuthError, OAuthParams
from transom.auth.issuer.verifier import GrantVerifier
from transom.auth.workspaces import Workspaces
from transom.cache import Cache
from transom.model import Caller, JsonObject
from transom.model.caller import account_of
from transom.store.records import LOOKUP_SECONDS, Record, Records

log = logging.getLogger("transom")

_VERIFIER = re.compile(r"[A-Za-z0-9._~-]{43,128}")


class _AccessToken(Record, frozen=True):
    grant: str
    scopes: tuple[str, ...]
    expires: float


class _RefreshToken(Record, frozen=True):
    grant: str
    successor: str = ""
    """Once this token is spent, the digest of the refresh token that replaced it."""


class TokenPair(Record, frozen=True):
    """An access token and its refresh token, as the token endpoint gives them."""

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


class _AuthorizationCode(Record, frozen=True):
    grant: str
    redirect_uri: str
    challenge: str
    used: bool = False
    repeats: int = 0
    """How many more times we have sent the code to the client. Those uses are no sign of theft."""
    pair: TokenPair | None = None
    """What the first use got, which a repeat gets too."""

    def after_use(self, pair: TokenPair) -> "_AuthorizationCode":
        if self.used:
            return replace(self, repeats=max(0, self.repeats - 1))
        return replace(self, used=True, pair=pair)


class TokenService:
    """Issues, checks, rotates and revokes the codes and tokens of grants."""

    def __init__(
        self,
        context: AuthContext,
        grants: Grants,
        verifier: GrantVerifier,
        workspaces: Workspaces | None,
    ) -> None:
        store, keyring = context.store, context.keyring
        self._settings = context.oauth
        self._scopes = context.scopes
        self._limits = context.limits
        self._grants = grants
        self._verifier = verifier
        self._workspaces = workspaces
        # Encrypted though they hold no secret, so that nobody can point a row at another's grant.
        self._codes = Records(store, "oauth.codes", _AuthorizationCode, keyring)
        self._access = Records(store, "oauth.access-tokens", _AccessToken, keyring)
        self._refresh = Records(store, "oauth.refresh-tokens", _RefreshToken, keyring)
        self._successors = Records(store, "oauth.successors", TokenPair, keyring)
        self._callers: Cache[Caller] = Cache()

    async def identify(self, token: str) -> Caller:
        hashed = digest(token)
        caller = await self._callers.load(hashed, self._load, hashed)
        if self._grants.has_just_ended(caller.source):
            raise InvalidCredential("the grant has ended")
        return caller

    async def new_code(self, grant: Grant, challenge: str) -> str:
        code = random_token(CODE)
        record = _AuthorizationCode(grant.id, grant.destination, challenge)
        await self._codes.put(digest(code), record, CODE_SECONDS)
        return code

    async def resend_code(self, code: str) -> bool:
        """Notes that a code goes to the client again. False if it has expired."""
        before = await self._codes.update(digest(code), lambda c: replace(c, repeats=c.repeats + 1))
        return before is not None

    async def redeem(self, client: OAuthClient, form: OAuthParams) -> TokenPair:
        hashed = digest(form.require("code"))
        if not _VERIFIER.fullmatch(verifier := form.require("code_verifier")):
            raise OAuthError("invalid_request", "code_verifier must be 43 to 128 characters.")
        code = await self._codes.get(hashed)
        if code is None or not compare_digest(pkce_challenge(verifier), code.challenge):
            raise InvalidCredential("no such code, or the wrong verifier")
        # OAuth 2.1 drops this parameter, since PKCE does its work.
        redirect_uri = form.get("redirect_uri") or code.redirect_uri
        if redirects.parse(redirect_uri) != redirects.parse(code.redirect_uri):
            raise InvalidCredential("the code was sent to another redirect URI")
        grant = await self._grant_of(client, code.grant)
        holder = await self._verifier.holder(grant)
        pair = await self._new_pair(client, grant, grant.scopes)
        if not code.used:
            await self._end_wider_grants(grant, holder)
        # The code is marked as used last, so that a request that met an outage can be repeated.
        before = await self._codes.update(hashed, lambda stored: stored.after_use(pair))
        if before is None or before.used:
            await self._discard(pair)
            if before and before.repeats and before.pair:
                return before.pair
            await self._grants.end(grant, "its code was used twice")
            raise InvalidCredential("the code was used before")
        caller_id, scope = _caller_id(holder, grant), " ".join(pair.scopes)
        log.info("Signed in %s through the client %s, with %s.", caller_id, client.id, scope)
        return pair

    async def refresh(self, client: OAuthClient, form: OAuthParams) -> TokenPair:
        """Rotates a refresh token.

        A client's processes may race with one token, so for a while a spent token gives the same
        pair.
        """
        hashed = digest(form.require("refresh_token"))
        if (token := await self._refresh.get(hashed)) is None:
            raise InvalidCredential("no such refresh token")
        grant = await self._grant_of(client, token.grant)
        scopes = self._narrowed(grant, form.get("scope"))
        try:
            await self._verifier.holder(grant)
        except InvalidCredential as reason:
            await self._grants.end(grant, reason)
            raise
        successor = token.successor or await self._rotate(hashed, client, grant, scopes)
        if (pair := await self._successors.get(successor)) is None:
            await self._grants.end(grant, "a spent refresh token was used again")
            raise InvalidCredential("the refresh token is spent")
        return pair

    async def revoke(self, client: OAuthClient, token: str) -> None:
        """Revokes an access token, or ends the grant of a refresh token.

        Raises `InvalidCredential` if the token is another client's, or its grant has ended.
        """
        hashed = digest(token)
        if refresh := await self._refresh.get(hashed):
            await self._grants.end(await self._grant_of(client, refresh.grant), "it was revoked")
        elif access := await self._access.get(hashed):
            await self._grant_of(client, access.grant)
            await self._access.delete(hashed)
            self._callers.drop(hashed)

    def allows_more(
        self, grant: Grant, scopes: Sequence[str], workspaces: Collection[str] | None
    ) -> bool:
        """Whether `grant` goes beyond `scopes` or `workspaces`, where `None` is all of them."""
        if not all(self._scopes.covers(scopes, scope) for scope in grant.scopes):
            return True
        if workspaces is None:
            return False
        return grant.workspaces is None or not {*grant.workspaces} <= {*workspaces}

    async def _end_wider_grants(self, grant: Grant, holder: Caller) -> None:
        """Ends the same login's earlier grants to this client that allow more than `grant`."""
        for other in await self._grants.of_account(account_of(holder), unredeemed=True):
            is_same = other.client_id == grant.client_id and is_same_login(other.login, grant.login)
            if is_same and self.allows_more(other, grant.scopes, grant.workspaces):
                await self._grants.end(other, "it was connected again with less access")

    async def _rotate(
        self, hashed: str, client: OAuthClient, grant: Grant, scopes: Sequence[str]
    ) -> str:
        """Replaces the refresh token whose digest is `hashed`, and returns its successor's digest.

        If requests race, each gets the successor that was stored first.
        """
        # A spent token is remembered for weeks, so a client in a loop would fill the store.
        await self._limits.count("refreshes", grant.id)
        pair = await self._new_pair(client, grant, scopes)
        offered = digest(pair.refresh_token)
        await self._successors.put(offered, pair, self._settings.reuse_seconds)
        before = await self._refresh.update(
            hashed, lambda token: token if token.successor else replace(token, successor=offered)
        )
        if before is None:
            raise InvalidCredential("the refresh token has expired")
        if before.successor:
            await self._discard(pair)
        return before.successor or offered

    async def _discard(self, pair: TokenPair) -> None:
        """Deletes a pair that no client got."""
        await self._access.delete(digest(pair.access_token))
        await self._refresh.delete(digest(pair.refresh_token))

    async def _new_pair(
        self, client: OAuthClient, grant: Grant, scopes: Sequence[str]
    ) -> TokenPair:
        now = time.time()
        seconds = min(self._settings.access_seconds, grant.ends - now)
        refresh_token = random_token(REFRESH_TOKEN) if "refresh_token" in client.grant_types else ""
        pair = TokenPair(random_token(ACCESS_TOKEN), refresh_token, tuple(scopes), now + seconds)
        await self._grants.extend(grant, IDLE_SECONDS if refresh_token else seconds)
        access = _AccessToken(grant.id, pair.scopes, pair.expires)
        await self._access.put(digest(pair.access_token), access, seconds)
        if refresh_token:
            await self._refresh.put(digest(refresh_token), _RefreshToken(grant.id), IDLE_SECONDS)
        return pair

    async def _grant_of(self, client: OAuthClient, grant_id: str) -> Grant:
        grant = await self._grants.get(grant_id)
        if grant.client_id != client.id:
            raise InvalidCredential("the grant is another client's")
        return grant

    def _narrowed(self, grant: Grant, scope: str) -> tuple[str, ...]:
        # Clients repeat words such as offline_access, which were dropped when they first asked.
        wanted = self._scopes.known(scope)
        if not all(self._scopes.covers(grant.scopes, word) for word in wanted):
            raise OAuthError("invalid_scope", "A refresh cannot add scopes. Sign in again.")
        return wanted or grant.scopes

    async def _load(self, hashed: str) -> tuple[Caller, float]:
        started = time.time()
        if (token := await self._access.get(hashed)) is None:
            raise InvalidCredential("no such access token")
        grant = await self._grants.get(token.grant)
        holder = await self._verifier.holder(grant)
        await self._grants.note_use(grant)
        scopes = frozenset(self._scopes.common(token.scopes, holder.scopes or ()))
        credential = holder.credential and replace_field(
            holder.credential, on_rejected=partial(self._forget, hashed, holder)
        )
        caller = Caller(
            _caller_id(holder, grant),
            holder.account,
            scopes,
            "oauth",
            grant.client_id,
            credential,
            source=grant.id,
            grantable=holder.scopes,
            client_name=grant.client_name,
            attributes=holder.attributes,
            realm=holder.realm,
        )
        if self._workspaces:
            caller = await self._workspaces.attach(caller, grant.workspaces)
        return caller, min(LOOKUP_SECONDS, token.expires - started)

    def _forget(self, hashed: str, holder: Caller) -> None:
        self._callers.drop(hashed)
        if holder.credential and holder.credential.on_rejected:
            holder.credential.on_rejected()


def _caller_id(holder: Caller, grant: Grant) -> str:
    return stable_id("oauth", holder.id, grant.client_id)
