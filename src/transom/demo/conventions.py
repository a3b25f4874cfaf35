"""What every route of the API shares: keys, rate limits, bodies, pages, ETags and errors."""

import math
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from hashlib import sha256
from typing import TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from transom.demo.billing import ApiError, BillingAccount, Entity, InputModel

B = TypeVar("B", bound=InputModel)
Handler = Callable[[Request, BillingAccount], Awaitable[Response]]

REQUESTS_PER_MINUTE = 1000
MAX_PAGE_SIZE = 100


class RequestWindow:
    """Counts one account's requests in the current minute, for its rate limit."""

    def __init__(self) -> None:
        self._ends = 0.0
        self._used = 0

    def count_request(self) -> dict[str, str]:
        """Counts a request, and returns the rate-limit headers. Raises a 429 over the limit."""
        now = time.monotonic()
        if now >= self._ends:
            self._ends, self._used = now + 60, 0
        self._used += 1
        reset = str(math.ceil(self._ends - now))
        headers = {
            "X-RateLimit-Limit": str(REQUESTS_PER_MINUTE),
            "X-RateLimit-Remaining": str(max(0, REQUESTS_PER_MINUTE - self._used)),
            "X-RateLimit-Reset": reset,
        }
        if self._used > REQUESTS_PER_MINUTE:
            message = f"Too many requests. Try again in {reset} seconds."
            raise ApiError(429, "rate_limited", message, headers | {"Retry-After": reset})
        return headers


def authenticated(
    handler: Handler, accounts: Mapping[str, BillingAccount], windows: Mapping[str, RequestWindow]
) -> Callable[[Request], Awaitable[Response]]:
    """An endpoint that checks the API key and its rate limit, then runs `handler`."""

    async def endpoint(request: Request) -> Response:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        key = token if scheme.lower() == "bearer" else request.headers.get("x-api-key", "")
        if key not in accounts:
            message = "Send a valid API key, as a Bearer token or in X-API-KEY."
            return error_response(
                ApiError(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
            )
        limits: dict[str, str] = {}
        try:
            limits = windows[key].count_request()
            response = await handler(request, accounts[key])
        except ApiError as error:
            response = error_response(error)
        response.headers.update(limits)
        return response

    return endpoint


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def error_response(error: ApiError) -> Response:
    return json_response({"code": error.code, "message": str(error)}, error.status, error.headers)


async def read_body(request: Request, kind: type[B]) -> B:
    try:
        return msgspec.json.decode(await request.body(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ApiError(400, "invalid_body", f"The body is not valid: {error}.") from None


def with_etag(record: Entity) -> Response:
    return json_response(record, headers={"ETag": _etag(record)})


def created(request: Request, record: Entity) -> Response:
    location = f"{request.url.path}/{record.id}"
    return json_response(record, 201, {"ETag": _etag(record), "Location": location})


def check_if_match(request: Request, record: Entity) -> None:
    offered = {tag.strip() for tag in request.headers.get("if-match", "*").split(",")}
    if not offered & {"*", _etag(record)}:
        message = f"{record.id} has changed since it was read. Read it again, then retry."
        raise ApiError(412, "stale_etag", message)


def page(request: Request, records: Iterable[Entity], *filters: str) -> Response:
    """One page of the records whose fields equal the query's values for `filters`."""
    query = request.query_params
    limit = query.get("limit", "10")
    if not (limit.isdecimal() and len(limit) < 10 and 1 <= int(limit) <= MAX_PAGE_SIZE):
        raise ApiError(400, "invalid_query", f"limit must be from 1 to {MAX_PAGE_SIZE}.")
    wanted = {name: query[name] for name in filters if name in query}
    matches = [
        record
        for record in records
        if all(getattr(record, name) == value for name, value in wanted.items())
    ]
    rest = [record for record in matches if record.id > query.get("after", "")]
    shown = rest[: int(limit)]
    headers = {"X-Total-Count": str(len(matches))}
    if len(rest) > len(shown):
        headers["Link"] = f'<{request.url.include_query_params(after=shown[-1].id)}>; rel="next"'
    return json_response(shown, headers=headers)


def _etag(record: Entity) -> str:
    return f'"{sha256(msgspec.json.encode(record)).hexdigest()[:12]}"'
