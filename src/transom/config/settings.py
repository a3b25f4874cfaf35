"""Each table of `transom.toml` but `[auth]`, with its defaults."""

import re
from ipaddress import ip_network
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, field

from transom.config.auth import AuthSettings
from transom.config.table import Count, Location, Seconds, Table, check_pointer, check_url

Effect = Literal["read", "write", "delete"]
Mode = Literal["auto", "direct", "search", "docs"]
RevisionName = Literal["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]

_PERIODS = {"second": 1, "minute": 60, "hour": 3600}
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


def parse_rate(rate: str) -> tuple[int, int]:
    """`"600/minute"` as calls and seconds."""
    match = re.fullmatch(r"\s*(\d{1,12})\s*/\s*(second|minute|hour)s?\s*", rate.lower())
    if not match or not int(match[1]):
        raise ValueError(f'rate must look like "600/minute" (or /second, /hour), not "{rate}"')
    return int(match[1]), _PERIODS[match[2]]


class ServerSettings(Table, frozen=True):
    name: str | None = None
    instructions: str | None = None
    public_url: str | None = None
    canonical_host: bool = False
    path: str = "/mcp"
    allowed_origins: tuple[str, ...] = ()
    revisions: tuple[RevisionName, ...] = get_args(RevisionName)
    store: Location | None = None
    secret: str | tuple[str, ...] | None = None
    trusted_proxies: tuple[str, ...] = ()
    console: bool = True
    metrics_token: str | None = None

    def __post_init__(self) -> None:
        check_url("public_url", self.public_url)
        if self.canonical_host and not self.public_url:
            raise ValueError("canonical_host needs public_url: set it to the server's address")
        if not re.fullmatch(r"/[\w.~/-]*", self.path, re.ASCII):
            raise ValueError('path must start with a slash and be a plain path, such as "/mcp"')
        if not self.revisions:
            raise ValueError("revisions is empty: list at least one, or leave it out for all")
        for origin in self.allowed_origins:
            if origin != "*" and "://" not in origin:
                raise ValueError(f'allowed_origins needs a scheme, as in "https://{origin}"')
        for proxy in self.trusted_proxies:
            ip_network(proxy, strict=False)
        if any(len(secret.encode()) < 32 for secret in self.secrets):
            raise ValueError("secret needs at least 32 bytes: make one with `openssl rand -hex 32`")

    @property
    def secrets(self) -> tuple[str, ...]:
        """The first seals, and all open."""
        return (self.secret,) if isinstance(self.secret, str) else self.secret or ()


class ApiSettings(Table, frozen=True):
    spec: Location | tuple[Location, ...] = ()
    overlays: tuple[Location, ...] = ()

    @property
    def specs(self) -> tuple[str, ...]:
        return (self.spec,) if isinstance(self.spec, str) else self.spec


class DocsSettings(Table, frozen=True):
    guides: Location | None = None
    api: bool | None = None


class ClientCredentials(Table, frozen=True):
    token_url: str
    client_id: str
    client_secret: str
    scope: str | None = None
    audience: str | None = None
    auth_method: Literal["client_secret_basic", "client_secret_post"] = "client_secret_basic"

    def __post_init__(self) -> None:
        check_url("token_url", self.token_url)


class ErrorWhen(Table, frozen=True):
    pointer: str
    equals: Any

    def __post_init__(self) -> None:
        check_pointer("pointer", self.pointer)


def _check_placeholders(values: object) -> None:
    """A misspelt one would be sent as it stands, and make all callers one account."""
    for found in re.findall(r"\{ *caller\.[\w. ]{0,40}\}", str(values), re.IGNORECASE):
        if found not in ("{caller.account}", "{caller.id}"):
            raise ValueError(
                f"{found} is never filled in: write {{caller.account}} or {{caller.id}}"
            )


class UpstreamSettings(Table, frozen=True):
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    query: dict[str, str] = field(default_factory=dict)
    oauth: ClientCredentials | None = None
    error_when: ErrorWhen | None = None
    timeout: Seconds = 30
    ca_file: Location | None = None
    client_cert: Location | None = None
    client_key: Location | None = None
    proxy: str | None = None

    def __post_init__(self) -> None:
        check_url("url", self.url)
        if self.url and "@" in self.url.split("/")[2]:
            raise ValueError("url holds a password: send it in an Authorization header instead")
        check_url("proxy", self.proxy or None)
        _check_placeholders([self.headers, self.query])
        for name, value in self.headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError("a header's name may hold only letters, digits and hyphens")
            if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
                raise ValueError(f"the value of the header {name} has a line break: remove it")


class Pagination(Table, frozen=True):
    items: str | None = None
    next: str | None = None
    parameter: str | None = None
    total: str | None = None
    has_more: str | None = None

    def __post_init__(self) -> None:
        for key in ("items", "next", "total", "has_more"):
            check_pointer(key, getattr(self, key))


class Override(Table, frozen=True):
    name: str | None = None
    description: str | None = None
    effect: Effect | None = None
    scope: str | None = None
    confirm: bool | None = None
    dedupe_seconds: Annotated[float, Meta(ge=0)] | None = None
    fixed: dict[str, Any] = field(default_factory=dict)
    select: tuple[str, ...] | None = None
    redact: tuple[str, ...] = ()
    rate: str | None = None
    timeout: Seconds | None = None
    pagination: Pagination | None = None

    def __post_init__(self) -> None:
        if self.rate is not None:
            parse_rate(self.rate)
        _check_placeholders(self.fixed)
        if self.name is not None and not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise ValueError("name may hold up to 64 letters, digits, underscores and hyphens")
        if self.scope is not None and not re.fullmatch(r"[!#-\[\]-~]+", self.scope):
            raise ValueError('scope must be one word, such as "admin" or "invoices:write"')


class ToolsSettings(Table, frozen=True):
    mode: Mode = "auto"
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    read_only: bool = False
    hide: tuple[str, ...] = ()
    redact: tuple[str, ...] = ()
    name_length: Annotated[int, Meta(ge=16, le=64)] = 64
    pinned: tuple[str, ...] = ()
    envelope: bool = True
    ask: bool = False
    semantic: bool = False
    semantic_model: str = "Xenova/all-MiniLM-L6-v2"
    semantic_folder: Location | None = None
    override: dict[str, Override] = field(default_factory=dict)


class Limits(Table, frozen=True):
    rate: str = "600/minute"
    result_bytes: Annotated[int, Meta(ge=512)] = 65536
    binary_bytes: Annotated[int, Meta(ge=0)] = 1048576
    request_bytes: Count = 16777216
    upstream_bytes: Count = 33554432
    in_flight: Count = 2000
    idempotency_hours: Seconds = 24
    client_seconds: Seconds = 30

    def __post_init__(self) -> None:
        parse_rate(self.rate)


class Settings(Table, frozen=True):
    server: ServerSettings = field(default_factory=ServerSettings)
    api: ApiSettings = field(default_factory=ApiSettings)
    docs: DocsSettings = field(default_factory=DocsSettings)
    upstream: UpstreamSettings = field(default_factory=UpstreamSettings)
    tools: ToolsSettings = field(default_factory=ToolsSettings)
    limits: Limits = field(default_factory=Limits)
    auth: AuthSettings = field(default_factory=AuthSettings)
