"""Asks the API whose a key or a token is, through the `verify` of a login's settings."""

import logging
import re
import secrets
from collections.abc import Iterable, Sequence
from functools import partial
from math import inf
from typing import Literal

from transom.auth.attributes import Choices
from transom.auth.context import AuthContext
from transom.auth.credentials import json_of, stable_id
from transom.auth.errors import INVALID_SECONDS, VALID_SECONDS, AuthUnavailable, TokenRefused
from transom.auth.vendor import is_throttled, text_at
from transom.cache import Cache
from transom.config.logins import VerifySettings
from transom.model import Caller, Credential
from transom.upstream import HttpResponse

log = logging.getLogger("transom")

SENDABLE = re.compile(r"[!-~]+")
"""What a header can carry as a key or token."""

_Refusal = Literal["usual", "page", "none"]
"""How `verify` refuses a wrong key: as usual, by a 2xx that is not JSON, or not at all."""


class Verification:
    """Turns a key or token into its holder, whose requests then carry it. Verdicts are cached."""

    def __init__(
        self,
        context: AuthContext,
        settings: VerifySettings,
        table: str,
        scopes: Iterable[str],
        prefix: str = "",
    ) -> None:
        """`table` names the settings in messages. `prefix` is how the API's keys begin."""
        self._api = context.vendor_api(table)
        self._attributes = context.attributes
        self._limits = context.limits
        self._settings = settings
        self._table = table
        self._scopes = frozenset(scopes)
        self._prefix = prefix
        self._kept = frozenset(settings.keep_headers)
        self._valid: Cache[Caller] = Cache()
        self._invalid: Cache[bool] = Cache()
        self._refusals: Cache[_Refusal] = Cache()

    async def holder(
        self,
        token: str,
        choices: Choices,
        caller_id: str = "",
        *,
        hidden: Sequence[str] = (),
        address: str | None = None,
    ) -> Caller:
        """The holder of `token` at the API of `choices`. Raises `TokenRefused`.

        Without a `caller_id`, the id comes from the account. `hidden` is the login's other secrets.
        A token that comes from a network `address` counts toward that address's limits.
        """
        name = f"{caller_id} {token} {choices}"
        if caller := self._valid.get(name):
            return caller
        return await self._valid.load(
            name, self._check, name, token, choices, caller_id, hidden, address
        )

    def stranger(self, choices: Choices, token: str = "") -> Caller:
        """A caller who is not yet known. Their requests omit the service credential."""
        credential = Credential(self._headers(token) if token else {}, self._kept)
        return Caller("", credential=credential, attributes=self._attributes.values(choices))

    async def _check(
        self,
        name: str,
        token: str,
        choices: Choices,
        caller_id: str,
        hidden: Sequence[str],
        address: str | None,
    ) -> tuple[Caller, float]:
        fingerprint = stable_id("token", name)
        if self._invalid.get(fingerprint):
            raise TokenRefused("the API has just refused it")
        if address is not None:
            await self._limits.count_check(fingerprint, address)
        realm = self._attributes.realm(choices)
        refusal = await self._refusals.load(realm, self._try_a_random_key, choices)
        if refusal == "none":
            raise AuthUnavailable(f"{self._table} verify accepts any key")
        answer = await self._verify(token, choices)
        is_verdict = 200 <= answer.status < 300 or answer.status in (401, 403)
        # For a stored credential, a page is a notice of maintenance, unless wrong keys get one too.
        is_notice = address is None and refusal != "page" and _is_page(answer)
        if not is_verdict or is_throttled(answer) or is_notice:
            raise AuthUnavailable(f"the key check answered {answer.status}, with no verdict")
        account = self._account_in(answer)
        self._limits.record_result(fingerprint, bool(account))
        if not account:
            self._invalid.put(fingerprint, True, INVALID_SECONDS)
            raise TokenRefused(f"the key check answered {answer.status}, with no account")
        evict = partial(self._valid.drop, name)
        credential = Credential(self._headers(token), self._kept, evict, secrets=tuple(hidden))
        caller_id = caller_id or stable_id("account", account)
        caller = Caller(caller_id, account, self._scopes, "passthrough", None, credential)
        found = self._attributes.read(json_of(answer.body))
        return self._attributes.bind(caller, found | choices), VALID_SECONDS

    async def _try_a_random_key(self, choices: Choices) -> tuple[_Refusal, float]:
        answer = await self._verify(self._prefix + secrets.token_hex(20), choices)
        if answer.status >= 500 or answer.status in (408, 429) or is_throttled(answer):
            raise AuthUnavailable(f"the key check answered {answer.status}")
        if not self._account_in(answer):
            return "page" if _is_page(answer) else "usual", inf
        log.error(
            "%s verify gave an account for a random key, so no key is accepted. "
            "Name an operation that needs the key, and keep no credential in keep_headers.",
            self._table,
        )
        return "none", VALID_SECONDS

    async def _verify(self, token: str, choices: Choices) -> HttpResponse:
        stranger = self.stranger(choices, token)
        return await self._api.send(self._settings.verify, stranger, "the key check")

    def _headers(self, token: str) -> dict[str, str]:
        template = self._settings.send.partition(":")[2].strip()
        return {self._settings.header: template.replace("{token}", "{key}").replace("{key}", token)}

    def _account_in(self, answer: HttpResponse) -> str:
        is_success = 200 <= answer.status < 300
        return text_at(json_of(answer.body), self._settings.account) if is_success else ""


def _is_page(answer: HttpResponse) -> bool:
    return 200 <= answer.status < 300 and bool(answer.body.strip()) and json_of(answer.body) is None
