"""Cursors: a place in an answer, signed for one caller, tool and arguments.

A cursor is at most 63 characters of base64url, then `.` and the source's own token if it has one.
"""

import struct
from base64 import b64decode, urlsafe_b64encode
from time import time

from msgspec import Struct

from transom.calls.budget.positions import ANCHOR_BYTES, Position
from transom.calls.digests import canonical
from transom.model import Call
from transom.problems import Problem, invalid_arguments
from transom.store import Keyring

_LIFE_SECONDS = 24 * 3600
_MAC_BYTES = 12
_PURPOSE = "cursor"


class Place(Struct, frozen=True):
    token: str | None = None
    """Which answer: the source's page token or, for a write, its record."""
    position: Position = ()
    anchor: bytes = b""


class Cursors:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def issue(self, call: Call, place: Place) -> str:
        steps = struct.pack(f"!{len(place.position)}I", *place.position)
        body = struct.pack("!I", int(time()) + _LIFE_SECONDS) + place.anchor + steps
        mac = self._keyring.sign(_PURPOSE, _signed(call, body, place.token))[:_MAC_BYTES]
        head = _encode(mac + body)
        return head if place.token is None else f"{head}.{place.token}"

    def open(self, call: Call, cursor: str) -> Place:
        head, dot, rest = cursor.partition(".")
        token = rest if dot else None
        try:
            raw = b64decode(head + "==", altchars=b"-_")
        except ValueError:
            raise _not_ours() from None
        mac, body = raw[:_MAC_BYTES], raw[_MAC_BYTES:]
        genuine = body and self._keyring.verify(_PURPOSE, _signed(call, body, token), mac)
        if not genuine or _encode(raw) != head:
            raise _not_ours()
        if int.from_bytes(body[:4]) < time():
            raise Problem(
                "cursor_stale", "This cursor is over 24 hours old. Start again with no pageCursor."
            )
        anchor, steps = body[4 : 4 + ANCHOR_BYTES], body[4 + ANCHOR_BYTES :]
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
