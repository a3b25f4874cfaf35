"""The built-in OAuth 2.1 issuer: its parts put together, and its token and revocation logic."""

from contextlib import suppress

from transom.auth.context import AuthContext
from transom.auth.errors import AccountBlocked, InvalidCredential
from transom.auth.issuer.client_metadata import GRANT_TYPES
from transom.auth.issuer.clients import ClientRegistry
from transom.auth.issuer.connections import CustomerConnections
from transom.auth.issuer.consent_requests import ConsentRequests, check_resource
from transom.auth.issuer.consents import ConsentFlow
from transom.auth.issuer.grants import Grants
from transom.auth.issuer.logins import Logins
from transom.auth.issuer.params import OAuthError, OAuthParams
from transom.auth.issuer.sessions import CustomerSessions
from transom.auth.issuer.tokens import TokenService
from transom.auth.issuer.verifier import GrantVerifier
from transom.auth.jwts import ALGORITHMS
from transom.auth.resource import ProtectedResource, policy_links
from transom.auth.workspaces import Workspaces
from transom.model import JsonObject

__all__ = ["CustomerSessions", "Issuer", "Logins"]


class Issuer:
    """One server's OAuth authorization server."""

    def __init__(
        self,
        context: AuthContext,
        resource: ProtectedResource,
        logins: Logins,
        workspaces: Workspaces | None,
    ) -> None:
        settings = context.oauth
        self.resource = resource
        self.limits = context.limits
        self.scopes = context.scopes
        self.logins = logins
        self.clients = ClientRegistry(context, resource.base)
        self.grants = Grants(
            context.store, context.keyring, resource.url, context.attributes.default_realm
        )
        self.verifier = GrantVerifier(context, self.grants, logins)
        self.tokens = TokenService(context, self.grants, self.verifier, workspaces)
        self.sessions = CustomerSessions(context, resource.url, logins)
        self.requests = ConsentRequests(context, resource, self.clients, logins)
        self.consents = ConsentFlow(
            context,
            self.requests,
            self.clients,
            self.grants,
            self.tokens,
            self.sessions.key_prompt,
            logins,
            workspaces,
        )
        self.connections = CustomerConnections(self.grants, self.sessions)
        self.metadata = _metadata(resource, self.clients.methods, settings.cimd)
        self.metadata |= policy_links("op", context.settings.server)

    async def token(self, form: OAuthParams, authorization: str, address: str) -> JsonObject:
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
        except InvalidCredential as reason:
            await self.limits.count_failure(address, reason)
            raise OAuthError("invalid_grant", "The grant is not valid. Sign in again.") from None
        except AccountBlocked:
            raise OAuthError("invalid_grant", "The account is blocked.") from None

    async def revoke(self, form: OAuthParams, authorization: str, address: str) -> None:
        client = await self.clients.authenticate(form, authorization, address)
        # RFC 7009, section 2.2: the answer tells nothing about the token.
        with suppress(InvalidCredential):
            await self.tokens.revoke(client, form.require("token"))

    async def close(self) -> None:
        await self.logins.close()
        await self.grants.close()


def _metadata(resource: ProtectedResource, methods: tuple[str, ...], cimd: bool) -> JsonObject:
    """The authorization server's metadata (RFC 8414, section 2)."""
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
