"""The shape of an answer, as the agent reads it."""

import msgspec
from msgspec import Struct

from transom.model import Block, Json, JsonObject, RateLimit, Text
from transom.problems import Problem

_encode = msgspec.json.Encoder().encode


class Pagination(Struct, frozen=True, omit_defaults=True, rename="camel"):
    has_more: bool | None
    """`None` when there is no evidence either way."""
    next_cursor: str | None = None
    total: int | None = None


class Truncated(Struct, frozen=True, omit_defaults=True, rename="camel"):
    pointer: str
    """To the list, object or string in `data` that was cut."""
    detail: str
    item_cursor: str | None = None


class Meta(Struct, omit_defaults=True, rename="camel"):
    rate_limit: RateLimit
    etag: str | None = None
    location: str | None = None
    idempotency_key: str | None = None
    idempotent_replay: bool = False
    truncated: Truncated | None = None
    fields_not_found: list[str] | None = None


class Envelope(Struct, omit_defaults=True, kw_only=True):
    data: Json
    pagination: Pagination | None = None
    meta: Meta


class Reply(Struct, frozen=True):
    """A call's answer or failure, ready for any revision of the wire."""

    body: bytes
    """A JSON object."""
    outcome: str = "ok"
    """Or the problem's code."""
    blocks: tuple[Block, ...] = ()
    meta: JsonObject | None = None
    replay: bool = False


def failure(problem: Problem) -> Reply:
    replay = "idempotentReplay" in problem.extra
    return Reply(_encode(problem.as_json()), problem.code, replay=replay)


def bare(envelope: Envelope, blocks: tuple[Block, ...]) -> Reply:
    """For `envelope = false`. Models rarely see `_meta`, so what they must know is also text."""
    body = _encode(envelope.data).strip()
    if not body.startswith(b"{"):
        body = b'{"result":%b}' % body
    meta: JsonObject = {"meta": envelope.meta}
    if envelope.pagination is not None:
        meta["pagination"] = envelope.pagination
    if note := _note(envelope):
        blocks = (Text(note), *blocks)
    return Reply(body, "ok", blocks, meta, envelope.meta.idempotent_replay)


def _note(envelope: Envelope) -> str:
    sentences = []
    if envelope.meta.idempotent_replay:
        sentences.append("This is the answer to an earlier call: nothing ran again.")
    if truncated := envelope.meta.truncated:
        sentences.append(f"The answer was cut to fit, at {truncated.pointer or 'its end'}.")
        if truncated.item_cursor:
            sentences.append(
                f'For the rest of that item, use pageCursor "{truncated.item_cursor}".'
            )
    if unknown := envelope.meta.fields_not_found:
        sentences.append(f"These selectFields matched nothing: {', '.join(unknown)}.")
    if envelope.pagination and (cursor := envelope.pagination.next_cursor):
        sentences.append(f'There is more: call again with pageCursor "{cursor}".')
    return " ".join(sentences)
