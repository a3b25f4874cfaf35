"""The parts of a `Tool`. Each holds the fields that one stage of the server reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from transom.config import Ask, ErrorWhen, Override, PaginationSettings
from transom.model.deleting import DeletingField
from transom.model.secrets import DeclaredSecrets
from transom.model.values import Json, JsonObject

WorkspaceUse = Literal["required", "optional", "default"]
"""How a tool takes `workspace`. A `default` is only for the calls that the tool makes."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class HttpTarget:
    """The operation of an API that a tool calls. Every field is empty for other kinds of tool."""

    method: str = ""
    path: str = ""
    """The template, such as `/repos/{owner}`."""
    path_arguments: Mapping[str, str] = field(default_factory=dict)
    """The operation's argument for each variable of `path` that is not hidden."""
    base_url: str = ""
    """The API's address, which may hold `{caller.NAME}`. An idempotency key is bound to it."""
    operation_id: str | None = None
    api: str = ""
    """The NAME of the API's `[apis.NAME]`."""
    provenance: tuple[str, ...] = ()
    """The API's NAME, title, document file name, first URL and document location, the most stable
    first. They tell apart the tools of two APIs that have the same route."""

    @property
    def route(self) -> str:
        """The method and the path, such as `GET /repos/{owner}`."""
        return self.method and f"{self.method} {self.path}"


class HintReasons(NamedTuple):
    """Why an operation's method and words gave it its effect, and made it destructive or not."""

    for_effect: str
    for_destructive: str


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class SourceNotes:
    """What a tool's OpenAPI document or Python function says about whether and how to serve it.

    `curation` reads this, with the user's settings, to name the tool and publish or withhold it.
    """

    override: Override | None = None
    """The source's own settings, such as `x-transom`. The user's settings beat them."""
    derived_name: bool = False
    """True if transom made up the name and title, and so may change them."""
    internal_as: Literal["marked", "credential"] | None = None
    """Why the tool is internal unless the settings publish it: the document marks it so, or it
    makes a credential, which would be hidden and so lost."""
    calls: tuple[str, ...] = ()
    """The tools that a function calls, which must exist when the server starts."""
    unfilled: tuple[str, ...] = ()
    """Hidden arguments that the API requires, and that no credential or setting gives."""
    unread: tuple[str, ...] = ()
    """Messages about inputs that the document does not say how to send. Without such an input a
    write may do more than is meant, so only a read is served."""
    warnings: Callable[[], Sequence[str]] = tuple
    reasons: Callable[[], HintReasons] | None = None
    """Explains an operation's hints as they were before any setting, for `transom listing`."""
    set_by: Mapping[str, str] = field(default_factory=dict)
    """Where an override set `effect`, `destructive` or `open_world`, by that key. The key
    `deleting` is there if a fixed value made the tool a delete."""


