"""`redact`: removing fields from JSON, text and files, or withholding what would still show one.

A stored answer has no media type, and APIs mislabel theirs, so text is known by its content.
"""

import asyncio
import codecs
import json
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import TypeVar

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.answers.content import as_json, starts_as_json
from transom.answers.fields import decoded
from transom.answers.paths import PathTree, folded_steps, squeezed
from transom.answers.text_fields import FieldNames, Withheld, mentioned, unescaped
from transom.answers.text_formats import redact_csv, redact_xml
from transom.decoding import decode_answer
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
from transom.model.secrets import HIDDEN
from transom.naming import MAX_NAME, cached_by_name
from transom.problems import Problem

T = TypeVar("T", Raw, bytes)

_encode = msgspec.json.Encoder().encode
_scan = json.JSONDecoder().raw_decode  # Unlike msgspec, it stops at the end of a value.
_OBJECT_START = re.compile(r'\{\s*+"')
# An object, perhaps in a list, or in a string of its own.
_JSON_IN_STRING = re.compile(r'[\s\["\\\ufeff]*+\{(?:\s|\\++[nrt]?)*+"')
_steps_of_name = cached_by_name(folded_steps)
_WITHHELD_WORDS = "(Withheld: this text names a redacted field, which cannot be removed from it.)"
# transom's own members of a problem. A client needs them, so no path redacts them.
_OUR_MEMBERS = (
    "idempotencyKey",
    "idempotentReplay",
    "retryAfter",
    "requestId",
    "handle",
    "truncated",
)
_SAMPLE_BYTES = 4096
_CONTROL = re.compile(r"[\0-\x08\x0e-\x19]")
# UTF-32 comes first, since its byte order mark starts with that of UTF-16.
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
# One thread, so that only one long text at a time is held in its parsed form.
_THREAD = ThreadPoolExecutor(1, "redaction")


def redact(data: Json, paths: tuple[str, ...], *, marks: bool = False) -> Json:
    """Returns `data` without the fields at `paths`, in any spelling and starting at any depth.

    With `marks`, such a field stays, with `HIDDEN` as its value.

    Raises `Withheld` if text names a field that cannot be removed. So do the functions for `Raw`,
    blocks and bytes.
    """
    if not paths:
        return data
    redactor = _redactor(paths)
    return redactor.text(data) if isinstance(data, str) else redactor.value(data, (), marks)


def redact_raw(raw: Raw, paths: tuple[str, ...], keys: tuple[str, ...] = ()) -> Raw:
    """Redacts encoded JSON. If `raw` is part of an answer, `keys` is the path to it."""
    if not paths:
        return raw
    if len(raw) >= BATCH_BYTES and not is_text(raw) and not _mentions(bytes(raw).decode(), paths):
        return raw
    value = decoded(raw)
    for key in reversed(keys):
        value = {key: value}
    return Raw(_encode(at_pointer(redact(value, paths), join_pointer(keys))))


def redact_blocks(blocks: tuple[Block, ...], paths: tuple[str, ...]) -> tuple[Block, ...]:
    """Redacts text blocks and embedded files.

    Text may come as a file, under a media type such as `application/octet-stream`.
    """
    return tuple(_redact_block(block, paths) for block in blocks) if paths else blocks


