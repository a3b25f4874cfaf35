"""`/connections`: a customer signs in, sees their apps, and disconnects one.

Disconnect asks first. That form names the customer and the grants that it showed, and acts on no
others.
"""

from collections.abc import Mapping

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from transom.auth.issuer import Issuer
from transom.auth.issuer.form_states import FormState
from transom.auth.issuer.provider_flow import ProviderFlow
from transom.auth.issuer.sessions import Customer
from transom.web.context import RouteContext
from transom.web.oauth.customer import CustomerRoutes
from transom.web.oauth.views import SignInPages


class ConnectionsRoutes(CustomerRoutes):
    path = "/connections"
    name = "your connected apps"
    sign_in_template = "oauth/sign_in.html"
    login_prefix = "connections."
    actions = ("disconnect",)
    _pages: SignInPages

    def __init__(
        self, context: RouteContext, issuer: Issuer, flow: ProviderFlow | None, pages: SignInPages
    ) -> None:
        super().__init__(context, flow, pages, issuer.resource.prefix + self.path)
        self._connections = issuer.connections

    async def _page_for(self, request: Request, customer: Customer, form: FormState) -> Response:
        apps = await self._connections.apps(customer)
        if asked := request.query_params.get("disconnect"):
            for app in apps:
                if app.reference(customer) == asked:
                    return self._pages.disconnect(request, customer, app)
            # This follows Back, or a click in an old tab.
            form = replace(form, notice="That app is not connected to this account.")
        return self._pages.apps(request, customer, apps, form)

    async def _take(
        self, request: Request, customer: Customer | None, sent: Mapping[str, str]
    ) -> Response:
        connections, name = self._connections, sent.get("name") or "That app"
        if customer is None:
            detail = (
                "You were signed out, so any app that had access is still connected. Sign in again."
            )
            return await self._refuse(request, detail, 403)
        if sent.get("account") != customer.id:
            detail = f"That page was for another account, so {name} was not disconnected."
            return await self._refuse(request, detail)
        shown = sent.get("grants", "").split()
        if not await connections.disconnect(customer, sent.get("client", ""), shown):
            detail = f"{name} has connected again since that page was loaded, and still has access."
            return await self._refuse(request, detail)
        return await self._report(request, f"{name} no longer has access to this account.")
