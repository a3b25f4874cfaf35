"""A browser's session. Every cookie of every page is read, set, signed and cleared here."""

import re
import time
from collections.abc import Callable
from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from transom.auth.credentials import digest, random_token
from transom.problems import Problem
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


class SignedSession:
    """A session that needs no stored record: its cookie holds a signed time of expiry."""

    def __init__(self, context: RouteContext, name: str, seconds: int, password: str) -> None:
        """The signature covers `password`, so that a change of it ends every session."""
        self._cookie = Cookie(context, name, seconds)
        self._keyring = context.keyring
        self._name = name
        self._seconds = seconds
        self._password = password

    def start(self, response: Response) -> Response:
        return self._cookie.set(response, self._signed(int(time.time()) + self._seconds))

    def is_active(self, request: Request) -> bool:
        value = self._cookie.read(request)
        expires = value[:12].partition(".")[0]
        is_live = expires.isdecimal() and int(expires) > time.time()
        return is_live and compare_digest(value, self._signed(int(expires)))

    def end(self, response: Response) -> Response:
        return self._cookie.clear(response)

    def _signed(self, expires: int) -> str:
        signature = self._keyring.sign(self._name, f"{expires} {self._password}".encode())
        return f"{expires}.{signature.hex()}"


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
