"""What a request wants done, what an operation does, and how well the two agree."""

import re
from collections.abc import Sequence
from typing import Literal

from transom.language.thesaurus import is_verb, thesaurus
from transom.language.words import is_plural, split, stem, stems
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
    "downgrade resize close reopen archive assign enable disable hide",
    "delete": "delete remove destroy erase drop clear purge wipe discard trash kick evict revoke "
    "cancel uninstall forget prune rid",
}
_ACTION_OF = {stem(verb): action for action, verbs in _VERBS.items() for verb in verbs.split()}
PLAIN_VERBS = frozenset(
    stems("get show fetch retrieve return info list create add new make")
    + stems("update edit set put patch delete remove")
)
"""These say nothing that the action does not."""

# The first that matches says more than the first word does alone.
_OPENINGS: dict[str, Intent] = {
    r"(?:who|whose|what|which|when|where|why|how) ": "get",
    r"(?:is|are|am|was|were|did|does|do|has) ": "get",
    r"(?:any|all|my|give me|show me) ": "get",
    r"(?:get rid|take (?:\w+ ){0,4}(?:off|away|down|back|out)|stop \w+ing) ": "delete",
    r"un(?!d|i|read|paid|archive|pause)\w+(?<!ed) ": "delete",
    r"set up ": "create",
    r"make an? (?!new )\w+ \w+ $": "write",  # "Make a page public", or "make a wiki page".
    r"make (?!an? |new |another )": "update",
}
_COMMAND = re.compile(r"\w+ (?:(?:on|to|for|with) )?(?:an?|the|my|our|this|that|it|someone) ")
_PREAMBLE = re.compile(
    r"^(?:(?:please|how (?:do|can|would|should) (?:i|we|you)|how to|help me|let s"
    r"|(?:can|could|would) (?:i|we|you)|(?:i|we) (?:d |would )?(?:want|need|like|have) to) )+"
)
_PREVENTING = re.compile(r"^(?:stop|keep|block)(?= (?:\w+ )+from \w+ing\b)")
_AGREEMENT: dict[Intent, dict[Action, float]] = {
    "get": {"get": 1, "list": 1},
    "list": {"list": 1, "get": 0.8},
    "create": {"create": 1, "act": 0.7, "update": 0.5},
    "update": {"update": 1, "act": 0.7, "create": 0.45, "delete": 0.15},
    "delete": {"delete": 1, "act": 0.6, "update": 0.35},
    "write": {"act": 0.9, "update": 0.9, "create": 0.9, "delete": 0.55, "get": 0.1, "list": 0.1},
    "unknown": {"get": 0.8, "list": 0.8, "create": 0.6, "update": 0.55, "act": 0.55, "delete": 0.3},
}


def agreement(intent: Intent, action: Action) -> float:
    return _AGREEMENT[intent].get(action, 0)


def rephrased(words: Sequence[str]) -> list[str]:
    """As a plain command. "How do I" would read as a question, and "keep it from" as keeping."""
    return _PREVENTING.sub("prevent", _PREAMBLE.sub("", " ".join(words))).split()


def intent_of(words: Sequence[str]) -> Intent:
    text = " ".join(words) + " "
    for opening, intent in _OPENINGS.items():
        if re.match(opening, text):
            return intent
    first = words[0] if words else ""
    if is_plural(first) or first.endswith(("ed", "ing")):
        return "unknown"
    if action := _action_of_verb(stem(first)):
        return action
    if is_verb(stem(first)) or _COMMAND.match(text):
        return "write"
    return _ACTION_OF.get(stem(words[-1]), "unknown") if len(words) == 2 else "unknown"


def _action_of_verb(verb: str) -> Action | None:
    """Its own, or the one that its synonyms agree on."""
    if verb in _ACTION_OF or not is_verb(verb):
        return _ACTION_OF.get(verb)
    actions = {_ACTION_OF[word] for word in thesaurus().get(verb, ()) if word in PLAIN_VERBS}
    return actions.pop() if len(actions) == 1 else None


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
