"""What an answer's headers say of the upstream's rate limit, in each common spelling."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from math import ceil
from time import time

from transom.model import RateLimit

_PREFIXES = ("ratelimit-", "x-ratelimit-", "x-rate-limit-")
_RATE_HEADERS = frozenset({"ratelimit", *(f"{prefix}remaining" for prefix in _PREFIXES)})
_READ_HEADERS = _RATE_HEADERS | {
    prefix + name for prefix in _PREFIXES for name in ("limit", "reset", "reset-after")
}
_NUMBER = re.compile(r"\s*(-?\d{1,18}(?:\.\d{1,18})?)(ms|s)?\s*(?:[,;]|$)", re.ASCII)
_FIELD = re.compile(r"\b([a-z]{1,9})=(\d{1,18})\b", re.ASCII)
# No window lasts thirty years, so a number this large is a time: in seconds, or milliseconds.
_TIMESTAMP, _TIMESTAMP_MS = 10**9, 10**12


def rate_limit_of(headers: Mapping[str, str]) -> RateLimit | None:
    if _RATE_HEADERS.isdisjoint(headers):
        return None
    found = _structured(headers.get("ratelimit", ""), headers.get("ratelimit-policy", ""))
    for prefix in _PREFIXES:
        if (remaining := _count(headers.get(f"{prefix}remaining"))) is not None:
            limit = _count(headers.get(f"{prefix}limit"))
            found.append(RateLimit(limit=limit, remaining=remaining, reset=_reset(headers, prefix)))
    return min(found, key=lambda rate: (rate.remaining, -(rate.reset or 0)), default=None)


def retry_after(headers: Mapping[str, str]) -> int | None:
    if (wait := _seconds_until(headers.get("retry-after"))) is not None:
        return wait
    milliseconds = headers.get("retry-after-ms") or headers.get("x-ms-retry-after-ms")
    return _seconds_until(f"{milliseconds}ms") if milliseconds else None


def wait_of(headers: Mapping[str, str], status: int, is_throttled: bool) -> int | None:
    """Returns the seconds that a failure asks the client to wait, if its headers say."""
    if (wait := retry_after(headers)) is not None:
        return wait
    if rate := rate_limit_of(headers):
        return rate.reset if status in (403, 429) and not rate.remaining else None
    resets = (_reset(headers, prefix) for prefix in _PREFIXES if is_throttled)
    return next((reset for reset in resets if reset is not None), None)


def is_in_rate_limit(name: str, headers: Mapping[str, str]) -> bool:
    """Returns True if the result of `rate_limit_of` already covers the header `name`."""
    return name in _READ_HEADERS and not _RATE_HEADERS.isdisjoint(headers)


def _reset(headers: Mapping[str, str], prefix: str) -> int | None:
    return _seconds_until(headers.get(f"{prefix}reset-after") or headers.get(f"{prefix}reset"))


def _seconds_until(text: str | None) -> int | None:
    """Returns the seconds to wait, from a duration, Unix time, HTTP date or ISO 8601 time."""
    if not text:
        return None
    if number := _NUMBER.match(text):
        seconds = float(number[1])
        if seconds >= _TIMESTAMP_MS or number[2] == "ms":
            seconds /= 1000
        return max(0, ceil(seconds - time() if seconds >= _TIMESTAMP else seconds))
    moment = _timestamp(text.strip())
    return None if moment is None else max(0, ceil(moment - time()))


def _timestamp(text: str) -> float | None:
    from email.utils import parsedate_to_datetime

    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            moment = parse(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            continue
    return None


def _count(text: str | None) -> int | None:
    """Parses a count. Returns `None` for a negative one, by which some APIs mean no limit."""
    number = _NUMBER.match(text or "")
    return int(float(number[1])) if number and not number[1].startswith("-") else None


def _structured(state: str, policies: str) -> list[RateLimit]:
    """Parses the IETF drafts: `limit=9, remaining=5, reset=7`, and later `"name";r=5;t=7`."""
    if "remaining" in (fields := _fields(state)):
        limit, reset = fields.get("limit"), fields.get("reset")
        return [RateLimit(limit=limit, remaining=fields["remaining"], reset=reset)]
    quotas = {_name(policy): _fields(policy).get("q") for policy in policies.split(",")}
    return [
        RateLimit(limit=quotas.get(_name(item)), remaining=fields["r"], reset=fields.get("t"))
        for item in state.split(",")
        if "r" in (fields := _fields(item))
    ]


def _name(item: str) -> str:
    return item.partition(";")[0].strip()


def _fields(text: str) -> dict[str, int]:
    return {name: int(number) for name, number in _FIELD.findall(text)}
