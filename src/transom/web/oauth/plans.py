"""The page of a plan on a server with sign-in. Only the plan's account learns that it exists."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from transom.auth.issuer.form_states import FormState
from transom.auth.issuer.provider_flow import ProviderFlow
from transom.auth.issuer.sessions import Customer
from transom.web.asgi import App
from transom.web.context import RouteContext
from transom.web.oauth.customer import CustomerRoutes
from transom.web.oauth.endpoint import OAuthEndpoint
from transom.web.oauth.views import LoginPages, with_error_status
from transom.web.plans.page import PlanPage, location_of
from transom.web.plans.status import ACTIONS
from transom.writes.plans import Plan

_PLAN_ID = re.compile(r"[A-Za-z0-9]{1,63}")
_LOGIN_PREFIX = "plan."


def plan_endpoint(context: RouteContext, methods: Sequence[str]) -> App:
    flow = context.authentication.sessions.provider_flow(context.branding.title)
    pages = LoginPages(context, flow)
    public_url = context.settings.server.public_url

    async def answer(request: Request) -> Response:
        prefix = urlsplit(public_url).path if public_url else request.scope.get("root_path", "")
        plan_id = request.path_params["id"]
        # The id goes into a cookie, which cannot hold all that a URL can.
        plan_id = plan_id if _PLAN_ID.fullmatch(plan_id) else "none"
        return await PlanRoutes(context, flow, pages, prefix, plan_id).answer(request)

    return OAuthEndpoint(methods, answer, pages.error)


class PlanRoutes(CustomerRoutes):
    """The page of one plan, which may not exist."""

    name = "the changes"
    sign_in_template = "plans/sign_in.html"
    actions = ACTIONS

    def __init__(
        self,
        context: RouteContext,
        flow: ProviderFlow | None,
        pages: LoginPages,
        prefix: str,
        plan_id: str,
    ) -> None:
        super().__init__(context, flow, pages, location_of(prefix, plan_id))
        self.login_prefix = f"{_LOGIN_PREFIX}{plan_id}."
        self._plan_id = plan_id
        self._page = PlanPage(context, self._location)

    @staticmethod
    def plan_of_login(cookie: str) -> str:
        """The id of the plan whose page began the login that has this cookie, if one did."""
        return cookie.split(".")[1] if cookie.startswith(_LOGIN_PREFIX) else ""

    async def _page_for(self, request: Request, customer: Customer, form: FormState) -> Response:
        fault = form.fault.message if form.fault else ""
        if plan := await self._plan_of(customer):
            page = await self._page.show(request, plan, customer, fault)
        else:
            page = self._page.not_found(request, customer, fault)
        return with_error_status(page, form.fault)

    async def _take(
        self, request: Request, customer: Customer | None, sent: Mapping[str, str]
    ) -> Response:
        if customer is None:
            detail = "You were signed out, so your answer was not taken. Sign in, and answer again."
            return await self._refuse(request, detail, 403)
        if sent.get("account") != customer.id:
            detail = "That page was for another account, so your answer was not taken."
            return await self._refuse(request, detail)
        plan = await self._plan_of(customer)
        return await self._page.take(plan, sent["action"]) if plan else self._page.reopen()

    async def _plan_of(self, customer: Customer) -> Plan | None:
        plan = await self._context.plans.find(self._plan_id)
        is_own = plan and plan.account and customer.is_holder_of(plan.account, plan.attributes)
        return plan if is_own else None
