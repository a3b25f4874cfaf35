"""The fields of a sign-in form: which ones a server has, and how to read them."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from transom.auth.issuer import Logins
from transom.auth.issuer.key_prompt import clean_key
from transom.auth.issuer.logins import Typed
from transom.config.attributes import AttributeSettings
from transom.config.logins import ExchangeSettings
from transom.model import Json
from transom.web.context import RouteContext

_OUR_FIELDS = frozenset(
    ["action", "decision", "form_token", "key", "password", "request", "scope", "user", "workspace"]
)


class AttributeField(NamedTuple):
    attribute: str
    name: str
    """Its name in the form."""
    label: str
    choices: tuple[str, ...]
    """The names of the choices. Empty for a text field."""
    default: str

    @classmethod
    def of(cls, attribute: str, settings: AttributeSettings) -> "AttributeField":
        return cls(
            attribute,
            f"attribute-{attribute}" if attribute in _OUR_FIELDS else attribute,
            settings.label_of(attribute),
            tuple(settings.values),
            settings.default or "",
        )


class LoginFields:
    """What `login_fields.html` shows."""

    def __init__(self, context: RouteContext, logins: Logins) -> None:
        auth, title = context.settings.auth, context.branding.title
        exchange = auth.passthrough.exchange if auth.passthrough and auth.asks_password else None
        has_other_keys = logins.has_other_keys
        self.attributes = [AttributeField.of(*each) for each in logins.asked.items()]
        self.needs_attributes = bool(logins.redirect) or not has_other_keys
        """False if a key may bring its own."""
        self.user_label = _user_label(exchange) if exchange else ""
        """Empty if the form asks for no password."""
        self.keeps_password = bool(exchange and not exchange.refresh)
        self.asks_key = not logins.redirect and (has_other_keys or not exchange)
        self.key_name = (
            f"{title} key" if re.search(r"(?i:\bAPI)$|API$", title) else f"{title} API key"
        )

    def read(self, value_of: Callable[[str], str]) -> Typed:
        """What was entered in the fields that the form has. A password is taken as it is."""
        attributes = {each.attribute: value_of(each.name).strip() for each in self.attributes}
        key = clean_key(value_of("key")) if self.asks_key else ""
        if not self.user_label:
            return Typed(key, attributes=attributes)
        return Typed(key, value_of("user").strip(), value_of("password"), attributes)


def _user_label(exchange: ExchangeSettings) -> str:
    is_email = any("mail" in name.lower() for name in _names_holding_user(exchange.body))
    return exchange.user_label or ("Email" if is_email else "Username")


def _names_holding_user(body: Json, name: str = "") -> Iterator[str]:
    if isinstance(body, dict):
        for key, value in body.items():
            yield from _names_holding_user(value, key)
    elif "{user}" in str(body):
        yield name
