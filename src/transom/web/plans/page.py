"""Renders a plan's page and takes its forms, for a person who is known to have the right."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from transom.naming import printable
from transom.problems import Problem
from transom.web.context import RouteContext
from transom.web.layout import Layout, moment, redirect
from transom.web.plans.status import actions_for, missed_action, status_of, tally_of
from transom.web.plans.table import ChangeTable
from transom.writes.plans.records import PAGE_PATH, Plan

if TYPE_CHECKING:
    from transom.auth.issuer.sessions import Customer

_LONGEST_SEARCH = 200


def location_of(prefix: str, plan_id: str) -> str:
    """The path of a plan's page, on a server whose own paths start at `prefix`."""
    return f"{quote(prefix.rstrip('/'), safe='/%')}{PAGE_PATH}/{quote(plan_id, safe='')}"


class PlanPage:
    """The page at `location`. `show` and `take` can raise `StoreUnavailable`."""

    def __init__(self, context: RouteContext, location: str) -> None:
        self.layout = Layout(context)
        self._context = context
        self._plans = context.plans
        self._location = location

    async def show(
        self, request: Request, plan: Plan, customer: "Customer | None" = None, fault: str = ""
    ) -> Response:
        query, writes = request.query_params, await self._plans.writes(plan)
        search = " ".join(query.get("q", "")[:_LONGEST_SEARCH].split())
        number = query.get("page", "")[:9]
        table = ChangeTable(self._context, plan, writes or ())
        # A search spells out every value of every change, which must not hold up calls.
        page = await asyncio.to_thread(table.page, search, int(number) if number.isdecimal() else 1)
        is_expired = self._plans.is_expired(plan)
        return self.layout.form_page(
            request,
            "plans/plan.html",
            location=self._location,
            customer=customer,
            client=printable(plan.client_name),
            created=moment(plan.created),
            count=plan.count,
            noun="request" if table.only_reads else "change",
            status=status_of(plan, is_expired, is_kept=writes is not None),
            fault=fault or missed_action(query.get("pressed", ""), plan, is_expired),
            actions=actions_for(plan, is_expired, is_kept=writes is not None),
            is_approved=plan.state == "approved",
            tally=tally_of(plan, table.titles),
            kinds=table.kinds,
            reaching_many=table.reaching_many,
            is_kept=writes is not None,
            search=search,
            page=page,
        )

    async def take(self, plan: Plan, action: str) -> Response:
        """Does what a button says, if that can still be done. The page then says if it could."""
        with suppress(Problem):  # The plan is no longer stored.
            if action == "decline":
                await self._plans.decide(plan, approve=False)
            elif action == "approve" and plan.asks:
                await self._plans.decide(plan, approve=True)
            elif action == "ask-again":
                await self._plans.allow_asking_again(plan)
        has_answered = action in ("approve", "decline")
        return redirect(f"{self._location}?pressed={action}") if has_answered else self.reopen()

    def reopen(self) -> Response:
        return redirect(self._location)

    def not_found(
        self, request: Request, customer: "Customer | None" = None, fault: str = ""
    ) -> Response:
        values = {"location": self._location, "customer": customer, "fault": fault}
        return self.layout.form_page(request, "plans/not_found.html", 404, **values)

    def failure(self, detail: str, status: int, *, leads_back: bool = False) -> Response:
        location = self._location if leads_back else ""
        return self.layout.page("plans/failure.html", status, detail=detail, location=location)
