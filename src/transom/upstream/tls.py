"""TLS settings for an API: a private certificate authority, and a client certificate."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from transom.config import UpstreamSettings
from transom.problems import SetupError


def tls_context(settings: UpstreamSettings) -> ssl.SSLContext | None:
    """Returns the TLS context, or `None` if the defaults will do.

    `ca_file` is trusted in addition to the system's authorities.
    """
    if settings.client_key and not settings.client_cert:
        raise SetupError("[upstream] client_key needs client_cert: name the certificate too.")
    if not (settings.ca_file or settings.client_cert):
        return None
    context = ssl.create_default_context()
    if settings.ca_file:
        # Python 3.13 sets this flag, which refuses an authority made by plain `openssl req -x509`.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        with _reading("ca_file", settings.ca_file, "a PEM file of certificates"):
            # Given as text, OpenSSL takes ASCII only, and bundles have comments that are not.
            context.load_verify_locations(
                cadata=Path(settings.ca_file).read_text("ascii", errors="ignore")
            )
    if settings.client_cert:
        wanted = "a PEM certificate, with its unencrypted key in the same file or in client_key"
        with _reading("client_cert", settings.client_cert, wanted):
            context.load_cert_chain(settings.client_cert, settings.client_key, _no_password)
    return context


@contextmanager
def _reading(setting: str, path: str, wanted: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        is_content = isinstance(error, ssl.SSLError | ValueError)
        reason = "cannot be used" if is_content else f"cannot be read ({error})"
        raise SetupError(f"[upstream] {setting}: {path} {reason}. Name {wanted}.") from None


def _no_password() -> NoReturn:
    """Refuses an encrypted key. Otherwise OpenSSL would ask on the terminal, and start-up hang."""
    raise ValueError("the key is encrypted")
