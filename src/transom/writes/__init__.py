"""Idempotency: a write runs once, however often it is called."""

from transom.writes.jobs import Jobs
from transom.writes.once import IdempotentWrites, WriteOutcome

__all__ = ["IdempotentWrites", "Jobs", "WriteOutcome"]
