"""The store: SQLite or PostgreSQL behind one interface, and its encryption."""

from transom.store.base import Lease, Put, Store, StoreUnavailable
from transom.store.blobs import Blob, BlobGone, Blobs, QuotaExceeded
from transom.store.keyring import Keyring, load_keyring
from transom.store.location import default_location, describe_location, is_postgres
from transom.store.postgres import PostgresStore
from transom.store.rotation import load_stored_keys, reseal
from transom.store.sqlite import SqliteStore

__all__ = [
    "Blob",
    "BlobGone",
    "Blobs",
    "Keyring",
    "Lease",
    "Put",
    "QuotaExceeded",
    "Store",
    "StoreUnavailable",
    "default_location",
    "describe_location",
    "load_keyring",
    "load_stored_keys",
    "make_store",
    "reseal",
]


def make_store(location: str) -> Store:
    """The store at a path or a `postgresql://` URL. Nothing is touched until `open()`."""
    return PostgresStore(location) if is_postgres(location) else SqliteStore(location)
