"""Prometheus metrics. The only label values are the names of real tools, and outcomes."""

import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from transom.model import CallLog
from transom.problems import CATALOGUE

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry, Counter

# prometheus-client reads this when it is imported, which is why the imports below are late.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_OUTCOMES = frozenset({"ok", "input_required", "held", "unknown_tool", "cancelled", *CATALOGUE})
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


@cache
def _registry() -> "CollectorRegistry":
    from prometheus_client import CollectorRegistry

    return CollectorRegistry()


@cache
def counter() -> Callable[[CallLog, float], None]:
    """Returns the process's one function that counts a call. Its totals outlive a reload."""
    from prometheus_client import Counter, Histogram

    registry = _registry()
    _dropped_lines()  # Registers the counter, so that it shows as 0 before any line is dropped.
    calls = Counter("transom_calls", "Tool calls.", ["tool", "outcome"], registry=registry)
    inner_calls = Counter(
        "transom_inner_calls", "Calls by tools.", ["tool", "outcome", "parent"], registry=registry
    )
    replays = Counter("transom_replays", "Writes answered from the record.", registry=registry)
    waited = Counter("transom_upstream_seconds", "Time spent on upstreams.", registry=registry)
    seconds = Histogram(
        "transom_call_seconds", "Time to answer a tool call.", registry=registry, buckets=_BUCKETS
    )
    series: dict[tuple[str, str], Counter] = {}

    def count(call: CallLog, upstream_seconds: float) -> None:
        labels = call.tool, call.outcome if call.outcome in _OUTCOMES else "other"
        if call.parent:  # Counted apart, as its time is already a part of its parent's.
            inner_calls.labels(*labels, call.parent).inc()
            return
        if (one := series.get(labels)) is None:
            one = series[labels] = calls.labels(*labels)
        one.inc()
        seconds.observe(call.seconds)
        if upstream_seconds:
            waited.inc(upstream_seconds)
        if call.replay:
            replays.inc()

    return count


def count_dropped_lines(lines: int) -> None:
    _dropped_lines().inc(lines)


@cache
def _dropped_lines() -> "Counter":
    from prometheus_client import Counter

    return Counter("transom_log_lines_dropped", "Log lines not written.", registry=_registry())


@cache
def store_failures() -> "Counter":
    from prometheus_client import Counter

    return Counter("transom_store_failures", "Statements that failed.", registry=_registry())


def exposition() -> tuple[bytes, str]:
    """The metrics of all workers, and their media type."""
    from prometheus_client import CollectorRegistry, generate_latest
    from prometheus_client.multiprocess import MultiProcessCollector

    registry = _registry()
    if SHARED_FOLDER in os.environ:
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(registry), "text/plain; version=0.0.4; charset=utf-8"
