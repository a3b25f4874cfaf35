"""Prometheus metrics. Labels take only names of tools that exist, and problem codes."""

import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from transom.model import CallLog
from transom.problems import CATALOGUE

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

# prometheus-client reads this when it is imported, which is why the imports below are late.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_OUTCOMES = frozenset({"ok", "input_required", "unknown_tool", "cancelled", *CATALOGUE})
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


@cache
def _registry() -> "CollectorRegistry":
    from prometheus_client import CollectorRegistry

    return CollectorRegistry()


@cache
def counter() -> Callable[[CallLog], None]:
    """The process's one function that counts a call. Its totals outlive a reload."""
    from prometheus_client import Counter, Histogram

    registry = _registry()
    calls = Counter("transom_calls", "Tool calls.", ["tool", "outcome"], registry=registry)
    replays = Counter("transom_replays", "Writes answered from the record.", registry=registry)
    waited = Counter("transom_upstream_seconds", "Time spent on upstreams.", registry=registry)
    seconds = Histogram(
        "transom_call_seconds", "Time to answer a tool call.", registry=registry, buckets=_BUCKETS
    )
    series: dict[tuple[str, str], Counter] = {}

    def count(call: CallLog) -> None:
        labels = call.tool, call.outcome if call.outcome in _OUTCOMES else "other"
        if (one := series.get(labels)) is None:
            one = series[labels] = calls.labels(*labels)
        one.inc()
        seconds.observe(call.seconds)
        if call.exchange.upstream_seconds:
            waited.inc(call.exchange.upstream_seconds)
        if call.replay:
            replays.inc()

    return count


def exposition() -> tuple[bytes, str]:
    """The metrics of all workers, and their media type."""
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
    from prometheus_client.multiprocess import MultiProcessCollector

    registry = _registry()
    if SHARED_FOLDER in os.environ:
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(registry), CONTENT_TYPE_PLAIN_0_0_4
