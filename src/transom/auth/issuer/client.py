"""An OAuth client, and the metadata that describes one (RFC 7591, section 2)."""

import unicodedata
from collections.abc import Collection
from urllib.parse import urlsplit

import msgspec

from transom.auth.issuer import redirects
from transom.auth.issuer.fetching import is_document_url
from transom.auth.issuer.forms import OAuthError
from transom.auth.records import Record
from transom.model import Json, JsonObject

GRANT_TYPES = ("authorization_code", "refresh_token")
SECRET_METHODS = ("client_secret_basic", "client_secret_post")

_NAME_LENGTH = 80


class Client(Record, frozen=True):
    id: str
    name: str
    redirect_uris: tuple[str, ...]
    grant_types: tuple[str, ...]
    method: str
    """The least that it must prove at the token endpoint."""
    secret_digest: str = ""
    jwks_uri: str = ""

    @property
    def host(self) -> str:
        """Who vouches for the name. Empty for a client that registered itself."""
        return urlsplit(self.id).netloc.lower()


class _Metadata(msgspec.Struct):
    redirect_uris: list[Json] | None = None
    client_name: str | None = None
    grant_types: list[str] | None = None
    jwks_uri: str | None = None


def described_by(
    document: JsonObject, client_id: str, method: str, app_schemes: Collection[str]
) -> Client:
    """What is unusable is dropped, since one document often serves several kinds of server."""
    try:
        metadata = msgspec.convert(document, _Metadata)
    except msgspec.ValidationError as error:
        raise bad_metadata(f"{error}.") from None
    if not (uris := redirects.usable(metadata.redirect_uris or (), app_schemes)):
        kinds = ", ".join(("https", "http on loopback", *app_schemes))
        detail = f"Give a redirect URI with no wildcard, fragment or userinfo. Allowed: {kinds}."
        raise OAuthError("invalid_redirect_uri", detail)
    grant_types = tuple(g for g in GRANT_TYPES if g in (metadata.grant_types or GRANT_TYPES))
    if "authorization_code" not in grant_types:
        raise bad_metadata("grant_types must include authorization_code.")
    jwks_uri = metadata.jwks_uri if metadata.jwks_uri and is_document_url(metadata.jwks_uri) else ""
    if method == "private_key_jwt" and not jwks_uri:
        raise bad_metadata("private_key_jwt needs an https jwks_uri.")
    name = _plain_name(metadata.client_name or "")
    return Client(client_id, name, uris, grant_types, method, jwks_uri=jwks_uri)


def bad_metadata(description: str) -> OAuthError:
    return OAuthError("invalid_client_metadata", description)


def _plain_name(name: str) -> str:
    """Without control and bidi marks, which could reorder or hide the page's own words."""
    visible = (c for c in name if c.isspace() or not unicodedata.category(c).startswith("C"))
    return " ".join("".join(visible).split())[:_NAME_LENGTH]
