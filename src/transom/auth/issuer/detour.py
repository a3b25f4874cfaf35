"""The trip to the vendor's login and back. It starts only after the person has agreed here.

Otherwise the provider's remembered approval of transom would serve any client that registers.
"""

import logging

from msgspec.structs import replace

from transom.auth.credentials import digest, mint
from transom.auth.issuer.consents import CONSENT_SECONDS, AskAgain, Consent, Consents, expired
from transom.auth.issuer.forms import Form, OAuthError
from transom.auth.issuer.oidc import Oidc
from transom.auth.records import Record, Records
from transom.auth.refusals import Invalid
from transom.auth.scopes import Scopes

log = logging.getLogger("transom")


class Trip(Record, frozen=True):
    consent: Consent
    nonce: str
    verifier: str


class Detour:
    def __init__(
        self, trips: Records[Trip], oidc: Oidc, consents: Consents, scopes: Scopes
    ) -> None:
        self.provider_url = oidc.settings.url
        self._trips = trips
        self._oidc = oidc
        self._consents = consents
        self._scopes = scopes

    async def leave(self, token: str, consent: Consent, state: str, cookie: str) -> str:
        """The provider's URL to send the browser to."""
        if not (scopes := self._scopes.common(consent.scopes, self._oidc.settings.grant_scopes)):
            raise AskAgain("This server gives none of the access that is ticked.")
        trip = Trip(replace(consent, scopes=scopes, browser=digest(cookie)), mint(), mint())
        url = await self._oidc.login_url(state, trip.nonce, trip.verifier)
        await self._consents.close(token)
        await self._trips.put(digest(state), trip, CONSENT_SECONDS)
        return url

    async def come_back(self, answer: Form, cookie: str) -> str:
        """The client's URL to send the browser to."""
        hashed = digest(answer.require("state"))
        trip = await self._trips.get(hashed)
        if trip is None or not await self._trips.delete(hashed) or not trip.consent.is_in(cookie):
            raise expired()
        try:
            await self._oidc.check_sender(answer)
            if error := answer.get("error"):
                return self._consents.refuse(trip.consent, _passed_on(error))
            login = await self._oidc.log_in(answer.require("code"), trip.nonce, trip.verifier)
        except Invalid as reason:
            log.warning("Refused a login at %s: %s.", self.provider_url, reason)
            failure = OAuthError("access_denied", "The login could not be confirmed.")
            failure.way_back = self._consents.refuse(trip.consent)
            raise failure from None
        return await self._consents.approve(trip.consent, login, trip.consent.scopes)


def _passed_on(error: str) -> str:
    """Any other error is about our request to the provider, which the client cannot mend."""
    if error == "access_denied":
        return error
    log.warning("The provider refused a login with %.40r. Check [auth.oauth.oidc].", error)
    return "server_error"
