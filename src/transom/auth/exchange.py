"""`[auth.passthrough.exchange]`: trades a key or a password for the API's short-lived token."""

import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from urllib.parse import urlencode

import msgspec
from msgspec import structs

from transom.auth.attributes import Choices
from transom.auth.context import AuthContext
from transom.auth.credentials import json_of
from transom.auth.errors import AuthUnavailable, InvalidCredential
from transom.auth.renewal import T
from transom.auth.vendor import is_throttled, text_at
from transom.auth.verification import SENDABLE, Verification
from transom.config.logins import FIELD, ExchangeSettings, LoginRequest
from transom.model import Caller, Json, at_pointer, fill_caller
from transom.model.values import map_strings

_REFUSALS = (400, 401, 403, 422)
# A larger `expires_in` is a Unix time, in seconds or in milliseconds.
_EPOCH_SECONDS, _EPOCH_MILLISECONDS = 1e9, 1e12


class TokenExchange:
    """Sends the two requests of the API's login, and reads their answers."""

    def __init__(
        self, context: AuthContext, settings: ExchangeSettings, verification: Verification
    ) -> None:
        self.settings = settings
        self._api = context.vendor_api("[auth.passthrough]")
        self._attributes = context.attributes
        self._verification = verification

    async def renewed(self, tokens: T, typed: Mapping[str, str], chosen: Choices) -> T:
        """New tokens: by the refresh token if there is one, or else by logging in.

        `typed` has the `key`, or the `user` and any `password` that is kept.
        """
        can_log_in = bool(typed.get("key") or typed.get("password"))
        if (refresh := self.settings.refresh) and tokens.refresh_token:
            fields = {**typed, "refresh_token": tokens.refresh_token, "token": tokens.access_token}
            try:
                return await self._ask(refresh, fields, tokens, chosen)
            except InvalidCredential:
                if not can_log_in:
                    raise
        if not can_log_in:
            raise InvalidCredential("the token has expired, and nothing is kept to renew it")
        pair = f"{typed.get('user')}:{typed.get('password')}".encode(errors="replace")
        fields = {**typed, "basic": b64encode(pair).decode()}
        return await self._ask(
            self.settings, fields, structs.replace(tokens, refresh_token=""), chosen
        )

    async def _ask(
        self, request: LoginRequest, fields: Mapping[str, str], old: T, choices: Choices
    ) -> T:
        stranger = self._verification.stranger(choices)
        headers, body = _encoded(request, fields, stranger)
        answer = await self._api.send(request.request, stranger, "the API's login", headers, body)
        # A 403 with a web page, for a login that has worked before, is taken for a firewall's.
        is_page = "html" in answer.headers.get("content-type", "")
        is_firewall = answer.status == 403 and is_page and bool(old.access_token)
        if answer.status in _REFUSALS and not (is_throttled(answer) or is_firewall):
            raise InvalidCredential(f"the API's login answered {answer.status}")
        if not 200 <= answer.status < 300 or (data := json_of(answer.body)) is None:
            raise AuthUnavailable(f"the API's login answered {answer.status}, with no token")
        if not SENDABLE.fullmatch(token := text_at(data, self.settings.token)):
            raise InvalidCredential(f"the API's login gave no token at {self.settings.token}")
        refresh = self.settings.refresh
        new = old.with_tokens(
            token, text_at(data, refresh.token) if refresh else None, self._life(data)
        )
        return structs.replace(new, found=self._attributes.read(data) | old.found)

    def _life(self, data: Json) -> float | None:
        """The seconds that `expires_in` points to, which may also be given as a time."""
        if self.settings.expires_in is None:
            return None
        with suppress(LookupError, ValueError):
            text = str(at_pointer(data, self.settings.expires_in))
            if "T" in text:
                return datetime.fromisoformat(text).timestamp() - time.time()
            number = float(text)
            number /= 1000 if number > _EPOCH_MILLISECONDS else 1
            return number - time.time() if number > _EPOCH_SECONDS else number
        return None


def _encoded(
    request: LoginRequest, fields: Mapping[str, str], stranger: Caller
) -> tuple[dict[str, str], bytes | None]:
    """The headers and body of `request`. What a person typed is never searched for braces."""

    def filled(text: str) -> str:
        return FIELD.sub(lambda match: fields[match[1]], fill_caller(text, stranger))

    headers, body = map_strings(request.headers, filled), map_strings(request.body, filled)
    if not all(value.isprintable() for value in headers.values()):
        raise InvalidCredential("what was typed cannot be sent in a header")
    if not body:
        return headers, None
    if request.form:
        form = "application/x-www-form-urlencoded"
        return {"Content-Type": form, **headers}, urlencode(body).encode()
    return {"Content-Type": "application/json", **headers}, msgspec.json.encode(body)
