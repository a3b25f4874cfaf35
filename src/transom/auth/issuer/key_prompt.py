"""A form that asks a person for their key, and its limits on guesses."""

import dataclasses

from msgspec.structs import replace

from transom.auth.context import AuthContext
from transom.auth.credentials import KEPT_KEY, decrypt_text, digest, encrypt_text, stable_id
from transom.auth.errors import AuthUnavailable, InvalidCredential, TooManyAttempts
from transom.auth.issuer.logins import Login, Logins, Typed
from transom.auth.issuer.params import FormError, SignInFailure, form_outage
from transom.model import Caller
from transom.model.caller import account_of
from transom.store.records import Record, Records

FORM_SECONDS = 600
WRONG_KEYS = 5

_PURPOSE = "oauth.kept-keys"


class _TriedKeys(Record, frozen=True):
    """Fingerprints of the keys that one form has had refused, or is checking now."""

    fingerprints: frozenset[str] = frozenset()


class KeyPrompt:
    """Checks the key that was typed into a form. A `token` names one form."""

    def __init__(self, context: AuthContext, logins: Logins) -> None:
        self._tried = Records(context.store, "oauth.tried-keys", _TriedKeys)
        self._context = context
        self._logins = logins

    async def log_in(self, token: str, typed: Typed, address: str) -> tuple[Login, Caller]:
        """Checks a typed key. Raises `FormError` to show the form again, or `SignInFailure`."""
        typed = dataclasses.replace(typed, key=self._key(token, typed.key))
        if not (typed.key or typed.password):
            raise FormError("Enter your API key.")
        guess = (typed.key, typed.user, typed.password, *typed.attributes.values())
        form, fingerprint = digest(token), stable_id("key", token, *guess)

        def with_this(tried: _TriedKeys) -> _TriedKeys:
            is_full = len(tried.fingerprints) >= WRONG_KEYS
            return tried if is_full else _TriedKeys(tried.fingerprints | {fingerprint})

        def without_this(tried: _TriedKeys) -> _TriedKeys:
            return replace(tried, fingerprints=tried.fingerprints - {fingerprint})

        # Noted before the check, so that guesses sent at once get no more tries. A key that comes
        # again, as on a reload, is one try.
        await self._tried.add(form, _TriedKeys(), FORM_SECONDS)
        before = await self._tried.update(form, with_this) or _TriedKeys()
        if fingerprint not in (tried := with_this(before).fingerprints):
            raise _too_many_keys()
        try:
            try:
                login, holder = await self._logins.log_in(typed, address)
            except InvalidCredential as reason:
                if fingerprint not in before.fingerprints:
                    await self._context.limits.count_failure(address, reason)
                if len(tried) == WRONG_KEYS:
                    raise _too_many_keys() from None
                detail = "That key was not accepted. Check it and try again."
                raise FormError(detail, keeps_key=False) from None
        except (AuthUnavailable, TooManyAttempts) as cause:
            if isinstance(cause, AuthUnavailable):
                await self._tried.update(form, without_this)
            raise form_outage(cause, "We could not check your key just now.") from None
        await self._tried.update(form, without_this)
        await self._context.blocklist.check(account_of(holder))
        return login, holder

    def kept(self, token: str, typed: str) -> str:
        """The key, encrypted, to fill its field when the form is shown again."""
        key = self._key(token, typed)
        return key and KEPT_KEY + encrypt_text(self._context.keyring, _PURPOSE, token, key)

    def _key(self, token: str, typed: str) -> str:
        typed = typed.strip()
        if not typed.startswith(KEPT_KEY):
            return typed
        return decrypt_text(self._context.keyring, _PURPOSE, token, typed.removeprefix(KEPT_KEY))


def _too_many_keys() -> SignInFailure:
    detail = f"{WRONG_KEYS} keys were not accepted, so this sign-in is over. Check your key."
    return SignInFailure("access_denied", detail)
