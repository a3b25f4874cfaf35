"""The way from a 401 to the OAuth issuer, as a client walks it. Nothing is registered."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from transom.check.live.findings import Stop, quote
from transom.check.live.handshake import NEWEST_LEGACY
from transom.check.live.http import Reply, exchange
from transom.check.live.peer import Peer, Shape, shaped
from transom.check.live.results import IssuerMetadata, ResourceMetadata
from transom.config.auth import is_loopback
from transom.protocol.revisions import MODERN

_WRONG_CREDENTIAL = {"Authorization": "Bearer transom-check-not-a-key"}
_METADATA_URL = re.compile(r'resource_metadata\s*=\s*"?([^",\s]+)', re.IGNORECASE)
_RESOURCE = "/.well-known/oauth-protected-resource"


async def check_sign_in(peer: Peer) -> None:
    challenge = await _challenge(peer)
    if challenge is None:
        peer.report.facts["signIn"] = "none"
        return
    peer.report.facts["signIn"] = "key"
    header = challenge.headers.get("WWW-Authenticate", "")
    if not header:
        peer.report.add("challenge_missing", "The 401 has no WWW-Authenticate header.")
    origin, path = _origin_and_path(peer.url)
    if named := _METADATA_URL.search(header):
        resource = await _required(peer, [named[1]], ResourceMetadata)
    elif reply := await _first_found(peer, [origin + _RESOURCE + path, origin + _RESOURCE]):
        resource = shaped("The resource's metadata", reply.message, ResourceMetadata)
    else:
        raise Stop("no_oauth", "There is no OAuth metadata, so a client must be given a key.")
    peer.report.facts["signIn"] = "oauth"
    # Clients take a resource that is the endpoint or a parent of it.
    if not f"{origin}{path}/".lower().startswith(f"{resource.resource.rstrip('/')}/".lower()):
        detail = f"resource is {quote(resource.resource)}, but the endpoint is {origin}{path}"
        peer.report.add("resource_mismatch", detail)
    await _check_issuer(peer, resource.authorization_servers[0])


async def _challenge(peer: Peer) -> Reply | None:
    """The 401 to a stranger or, where the catalogue is public, to a wrong credential."""
    revision = MODERN.name if peer.is_modern else NEWEST_LEGACY
    stranger = await peer.another({}).greet_and_leave(revision)
    wrong = await peer.another(_WRONG_CREDENTIAL).greet_and_leave(revision)
    if stranger.status == 403:
        raise Stop("challenge_status", f"A request with no credential got {stranger}")
    if wrong.has_result and (peer.credential or stranger.status == 401):
        peer.report.add("wrong_key_accepted", "A made-up bearer token got through the handshake.")
    elif stranger.status == 401 and wrong.status not in (401, 429):
        peer.report.add("challenge_status", f"A made-up bearer token got {wrong}")
    return next((reply for reply in (stranger, wrong) if reply.status == 401), None)


async def _check_issuer(peer: Peer, url: str) -> None:
    _require_safe(peer.url, url)
    origin, path = _origin_and_path(url)
    places = [
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/openid-configuration",
    ]
    issuer = await _required(peer, places, IssuerMetadata)
    if issuer.issuer != url:
        detail = f"The resource names {quote(url)}, which calls itself {quote(issuer.issuer)}"
        peer.report.add("issuer_mismatch", detail)
    if "S256" not in (issuer.code_challenge_methods_supported or ()):
        peer.report.add("no_pkce", "The issuer does not offer S256, so clients must refuse it.")
    if not (issuer.registration_endpoint or issuer.client_id_metadata_document_supported):
        peer.report.add("no_registration", "Each client must be registered by hand.")
    _require_safe(peer.url, issuer.authorization_endpoint)
    _require_safe(peer.url, issuer.token_endpoint)


async def _required(peer: Peer, urls: Sequence[str], shape: type[Shape]) -> Shape:
    _require_safe(peer.url, urls[0])
    reply = await _first_found(peer, urls)
    if reply is None:
        raise Stop("metadata_missing", f"There is no JSON document at {quote(urls[0])}")
    return shaped(quote(urls[0]), reply.message, shape)


async def _first_found(peer: Peer, urls: Sequence[str]) -> Reply | None:
    for url in dict.fromkeys(urls):
        try:
            reply = await exchange(peer.http, "GET", url, {"Accept": "application/json"})
        except Stop as stop:
            raise Stop("metadata_missing", f"{quote(url)}: {stop.detail}") from None
        if reply.status == 200 and reply.message:
            return reply
    return None


def _require_safe(endpoint: str, url: str) -> None:
    if not is_safe_to_follow(endpoint, url):
        raise Stop("metadata_url", f"Sign-in leads to {quote(url)}, where no client should go.")


def is_safe_to_follow(endpoint: str, url: str) -> bool:
    """HTTPS, or loopback where the endpoint is there too: a remote server may not send us home."""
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
