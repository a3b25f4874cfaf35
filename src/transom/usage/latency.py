"""A histogram of how long calls take, with buckets that are the same on every worker."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

BUCKETS = 64
_RATIO = 1.25
# The upper bound of each bucket but the last, in milliseconds: from 0.25 to about 255,000.
_BOUNDS = [0.25 * _RATIO**number for number in range(BUCKETS - 1)]


def bucket_of(seconds: float) -> int:
    return bisect_left(_BOUNDS, seconds * 1000)


def percentile(counts: Sequence[int], percent: int) -> float | None:
    """Returns the milliseconds within which `percent` of the calls ended, or `None` with no calls.

    The figure is the geometric middle of that call's bucket, so it is within 12% of the truth.
    """
    running = list(accumulate(counts))
    if not running[-1]:
        return None
    bucket = bisect_left(running, running[-1] * percent / 100)
    return float(f"{_BOUNDS[0] * _RATIO ** (bucket - 0.5):.3g}")