class ApiName(NamedTuple):
    """How a description names an API. A field is empty if the document lacks it."""

    title: str
    documentation_url: str


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Listing:
    """How a tool is shown to clients and found by search. `catalog` and `search` read this."""

    title: str | None = None
    """The title that the source or a setting gives. Without one, the catalog makes one."""
    api: ApiName | None = None
    """The API that an operation calls."""
    summary: str = ""
    group: str = ""
    tags: tuple[str, ...] = ()
    deprecated: bool = False
    examples: Callable[[], Sequence[JsonObject]] = tuple
    """Gives examples, each of which is a whole set of arguments."""
    prefers_listing: bool = False
    """True for a Python function or a `[tools.define]` tool. Search mode lists all of these
    directly, unless the list would pass 40 tools or their definitions 60,000 bytes."""
    on_demand: bool = False
    """True for a built-in tool that can always be called, but is listed only where it is needed."""
    publish_verbatim: bool = False
    """True if an author wrote the schema, so that it is published without inlining or cutting."""
    shows_etags: bool = False
    """The tool is listed with `ifMatch`, if it writes."""
    open_world: bool = True
    """False for a tool that reaches only a bounded place, such as the caller's own account."""
    destructive: bool = True
    """False for a write that is known only to add."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Input:
    """How a tool's arguments are checked and sent. `calls` and `updates` read this."""

    has_body: bool = False
    """The argument `body` is the body of an HTTP request."""
    sends_json: bool = True
    """If false, arguments go out as text, in which null and an empty list leave no trace."""
    requires_if_match: bool = False
    exploded: Callable[[], Sequence[tuple[str, ...]]] = tuple
    """Gives the paths of object arguments whose keys are sent as parameters of their own."""
    takes_null: bool = False
    """Where the schema admits `null`, that is a value, and not a way to leave an argument out."""
    lenient_schema: bool = False
    """The schema may have mistakes that the API does not enforce, so it is read leniently."""
    validate: bool = True
    """If false, only the names of arguments are checked, and their values are left to the API."""
    put_mode: Literal["merge", "whole", "replace"] | None = None
    """What a PUT does with its body. `merge` keeps the stored fields that the body leaves out.
    `whole` is for a body that is no record, or has no GET. `replace` is the override's setting."""
    hidden: Mapping[str, str] = field(default_factory=dict)
    """Arguments that only `fixed` can give, each with the name that it is sent under."""
    fixed: Mapping[str, Json] = field(default_factory=dict)
    """The `fixed` value of each field that has one, by its pointer in the operation's arguments."""
    defaults: Mapping[str, Json] = field(default_factory=dict)
    """The `default` of each field that the settings give one, by its pointer."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The pointer that each argument with a name from the settings is sent at."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Output:
    """What a tool's answers hold, and how they are shaped. `answers` and `paging` read this."""

    kind: Literal["json", "other", "nothing"] = "json"
    fields: Callable[[], Sequence[str]] = tuple
    """Gives the top-level fields of `data`, where that is known to be an object."""
    schema: Callable[[], JsonObject] = dict
    """Gives the schema of `data`, as far as it is known."""
    media_types: tuple[str, ...] = ()
    """The media types that the document declares for a success."""
    error_when: tuple[ErrorWhen, ...] | None = ()
    """The settings' rules for a failure in a 2xx. `None` turns off the built-in ones too."""
    select: tuple[str, ...] = ()
    redact: tuple[str, ...] = ()
    secrets: Callable[[], DeclaredSecrets] = DeclaredSecrets
    reveal: tuple[str, ...] = ()
    """The paths of secrets that are not to be hidden."""
    pagination: PaginationSettings | None = None


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Guards:
    """Who may call a tool, how often and for how long. `calls` reads this."""

    scope: str | None = None
    confirm: bool = False
    ask: Ask | None = None
    """How the server asks the person before a call. `None` leaves that to `[tools] ask`."""
    deleting: Callable[[], DeletingField | None] = lambda: None
    """Finds the arguments, if any, whose values make a call a delete."""
    confirms_deletes: bool = True
    """A call that `deleting` makes a delete needs the person's confirmation."""
    rate: str | None = None
    rate_counter: str = ""
    """The name to count `rate` under, if not the tool's. A `[tools.define]` tool with no `rate` of
    its own shares its operation's counter."""
    timeout: float | None = None
    calls_as_agent: bool = False
    """The tool runs an agent's script, so its inner calls reach only what the agent could."""
    previews: bool = False
    """The script's writes are held, and make a plan."""
    placeholders: frozenset[str] = frozenset()
    """The NAME of each `{caller.NAME}` in the tool's `fixed` arguments."""
    workspace: WorkspaceUse | None = None
    """Set if `[auth.workspaces]` gives the tool the argument `workspace`."""

    @property
    def may_ask(self) -> bool:
        """Whether a person may be asked before a call, by their client or by the server."""
        return bool(self.confirm or self.ask)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Retries:
    """What happens when a write is repeated. `writes` reads this."""

    idempotent: bool = False
    """The write is harmless to repeat, as the PUT or DELETE of one record is."""
    resumable: bool = False
    """The tool's inner calls are recorded, so that it can go on after a pause or a crash."""
    upstream_dedupes: bool = False
    """The API takes `Call.upstream_key`, so a write with no answer may be sent again."""
    dedupe_seconds: float | None = None
    """For how long a repeat with no key is replayed. With 0 it is sent, and with `None` refused."""
    looks_like_read: bool = False
    """The write is named like a read, as `POST /search` is."""
