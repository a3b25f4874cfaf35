"""Parses a query into terms and an intent, and classifies the action of each operation."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from transom.model import Tool
from transom.search.bm25 import Expansions, QueryTerm
from transom.search.text import STOP_WORDS, is_plural, stem, tokenize
from transom.search.vocabulary import PLAIN_VERBS, Vocabulary, is_verb, merge_expansions, thesaurus

_MAX_WORDS = 24
_MAX_TERMS = 10
_PARTICLES = frozenset(tokenize("on off up down out over back away"))
_PREPOSITIONS = frozenset(tokenize("of in on for to from with by at into under across so when"))
_ASKING_FOR_MANY = frozenset(tokenize("all list who which"))
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]+\b|(?<=@)\w+")

# The weights of query words that count for less than 1.
_PERSON = 0.5
_PLAIN_VERB = 0.45
_CORRECTED = 0.7
_AFTER_THE_OBJECT = 0.65

Action = Literal["get", "list", "create", "update", "delete", "act"]
"""`act` is a write with a verb of its own, such as merge or approve."""
Intent = Action | Literal["write", "unknown"]

_VERBS: dict[Action, str] = {
    "get": "get read show view display see fetch retrieve download describe inspect check look "
    "return count compare preview export info",
    "list": "list search find query browse enumerate lookup locate filter iterate paginate",
    "create": "create add new make generate open register insert upload file write post send "
    "submit publish invite start schedule book draft import attach provision put save store",
    "update": "update edit modify change patch alter set rename fix correct adjust raise increase "
    "decrease lower reduce extend replace configure move switch turn mark reorder upgrade "
    "downgrade resize close reopen archive assign enable disable hide",
    "delete": "delete remove destroy erase drop clear purge wipe discard trash kick evict revoke "
    "cancel uninstall forget prune rid",
}
_QUERY_VERBS = frozenset(
    tokenize("count fetch filter find get list paginate query read retrieve search")
)
_ACTION_OF = {stem(verb): action for action, verbs in _VERBS.items() for verb in verbs.split()}

# Openings that show the intent better than the first word alone does. The first match wins.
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


@dataclass(frozen=True, slots=True)
class Query:
    """A search for an operation, parsed."""

    terms: list[QueryTerm]
    words: Expansions
    """The expansions of all terms, with phrases split into words."""
    pairs: frozenset[tuple[str, str]]
    intent: Intent
    verb: str
    """The stem of the first word, if that is a verb with a meaning of its own."""
    wants_many: bool


def parse_query(query: str, vocabulary: Vocabulary) -> Query:
    names = {name.lower() for name in _NAME.findall(query)}
    people = {"who", *(name for name in names if not vocabulary.knows(stem(name)))}
    typed = rephrased(tokenize(query))[:_MAX_WORDS]
    words = [w if w in STOP_WORDS or w in people else vocabulary.corrected(w) for w in typed]
    prepositions = (at for at, word in enumerate(words) if at > 1 and word in _PREPOSITIONS)
    object_end = next(prepositions, len(words))

    terms = [_term(word, vocabulary, word in people) for word in words]
    for at, term in enumerate(terms):
        term.weight *= _CORRECTED if words[at] != typed[at] else 1
        term.weight *= _AFTER_THE_OBJECT if at > object_end else 1
    for positions, expansions in _phrases(words, vocabulary):
        heads = [at for at in positions if words[at] not in STOP_WORDS]
        alone = 1 if len(heads) == len(positions) else 0.5  # To kick off is not to kick.
        for at in heads or positions[:1]:
            own = {
                expansion: confidence * alone
                for expansion, confidence in terms[at].expansions.items()
            }
            terms[at].expansions = merge_expansions([*own.items(), *expansions.items()])

    everything = (pair for term in terms for pair in term.expansions.items())
    first = stem(words[0]) if words else ""
    return Query(
        terms=[term for term in terms if term.expansions][:_MAX_TERMS],
        words=merge_expansions(
            (word, confidence) for expansion, confidence in everything for word in expansion.split()
        ),
        pairs=frozenset(pairwise(stem(word) for word in words if word not in STOP_WORDS)),
        intent=intent_of(words),
        verb=first if is_verb(first) and first not in PLAIN_VERBS else "",
        wants_many=any(
            word in _ASKING_FOR_MANY or (is_plural(word) and word not in STOP_WORDS)
            for word in words[:object_end]
        ),
    )


def _term(word: str, vocabulary: Vocabulary, is_person: bool) -> QueryTerm:
    if is_person:
        return QueryTerm(vocabulary.synonyms(stem("someone")), _PERSON)
    if word in STOP_WORDS or word.isdecimal():
        return QueryTerm({}, 1)
    return QueryTerm(vocabulary.expand(word), _PLAIN_VERB if stem(word) in PLAIN_VERBS else 1)


def _phrases(
    words: list[str], vocabulary: Vocabulary
) -> Iterator[tuple[tuple[int, ...], Expansions]]:
    """Yields the positions and expansions of phrases: "pull request", "turn it off", "web hook"."""
    runs = [tuple(range(at, at + size)) for size in (2, 3) for at in range(len(words) - size + 1)]
    parted = [(0, at) for at, word in enumerate(words) if at > 1 and word in _PARTICLES]
    for positions in runs + parted:
        phrase = " ".join(stem(words[at]) for at in positions)
        if phrase in thesaurus() and (expansions := vocabulary.synonyms(phrase)):
            yield positions, expansions
        joined = "".join(words[at] for at in positions)
        if (
            len(joined) > 4
            and vocabulary.knows(stem(joined))
            and (expansions := vocabulary.expand(joined))
        ):
            yield positions, expansions


def agreement(intent: Intent, action: Action) -> float:
    return _AGREEMENT[intent].get(action, 0)


def rephrased(words: Sequence[str]) -> list[str]:
    """Returns the query as a plain command, without an opening such as "how do I".

    That opening would read as a question. "Keep it from …ing" becomes "prevent" likewise.
    """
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
    """Returns the action that `verb` is listed under, or else the one that its synonyms share."""
    if verb in _ACTION_OF or not is_verb(verb):
        return _ACTION_OF.get(verb)
    actions = {_ACTION_OF[word] for word in thesaurus().get(verb, ()) if word in PLAIN_VERBS}
    return actions.pop() if len(actions) == 1 else None


def own_name(tool: Tool) -> str:
    """Returns the tool's name without the prefix of its API."""
    return tool.name.removeprefix(f"{tool.http.api}_") if tool.http.api else tool.name


