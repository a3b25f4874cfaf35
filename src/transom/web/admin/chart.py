"""The overview's chart of calls over time."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

_MAX_BARS = 170
_TIME_LABELS = 6
_ROUND_NUMBERS = (20, 24, 30, 40, 50, 60, 80, 100, 120, 160)


class Bar(NamedTuple):
    x: int
    label: str
    calls: int
    failures: int


class Chart(NamedTuple):
    bars: list[Bar]
    unit: str
    """The time that one bar stands for."""
    width: int
    top: int
    """The calls at the top of the axis: a round, even number."""
    labels: list[Bar]
    """The bars, empty ones included, under which the time is written."""


def chart(by_hour: Mapping[int, tuple[int, int]], first: int, last: int) -> Chart:
    """A chart with a bar for each hour or, past 170 hours, for each day or several days.

    `by_hour` has (calls, failures). Its keys, `first` and `last` are hours since 1970.
    """
    step = 1 if last - first < _MAX_BARS else 24 * ((last - first) // (24 * _MAX_BARS) + 1)
    calls, failures = Counter[int](), Counter[int]()
    for hour, counts in by_hour.items():
        calls[hour // step] += counts[0]
        failures[hour // step] += counts[1]
    periods = range(first // step, last // step + 1)

    def bar(period: int, form: str) -> Bar:
        start = datetime.fromtimestamp(period * step * 3600, UTC)
        return Bar(period - periods[0], form.format(start), calls[period], failures[period])

    day, hour_form = "{0.day} {0:%b}", "{0:%H:%M}"
    exact = f"{day}, {hour_form}" if step == 1 else f"{day} {{0.year}}"
    # Labels fall on whole days, or in a short period on whole hours.
    is_short = last - first <= 48
    apart = len(periods) // _TIME_LABELS or 1
    if step == 1 and not is_short:
        apart = 24
    return Chart(
        bars=[bar(period, exact) for period in sorted(calls)],
        unit={1: "hour", 24: "day"}.get(step, f"{step // 24} days"),
        width=len(periods),
        top=_round_above(max(calls.values(), default=0)),
        labels=[
            bar(period, hour_form if is_short else day) for period in periods if period % apart == 0
        ],
    )


def _round_above(peak: int) -> int:
    rounds = (step * 10**power // 10 for power in count() for step in _ROUND_NUMBERS)
    return int(next(each for each in rounds if each >= peak and each % 2 == 0))
