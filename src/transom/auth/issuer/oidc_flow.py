"""The redirect to the vendor's login and back, for a consent or for the connections page.

For a consent the redirect comes only after the person has agreed here. Otherwise the provider's
remembered approval of transom would serve any client that registers.
"""

import logging
from contextlib import suppress
from hmac import compare_digest
from urllib.parse import urlsplit

from msgspec.structs import replace

from transom.auth.context import AuthContext
from transom.auth.credentials import digest, pkce_challenge, random_token
from transom.auth.errors import RETRY_SECONDS, AuthUnavailable, InvalidCredential
from transom.auth.issuer.client_metadata import plain_text
from transom.auth.issuer.consents import ConsentRequest, expired, other_browser
from transom.auth.issuer.key_prompt import FORM_SECONDS
from transom.auth.issuer.locks import StoreLocks
from transom.auth.issuer.logins import OidcClient, ProviderLogin
from transom.auth.issuer.params import OAuthParams, SignInFailure, form_outage
from transom.store.records import Record

log = logging.getLogger("transom")

_REASON_LENGTH = 300


class PendingLogin(Record, frozen=True):
    """A login that a browser has been sent to the provider for, stored under its `state`."""

    consent: ConsentRequest | None
    """The request that the login is for, or `None` for a visit to the connections page."""
    nonce: str
    verifier: str
    browser: str
    """The digest of a cookie: only that browser may finish the login."""
    login: ProviderLogin | None = None
    """The finished login, kept for a repeated callback, since the provider's code works once."""


class ProviderRefusal(SignInFailure):
    """The provider sent the browser back with an error."""

    def __init__(self, host: str, error: str, reason: str) -> None:
        self.has_reason = bool(reason)
        said = f' It said: "{plain_text(reason, _REASON_LENGTH)}"' if reason else ""
        if error == "access_denied":
            super().__init__(error, f"The login at {host} did not let you in.{said}")
        else:
            # Any other error is about our request, which neither person nor client can mend.
            log.warning("The provider refused a login with %.40r. Check [auth.oauth.oidc].", error)
            detail = f"The login at {host} refused our request. The fault is on our side.{said}"
            super().__init__("server_error", detail)


class OidcFlow:
    """Stores each pending login, and finishes it when the provider calls back."""

    def __init__(self, context: AuthContext, oidc: OidcClient) -> None:
        self.host = urlsplit(oidc.settings.url).netloc
        self._pending = context.pending("oauth.pending-logins", PendingLogin)
        self._locks = StoreLocks(context.store, "oauth.login-locks")
        self._oidc = oidc

    async def start(self, cookie: str, consent: ConsentRequest | None) -> tuple[str, str]:
        """Starts a login, and returns its `state` and the provider's URL.

        A repeat with the same secret `cookie` and the same scopes gets the same login.
        """
        state = pkce_challenge(" ".join(("state", cookie, *(consent.scopes if consent else ()))))
        async with self._locks.hold(digest(state)):
            if (pending := await self._pending.get(digest(state))) is None:
                pending = PendingLogin(consent, random_token(), random_token(), digest(cookie))
                await self._pending.put(digest(state), pending, FORM_SECONDS)
        try:
            return state, await self._login_url(state, pending)
        except AuthUnavailable as cause:
            raise form_outage(cause, f"The login at {self.host} is not answering.") from None

    async def find(self, state: str, cookie: str) -> PendingLogin:
        if (pending := await self._pending.get(digest(state))) is None:
            raise expired()
        if not compare_digest(digest(cookie), pending.browser):
            raise other_browser()
        return pending

    async def finish(self, state: str, pending: PendingLogin, answer: OAuthParams) -> ProviderLogin:
        """Redeems the provider's answer. After a failure the login stays open for another try."""
        try:
            async with self._locks.hold(digest(state)):
                pending = await self._pending.get(digest(state)) or pending
                if pending.login:
                    return pending.login
                login = await self._log_in(pending, answer)
                await self._pending.put(digest(state), replace(pending, login=login), FORM_SECONDS)
                return login
        except InvalidCredential as reason:
            log.warning("Refused a login at %s: %s.", self.host, reason)
            detail = f"We could not confirm your login with {self.host}."
            failure = SignInFailure("access_denied", detail)
        except AuthUnavailable as reason:
            log.warning("A login at %s could not go on: %s", self.host, reason)
            detail = f"The login at {self.host} failed to answer us. The fault is on our side."
            failure = SignInFailure("temporarily_unavailable", detail, 503, RETRY_SECONDS)
        with suppress(AuthUnavailable):
            failure.retry_url = await self._login_url(state, pending)
        raise failure

    async def _log_in(self, pending: PendingLogin, answer: OAuthParams) -> ProviderLogin:
        await self._oidc.check_iss(answer)
        if error := answer.get("error"):
            raise ProviderRefusal(self.host, error, answer.get("error_description"))
        if not (code := answer.get("code")):
            raise InvalidCredential("the answer has no code")
        offline = pending.consent is not None
        return await self._oidc.log_in(code, pending.nonce, pending.verifier, offline=offline)

    async def _login_url(self, state: str, pending: PendingLogin) -> str:
        offline = pending.consent is not None
        return await self._oidc.login_url(state, pending.nonce, pending.verifier, offline=offline)
