"""Keeping and removing fields by dotted path. A path passes through lists."""

import json
import re
from collections.abc import Iterable

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.answers.content import decode_text, starts_as_json
from transom.answers.members import IDS, MOST_MEMBERS, Kind, kind_of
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
from transom.model.raw_json import BATCH_BYTES
from transom.problems import Problem

# A decimal stays as the upstream wrote it: a float would round 0.12345678901234567890.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
_encode = msgspec.json.Encoder().encode
_scan = json.JSONDecoder().raw_decode  # Unlike msgspec, it stops at the end of a value.
_OBJECT_START = re.compile(r'\{\s*+"')
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\/)+")
_WITHHELD = "(Withheld: this is broken JSON that may hold a redacted field.)"
_MOST_NAMED = 10
_BESIDE_A_RECORD = ("meta", "metadata", "links", "_links", "response_metadata", "extensions")
# What a client must read of a problem, whatever the upstream's fields are called.
_OUR_MEMBERS = ("idempotencyKey", "idempotentReplay", "retryAfter", "requestId", "handle")


class _PathTree:
    """Dotted paths, as a prefix tree."""

    __slots__ = ("below", "ends", "met")

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.below: dict[str, _PathTree] = {}
        self.ends = False
        self.met = False
        """The data had this field whole, or a null or an empty list in its place."""
        for path in paths:
            node = self
            for part in _steps(path):
                node = node.below.setdefault(part, _PathTree())
            node.ends = True

    def at(self, key: str) -> "_PathTree | None":
        """A key may hold dots of its own, as `@odata.id` does."""
        if "." not in key and "[" not in key:
            return self.below.get(key)
        node: _PathTree | None = self
        for part in _steps(key):
            if node is not None and not node.ends:
                node = node.below.get(part)
        return node

    def has_met(self, path: str) -> bool:
        node = self
        return node.met or any((node := node.below[part]).met for part in _steps(path))


def decoded(data: Json) -> Json:
    """`data` as plain lists, objects and scalars."""
    return _decode(data if isinstance(data, msgspec.Raw) else msgspec.json.encode(data))


def select(
    data: Json, paths: tuple[str, ...], items: tuple[str, ...] | None
) -> tuple[Json, list[str] | None]:
    """`data` with only `paths`, and some of those that matched nothing.

    `items` leads to the list inside a wrapper. Paths then apply to each item, and the wrapper
    stays, unless they name the wrapper's own fields. The same holds for one record in a wrapper.
    """
    if not paths or "*" in paths or data is None:
        return data, None
    if not isinstance(data, list | dict):
        return data, list(paths[:_MOST_NAMED])
    from_root = dict(zip(paths, paths, strict=True))
    wrapper: list[str] = []
    if isinstance(data, dict) and (items := _wrapped(data, paths) if items is None else items):
        listed = _value_at(data, items)
        of_wrapper = _heads([data]) - _heads(listed if isinstance(listed, list) else [listed])
        if isinstance(listed, dict):  # As in `data.id`, even if the record has a `data` too.
            of_wrapper |= {items[0]}
        for path in paths:
            if _steps(path)[0] not in of_wrapper:
                from_root[path] = ".".join((*items, path))
        if all(path != full for path, full in from_root.items()):
            wrapper = [key for key in data if key != items[0]]
        elif listed == []:  # With no item to look at, a path may be an item's.
            wrapper = [".".join(items)]
    tree = _PathTree([*from_root.values(), *wrapper])
    kept = _keep(data, tree)
    missing = [path for path, full in from_root.items() if not tree.has_met(full)]
    return kept, missing[:_MOST_NAMED] or None


def redact(data: Json, paths: tuple[str, ...]) -> Json:
    """`data` without `paths`, in any letter case and at whatever depth they start."""
    if not paths:
        return data
    root = _PathTree(map(str.casefold, paths))
    return _redact_text(data, paths, root) if isinstance(data, str) else _remove(data, [root], root)


def redact_raw(raw: Raw, paths: tuple[str, ...], keys: tuple[str, ...] = ()) -> Raw:
    """As `redact`. `keys` lead to `raw`, if it is a part of an answer."""
    if not paths or (len(raw) >= BATCH_BYTES and not _mentions(bytes(raw).decode(), paths)):
        return raw
    value = _decode(raw)
    for key in reversed(keys):
        value = {key: value}
    return Raw(_encode(at_pointer(redact(value, paths), join_pointer(keys))))


def redact_blocks(blocks: tuple[Block, ...], paths: tuple[str, ...]) -> tuple[Block, ...]:
    """JSON may come as a file, under a media type such as `application/octet-stream`."""
    return tuple(_redact_block(block, paths) for block in blocks) if paths else blocks


