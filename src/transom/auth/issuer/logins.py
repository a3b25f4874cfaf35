"""Who approved a grant. A grant lasts only as long as its login does."""

from transom.auth.credentials import KEY, digest
from transom.auth.keys import Keys
from transom.auth.passthrough import Passthrough
from transom.auth.records import Record
from transom.auth.refusals import Invalid
from transom.model import Caller


class OwnKeyLogin(Record, frozen=True, tag="key"):
    digest: str


class VendorKeyLogin(Record, frozen=True, tag="passthrough"):
    key: str


class ProviderLogin(Record, frozen=True, tag="oidc"):
    """The tokens are kept only where they are used upstream."""

    issuer: str
    subject: str
    access_token: str = ""
    refresh_token: str = ""
    renew_at: float = 0


KeyLogin = OwnKeyLogin | VendorKeyLogin
Login = OwnKeyLogin | VendorKeyLogin | ProviderLogin


class KeyLogins:
    def __init__(self, keys: Keys | None, passthrough: Passthrough | None) -> None:
        self._keys = keys
        self._passthrough = passthrough

    async def log_in(self, key: str, address: str) -> tuple[KeyLogin, Caller]:
        login = OwnKeyLogin(digest(key)) if key.startswith(KEY) else VendorKeyLogin(key)
        return login, await self.holder(login, address)

    async def holder(self, login: KeyLogin, address: str | None = None) -> Caller:
        """Who holds the key now. Raises `Invalid` once nobody does."""
        if isinstance(login, OwnKeyLogin):
            if self._keys:
                return await self._keys.holder(login.digest)
        elif self._passthrough and self._passthrough.fits(login.key):
            return await self._passthrough.identify(login.key, address)
        raise Invalid("no way to sign in accepts the key")
