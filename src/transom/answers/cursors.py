"""Cursors: a position in an answer, signed for one caller, tool and set of arguments.

A cursor is at most 64 characters of base64url, then `.` and the source's page token if it has one.
A token may be a field's value, so where the tool redacts, it comes encrypted, after `~`.
Each step of a position goes one level down: an index in a list, a hash of a key in an object (so
that it holds whichever fields are selected), or an offset in a string.
"""

import re
import struct
from base64 import b64decode, urlsafe_b64encode
from math import ceil
from time import time
from zlib import crc32

from msgspec import Struct

from transom.model import Call
from transom.model.digests import canonical
from transom.problems import Problem, invalid_arguments
from transom.store import Keyring
from transom.store.rotation import CURSORS

Position = tuple[int, ...]

MAX_STEPS = 6
CHECKSUM_BYTES = 4
SNAPSHOT_BYTES = 5
_LIFE_SECONDS = 24 * 3600
_MAC_BYTES = 12
# The expiry counts in ticks, which three bytes hold until the year 2106.
_TICK_SECONDS = 256
_EXPIRY_BYTES = 3
_PARTS = re.compile(r"([^.~]*)([.~]?)(.*)", re.DOTALL)


class Cursor(Struct, frozen=True):
    """A cursor's content, once its signature has been verified."""

    token: str | None = None
    """Names the answer: the source's page token or, for a write, the id of its record."""
    position: Position = ()
    checksum: bytes = b""
    """A checksum of the part already read. Empty for a write, whose answer cannot change."""
    snapshot: bytes = b""
    """The name under which the answer was kept, if there was room."""


class Cursors:
    """Issues and verifies the text of cursors."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def issue(self, call: Call, cursor: Cursor) -> str:
        steps = struct.pack(f"!{len(cursor.position)}I", *cursor.position)
        expiry = ceil((time() + _LIFE_SECONDS) / _TICK_SECONDS)
        body = expiry.to_bytes(_EXPIRY_BYTES) + cursor.checksum + cursor.snapshot + steps
        mac = self._keyring.sign(CURSORS, _signed(call, body, cursor.token))[:_MAC_BYTES]
        head = _encode(mac + body)
        if cursor.token is None:
            return head
        if not call.tool.output.redact:
            return f"{head}.{cursor.token}"
        # The encryption is repeatable, since a caller detects an endless list by a repeated cursor.
        encrypted = self._keyring.encrypt(CURSORS, head, cursor.token.encode(), repeatable=True)
        return f"{head}~{_encode(encrypted)}"

    def open(self, call: Call, cursor: str) -> Cursor:
        parts = _PARTS.fullmatch(cursor)
        assert parts is not None
        head, mark, tail = parts.groups()
        raw, token = _decode(head), tail if mark else None
        keyring = self._keyring.with_retired(_held_since(call))
        if mark == "~":
            if (plain := keyring.decrypt(CURSORS, head, _decode(tail))) is None:
                raise _not_ours()
            token = plain.decode()
        mac, body = raw[:_MAC_BYTES], raw[_MAC_BYTES:]
        genuine = body and keyring.verify(CURSORS, _signed(call, body, token), mac)
        if not genuine:
            raise _not_ours()
        if int.from_bytes(body[:_EXPIRY_BYTES]) * _TICK_SECONDS < time():
            raise Problem(
                "cursor_stale", "This cursor is over 24 hours old. Start again with no pageCursor."
            )
        # Steps take four bytes each, so the length tells whether other fields come before them.
        rest, checksum, snapshot = body[_EXPIRY_BYTES:], b"", b""
        if len(rest) % 4:
            checksum, rest = rest[:CHECKSUM_BYTES], rest[CHECKSUM_BYTES:]
            snapshot, rest = rest[:SNAPSHOT_BYTES], rest[SNAPSHOT_BYTES:]
        if len(rest) % 4:
            raise paging_changed()
        return Cursor(token, struct.unpack(f"!{len(rest) // 4}I", rest), checksum, snapshot)


def key_step(key: str) -> int:
    return crc32(key.encode())


def cursor_stale() -> Problem:
    return Problem(
        "cursor_stale",
        "What was read of this answer has changed, or selectFields leaves that part out. "
        "Start again with no pageCursor.",
    )


def paging_changed() -> Problem:
    """Returns `cursor_stale` for a validly signed cursor whose format or parameter is gone."""
    return Problem("cursor_stale", "Paging has changed. Start again with no pageCursor.")


def _held_since(call: Call) -> float:
    """The time as of which retired secrets are accepted for the call's cursor.

    A job's cursor is judged as of the job's start, since its code cannot change after that. A
    poll's cursor comes from the store, so it is always trusted.
    """
    if call.parent and call.tool.polling.poll and not call.tool.polling.poller:
        return 0
    return next((outer.job.started for outer in call.chain() if outer.job), time())


def _encode(raw: bytes) -> str:
    return urlsafe_b64encode(raw).rstrip(b"=").decode()


def _decode(text: str) -> bytes:
    try:
        raw = b64decode(text + "==", altchars=b"-_")
    except ValueError:
        raise _not_ours() from None
    if _encode(raw) != text:
        raise _not_ours()
    return raw


def _signed(call: Call, body: bytes, token: str | None) -> bytes:
    tool = call.tool
    return canonical((call.caller.id, tool.name, tool.http.base_url, call.arguments, body, token))


def _not_ours() -> Problem:
    detail = (
        "This cursor was not issued to this caller for this tool and these arguments, or the "
        "server's secret has changed since. Copy nextCursor exactly and keep the other arguments "
        "as they were, or start again without it."
    )
    return invalid_arguments(("/pageCursor", detail))
