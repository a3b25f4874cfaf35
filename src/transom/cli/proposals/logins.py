"""Proposes a login for each way in that a document declares, the best for customers first."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urljoin, urlsplit

from transom.cli.proposals.key_prefix import key_prefix
from transom.cli.proposals.operations import (
    TokenOperation,
    find_token_operation,
    find_who_am_i,
    is_basic,
    schemes_of,
)
from transom.cli.proposals.regions import Regions
from transom.cli.proposals.scopes import sort_scopes
from transom.cli.proposals.tables import Guess, Proposal, Table, is_plain
from transom.config.table import check_secure_url
from transom.model import Json, JsonObject
from transom.openapi import Api
from transom.openapi.document import as_object, as_text
from transom.urls import is_url, origin_or_none

_BEARER = "Authorization: Bearer {key}"
_DISCOVERY = "/.well-known/openid-configuration"
# RFC 6749, sections 4.3.2 and 6.
_PASSWORD_GRANT = {"grant_type": "password", "username": "{user}", "password": "{password}"}
_REFRESH_GRANT = {"grant_type": "refresh_token", "refresh_token": "{refresh_token}"}


def propose_logins(api: Api, regions: Regions | None, prefix: str) -> list[Proposal]:
    """The proposals exclude one another. `prefix` begins the names of environment variables."""
    proposer = _LoginProposer(api, regions, prefix)
    return [*proposer.oauth2(), *proposer.oidc(), *proposer.exchanges(), *proposer.key()]


class _LoginProposer:
    """Each public method yields the proposals for one kind of login, if any fits."""

    def __init__(self, api: Api, regions: Regions | None, prefix: str) -> None:
        self._api = api
        self._regions = regions
        self._prefix = prefix
        self._who = find_who_am_i(api)
        self._password = find_token_operation(api, "password", prefix)
        self._client = {
            "client_id": f"${{{prefix}_CLIENT_ID}}",
            "client_secret": f"${{{prefix}_CLIENT_SECRET}}",
        }

    def oauth2(self) -> Iterator[Proposal]:
        for name, flow in self._flows("authorizationCode"):
            urls = {
                "authorization_url": self._secure_url(flow.get("authorizationUrl")),
                "token_url": self._secure_url(flow.get("tokenUrl")),
            }
            if not all(urls.values()):
                continue
            table: dict[str, Json | Guess] = {**self._client, **urls}
            # With token_url set, refreshes go there too. Without it, the document's URLs are used.
            if flow.get("refreshUrl") not in (None, "", flow.get("tokenUrl")) and self._is_only(
                flow
            ):
                del table["token_url"]
            scopes = sort_scopes(self._api, name, flow, self._who.operation if self._who else None)
            if any(scopes.values()):
                table["scopes"] = Guess(scopes, "sorted by their names and their operations")
            summary = "customers log in at the API's own OAuth 2 server"
            yield Proposal(summary, {"auth.oauth.oauth2": table | self._verification()})
            return

    def oidc(self) -> Iterator[Proposal]:
        for scheme in self._api.security_schemes.values():
            url = self._secure_url(scheme.get("openIdConnectUrl"))
            # One provider serves all callers, so its URL can hold no attribute.
            if url.endswith(_DISCOVERY) and is_url(url) and is_plain(url):
                issuer = Guess(url.removesuffix(_DISCOVERY), "some issuers end in a slash")
                summary = "customers log in at the API's OpenID provider"
                yield Proposal(summary, {"auth.oauth.oidc": {"url": issuer, **self._client}})
                return

    def exchanges(self) -> Iterator[Proposal]:
        refresh = find_token_operation(self._api, "refresh_token", self._prefix)
        if login := self._password or self._oauth_request("tokenUrl", _PASSWORD_GRANT):
            refresh = refresh or self._oauth_request("refreshUrl", _REFRESH_GRANT)
            yield self._exchange("password", login, refresh)
        if keyed := find_token_operation(self._api, "key", self._prefix):
            yield self._exchange("key", keyed, refresh)
        elif refresh and not (login or refresh.refresh_token or self._flows("authorizationCode")):
            # Nothing here gives a refresh token and none rotates, so customers hold one as a key.
            body = {n: "{key}" if v == "{refresh_token}" else v for n, v in refresh.body.items()}
            yield self._exchange("key", replace(refresh, body=body), None)

    def key(self) -> Iterator[Proposal]:
        if send := self._send(is_token=bool(self._password)):
            summary = "customers bring their own key to the API"
            if send == "Authorization: Basic {key}":
                summary += ", which is user:password in base64"
            table = self._verification() | {"send": send}
            yield Proposal(summary, {"auth.passthrough": table, "auth.oauth": {}})

    def _exchange(
        self, typed: str, login: TokenOperation, refresh: TokenOperation | None
    ) -> Proposal:
        unseen = "the document does not show the answer"
        table = _request(login) | {"token": login.token or Guess("/access_token", unseen)}
        if login.expires_in:
            table["expires_in"] = login.expires_in
        if refresh and login.refresh_token and refresh.token in (None, login.token):
            table["refresh"] = _request(refresh) | {"token": login.refresh_token}
        send = _BEARER if self._flows("password") else self._send(is_token=True)
        send = send or Guess(_BEARER, "the document does not say")
        tables: dict[str, Table] = {
            "auth.passthrough.exchange": table,
            "auth.passthrough": self._verification() | {"send": send},
            "auth.oauth": {},
        }
        return Proposal(f"a customer's {typed} buys a short-lived token", tables)

    def _oauth_request(self, url: str, body: JsonObject) -> TokenOperation | None:
        """A request to that `url` of a password flow, if it is on the API's own origin."""
        targets = (self._target(flow.get(url)) for _, flow in self._flows("password"))
        if not (target := next(filter(None, targets), None)):
            return None
        pointers = "/access_token", "/refresh_token", "/expires_in"
        return TokenOperation(target, body, {}, True, *pointers)

    def _verification(self) -> dict[str, Json | Guess]:
        if (who := self._who) is None:
            return {
                "verify": Guess("GET /me", "no operation was found that says who calls"),
                "account": Guess("/id", "point to the account's id in that answer"),
            }
        account: Json | Guess = who.account
        if who.account is None:
            account = Guess("/id", "the document shows no id in that answer")
        elif not who.is_stable:
            account = Guess(who.account, "prefer an id, which a customer cannot change")
        return {"verify": f"GET {who.operation.path}", "account": account}

    def _send(self, *, is_token: bool) -> str | Guess | None:
        """The header that carries a key, or with `is_token` the token of a login."""
        own = schemes_of(self._api, self._who.operation) if self._who else []
        schemes = [*own, *self._api.security_schemes.values()]
        for scheme in sorted(schemes, key=is_basic):
            name, word = as_text(scheme.get("name")), as_text(scheme.get("scheme")).title()
            if scheme.get("type") == "http" and word in ("Bearer", "Basic", "Token"):
                if not (is_token and is_basic(scheme)):
                    return f"Authorization: {word} {{key}}"
            elif _is_key_header(scheme):
                word = key_prefix(as_text(scheme.get("description")), name)
                if is_plain(word):
                    return f"{name}: {word} {{key}}"
                if name.lower() != "authorization":
                    return f"{name}: {{key}}"
                usual = _BEARER if is_token else f"{name}: {{key}}"
                return Guess(
                    usual, "the document does not say if a word such as Bearer comes first"
                )
        if self._flows("implicit"):  # Such an API often has personal tokens too.
            return Guess(_BEARER, "the document shows only tokens of an implicit flow")
        return None

    def _flows(self, kind: str) -> list[tuple[str, JsonObject]]:
        """Each flow of this kind, after the name of its scheme."""
        schemes = self._api.security_schemes.items()
        flows = ((name, as_object(each.get("flows")).get(kind)) for name, each in schemes)
        return [(name, as_object(flow)) for name, flow in flows if flow]

    def _is_only(self, flow: JsonObject) -> bool:
        """Whether the server itself would take the flow's URLs from the document."""
        urls = (as_text(flow.get(key)) for key in ("tokenUrl", "refreshUrl"))
        return len(self._flows("authorizationCode")) == 1 and all(map(is_plain, urls))

    def _secure_url(self, declared: Json) -> str:
        """The URL of an OAuth server, or "" if no secret may go there.

        Where the API's address differs by caller, it may be a path at each caller's own.
        """
        url, base = as_text(declared).strip(), self._api.base_url
        url = self._regions.without_origin(url) if self._regions else url
        if not (is_plain(url) and origin_or_none(url)):
            return ""
        if not is_url(url) and (self._regions or not base or "{" in base):
            return "" if ":" in url or "//" in url else url
        try:
            check_secure_url("url", url := urljoin(f"{base}/", url))
        except ValueError:
            return ""
        return url if is_plain(url) else ""

    def _target(self, declared: Json) -> str:
        """A flow's URL as the target of a request, or "" unless it is on the API's own origin."""
        url, base = as_text(declared).strip(), self._api.base_url
        if not (is_plain(url) and origin_or_none(url)):
            return ""
        # Many documents mean a path below the base URL, even with a slash before it.
        path = "/" + url.lstrip("./")
        if any(operation.path == path for operation in self._api.operations):
            return path
        if not is_url(base):
            return "" if is_url(url) or self._api.base_path else path
        url = urljoin(f"{base}/", url)
        if url.startswith(f"{base}/"):
            return url.removeprefix(base)
        # A whole URL would be right for only one of the regions.
        return url if urlsplit(url)[:2] == urlsplit(base)[:2] and not self._regions else ""


def _request(operation: TokenOperation) -> dict[str, Json | Guess]:
    parts = {"body": operation.body, "headers": operation.headers, "form": operation.is_form}
    return {"request": f"POST {operation.path}"} | {k: v for k, v in parts.items() if v}


def _is_key_header(scheme: JsonObject) -> bool:
    name = as_text(scheme.get("name"))
    is_header = scheme.get("type") == "apiKey" and as_text(scheme.get("in")).lower() == "header"
    return is_header and name.isascii() and name.replace("-", "").replace("_", "").isalnum()
