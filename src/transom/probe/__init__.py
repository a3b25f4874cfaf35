"""Tests transom's guesses about paging against the real API, with reads alone."""

from transom.probe.prober import Prober, ToolVerdict
from transom.probe.walks import CallLimit, ProbeStopped, Reader

__all__ = ["CallLimit", "ProbeStopped", "Prober", "Reader", "ToolVerdict"]
