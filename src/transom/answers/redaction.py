"""`redact`: removing fields from JSON, text and files, or withholding what would still show one.

A stored answer has no media type, and APIs mislabel theirs, so text is known by its content.
"""

import asyncio
import codecs
import json
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.answers.content import as_json, decode_text, starts_as_json
from transom.answers.fields import decoded
from transom.answers.paths import PathTree, steps
from transom.answers.text_fields import FieldNames, Withheld, mentioned, unescaped
from transom.answers.text_formats import redact_csv, redact_xml
from transom.model import (
    Block,
    Contents,
    Embedded,
    Json,
    JsonObject,
    Text,
    at_pointer,
    join_pointer,
)
from transom.model.raw_json import BATCH_BYTES, is_text
from transom.problems import Problem

T = TypeVar("T", Raw, bytes)

_encode = msgspec.json.Encoder().encode
_scan = json.JSONDecoder().raw_decode  # Unlike msgspec, it stops at the end of a value.
_OBJECT_START = re.compile(r'\{\s*+"')
_WITHHELD_WORDS = "(Withheld: this text names a redacted field, which cannot be removed from it.)"
# What a client must read of a problem, whatever the upstream's fields are called.
_OUR_MEMBERS = ("idempotencyKey", "idempotentReplay", "retryAfter", "requestId", "handle")
_SAMPLE_BYTES = 4096
_CONTROL = re.compile(r"[\0-\x08\x0e-\x19]")
# The mark of UTF-32 starts with that of UTF-16.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
# One thread, so that only one long text at a time is held in its parsed form.
_THREAD = ThreadPoolExecutor(1, "redaction")


def redact(data: Json, paths: tuple[str, ...]) -> Json:
    """`data` without `paths`, in any letter case and at whatever depth they start.

    This and the functions for `Raw`, blocks and bytes raise `Withheld`.
    """
    if not paths:
        return data
    root = PathTree(map(str.casefold, paths))
    if isinstance(data, str):
        return _redact_text(data, paths, root)
    return _remove(data, (), root)


def redact_raw(raw: Raw, paths: tuple[str, ...], keys: tuple[str, ...] = ()) -> Raw:
    """As `redact`. `keys` lead to `raw`, if it is a part of an answer."""
    if not paths or (len(raw) >= BATCH_BYTES and not is_text(raw) and not _mentions(raw, paths)):
        return raw
    value = decoded(raw)
    for key in reversed(keys):
        value = {key: value}
    return Raw(_encode(at_pointer(redact(value, paths), join_pointer(keys))))


def redact_blocks(blocks: tuple[Block, ...], paths: tuple[str, ...]) -> tuple[Block, ...]:
    """Text may come as a file, under a media type such as `application/octet-stream`."""
    return tuple(_redact_block(block, paths) for block in blocks) if paths else blocks


