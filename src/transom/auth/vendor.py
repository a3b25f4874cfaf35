"""Requests that sign-in sends to the vendor's API: to log in, to ask who calls, or to list."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from transom.answers.rate_headers import wait_of
from transom.auth.errors import TIMEOUT_SECONDS, AuthUnavailable, InvalidCredential
from transom.config.placeholders import IDENTITY, WORKSPACE, placeholders_in
from transom.model import Caller, Json, JsonObject, at_pointer
from transom.model.caller import fill_url
from transom.problems import Problem
from transom.upstream import HttpRequest, HttpResponse, Upstream


@dataclass(frozen=True, slots=True)
class VendorApi:
    """The API that customers have their accounts at."""

    upstream: Upstream
    url: str
    """Its base URL, which may hold `{caller.NAME}`."""
    security_schemes: Mapping[str, JsonObject] = field(default_factory=dict)

    def template_of(self, route: str) -> str:
        """The URL of a route such as `GET /user`: a path below `url`, or a whole URL."""
        target = route.split()[1]
        return self.url.rstrip("/") + target if target.startswith("/") else target

    async def send(
        self,
        route: str,
        caller: Caller,
        what: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> HttpResponse:
        """Sends `route` to the caller's address. `what` names the request in `AuthUnavailable`.

        A caller who is not yet known has an empty id.
        """
        unknown = {WORKSPACE} - caller.attributes.keys()
        if not caller.id:
            unknown |= {*IDENTITY, *self.upstream.settings.placeholders} - caller.attributes.keys()
        template = self.template_of(route)
        if missing := unknown & placeholders_in(template):
            raise AuthUnavailable(f"{what} needs {{caller.{min(missing)}}}, which is not yet known")
        try:
            # A stranger's request is marked as a write, which is sent once and follows no redirect.
            request = HttpRequest(
                route.split()[0].upper(),
                fill_url(template, caller),
                {"Accept": "application/json", **(headers or {})},
                body,
                is_write=not caller.id,
                timeout=TIMEOUT_SECONDS,
                unknown=frozenset(unknown),
            )
            answer = await self.upstream.send(request, caller)
        except Problem as problem:
            if problem.code == "access_revoked":
                raise InvalidCredential("the token could not be renewed") from None
            raise AuthUnavailable(f"{what} got no answer ({problem.code})") from None
        if answer.too_large:
            raise AuthUnavailable(f"the answer to {what} is too large")
        return answer


def is_throttled(answer: HttpResponse) -> bool:
    """Whether a 403 only asks to wait, and so says nothing about the caller."""
    return answer.status == 403 and wait_of(answer.headers, 403, is_throttled=False) is not None


def text_at(value: Json, pointer: str | None) -> str:
    """The string or integer at `pointer`, or "" if there is none."""
    try:
        found = None if pointer is None else at_pointer(value, pointer)
    except LookupError:
        return ""
    return str(found) if type(found) in (str, int) else ""
