"""The login at the API's own OAuth 2 server. It has no ID token, so `verify` says who came."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from msgspec import structs

from transom.auth.context import AuthContext
from transom.auth.credentials import json_object
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.logins.method import AuthorizationRequest, RedirectLogin
from transom.auth.issuer.logins.oauth2_endpoints import TABLE, OAuth2Endpoints
from transom.auth.issuer.logins.records import OAuth2Login
from transom.auth.issuer.params import with_query
from transom.auth.provider import ProviderHttp, TokenResponse, error_in, read_answer
from transom.auth.verification import Verification
from transom.config.logins import OAuth2Settings
from transom.config.table import DEFAULT_SCOPES
from transom.model import Caller, JsonObject
from transom.model.caller import account_of
from transom.upstream import HttpResponse
from transom.upstream.tokens import oauth_request

# These errors are about our settings or the server's health, and must sign nobody out.
_NOT_THE_PERSONS = (
    "incorrect_client_credentials",
    "invalid_client",
    "invalid_scope",
    "server_error",
    "slow_down",
    "temporarily_unavailable",
    "unsupported_grant_type",
)


class OAuth2(RedirectLogin[OAuth2Login]):
    kind = OAuth2Login
    table = TABLE

    def __init__(self, context: AuthContext, settings: OAuth2Settings, callback: str) -> None:
        self._theirs = settings.scopes or dict.fromkeys(DEFAULT_SCOPES, ())
        self.scopes = tuple(self._theirs)
        self._endpoints = OAuth2Endpoints(context, settings)
        self.host = self._endpoints.host
        self._settings = settings
        self._callback = callback
        self._attributes = context.attributes
        self._verification = Verification(context, settings, TABLE, self.scopes)
        self._http = ProviderHttp(context.settings.upstream)

    async def login_url(self, request: AuthorizationRequest) -> str:
        server = self._endpoints.at(request.chosen)
        query = request.query(server.client_id, self._callback, self._asked(request.scopes))
        return with_query(server.authorization_url, self._settings.parameters | query)

    async def log_in(self, request: AuthorizationRequest, code: str) -> OAuth2Login:
        form = request.token_form(code, self._callback)
        login, answer = await self._with_tokens(OAuth2Login(chosen=request.chosen), form)
        login = structs.replace(
            login,
            found=self._attributes.read(answer),
            withheld=self._withheld(request.scopes, answer.get("scope")),
        )
        holder = await self.holder(login)
        return structs.replace(login, subject=holder.account or "", account=account_of(holder))

    async def holder(self, login: OAuth2Login) -> Caller:
        holder = await self._verification.holder(
            login.access_token, login.choices, hidden=[login.refresh_token]
        )
        return replace(holder, scopes=frozenset(self._theirs).difference(login.withheld))

    async def renewed(self, login: OAuth2Login) -> OAuth2Login:
        if not login.refresh_token:
            raise InvalidCredential("the API's token has ended, and there is no refresh token")
        form = {"grant_type": "refresh_token", "refresh_token": login.refresh_token}
        return (await self._with_tokens(login, form))[0]

    async def account(self, login: OAuth2Login) -> str:
        return login.account

    async def close(self) -> None:
        await self._http.close()

    def _asked(self, ours: Iterable[str]) -> list[str]:
        """The API's scopes for those of ours. `verify` needs at least those of `read`."""
        names = ["read"]
        for scope in ours:
            # A scope such as `issue:write` that the settings do not name falls under `write`.
            names.append(scope if scope in self._theirs else scope.rpartition(":")[2])
        return list(dict.fromkeys(each for name in names for each in self._theirs.get(name, ())))

    def _withheld(self, ours: Iterable[str], granted: object) -> tuple[str, ...]:
        """Our scopes for which the answer's `scope` has nothing beyond those of `read`.

        Servers leave out a scope that another implies, so one that is missing proves nothing.
        """
        if not (isinstance(granted, str) and granted):
            return ()
        missing = set(self._asked(ours)).difference(granted.replace(",", " ").split())
        of_reading = self._asked(())
        extras = {name: set(theirs).difference(of_reading) for name, theirs in self._theirs.items()}
        return tuple(name for name, extra in extras.items() if extra and extra <= missing)

    async def _with_tokens(
        self, login: OAuth2Login, form: Mapping[str, str]
    ) -> tuple[OAuth2Login, JsonObject]:
        server = self._endpoints.at(login.chosen)
        url = server.refresh_url if "refresh_token" in form else server.token_url
        in_form = self._settings.auth_method == "client_secret_post"
        answer = await self._http.send(
            oauth_request(url, form, server.client_id, server.client_secret, in_form=in_form)
        )
        body = json_object(answer.body) or {}
        if _refuses_the_person(answer, body.get("error")):
            raise InvalidCredential(
                f"token_url answered {answer.status} {error_in(answer)}".strip()
            )
        tokens = read_answer(answer, TokenResponse, f"token_url of {TABLE}")
        return login.with_tokens(tokens.access_token, tokens.refresh_token, tokens.expires_in), body


def _refuses_the_person(answer: HttpResponse, error: object) -> bool:
    if error:  # GitHub and Slack refuse with a 200.
        return answer.status in (200, 400, 401, 403) and error not in _NOT_THE_PERSONS
    # RFC 6749, section 5.2: a 401 with a challenge is about the client. A 403 may be a firewall's.
    is_about_client = answer.headers.get("www-authenticate", "").lower().startswith("basic")
    return answer.status in (400, 401) and not is_about_client
