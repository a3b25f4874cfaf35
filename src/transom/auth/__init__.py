"""Sign-in: from a credential to a `Caller`, and the built-in OAuth issuer."""

from transom.auth.addresses import check_bind, client_address
from transom.auth.gate import Authenticator, Gate
from transom.auth.keys import Keys
from transom.auth.refusals import Denied

__all__ = ["Authenticator", "Denied", "Gate", "Keys", "check_bind", "client_address"]
