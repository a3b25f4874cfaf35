"""What a tool may return, and the `Result` that each becomes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args, get_origin

import msgspec

from transom import model
from transom.functions.hints import is_pydantic, unannotated, union_members, walk_hint, without_none
from transom.model import Audio, Block, Embedded, Image, Json, JsonObject, Link, Result, Text

T = TypeVar("T", covariant=True)

_WHOLE_LIST = model.PageInfo(has_more=False)
_SCALARS = frozenset({str, int, float, bool, NoneType})
# `str(value)` would not do for text: a subclass, such as Django's SafeString, may return itself.
_PLAIN_FORMS: tuple[tuple[type, Callable[[Any], Json]], ...] = (
    (str, str.__str__),
    (PurePath, str),
    (float, float),
    (int, int),
)


@dataclass(frozen=True)
class Page(Generic[T]):
    """Part of a longer list. The next call finds `next_cursor` in `Context.cursor`."""

    items: Sequence[T]
    next_cursor: str | None = None
    total: int | None = None


@dataclass(frozen=True)
class Reply(Generic[T]):
    """A tool's data, with an ETag, a location or content blocks. `data` may be a `Page`."""

    data: T
    etag: str | None = field(default=None, kw_only=True)
    location: str | None = field(default=None, kw_only=True)
    blocks: Sequence[Block] = field(default=(), kw_only=True)


def _encode_custom(value: Any) -> Json:
    if is_pydantic(value):
        from pydantic_core import to_jsonable_python

        return to_jsonable_python(value, by_alias=True)
    for kind, plain in _PLAIN_FORMS:
        if isinstance(value, kind):
            return plain(value)
    if hasattr(value, "casefold"):  # Text that is no `str`, such as a lazy translation.
        return str.__str__(str(value))
    if isinstance(value, Iterable):
        # The rows of database drivers have keys, but are no Mapping.
        return dict(value) if hasattr(value, "keys") else list(value)
    raise TypeError(f"{type(value).__name__} has no form in JSON")


encode = msgspec.json.Encoder(enc_hook=_encode_custom).encode


def as_json(value: object) -> Json:
    return msgspec.json.decode(encode(value))


def to_result(value: Any) -> Result:
    """Converts a function's return value to a `Result`.

    The value is encoded at once, so that later changes to it cannot change the answer.
    """
    if type(value) in _SCALARS or type(value) is dict:
        return Result(msgspec.Raw(encode(value)))
    if isinstance(value, Reply):
        inner = to_result(value.data)
        blocks = (*inner.blocks, *map(as_block, value.blocks))
        return Result(inner.data, blocks, inner.page, value.etag, value.location)
    if isinstance(value, Page):
        cursor = None if value.next_cursor in (None, "") else str(value.next_cursor)
        page = model.PageInfo(next=cursor, has_more=cursor is not None, total=value.total)
        return Result(msgspec.Raw(encode(list(value.items))), page=page)
    if isinstance(value, Block):
        return Result(_describe(value), (value,))
    if isinstance(value, list | tuple) and any(isinstance(item, Block) for item in value):
        blocks = tuple(map(as_block, value))
        return Result([_describe(block) for block in blocks], blocks)
    encoded = encode(value)
    return Result(msgspec.Raw(encoded), page=_WHOLE_LIST if encoded.startswith(b"[") else None)


def as_block(value: Any) -> Block:
    return value if isinstance(value, Block) else as_text(value)


def as_text(value: Any) -> Text:
    return Text(value if isinstance(value, str) else encode(value).decode())


def _describe(block: Block) -> Json:
    """The placeholder in `data` for a block that follows it."""
    match block:
        case Text(text):
            return {"mediaType": "text/plain", "bytes": len(text.encode())}
        case Image(data, media_type) | Audio(data, media_type):
            return {"mediaType": media_type, "bytes": len(data)}
        case Embedded(contents):
            body = contents.blob or (contents.text or "").encode()
            return {"uri": contents.uri, "mediaType": contents.mime_type, "bytes": len(body)}
        case Link(uri, _, media_type):
            return {"uri": uri, "mediaType": media_type}


def check_returned(hint: Any) -> None:
    """Raises `TypeError` if the hint names a class that cannot be encoded."""
    known = (object, Annotated, UnionType, Page, Reply)
    for part in walk_hint(hint):
        if not isinstance(part, type) or part in known or is_pydantic(part):
            continue
        if not _is_encodable(part):
            raise TypeError(f"{part.__name__} has no form in JSON")


def _is_encodable(kind: type) -> bool:
    if issubclass(kind, PurePath | Iterable | float | int | msgspec.Struct):
        return True
    has_fields = hasattr(kind, "__dataclass_fields__")
    return has_fields or not isinstance(msgspec.inspect.type_info(kind), msgspec.inspect.CustomType)


def answer_kind(hint: Any) -> Literal["json", "other", "nothing"]:
    members = [member for member in union_members(_data_hint(hint)) if member is not NoneType]
    if not members:
        return "nothing"
    return "other" if all(member in (str, *get_args(Block)) for member in members) else "json"


def answer_fields(hint: Any) -> Sequence[str]:
    """The top-level fields of the answer, if the hint names one kind of record."""
    hint = unannotated(without_none(_data_hint(hint)))
    kind = get_origin(hint) or hint
    if not isinstance(kind, type) or issubclass(kind, Page | Block | tuple):
        return ()
    if is_pydantic(kind):
        fields = getattr(kind, "__pydantic_fields__", {})
        return [field.serialization_alias or name for name, field in fields.items()]
    if issubclass(kind, msgspec.Struct):
        return kind.__struct_encode_fields__
    return list(getattr(kind, "__dataclass_fields__", getattr(kind, "__annotations__", ())))


def answer_schema(hint: Any) -> JsonObject:
    """Returns the JSON Schema of a return hint's data, or `{}` if the hint gives none."""
    hint = _data_hint(hint)
    if get_origin(hint) is Page:
        hint = GenericAlias(list, get_args(hint))
    try:
        if is_pydantic(hint):
            return dict(hint.model_json_schema(mode="serialization"))
        return msgspec.json.schema(hint) if answer_kind(hint) == "json" else {}
    except (TypeError, ValueError, NameError):
        return {}


def _data_hint(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Reply else hint
