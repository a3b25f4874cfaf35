"""The `[upstream]` table: how an API is reached, and which of its values are a credential."""

import re
from collections.abc import Collection
from typing import Any, Literal

from msgspec import UNSET, field, structs

from transom.config.placeholders import (
    PLACEHOLDER,
    check_placeholders,
    check_url_template,
    placeholders_in,
)
from transom.config.table import (
    Count,
    Location,
    Seconds,
    SettingsTable,
    check_headers,
    check_pointer,
    check_url,
)

_NO_CREDENTIAL = re.compile(
    r"accept(-\w+)?|content-type|user-agent|cache-control|prefer|x-requested-with"
    r"|[\w-]*version|format|lang(uage)?|locale",
    re.IGNORECASE,
)
_CREDENTIAL = re.compile(
    r"(x-)?key|(.*[-_])?(auth(orization|entication)?|cookie|jwt|pass(word)?|sig(nature)?|appid)"
    r"|.*(token|secret|(access|api|app|application|auth|private|secret|subscription)[-_]?key)",
    re.IGNORECASE,
)


class ClientCredentials(SettingsTable, frozen=True):
    """`[upstream.oauth]`: the OAuth client credentials grant that gets a token for the API."""

    token_url: str
    client_id: str
    client_secret: str
    scope: str | None = None
    audience: str | None = None
    auth_method: Literal["client_secret_basic", "client_secret_post"] = "client_secret_basic"

    def __post_init__(self) -> None:
        if placeholders_in(self.token_url):
            raise ValueError("token_url is the same for all callers, so it takes no {caller.NAME}")
        check_url("token_url", self.token_url)


class ErrorWhen(SettingsTable, frozen=True):
    """A rule that marks a 2xx answer as a failure, by the value at `pointer` in its JSON."""

    pointer: str
    equals: Any = UNSET
    not_empty: bool = False

    def __post_init__(self) -> None:
        check_pointer("pointer", self.pointer)
        if self.not_empty == (self.equals is not UNSET):
            raise ValueError("give one of equals and not_empty = true")


ErrorWhenSetting = ErrorWhen | tuple[ErrorWhen, ...] | bool | None


def error_rules(setting: ErrorWhenSetting) -> tuple[ErrorWhen, ...] | None:
    """Returns the rules to add to the built-in failure detection, or `None` if that is off."""
    if isinstance(setting, ErrorWhen):
        return (setting,)
    return setting if isinstance(setting, tuple) else None if setting is False else ()


class UpstreamSettings(SettingsTable, frozen=True):
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    query: dict[str, str] = field(default_factory=dict)
    oauth: ClientCredentials | None = None
    error_when: ErrorWhenSetting = None
    timeout: Seconds = 30
    concurrency: Count = 32
    ca_file: Location | None = None
    client_cert: Location | None = None
    client_key: Location | None = None
    proxy: str | None = None
    shared: bool = False
    service_only: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # `Settings` checks a URL that has placeholders, since it knows the attributes.
        if self.url is not None and not placeholders_in(self.url):
            check_url_template("url", self.url, {})
        check_url("proxy", self.proxy or None)
        check_placeholders([self.url, self.headers, self.query])
        check_headers(self.headers)

    @property
    def placeholders(self) -> frozenset[str]:
        """The NAME of each `{caller.NAME}` that every request carries."""
        return placeholders_in([self.url, self.headers, self.query])

    @property
    def has_credential(self) -> bool:
        """True if a credential may be set. Any unfamiliar header or query name counts as one."""
        names = (*self.headers, *self.query)
        return bool(self.oauth or self.client_cert) or not all(map(_NO_CREDENTIAL.fullmatch, names))

    def beside_own(
        self, keep: Collection[str], replaced: Collection[str]
    ) -> tuple[list[str], list[str]]:
        """Returns the header and query names sent with a caller's credential, and those in doubt.

        `keep` is `keep_headers`; `replaced` is the credential's own headers. A name in doubt may be
        a service credential (sent, it lends its rights) or a filter (dropped, it widens the call).
        """
        wanted = {name.lower() for name in keep}
        withheld = {name.lower() for name in self.service_only}
        own = {name.lower() for name in replaced}
        kept: list[str] = []
        in_doubt: list[str] = []
        for name, value in (*self.headers.items(), *self.query.items()):
            lower = name.lower()
            if lower in withheld:
                continue
            if lower in wanted or _NO_CREDENTIAL.fullmatch(name):
                kept.append(name)
            elif not (lower in own or _CREDENTIAL.fullmatch(name)):
                (kept if PLACEHOLDER.fullmatch(value) else in_doubt).append(name)
        return kept, in_doubt

    def without_credential(self) -> "UpstreamSettings":
        """Returns a copy for another origin: no headers, query, OAuth or client certificate."""
        return structs.replace(
            self, headers={}, query={}, oauth=None, client_cert=None, client_key=None
        )
