"""The default `instructions`: how to find, call, page and retry on this server."""

from collections.abc import Sequence

from transom.catalog.schemas import shorten
from transom.model import Tool

# Some clients cut instructions at 2 KB, and the rules come last.
_LONGEST_ABOUT = 600
_SEARCH = (
    "Find an operation with search_operations, in plain words; if that misses, browse a group. "
    "Run it with the tool that its `via` names. describe_operation gives its whole schema."
)
_DOCUMENTATION = {
    "search_docs": "search_docs finds sections of the guides, and get_guide reads a guide.",
    "list_api_groups": "list_api_groups and get_api_spec give the reference of the REST API.",
}
_ANSWERS = (
    "The answer is in `data`; selectFields keeps only the fields you need. "
    "While pagination.hasMore is true, repeat the call with pageCursor set to "
    "pagination.nextCursor."
)
_BARE_ANSWERS = (
    "selectFields keeps only the fields you need. When an answer gives a cursor, "
    "repeat the call with it as pageCursor to get the rest."
)
_WRITES = (
    "Give each write a new idempotencyKey, and the same key when you retry: it then runs once. "
    "After outcome_unknown, read the current state before writing again."
)
_FAILURES = "A failure's `detail` says what to do next. Wait `retryAfter` seconds if it has one."


def default_instructions(about: str, tools: Sequence[Tool], searches: bool, envelope: bool) -> str:
    builtin = {tool.name for tool in tools if tool.kind == "builtin"}
    lines = [
        shorten(about, _LONGEST_ABOUT),
        _SEARCH if searches else "",
        " ".join(line for name, line in _DOCUMENTATION.items() if name in builtin),
        _ANSWERS if envelope else _BARE_ANSWERS,
        _WRITES if any(tool.effect != "read" for tool in tools) else "",
        _FAILURES,
    ]
    return "\n".join(filter(None, lines))
