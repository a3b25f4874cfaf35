"""An access token from the client credentials grant (RFC 6749, section 4.4), kept fresh."""

import asyncio
import base64
import logging
import time
from typing import Annotated
from urllib.parse import quote_plus, urlencode

import msgspec

from transom.config.settings import ClientCredentials
from transom.upstream.messages import NoAnswer, Request, Transport

log = logging.getLogger("transom")

_ANSWER_BYTES = 1 << 20
_RENEW_SECONDS = 60


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[ -~]+\Z")]
    expires_in: float | None = None


class Tokens:
    def __init__(self, settings: ClientCredentials, transport: Transport, seconds: float) -> None:
        self._request = _token_request(settings)
        self._transport = transport
        self._seconds = seconds
        self._token = ""
        self._renew_at = 0.0
        self._fetching: asyncio.Task[str | NoAnswer] | None = None

    async def get(self) -> str:
        """Calls that need a new token share one request for it. Raises `NoAnswer`."""
        if time.monotonic() < self._renew_at:
            return self._token
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        outcome = await asyncio.shield(self._fetching)
        if isinstance(outcome, NoAnswer):
            raise NoAnswer("unsent", f"[upstream] oauth gave no token: {outcome.cause}")
        return outcome

    def reject(self, token: str) -> None:
        if token == self._token:
            self._renew_at = 0.0

    async def _fetch(self) -> str | NoAnswer:
        """Returns its failure, as every call that waited may be gone by then."""
        started = time.monotonic()
        try:
            grant = await self._ask()
        except NoAnswer as failure:
            log.error("[upstream] oauth gave no token: %s.", failure.cause)
            return failure
        life = grant.expires_in or float("inf")
        self._token = grant.access_token
        self._renew_at = started + life - min(_RENEW_SECONDS, life / 2)
        return self._token

    async def _ask(self) -> _Grant:
        answer = await self._transport.fetch(self._request, self._seconds, _ANSWER_BYTES)
        if answer.status != 200:
            raise NoAnswer("unsent", f"token_url answered {answer.status}")
        try:
            # Not strict, since some issuers write `expires_in` as a string.
            return msgspec.json.decode(answer.body, type=_Grant, strict=False)
        except (ValueError, RecursionError):
            raise NoAnswer("unsent", "token_url's answer has no access_token") from None


def _token_request(settings: ClientCredentials) -> Request:
    form = {
        "grant_type": "client_credentials",
        "scope": settings.scope,
        "audience": settings.audience,
    }
    headers = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
    if settings.auth_method == "client_secret_post":
        form |= {"client_id": settings.client_id, "client_secret": settings.client_secret}
    else:
        # RFC 6749, section 2.3.1: both halves are form-encoded first.
        pair = f"{quote_plus(settings.client_id)}:{quote_plus(settings.client_secret)}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    body = urlencode({name: value for name, value in form.items() if value}).encode()
    return Request("POST", settings.token_url, headers, body, is_write=True)
