"""The shape of an answer, as the agent reads it."""

from collections.abc import Sequence
from math import ceil
from time import time

import msgspec
from msgspec import Struct

from transom.model import Block, Json, JsonObject, PendingWork, RateLimit, Result, Text
from transom.model.result import tighter
from transom.model.tasks import Unfinished
from transom.problems import Problem

_encode = msgspec.json.Encoder().encode


class PaginationMeta(Struct, frozen=True, omit_defaults=True, rename="camel"):
    has_more: bool | None
    """`None` when there is no evidence either way."""
    next_cursor: str | None = None
    total: int | None = None
    note: str | None = None


class Truncated(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """The envelope's `meta.truncated`: where the answer was cut to fit the budget."""

    pointer: str
    """The JSON pointer to the list, object or string in `data` that was cut."""
    detail: str
    item_cursor: str | None = None


class PendingMeta(Struct, frozen=True, omit_defaults=True, kw_only=True, rename="camel"):
    """The envelope's `meta.pending`: background work that has not been seen to finish."""

    handle: str | None = None
    """The handle for `wait_for_result`. Absent if the work cannot be polled."""
    retry_after: int | None = None
    note: str

    @classmethod
    def of(cls, work: PendingWork) -> "PendingMeta":
        state = f"The work has not been seen to finish. {work.state}".strip()
        advice = work.advice or "call wait_for_result with this handle."
        return cls(
            handle=work.handle,
            retry_after=max(1, ceil(work.due - time())),
            note=f"{state} Do not start it again: {advice}",
        )


class Meta(Struct, omit_defaults=True, rename="camel"):
    """The envelope's `meta`: what the agent should know about a call besides its data."""

    rate_limit: RateLimit
    etag: str | None = None
    location: str | None = None
    idempotency_key: str | None = None
    idempotent_replay: bool = False
    truncated: Truncated | None = None
    fields_not_found: list[str] | None = None
    headers: dict[str, str] | None = None
    note: str | None = None
    pending: PendingMeta | None = None
    kept: tuple[str, ...] | None = None
    text: tuple[str, ...] | None = None
    """The answer's text blocks, for a client that would hide them from its model."""

    def add_note(self, note: str) -> None:
        self.note = f"{self.note} {note}" if self.note else note


class Envelope(Struct, omit_defaults=True, kw_only=True):
    """The JSON object that a successful call answers with.

    `data` is last, so that a client that shows only the start still shows whether there is more.
    """

    pagination: PaginationMeta | None = None
    meta: Meta
    data: Json


class ToolResponse(Struct, frozen=True):
    """A call's encoded answer or failure, ready to be rendered for any MCP revision."""

    body: bytes
    """A JSON object."""
    outcome: str = "ok"
    """`ok`, or the problem's code."""
    blocks: tuple[Block, ...] = ()
    meta: JsonObject | None = None
    replay: bool = False
    unfinished: Unfinished | None = None


def meta_of(result: Result, rate: RateLimit) -> Meta:
    rate = tighter(rate, result.rate_limit)
    meta = Meta(rate, result.etag, result.location, headers=result.headers, note=result.note)
    if result.kept:
        meta.kept = result.kept
    if result.pending:
        meta.pending = PendingMeta.of(result.pending)
    elif result.outcome == "accepted":
        meta.pending, meta.note = PendingMeta(note=result.note or ""), None
    return meta


def failure(problem: Problem) -> ToolResponse:
    replay = "idempotentReplay" in problem.extra
    return ToolResponse(_encode(problem.as_json()), problem.code, replay=replay)


def bare(envelope: Envelope, blocks: tuple[Block, ...], hides_text: bool = False) -> ToolResponse:
    """Builds the response for `envelope = false`: the data alone, with the rest in `_meta`.

    Models rarely see `_meta`, so what they must know is also added as a text block. If the
    client hides those too, it becomes the first member of the data.
    """
    body = _encode(envelope.data).strip()
    if not body.startswith(b"{"):
        body = b'{"result":%b}' % body
    meta: JsonObject = {"meta": envelope.meta}
    if envelope.pagination is not None:
        meta["pagination"] = envelope.pagination
    if (note := _note(envelope)) and hides_text:
        rest = body[1:].lstrip()
        body = b'{"transomNote":%b%b%b' % (_encode(note), b"," * (rest != b"}"), rest)
    elif note:
        blocks = (Text(note), *blocks)
    return ToolResponse(body, "ok", blocks, meta, envelope.meta.idempotent_replay)


def _note(envelope: Envelope) -> str:
    sentences = []
    if envelope.meta.idempotent_replay:
        sentences.append("This is the answer to an earlier call: nothing ran again.")
    if pending := envelope.meta.pending:
        sentences.append(pending.note)
        sentences += [f'The handle is "{pending.handle}".'] * bool(pending.handle)
    if truncated := envelope.meta.truncated:
        sentences.append(f"The answer was cut to fit, at {truncated.pointer or 'its end'}.")
        if truncated.item_cursor:
            sentences.append(
                f'For the rest of that item, use pageCursor "{truncated.item_cursor}".'
            )
    if envelope.meta.note:
        sentences.append(envelope.meta.note)
    if envelope.meta.kept:
        sentences.append(f"These fields were kept as they were: {', '.join(envelope.meta.kept)}.")
    if unknown := not_found_note(envelope.meta.fields_not_found):
        sentences.append(unknown)
    if envelope.pagination and (cursor := envelope.pagination.next_cursor):
        sentences.append(f'There is more: call again with pageCursor "{cursor}".')
    if envelope.pagination and envelope.pagination.note:
        sentences.append(envelope.pagination.note)
    return " ".join([*sentences, *(envelope.meta.text or ())])


def not_found_note(fields: Sequence[str] | None) -> str | None:
    return f"These selectFields matched nothing: {', '.join(fields)}." if fields else None
