"""What a tool answers, before it is fitted to the budget."""

from collections.abc import Mapping
from typing import Literal, Protocol

from msgspec import Raw, Struct
from msgspec.structs import replace

from transom.model.content import Block
from transom.model.files import StoredFile
from transom.model.values import Json, JsonObject
from transom.problems import Problem

OutcomeKind = Literal["ok", "unclear", "accepted", "running", "finished"]
"""How an answer that did not fail has ended. `accepted` is work that was not seen to finish.
The last two are a poll's, and never leave `polling`."""

Identity = Literal["id", "label", "content", "none"]
"""What tells a page's items apart: ids, other members that name them, their content, or nothing."""

WORK_PAGE = "~"
"""Starts the token of a later page of a background work's result. A handle follows it."""


class RateLimit(Struct, frozen=True, omit_defaults=True, kw_only=True):
    limit: int | None = None
    remaining: int
    reset: int | None = None
    """Seconds from now."""


def tighter(ours: RateLimit, other: RateLimit | None) -> RateLimit:
    return other if other is not None and other.remaining < ours.remaining else ours


class PageChoice(Struct, frozen=True, omit_defaults=True):
    """What `items` gives as `pageCursor`. No JSON value is one, so it needs no signature.

    It is part of the digest of a job's step, so it holds nothing of a secret, clock or setting.
    """

    token: str | None = None
    size: int | None = None
    """Of the walk's pages, in place of the caller's."""
    up_to: int = 0
    """For a first page with no size: the most items that it may be made to hold."""
    narrowed: int = 0
    """The size of this one page, after a page of the walk's size has failed."""
    is_ahead: bool = False
    """The page before has not been checked, so `token` is a prediction."""


class PageSize(Struct, frozen=True, omit_defaults=True):
    """The size of the pages of a walk, where transom may change it."""

    asked: int | None = None
    largest: int | None = None
    """The most that the document allows, or that the API was seen to give."""
    is_chosen: bool = False
    """transom chose `asked`, and not the caller."""


class PageFacts(Struct, frozen=True, omit_defaults=True):
    """What a walk over a list needs to know of one page, whatever the API's style."""

    is_first: bool = False
    """Nothing of the list comes before it."""
    is_blank: bool = False
    """The API has left an empty list out of its answer."""
    is_doubted: bool = False
    """A check has failed, which is more than that items follow."""
    is_guess: bool = False
    """Nothing has shown that the next page exists."""
    is_counted: bool = False
    """It was asked for by a number or an offset, so a change to the list moves its items."""
    is_inclusive: bool = False
    """It was asked for by a value that an earlier item holds too, such as a time."""
    is_provisional: bool = False
    """It was asked for ahead and may be the end, so it must be asked for again in its turn."""
    can_narrow: bool = False
    """The next page starts at the same item whatever its size."""
    size: PageSize | None = None
    """On the first page of `items`."""
    next_but_one: str = ""
    """For `items`: the likely token of the page after the next, if that can be computed."""
    list_bytes: int = 0
    identity: Identity = "none"
    content_sum: int = 0
    """If its fingerprints are of labels: the sum of those of its items' whole content."""
    only_counted: int = 0
    """The number of its items, if they are too many to have fingerprints."""
    fingerprints: bytes = b""
    """Eight bytes for each item, taken before any field is selected or redacted."""


class PageInfo(Struct, frozen=True):
    """Where an answer stands in a longer list or text."""

    items: tuple[str, ...] | None = ()
    """The keys that lead from `data` to the list; `()` if it is the list, `None` if it has none."""
    next: str | None = None
    """The source's own short token, which it gets back as `Call.page_token`."""
    has_more: bool | None = None
    """`None` when there is no evidence either way."""
    total: int | None = None
    note: str | None = None
    """For the agent: what is unknown, and how to get the rest."""
    incomplete: bool = False
    """Items may be missing: this page or an earlier one has left a doubt, which `note` states."""
    facts: PageFacts = PageFacts()


class SearchLog(Struct, frozen=True):
    words: str
    hits: tuple[str, ...]
    """The tools that would act on what it found."""


class Feedback(Struct, frozen=True):
    message: str
    tool: str


class PendingWork(Struct, frozen=True, omit_defaults=True):
    """Work that the API has started and not yet finished."""

    tool: str
    """The one that started it."""
    arguments: JsonObject
    """For that tool's `poller`."""
    due: float = 0
    """The Unix time before which the API asked not to be polled."""
    state: str = ""
    """What was last learnt, as a sentence."""
    handle: str = ""
    """Empty until the caller has been answered."""
    advice: str = ""
    """How to wait on, where `wait_for_result` may not be listed."""


class ApiResponse(Protocol):
    """What polls and links need of the HTTP response behind a result."""

    @property
    def status(self) -> int: ...
    @property
    def headers(self) -> Mapping[str, str]: ...
    @property
    def body(self) -> bytes: ...
    @property
    def url(self) -> str: ...
    @property
    def file(self) -> StoredFile | Problem | None: ...


class Result(Struct, frozen=True):
    data: Json = None
    """Anything msgspec encodes. A `msgspec.Raw` must be valid UTF-8 JSON, and goes out as it is."""
    blocks: tuple[Block, ...] = ()
    page: PageInfo | None = None
    etag: str | None = None
    location: str | None = None
    rate_limit: RateLimit | None = None
    headers: dict[str, str] | None = None
    """Those of the API's answer that the caller may need, in lower case."""
    note: str | None = None
    """What is missing from `data` or in doubt, and why."""
    outcome: OutcomeKind = "ok"
    kept: tuple[str, ...] = ()
    """The fields that a write took from the stored record."""
    pending: PendingWork | None = None
    is_link: bool = False
    """`data` describes a download, to which `redact` and `selectFields` have been applied."""
    response: ApiResponse | None = None
    """Dropped once the tool has run, so that nothing keeps or stores it."""
    usage: SearchLog | Feedback | None = None
    """For the vendor's reports. The caller is not sent it."""

    def with_note(self, note: str | None) -> "Result":
        return replace(self, note=" ".join(filter(None, (self.note, note))) or None)


class InnerResult(Struct, frozen=True):
    """What a tool gets from a call of its own: the envelope, as plain JSON values."""

    data: Json
    meta: JsonObject
    pagination: JsonObject = {}
    items: tuple[str, ...] | None = None
    """As `PageInfo.items`."""
    incomplete: bool = False
    """As `PageInfo.incomplete`."""
    facts: PageFacts = PageFacts()
    outcome: OutcomeKind = "ok"
    is_write: bool = False
    next_token: str | None = None
    """As `PageInfo.next`. It may hold a redacted value, so no script or function is given it."""


class EncodedResult(InnerResult, frozen=True):
    """An `InnerResult` whose data is still JSON text. Decoded, it takes many times the memory."""

    data: Raw
