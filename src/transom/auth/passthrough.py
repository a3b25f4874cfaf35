"""The vendor's own API keys: checked against its API, and sent on."""

import hmac
import logging
import re
import secrets
from collections.abc import Iterable
from functools import partial

import msgspec

from transom.auth.cache import Cache
from transom.auth.credentials import audiences, is_ours, unverified_claims
from transom.auth.limits import AddressLimits
from transom.auth.records import Record, Records
from transom.auth.refusals import INVALID_SECONDS, VALID_SECONDS, Invalid, Unavailable
from transom.config.auth import PassthroughSettings
from transom.model import Caller, Credential, at_pointer
from transom.problems import Problem
from transom.store import Keyring, Store
from transom.upstream import Answer, Request, Upstream

log = logging.getLogger("transom")

_TIMEOUT_SECONDS = 10
_FOR_GOOD = float("inf")
_SENDABLE = re.compile(r"[!-~]+")


class _HashKey(Record, frozen=True):
    key: bytes


class KeyedHash:
    """Names a vendor's key, which may be short enough to guess from a plain hash.

    Its own key is random and sealed, so that the names outlive a change of the server's secret.
    """

    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._records = Records(store, "auth.hash-keys", _HashKey, keyring)
        self._key: Cache[bytes] = Cache(1)

    async def of(self, text: str) -> str:
        key = self._key.get("") or await self._key.load("", self._load)
        return hmac.digest(key, text.encode(), "sha256")[:16].hex()

    async def _load(self) -> tuple[bytes, float]:
        # One that will not open is left alone: it is this server's secret that may be wrong.
        generation = 1
        while True:
            await self._records.add(str(generation), _HashKey(secrets.token_bytes(32)), None)
            if record := await self._records.get(str(generation)):
                return record.key, _FOR_GOOD
            log.warning(
                "The store was sealed with another [server] secret, so callers' ids differ."
            )
            generation += 1


class Passthrough:
    def __init__(
        self,
        settings: PassthroughSettings,
        upstream: Upstream,
        upstream_url: str,
        *,
        personal_headers: frozenset[str],
        keyed_hash: KeyedHash,
        limits: AddressLimits,
        our_names: Iterable[str],
    ) -> None:
        """`personal_headers` need an account, so the check that finds it goes without them."""
        self._settings = settings
        self._upstream = upstream
        method, path = settings.verify.split()
        # Sent as a write, since those follow no redirect.
        self._request = Request(
            method.upper(),
            upstream_url.rstrip("/") + path,
            {"Accept": "application/json"},
            is_write=True,
            timeout=_TIMEOUT_SECONDS,
        )
        self._kept = frozenset(name.lower() for name in settings.keep_headers)
        self._kept_in_check = self._kept - personal_headers
        self._hash = keyed_hash
        self._limits = limits
        self._our_names = {_plain(name) for name in our_names}
        self._valid: Cache[Caller] = Cache()
        self._invalid: Cache[bool] = Cache()
        self._discerning: Cache[bool] = Cache(1)

    def fits(self, credential: str) -> bool:
        """Whether this may be sent to the vendor. A token that was issued for us never is."""
        if not credential.startswith(self._settings.prefix) or is_ours(credential):
            return False
        if claims := unverified_claims(credential):
            named = [claims.get("iss"), *audiences(claims)]
            if any(_plain(str(name)) in self._our_names for name in named):
                return False
        return _SENDABLE.fullmatch(credential) is not None

    async def identify(self, key: str, address: str | None) -> Caller:
        """With no `address` the check is our own, of a grant's key, and is not counted."""
        fingerprint = await self._hash.of(key)
        return self._valid.get(fingerprint) or await self._valid.load(
            fingerprint, partial(self._check, key, fingerprint, address)
        )

    async def _check(self, key: str, fingerprint: str, address: str | None) -> tuple[Caller, float]:
        if self._invalid.get(fingerprint):
            raise Invalid("the API has just refused this key")
        if address is not None:
            await self._limits.count_check(fingerprint, address)
        if not await self._discerning.load("", self._try_a_random_key):
            raise Unavailable("[auth.passthrough] verify accepts any key")
        answer = await self._ask(key)
        if not (_is_success(answer) or answer.status in (401, 403)):
            raise Unavailable(f"the key check answered {answer.status}")
        account = self._account_in(answer)
        self._limits.note_verdict(fingerprint, account is not None)
        if account is None:
            self._invalid.put(fingerprint, True, INVALID_SECONDS)
            raise Invalid(f"the key check answered {answer.status}, with no account")
        credential = Credential(
            self._headers(key), self._kept, partial(self._valid.drop, fingerprint)
        )
        scopes = frozenset(self._settings.scopes)
        caller = Caller(
            f"passthrough:{fingerprint}", account, scopes, "passthrough", None, credential
        )
        return caller, VALID_SECONDS

    async def _try_a_random_key(self) -> tuple[bool, float]:
        answer = await self._ask(self._settings.prefix + secrets.token_hex(20))
        if answer.status >= 500 or answer.status in (408, 429):
            raise Unavailable(f"the key check answered {answer.status}")
        if self._account_in(answer) is None:
            return True, _FOR_GOOD
        log.error(
            "[auth.passthrough] verify gave an account for a random key, so no key is accepted. "
            "Name an operation that needs the key, and keep no credential in keep_headers."
        )
        return False, VALID_SECONDS

    async def _ask(self, key: str) -> Answer:
        unknown = Caller("", credential=Credential(self._headers(key), self._kept_in_check))
        try:
            answer = await self._upstream.send(self._request, unknown)
        except Problem as problem:
            raise Unavailable(f"the key check got no answer ({problem.code})") from None
        if answer.too_large:
            raise Unavailable("the key check's answer is too large")
        return answer

    def _headers(self, key: str) -> dict[str, str]:
        name, _, template = self._settings.send.partition(":")
        return {name: template.strip().replace("{key}", key)}

    def _account_in(self, answer: Answer) -> str | None:
        if not _is_success(answer):
            return None
        try:
            body = msgspec.json.decode(answer.body.decode("utf-8-sig"))
            account = at_pointer(body, self._settings.account)
        except (ValueError, LookupError, RecursionError):
            return None
        return str(account) if type(account) in (str, int) and account != "" else None


def _plain(url: str) -> str:
    return url.lower().rstrip("/")


def _is_success(answer: Answer) -> bool:
    return 200 <= answer.status < 300
