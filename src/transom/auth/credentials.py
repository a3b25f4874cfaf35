"""Credentials as text: making our own, and reading the one that a request carries."""

import json
import re
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from hashlib import sha256

import msgspec

from transom.auth.errors import AccessDenied
from transom.model import Json, JsonObject
from transom.problems import Problem
from transom.store import Keyring

KEY = "tsk_"
ACCESS_TOKEN = "tsa_"
REFRESH_TOKEN = "tsr_"
CODE = "tsc_"
CLIENT_SECRET = "tss_"

MAX_LENGTH = 8192

# Matches text that starts like a credential of ours, or has a whole one inside other text.
_OURS = re.compile(r"^ts._|(?<![\w-])ts[karcs]_[\w-]{43}(?![\w-])")


def random_token(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    """The hash that is stored in place of a secret. 32 random bytes need no slow hash."""
    return sha256(secret.encode(errors="surrogatepass")).hexdigest()


def stable_id(kind: str, *parts: str) -> str:
    """A short id for `parts`, which no other list of parts shares."""
    return f"{kind}:{digest(json.dumps(parts))[:32]}"


def pkce_challenge(verifier: str) -> str:
    return urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("=")


def encrypt_text(keyring: Keyring, purpose: str, owner: str, text: str) -> str:
    """`text` in a form that a page or a cookie may hold, and that decrypts only for `owner`."""
    return urlsafe_b64encode(keyring.encrypt(purpose, owner, text.encode())).decode().rstrip("=")


def decrypt_text(keyring: Keyring, purpose: str, owner: str, encrypted: str) -> str:
    """The text that `encrypt_text` was given, or "" if it did not make `encrypted`."""
    try:
        return (
            keyring.decrypt(purpose, owner, urlsafe_b64decode(encrypted + "==")) or b""
        ).decode()
    except ValueError:
        return ""


def is_ours(credential: str) -> bool:
    return _OURS.search(credential) is not None


def unverified_claims(token: str) -> JsonObject | None:
    """A JWT's unverified claims, or `None` if it is no JWT. Use them only to pick a verifier."""
    try:
        _, payload, _ = token.split(".")
        return json_object(urlsafe_b64decode(payload + "=="))
    except ValueError:
        return None


def json_of(body: bytes) -> Json:
    """The JSON in `body`, or `None` if it has none."""
    try:
        return msgspec.json.decode(body.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None


def json_object(body: bytes) -> JsonObject | None:
    value = json_of(body)
    return value if isinstance(value, dict) else None


def audiences(claims: JsonObject) -> list[Json]:
    audience = claims.get("aud")
    return audience if isinstance(audience, list) else [audience]


def read_credential(headers: Mapping[str, str], key_header: str | None) -> str | None:
    """The one credential in `Authorization: Bearer` and the key header, if there is one."""
    found = set()
    if authorization := headers.get("authorization"):
        for value in _values(authorization):
            scheme, _, token = value.partition(" ")
            # Another scheme is meant for someone else, such as a proxy on the way.
            if scheme.lower() == "bearer":
                found.add(token.strip())
    if key_header and (keys := headers.get(key_header)):
        found.update(key.strip() for key in _values(keys))
    found.discard("")
    if len(found) > 1:
        raise _malformed("The request has two different credentials. Send one.")
    return found.pop() if found else None


def _values(header: str) -> list[str]:
    if len(header) > MAX_LENGTH:
        raise _malformed("The credential is over 8 KiB. Send the key or token alone.")
    if not header.isprintable():
        raise _malformed("The credential has a control character. Copy it again.")
    return header.split(", ")


def _malformed(detail: str) -> AccessDenied:
    return AccessDenied(
        Problem("invalid_request", detail), {"WWW-Authenticate": 'Bearer error="invalid_request"'}
    )
