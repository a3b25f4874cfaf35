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
"""How a call that did not fail has ended. `accepted` is work that was not seen to finish.

`running` and `finished` are the outcomes of a poll, and never leave `polling`.
"""

Identity = Literal["id", "label", "content", "none"]
"""What tells a page's items apart: ids, other members that name them, their content, or nothing."""

WORK_PAGE = "~"
"""The prefix of the token for a later page of background work's result. A handle follows it."""


class RateLimit(Struct, frozen=True, omit_defaults=True, kw_only=True):
    limit: int | None = None
    remaining: int
    reset: int | None = None
    """The seconds until the limit resets."""


def tighter(ours: RateLimit, other: RateLimit | None) -> RateLimit:
    return other if other is not None and other.remaining < ours.remaining else ours


class PageChoice(Struct, frozen=True, omit_defaults=True):
    """The page that `items` asks for, passed as the `pageCursor` of an inner call.

    A client cannot forge one in JSON, so it needs no signature. It is part of the digest of a job's
    step, so it must not depend on a secret, a clock or a setting.
    """

    token: str | None = None
    size: int | None = None
    """The page size for the whole walk, which replaces the caller's."""
    up_to: int = 0
    """For a first page with no size given, the largest size that transom may ask for."""
    narrowed: int = 0
    """A smaller size for this page alone, after a request with the walk's size has failed."""
    is_ahead: bool = False
    """True if `token` is a prediction, because the previous page has not been checked yet."""


class PageSize(Struct, frozen=True, omit_defaults=True):
    """The size of the pages of a walk, where transom may change it."""

    asked: int | None = None
    largest: int | None = None
    """The most that the document allows, or that the API was seen to give."""
    is_chosen: bool = False
    """True if transom chose `asked`, and False if the caller did."""


class PageFacts(Struct, frozen=True, omit_defaults=True):
    """What a walk over a list needs to know of one page, whatever the API's style."""

    is_first: bool = False
    """True if no item of the list comes before this page."""
    is_blank: bool = False
    """True if the API's answer leaves out the list because it is empty."""
    is_doubted: bool = False
    """True if a paging check has failed, on this page or an earlier one."""
    is_guess: bool = False
    """True if the next page is a guess: nothing has shown that it exists."""
    is_counted: bool = False
    """True if the page was requested by number or offset, so a change to the list shifts it."""
    is_inclusive: bool = False
    """True if the page was requested by a value that an earlier item has too, such as a time."""
    is_provisional: bool = False
    """True if the page was prefetched and may be the last, so it must be fetched again in order."""
    can_narrow: bool = False
    """True if the next page starts at the same item whatever its size, so it may be shrunk."""
    size: PageSize | None = None
    """The page size. Set only on the first page that `items` reads."""
    next_but_one: str = ""
    """For `items`: the likely token of the page after the next, if that can be computed."""
    list_bytes: int = 0
    identity: Identity = "none"
    content_sum: int = 0
    """If `identity` is `label`, the sum of the fingerprints of the items' whole content."""
    only_counted: int = 0
    """The number of items, set only if there are too many to fingerprint."""
    fingerprints: bytes = b""
    """An eight-byte hash of each item, taken before any field is selected or redacted."""


class PageInfo(Struct, frozen=True):
    """Where an answer stands in a longer list or text."""

    items: tuple[str, ...] | None = ()
    """The keys that lead from `data` to the list; `()` if it is the list, `None` if it has none."""
    next: str | None = None
    """The source's short token for the next page, which it gets back as `Call.page_token`."""
    has_more: bool | None = None
    """`None` when there is no evidence either way."""
    total: int | None = None
    note: str | None = None
    """For the agent: what is unknown, and how to get the rest."""
    incomplete: bool = False
    """True if items may be missing, because of this page or an earlier one. `note` says why."""
    facts: PageFacts = PageFacts()


class SearchLog(Struct, frozen=True):
    """One search for tools or guides, as the usage reports record it."""

    words: str
    hits: tuple[str, ...]
    """The names of the tools that were found, or `get_guide` if a guide was."""


class Feedback(Struct, frozen=True):
    """An agent's feedback to the vendor, as the usage reports record it."""

    message: str
    tool: str


class PendingWork(Struct, frozen=True, omit_defaults=True):
    """Work that the API has started and not yet finished."""

    tool: str
    """The name of the tool that started the work."""
    arguments: JsonObject
    """The arguments for that tool's `poller`."""
    due: float = 0
    """The Unix time before which the API asked not to be polled."""
    state: str = ""
    """The work's last known state, as a sentence."""
    handle: str = ""
    """The handle that `wait_for_result` takes. Empty until the server first waits for the work."""
    advice: str = ""
    """Tells the agent how to keep waiting, if `wait_for_result` may not be listed."""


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
    """What a tool returns: its data and content blocks, with paging and other metadata."""

    data: Json = None
    """Anything msgspec encodes. A `msgspec.Raw` must be valid UTF-8 JSON, and goes out as it is."""
    blocks: tuple[Block, ...] = ()
    page: PageInfo | None = None
    etag: str | None = None
    location: str | None = None
    rate_limit: RateLimit | None = None
    headers: dict[str, str] | None = None
    """The headers of the API's answer that the caller may need, with names in lower case."""
    note: str | None = None
    """What is missing from `data` or in doubt, and why."""
    outcome: OutcomeKind = "ok"
    kept: tuple[str, ...] = ()
    """The fields that a write took from the stored record."""
    pending: PendingWork | None = None
    is_link: bool = False
    """True if `data` describes a download link, whose file is already redacted and selected."""
    response: ApiResponse | None = None
    """The HTTP response. It is dropped once the tool has run, so nothing keeps or stores it."""
    usage: SearchLog | Feedback | None = None
    """An entry for the vendor's usage reports. It is not sent to the caller."""

    def with_note(self, note: str | None) -> "Result":
        return replace(self, note=" ".join(filter(None, (self.note, note))) or None)


class InnerResult(Struct, frozen=True):
    """What a tool gets from a call of its own: the envelope, as plain JSON values."""

    data: Json
    meta: JsonObject
    pagination: JsonObject = {}
    items: tuple[str, ...] | None = None
    """The keys that lead from `data` to the list; `()` if it is the list, `None` if it has none."""
    incomplete: bool = False
    """True if the list may be missing items, because of this page or an earlier one."""
    facts: PageFacts = PageFacts()
    outcome: OutcomeKind = "ok"
    is_write: bool = False
    next_token: str | None = None
    """The next page's token. It may hold a redacted value, so no script or function is given it."""


class EncodedResult(InnerResult, frozen=True):
    """An `InnerResult` whose data is still JSON text. Decoded, it takes many times the memory."""

    data: Raw
