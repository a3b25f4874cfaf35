"""An access token from the client credentials grant (RFC 6749, section 4.4), kept fresh."""

import base64
import logging
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import quote_plus, urlencode

import msgspec

from transom.cache import Cache
from transom.config.upstream import ClientCredentials
from transom.upstream.messages import HttpRequest, Transport, TransportError

logger = logging.getLogger("transom")

_RESPONSE_BYTES = 1 << 20
_RENEW_SECONDS = 60
_KEY = "token"


class _ServiceToken(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[ -~]+\Z")]
    expires_in: float | None = None


class ServiceTokenCache:
    def __init__(self, settings: ClientCredentials, transport: Transport, seconds: float) -> None:
        form = {
            "grant_type": "client_credentials",
            "scope": settings.scope,
            "audience": settings.audience,
        }
        self._request = oauth_request(
            settings.token_url,
            {name: value for name, value in form.items() if value},
            settings.client_id,
            settings.client_secret,
            in_form=settings.auth_method == "client_secret_post",
        )
        self._transport = transport
        self._seconds = seconds
        self._cache: Cache[str] = Cache()

    async def get(self) -> str:
        """Returns a current access token, or raises `TransportError`.

        Concurrent calls that need a new token share one request for it.
        """
        return await self._cache.load(_KEY, self._fetch)

    def reject(self, token: str) -> None:
        if token == self._cache.get(_KEY):
            self._cache.drop(_KEY)

    async def _fetch(self) -> tuple[str, float]:
        try:
            issued = await self._request_token()
        except TransportError as failure:
            logger.error("[upstream] oauth gave no token: %s.", failure.cause)
            cause = f"[upstream] oauth gave no token: {failure.cause}"
            raise TransportError("unsent", cause) from None
        life = issued.expires_in or float("inf")
        return issued.access_token, life - min(_RENEW_SECONDS, life / 2)

    async def _request_token(self) -> _ServiceToken:
        response = await self._transport.fetch(self._request, self._seconds, _RESPONSE_BYTES)
        if response.status != 200:
            raise TransportError("unsent", f"token_url answered {response.status}")
        try:
            # Not strict, since some issuers write `expires_in` as a string.
            return msgspec.json.decode(response.body, type=_ServiceToken, strict=False)
        except (ValueError, RecursionError):
            raise TransportError("unsent", "token_url's answer has no access_token") from None


def oauth_request(
    url: str, form: Mapping[str, str], client_id: str, secret: str | None, *, in_form: bool
) -> HttpRequest:
    """Builds a POST to an OAuth server. The secret is sent by HTTP Basic, unless `in_form`."""
    headers = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
    if secret is None:
        form = {**form, "client_id": client_id}
    elif in_form:
        form = {**form, "client_id": client_id, "client_secret": secret}
    else:
        # RFC 6749, section 2.3.1: both halves are form-encoded first.
        pair = f"{quote_plus(client_id)}:{quote_plus(secret)}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    return HttpRequest("POST", url, headers, urlencode(form).encode(), is_write=True)
