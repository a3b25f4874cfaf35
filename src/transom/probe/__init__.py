"""Tests the tools that read, and transom's guesses about paging, against the real API."""

from transom.probe.limit import CallLimit, ProbeStopped, Reader
from transom.probe.prober import Prober, ToolVerdict

__all__ = ["CallLimit", "ProbeStopped", "Prober", "Reader", "ToolVerdict"]
