"""The routes that a person's browser visits: consent, the provider's callback, connected apps."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from transom.auth.issuer import Issuer
from transom.auth.issuer.params import OAuthError, OAuthParams
from transom.web.context import RouteContext
from transom.web.oauth.browser import login_cookie
from transom.web.oauth.connections import ConnectionsRoutes
from transom.web.oauth.consent import ConsentRoutes
from transom.web.oauth.endpoint import OAuthEndpoint
from transom.web.oauth.plans import PlanRoutes
from transom.web.oauth.views import SignInPages


def routes(context: RouteContext, issuer: Issuer) -> list[Route]:
    flow = issuer.sessions.provider_flow(context.branding.title)
    pages = SignInPages(context, issuer, flow)
    connections = ConnectionsRoutes(context, issuer, flow, pages)
    consent = ConsentRoutes(context, issuer, flow, pages)

    async def callback(request: Request) -> Response:
        if flow is None:
            raise OAuthError("invalid_request", "This server has no login to come back from.", 404)
        answer = OAuthParams(request.scope["query_string"])
        cookie = login_cookie(context, answer.require("state")).read(request)
        if plan_id := PlanRoutes.plan_of_login(cookie):
            plan = PlanRoutes(context, flow, pages, issuer.resource.prefix, plan_id)
            return await plan.finish_login(request, flow, answer, cookie)
        owner = connections if cookie.startswith(connections.login_prefix) else consent
        return await owner.finish_login(request, flow, answer, cookie)

    return [
        Route("/oauth/authorize", OAuthEndpoint(["GET"], consent.authorize, pages.error)),
        Route(consent.path, OAuthEndpoint(["GET", "POST"], consent.answer, pages.error)),
        Route("/oauth/callback", OAuthEndpoint(["GET"], callback, pages.error)),
        Route(connections.path, OAuthEndpoint(["GET", "POST"], connections.answer, pages.error)),
    ]
