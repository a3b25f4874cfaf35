"""Applies the size limits to an answer's content blocks.

A block cannot be cut, so a note takes the place of one that does not fit.
"""

from collections.abc import Callable

from transom.model import Audio, Block, Contents, Embedded, Image, Text, json_size

Blocks = tuple[Block, ...]


def fit_blocks(blocks: Blocks, binary_room: int, text_room: int) -> Blocks:
    blocks = _within(blocks, binary_room, _binary_size, "binary")
    return _within(blocks, text_room, text_size, "text")


def text_of(block: Block) -> str | None:
    match block:
        case Text(text) | Embedded(Contents(text=str(text))):
            return text
    return None


def text_size(block: Block) -> int:
    """The bytes of a block's text as a JSON string, which is how some clients get it."""
    return 0 if (text := text_of(block)) is None else json_size(text) + 1


def size_of_blocks(blocks: Blocks) -> int:
    return sum(text_size(block) + _binary_size(block) for block in blocks)


def _binary_size(block: Block) -> int:
    match block:
        case Image(data) | Audio(data) | Embedded(Contents(blob=bytes(data))):
            return len(data)
    return 0


def _within(blocks: Blocks, room: int, size_of: Callable[[Block], int], kind: str) -> Blocks:
    kept: list[Block] = []
    left_out: dict[int, Block] = {}
    for index, block in enumerate(blocks):
        if (size := size_of(block)) <= room:
            room -= size
            kept.append(block)
        else:
            left_out[index] = block
    if left_out:  # There is one note for all, as many notes would not fit either.
        kept.insert(min(left_out), Text(_note(list(left_out.values()), kind)))
    return tuple(kept)


def _note(blocks: list[Block], kind: str) -> str:
    size = sum(_binary_size(block) + len((text_of(block) or "").encode()) for block in blocks)
    if len(blocks) == 1:
        return f"A block of {size} bytes is left out: it is over the {kind} limit."
    return f"{len(blocks)} blocks of {size} bytes in all are left out, for the {kind} limit."
