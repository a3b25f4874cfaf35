"""The issuer's parts, put together, and its token and revocation endpoints."""

from contextlib import suppress

from transom.auth.issuer.client import GRANT_TYPES
from transom.auth.issuer.clients import Clients
from transom.auth.issuer.consents import Consent, Consents, check_resource
from transom.auth.issuer.detour import Detour, Trip
from transom.auth.issuer.forms import Form, OAuthError
from transom.auth.issuer.grants import Grants
from transom.auth.issuer.logins import KeyLogins
from transom.auth.issuer.oidc import Oidc
from transom.auth.issuer.tokens import Tokens
from transom.auth.jwts import ALGORITHMS
from transom.auth.keys import Keys
from transom.auth.limits import AddressLimits
from transom.auth.passthrough import Passthrough
from transom.auth.records import Records
from transom.auth.refusals import Invalid
from transom.auth.resource import ProtectedResource
from transom.auth.scopes import Scopes
from transom.config import UpstreamSettings
from transom.config.auth import OAuthSettings
from transom.model import JsonObject
from transom.store import Keyring, Store


class Issuer:
    def __init__(
        self,
        settings: OAuthSettings,
        network: UpstreamSettings,
        *,
        store: Store,
        keyring: Keyring,
        resource: ProtectedResource,
        scopes: Scopes,
        limits: AddressLimits,
        keys: Keys | None,
        passthrough: Passthrough | None,
    ) -> None:
        self.resource = resource
        self._limits = limits
        self._oidc = Oidc(settings.oidc, network, resource.base) if settings.oidc else None
        key_logins = KeyLogins(keys, passthrough)
        grants = Grants(store, keyring, resource.url, key_logins, self._oidc)
        self.clients = Clients(settings, store, limits, resource.base, network.ca_file)
        self.tokens = Tokens(settings, store, keyring, grants, scopes, limits)
        self.consents = Consents(
            Records(store, "oauth.consents", Consent, keyring, capacity=settings.max_pending),
            resource=resource,
            scopes=scopes,
            clients=self.clients,
            keys=key_logins,
            tokens=self.tokens,
            limits=limits,
        )
        trips = Records(store, "oauth.logins", Trip, keyring, capacity=settings.max_pending)
        self.detour = Detour(trips, self._oidc, self.consents, scopes) if self._oidc else None
        self.metadata = _metadata(resource, self.clients.methods, settings.cimd)

    async def token(self, form: Form, authorization: str, address: str) -> JsonObject:
        if (grant_type := form.require("grant_type")) not in GRANT_TYPES:
            detail = "grant_type must be authorization_code or refresh_token."
            raise OAuthError("unsupported_grant_type", detail)
        client = await self.clients.authenticate(form, authorization, address)
        if grant_type not in client.grant_types:
            raise OAuthError("invalid_grant", "The client has not registered this grant type.")
        check_resource(self.resource, form)
        issue = self.tokens.refresh if grant_type == "refresh_token" else self.tokens.redeem
        try:
            return (await issue(client, form)).as_json()
        except Invalid as reason:
            await self._limits.count_failure(address, reason)
            raise OAuthError("invalid_grant", "The grant is not valid. Sign in again.") from None

    async def revoke(self, form: Form, authorization: str, address: str) -> None:
        client = await self.clients.authenticate(form, authorization, address)
        # RFC 7009, section 2.2: the answer tells nothing about the token.
        with suppress(Invalid):
            await self.tokens.revoke(client, form.require("token"))

    async def close(self) -> None:
        if self._oidc:
            await self._oidc.close()


def _metadata(resource: ProtectedResource, methods: tuple[str, ...], cimd: bool) -> JsonObject:
    """RFC 8414, section 2."""
    return {
        "issuer": resource.base,
        "authorization_endpoint": f"{resource.base}/oauth/authorize",
        "token_endpoint": f"{resource.base}/oauth/token",
        "registration_endpoint": f"{resource.base}/oauth/register",
        "revocation_endpoint": f"{resource.base}/oauth/revoke",
        "scopes_supported": resource.metadata["scopes_supported"],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": methods,
        "token_endpoint_auth_signing_alg_values_supported": ALGORITHMS,
        "revocation_endpoint_auth_methods_supported": methods,
        "revocation_endpoint_auth_signing_alg_values_supported": ALGORITHMS,
        "client_id_metadata_document_supported": cimd,
        "authorization_response_iss_parameter_supported": True,
    }
