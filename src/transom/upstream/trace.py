"""What one call's requests to an upstream share: trace context, total time and last status."""

from contextvars import ContextVar

from msgspec import Struct


class CallTrace(Struct):
    parent: "CallTrace | None"
    traceparent: str | None
    """The `traceparent` header for the upstream: the client's, or that of the call's own span."""
    upstream_seconds: float = 0.0
    """Summed over the call's requests, and those of its inner calls."""
    upstream_status: int | None = None

    def add_upstream_time(self, seconds: float) -> None:
        self.upstream_seconds += seconds
        if self.parent:
            self.parent.add_upstream_time(seconds)


# Not on the `RequestContext`, which inner calls share while they run concurrently.
current_trace: ContextVar[CallTrace | None] = ContextVar("current_trace", default=None)
