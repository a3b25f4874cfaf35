"""From an authorization request, through the person's decision, back to the client."""

import re
from collections.abc import Sequence
from hmac import compare_digest

from msgspec.structs import replace

from transom.auth.credentials import digest, mint
from transom.auth.issuer.client import Client
from transom.auth.issuer.clients import Clients
from transom.auth.issuer.fetching import Unfetchable
from transom.auth.issuer.forms import Form, OAuthError, with_query
from transom.auth.issuer.logins import KeyLogins, Login
from transom.auth.issuer.tokens import Tokens
from transom.auth.limits import AddressLimits
from transom.auth.records import Record, Records
from transom.auth.refusals import Invalid
from transom.auth.resource import ProtectedResource
from transom.auth.scopes import Scopes

CONSENT_SECONDS = 600
WRONG_KEYS = 5

_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")


class Consent(Record, frozen=True):
    """A request that waits for the person. The form can change nothing in it."""

    client: Client
    redirect_uri: str
    state: str
    challenge: str
    scopes: tuple[str, ...]
    browser: str
    """The digest of a cookie: only that browser may answer."""
    tries: int = 0

    def is_in(self, browser: str) -> bool:
        return compare_digest(digest(browser), self.browser)


class AskAgain(Exception):
    """The person can put this right on the same page. The message is for them."""


def expired() -> OAuthError:
    detail = "This sign-in has expired, was already answered, or began in another browser."
    return OAuthError("invalid_request", detail)


def check_resource(resource: ProtectedResource, form: Form) -> None:
    if not all(map(resource.is_named_by, form.all("resource"))):
        raise OAuthError("invalid_target", f"The only resource here is {resource.url}.")


class Consents:
    def __init__(
        self,
        pending: Records[Consent],
        *,
        resource: ProtectedResource,
        scopes: Scopes,
        clients: Clients,
        keys: KeyLogins,
        tokens: Tokens,
        limits: AddressLimits,
    ) -> None:
        self._pending = pending
        self._resource = resource
        self._scopes = scopes
        self._clients = clients
        self._keys = keys
        self._tokens = tokens
        self._limits = limits

    async def begin(self, query: Form, browser: str, address: str) -> tuple[str, Consent]:
        """The form's token, and what to ask."""
        await self._limits.count("authorizations", address)
        client = await self._client(query.require("client_id"), address)
        redirect_uri, state = query.require("redirect_uri"), query.get("state")
        if not self._clients.may_return_to(client, redirect_uri):
            raise OAuthError("invalid_request", "redirect_uri is not one that the app registered.")
        try:
            challenge = _challenge(query)
            check_resource(self._resource, query)
            scopes = self._scopes.known(query.get("scope")) or self._scopes.advertised
        except OAuthError as error:
            error.way_back = self._back(redirect_uri, state, error=error.error)
            raise
        token = mint()
        consent = Consent(client, redirect_uri, state, challenge, scopes, digest(browser))
        await self._pending.put(digest(token), consent, CONSENT_SECONDS)
        return token, consent

    async def find(self, token: str, browser: str) -> Consent:
        consent = await self._pending.get(digest(token))
        if consent is None or not consent.is_in(browser):
            raise expired()
        return consent

    def chosen(self, consent: Consent, form: Form) -> Consent:
        """The request, cut down to what the person left ticked."""
        ticked = set(form.all("scope"))
        return replace(consent, scopes=tuple(s for s in consent.scopes if s in ticked))

    async def close(self, token: str) -> None:
        if not await self._pending.delete(digest(token)):
            raise expired()

    async def allow_with_key(self, token: str, consent: Consent, key: str, address: str) -> str:
        """Where to send the browser."""
        if not key:
            raise AskAgain("Enter your API key.")
        # Counted before the check, so that guesses sent at once get no more tries.
        left = WRONG_KEYS - await self._count_tries(token, 1)
        if left < 0:
            raise self._too_many_keys(consent)
        try:
            login, holder = await self._keys.log_in(key, address)
        except Invalid as reason:
            await self._limits.count_failure(address, reason)
            if left == 0:
                raise self._too_many_keys(consent) from None
            raise AskAgain("That key was not accepted. Check it and try again.") from None
        except Exception:
            await self._count_tries(token, -1)
            raise
        if not (scopes := self._scopes.common(consent.scopes, holder.scopes or ())):
            raise AskAgain("That key has none of the access that is ticked. Use another key.")
        await self.close(token)
        return await self.approve(consent, login, scopes)

    async def approve(self, consent: Consent, login: Login, scopes: Sequence[str]) -> str:
        await self._clients.keep(consent.client)
        code = await self._tokens.new_code(
            consent.client.id, scopes, login, consent.redirect_uri, consent.challenge
        )
        return self._back(consent.redirect_uri, consent.state, code=code)

    def refuse(self, consent: Consent, error: str = "access_denied") -> str:
        return self._back(consent.redirect_uri, consent.state, error=error)

    def _back(self, redirect_uri: str, state: str, **outcome: str) -> str:
        return with_query(redirect_uri, {**outcome, "state": state, "iss": self._resource.base})

    async def _client(self, client_id: str, address: str) -> Client:
        try:
            client = await self._clients.find(client_id, address)
        except Unfetchable:
            detail = "The app's metadata document could not be fetched, or is not valid."
            raise OAuthError("invalid_client", detail) from None
        if client is None:
            detail = "The app is not registered here. Remove this server from it, and add it again."
            raise OAuthError("invalid_client", detail)
        return client

    async def _count_tries(self, token: str, more: int) -> int:
        before = await self._pending.update(
            digest(token), lambda consent: replace(consent, tries=consent.tries + more)
        )
        if before is None:
            raise expired()
        return before.tries + more

    def _too_many_keys(self, consent: Consent) -> OAuthError:
        error = OAuthError("access_denied", f"{WRONG_KEYS} keys were refused.")
        error.way_back = self.refuse(consent)
        return error


def _challenge(query: Form) -> str:
    if query.require("response_type") != "code":
        raise OAuthError("unsupported_response_type", "response_type must be code.")
    challenge = query.require("code_challenge")
    if query.get("code_challenge_method") != "S256" or not _CHALLENGE.fullmatch(challenge):
        raise OAuthError("invalid_request", "PKCE is required, with code_challenge_method S256.")
    return challenge
