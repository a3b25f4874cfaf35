"""How an account is spelled for the operator, in commands and at `/admin`."""

from transom.auth.attributes import Attributes
from transom.auth.keys import ApiKey
from transom.config import Settings


class AccountNames:
    """Spells accounts as they are listed and blocked: `42`, or `eu/42` where there are regions."""

    def __init__(self, settings: Settings) -> None:
        self._attributes = attributes = Attributes(settings)
        self._realms = attributes.realms
        some_realm = attributes.realm(dict.fromkeys(attributes.settings, "label"))
        self._depth = len(some_realm.split("/")) if some_realm else 0
        has_default = all(attributes.default_realm.split("/"))
        self.default_realm = attributes.default_realm if has_default else ""

    def split(self, name: str) -> tuple[str, str]:
        """The realm that `name` begins with, or "", and the rest."""
        *parts, rest = name.split("/", self._depth)
        realm = "/".join(parts)
        is_realm = realm in self._realms if self._realms else len(parts) == self._depth
        return (realm, rest) if is_realm else ("", name)

    def lacks_realm(self, name: str) -> bool:
        return bool(self._depth) and not self.split(name)[0]

    def full(self, name: str) -> str:
        """`name` with its realm. A name that has none is of the default realm."""
        is_default = name and self.default_realm and self.lacks_realm(name)
        return f"{self.default_realm}/{name}" if is_default else name

    def spellings(self, name: str) -> list[str]:
        """What a record of this account may hold. One from before the regions has no realm."""
        full = self.full(name)
        return [
            each for each in dict.fromkeys([full, self.split(full)[1]]) if self.full(each) == full
        ]

    def of_key(self, key: ApiKey) -> str:
        realm = self._attributes.realm(key.attributes)
        return f"{realm}/{key.account}" if realm else key.account
