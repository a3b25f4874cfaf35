"""Fitting an answer to `result_bytes`, and reading on from where it was cut."""

from transom.calls.budget.cursors import Cursors, Place
from transom.calls.budget.fitting import Budget

__all__ = ["Budget", "Cursors", "Place"]
