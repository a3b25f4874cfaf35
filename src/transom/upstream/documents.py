"""Fetches a document by URL, for start-up code that has no event loop of its own."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from msgspec.structs import replace

from transom.config import Limits, UpstreamSettings
from transom.model import ANONYMOUS
from transom.problems import SetupError
from transom.upstream.client import Upstream
from transom.upstream.messages import (
    MAX_REDIRECTS,
    HttpRequest,
    HttpResponse,
    TransportError,
    encoded,
    redirected,
)
from transom.urls import origin

_ACCEPT = {"Accept": "application/json, application/yaml, text/yaml, */*;q=0.5"}


def fetch_document(
    url: str,
    settings: UpstreamSettings,
    *,
    with_credential: bool,
    limit: int,
    same_origin: bool = False,
) -> HttpResponse:
    """Fetches `url`, and returns a 2xx response of at most `limit` bytes or raises `SetupError`.

    A redirect to another origin is followed without the credential, or not at all if `same_origin`
    is set.
    """
    # There is no caller yet, so headers and parameters that use `{caller.…}` are left out.
    impersonal = replace(
        settings,
        headers={k: v for k, v in settings.headers.items() if "{caller." not in v},
        query={k: v for k, v in settings.query.items() if "{caller." not in v},
    )
    upstream = Upstream(impersonal, Limits(upstream_bytes=limit))
    try:
        origin(url)
        request = HttpRequest("GET", encoded(url), _ACCEPT)
    except ValueError:
        raise SetupError("The document's URL is not valid: check its host and port.") from None
    try:
        with ThreadPoolExecutor(1) as thread:
            fetching = _follow(upstream, request, with_credential, same_origin)
            response = thread.submit(asyncio.run, fetching).result()
    except TransportError as failure:
        raise SetupError(
            f"{_shown(url)} cannot be fetched ({failure.cause}). "
            "Check the URL, or save the document and name the file."
        ) from None
    if not 200 <= response.status < 300:
        advice = _advice(response.status, settings.has_credential, with_credential)
        raise SetupError(f"{_shown(url)} answered {response.status}. {advice}")
    if response.too_large:
        raise SetupError(
            f"{_shown(url)} is larger than the limit of {limit / 2**20:.3g} MiB. "
            "Split the document, or serve a part of it."
        )
    return response


async def _follow(
    upstream: Upstream, request: HttpRequest, with_credential: bool, stay: bool
) -> HttpResponse:
    client = upstream if with_credential else upstream.without_credential()
    try:
        for _ in range(MAX_REDIRECTS):
            response = await client.attempt(request, ANONYMOUS)
            following = redirected(replace(request, url=response.url), response)
            if following is None or stay:
                break
            request, client = following, upstream.without_credential()
        return response
    finally:
        await upstream.close()


def _advice(status: int, has_credential: bool, with_credential: bool) -> str:
    if status in (401, 403) and has_credential:
        return "Check the credential." if with_credential else "It needs a credential."
    if status in (401, 403):
        return (
            'Give a credential with --header "Name: value", or, if the document has its own, '
            "under [api] headers. Or save the document as a file."
        )
    if 300 <= status < 400:
        return "Its redirect cannot be followed: name the address where the document is."
    return "Check that this is the URL of the OpenAPI document itself."


def _shown(url: str) -> str:
    """Returns `url` for a message, without its user, password and query, which may hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
