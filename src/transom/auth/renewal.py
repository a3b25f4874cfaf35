"""Keeps a customer's short-lived token for the API fresh. One worker renews it at a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol, Self, TypeVar

from msgspec import field, structs

from transom.auth.attributes import Choices
from transom.auth.credentials import unverified_claims
from transom.auth.errors import (
    InvalidAttribute,
    InvalidCredential,
    RenewalRefused,
    TokenRefused,
    as_problems,
)
from transom.auth.locks import StoreLocks
from transom.cache import Cache
from transom.model import Caller, Credential
from transom.store import Store, StoreUnavailable
from transom.store.records import Record

_MARGIN_SECONDS = 30
# With the renewal before it, this is less than the time for which a lock holds.
_SAVE_SECONDS = 25
_SAVE_PAUSE_SECONDS = 0.25
# As long as a grant can last. A token whose life is not known is used until the API refuses it.
_LONGEST_SECONDS = 90 * 24 * 3600


class ApiTokens(Record, frozen=True, kw_only=True):
    """The base of each stored record that holds a token for the API."""

    access_token: str = ""
    refresh_token: str = ""
    renew_at: float = 0
    found: Choices = field(default_factory=dict)
    """The attributes that `from` read as the token was issued."""

    @property
    def is_due(self) -> bool:
        return bool(self.access_token) and time.time() >= self.renew_at

    def with_tokens(self, access: str, refresh: str | None, expires_in: float | None) -> Self:
        """A copy with new tokens. If no refresh token came, the old one stays."""
        return structs.replace(
            self,
            access_token=access,
            refresh_token=refresh or self.refresh_token,
            renew_at=time.time() + usable_seconds(access, expires_in, _LONGEST_SECONDS),
        )


def usable_seconds(token: str, expires_in: float | None, default: float) -> float:
    """For how long to use a new token, so that it does not expire in mid-call.

    Its life is the shorter of `expires_in` and a JWT's `exp`.
    """
    expires = (unverified_claims(token) or {}).get("exp")
    by_claim = min(expires, 2**53) - time.time() if isinstance(expires, int | float) else None
    if not (lives := [life for life in (expires_in, by_claim) if life and life > 0]):
        return default
    life = min(*lives, _LONGEST_SECONDS)
    return max(life - _MARGIN_SECONDS, life / 2)


T = TypeVar("T", bound=ApiTokens)


class TokenSource(Protocol[T]):
    """Where one sign-in's tokens are stored, and how they are checked and renewed."""

    @property
    def name(self) -> str:
        """The same on every worker."""

    async def load(self) -> T: ...

    async def save(self, tokens: T) -> None: ...

    async def end(self, reason: InvalidCredential) -> None: ...

    async def holder(self, tokens: T) -> Caller:
        """Raises `TokenRefused` if the token needs renewal."""

    async def renewed(self, tokens: T) -> T:
        """Raises `InvalidCredential` for a refusal, and `AuthUnavailable` for any other failure."""


class _Checked(NamedTuple):
    tokens: ApiTokens
    holder: Caller


class Renewals:
    """Renews tokens that are due or refused."""

    def __init__(self, store: Store) -> None:
        self._locks = StoreLocks(store, "oauth.renewals")
        # Nothing stays in it. It lets a worker's concurrent calls share one renewal.
        self._running: Cache[_Checked] = Cache(1)

    async def holder(self, source: TokenSource[T], tokens: T | None) -> Caller:
        """The holder of `tokens`, with a credential that stays fresh however long a call runs.

        With `None`, the source has no token yet, and gets its first.
        """
        checked = await self._checked_once(source, tokens)
        if (credential := checked.holder.credential) is None:
            return checked.holder

        async def reload() -> _Checked:
            return await self._checked_once(source, await source.load())

        latest = _LiveCredential(checked, reload).latest
        return replace(checked.holder, credential=replace(credential, latest=latest))

    async def finish(self) -> None:
        """Waits for the renewals that are running. One that is cut short would lose its token."""
        await self._running.finish()

    async def _checked_once(self, source: TokenSource[T], tokens: T | None) -> _Checked:
        return await self._running.load(source.name, self._check, source, tokens)

    async def _check(self, source: TokenSource[T], tokens: T | None) -> tuple[_Checked, float]:
        if tokens is not None and not tokens.is_due:
            with suppress(TokenRefused):
                return _Checked(tokens, await source.holder(tokens)), 0
        tokens = await self._renew(source, tokens)
        return _Checked(tokens, await source.holder(tokens)), 0

    async def _renew(self, source: TokenSource[T], old: T | None) -> T:
        # An API may treat a second use of a refresh token as theft.
        async with self._locks.hold(source.name):
            stored = await source.load()
            if stored != old and stored.access_token and not stored.is_due:
                return stored
            try:
                tokens = await source.renewed(stored)
            except InvalidAttribute:
                raise
            except InvalidCredential as reason:
                await source.end(reason)
                raise RenewalRefused(str(reason)) from None
            await _save(source, tokens)
            return tokens


async def _save(source: TokenSource[T], tokens: T) -> None:
    """Saves new tokens, and outlasts a short outage, since the old refresh token may be spent."""
    deadline = time.monotonic() + _SAVE_SECONDS
    while time.monotonic() < deadline:
        with suppress(StoreUnavailable):
            await source.save(tokens)
            return
        await asyncio.sleep(_SAVE_PAUSE_SECONDS)
    await source.save(tokens)


class _LiveCredential:
    """One caller's credential, which is checked again once it is due or has met a 401."""

    def __init__(self, checked: _Checked, reload: Callable[[], Awaitable[_Checked]]) -> None:
        self._reload = reload
        self._take(checked)

    async def latest(self) -> Credential:
        if self._was_rejected or self._tokens.is_due:
            with as_problems():
                self._take(await self._reload())
        return self._credential

    def _take(self, checked: _Checked) -> None:
        credential = checked.holder.credential
        assert credential
        self._tokens, self._was_rejected = checked.tokens, False
        self._credential = replace(credential, on_rejected=partial(self._reject, credential))

    def _reject(self, sent: Credential) -> None:
        # A slow call's 401 may be about a token that has been replaced since.
        if sent.headers == self._credential.headers:
            self._was_rejected = True
            if sent.on_rejected:
                sent.on_rejected()
