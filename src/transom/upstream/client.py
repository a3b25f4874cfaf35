"""Sends requests to an API with the right credential, and decides which may be retried."""

import asyncio
import dataclasses
import random
from functools import partial
from time import monotonic
from urllib.parse import urljoin

from msgspec.structs import replace

from transom.buffers import SMALL_BYTES, Reservation
from transom.config import Limits, UpstreamSettings
from transom.model import ANONYMOUS, Caller, Credential, RequestContext
from transom.problems import Problem, is_temporary, outcome_unknown
from transom.upstream.credentials import ServiceCredentials
from transom.upstream.in_process import IN_PROCESS_URL, App, AsgiTransport
from transom.upstream.masking import SecretMask
from transom.upstream.messages import (
    MAX_REDIRECTS,
    REDIRECTS,
    HttpRequest,
    HttpResponse,
    Transport,
    TransportError,
    redirected,
)
from transom.upstream.streaming import MaskingSink
from transom.upstream.throttle import Throttle
from transom.upstream.tls import tls_context
from transom.upstream.tokens import ServiceTokenCache
from transom.upstream.trace import current_trace
from transom.urls import origin

_RETRY_DELAYS = (0.02, 0.2)
"""The seconds to wait before each retry of a read whose connection dropped."""


class Upstream:
    """The HTTP client for one API. It adds credentials, and hides them in each response."""

    def __init__(
        self,
        settings: UpstreamSettings,
        limits: Limits,
        app: App | None = None,
        public_url: str | None = None,
        *,
        caller_credential: bool = True,
    ) -> None:
        """Opens no connection. Raises `SetupError` for a certificate that cannot be used.

        Without `caller_credential`, a caller's own key or token is never sent to this API.
        """
        self._caller_credential = caller_credential
        self.settings = settings
        self._limits = limits
        self._limit = limits.upstream_bytes
        self._app = app
        self._public_origin = public_url and urljoin(public_url, "/").rstrip("/")
        self._tls = tls_context(settings)
        self._credentials = ServiceCredentials(settings)
        self.throttle = Throttle(settings, caller_credential)
        self.mask = SecretMask([settings])
        """Hides credentials. With several APIs, the server sets one mask that knows them all."""
        self._loop: asyncio.AbstractEventLoop | None = None
        self._transports: list[Transport] = []
        self._tokens: ServiceTokenCache | None = None
        self._anonymous: Upstream | None = None

    def without_credential(self) -> "Upstream":
        """A client that sends no credential, not even a caller's own. It closes with this one."""
        if self._anonymous is None:
            settings = self.settings.without_credential()
            self._anonymous = Upstream(settings, self._limits, caller_credential=False)
            self._anonymous.mask = self.mask
        return self._anonymous

    async def send(
        self,
        request: HttpRequest,
        caller: Caller,
        request_context: RequestContext | None = None,
        reservation: Reservation | None = None,
    ) -> HttpResponse:
        """Returns the response, whatever its status.

        Raises a `Problem` if no response comes. Pass `request_context` and `reservation` if the
        request is made for a tool call.
        """
        url = self._public_address(request.url, request_context) if self._app else request.url
        request = replace(
            request, url=url, request_context=request_context, reservation=reservation
        )
        try:
            return await self.attempt(request, caller)
        except TransportError as failure:
            raise _problem(failure, request, request.timeout or self.settings.timeout) from None

    async def attempt(self, request: HttpRequest, caller: Caller) -> HttpResponse:
        """As `send`, but raises `TransportError`. One timeout covers all tries and redirects."""
        if self._loop is not asyncio.get_running_loop():
            self._open()
        started = monotonic()
        seconds = request.timeout or self.settings.timeout
        deadline = started + seconds
        drops = redirects = 0
        response = None
        try:
            while True:
                try:
                    response = await self._authorized(request, caller, seconds)
                except TransportError as failure:
                    if request.is_write or failure.kind != "dropped" or drops == len(_RETRY_DELAYS):
                        raise
                    await asyncio.sleep(_RETRY_DELAYS[drops] * random.uniform(0.5, 1.5))
                    drops += 1
                else:
                    if response.status not in REDIRECTS or request.is_write:
                        return response
                    following = redirected(request, response)
                    stays = following and origin(following.url) == origin(request.url)
                    if not (following and stays) or redirects == MAX_REDIRECTS:
                        return response
                    request = following
                    redirects += 1
                seconds = _left_until(deadline)
        finally:
            if trace := current_trace.get():
                trace.add_upstream_time(monotonic() - started)
                trace.upstream_status = response.status if response else None

    async def close(self) -> None:
        """Closes the connections. A later `send` opens new ones, on the loop that runs then."""
        transports, self._transports, self._loop = self._transports, [], None
        for transport in transports:
            await transport.close()
        if self._anonymous:
            await self._anonymous.close()

    def _public_address(self, url: str, request_context: RequestContext | None) -> str:
        """Returns `url` with the server's public origin in place of `IN_PROCESS_URL`.

        An in-process app checks the host and scheme, and builds links from them.
        """
        public = self._public_origin or (request_context and request_context.origin)
        path = url.removeprefix(IN_PROCESS_URL)
        return public + path if public and path.startswith("/") else url

    def _open(self) -> None:
        settings = self.settings
        transports: list[Transport] = [AsgiTransport(self._app)] if self._app else []
        if settings.oauth or not self._app:
            # aiohttp takes longer to import than the rest of start-up, so the first call does it.
            from transom.upstream.network import AiohttpTransport

            transports.append(AiohttpTransport(self._tls, settings.proxy))
        if settings.oauth:
            self._tokens = ServiceTokenCache(settings.oauth, transports[-1], settings.timeout)
        self._transports = transports
        self._loop = asyncio.get_running_loop()

    async def _authorized(
        self, request: HttpRequest, caller: Caller, seconds: float
    ) -> HttpResponse:
        if self._caller_credential and (own := caller.credential) is not None:
            return await self._as_caller(request, caller, own, seconds)
        if (tokens := self._tokens) is None:
            return await self._fetch(request, caller, seconds)
        deadline = monotonic() + seconds
        # A token may be revoked before it expires. A request that got a 401 changed nothing, so
        # even a write may be sent once more, with a new token.
        for _ in range(2):
            token = await _token_by(deadline, tokens)
            response = await self._fetch(request, caller, _left_until(deadline), token)
            if response.status != 401:
                break
            tokens.reject(token)
        return response

    async def _as_caller(
        self, request: HttpRequest, caller: Caller, own: Credential, seconds: float
    ) -> HttpResponse:
        """Sends the caller's credential. If a token is refused and renewed, a read goes again."""
        sent = await own.latest() if own.latest else own
        response = await self._fetch(request, _holding(caller, sent), seconds)
        if response.status != 401:
            return response
        if sent.on_rejected:
            sent.on_rejected()
        if own.latest is None:
            return response
        try:
            renewed = await own.latest()
        except Problem as problem:
            # A script waits out a temporary problem, and would then send its write again.
            raise (_expired() if request.is_write and is_temporary(problem) else problem) from None
        if renewed.headers == sent.headers:
            return response
        if request.is_write:
            raise _expired()
        return await self._fetch(request, _holding(caller, renewed), seconds)

    async def _fetch(
        self, request: HttpRequest, caller: Caller, seconds: float, token: str | None = None
    ) -> HttpResponse:
        own = caller.credential if self._caller_credential else None
        more = dict(own.headers) if own else {}
        if token:
            more["Authorization"] = f"Bearer {token}"
        request_context = request.request_context
        if request_context and (trace := current_trace.get()) and trace.traceparent:
            more["traceparent"] = trace.traceparent
            if request_context.tracestate:
                more["tracestate"] = request_context.tracestate
        credentials = self._credentials.kept_with(own, caller) if own else self._credentials
        if request.unknown:
            credentials = credentials.without(request.unknown)
        url = credentials.url(request.url, caller)
        outgoing = replace(request, url=url, headers=credentials.headers(request, caller, more))
        if request.sink:
            mask = partial(self.mask.file, caller=caller, token=token)
            outgoing = replace(outgoing, sink=MaskingSink(request.sink, mask))
        if not self._transports:
            raise TransportError("unsent", "the server is shutting down")
        response = await self._transports[0].fetch(outgoing, seconds, self._limit)
        if url is not request.url:
            response = replace(response, url=request.url)
        reservation, size = request.reservation, len(response.body)
        if reservation and size > SMALL_BYTES:
            await reservation.budget.turn(size)
        # A request with no context, such as the check of a key, keeps the caller's credential in
        # its response: the account id that the check finds may be the key itself.
        if not (request.unmasked and response.status < 300):
            response = self.mask.response(response, caller if request_context else ANONYMOUS, token)
        if reservation and size > SMALL_BYTES:
            await reservation.budget.turn(size)  # A turn for decoding and cutting the body.
        return response


