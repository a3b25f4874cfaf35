"""Each table of `transom.toml` but `[auth]`, `[upstream]` and `poll`, with its defaults."""

import re
from ipaddress import ip_network
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, field, to_builtins

from transom.config.auth import AuthSettings
from transom.config.placeholders import check_placeholders, check_url_template
from transom.config.poll import Poll
from transom.config.table import (
    SCOPE,
    Count,
    Location,
    Seconds,
    SettingsTable,
    check_headers,
    check_link,
    check_pointer,
    check_url,
)
from transom.config.upstream import ErrorWhenSetting, UpstreamSettings
from transom.naming import toml_key, toml_value

Effect = Literal["read", "write", "delete"]
Ask = bool | Literal["page"]
Mode = Literal["auto", "direct", "search", "docs"]
RevisionName = Literal["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]

READ_ONLY_ADDRESS = "read-only"

_PERIODS = {"second": 1, "minute": 60, "hour": 3600}
_API_NAME = re.compile(r"[A-Za-z0-9_-]{1,32}")
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_OWN_PAGES = ("admin", "connections", "console", "healthz", "metrics", "oauth", "readyz")
_WELL_KNOWN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
_OWN_WELL_KNOWN = ("oauth-protected-resource", "oauth-authorization-server", "openid-configuration")


def parse_rate(rate: str) -> tuple[int, int]:
    """Parses a rate such as `"600/minute"` into (calls, seconds)."""
    match = re.fullmatch(r"\s*(\d{1,12})\s*/\s*(second|minute|hour)s?\s*", rate.lower())
    if not match or not int(match[1]):
        raise ValueError(f'rate must look like "600/minute" (or /second, /hour), not "{rate}"')
    return int(match[1]), _PERIODS[match[2]]


def _check_well_known(name: str, text: str) -> None:
    where = f"well_known has the name {toml_value(name)}"
    if not _WELL_KNOWN_NAME.fullmatch(name):
        raise ValueError(
            f'{where}: give only what follows /.well-known/, such as "security.txt", in letters, '
            "digits, dots, underscores and hyphens"
        )
    if name.lower() in _OWN_WELL_KNOWN:
        raise ValueError(f"{where}, which transom keeps for OAuth's metadata: remove it")
    if not text.strip():
        raise ValueError(f"{where} with no text: give the text, or remove it")


class ServerSettings(SettingsTable, frozen=True):
    name: str | None = None
    title: str | None = None
    version: str | None = None
    icon: Location | None = None
    website_url: str | None = None
    privacy_url: str | None = None
    terms_url: str | None = None
    support_url: str | None = None
    well_known: dict[str, str] = field(default_factory=dict)
    key_help: str | None = None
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
    admin_token: str | None = None

    def __post_init__(self) -> None:
        check_url("public_url", self.public_url)
        for key in ("website_url", "privacy_url", "terms_url", "support_url"):
            check_link(key, getattr(self, key))
        for name, content in self.well_known.items():
            _check_well_known(name, content)
        for key, text in (("title", self.title), ("version", self.version)):
            if text is not None and not (text.strip() and len(text.splitlines()) == 1):
                raise ValueError(f"{key} must be one line of text")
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
        """`secret` as a tuple. The first secret encrypts, and any of them can decrypt."""
        return (self.secret,) if isinstance(self.secret, str) else self.secret or ()


class ApiSettings(SettingsTable, frozen=True):
    spec: Location | None = None
    overlays: tuple[Location, ...] = ()
    headers: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_headers(self.headers)


class DocsSettings(SettingsTable, frozen=True):
    guides: Location | None = None
    api: bool | None = None
    skills: Location | None = None


class NamedApiSettings(ApiSettings, frozen=True):
    """One `[apis.NAME]`."""

    prefix: str | None = None
    caller_credential: bool = False
    upstream: UpstreamSettings = field(default_factory=UpstreamSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.spec:
            raise ValueError("spec must name one OpenAPI document: a file or a URL")
        if self.prefix and not _API_NAME.fullmatch(self.prefix):
            raise ValueError("prefix may hold up to 32 letters, digits, underscores and hyphens")


class PaginationSettings(SettingsTable, frozen=True):
    items: str | None = None
    next: str | None = None
    parameter: str | None = None
    total: str | None = None
    has_more: str | None = None
    first: Annotated[int, Meta(ge=0)] | None = None

    def __post_init__(self) -> None:
        for key in ("items", "next", "total", "has_more"):
            check_pointer(key, getattr(self, key))


class ArgumentSettings(SettingsTable, frozen=True):
    """`[tools.override.NAME.arguments.NAME]`: how one argument is renamed, described or hidden."""

    to: str | None = None
    description: str | None = None
    default: Any = None
    hide: bool | None = None
    required: bool = False

    def __post_init__(self) -> None:
        check_pointer("to", self.to)
        check_placeholders(self.default)


class Override(SettingsTable, frozen=True):
    """`[tools.override.NAME]`: the settings of one tool."""

    name: str | None = None
    title: str | None = None
    description: str | None = None
    effect: Effect | None = None
    scope: str | None = None
    confirm: bool | None = None
    ask: Ask | None = None
    destructive: bool | None = None
    open_world: bool | None = None
    dedupe_seconds: Annotated[float, Meta(ge=0)] | None = None
    internal: bool | None = None
    any_workspace: bool | None = None
    validate: bool | None = None
    fixed: dict[str, Any] = field(default_factory=dict)
    arguments: dict[str, ArgumentSettings] = field(default_factory=dict)
    select: tuple[str, ...] | None = None
    redact: tuple[str, ...] = ()
    reveal: tuple[str, ...] = ()
    replace: bool | None = None
    rate: str | None = None
    timeout: Seconds | None = None
    pagination: PaginationSettings | None = None
    poll: Poll | bool | None = None
    error_when: ErrorWhenSetting = None

    def __post_init__(self) -> None:
        if self.rate is not None:
            parse_rate(self.rate)
        check_placeholders(self.fixed)
        if self.name is not None and not _TOOL_NAME.fullmatch(self.name):
            raise ValueError("name may hold up to 64 letters, digits, underscores and hyphens")
        if self.scope is not None and not SCOPE.fullmatch(self.scope):
            raise ValueError('scope must be one word, such as "admin" or "invoices:write"')


class DefinedTool(Override, frozen=True, kw_only=True):
    """`[tools.define.NAME]`: a new tool that calls an existing operation."""

    operation: str


class ToolsSettings(SettingsTable, frozen=True):
    mode: Mode = "auto"
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    internal: tuple[str, ...] = ()
    read_only: bool = False
    hide: tuple[str, ...] = ()
    redact: tuple[str, ...] = ()
    name_length: Annotated[int, Meta(ge=16, le=64)] = 64
    pinned: tuple[str, ...] = ()
    envelope: bool = True
    big_integers: Literal["number", "string"] = "string"
    ignore_arguments: tuple[str, ...] = ()
    ask: Ask = False
    scripts: bool = False
    semantic: bool = False
    semantic_model: str = "Xenova/all-MiniLM-L6-v2"
    semantic_folder: Location | None = None
    override: dict[str, Override] = field(default_factory=dict)
    define: dict[str, DefinedTool] = field(default_factory=dict)

    @property
    def ignored_arguments(self) -> frozenset[str]:
        """The names that known clients add to a call by themselves, and `ignore_arguments`."""
        return frozenset({"toolCallId", "wait_for_previous", *self.ignore_arguments})

    def __post_init__(self) -> None:
        for name, defined in self.define.items():
            if defined.name not in (None, name):
                raise ValueError(f"[tools.define.{name}] gives one tool two names: remove `name`")
            if not _TOOL_NAME.fullmatch(name):
                raise ValueError(
                    f"rename [tools.define.{name}]: use up to 64 letters, digits, underscores "
                    "and hyphens"
                )


class ToolsetSettings(SettingsTable, frozen=True):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    read_only: bool = False
    mode: Mode | None = None
    pinned: tuple[str, ...] | None = None
    scripts: bool | None = None
    instructions: str | None = None


class FilesSettings(SettingsTable, frozen=True):
    links: bool = False
    max_bytes: Count = 52428800
    seconds: Annotated[float, Meta(gt=0, le=86400)] = 600


class Limits(SettingsTable, frozen=True):
    rate: str = "600/minute"
    result_bytes: Annotated[int, Meta(ge=512)] | None = None
    binary_bytes: Annotated[int, Meta(ge=0)] = 1048576
    request_bytes: Count = 16777216
    upstream_bytes: Count = 33554432
    stored_bytes: Annotated[int, Meta(ge=0)] = 1073741824
    buffered_bytes: Count = 268435456
    in_flight: Count = 2000
    idempotency_hours: Seconds = 24
    client_seconds: Seconds = 30
    script_seconds: Seconds = 30
    script_calls: Count = 1000
    script_bytes: Annotated[int, Meta(ge=1048576)] = 67108864

    def __post_init__(self) -> None:
        parse_rate(self.rate)


class UsageSettings(SettingsTable, frozen=True):
    days: Annotated[int, Meta(ge=0, le=3650)] = 30
    searches: bool = False
    feedback: bool = False

    def __post_init__(self) -> None:
        if self.feedback and not self.days:
            raise ValueError("feedback would be thrown away, since days is 0: change one of them")


class Settings(SettingsTable, frozen=True):
    server: ServerSettings = field(default_factory=ServerSettings)
    api: ApiSettings = field(default_factory=ApiSettings)
    apis: dict[str, NamedApiSettings] = field(default_factory=dict)
    docs: DocsSettings = field(default_factory=DocsSettings)
    upstream: UpstreamSettings = field(default_factory=UpstreamSettings)
    tools: ToolsSettings = field(default_factory=ToolsSettings)
    toolsets: dict[str, ToolsetSettings] = field(default_factory=dict)
    files: FilesSettings = field(default_factory=FilesSettings)
    limits: Limits = field(default_factory=Limits)
    usage: UsageSettings = field(default_factory=UsageSettings)
    auth: AuthSettings = field(default_factory=AuthSettings)

    def __post_init__(self) -> None:
        if self.files.links and not self.limits.stored_bytes:
            raise ValueError("[files] links keeps files in the store: raise [limits] stored_bytes")
        for name in self.apis:
            if not _API_NAME.fullmatch(name):
                raise ValueError(
                    f"rename [apis.{name}]: use up to 32 letters, digits, underscores and hyphens"
                )
        taken = (READ_ONLY_ADDRESS, *(() if self.server.path.strip("/") else _OWN_PAGES))
        for name in self.toolsets:
            if name in taken or not _TOOL_NAME.fullmatch(name):
                raise ValueError(
                    f"[toolsets.{name}] cannot be served at that address: choose another name, "
                    "of letters, digits, underscores and hyphens"
                )
        self._check_placeholders()

    def _check_placeholders(self) -> None:
        """Checks each `{caller.NAME}` against `[auth]`, which a table cannot do by itself."""
        upstreams = {f"[apis.{name}.upstream]": api.upstream for name, api in self.apis.items()}
        upstreams["[upstream]"] = self.upstream
        places: dict[str, object] = {"[auth]": self.auth}
        places |= {table: (each.url, each.headers, each.query) for table, each in upstreams.items()}
        for kind, tools in (("override", self.tools.override), ("define", self.tools.define)):
            for name, tool in tools.items():
                places[f"[tools.{kind}.{name}] fixed"] = tool.fixed
                for key, argument in tool.arguments.items():
                    places[f"[tools.{kind}.{name}] arguments.{toml_key(key)}"] = argument.default
        for place, value in places.items():
            try:
                check_placeholders(to_builtins(value, enc_hook=str), self.auth.placeholders)
            except ValueError as error:
                raise ValueError(f"in {place}, {error}") from None
        for table, upstream in upstreams.items():
            if upstream.url:
                check_url_template(f"url under {table}", upstream.url, self.auth.choices)

    @property
    def serves_tools(self) -> bool:
        """Whether any address serves operations and functions, and not only documentation."""
        modes = {self.tools.mode, *(each.mode for each in self.toolsets.values())}
        return not modes <= {"docs", None}

    @property
    def serves_scripts(self) -> bool:
        """Whether any address serves the script tools."""
        wanted = self.tools.scripts or any(each.scripts for each in self.toolsets.values())
        return wanted and self.serves_tools

    @property
    def endpoints(self) -> dict[str, str]:
        """Maps each MCP URL path to its address under the main one, such as `support`."""
        addresses = [
            f"{name}/{suffix}".strip("/")
            for name in ("", *self.toolsets)
            for suffix in ("", READ_ONLY_ADDRESS)
        ]
        main = self.server.path.rstrip("/")
        return {f"{main}/{address}".rstrip("/"): address for address in addresses}

    def is_read_only(self, address: str) -> bool:
        """Returns True if writes are forbidden at `address`, which is a value of `endpoints`."""
        toolset = self.toolsets.get(address)
        by_name = address.rpartition("/")[2] == READ_ONLY_ADDRESS
        return by_name or self.tools.read_only or bool(toolset and toolset.read_only)
