"""Gathers what each admin page shows, for its template in `templates/admin`."""

import re
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Literal

from transom.naming import printable
from transom.problems import Problem
from transom.usage.advice import advice
from transom.usage.feedback import FEEDBACK_TOOL
from transom.usage.filters import exactly
from transom.usage.reports import Page, UsageReport, WriteFilter, parse_period, rows_before
from transom.usage.tables import DROPPED, FOUND_NOTHING, hour_of, is_failure
from transom.web.admin.access import AccessList
from transom.web.admin.chart import chart
from transom.web.admin.links import PAGES, Links
from transom.web.context import RouteContext

Values = dict[str, object]

_ROWS = 50
_RANKED_ROWS = 10
_LATEST_WRITES = 5
_DEFAULT_DAYS = 7
_LONGEST_PERIOD = 3650 * 86400
_RANKINGS: tuple[Literal["tool", "account", "client"], ...] = ("tool", "account", "client")
# In advice: a setting such as `[limits] rate`, or a command in backticks.
_CODE = re.compile(r"(\[[a-z][^] ]*](?: [a-z_]+)?|`[^`]+`)")


class Views:
    def __init__(self, context: RouteContext, access: AccessList) -> None:
        self._context = context
        self._access = access
        self._usage = usage = context.settings.usage
        # No period is offered that is longer than what is kept, and the last is all of that.
        lengths = sorted({min(days, usage.days) for days in (1, _DEFAULT_DAYS, 30, usage.days)})
        self._periods = {_period_of(n): "24 hours" if n == 1 else f"{n} days" for n in lengths if n}
        self._views: dict[str, Callable[[Links], Awaitable[Values]]] = {
            "overview": self._overview,
            "failures": self._failures,
            "writes": self._writes,
            "searches": self._searches,
            "feedback": self._feedback,
            "access": self._access_list,
            "revoke": self._revocation,
        }
        needs = [
            (usage.days, "[usage] days above 0", ("failures", "writes", "searches", "feedback")),
            (usage.searches, "[usage] searches = true", ("searches",)),
            (usage.feedback, "[usage] feedback = true", ("feedback",)),
            (access.kinds, "[auth] keys = true, or [auth.oauth]", ("access", "revoke")),
        ]
        # The setting that each page lacks, if its feature is off.
        self._off = {
            page: setting for is_on, setting, pages in needs if not is_on for page in pages
        }

    async def values(self, links: Links) -> Values:
        if setting := self._off.get(links.page):
            raise Problem("not_found", f"This page needs {setting}.")
        return await self._views[links.page](links) | {
            "address": links,
            "title": PAGES[links.page].title,
            "sections": {
                name: page.title
                for name, page in PAGES.items()
                if name not in self._off and name != "revoke"
            },
            "since": self._period(links),
            "periods": self._periods,
            "usage": self._usage,
            "kinds": self._access.kinds,
            "exactly": exactly,
            "is_failure": is_failure,
            "one_line": _one_line,
            "split_at_code": _CODE.split,
            "utc": _utc,
        }

    async def _overview(self, links: Links) -> Values:
        report = self._report(links)
        by_hour, notices = await report.by_hour(), await report.notices()
        return {
            "calls": sum(calls for calls, _ in by_hour.values()),
            "failures": sum(failures for _, failures in by_hour.values()),
            "measures": await report.measures(),
            "dropped": notices.get(DROPPED, 0),
            "found_nothing": notices.get(FOUND_NOTHING, 0),
            "chart": chart(by_hour, hour_of(report.since), hour_of(self._context.store.now())),
            "rankings": {
                by: await report.ranking(by, _RANKED_ROWS, links.after(f"{by}s"), links.get(by))
                for by in _RANKINGS
            },
            "writes": await report.writes(_LATEST_WRITES, only=WriteFilter(**links.filters)),
            "write_tools": {
                name
                for name, tool in self._context.catalog.tools.items()
                if tool.effect != "read" and name != FEEDBACK_TOOL.name
            },
            "has_console": self._context.settings.server.console,
        }

    async def _failures(self, links: Links) -> Values:
        page = await self._report(links).failures(_ROWS, links.after(), **links.filters)
        tools = self._context.catalog.tools
        for row in page.rows:
            row["advice"] = advice(tools, row["tool"], row["outcome"], row["cause"])
        return {"page": page}

    async def _writes(self, links: Links) -> Values:
        only = WriteFilter(**links.filters)
        return {"page": await self._report(links).writes(_ROWS, links.after(), only)}

    async def _searches(self, links: Links) -> Values:
        return {"page": await self._report(links).searches(_ROWS, links.after(), **links.filters)}

    async def _feedback(self, links: Links) -> Values:
        report, keyring = self._report(links), self._context.keyring
        return {"page": await report.feedback(keyring, _ROWS, links.after(), **links.filters)}

    async def _access_list(self, links: Links) -> Values:
        if links.get("kind") not in ("", "key", "grant"):
            raise Problem("invalid_request", "kind is key or grant.")
        found = await self._access.matching(**links.filters)
        # After a revocation the list may no longer reach this page, so its last page is shown.
        start = min(rows_before(links.after()), max(len(found) - 1, 0) // _ROWS * _ROWS)
        end = start + _ROWS
        return {
            "page": Page(found[start:end], str(end) if end < len(found) else ""),
            "skipped": start,
            "total": len(found),
            "blocked": await self._access.blocked_accounts(),
        }

    async def _revocation(self, links: Links) -> Values:
        """The question or, once the key or grant is gone, what happened. Both are read afresh."""
        active = await self._access.find(links.get("id"))
        access = active or await self._access.find_revoked(links.get("id"))
        return {
            "access": access,
            "is_active": active is not None,
            "grants": await self._access.ending_with(access) if access else [],
            "namesakes": await self._access.namesakes(access) if access else [],
        }

    def _period(self, links: Links) -> str:
        return links.get("since") or _period_of(min(_DEFAULT_DAYS, self._usage.days))

    def _report(self, links: Links) -> UsageReport:
        if (seconds := parse_period(self._period(links))) is None:
            raise Problem("invalid_request", "since takes a number and m, h, d or w, as in 7d.")
        return UsageReport(self._context.store, min(seconds, _LONGEST_PERIOD))


def _period_of(days: int) -> str:
    return "24h" if days == 1 else f"{days}d"


def _one_line(value: str, limit: int) -> str:
    """Text from an agent or an API, without line breaks or control characters, and bounded."""
    text = printable(" ".join(value.split()))
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _utc(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%d %H:%M:%S}"
