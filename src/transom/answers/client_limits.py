"""How much of an answer each client shows to its model.

`make bench ARGS=client-limits` measures the limits, and docs/reference/clients.md has the method.
"""

from functools import lru_cache
from typing import NamedTuple

from transom.config import Limits
from transom.model import RequestContext

DEFAULT_RESULT_BYTES = 40_000
PROBLEM_BYTES = 10_000
"""The most for a problem, in any client. Claude Code cuts one at 11,024 characters."""
_MOST_QUOTED_BYTES = 8192


class KnownClient(NamedTuple):
    """A client whose limit has been measured."""

    name: str
    """Its name in `clientInfo`."""
    product: str
    """The product that starts its User-Agent."""
    result_bytes: int
    """Less than it shows, as a client that encodes the JSON again may lengthen its numbers."""
    hides_text_blocks: bool
    """True if the model gets `structuredContent` in place of all the text in `content`."""
    source: str


KNOWN_CLIENTS = (
    KnownClient(
        name="claude-code",
        product="claude-code",
        result_bytes=48_000,
        hides_text_blocks=True,
        source="Claude Code 2.1.358 shows 50,000 characters.",
    ),
    KnownClient(
        name="codex-mcp-client",
        product="codex-mcp-client",
        result_bytes=11_000,
        hides_text_blocks=True,
        source="Codex 0.177.4 shows 11,964 bytes to a model that it does not know, "
        "and at least 19,999 to gpt-5.5 and gpt-6.3-astra.",
    ),
    KnownClient(
        name="gemini-cli-mcp-client",
        # This is Node's own User-Agent, but a call has nothing else to tell Gemini CLI by.
        product="node",
        result_bytes=39_000,
        hides_text_blocks=False,
        source="Gemini CLI 0.72.0 shows 39,959 characters.",
    ),
)
_BY_NAME = {client.name: client for client in KNOWN_CLIENTS}
_BY_PRODUCT = {client.product: client for client in KNOWN_CLIENTS}


@lru_cache(maxsize=256)
def client_limit(name: str, user_agent: str) -> int | None:
    """Returns the `result_bytes` for a known client, from its `clientInfo` name or User-Agent.

    Where the two disagree, as through a proxy, the lower figure holds.
    """
    named, sender = _known(name, user_agent)
    if named is None:
        return sender.result_bytes if sender else None
    if not user_agent:
        return named.result_bytes
    return min(named.result_bytes, sender.result_bytes if sender else DEFAULT_RESULT_BYTES)


@lru_cache(maxsize=256)
def hides_text_blocks(name: str, user_agent: str) -> bool:
    return any(client and client.hides_text_blocks for client in _known(name, user_agent))


def result_bytes(limits: Limits, context: RequestContext) -> int:
    """Returns the budget of an answer: the setting, or else what the client is known to show."""
    return limits.result_bytes or context.client_limit or DEFAULT_RESULT_BYTES


def quoted_bytes(limits: Limits, context: RequestContext) -> int:
    """Returns the room for an answer that a problem quotes, as `upstream` or `firstAnswer`."""
    return min(_MOST_QUOTED_BYTES, result_bytes(limits, context) // 2)


def _known(name: str, user_agent: str) -> tuple[KnownClient | None, KnownClient | None]:
    return _BY_NAME.get(name), _BY_PRODUCT.get(user_agent.partition("/")[0])
