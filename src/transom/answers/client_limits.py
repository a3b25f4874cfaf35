"""How much of an answer each client shows to its model."""

from transom.config import Limits
from transom.model import RequestContext

DEFAULT_RESULT_BYTES = 40_000


def client_limit(name: str, user_agent: str) -> int | None:
    """Returns the `result_bytes` for a known client, from its `clientInfo` name or User-Agent."""
    return None


def result_bytes(limits: Limits, context: RequestContext) -> int:
    """Returns the budget of an answer: the setting, or else what the client is known to show."""
    return limits.result_bytes or context.client_limit or DEFAULT_RESULT_BYTES
