"""From a call's arguments to the HTTP request that the document describes."""

from transom.sources.openapi.requests.plan import RequestPlan

__all__ = ["RequestPlan"]
