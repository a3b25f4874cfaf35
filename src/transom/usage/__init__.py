"""Records in the background what agents called and what failed, and reports on it."""

from transom.usage.clients import ClientNames
from transom.usage.recorder import UsageRecorder

__all__ = ["ClientNames", "UsageRecorder"]
