"""Sending a browser back to the client: with a code, or with the reason why sign-in failed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from transom.auth.credentials import decrypt_text, encrypt_text, random_token
from transom.auth.issuer.params import (
    FAILURES,
    OAuthError,
    SignInFailure,
    as_oauth_error,
    with_query,
)
from transom.store import Keyring

_PURPOSE = "oauth.return-addresses"
_LONGEST_TOKEN = 3000  # A token must fit in a cookie.
# RFC 6749, section 4.1.2.1.
_NOT_IN_DESCRIPTION = re.compile(r"[^ !#-\[\]-~]")


class ReturnAddress(NamedTuple):
    """A redirect URI that has been validated, and the client's `state`."""

    redirect_uri: str
    state: str


class ClientRedirects:
    """Makes the URLs that lead back to a client."""

    def __init__(self, issuer_url: str, keyring: Keyring) -> None:
        self._issuer_url = issuer_url
        self._keyring = keyring

    def url(self, to: ReturnAddress, **outcome: str) -> str:
        return with_query(to.redirect_uri, {**outcome, "state": to.state, "iss": self._issuer_url})

    def url_for(self, to: ReturnAddress, error: OAuthError) -> str:
        """The URL that reports `error` to the client."""
        reason = error.description if isinstance(error, SignInFailure) else ""
        reason = _NOT_IN_DESCRIPTION.sub("", reason)
        return self.url(to, error=error.error, error_description=reason)

    def new_token(self, to: ReturnAddress) -> str:
        """A random token for a form. It holds `to`, encrypted, to outlive the stored request."""
        secret = random_token()
        token = f"{secret}.{encrypt_text(self._keyring, _PURPOSE, secret, ' '.join(to))}"
        return token if len(token) <= _LONGEST_TOKEN else secret

    def address_in(self, token: str) -> ReturnAddress | None:
        secret, _, encrypted = token.partition(".")
        text = decrypt_text(self._keyring, _PURPOSE, secret, encrypted)
        return ReturnAddress(*text.split(" ", 1)) if text else None

    @contextmanager
    def on_failure(self, to: ReturnAddress | None) -> Iterator[None]:
        """Adds to any failure in the block a `return_url`, which reports it to the client."""
        try:
            yield
        except FAILURES as cause:
            error = as_oauth_error(cause)
            if to:
                error.return_url = self.url_for(to, error)
            raise error from None
