"""Sign-in: from a credential to a `Caller`, and the built-in OAuth issuer."""

from transom.auth.accounts import CallerRef
from transom.auth.addresses import check_bind, client_address
from transom.auth.attributes import Attributes
from transom.auth.authentication import Authentication
from transom.auth.authenticator import Authenticator
from transom.auth.errors import AccessDenied
from transom.auth.keys import Keys

__all__ = [
    "AccessDenied",
    "Attributes",
    "Authentication",
    "Authenticator",
    "CallerRef",
    "Keys",
    "check_bind",
    "client_address",
]
