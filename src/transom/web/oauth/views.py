"""The pages that a customer sees: consent, connected apps, and what went wrong."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from transom.auth.issuer import Issuer, redirects
from transom.auth.issuer.client_metadata import OAuthClient
from transom.auth.issuer.connections import ConnectedApp
from transom.auth.issuer.consent_requests import ConsentRequest
from transom.auth.issuer.form_states import FormState
from transom.auth.issuer.params import SCOPES, FormFault, OAuthError, SignInFailure
from transom.auth.issuer.provider_flow import ProviderFlow
from transom.auth.issuer.sessions import Customer
from transom.web.context import RouteContext
from transom.web.layout import Layout, moment
from transom.web.oauth.login_fields import LoginFields

_SCOPE_LABELS = {"read": "Read {}", "write": "Read, create, change and delete {}"}


class LoginPages:
    """Renders a page's sign-in form, and the failure of a sign-in."""

    def __init__(self, context: RouteContext, flow: ProviderFlow | None) -> None:
        resource = context.authentication.resource
        self.layout = Layout(context)
        self.fields = LoginFields(context, context.authentication.sessions.logins)
        self.origin = resource.base.removesuffix(resource.prefix) if resource else ""
        self._shared: dict[str, object] = {
            "fields": self.fields,
            "provider": flow.host if flow else None,
            "keeps_account": bool(flow and not flow.can_start_afresh),
            "support_url": context.settings.server.support_url,
        }

    def sign_in(self, request: Request, template: str, location: str, form: FormState) -> Response:
        page = self.layout.form_page(
            request, template, location=location, form=form, **self._shared
        )
        return with_error_status(page, form.fault)

    def error(self, error: OAuthError) -> Response:
        failure = error if isinstance(error, SignInFailure) else None
        client = error.return_url.partition("?")[0]
        return self.layout.page(
            "oauth/error.html",
            error.status,
            heading=(failure and failure.heading) or "Sign-in did not finish",
            error=error,
            failure=failure,
            return_to=error.return_name or (client and _destination(client)[0]),
            **self._shared,
        )


class SignInPages(LoginPages):
    """Renders the pages of the built-in issuer."""

    def __init__(self, context: RouteContext, issuer: Issuer, flow: ProviderFlow | None) -> None:
        super().__init__(context, flow)
        self._scopes = issuer.scopes
        self._has_workspaces = context.settings.auth.workspaces is not None
        self._shared["connections_url"] = f"{issuer.resource.base}/connections"

    def consent(
        self, consent: ConsentRequest, form: FormState, held: Collection[str], is_allowed: bool
    ) -> Response:
        """The consent page. `held` is the scopes that the app still has from this browser.

        `is_allowed` is true if the person has allowed this very request, and come back.
        """
        destination, warning = _destination(consent.redirect_uri)
        page = self.layout.page(
            "oauth/consent.html",
            client=consent.client,
            destination=destination,
            warning=warning,
            redirect_uri=consent.redirect_uri,
            scopes=[*self._checkboxes(consent.scopes, held, form.scopes)],
            scopes_field=SCOPES,
            form=form,
            is_allowed=is_allowed,
            has_workspaces=self._has_workspaces,
            **self._shared,
        )
        return with_error_status(page, form.fault)

    def workspaces(self, consent: ConsentRequest, form: FormState, is_allowed: bool) -> Response:
        assert consent.person
        page = self.layout.page(
            "oauth/workspaces.html",
            client=consent.client,
            account=consent.person.account,
            access=[_label(scope) for scope in consent.person.scopes],
            workspaces=consent.person.workspaces,
            name_counts=Counter(consent.person.workspaces.values()),
            form=form,
            is_allowed=is_allowed,
            **self._shared,
        )
        return with_error_status(page, form.fault)

    def connected(self, client: OAuthClient) -> Response:
        return self.layout.page("oauth/connected.html", client=client, **self._shared)

    def apps(
        self, request: Request, customer: Customer, apps: Sequence[ConnectedApp], form: FormState
    ) -> Response:
        page = self.layout.form_page(
            request,
            "oauth/connections.html",
            customer=customer,
            apps=[_app_values(customer, app) for app in apps],
            form=form,
            has_workspaces=self._has_workspaces,
            **self._shared,
        )
        return with_error_status(page, form.fault)

    def disconnect(self, request: Request, customer: Customer, app: ConnectedApp) -> Response:
        return self.layout.form_page(
            request,
            "oauth/disconnect.html",
            customer=customer,
            app=_app_values(customer, app),
            has_workspaces=self._has_workspaces,
            **self._shared,
        )

    def _checkboxes(
        self, scopes: Sequence[str], held: Collection[str], ticked: Collection[str] | None
    ) -> Iterator[dict[str, object]]:
        broad = self._scopes.broader_than_needed(scopes)
        for scope in scopes:
            is_held = self._scopes.covers(held, scope)
            is_spare = scope in broad and not is_held
            yield {
                "name": scope,
                "label": _label(scope),
                "is_ticked": not is_spare if ticked is None else scope in ticked,
                "is_held": is_held,
                "is_spare": is_spare,
                "is_new": held or (broad and scope not in self._scopes.advertised),
            }


def with_error_status(page: Response, error: FormFault | None) -> Response:
    if error:
        page.status_code = error.status
        if error.retry_after:
            page.headers["Retry-After"] = str(error.retry_after)
    return page


def _destination(uri: str) -> tuple[str, str]:
    """Who gets the authorization code, and a warning if the address does not prove who that is."""
    redirect = redirects.parse(uri)
    assert redirect is not None
    if not redirect.is_web:
        warning = "Any app on this device can claim such links."
        return f"the app that opens {redirect.scheme}: links", warning
    host = f"{redirect.host}:{redirect.port}".rstrip(":")
    return host, "This is a program on your own device." if redirect.is_loopback else ""


def _label(scope: str) -> str:
    group, _, level = scope.rpartition(":")
    if level not in _SCOPE_LABELS:
        return f'Use what needs the permission "{scope}"'
    return _SCOPE_LABELS[level].format(f"your {group} data" if group else "your data")


def _app_values(customer: Customer, app: ConnectedApp) -> dict[str, object]:
    return {
        "client_id": app.client_id,
        "reference": app.reference(customer),
        "name": app.name or "An unnamed app",
        "grants": " ".join(app.grants),
        "workspaces": app.workspaces,
        "publisher": urlsplit(app.client_id).netloc,
        "destination": app.destination and _destination(app.destination)[0],
        "access": [_label(scope) for scope in app.scopes],
        "created": moment(app.created),
        "last_used": app.last_used and moment(app.last_used),
    }
