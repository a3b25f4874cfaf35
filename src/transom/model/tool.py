"""A tool, whatever its source."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from transom.config import Effect, Override, Pagination
from transom.model.caller import Caller
from transom.model.result import Result
from transom.model.values import JsonObject

if TYPE_CHECKING:
    from transom.model.call import Call

OWN_ARGUMENTS = frozenset({"idempotencyKey", "ifMatch", "pageCursor", "selectFields"})


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Tool:
    name: str
    description: str
    effect: Effect
    schema: Callable[[], JsonObject]
    """Builds the schema that arguments are checked against: JSON Schema 2020-12, an object with
    `properties`, without `OWN_ARGUMENTS`, whose every `$ref` points into its own `$defs`."""
    run: Callable[["Call"], Awaitable[Result]]
    kind: Literal["operation", "function", "builtin"] = "function"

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

    # How it is published.
    answers: Literal["json", "other", "nothing"] = "json"
    answer_fields: Callable[[], Sequence[str]] = tuple
    """The top-level fields of `data`, where it is known to be an object."""
    shows_etags: bool = False
    publish_verbatim: bool = False
    """The author wrote the schema, so it is neither inlined nor cut."""
    open_world: bool = True

    # How it is guarded.
    scope: str | None = None
    confirm: bool = False
    idempotent: bool = False
    """A write that is harmless to repeat, as PUT and DELETE are."""
    upstream_dedupes: bool = False
    """The upstream takes `Call.upstream_key`, so a write with no answer may be sent again."""
    upstream: str = ""
    """Where calls go. An idempotency key is bound to it."""
    dedupe_seconds: float = 0
    rate: str | None = None
    timeout: float | None = None
    select: tuple[str, ...] = ()
    redact: tuple[str, ...] = ()
    pagination: Pagination | None = None

    hidden: Mapping[str, str] = field(default_factory=dict)
    """Arguments that only `fixed` can give, each with the name that it is sent under."""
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

    def allows(self, caller: Caller) -> bool:
        if self.scope is not None:
            return caller.has_scope(self.scope)
        level = "read" if self.effect == "read" else "write"
        return caller.has_scope(level) or caller.has_scope(self.needed_scope)
