"""Where the API's OAuth 2 server is, and who transom is there. Both may differ by region."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from transom.auth.attributes import Choices
from transom.auth.context import AuthContext
from transom.auth.vendor import VendorApi
from transom.config.logins import OAuth2Settings
from transom.config.placeholders import (
    check_url_template,
    example_urls,
    placeholders_in,
    placeholders_in_host,
)
from transom.config.table import check_secure_url
from transom.model import Caller, JsonObject
from transom.model.caller import fill_url
from transom.openapi.document import as_object, as_text
from transom.problems import SetupError
from transom.urls import is_url, origin_or_none

TABLE = "[auth.oauth.oauth2]"


class OAuth2Server(NamedTuple):
    authorization_url: str
    token_url: str
    refresh_url: str
    client_id: str
    client_secret: str | None

    def __repr__(self) -> str:
        return "OAuth2Server(...)"


class OAuth2Endpoints:
    """Takes each URL from the settings, or else from the document. Raises `SetupError`."""

    def __init__(self, context: AuthContext, settings: OAuth2Settings) -> None:
        self._api = api = context.vendor_api(TABLE)
        self._attributes = context.attributes
        self._settings = settings
        self._choices = context.settings.auth.choices
        flows = list(_code_flows(api))
        authorization = settings.authorization_url or self._declared(flows, "authorizationUrl")
        token = settings.token_url or self._declared(flows, "tokenUrl")
        refresh = settings.token_url or self._declared(flows, "refreshUrl") or token
        self._urls = (authorization, token, refresh)
        for key, url in zip(
            ("authorization_url", "token_url", "token_url"), self._urls, strict=True
        ):
            self._check(key, url)
        self._check_clients()
        whole = authorization if _is_whole(authorization) else api.url
        self.host = "" if placeholders_in_host(whole) else urlsplit(whole).netloc

    def at(self, choices: Choices) -> OAuth2Server:
        """The server of a caller with these attributes."""
        stranger = Caller("", attributes=self._attributes.values(choices))
        authorization, token, refresh = (
            fill_url(url, stranger)
            if _is_whole(url)
            else urljoin(fill_url(self._api.url, stranger) + "/", fill_url(url, stranger))
            for url in self._urls
        )
        realm = self._attributes.realm(choices)
        client_id, secret = (
            each[realm] if isinstance(each, dict) else each
            for each in (self._settings.client_id, self._settings.client_secret)
        )
        return OAuth2Server(authorization, token, refresh, client_id or "", secret or None)

    def _declared(self, flows: list[JsonObject], field: str) -> str:
        """The document's URL, or "" unless it has exactly one."""
        urls = {as_text(flow.get(field)).strip() for flow in flows} - {""}
        url = urls.pop() if len(urls) == 1 else ""
        if "{" in url:
            return ""
        # A document names one region's login, where the others' codes and tokens must not go.
        regions = {origin_or_none(each) for each in example_urls(self._api.url, self._choices)}
        if is_url(url) and len(regions) > 1 and origin_or_none(url) in regions:
            return urlsplit(url)._replace(scheme="", netloc="").geturl()
        return url

    def _check(self, key: str, url: str) -> None:
        if not url:
            raise SetupError(
                f"The document does not give one {key} for the authorization code flow. Set it "
                f"under {TABLE}."
            )
        whole = url if _is_whole(url) else self._api.url
        if unknown := self._unknown_at_login(url, whole):
            raise SetupError(
                f"{key} of {TABLE} depends on {{caller.{min(unknown)}}}, which is not known "
                "before the login. Give a whole URL without it."
            )
        try:
            check_url_template(key, whole, self._choices)
            for example in example_urls(whole, self._choices):
                check_secure_url(key, example if _is_whole(url) else urljoin(example, url))
        except ValueError as error:
            raise SetupError(f"{TABLE} {error}.") from None

    def _unknown_at_login(self, *urls: str) -> frozenset[str]:
        return placeholders_in(urls).difference(self._attributes.asked, self._attributes.defaults)

    def _check_clients(self) -> None:
        realms = self._attributes.realms
        for key in ("client_id", "client_secret"):
            given = getattr(self._settings, key)
            if isinstance(given, Mapping) and self._unknown_at_login(self._api.url):
                raise SetupError(
                    f"{key} of {TABLE} is a table, and the region is not known before the login. "
                    "Give one for all regions."
                )
            if isinstance(given, Mapping) and (not realms or given.keys() != set(realms)):
                raise SetupError(
                    f"{key} of {TABLE} is a table, so it needs exactly one entry for each choice "
                    f"of the attribute in the upstream's URL: {', '.join(realms) or 'it has none'}."
                )


def _is_whole(url: str) -> bool:
    return is_url(url) or url.startswith("{")


def _code_flows(api: VendorApi) -> Iterator[JsonObject]:
    for scheme in api.security_schemes.values():
        if flow := as_object(as_object(scheme.get("flows")).get("authorizationCode")):
            yield flow
