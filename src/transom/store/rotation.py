"""Rotation of the server's secret, with no record lost.

`reseal` works from tables and the headers of values, so it needs no list of the kinds of record.
Two things cannot be encrypted again, and the store keeps their keys instead: the names by which
records are found, and the cursors that clients and jobs hold.
"""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from itertools import count
from typing import Any, Literal, NamedTuple, get_args

from transom.problems import SetupError
from transom.store.base import Store, StoreUnavailable, decode_key
from transom.store.blobs import chunk_binding
from transom.store.keyring import HEADER_BYTES, Keyring, NamedKind
from transom.store.records import Record, Records

CURSORS = "cursor"
"""The keyring's purpose for cursors. Only keys of this purpose are kept once retired."""

GRACE_SECONDS = 600
"""How long a client's cursor outlives `reseal`, which is as long as a snapshot lasts.

The time is short, since a secret may be changed because it has leaked.
"""

# A job may still use a cursor that it got earlier, until that is a day old.
_RETIRED_SECONDS = 25 * 3600
_NAMING_KEYS = "keys.naming"
_RETIRED_KEYS = "keys.retired"
_SCAN_ROWS = 100


class EncryptedTable(NamedTuple):
    """A table whose column `value` may be encrypted, and whose primary key has two columns."""

    name: str
    key: str
    least_key: tuple[object, object]
    binding: Callable[[Any, Any], tuple[str, str]]
    """Maps a row's primary key to the space and the key under which its value was encrypted."""


ENCRYPTED_TABLES = (
    EncryptedTable(
        "transom_records",
        "space, key",
        ("", b""),
        lambda space, key: (space, decode_key(key)),
    ),
    EncryptedTable("transom_chunks", "blob, number", ("", 0), chunk_binding),
)


class _NamingKey(Record, frozen=True):
    """The HMAC key behind `Keyring.name`, stored so that names outlive a change of secret."""

    key: bytes


class _RetiredKeys(Record, frozen=True):
    """A former secret's keys for cursors, and the time until which clients may use them."""

    until: float
    keys: dict[str, bytes]


async def load_stored_keys(store: Store, keyring: Keyring) -> None:
    """Gives `keyring` its naming keys and its retired ones. Raises `SetupError`."""
    retired = Records(store, _RETIRED_KEYS, _RetiredKeys, keyring)
    for tries_left in (2, 1, 0):  # A pooler may hand out a connection that has just ended.
        try:
            for kind in get_args(NamedKind):
                keyring.naming_keys[kind] = await _naming_key(store, keyring, kind)
            keyring.retired = [(record.until, record.keys) async for record in retired.all()]
            return
        except StoreUnavailable as fault:
            if not tries_left:
                raise SetupError(f"The store failed: {fault}. Check it, and start again.") from None


async def _naming_key(store: Store, keyring: Keyring, kind: NamedKind) -> bytes:
    """The first stored key that decrypts, so that a server with a wrong secret harms no other.

    A new key is derived from the secret, so records that were named before the key was stored
    are still found.
    """
    records, numbers = Records(store, _NAMING_KEYS, _NamingKey, keyring), count()
    own = _NamingKey(keyring.export(kind)[0][f"sign {kind}"])
    while not (stored := [record async for record in records.all(f"{kind}/")]):
        try:
            await records.add(f"{kind}/{next(numbers)}", own, None)
        except StoreUnavailable:  # A server with a full store still serves reads.
            return own.key
    return stored[0].key


async def forget_lost_keys(store: Store, keyring: Keyring) -> int:
    """Deletes the naming keys that no secret decrypts, which never expire, and counts them."""
    lost = [
        key
        async for key, value in store.scan(_NAMING_KEYS)
        if keyring.decrypt(_NAMING_KEYS, key, value) is None
    ]
    return sum([await store.delete(_NAMING_KEYS, key) for key in lost])


async def reseal(store: Store, keyring: Keyring) -> tuple[int, int]:
    """Encrypts every value again with the first secret, and retires the other secrets.

    Counts the values that were done, and those that are unreadable. Servers may run meanwhile.
    """
    outcomes: Counter[str] = Counter()
    for table in ENCRYPTED_TABLES:
        async for key in _outdated_rows(store, keyring, table):
            outcomes[await _reseal_row(store, keyring, table, key)] += 1
    retired = Records(store, _RETIRED_KEYS, _RetiredKeys, keyring)
    for keys in keyring.export(CURSORS)[1:]:
        record = _RetiredKeys(store.now() + GRACE_SECONDS, dict(keys))
        await retired.put(keys["id"].hex()[:8], record, _RETIRED_SECONDS)
    return outcomes["resealed"], outcomes["unreadable"]


async def _outdated_rows(
    store: Store, keyring: Keyring, table: EncryptedTable
) -> AsyncIterator[tuple[object, ...]]:
    """The keys of the rows that another secret encrypted. Only each value's header is read."""
    scan = f"""
        SELECT {table.key}, substr(value, 1, {HEADER_BYTES}) FROM {table.name}
        WHERE ({table.key}) > ($1, $2) ORDER BY {table.key} LIMIT {_SCAN_ROWS}"""
    after: tuple[object, ...] = table.least_key
    while rows := await store.read(scan, *after):
        for *key, header in rows:
            after = tuple(key)
            if keyring.is_outdated(header or b""):
                yield after


async def _reseal_row(
    store: Store, keyring: Keyring, table: EncryptedTable, key: tuple[object, ...]
) -> Literal["resealed", "unreadable", "needless"]:
    """Encrypts one row again. A value that a server changes meanwhile is read again."""
    row, binding = f"({table.key}) = ($1, $2) AND expires > {{now}}", table.binding(*key)
    rewrite = f"UPDATE {table.name} SET value = $4 WHERE {row} AND value = $3"
    while rows := await store.read(f"SELECT value FROM {table.name} WHERE {row}", *key):
        if not keyring.is_outdated(value := rows[0][0]):
            break
        if (plain := keyring.decrypt(*binding, value)) is None:
            return "unreadable"
        if await store.change(rewrite, *key, value, keyring.encrypt(*binding, plain)):
            return "resealed"
    return "needless"
