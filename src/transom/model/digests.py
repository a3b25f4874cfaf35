"""Stable SHA-256 digests of JSON values."""

from base64 import urlsafe_b64encode
from hashlib import sha256

import msgspec

from transom.model import Json

canonical = msgspec.json.Encoder(order="sorted", decimal_format="number").encode


def digest(*values: Json) -> str:
    """Hashes `values` to 32 URL-safe characters. It must never change: it keys stored records."""
    return urlsafe_b64encode(sha256(canonical(values)).digest()[:24]).decode()