def _holding(caller: Caller, credential: Credential) -> Caller:
    if caller.credential and caller.credential.headers is credential.headers:
        return caller
    return dataclasses.replace(caller, credential=credential)


def _expired() -> Problem:
    detail = (
        "The API refused this write, since the sign-in's token had expired. Nothing was changed: "
        "make the same call again, and it gets a new token."
    )
    return Problem("upstream_error", detail, status=401, retryable=True)


async def _token_by(deadline: float, tokens: ServiceTokenCache) -> str:
    try:
        async with asyncio.timeout(deadline - monotonic()):
            return await tokens.get()
    except TimeoutError:
        raise TransportError("unsent", "[upstream] oauth gave no token: it took too long") from None


def _left_until(deadline: float) -> float:
    # Never zero, which aiohttp takes for no limit.
    return max(deadline - monotonic(), 0.001)


def _problem(failure: TransportError, request: HttpRequest, seconds: float) -> Problem:
    if failure.kind == "unsent":
        return Problem(
            "upstream_unreachable",
            f"The API cannot be reached ({failure.cause}). Nothing was changed: try again later.",
            retryable=True,
        )
    if failure.kind == "timeout":
        cause = f"The API did not answer within {seconds:g} seconds."
        code, advice = "upstream_timeout", "Try again, or ask for less."
    else:
        cause = f"The API gave no usable answer ({failure.cause})."
        code, advice = "upstream_unreachable", "Try again later."
    return outcome_unknown(cause) if request.is_write else Problem(code, f"{cause} {advice}")
