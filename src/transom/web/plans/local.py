"""The page of a plan that was made with no sign-in. It opens on the server's own machine alone."""

from dataclasses import replace

from msgspec import structs
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from transom.auth.errors import RETRY_SECONDS
from transom.problems import Problem
from transom.store import StoreUnavailable
from transom.web.asgi import headers_of
from transom.web.context import RouteContext
from transom.web.origins import is_local
from transom.web.plans.page import PlanPage, location_of


class LocalPlans:
    def __init__(self, context: RouteContext) -> None:
        # The browser is not at `public_url`, so its HTTPS cookie and its origin do not apply.
        server = structs.replace(context.settings.server, public_url=None, canonical_host=False)
        self._context = replace(context, settings=structs.replace(context.settings, server=server))

    async def answer(self, request: Request) -> Response:
        plan_id = request.path_params["id"]
        page = PlanPage(self._context, location_of(request.scope.get("root_path", ""), plan_id))
        if not is_local(request.scope, headers_of(request.scope)):
            return page.failure("This page opens only on the computer that runs the server.", 403)
        try:
            sent = await page.layout.forms.read(request) if request.method == "POST" else None
            plan = await self._context.plans.find(plan_id)
            if plan is None or plan.account:
                return page.not_found(request) if sent is None else page.reopen()
            if sent is None:
                return await page.show(request, plan)
            return await page.take(plan, sent.get("action", ""))
        except Problem as problem:
            return page.failure(problem.detail, problem.status, leads_back=True)
        except StoreUnavailable:
            detail = "The fault is on our side. Open the page again in a moment."
            response = page.failure(detail, 503, leads_back=True)
            response.headers["Retry-After"] = str(RETRY_SECONDS)
            return response
        except ClientDisconnect:
            return Response(status_code=400)
