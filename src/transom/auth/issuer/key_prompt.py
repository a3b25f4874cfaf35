"""A form that asks a person for their key or password, and its limits on guesses."""

import re
import unicodedata
from collections.abc import Mapping

from msgspec.structs import replace

from transom.auth.context import AuthContext
from transom.auth.credentials import digest, stable_id
from transom.auth.errors import (
    AuthUnavailable,
    InvalidAttribute,
    InvalidCredential,
    TooManyAttempts,
)
from transom.auth.issuer.form_states import FORM_SECONDS
from transom.auth.issuer.logins import Login, Logins, Typed
from transom.auth.issuer.params import FormError, SignInFailure, form_outage, unserved_account
from transom.config.attributes import AttributeSettings
from transom.config.placeholders import placeholders_in_host
from transom.model import Caller
from transom.model.caller import account_of
from transom.store.records import Record, Records

WRONG_GUESSES = 5

_QUOTES = "\"'`\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"
_SCHEME = re.compile(r"(authorization:\s*)?(bearer|token)\s+", re.IGNORECASE)


class _TriedKeys(Record, frozen=True):
    """Fingerprints of the keys or passwords that one form has had refused, or is checking now."""

    fingerprints: frozenset[str] = frozenset()


class KeyPrompt:
    """Checks the key or password that was typed into a form. A `token` names one form."""

    def __init__(self, context: AuthContext, logins: Logins) -> None:
        self._tried = Records(context.store, "oauth.tried-keys", _TriedKeys)
        self._context = context
        self._logins = logins
        self._asks_password = context.settings.auth.asks_password
        in_host = placeholders_in_host(context.api.url if context.api else "")
        self._typed_hosts = [
            n for n, each in logins.asked.items() if n in in_host and not each.values
        ]

    async def log_in(self, token: str, typed: Typed, address: str) -> tuple[Login, Caller]:
        """Checks `typed`. Raises `FormError` to show the form again, or `SignInFailure`."""
        if not (typed.key or (typed.user and typed.password)):
            wanted = "both your name and your password" if self._asks_password else "your API key"
            raise FormError(f"Enter {wanted}.")
        what = "password" if typed.password else "key"
        form, fingerprint = digest(token), guess_id(token, typed)

        def with_this(tried: _TriedKeys) -> _TriedKeys:
            is_full = len(tried.fingerprints) >= WRONG_GUESSES
            return tried if is_full else _TriedKeys(tried.fingerprints | {fingerprint})

        def without_this(tried: _TriedKeys) -> _TriedKeys:
            return replace(tried, fingerprints=tried.fingerprints - {fingerprint})

        # Noted before the check, so that guesses sent at once get no more tries. A guess that
        # comes again, as on a double click, is one try.
        await self._tried.add(form, _TriedKeys(), FORM_SECONDS)
        before = await self._tried.update(form, with_this) or _TriedKeys()
        if fingerprint not in (tried := with_this(before).fingerprints):
            raise _too_many_guesses(what)
        try:
            try:
                login, holder = await self._logins.log_in(typed, address)
            except InvalidAttribute as reason:
                await self._tried.update(form, without_this)
                raise attribute_error(self._logins.asked, reason) from None
            except InvalidCredential as reason:
                if fingerprint not in before.fingerprints:
                    await self._context.limits.count_failure(address, reason)
                if len(tried) == WRONG_GUESSES:
                    raise _too_many_guesses(what) from None
                raise self._refusal(what) from None
        except TooManyAttempts as cause:
            raise form_outage(cause, f"We could not check your {what} just now.") from None
        except AuthUnavailable as cause:
            await self._tried.update(form, without_this)
            raise self._outage(cause, what) from None
        await self._tried.update(form, without_this)
        await self._context.blocklist.check(account_of(holder))
        return login, holder

    def _refusal(self, what: str) -> FormError:
        refused = "name or password" if what == "password" else "key"
        fields = "each field" if what == "password" or self._logins.asked else "it"
        detail = f"That {refused} was not accepted. Check {fields} and try again."
        return FormError(detail, keeps_key=False)

    def _outage(self, cause: AuthUnavailable, what: str) -> FormError:
        error = form_outage(cause, f"We could not check your {what} just now.")
        if not self._typed_hosts:
            return error
        detail = (
            f"We could not check your {what} at this address. Check its spelling. If it is right, "
            "try again in a moment."
        )
        fault = error.fault
        return FormError(detail, fault.status, fault.retry_after, field=self._typed_hosts[0])


def clean_key(pasted: str) -> str:
    """A key without what a copy picks up: spaces, invisible characters, quotes and `Bearer `."""
    key = "".join(each for each in pasted if unicodedata.category(each) != "Cf").strip()
    while True:
        if scheme := _SCHEME.match(key):
            key = key[scheme.end() :]
        elif len(key) > 1 and key[0] in _QUOTES and key[-1] in _QUOTES:
            key = key[1:-1].strip()
        else:
            return key


def guess_id(token: str, typed: Typed) -> str:
    """A fingerprint of what was typed. Only the form's secret `token` can test a guess at it."""
    return stable_id(
        "key", token, typed.key, typed.user, typed.password, *typed.attributes.values()
    )


def attribute_error(
    asked: Mapping[str, AttributeSettings], reason: InvalidAttribute
) -> FormError | SignInFailure:
    """The error at the attribute's field, or a failure if the person did not give the value."""
    if (attribute := asked.get(reason.name)) is None:
        return unserved_account(reason)
    verb = "Choose" if attribute.values else "Enter"
    return FormError(f"{verb} {attribute.expected}.", field=reason.name)


def _too_many_guesses(what: str) -> SignInFailure:
    detail = (
        f"{WRONG_GUESSES} {what}s were not accepted, so this sign-in is over. Check your {what}."
    )
    return SignInFailure("access_denied", detail)
