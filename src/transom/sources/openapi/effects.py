"""What an operation does to the world, as far as its method and its name tell."""

from transom.config import Effect
from transom.model import Tool
from transom.sources.naming import words

_READING_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "QUERY"})
_DELETING = frozenset({"delete", "revoke", "uninstall", "cancel", "remove", "destroy"})
_WRITING = frozenset(
    {"create", "update", "publish", "send", "add", "edit", "reset", "enable", "disable", "logout"}
)
_READING = frozenset(
    {"get", "list", "search", "find", "read", "fetch", "retrieve", "show", "describe", "query"}
    | {"lookup", "count", "check", "view", "download", "preview"}
)


def effect_of(method: str, name: str) -> Effect:
    """A name only ever makes an operation stricter than its method."""
    said = words(name)
    ends = {*said[:1], *said[-1:]} if _READING.isdisjoint(said) else set()
    if method == "DELETE" or ends & _DELETING:
        return "delete"
    return "read" if method in _READING_METHODS and not ends & _WRITING else "write"


def looks_like_a_read(tool: Tool) -> bool:
    said = words(tool.operation_id or tool.route.removeprefix("POST "))
    return (
        tool.effect == "write"
        and tool.route.startswith("POST ")
        and not _READING.isdisjoint({*said[:1], *said[-1:]} - {"check", "view", "read"})
        and (_DELETING | _WRITING).isdisjoint(said)
    )
