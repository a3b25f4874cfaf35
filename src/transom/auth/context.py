"""The settings and services that every sign-in method is given."""

from dataclasses import dataclass

from transom.auth.accounts import Blocklist
from transom.auth.addresses import AddressLimits
from transom.auth.attributes import Attributes
from transom.auth.renewal import Renewals
from transom.auth.scopes import Scopes
from transom.auth.vendor import VendorApi
from transom.config import Settings
from transom.config.auth import OAuthSettings
from transom.problems import SetupError
from transom.store import Keyring, Store
from transom.store.records import R, Records


@dataclass(frozen=True, slots=True)
class AuthContext:
    settings: Settings
    store: Store
    keyring: Keyring
    scopes: Scopes
    limits: AddressLimits
    blocklist: Blocklist
    attributes: Attributes
    renewals: Renewals
    api: VendorApi | None

    def vendor_api(self, table: str) -> VendorApi:
        """The API, which the settings of `table` need. Raises `SetupError` if there is none."""
        if self.api is None or not self.api.url:
            raise SetupError(f"{table} asks the API about each caller. Set [upstream] url.")
        return self.api

    @property
    def oauth(self) -> OAuthSettings:
        """The built-in issuer's settings. Without it, a page's sign-in has their defaults."""
        return self.settings.auth.oauth or OAuthSettings()

    def pending(self, space: str, kind: type[R]) -> Records[R]:
        """Encrypted records of sign-ins. Anyone can cause one, so their number is capped."""
        return Records(self.store, space, kind, self.keyring, capacity=self.oauth.max_pending)
