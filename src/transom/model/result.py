"""What a tool answers, before it is fitted to the budget."""

from msgspec import Struct

from transom.model.content import Block
from transom.model.values import Json


class RateLimit(Struct, frozen=True, omit_defaults=True, kw_only=True):
    limit: int | None = None
    remaining: int
    reset: int | None = None
    """Seconds from now."""


class Page(Struct, frozen=True):
    """Where an answer stands in a longer list or text."""

    items: tuple[str, ...] | None = ()
    """The keys that lead from `data` to the list; `()` if it is the list, `None` if it has none."""
    next: str | None = None
    """The source's own short token, which it gets back as `Call.page_token`."""
    has_more: bool | None = None
    """`None` when there is no evidence either way."""
    total: int | None = None


class Result(Struct, frozen=True):
    data: Json = None
    """Anything msgspec encodes. A `msgspec.Raw` must be valid UTF-8 JSON, and goes out as it is."""
    blocks: tuple[Block, ...] = ()
    page: Page | None = None
    etag: str | None = None
    location: str | None = None
    rate_limit: RateLimit | None = None
