"""The hash by which a vendor's key is known in the store and in the log."""

import hmac
import secrets

from transom.auth.errors import AuthUnavailable
from transom.cache import Cache
from transom.store import Keyring, Store
from transom.store.records import Record, Records

LOST_SECRET = (
    "The store was written with a secret that this server lacks. Callers would get new ids, so a "
    "retried write would be sent twice. Restore the .secret file beside the store, or list the "
    'old secret: [server] secret = ["NEW", "OLD"]. If it is lost, run `transom secret forget`.'
)

_FOREVER = float("inf")
_HASH_KEYS = "auth.hash-keys"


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
