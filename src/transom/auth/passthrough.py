"""The vendor's own API keys, which are checked against its API and then sent with each call."""

import hmac
import logging
import re
import secrets
from functools import partial

import msgspec

from transom.auth.context import AuthContext
from transom.auth.credentials import audiences, is_ours, unverified_claims
from transom.auth.errors import INVALID_SECONDS, VALID_SECONDS, AuthUnavailable, InvalidCredential
from transom.cache import Cache
from transom.config import Settings
from transom.model import Caller, Credential, at_pointer
from transom.problems import Problem, SetupError
from transom.store import Keyring, Store
from transom.store.records import Record, Records
from transom.upstream import HttpRequest, HttpResponse, Upstream

log = logging.getLogger("transom")

LOST_SECRET = (
    "The store was written with a secret that this server lacks. Callers would get new ids, so a "
    "retried write would be sent twice. Restore the .secret file beside the store, or list the "
    'old secret: [server] secret = ["NEW", "OLD"]. If it is lost, run `transom secret forget`.'
)

_TIMEOUT_SECONDS = 10
_FOREVER = float("inf")
_HASH_KEYS = "auth.hash-keys"
_SENDABLE = re.compile(r"[!-~]+")


class _HashKey(Record, frozen=True):
    key: bytes


class KeyedHash:
    """An HMAC that identifies a vendor's key, which may be short enough to guess from a plain hash.

    Its own key is random and stored encrypted, so that ids outlive a change of the server's secret.
    """

    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._store = store
        self._records = Records(store, _HASH_KEYS, _HashKey, keyring)
        self._key: Cache[bytes] = Cache(1)

    async def of(self, text: str) -> str:
        key = await self._key.load("", self._load)
        return hmac.digest(key, text.encode(), "sha256")[:16].hex()

    async def is_lost(self) -> bool:
        """Whether the store has a key, and none of the server's secrets decrypts it."""
        is_stored = bool([name async for name, _ in self._store.scan(_HASH_KEYS)])
        return is_stored and await self._stored() is None

    async def forget(self) -> None:
        """Deletes the stored key, so that every caller gets a new id."""
        await self._records.clear("")

    async def _load(self) -> tuple[bytes, float]:
        if (key := await self._stored()) is None:
            await self._records.add("1", _HashKey(secrets.token_bytes(32)), None)
            key = await self._stored()
        if key is None:
            raise AuthUnavailable(LOST_SECRET)
        return key, _FOREVER

    async def _stored(self) -> bytes | None:
        """The first stored key that decrypts. Stores of formats 1 and 2 may have several."""
        keys = [record.key async for record in self._records.all()]
        return keys[0] if keys else None


class Passthrough:
    """Identifies a caller by sending their key to the API's `verify` operation."""

    def __init__(self, context: AuthContext, upstream: Upstream | None, upstream_url: str) -> None:
        if upstream is None or not upstream_url:
            raise SetupError("[auth.passthrough] checks keys against the API. Set [upstream] url.")
        assert context.settings.auth.passthrough
        self._settings = settings = context.settings.auth.passthrough
        self._upstream = upstream
        method, path = settings.verify.split()
        # The check is marked as a write, since a write follows no redirect.
        self._request = HttpRequest(
            method.upper(),
            upstream_url.rstrip("/") + path,
            {"Accept": "application/json"},
            is_write=True,
            timeout=_TIMEOUT_SECONDS,
        )
        self._kept = frozenset(settings.keep_headers)
        self.hash = KeyedHash(context.store, context.keyring)
        self._limits = context.limits
        self._own_identifiers = _own_identifiers(context.settings)
        self._valid: Cache[Caller] = Cache()
        self._invalid: Cache[bool] = Cache()
        self._rejects_bad_keys: Cache[bool] = Cache(1)

    def accepts(self, credential: str) -> bool:
        """Whether `credential` may be sent to the vendor. A token for this server may not."""
        if not credential.startswith(self._settings.prefix) or is_ours(credential):
            return False
        if claims := unverified_claims(credential):
            named = [claims.get("iss"), *audiences(claims)]
            if any(_normalized(str(name)) in self._own_identifiers for name in named):
                return False
        return _SENDABLE.fullmatch(credential) is not None

    async def identify(self, key: str, address: str | None) -> Caller:
        """The key's holder. A grant's key comes with no `address`, and counts toward no limit."""
        fingerprint = await self.hash.of(key)
        return await self._valid.load(fingerprint, self._check, key, fingerprint, address)

    async def _check(self, key: str, fingerprint: str, address: str | None) -> tuple[Caller, float]:
        if self._invalid.get(fingerprint):
            raise InvalidCredential("the API has just refused this key")
        if address is not None:
            await self._limits.count_check(fingerprint, address)
        if not await self._rejects_bad_keys.load("", self._try_a_random_key):
            raise AuthUnavailable("[auth.passthrough] verify accepts any key")
        answer = await self._verify(key)
        if not (200 <= answer.status < 300 or answer.status in (401, 403)):
            raise AuthUnavailable(f"the key check answered {answer.status}")
        account = self._account_in(answer)
        self._limits.record_result(fingerprint, account is not None)
        if account is None:
            self._invalid.put(fingerprint, True, INVALID_SECONDS)
            raise InvalidCredential(f"the key check answered {answer.status}, with no account")
        evict = partial(self._valid.drop, fingerprint)
        credential = Credential(self._headers(key), self._kept, evict)
        caller_id, scopes = f"passthrough:{fingerprint}", frozenset(self._settings.scopes)
        return Caller(caller_id, account, scopes, "passthrough", None, credential), VALID_SECONDS

    async def _try_a_random_key(self) -> tuple[bool, float]:
        answer = await self._verify(self._settings.prefix + secrets.token_hex(20))
        if answer.status >= 500 or answer.status in (408, 429):
            raise AuthUnavailable(f"the key check answered {answer.status}")
        if self._account_in(answer) is None:
            return True, _FOREVER
        log.error(
            "[auth.passthrough] verify gave an account for a random key, so no key is accepted. "
            "Name an operation that needs the key, and keep no credential in keep_headers."
        )
        return False, VALID_SECONDS

    async def _verify(self, key: str) -> HttpResponse:
        unknown = Caller("", credential=Credential(self._headers(key), self._kept))
        try:
            answer = await self._upstream.send(self._request, unknown)
        except Problem as problem:
            raise AuthUnavailable(f"the key check got no answer ({problem.code})") from None
        if answer.too_large:
            raise AuthUnavailable("the key check's answer is too large")
        return answer

    def _headers(self, key: str) -> dict[str, str]:
        template = self._settings.send.partition(":")[2]
        return {self._settings.header: template.strip().replace("{key}", key)}

    def _account_in(self, answer: HttpResponse) -> str | None:
        if not 200 <= answer.status < 300:
            return None
        try:
            body = msgspec.json.decode(answer.body.decode("utf-8-sig"))
            account = at_pointer(body, self._settings.account)
        except (ValueError, LookupError, RecursionError):
            return None
        return str(account) if type(account) in (str, int) and account != "" else None


def _own_identifiers(settings: Settings) -> set[str]:
    """What a token that was issued for this server may have as its `iss` or `aud`."""
    base, auth = settings.server.public_url, settings.auth
    names = [base, *(base and base.rstrip("/") + path for path in settings.endpoints)]
    if auth.issuer:
        names += [auth.issuer.url, auth.issuer.audience]
    if auth.oauth and auth.oauth.oidc:
        names.append(auth.oauth.oidc.url)
    return {_normalized(name) for name in names if name}


def _normalized(url: str) -> str:
    return url.lower().rstrip("/")
