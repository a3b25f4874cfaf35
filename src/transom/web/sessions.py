"""A browser's session. Every cookie of every page is read, set, signed and cleared here."""

import re
from collections.abc import Callable
from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from transom.auth.credentials import digest, random_token
from transom.problems import Problem
from transom.store.records import Record, Records
from transom.urls import origin
from transom.web.context import RouteContext
from transom.web.forms import read_fields

_COOKIE_VALUE = re.compile(r"[\w.-]{22,4000}", re.ASCII)


class Cookie:
    """One of the server's cookies: HttpOnly, SameSite=Lax and, over HTTPS, bound to the host."""

    def __init__(self, context: RouteContext, name: str, seconds: int | None) -> None:
        """With `seconds` of `None`, the cookie lasts until the browser closes."""
        self._seconds = seconds
        self._secure = (context.settings.server.public_url or "").startswith("https:")
        self._name = f"__Host-transom-{name}" if self._secure else f"transom-{name}"

    def read(self, request: Request) -> str:
        """The cookie's value, which is empty if it is missing or malformed."""
        value = request.cookies.get(self._name, "")
        return value if _COOKIE_VALUE.fullmatch(value) else ""

    def read_or_create(self, request: Request) -> str:
        """The browser's secret, or a new one. Keeping it lets forms in other tabs stay valid."""
        return self.read(request) or random_token()

    def set(self, response: Response, value: str) -> Response:
        return self._write(response, value, self._seconds)

    def clear(self, response: Response) -> Response:
        return self._write(response, "", 0)

    def _write(self, response: Response, value: str, seconds: int | None) -> Response:
        response.set_cookie(
            self._name, value, seconds, secure=self._secure, httponly=True, samesite="lax"
        )
        return response


class _SessionRecord(Record, frozen=True):
    """Exists for as long as its session does."""


class PasswordSession:
    """The session of whoever knows a password. It is in the store, so any worker can end it."""

    def __init__(self, context: RouteContext, name: str, seconds: int, password: str) -> None:
        """The cookie's signature covers `password`, so that a change of it ends every session."""
        self._cookie = Cookie(context, name, seconds)
        self._records = Records(context.store, f"{name}.sessions", _SessionRecord)
        self._keyring = context.keyring
        self._name = name
        self._seconds = seconds
        self._password = password

    async def start(self, request: Request, response: Response) -> Response:
        # The new cookie replaces any earlier one, which the browser could then never sign out.
        await self._delete(request)
        value = self._signed(random_token())
        await self._records.put(digest(value), _SessionRecord(), self._seconds)
        return self._cookie.set(response, value)

    async def is_active(self, request: Request) -> bool:
        value = self._signed_cookie(request)
        return value is not None and await self._records.get(digest(value)) is not None

    async def end(self, request: Request, response: Response) -> Response:
        await self._delete(request)
        return self._cookie.clear(response)

    async def _delete(self, request: Request) -> None:
        if value := self._cookie.read(request):
            await self._records.delete(digest(value))

    def _signed_cookie(self, request: Request) -> str | None:
        """The cookie's value, if it was signed with the present secret and password."""
        value = self._cookie.read(request)
        return value if compare_digest(value, self._signed(value.partition(".")[0])) else None

    def _signed(self, token: str) -> str:
        signature = self._keyring.sign(self._name, f"{token} {self._password}".encode())
        return f"{token}.{signature.hex()}"


class FormGuard:
    """Protects forms from cross-site request forgery, by their origin and a hidden token."""

    def __init__(self, context: RouteContext) -> None:
        self._cookie = Cookie(context, "form", None)
        self._public_url = context.settings.server.public_url

    def protect(self, request: Request, render: Callable[[str], Response]) -> Response:
        """Renders a page with the token for its forms, and sets the cookie that matches it."""
        secret = self._cookie.read_or_create(request)
        return self._cookie.set(render(digest(secret)), secret)

    def browser(self, request: Request) -> str:
        """The secret that tells this browser's forms from another's."""
        return self._cookie.read(request)

    async def read(self, request: Request) -> dict[str, str]:
        """The fields of a form that this browser got from this server. Raises a `Problem`."""
        self.check_origin(request)
        fields, secret = await read_fields(request), self._cookie.read(request)
        token = fields.get("form_token", "")
        if not (secret and compare_digest(token.encode(), digest(secret).encode())):
            detail = "The form is out of date, or your browser blocks this site's cookies."
            raise Problem("forbidden", f"{detail} Nothing was changed.")
        return fields

    def check_origin(self, request: Request) -> None:
        """Refuses a form from another origin. Another port of this host gets the same cookies."""
        if (sender := request.headers.get("origin")) is None:
            return
        try:
            is_own = urlsplit(sender).netloc == request.headers.get("host") or (
                self._public_url and origin(sender) == origin(self._public_url)
            )
        except ValueError:
            is_own = False
        if not is_own:
            raise Problem("forbidden", "The form was sent from another site. Nothing was changed.")