def redact_bytes(content: bytes, paths: tuple[str, ...]) -> bytes:
    """Redacts a text file, and returns a binary one unchanged.

    The file keeps its encoding, except that JSON becomes UTF-8 (RFC 8259, section 8.1).
    """
    if not paths or (encoding := text_encoding(content)) is None:
        return content
    is_json = starts_as_json(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        # Latin-1 gives every byte back, whichever encoding the file really has.
        encoding = "latin-1" if encoding == "utf-8" else encoding
        text = decode_answer(content) if is_json else content.decode(encoding, "replace")
    clean: str = redact(text, paths)
    if clean == text:
        return content
    return clean.removeprefix("\ufeff").encode() if is_json else clean.encode(encoding)


async def in_background(
    redactor: Callable[[T, tuple[str, ...]], T], content: T, paths: tuple[str, ...]
) -> T:
    """Runs `redact_raw` or `redact_bytes`, on another thread if `content` is large.

    Text is parsed whole, which would stall other calls.
    """
    if not paths or len(content) < BATCH_BYTES:
        return redactor(content, paths)
    return await asyncio.wrap_future(_THREAD.submit(redactor, content, paths))


def text_encoding(content: bytes) -> str | None:
    """Guesses a file's encoding from its start, or returns `None` if the file is binary.

    "utf-8" stands for any encoding that extends ASCII.
    """
    start = content[:_SAMPLE_BYTES]
    for encoding in _WIDE:
        if start.startswith("\ufeff".encode(encoding)):
            return encoding
    # With no byte order mark, UTF-16 or UTF-32 is recognised by decoding to mostly Latin letters.
    for encoding in _WIDE if b"\0" in start else ():
        text = start.decode(encoding, "replace")
        if len(text.encode("latin-1", "ignore")) > len(text) / 2 and not _CONTROL.search(text):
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
    """Redacts the text of an error, or returns a notice in its place if it must be withheld.

    The call has failed, so no program will mistake the notice for data.
    """
    try:
        clean: str = redact(text, paths)
    except Withheld:
        return _WITHHELD_WORDS
    return clean


class _Redactor:
    """Redacts one set of paths.

    In each method, `nodes` are the nodes of the path tree that the value's position has matched.
    With `marks`, a redacted field is kept, with `HIDDEN` as its value.
    """

    def __init__(self, paths: tuple[str, ...]) -> None:
        self._paths = paths
        self._root = PathTree(".".join(folded_steps(path)) for path in paths)

    def value(self, value: Json, nodes: Sequence[PathTree], marks: bool) -> Json:
        if isinstance(value, str):
            return self._string(value, nodes) if "{" in value else value
        if isinstance(value, list):
            return [self.value(item, nodes, marks) for item in value]
        if not isinstance(value, dict):
            return value
        kept: JsonObject = {}
        root = self._root
        for key, member in value.items():
            # A key may be a path of its own, as `user.email` is in a flattened record.
            names = _steps_of_name(key) if len(key) <= MAX_NAME else folded_steps(key)
            may_match = nodes or names[0] in root.below or len(names) > 1
            if (below := root.follow(nodes, names) if may_match else ()) is None:
                if marks:
                    kept[key] = HIDDEN
            elif (kind := type(member)) is dict or kind is list or (kind is str and "{" in member):
                kept[key] = self.value(member, below, marks)
            else:  # Most members are scalars, which need no recursive call.
                kept[key] = member
        return kept

    def text(self, text: str) -> str:
        """Redacts XML, CSV or the JSON within `text`.

        Text with nothing to remove is untouched, as it may be a file to be written back.
        """
        if not (present := mentioned(self._paths, text)):
            return text
        names = FieldNames(present)

        def redact_json(text: str, refuse: Callable[[str], None]) -> str:
            clean, around = self._objects(text, (), marks=False)
            is_json = not _OBJECT_START.search(around) and as_json(text.encode()) is not None
            if not is_json and mentioned(present, clean):
                refuse(around)
            return clean

        if (xml := redact_xml(text, names)) is not None:
            return redact_json(xml, names.refuse_in_xml)
        table = redact_csv(text, names, lambda cell: redact_json(cell, names.refuse_in_cell))
        return redact_json(text, names.refuse_in_text) if table is None else table

    def _string(self, text: str, nodes: Sequence[PathTree]) -> str:
        """Redacts JSON that is stored in a string, by setting its fields to `HIDDEN`.

        An agent writes such a string back whole. Only `HIDDEN` stops that write, which would lose
        the fields.
        """
        if not (_JSON_IN_STRING.match(text) and _mentions(text, self._paths)):
            return text
        clean, around = self._objects(text, nodes, marks=True)
        try:
            if '"' in around:  # The JSON is cut short, or encoded twice.
                self._names.refuse_in_cell(around.replace("\\\\", ""))
        except Withheld:
            return HIDDEN
        return clean

    def _objects(self, text: str, nodes: Sequence[PathTree], marks: bool) -> tuple[str, str]:
        """Returns `text` with each JSON object redacted, and `text` with each replaced by `{}`.

        The second shows what was not redacted, such as a `)]}'` prefix or a broken object.
        """
        kept, around, done = [], [], 0
        while opening := _OBJECT_START.search(text, done):
            try:
                end = _scan(text, opening.start())[1]
                found = text[opening.start() : end]
                clean = self.value(value := decoded(Raw(found)), nodes, marks)
            except (ValueError, RecursionError):
                break  # From here on, nothing shows which object a member belongs to.
            around.append(text[done : opening.start()])
            kept += [around[-1], found if clean == value else _encode(clean).decode()]
            done = end
        return "".join([*kept, text[done:]]), "{}".join([*around, text[done:]])

    @cached_property
    def _names(self) -> FieldNames:
        return FieldNames(self._paths)


_redactor = lru_cache(maxsize=1024)(_Redactor)


def _redact_block(block: Block, paths: tuple[str, ...]) -> Block:
    match block:
        case Text(text):
            return Text(redact(text, paths))
        case Embedded(Contents(text=str(text)) as contents):
            return Embedded(replace(contents, text=redact(text, paths)))
        case Embedded(Contents(blob=bytes(blob)) as contents):
            return Embedded(replace(contents, blob=redact_bytes(blob, paths)))
    return block


def _mentions(json: str, paths: tuple[str, ...]) -> bool:
    # In JSON that is nested in a string, an escape has several backslashes.
    text = squeezed(unescaped(json)).replace("\\", "")
    return any(folded_steps(path)[-1].lstrip("_") in text for path in paths)
