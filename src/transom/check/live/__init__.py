"""Tests any MCP server over HTTP, as its clients will meet it."""

from transom.check.live.findings import Finding, Report
from transom.check.live.rules import RULES
from transom.check.live.survey import check_server

__all__ = ["RULES", "Finding", "Report", "check_server"]
