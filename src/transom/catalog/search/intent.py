"""What a request wants done, what an operation does, and how well the two agree."""

import re
from collections.abc import Sequence
from typing import Literal

from transom.catalog.search.words import is_plural, split, stem
from transom.model import Tool

Action = Literal["get", "list", "create", "update", "delete", "act"]
"""`act` is a write with a verb of its own, such as merge or approve."""
Intent = Action | Literal["write", "unknown"]

_VERBS: dict[Action, str] = {
    "get": "get read show view display see fetch retrieve download describe inspect check look "
    "return count compare preview export info",
    "list": "list search find query browse enumerate lookup locate filter iterate",
    "create": "create add new make generate open register insert upload file write post send "
    "submit publish invite start schedule book draft import attach provision put save store",
    "update": "update edit modify change patch alter set rename fix correct adjust raise increase "
    "decrease lower reduce extend replace configure move switch turn mark reorder upgrade "
    "downgrade resize close reopen",
    "delete": "delete remove destroy erase drop clear purge wipe discard trash kick evict revoke "
    "cancel uninstall forget prune rid",
}
_ACTION_OF = {stem(verb): action for action, verbs in _VERBS.items() for verb in verbs.split()}
PLAIN_VERBS = frozenset(
    map(stem, split("get show fetch retrieve return list create add new make update edit delete"))
) | {stem("remove"), "put", "patch"}
"""These say nothing that the action does not."""

_ASKING = frozenset(
    split("who whose what which when where why how is are am was were did does do has have any all")
)
_PREAMBLE = re.compile(
    r"(?:(?:please|how (?:do|can|would|should) (?:i|we|you)|how to|(?:can|could|would) (?:i|we|you)"
    r"|(?:i|we) (?:d |would )?(?:want|need|like|have) to|help me|let s) )+"
)
_ARTICLES = frozenset({"a", "an", "new", "another"})
_AGREEMENT: dict[Intent, dict[Action, float]] = {
    "get": {"get": 1, "list": 0.9},
    "list": {"list": 1, "get": 0.7},
    "create": {"create": 1, "act": 0.7, "update": 0.5},
    "update": {"update": 1, "act": 0.7, "create": 0.45, "delete": 0.15},
    "delete": {"delete": 1, "act": 0.6, "update": 0.35},
    "write": {"act": 0.9, "update": 0.9, "create": 0.9, "delete": 0.55, "get": 0.1, "list": 0.1},
    "unknown": {"get": 0.8, "list": 0.8, "create": 0.6, "update": 0.55, "act": 0.55, "delete": 0.3},
}


def agreement(intent: Intent) -> dict[Action, float]:
    return _AGREEMENT[intent]


def without_preamble(words: Sequence[str]) -> list[str]:
    """Leaves out "how do I" and the like, which would read as a question."""
    text = " ".join(words)
    preamble = _PREAMBLE.match(text)
    return text[preamble.end() if preamble else 0 :].split()


def intent_of(words: Sequence[str], starts_with_verb: bool) -> Intent:
    first, second = (*words, "", "")[:2]
    if first in _ASKING or (second == "me" and first in ("give", "show")):
        return "get"
    if (first, second) == ("get", "rid"):
        return "delete"
    if (first, second) == ("set", "up"):
        return "create"
    if first == "make" and (second not in _ARTICLES or len(words) > 3):
        return "write"  # "Make it private" changes something.
    if is_plural(first) or first.endswith(("ed", "ing")):
        return "unknown"
    if action := _ACTION_OF.get(stem(first)):
        return action
    if starts_with_verb or second in ("a", "an", "the", "my", "this", "that", "our", "someone"):
        return "write"
    return _ACTION_OF.get(stem(words[-1]), "unknown") if len(words) == 2 else "unknown"


def action_of(tool: Tool) -> Action:
    method, _, path = tool.route.partition(" ")
    name = [word for word in split(tool.name) if word != method.lower()]
    said = [*split(tool.summary or tool.description[:40])[:1], *name]
    verbs = [_ACTION_OF[word] for word in map(stem, said) if word in _ACTION_OF]
    last = (split(path) or name or [""])[-1]
    names_one = path.rstrip("/").endswith("}")
    if tool.effect == "delete":
        return "delete"
    if tool.effect == "read":
        return "list" if "list" in verbs or (is_plural(last) and not names_one) else "get"
    if method == "PATCH":
        return "update"
    plain = [_ACTION_OF[word] for word in map(stem, said) if word in PLAIN_VERBS]
    if verb := next(iter(plain or verbs), None):
        return verb
    if method == "PUT" or names_one:
        return "update"
    return "create" if is_plural(last) else "act"
