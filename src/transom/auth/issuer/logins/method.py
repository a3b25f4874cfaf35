"""The interface that every way to log in implements."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from transom.auth.attributes import Choices
from transom.auth.credentials import pkce_challenge
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.logins.records import Login
from transom.auth.issuer.params import OAuthParams
from transom.model import Caller
from transom.model.caller import account_of

L = TypeVar("L", bound=Login)


@dataclass(frozen=True, slots=True, repr=False)
class Typed:
    """What a person entered in a sign-in form. None of it has been checked."""

    key: str = ""
    user: str = ""
    password: str = ""
    attributes: dict[str, str] = field(default_factory=dict)


class AuthorizationRequest(NamedTuple):
    """One trip of a browser to the vendor's login."""

    state: str
    nonce: str
    verifier: str
    chosen: Choices
    scopes: tuple[str, ...]
    """The scopes of ours that the person allowed. Empty if no grant will keep the login."""
    afresh: bool = False
    """The person wants another account, so the login must not reuse its own session."""

    def query(self, client_id: str, callback: str, scopes: Iterable[str]) -> dict[str, str]:
        """The parameters of the login's URL. `scopes` are the vendor's own."""
        return {
            "response_type": "code",
            "client_id": client_id,
            "redirect_uri": callback,
            "scope": " ".join(scopes),
            "state": self.state,
            # RFC 6749, section 3.1: a server without PKCE ignores these.
            "code_challenge": pkce_challenge(self.verifier),
            "code_challenge_method": "S256",
        }

    def token_form(self, code: str, callback: str) -> dict[str, str]:
        """The form that redeems the `code` with which the browser came back."""
        return {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": callback,
            "code_verifier": self.verifier,
        }


class LoginMethod(ABC, Generic[L]):
    """One way to log in. It makes a login of its `kind`, and says later who holds one.

    A method raises `InvalidCredential` for a refusal, and `AuthUnavailable` if it cannot tell.
    """

    kind: type[L]
    scopes: Collection[str] | None = None
    """The most that any of its logins can grant, if that is known."""
    needs_choices = True
    """Whether its logins have the person's own choice of every attribute that is asked."""

    @abstractmethod
    async def holder(self, login: L) -> Caller:
        """Who holds the login now, with any credential of theirs for the API.

        Raises `TokenRefused` if `renewed` may help.
        """

    async def renewed(self, login: L) -> L:
        """The login with new tokens."""
        raise InvalidCredential("the login cannot be renewed")

    async def account(self, login: L) -> str:
        """The login's account. A login with tokens may have been stored `without_secrets`."""
        return account_of(await self.holder(login))

    async def close(self) -> None:
        """Closes the method's connections, if it has any."""


class FormLogin(LoginMethod[L]):
    """A login with something that the person types into our page."""

    @abstractmethod
    def accepts(self, typed: Typed) -> bool:
        """Whether `typed` has this method's form. The first method that accepts it decides."""

    @abstractmethod
    async def log_in(self, typed: Typed, address: str) -> tuple[L, Caller]:
        """Checks `typed`, which came from a network `address`. May raise `InvalidAttribute`."""


class RedirectLogin(LoginMethod[L]):
    """A login on the vendor's own page, which sends the browser back with a code."""

    table: str
    """The method's settings, for the log."""
    host: str
    """Where the person logs in, or "" if that depends on their attributes."""
    can_start_afresh = False
    """Whether the login can be told to ask again who the person is."""

    @abstractmethod
    async def login_url(self, request: AuthorizationRequest) -> str: ...

    async def check_callback(self, answer: OAuthParams) -> None:
        """Refuses a callback that is not from the vendor's login."""

    @abstractmethod
    async def log_in(self, request: AuthorizationRequest, code: str) -> L: ...
