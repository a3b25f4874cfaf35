"""Cursors: a place in an answer, signed for one caller, tool and arguments.

A cursor is at most 60 characters of base64url, then `.` and the source's own token if it has one.
"""

import struct
from base64 import b64decode, urlsafe_b64encode
from math import ceil
from time import time

from msgspec import Struct

from transom.calls.budget.positions import ANCHOR_BYTES, Position
from transom.calls.digests import canonical
from transom.model import Call
from transom.problems import Problem, invalid_arguments
from transom.store import Keyring

_LIFE_SECONDS = 24 * 3600
_MAC_BYTES = 12
# The expiry counts in ticks, which three bytes hold until the year 2106.
_TICK_SECONDS = 256
_EXPIRY_BYTES = 3
_PURPOSE = "cursor"


class Place(Struct, frozen=True):
    token: str | None = None
    """Which answer: the source's page token or, for a write, its record."""
    position: Position = ()
    anchor: bytes = b""
    """Empty in a write's recorded answer, which cannot change."""


class Cursors:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def issue(self, call: Call, place: Place) -> str:
        steps = struct.pack(f"!{len(place.position)}I", *place.position)
        expiry = ceil((time() + _LIFE_SECONDS) / _TICK_SECONDS)
        body = expiry.to_bytes(_EXPIRY_BYTES) + place.anchor + steps
        mac = self._keyring.sign(_PURPOSE, _signed(call, body, place.token))[:_MAC_BYTES]
        head = _encode(mac + body)
        return head if place.token is None else f"{head}.{place.token}"

    def open(self, call: Call, cursor: str) -> Place:
        head, dot, tail = cursor.partition(".")
        token = tail if dot else None
        try:
            raw = b64decode(head + "==", altchars=b"-_")
        except ValueError:
            raise _not_ours() from None
        mac, body = raw[:_MAC_BYTES], raw[_MAC_BYTES:]
        genuine = body and self._keyring.verify(_PURPOSE, _signed(call, body, token), mac)
        if not genuine or _encode(raw) != head:
            raise _not_ours()
        if int.from_bytes(body[:_EXPIRY_BYTES]) * _TICK_SECONDS < time():
            raise Problem(
                "cursor_stale", "This cursor is over 24 hours old. Start again with no pageCursor."
            )
        # Steps take four bytes each, so the length tells whether an anchor comes before them.
        rest = body[_EXPIRY_BYTES:]
        anchor = rest[:ANCHOR_BYTES] if len(rest) % 4 else b""
        steps = rest[len(anchor) :]
        return Place(token, struct.unpack(f"!{len(steps) // 4}I", steps), anchor)


def _encode(raw: bytes) -> str:
    return urlsafe_b64encode(raw).rstrip(b"=").decode()


def _signed(call: Call, body: bytes, token: str | None) -> bytes:
    tool = call.tool
    return canonical((call.caller.id, tool.name, tool.upstream, call.arguments, body, token))


def _not_ours() -> Problem:
    detail = (
        "This cursor was not issued to this caller for this tool and these arguments. Copy "
        "nextCursor exactly and keep the other arguments as they were, or start again without it."
    )
    return invalid_arguments(("/pageCursor", detail))
