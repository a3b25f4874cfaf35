"""Applies the size limits to an answer's content blocks."""

from transom.answers.client_limits import result_bytes
from transom.config import Limits
from transom.model import Audio, Block, Contents, Embedded, Image, RequestContext, Text


def fit_blocks(
    blocks: tuple[Block, ...], limits: Limits, context: RequestContext
) -> tuple[Block, ...]:
    """Replaces each block that exceeds the remaining limit with a note, as blocks cannot be cut."""
    room = {"text": result_bytes(limits, context), "binary": limits.binary_bytes}
    kept: list[Block] = []
    for block in blocks:
        kind, size = _weigh(block)
        if size <= room[kind]:
            room[kind] -= size
            kept.append(block)
        else:
            kept.append(Text(f"A block of {size} bytes is left out: it is over the {kind} limit."))
    return tuple(kept)


def _weigh(block: Block) -> tuple[str, int]:
    match block:
        case Image(data) | Audio(data) | Embedded(Contents(blob=bytes(data))):
            return "binary", len(data)
        case Text(text) | Embedded(Contents(text=str(text))):
            return "text", len(text.encode())
    return "text", 0
