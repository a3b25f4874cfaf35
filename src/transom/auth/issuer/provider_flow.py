"""The redirect to the vendor's login and back, for a consent or for a customer's page.

For a consent the redirect comes only after the person has agreed here. Otherwise the provider's
remembered approval of transom would serve any client that registers.
"""

import logging
from contextlib import suppress
from hmac import compare_digest
from typing import Any

from msgspec import field
from msgspec.structs import replace

from transom.auth.attributes import Choices
from transom.auth.context import AuthContext
from transom.auth.credentials import digest, pkce_challenge, random_token
from transom.auth.errors import RETRY_SECONDS, AuthUnavailable, InvalidAttribute, InvalidCredential
from transom.auth.issuer.client_metadata import plain_text
from transom.auth.issuer.consent_requests import ConsentRequest, expired, other_browser
from transom.auth.issuer.form_states import FORM_SECONDS
from transom.auth.issuer.key_prompt import attribute_error
from transom.auth.issuer.logins import Login
from transom.auth.issuer.logins.method import AuthorizationRequest, RedirectLogin
from transom.auth.issuer.params import OAuthParams, SignInFailure, form_outage, unserved_account
from transom.auth.locks import StoreLocks
from transom.store.records import Record

log = logging.getLogger("transom")

# RFC 6749, section 4.1.2.1. The reason for such an error names what only the vendor can change.
_SETUP_ERRORS = ("invalid_", "unsupported_", "unauthorized_client")
_REASON_LENGTH = 300
# RFC 6749, section 4.1.2.1: these stand for a 500 and a 503, which a redirect cannot carry.
_OUTAGES = ("server_error", "temporarily_unavailable")


class PendingLogin(Record, frozen=True):
    """A login that a browser has been sent to the provider for, stored under its `state`."""

    consent: ConsentRequest | None
    """The request that the login is for, or `None` for a visit to a customer's page."""
    nonce: str
    verifier: str
    browser: str
    """The digest of a cookie: only that browser may finish the login."""
    login: Login | None = None
    """The finished login, kept for a repeated callback, since the provider's code works once."""
    chosen: Choices = field(default_factory=dict)
    afresh: bool = False

    def request(self, state: str) -> AuthorizationRequest:
        scopes = self.consent.scopes if self.consent else ()
        return AuthorizationRequest(
            state, self.nonce, self.verifier, self.chosen, scopes, self.afresh
        )


class ProviderRefusal(SignInFailure):
    """The provider sent the browser back with an error."""

    def __init__(self, host: str, table: str, error: str, reason: str) -> None:
        self.has_reason = bool(reason)
        reason = plain_text(reason, _REASON_LENGTH)
        is_for_person = reason and not error.startswith(_SETUP_ERRORS)
        said = f' It said: "{reason}"' if is_for_person else ""
        if error == "access_denied":
            super().__init__(error, f"The login at {host} did not let you in.{said}")
        else:
            # Any other error is about our request, which neither person nor client can mend.
            log.warning(
                "The provider refused a login with %.40r: %r. Check %s.", error, reason, table
            )
            detail = f"The login at {host} refused our request. The fault is on our side.{said}"
            super().__init__("server_error", detail)


class ProviderFlow:
    """Stores each pending login, and finishes it when the provider calls back."""

    def __init__(self, context: AuthContext, method: RedirectLogin[Any], title: str) -> None:
        """`title` is the vendor's name, for a login whose host depends on the person."""
        self.host = method.host or title
        self.can_start_afresh = method.can_start_afresh
        self._pending = context.pending("oauth.pending-logins", PendingLogin)
        self._locks = StoreLocks(context.store, "oauth.login-locks")
        self._method = method
        self._attributes = context.attributes

    async def start(
        self, cookie: str, consent: ConsentRequest | None, given: dict[str, str], afresh: bool
    ) -> tuple[str, str]:
        """Starts a login, and returns its `state` and the provider's URL.

        A repeat with the same secret `cookie` and the same answer gets the same login, unless
        that has finished.
        """
        try:
            chosen = self._attributes.choose(given) if self._method.needs_choices else {}
        except InvalidAttribute as reason:
            raise attribute_error(self._attributes.asked, reason) from None
        answer = consent.answer if consent else ""
        state = pkce_challenge(" ".join(("state", cookie, answer, *chosen.values())))
        async with self._locks.hold(digest(state)):
            pending = await self._pending.get(digest(state))
            if pending is None or pending.login:
                pending = PendingLogin(
                    consent, random_token(), random_token(), digest(cookie), None, chosen, afresh
                )
                await self._pending.put(digest(state), pending, FORM_SECONDS)
        try:
            return state, await self._method.login_url(pending.request(state))
        except AuthUnavailable as cause:
            raise form_outage(cause, f"The login at {self.host} is not answering.") from None

    async def find(self, state: str, cookie: str) -> PendingLogin:
        if (pending := await self._pending.get(digest(state))) is None:
            raise expired()
        if not compare_digest(digest(cookie), pending.browser):
            raise other_browser()
        return pending

    async def finish(self, state: str, pending: PendingLogin, answer: OAuthParams) -> Login:
        """Redeems the provider's answer. After a failure the login stays open for another try."""
        try:
            async with self._locks.hold(digest(state)):
                pending = await self._pending.get(digest(state)) or pending
                # A refusal after a success means that the person went back and declined.
                if pending.login and answer.get("error") != "access_denied":
                    return pending.login
                if pending.login:
                    await self._pending.put(
                        digest(state), replace(pending, login=None), FORM_SECONDS
                    )
                login = await self._log_in(pending.request(state), answer)
                await self._pending.put(digest(state), replace(pending, login=login), FORM_SECONDS)
                return login
        except InvalidCredential as reason:
            failure = self.refusal(reason)
        except AuthUnavailable as reason:
            log.warning("A login at %s could not go on: %s", self.host, reason)
            detail = f"The login at {self.host} failed to answer us. The fault is on our side."
            failure = SignInFailure("temporarily_unavailable", detail, 503, RETRY_SECONDS)
        with suppress(AuthUnavailable):
            failure.retry_url = await self._method.login_url(pending.request(state))
        raise failure

    def refusal(self, reason: InvalidCredential) -> SignInFailure:
        """The failure for a login that the provider let through, but that does not hold here."""
        if isinstance(reason, InvalidAttribute):
            return unserved_account(reason)
        log.warning("Refused a login at %s: %s.", self.host, reason)
        return SignInFailure("access_denied", f"We could not confirm your login with {self.host}.")

    async def _log_in(self, request: AuthorizationRequest, answer: OAuthParams) -> Login:
        await self._method.check_callback(answer)
        if (error := answer.get("error")) in _OUTAGES:
            raise AuthUnavailable(f"the provider answered {error}")
        if error:
            raise ProviderRefusal(
                self.host, self._method.table, error, answer.get("error_description")
            )
        if not (code := answer.get("code")):
            raise InvalidCredential("the answer has no code")
        login: Login = await self._method.log_in(request, code)
        return login
