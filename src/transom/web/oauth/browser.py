"""What the pages with a sign-in share: a redirect after each POST, and the login.

No POST is answered with a page, so that Back and reload never send a form again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from transom.auth.credentials import decrypt_text, digest, encrypt_text, random_token
from transom.auth.issuer.consent_requests import ConsentRequest, expired
from transom.auth.issuer.form_states import FormState
from transom.auth.issuer.logins import Typed
from transom.auth.issuer.params import (
    FAILURES,
    FormError,
    OAuthError,
    OAuthParams,
    SignInFailure,
    as_oauth_error,
)
from transom.auth.issuer.provider_flow import ProviderFlow
from transom.problems import Problem
from transom.web.context import RouteContext
from transom.web.layout import redirect
from transom.web.oauth.views import LoginPages
from transom.web.sessions import Cookie

# A login's cookie outlasts the login, since it also holds the way back to the client.
_LOGIN_COOKIE_SECONDS = 24 * 3600
_SIGNED_OUT_SECONDS = 30 * 24 * 3600
_FAILURES = "oauth.failures"
_LONGEST_URL = 3500  # By default, nginx allows 4 KiB for all of an answer's headers.


class BrowserRoutes(ABC):
    """A page with a sign-in form."""

    def __init__(
        self, context: RouteContext, flow: ProviderFlow | None, pages: LoginPages, location: str
    ) -> None:
        """`location` is the page's path, as a browser sees it."""
        self._context = context
        self._sessions = context.authentication.sessions
        self._flow = flow
        self._pages = pages
        self._forms = pages.layout.forms
        self._states = self._sessions.form_states
        self._location = location
        # Set from a sign-out until the next login, which must then ask who the person is.
        self._signed_out = Cookie(context, "signed-out", _SIGNED_OUT_SECONDS)

    async def answer(self, request: Request) -> Response:
        if request.method == "POST":
            try:
                return await self._act(request)
            except FAILURES as cause:
                return self._to_failure(as_oauth_error(cause))
        query = OAuthParams(request.scope["query_string"])
        if encrypted := query.get("failure"):
            raise self._failure_in(encrypted)
        return await self._show(request, query)

    @abstractmethod
    async def _show(self, request: Request, query: OAuthParams) -> Response: ...

    @abstractmethod
    async def _act(self, request: Request) -> Response: ...

    async def _typed(self, browser: str, token: str, read: Callable[[str], str]) -> Typed:
        """What the person entered. With no key or password, it has the key that the form kept."""
        typed = self._pages.fields.read(read)
        if self._flow or typed.key or typed.password:
            return typed
        kept = await self._states.find(browser, FormState(token).id)
        return Typed(kept.key, typed.user, "", typed.attributes) if kept else typed

    async def _to_form(self, browser: str, state: FormState) -> Response:
        await self._states.save(browser, state)
        # The fragment scrolls a small screen to the error.
        return redirect(f"{self._location}?form={state.id}{'#fault' if state.fault else ''}")

    async def _to_provider(
        self, request: Request, cookie: str, consent: ConsentRequest | None, typed: Typed
    ) -> Response:
        assert self._flow
        afresh = bool(self._signed_out.read(request))
        state, url = await self._flow.start(cookie, consent, typed.attributes, afresh)
        return login_cookie(self._context, state).set(redirect(url), cookie)

    def _leaving_account(self, response: Response) -> Response:
        """Makes the provider's next login ask again, where it would reuse its own session."""
        return self._signed_out.set(response, random_token()) if self._flow else response

    def _to_failure(self, error: OAuthError) -> Response:
        """Redirects to the error page. The error is encrypted, since the store may have failed."""
        text = msgspec.json.encode(vars(error)).decode()
        url = f"{self._location}?failure={encrypt_text(self._context.keyring, _FAILURES, '', text)}"
        if len(url) > _LONGEST_URL:
            raise error
        return redirect(url)

    def _failure_in(self, encrypted: str) -> OAuthError:
        if not (text := decrypt_text(self._context.keyring, _FAILURES, "", encrypted)):
            return expired()
        values = msgspec.json.decode(text)
        kind = SignInFailure if "heading" in values else OAuthError
        error = kind(values["error"], values["description"])
        vars(error).update(values)
        return error


def with_error(state: FormState, typed: Typed, error: FormError) -> FormState:
    """The form as the person sent it, less their password and a key that was refused."""
    key = typed.key if error.keeps_key else ""
    return replace(state, key=key, user=typed.user, attributes=typed.attributes, fault=error.fault)


@contextmanager
def refused_forms() -> Iterator[None]:
    """Turns the `Problem` of a refused form into an error page."""
    try:
        yield
    except Problem as problem:
        raise SignInFailure("invalid_request", problem.detail, problem.status) from None


def login_cookie(context: RouteContext, state: str, seconds: int = _LOGIN_COOKIE_SECONDS) -> Cookie:
    """The cookie that ties one login at the provider to this browser."""
    return Cookie(context, f"login-{digest(state)[:12]}", seconds)
