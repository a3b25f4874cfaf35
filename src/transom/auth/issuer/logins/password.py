"""The login with a user name and a password, which `[auth.passthrough.exchange]` trades."""

from msgspec.structs import replace

from transom.auth.context import AuthContext
from transom.auth.errors import InvalidCredential
from transom.auth.exchange import TokenExchange
from transom.auth.issuer.logins.method import FormLogin, Typed
from transom.auth.issuer.logins.records import PasswordLogin
from transom.auth.passthrough import Passthrough
from transom.model import Caller
from transom.model.caller import account_of


class Passwords(FormLogin[PasswordLogin]):
    kind = PasswordLogin

    def __init__(
        self, context: AuthContext, passthrough: Passthrough, exchange: TokenExchange
    ) -> None:
        self.scopes = passthrough.settings.scopes
        self._attributes = context.attributes
        self._limits = context.limits
        self._verification = passthrough.verification
        self._exchange = exchange

    def accepts(self, typed: Typed) -> bool:
        return bool(typed.user and typed.password)

    async def log_in(self, typed: Typed, address: str) -> tuple[PasswordLogin, Caller]:
        chosen = self._attributes.choose(typed.attributes)
        await self._limits.count("checks", address)
        login = await self.renewed(
            PasswordLogin(user=typed.user, password=typed.password, chosen=chosen)
        )
        holder = await self.holder(login)
        return replace(login, subject=holder.account or "", account=account_of(holder)), holder

    async def holder(self, login: PasswordLogin) -> Caller:
        hidden = [login.refresh_token, login.password if _is_distinctive(login.password) else ""]
        holder = await self._verification.holder(login.access_token, login.choices, hidden=hidden)
        if login.subject not in ("", holder.account):
            raise InvalidCredential("the user name now belongs to another account")
        return holder

    async def renewed(self, login: PasswordLogin) -> PasswordLogin:
        typed = {"user": login.user, "password": login.password}
        login = await self._exchange.renewed(login, typed, login.chosen)
        return replace(login, password="") if login.refresh_token else login

    async def account(self, login: PasswordLogin) -> str:
        return login.account


def _is_distinctive(password: str) -> bool:
    """False for a password that could be data. Hiding it would garble that, and give it away."""
    is_plain = password.isdigit() or password.replace(" ", "").isalpha()
    return len(password) >= (16 if is_plain else 8)
