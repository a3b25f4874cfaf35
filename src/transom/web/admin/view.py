"""Gathers what `/admin` shows, for the template `admin/usage.html`."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from transom.naming import printable
from transom.problems import Problem
from transom.usage.advice import advice
from transom.usage.feedback import FeedbackRecords
from transom.usage.reports import UsageReport, WriteFilter, parse_period
from transom.usage.tables import DROPPED, FOUND_NOTHING, hour_of
from transom.web.context import RouteContext

if TYPE_CHECKING:
    from transom.auth.issuer.grants import Grant, Grants

_TOP_ROWS = 15
_LIST_ROWS = 100
_MAX_BARS = 170


async def usage_values(context: RouteContext, query: Mapping[str, str]) -> dict[str, object]:
    """The template's values. A list is `None` where its feature is off."""
    since = query.get("since", "7d")
    if (seconds := parse_period(since)) is None:
        raise Problem("invalid_request", "since takes a number and h, d or w, as in 7d.")
    account, tool = (printable(query.get(name, "").strip()[:256]) for name in ("account", "tool"))
    report = UsageReport(context.store, min(seconds, 3650 * 86400))
    by_hour, notices = await report.by_hour(), await report.notices()
    usage, tools = context.settings.usage, context.catalog.tools
    keys, issuer = context.authentication.keys, context.authentication.issuer
    feedback = FeedbackRecords(context.store, context.keyring) if usage.feedback else None
    return {
        "since": since,
        "account": account,
        "tool": tool,
        "usage": usage,
        "can_sign_out": bool(context.settings.server.admin_token),
        "calls": sum(calls for calls, _ in by_hour.values()),
        "failures": sum(failures for _, failures in by_hour.values()),
        "dropped": notices.get(DROPPED, 0),
        "found_nothing": notices.get(FOUND_NOTHING, 0),
        "chart": _chart(by_hour, hour_of(report.since), hour_of(context.store.now())),
        "rankings": {
            by: (await report.ranking(by, _TOP_ROWS)).rows for by in ("tool", "account", "client")
        },
        "causes": [
            row | {"advice": advice(tools, row["tool"], row["outcome"], row["cause"])}
            for row in (await report.failures(_TOP_ROWS)).rows
        ],
        "searches": (await report.searches(_TOP_ROWS)).rows,
        "feedback": feedback and await feedback.since(report.since),
        "writes": (await report.writes(_LIST_ROWS, "", WriteFilter(account, tool))).rows,
        "keys": keys and [key for key in await keys.all() if account in ("", key.account)],
        "grants": issuer and await _grants(issuer.grants, account),
        "top_rows": _TOP_ROWS,
        "list_rows": _LIST_ROWS,
        "one_line": _one_line,
        "utc": _utc,
    }


async def _grants(grants: "Grants", account: str) -> "list[Grant]":
    found = await grants.of_account(account) if account else []
    if not account:
        async for grant in grants.all():
            found.append(grant)
            if len(found) == _LIST_ROWS:
                break
    return sorted(found, key=lambda grant: (grant.account, grant.created))


class _Bar(NamedTuple):
    x: int
    start: int
    calls: int
    failures: int


class _Chart(NamedTuple):
    bars: list[_Bar]
    unit: str
    start: int
    width: int
    peak: int


def _chart(by_hour: Mapping[int, tuple[int, int]], first: int, last: int) -> _Chart:
    """A chart with a bar for each hour or, past 170 hours, for each day or several days.

    `by_hour` has (calls, failures). Its keys, `first` and `last` are hours since 1970.
    """
    step = 1 if last - first < _MAX_BARS else 24 * ((last - first) // (24 * _MAX_BARS) + 1)
    calls, failures = Counter[int](), Counter[int]()
    for hour, counts in by_hour.items():
        calls[hour // step] += counts[0]
        failures[hour // step] += counts[1]
    return _Chart(
        bars=[
            _Bar(n - first // step, n * step * 3600, calls[n], failures[n]) for n in sorted(calls)
        ],
        unit={1: "hour", 24: "day"}.get(step, f"{step // 24} days"),
        start=first * 3600,
        width=last // step - first // step + 1,
        peak=max(calls.values(), default=0),
    )


def _one_line(value: object) -> str:
    """Text from an agent or a client, without line breaks or control characters."""
    return printable(" ".join(str(value).split()))


def _utc(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%d %H:%M}"
