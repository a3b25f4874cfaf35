"""Finds the address that `transom init` writes, by asking where the API answers."""

import asyncio
from collections.abc import Sequence
from urllib.parse import urlsplit

from transom.config import Limits, UpstreamSettings
from transom.config.placeholders import placeholders_in
from transom.model import ANONYMOUS
from transom.naming import printable
from transom.openapi import Api
from transom.openapi.loader import display_name
from transom.problems import Problem
from transom.upstream import HttpRequest, Upstream
from transom.upstream.messages import encoded
from transom.urls import is_loopback, is_url, origin

_PATHS_TRIED = 3
_SECONDS = 5
_NO_SUCH_PATH = "/transom-no-such-path"
_HAS_NO_HTTPS = (
    "Check url under [upstream]. It has https in place of the document's plain http, which would "
    "expose a credential. If the network is private and the API has no https, write http."
)


def find_base_url(api: Api, settings: UpstreamSettings) -> tuple[str, str | None]:
    """Returns the API's address and, if that is in doubt, a message asking the user to check it.

    Requests go only to a host that the user has named. They are reads with no credential.
    """
    if api.base_url in api.unconfirmed_http and not api.is_placeholder:
        # Once it is in the settings, an http address counts as the user's own choice.
        return f"https{api.base_url[4:]}", _HAS_NO_HTTPS
    if placeholders_in(settings.url):  # Each caller has their own address, so none can be asked.
        is_bare = api.base_path and is_url(api.base_url) and not urlsplit(api.base_url).path
        url = api.base_url + (api.base_path if is_bare else "")
        return url, _advice(url, "the document gives that base path") if is_bare else None
    candidates = list(dict.fromkeys(_candidates(api, settings.url)))
    paths = _plain_reads(api) if candidates else []
    found = asyncio.run(_first_that_answers(candidates, paths, settings)) if paths else None
    url, doubt = api.base_url, None
    if found:
        url, doubt = found, "the API answers there" if found != url else None
    elif candidates and settings.url and api.base_path:
        url, doubt = candidates[0], "the document gives that base path"
    elif paths and url in candidates and not settings.url:
        doubt = "the document came from there, but no read showed that it is the API"
    elif not (settings.url or api.is_placeholder) and is_loopback(urlsplit(url).hostname or ""):
        doubt = "the document says so, but its author may have meant their own machine"
    return url, doubt and _advice(url, doubt)


def _advice(url: str, reason: str) -> str:
    return printable(f"Check url under [upstream]. It is {display_name(url)}, since {reason}.")


def _candidates(api: Api, given: str | None) -> list[str]:
    """Returns the base URLs to try, the likeliest first. `given` is the user's `--upstream`."""
    source = urlsplit(api.source if is_url(api.source) else "")
    if given:
        if urlsplit(given).path.strip("/"):
            return []
        root = given.rstrip("/")
    elif source.netloc and _may_be_the_documents_host(api):
        root = f"{source.scheme}://{source.netloc}"
    else:
        return []
    # An app that is mounted below a prefix, or stands behind a proxy, may not know its prefix.
    folders = source.path.split("/")[:-1] if origin(source.geturl()) == origin(root) else []
    prefixes = ["/".join(folders[:depth]) for depth in range(2, len(folders) + 1)]
    return [
        *(root + prefix + api.base_path for prefix in ("", *prefixes)),
        *([root] if given else []),
    ]


def _may_be_the_documents_host(api: Api) -> bool:
    """Returns True if the API may be at the host that served the document."""
    if len({operation.base_url for operation in api.operations}) > 1:
        return False
    if not api.base_url or api.is_placeholder:
        return True
    named, source = urlsplit(api.base_url), urlsplit(api.source)
    if is_loopback(source.hostname or ""):
        return is_loopback(named.hostname or "") or named.hostname == "0.0.0.0"
    is_less_secure = (named.scheme, source.scheme) == ("https", "http")
    return named.hostname == source.hostname and not is_less_secure


def _plain_reads(api: Api) -> list[str]:
    """Returns the paths of the first `_PATHS_TRIED` GETs that read and require no parameter."""
    paths = [
        operation.path
        for operation, tool in zip(api.operations, api.tools, strict=True)
        if operation.method == "GET" and tool.effect == "read" and operation.path.strip("/")
        if not any(parameter.required for parameter in operation.parameters)
    ]
    return paths[:_PATHS_TRIED]


async def _first_that_answers(
    candidates: Sequence[str], paths: Sequence[str], settings: UpstreamSettings
) -> str | None:
    """Returns the first of `candidates`, which share an origin, that answers as an API does.

    An answer such as 401 counts, unless an unknown path gets the same answer.
    """
    client = Upstream(settings.without_credential(), Limits())

    async def ask(url: str) -> tuple[int, bool]:
        request = HttpRequest("GET", encoded(url), {"Accept": "application/json"}, timeout=_SECONDS)
        answer = await client.send(request, ANONYMOUS)
        return answer.status, "html" in answer.headers.get("content-type", "")

    parts = urlsplit(candidates[0])
    try:
        unknown = await ask(f"{parts.scheme}://{parts.netloc}{_NO_SUCH_PATH}")
        for url in candidates:
            for path in paths:
                status, is_page = answer = await ask(url + path)
                is_api = status == 401 or (not is_page and status in (200, 204, 400, 403, 422))
                if is_api and answer != unknown:
                    return url
    except Problem:
        pass  # The API need not be running yet.
    finally:
        await client.close()
    return None
