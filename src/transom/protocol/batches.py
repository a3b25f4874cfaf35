"""Batches, which only the revisions with a handshake have."""

from transom.model import Caller
from transom.protocol.exchange import Line
from transom.protocol.jsonrpc import INVALID_REQUEST, Message, RpcError
from transom.protocol.methods import Methods
from transom.protocol.revisions import MODERN, VERSION, Revision, Served


def sort_batch(served: Served, batch: list[Message], header: str | None) -> Revision:
    if header == MODERN.name or any(VERSION in message.meta for message in batch):
        raise RpcError(INVALID_REQUEST, f"{MODERN.name} has no batches. Send each alone.", 400)
    if any(message.method == "initialize" for message in batch):
        raise RpcError(INVALID_REQUEST, "initialize may not be in a batch. Send it alone.", 400)
    return served.sort(batch[0], header)


async def answer_batch(
    methods: Methods, batch: list[Message], revision: Revision, caller: Caller, line: Line
) -> bytes:
    """The replies in order, or nothing if there are only notifications."""
    replies = []
    for message in batch:
        if message.wants_reply:
            replies.append((await methods.answer(message, revision, caller, line))[1])
        else:
            await methods.hear(message, caller, line)
    return b"[%b]" % b",".join(replies) if replies else b""
