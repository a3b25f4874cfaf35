"""Idempotency: a write runs once, however often it is called."""

from transom.calls.writes.once import Writes, Written

__all__ = ["Writes", "Written"]