def _verb_candidates(tool: Tool) -> tuple[list[str], list[str], str]:
    """Returns the summary's first word, the name's words, and the path's last word."""
    method, path = tool.http.method, tool.http.path
    text = tool.listing.summary or tool.description[:40]
    name = [word for word in tokenize(own_name(tool)) if word != method.lower()]
    opening = [] if tool.http.route.startswith(text) else tokenize(text)[:1]
    return opening, name, (tokenize(path.removesuffix(".json")) or name or [""])[-1]


def only_reads(tool: Tool) -> bool:
    """Returns True for a read, and for a POST whose words show it to be a query.

    Such a POST is guarded as a write, but people search for it as a read.
    """
    if tool.effect != "write" or tool.http.method != "POST":
        return tool.effect == "read"
    opening, name, last = _verb_candidates(tool)
    return not _QUERY_VERBS.isdisjoint([*opening, *name[:1], last])


def action_of(tool: Tool) -> Action:
    method, path = tool.http.method, tool.http.path
    opening, name, last = _verb_candidates(tool)
    said = [*opening, *name]
    verbs = [_ACTION_OF[word] for word in map(stem, said) if word in _ACTION_OF]
    names_one = path.rstrip("/").removesuffix(".json").endswith("}")
    if tool.effect == "delete":
        return "delete"
    if only_reads(tool):
        if "count" in (*opening, *name[:1], last):
            return "get"
        is_list = "list" in verbs or _ACTION_OF.get(stem(last)) == "list"
        return "list" if is_list or (is_plural(last) and not names_one) else "get"
    if method == "PATCH":
        return "update"
    plain = [_ACTION_OF[word] for word in map(stem, said) if word in PLAIN_VERBS]
    if verb := next(iter(plain or verbs), None):
        return verb
    if method == "PUT" or names_one:
        return "update"
    return "create" if is_plural(last) else "act"