def redact_bytes(content: bytes, paths: tuple[str, ...]) -> bytes:
    """A file keeps its encoding, except that JSON becomes UTF-8 (RFC 8259, section 8.1)."""
    if not paths or (encoding := text_encoding(content)) is None:
        return content
    is_json = starts_as_json(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        # Latin-1 gives every byte back, whichever encoding the file really has.
        encoding = "latin-1" if encoding == "utf-8" else encoding
        text = decode_text(content, "") if is_json else content.decode(encoding, "replace")
    clean: str = redact(text, paths)
    if clean == text:
        return content
    return clean.removeprefix("\ufeff").encode() if is_json else clean.encode(encoding)


async def in_background(
    redactor: Callable[[T, tuple[str, ...]], T], content: T, paths: tuple[str, ...]
) -> T:
    """For `redact_raw` and `redact_bytes`. Text is parsed whole, which would stall other calls."""
    if not paths or len(content) < BATCH_BYTES:
        return redactor(content, paths)
    return await asyncio.wrap_future(_THREAD.submit(redactor, content, paths))


def text_encoding(content: bytes) -> str | None:
    """By a file's start, or `None` if that is binary. UTF-8 stands for any that extends ASCII."""
    start = content[:_SAMPLE_BYTES]
    for encoding in _MARKED:
        if start.startswith("\ufeff".encode(encoding)):
            return encoding
    # With no mark, UTF-16 shows by the zero in every other byte.
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        is_wide = high_bytes.count(0) > len(high_bytes) / 2
        if is_wide and not _CONTROL.search(start.decode(encoding, "replace")):
            return encoding
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return None if _CONTROL.search(start.decode("latin-1")) else "utf-8"
    return None if b"\0" in start and not starts_as_json(start) else "utf-8"


def redact_problem(problem: Problem, paths: tuple[str, ...]) -> Problem:
    if not paths or not problem.extra:
        return problem
    extra = decoded(problem.extra)
    clean = problem.extended()
    clean.extra = redact(extra, paths) | {key: extra[key] for key in _OUR_MEMBERS if key in extra}
    if isinstance(clean.extra.get("upstream"), str):
        clean.extra["upstream"] = redact_words(extra["upstream"], paths)
    return clean


def redact_words(text: str, paths: tuple[str, ...]) -> str:
    """For the text of an error. The call has failed, so no program takes a notice for data."""
    try:
        clean: str = redact(text, paths)
    except Withheld:
        return _WITHHELD_WORDS
    return clean


def _remove(value: Json, nodes: Sequence[PathTree], root: PathTree) -> Json:
    if isinstance(value, list):
        return [_remove(item, nodes, root) for item in value]
    if not isinstance(value, dict):
        return value
    kept: JsonObject = {}
    for key, member in value.items():
        name = key.casefold()
        # A key may be a path of its own, as `user.email` is in a flattened record.
        may_match = nodes or name in root.below or "." in name or "[" in name
        if (below := root.follow(nodes, steps(name)) if may_match else ()) is not None:
            kept[key] = _remove(member, below, root)
    return kept


def _redact_text(text: str, paths: tuple[str, ...], root: PathTree) -> str:
    """Text with nothing to remove is untouched, as it may be a file that will be written back."""
    if not (present := mentioned(paths, text)):
        return text
    names = FieldNames(present)

    def redact_json(text: str, refuse: Callable[[str], None]) -> str:
        clean, around = _redact_objects(text, root)
        is_json = not _OBJECT_START.search(around) and as_json(text.encode()) is not None
        if not is_json and mentioned(present, clean):
            refuse(around)
        return clean

    if (xml := redact_xml(text, names)) is not None:
        return redact_json(xml, names.refuse_in_xml)
    table = redact_csv(text, names, lambda cell: redact_json(cell, names.refuse_in_cell))
    return redact_json(text, names.refuse_in_text) if table is None else table


def _redact_objects(text: str, root: PathTree) -> tuple[str, str]:
    """`text` with each JSON object in it redacted, and what stands around those, such as `)]}'`."""
    kept, around, done = [], [], 0
    while opening := _OBJECT_START.search(text, done):
        try:
            end = _scan(text, opening.start())[1]
            found = text[opening.start() : end]
            clean = _remove(value := decoded(Raw(found)), (), root)
        except (ValueError, RecursionError):
            break  # From here on, nothing shows which object a member belongs to.
        around.append(text[done : opening.start()])
        kept += [around[-1], found if clean == value else _encode(clean).decode()]
        done = end
    return "".join([*kept, text[done:]]), "{}".join([*around, text[done:]])


def _redact_block(block: Block, paths: tuple[str, ...]) -> Block:
    match block:
        case Text(text):
            return Text(redact(text, paths))
        case Embedded(Contents(text=str(text)) as contents):
            return Embedded(replace(contents, text=redact(text, paths)))
        case Embedded(Contents(blob=bytes(blob)) as contents):
            return Embedded(replace(contents, blob=redact_bytes(blob, paths)))
    return block


def _mentions(raw: Raw, paths: tuple[str, ...]) -> bool:
    text = unescaped(bytes(raw).decode())
    return any(steps(path)[-1].casefold() in text for path in paths)
