"""What tells the items of a list apart, and a set that holds that in eight bytes for each."""

from base64 import urlsafe_b64encode
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Literal

from msgspec import Raw, Struct, field

from transom.answers.signs import IDS
from transom.model.raw_json import batches_of, members_of

CHECKSUM_LENGTH = 4

_FINGERPRINT_BYTES = 8
_BUCKETS = 1024
_MOST_ON_A_PAGE = 100_000
_NAMING = ("id", "key", "name", "sha", "slug", "number", "code", "email")

Identity = Literal["id", "content", "none"]


class FingerprintSet(Struct):
    """A Python set would take ten times the memory."""

    buckets: dict[int, bytearray] = field(default_factory=dict)

    def add(self, fingerprint: bytes) -> bool:
        """Whether it is new."""
        number = int.from_bytes(fingerprint[:2]) % _BUCKETS
        bucket = self.buckets.setdefault(number, bytearray())
        if is_new := bucket.find(fingerprint) < 0:
            bucket += fingerprint
        return is_new


def id_of(item: Raw) -> Raw | None:
    members = members_of(item)
    found = next((members[name] for name in IDS if name in members), None)
    return None if found is None or bytes(found) == b"null" else found


def fingerprints_of(the_list: Raw) -> tuple[Identity, bytes]:
    """Of the items' ids if each has its own, and else of their whole content."""
    items: list[Raw] = []
    batches = batches_of(the_list)
    for batch in batches:
        items += batch
        if len(items) > _MOST_ON_A_PAGE:  # They are only counted.
            return "none", bytes(_FINGERPRINT_BYTES * (len(items) + sum(map(len, batches))))
    ids = list(map(_typed_id, items))
    if all(ids) and len(set(ids)) == len(ids):
        return "id", b"".join(map(_fingerprint, ids))
    contents = list(map(_fingerprint, items))
    return "content" if len(set(contents)) == len(contents) else "none", b"".join(contents)


def each_fingerprint(fingerprints: bytes) -> Iterator[bytes]:
    starts = range(0, len(fingerprints), _FINGERPRINT_BYTES)
    return (fingerprints[start : start + _FINGERPRINT_BYTES] for start in starts)


def label_of(item: Raw) -> bytes:
    """What stays the same when an item is edited: its id, or else whatever seems to name it."""
    if found := id_of(item):
        return bytes(found)
    named = (raw for name, raw in members_of(item).items() if name.lower().endswith(_NAMING))
    return b",".join(named) or bytes(item)


def checksum_of(labels: Sequence[bytes]) -> str:
    """Short enough for a cursor, and the same in any order."""
    return urlsafe_b64encode(blake2b(b"\n".join(sorted(labels)), digest_size=3).digest()).decode()


def _typed_id(item: Raw) -> bytes:
    """A search may list things of several types, each with ids of its own."""
    members = members_of(item)
    found = next((bytes(members[name]) for name in IDS if name in members), b"null")
    return b"" if found == b"null" else found + bytes(members.get("type", b""))


def _fingerprint(data: bytes | Raw) -> bytes:
    return blake2b(data, digest_size=_FINGERPRINT_BYTES).digest()
