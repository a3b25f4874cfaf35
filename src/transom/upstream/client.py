"""Sends a request as a caller, and decides what may be sent again."""

import asyncio
import random
from time import monotonic

from transom.config import Limits, UpstreamSettings
from transom.model import Caller, Exchange
from transom.problems import Problem, outcome_unknown
from transom.upstream.credentials import Credentials
from transom.upstream.in_process import App, InProcess
from transom.upstream.messages import Answer, NoAnswer, Request, Transport
from transom.upstream.redirects import MOST_REDIRECTS, REDIRECTS, origin, redirected
from transom.upstream.tls import tls_context
from transom.upstream.tokens import Tokens

_PAUSES = (0.02, 0.2)
"""Before each further try of a read whose connection dropped."""


class Upstream:
    def __init__(self, settings: UpstreamSettings, limits: Limits, app: App | None = None) -> None:
        """Opens no connection. Raises `SetupError` for a certificate that cannot be used."""
        self._settings = settings
        self._limit = limits.upstream_bytes
        self._app = app
        self._tls = tls_context(settings)
        self._credentials = Credentials(settings)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._transports: list[Transport] = []
        self._tokens: Tokens | None = None

    async def send(
        self, request: Request, caller: Caller, exchange: Exchange | None = None
    ) -> Answer:
        """Any HTTP status is an `Answer`. Raises a `Problem` when there is none."""
        try:
            return await self.attempt(request, caller, exchange)
        except NoAnswer as failure:
            raise _problem(failure, request, request.timeout or self._settings.timeout) from None

    async def attempt(self, request: Request, caller: Caller, exchange: Exchange | None) -> Answer:
        """As `send`, but raises `NoAnswer`. One timeout covers all tries and redirects."""
        if self._loop is not asyncio.get_running_loop():
            self._open()
        started = monotonic()
        seconds = request.timeout or self._settings.timeout
        deadline = started + seconds
        drops = redirects = 0
        try:
            while True:
                try:
                    answer = await self._signed(request, caller, exchange, seconds)
                except NoAnswer as failure:
                    if request.is_write or failure.kind != "dropped" or drops == len(_PAUSES):
                        raise
                    await asyncio.sleep(_PAUSES[drops] * random.uniform(0.5, 1.5))
                    drops += 1
                else:
                    if answer.status not in REDIRECTS or request.is_write:
                        return answer
                    onward = redirected(request, answer)
                    leaves = onward is None or origin(onward.url) != origin(request.url)
                    if onward is None or leaves or redirects == MOST_REDIRECTS:
                        return answer
                    request = onward
                    redirects += 1
                seconds = _left_until(deadline)
        finally:
            if exchange is not None:
                exchange.upstream_seconds += monotonic() - started

    async def close(self) -> None:
        """A later `send` opens it again, on whichever loop is running then."""
        transports, self._transports, self._loop = self._transports, [], None
        for transport in transports:
            await transport.close()

    def _open(self) -> None:
        settings = self._settings
        transports: list[Transport] = [InProcess(self._app)] if self._app else []
        if settings.oauth or not self._app:
            # aiohttp takes longer to import than the rest of start-up, so the first call does it.
            from transom.upstream.network import Network

            transports.append(Network(self._tls, settings.proxy))
        if settings.oauth:
            self._tokens = Tokens(settings.oauth, transports[-1], settings.timeout)
        self._transports = transports
        self._loop = asyncio.get_running_loop()

    async def _signed(
        self, request: Request, caller: Caller, exchange: Exchange | None, seconds: float
    ) -> Answer:
        if (own := caller.credential) is not None:
            answer = await self._fetch(request, caller, exchange, seconds, None)
            if answer.status == 401 and own.on_rejected:
                own.on_rejected()
            return answer
        if (tokens := self._tokens) is None:
            return await self._fetch(request, caller, exchange, seconds, None)
        deadline = monotonic() + seconds
        # A token may be revoked early. A 401 did nothing, so even a write may go once more.
        for _ in range(2):
            token = await _token_by(deadline, tokens)
            answer = await self._fetch(request, caller, exchange, _left_until(deadline), token)
            if answer.status != 401:
                break
            tokens.reject(token)
        return answer

    async def _fetch(
        self,
        request: Request,
        caller: Caller,
        exchange: Exchange | None,
        seconds: float,
        token: str | None,
    ) -> Answer:
        more = dict(caller.credential.headers) if caller.credential else {}
        if token:
            more["Authorization"] = f"Bearer {token}"
        if exchange is not None and exchange.traceparent:
            more["traceparent"] = exchange.traceparent
            if exchange.tracestate:
                more["tracestate"] = exchange.tracestate
        credentials = self._credentials
        outgoing = Request(
            request.method,
            credentials.url(request.url, caller),
            credentials.headers(request, caller, more),
            request.body,
            request.is_write,
            state=exchange.state if exchange else None,
        )
        if not self._transports:
            raise NoAnswer("unsent", "the server is shutting down")
        answer = await self._transports[0].fetch(outgoing, seconds, self._limit)
        return credentials.conceal(answer, request.url, token)


async def _token_by(deadline: float, tokens: Tokens) -> str:
    try:
        async with asyncio.timeout(deadline - monotonic()):
            return await tokens.get()
    except TimeoutError:
        raise NoAnswer("unsent", "[upstream] oauth gave no token: it took too long") from None


def _left_until(deadline: float) -> float:
    # Never zero, which aiohttp takes for no limit.
    return max(deadline - monotonic(), 0.001)


def _problem(failure: NoAnswer, request: Request, seconds: float) -> Problem:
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