def redact_bytes(content: bytes, paths: tuple[str, ...]) -> bytes:
    if not paths:
        return content
    try:
        text = content.decode()
    except UnicodeDecodeError:
        if not starts_as_json(content):
            return content
        text = decode_text(content, "")
    clean: str = redact(text, paths)
    return content if clean == text else clean.encode()


def redact_problem(problem: Problem, paths: tuple[str, ...]) -> Problem:
    if not paths or not problem.extra:
        return problem
    extra = decoded(problem.extra)
    clean = problem.extended()
    clean.extra = redact(extra, paths) | {key: extra[key] for key in _OUR_MEMBERS if key in extra}
    if isinstance(clean.extra.get("upstream"), str):
        clean.extra["upstream"] = redact(extra["upstream"], paths)
    return clean


def _steps(path: str) -> list[str]:
    """People mark a list as jq and JSONPath do, which says nothing here."""
    return path.replace("[]", "").replace("[*]", "").split(".")


def _value_at(value: Json, keys: tuple[str, ...]) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _wrapped(data: JsonObject, paths: tuple[str, ...]) -> tuple[str, ...]:
    """The keys that lead to the one record in an envelope, as in `{"data": {…}, "meta": {…}}`."""
    if not data.keys().isdisjoint(IDS) or len(data) > MOST_MEMBERS:
        return ()
    objects = [
        key
        for key, value in data.items()
        if isinstance(value, dict) and key not in _BESIDE_A_RECORD
    ]
    # With data of its own beside them, it is a record, unless its object is called `data`.
    has_data = any(kind_of(key) is Kind.DATA and not isinstance(data[key], dict) for key in data)
    key = "data" if "data" in objects else None if has_data else next(iter(objects), None)
    if key is None:
        return ()
    inner = data[key]
    is_meant = any(_steps(path)[0] in inner for path in paths)
    return (key,) if is_meant else (key, *_wrapped(inner, paths))


def _heads(values: list[Json]) -> set[str]:
    """What a path into one of `values` can start with."""
    keys = set[str]().union(*(value for value in values if isinstance(value, dict)))
    return {_steps(key)[0] for key in keys}


def _keep(value: Json, node: _PathTree) -> Json:
    if node.ends or value is None or value == []:
        node.met = True
        return value
    if isinstance(value, list):
        return [_keep(item, node) for item in value]
    if isinstance(value, dict):
        return {key: _keep(member, at) for key, member in value.items() if (at := node.at(key))}
    return value


def _remove(value: Json, nodes: list[_PathTree], root: _PathTree) -> Json:
    if isinstance(value, list):
        return [_remove(item, nodes, root) for item in value]
    if not isinstance(value, dict):
        return value
    kept: JsonObject = {}
    for key, member in value.items():
        name = key.casefold()
        matched = [at for node in nodes if (at := node.at(name))]
        if not any(node.ends for node in matched):
            kept[key] = _remove(member, [root, *matched], root)
    return kept


def _redact_text(text: str, paths: tuple[str, ...], root: _PathTree) -> str:
    """Redacts each JSON object in `text`, whatever stands between them, such as `)]}'`.

    Text with nothing to remove is untouched, as it may be a file that will be written back.
    """
    if not _mentions(text, paths):
        return text
    kept, done = [], 0
    while opening := _OBJECT_START.search(text, done):
        between = text[done : opening.start()]
        if _has_member(between, paths):
            break
        try:
            end = _scan(text, opening.start())[1]
            value = _decode(found := text[opening.start() : end])
            clean = _remove(value, [root], root)
        except (ValueError, RecursionError):
            break  # From here on, nothing shows which object a member belongs to.
        kept += [between, found if clean == value else _encode(clean).decode()]
        done = end
    return "".join(kept) + (_WITHHELD if _has_member(text[done:], paths) else text[done:])


def _redact_block(block: Block, paths: tuple[str, ...]) -> Block:
    match block:
        case Text(text):
            return Text(redact(text, paths))
        case Embedded(Contents(text=str(text)) as contents):
            return Embedded(replace(contents, text=redact(text, paths)))
        case Embedded(Contents(blob=bytes(blob)) as contents):
            return Embedded(replace(contents, blob=redact_bytes(blob, paths)))
    return block


def _mentions(text: str, paths: tuple[str, ...]) -> bool:
    text = _unescaped(text)
    return any(_steps(path)[-1].casefold() in text for path in paths)


def _has_member(text: str, paths: tuple[str, ...]) -> bool:
    """Whether text that is no whole JSON has what looks like a member to redact."""
    names = "|".join(re.escape(_steps(path)[-1].casefold()) for path in paths)
    return bool(re.search(rf'[".]({names})(\[\*?\])?(\.[^"\s]{{0,99}})?"\s*:', _unescaped(text)))


def _unescaped(text: str) -> str:
    """In lower case, and without the escapes that JSON allows in a name."""
    return _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text).casefold()
