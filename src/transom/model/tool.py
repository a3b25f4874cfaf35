"""A tool, whatever its source."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from transom.config import Effect, ErrorWhen, Override, PaginationSettings, Poll
from transom.model.caller import Caller
from transom.model.deleting import DeletingField
from transom.model.files import RETURN_LINK
from transom.model.result import WORK_PAGE, Result
from transom.model.secrets import DeclaredSecrets
from transom.model.values import JsonObject

if TYPE_CHECKING:
    from transom.model.call import Call

OWN_ARGUMENTS = frozenset({"idempotencyKey", "ifMatch", "pageCursor", "selectFields"})
CANCEL_JOB = "cancelJob"
"""One more, of resumable tools."""


def reserved_names(links: bool) -> frozenset[str]:
    """The arguments that are transom's own on a server with or without `[files] links`."""
    return OWN_ARGUMENTS | {RETURN_LINK} if links else OWN_ARGUMENTS


def is_page_of_work(tool: "Tool", token: str | None) -> bool:
    """Whether a token asks for more of the result of background work, which is only a read."""
    return bool(token and token.startswith(WORK_PAGE) and (tool.poller or tool.on_demand))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Tool:
    name: str
    description: str
    effect: Effect
    schema: Callable[[], JsonObject]
    """Builds the schema that arguments are checked against: JSON Schema 2020-12, an object with
    `properties`, without `OWN_ARGUMENTS`, whose every `$ref` points into its own `$defs`."""
    run: Callable[["Call"], Awaitable[Result]]

    # Where it comes from.
    builtin: bool = False
    """One of transom's own. It is listed in every mode, and settings do not shape it."""
    api: str = ""
    """The NAME of its `[apis.NAME]`."""
    provenance: tuple[str, ...] = ()
    """What tells it from the same route in another document, the most stable first."""

    # How an agent finds it.
    title: str | None = None
    summary: str = ""
    group: str = ""
    tags: tuple[str, ...] = ()
    route: str = ""
    """Method and path of an operation, such as `GET /repos/{owner}`."""
    operation_id: str | None = None
    deprecated: bool = False
    examples: Callable[[], Sequence[JsonObject]] = tuple
    """Whole sets of arguments."""

    # How it takes arguments.
    has_body: bool = False
    """Its argument `body` is the body of an HTTP request."""
    sends_json: bool = True
    """If not, its arguments go out as text, in which null and an empty list leave no trace."""
    requires_if_match: bool = False
    exploded: Callable[[], Sequence[tuple[str, ...]]] = tuple
    """The paths of arguments whose keys, if they are objects, are sent as names of their own."""
    takes_null: bool = False
    """Where the schema admits `null`, that is a value, and not a way to leave an argument out."""
    lenient_schema: bool = False
    """The schema may have mistakes that its API does not enforce, so it is read with lenience."""
    validate: bool = True
    """If not, only the names of arguments are checked, and their values are left to the API."""
    put_mode: Literal["merge", "whole", "replace"] | None = None
    """For a PUT with a body. `merge` keeps the stored fields that the body leaves out. `whole`
    is for a body that is no record, or has no GET. `replace` is that setting, for any update."""

    # What it calls.
    calls: tuple[str, ...] = ()
    """The tools that it needs, which must exist when the server starts."""
    calls_as_agent: bool = False
    """It runs an agent's script, so its inner calls reach only what the agent's could."""

    # How its answers are judged.
    error_when: tuple[ErrorWhen, ...] | None = ()
    """The settings' signs of a failure inside a 2xx. `None` turns the usual ones off too."""
    media_types: tuple[str, ...] = ()
    """Those that its document declares for a success."""

    # How its background work is followed.
    poll: Poll | None = None
    """As the settings give it."""
    poller: "Callable[[JsonObject], Tool] | None" = None
    """Gives the tool that takes a poll's arguments. That tool has a `poll` and no `poller`."""
    answers_later: bool = False
    """Its document declares a 202 that can be followed, or it has a `poll`."""
    fetch: Callable[["Call", str, JsonObject], Awaitable[Result]] | None = None
    """GETs a path and query on its API's origin, with the headers among these arguments of its."""

    # How it is published.
    derived_name: bool = False
    """Its name and title were derived, so transom may change them. Others are an author's."""
    internal_as: Literal["marked", "credential"] | None = None
    """Why it is internal unless the settings publish it: the document marks it so, or it makes a
    credential, which would be hidden and so lost."""
    prefers_listing: bool = False
    """Search mode lists it by name, while there are few such tools."""
    on_demand: bool = False
    """One of transom's own that can always be called, and is listed only where it is needed."""
    answers: Literal["json", "other", "nothing"] = "json"
    answer_fields: Callable[[], Sequence[str]] = tuple
    """The top-level fields of `data`, where it is known to be an object."""
    answer_schema: Callable[[], JsonObject] = dict
    """The schema of `data`, as far as it is known."""
    shows_etags: bool = False
    publish_verbatim: bool = False
    """The author wrote the schema, so it is neither inlined nor cut."""
    open_world: bool = True

    # How it is guarded.
    scope: str | None = None
    serves: tuple["Tool", ...] = ()
    """It only helps these, so whoever may call one of them may call it."""
    confirm: bool = False
    destructive: bool = True
    """If not, the write is known only to add."""
    deleting: Callable[[], DeletingField | None] = lambda: None
    """Finds the arguments, if any, whose values make a call a delete."""
    confirms_deletes: bool = True
    """Such a call has `confirm`."""
    idempotent: bool = False
    """A write that is harmless to repeat, as the PUT or DELETE of one record is."""
    resumable: bool = False
    """Its inner calls are recorded, so that it can go on after a pause or a crash."""
    upstream_dedupes: bool = False
    """The upstream takes `Call.upstream_key`, so a write with no answer may be sent again."""
    upstream: str = ""
    """Where calls go. An idempotency key is bound to it."""
    dedupe_seconds: float | None = None
    """For this long, a repeat with no key is a replay. With 0 it is sent, and unset refused."""
    rate: str | None = None
    rate_counter: str = ""
    """The name that `rate` is counted under, if not its own: a defined tool's operation."""
    timeout: float | None = None
    select: tuple[str, ...] = ()
    redact: tuple[str, ...] = ()
    secrets: Callable[[], DeclaredSecrets] = DeclaredSecrets
    reveal: tuple[str, ...] = ()
    """The secrets of its answers that are shown all the same."""
    pagination: PaginationSettings | None = None

    hidden: Mapping[str, str] = field(default_factory=dict)
    """Arguments that only `fixed` can give, each with the name that it is sent under."""
    unfilled: tuple[str, ...] = ()
    """Those of `hidden` that the API requires, and that no credential or setting gives."""
    unread: tuple[str, ...] = ()
    """What its API takes and its document does not say how to send. Without it a write may do
    more than is meant, so only a read is served."""
    names_caller: bool = False
    """A `fixed` argument tells the API who calls."""
    override: Override | None = None
    """The source's own wishes, such as `x-transom`. Settings beat them."""
    warnings: Callable[[], Sequence[str]] = tuple
    needed_scope: str = field(init=False)
    """The narrowest scope that allows it: its own, or `<group>:read` or `<group>:write`."""

    def __post_init__(self) -> None:
        level = "read" if self.effect == "read" else "write"
        group = re.sub(r"[^\w.-]+", "-", self.tags[0].lower(), flags=re.ASCII) if self.tags else ""
        default = f"{group.strip('-')}:{level}".lstrip(":")
        object.__setattr__(self, "needed_scope", self.scope or default)

    @property
    def may_link(self) -> bool:
        """Whether it takes `returnLink`, where links are on."""
        return self.effect == "read" or self.answers_later

    @property
    def deleting_values(self) -> dict[str, tuple[str, ...]]:
        """By pointer, the values that make a call a delete. A list's pointer means its items."""
        return found.by_pointer() if (found := self.deleting()) else {}

    def as_delete(self) -> "Tool":
        """The tool that a call with one of `deleting_values` runs as."""
        confirm = self.confirm or self.confirms_deletes
        return replace(self, effect="delete", confirm=confirm, deleting=lambda: None)

    def allows(self, caller: Caller) -> bool:
        if self.serves:
            return any(tool.allows(caller) for tool in self.serves)
        if self.scope is not None:
            return caller.has_scope(self.scope)
        level = "read" if self.effect == "read" else "write"
        return caller.has_scope(level) or caller.has_scope(self.needed_scope)
