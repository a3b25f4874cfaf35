"""What tells the items of a list apart, and a set that holds that in eight bytes for each."""

import struct
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from hashlib import blake2b

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import replace

from transom.answers.members import IDS, names_an_id
from transom.model.raw_json import NULL, Members, batches_of, json_list, members_of
from transom.model.result import Identity, PageFacts
from transom.naming import cached_by_name

CHECKSUM_LENGTH = 4

_FINGERPRINT_BYTES = 8
_FINGERPRINT = struct.Struct(f"{_FINGERPRINT_BYTES}s")
_BUCKETS = 1024
_MOST_ON_A_PAGE = 100_000
_KEYS = ("key", "name", "sha", "slug", "number", "code", "email")
# A search may list things of several types or indexes, each with ids of its own.
_SCOPES = ("type", "_index")


class _Usual(Struct):
    """An item's `id`, `type` and `_index`, which msgspec reads without decoding the rest."""

    id: Raw
    type: Raw = Raw()
    index: Raw = field(default=Raw(), name="_index")


_decode_usual = msgspec.json.Decoder(list[_Usual]).decode


class FingerprintSet(Struct):
    """A compact set of fingerprints. A Python set would take ten times the memory."""

    buckets: dict[int, bytearray] = field(default_factory=dict)

    def add(self, fingerprints: bytes) -> set[int]:
        """Adds `fingerprints`, and returns the indexes of those that were in the set already."""
        known, buckets = set(), self.buckets
        for place, (fingerprint,) in enumerate(_FINGERPRINT.iter_unpack(fingerprints)):
            number = (fingerprint[0] << 8 | fingerprint[1]) % _BUCKETS
            if (bucket := buckets.get(number)) is None:
                buckets[number] = bytearray(fingerprint)
            elif bucket.find(fingerprint) < 0:
                bucket += fingerprint
            else:
                known.add(place)
        return known


def id_in(members: Members) -> Raw | None:
    for name in IDS:
        if name in members:
            return None if members[name] == NULL else members[name]
    return None


def keys_of(items: Sequence[Raw]) -> tuple[Identity, list[bytes]]:
    """A key for each item: the first of its id, its label and its content that is unique.

    An id or a label stays the same when an item is edited, or holds a signed URL.
    """
    ids = _ids_of(items)
    if all(ids) and len(set(ids)) == len(ids):
        return "id", ids
    labels = list(map(label_of, items))
    if len(set(labels)) == len(labels):
        return "label", labels
    contents = list(map(bytes, items))
    return "content" if len(set(contents)) == len(contents) else "none", contents


def label_of(item: Raw) -> bytes:
    """An item's id, or else its naming members, such as `dag_id` or `key`, or else all of it."""
    members = members_of(item)
    named = (raw for name, raw in members.items() if _may_name(name))
    return _scoped_id(members) or b",".join(named) or bytes(item)


def with_fingerprints(facts: PageFacts, the_list: Raw) -> PageFacts:
    facts = replace(facts, list_bytes=len(the_list))
    items: list[Raw] = []
    batches = batches_of(the_list)
    for batch in batches:
        items += batch
        if len(items) > _MOST_ON_A_PAGE:
            return replace(facts, identity="none", only_counted=len(items) + sum(map(len, batches)))
    identity, keys = keys_of(items)
    content_sum = sum(as_numbers(_fingerprints(items))) % 2**63 if identity == "label" else 0
    return replace(
        facts, identity=identity, fingerprints=_fingerprints(keys), content_sum=content_sum
    )


def _fingerprints(keys: Sequence[bytes | Raw]) -> bytes:
    return b"".join(blake2b(key, digest_size=_FINGERPRINT_BYTES).digest() for key in keys)


def as_numbers(fingerprints: bytes) -> Sequence[int]:
    return memoryview(fingerprints).cast("Q")


def checksum_of(keys: Sequence[bytes]) -> str:
    """A checksum of `keys` that is short enough for a cursor, and the same in any order."""
    return urlsafe_b64encode(blake2b(b"\n".join(sorted(keys)), digest_size=3).digest()).decode()


def _ids_of(items: Sequence[Raw]) -> list[bytes]:
    """Each item's id, which is empty for an item that has none."""
    try:
        usual = _decode_usual(json_list(items))
    except (msgspec.ValidationError, RecursionError):
        return [_scoped_id(members_of(item)) for item in items]
    return [b"" if it.id == NULL else b"".join((it.id, it.type, it.index)) for it in usual]


def _scoped_id(members: Members) -> bytes:
    if (found := id_in(members)) is None:
        return b""
    return b"".join([found, *(members[name] for name in _SCOPES if name in members)])


@cached_by_name
def _may_name(name: str) -> bool:
    return names_an_id(name) or name.lower().endswith(_KEYS)
