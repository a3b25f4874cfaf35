"""The built-in OAuth 2.1 issuer."""

from transom.auth.issuer.issuer import Issuer

__all__ = ["Issuer"]
