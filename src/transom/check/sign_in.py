"""Checks of OAuth discovery, from the 401 to the issuer's metadata. Nothing is registered."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from transom.check.client import CheckClient, CheckResponse, T, fetch, parse_as
from transom.check.evidence import Evidence
from transom.check.findings import StageError, quote
from transom.check.results import IssuerMetadata, ResourceMetadata
from transom.check.transport import NEWEST_LEGACY
from transom.protocol.revisions import MODERN
from transom.urls import is_loopback, issuer_metadata_urls

_WRONG_CREDENTIAL = {"Authorization": "Bearer transom-check-not-a-key"}
_METADATA_URL = re.compile(r'resource_metadata\s*=\s*"?([^",\s]+)', re.IGNORECASE)
_RESOURCE = "/.well-known/oauth-protected-resource"


async def check_sign_in(client: CheckClient, evidence: Evidence) -> None:
    challenge = await _challenge(client)
    if challenge is None:
        client.report.facts["signIn"] = "none"
        return
    client.report.facts["signIn"] = "key"
    header = challenge.headers.get("WWW-Authenticate", "")
    if not header:
        client.report.add("challenge_missing", "The 401 has no WWW-Authenticate header.")
    origin, path = _origin_and_path(client.url)
    if named := _METADATA_URL.search(header):
        resource = await _required(client, [named[1]], ResourceMetadata)
    elif reply := await _first_found(client, [origin + _RESOURCE + path, origin + _RESOURCE]):
        resource = parse_as("The resource's metadata", reply.message, ResourceMetadata)
    else:
        raise StageError("no_oauth", "There is no OAuth metadata, so a client must be given a key.")
    client.report.facts["signIn"] = "oauth"
    evidence.add_links(privacy=resource.resource_policy_uri, terms=resource.resource_tos_uri)
    # Clients take a resource that is the endpoint or a parent of it.
    if not f"{origin}{path}/".lower().startswith(f"{resource.resource.rstrip('/')}/".lower()):
        detail = f"resource is {quote(resource.resource)}, but the endpoint is {origin}{path}"
        client.report.add("resource_mismatch", detail)
    await _check_issuer(client, resource.authorization_servers[0])


async def _challenge(client: CheckClient) -> CheckResponse | None:
    """Returns the server's 401 to a missing or else a wrong credential, if it sends one."""
    revision = MODERN.name if client.is_modern else NEWEST_LEGACY
    anonymous = await client.fresh({}).handshake_and_close(revision)
    wrong = await client.fresh(_WRONG_CREDENTIAL).handshake_and_close(revision)
    if anonymous.status == 403:
        raise StageError("challenge_status", f"A request with no credential got {anonymous}")
    if wrong.has_result and (client.credential or anonymous.status == 401):
        client.report.add("wrong_key_accepted", "A made-up bearer token got through the handshake.")
    elif anonymous.status == 401 and wrong.status not in (401, 429):
        client.report.add("challenge_status", f"A made-up bearer token got {wrong}")
    return next((reply for reply in (anonymous, wrong) if reply.status == 401), None)


async def _check_issuer(client: CheckClient, url: str) -> None:
    _require_safe(client.url, url)
    issuer = await _required(client, issuer_metadata_urls(url), IssuerMetadata)
    if issuer.issuer != url:
        detail = f"The resource names {quote(url)}, which calls itself {quote(issuer.issuer)}"
        client.report.add("issuer_mismatch", detail)
    if "S256" not in (issuer.code_challenge_methods_supported or ()):
        detail = f"The issuer {quote(url)} does not list S256, so clients must refuse it."
        client.report.add("no_pkce", detail)
    if not (issuer.registration_endpoint or issuer.client_id_metadata_document_supported):
        client.report.add("no_registration", "Each client must be registered by hand.")
    _require_safe(client.url, issuer.authorization_endpoint)
    _require_safe(client.url, issuer.token_endpoint)


async def _required(client: CheckClient, urls: Sequence[str], expected: type[T]) -> T:
    _require_safe(client.url, urls[0])
    reply = await _first_found(client, urls)
    if reply is None:
        raise StageError("metadata_missing", f"There is no JSON document at {quote(urls[0])}")
    return parse_as(quote(urls[0]), reply.message, expected)


async def _first_found(client: CheckClient, urls: Sequence[str]) -> CheckResponse | None:
    for url in dict.fromkeys(urls):
        try:
            reply = await fetch(client.http, "GET", url, {"Accept": "application/json"})
        except StageError as failure:
            raise StageError("metadata_missing", f"{quote(url)}: {failure.detail}") from None
        if reply.status == 200 and reply.message:
            return reply
    return None


def _require_safe(endpoint: str, url: str) -> None:
    if not is_safe_to_follow(endpoint, url):
        raise StageError(
            "metadata_url", f"Sign-in leads to {quote(url)}, where no client should go."
        )


def is_safe_to_follow(endpoint: str, url: str) -> bool:
    """True for HTTPS. Loopback is allowed only if the endpoint is on loopback too."""
    try:
        target = urlsplit(url)
    except ValueError:
        return False
    if is_loopback(target.hostname or ""):
        return target.scheme in ("http", "https") and is_loopback(urlsplit(endpoint).hostname or "")
    return target.scheme == "https" and bool(target.hostname)


def _origin_and_path(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
