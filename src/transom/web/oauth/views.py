"""The pages that a customer sees: consent, connected apps, and what went wrong."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from transom.auth.issuer import Issuer, redirects
from transom.auth.issuer.client_metadata import OAuthClient
from transom.auth.issuer.connections import ConnectedApp
from transom.auth.issuer.consents import ConsentRequest
from transom.auth.issuer.params import FormError, OAuthError, SignInFailure
from transom.web.layout import Layout

_SCOPE_LABELS = {"read": "Read {}", "write": "Read, create, change and delete {}"}


@dataclass(frozen=True, slots=True)
class FormState:
    """The values in a sign-in form, and the `error` of its last submission."""

    token: str
    kept_key: str = ""
    error: FormError | None = None


class SignInPages:
    """Renders the templates in `templates/oauth`."""

    def __init__(self, layout: Layout, issuer: Issuer) -> None:
        self._layout = layout
        self._scopes = issuer.scopes
        self._provider = issuer.provider_flow.host if issuer.provider_flow else None
        self.connections_url = f"{issuer.resource.base}/connections"

    def consent(
        self,
        consent: ConsentRequest,
        form: FormState,
        held: Collection[str],
        ticked: Collection[str] | None = None,
    ) -> Response:
        """The consent page. `held` is the scopes that the app still has from this browser.

        `ticked` is the scopes that the person chose, if the form is being shown again.
        """
        destination, warning = _destination(consent.redirect_uri)
        page = self._layout.page(
            "oauth/consent.html",
            client=consent.client,
            destination=destination,
            warning=warning,
            redirect_uri=consent.redirect_uri,
            scopes=[*self._checkboxes(consent.scopes, held, ticked)],
            form=form,
            provider=self._provider,
            connections_url=self.connections_url,
        )
        return _with_error_status(page, form.error)

    def connected(self, client: OAuthClient) -> Response:
        return self._layout.page(
            "oauth/connected.html", client=client, connections_url=self.connections_url
        )

    def sign_in(self, request: Request, form: FormState) -> Response:
        page = self._layout.form_page(
            request, "oauth/sign_in.html", form=form, provider=self._provider
        )
        return _with_error_status(page, form.error)

    def apps(
        self, request: Request, account: str, apps: Sequence[ConnectedApp], notice: str
    ) -> Response:
        shown = [_app_values(app) for app in apps]
        return self._layout.form_page(
            request, "oauth/connections.html", account=account, apps=shown, notice=notice
        )

    def error(self, error: OAuthError) -> Response:
        failure = error if isinstance(error, SignInFailure) else None
        if error.return_url == self.connections_url:
            return_to = "your connected apps"
        else:
            return_to = error.return_url and _destination(error.return_url.partition("?")[0])[0]
        return self._layout.page(
            "oauth/error.html",
            error.status,
            heading=(failure and failure.heading) or "Sign-in did not finish",
            error=error,
            failure=failure,
            return_to=return_to,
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


def _with_error_status(page: Response, error: FormError | None) -> Response:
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


def _app_values(app: ConnectedApp) -> dict[str, object]:
    return {
        "client_id": app.client_id,
        "name": app.name,
        "publisher": urlsplit(app.client_id).netloc,
        "destination": app.destination and _destination(app.destination)[0],
        "access": [_label(scope) for scope in app.scopes],
        "created": _moment(app.created),
        "last_used": app.last_used and _moment(app.last_used),
    }


def _moment(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return f"{moment.day} {moment:%B %Y, %H:%M} UTC"
