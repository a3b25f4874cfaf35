"""For each id that an operation requires, the operations that find one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import TypeAlias

from transom.model import Tool
from transom.search.query import Action, only_reads, own_name
from transom.search.signatures import Argument, Signature
from transom.search.text import stems, tokenize
from transom.search.vocabulary import is_verb, thesaurus

Noun: TypeAlias = tuple[str, ...]
"""The stems of a noun phrase. The last is its head: a `flow run` is a run."""
PathPattern: TypeAlias = tuple[str, ...]
"""The segments of a path, with `{}` for each variable."""

_MAX_IDS = 2
_LEAST_SCORE = 4
_GENERAL_SEARCH_SCORE = 7.8
"""The score of an API-wide search: below a full list of the right things, above a narrow one."""
_SURE_SYNONYM = 0.8
_ID_WORDS = frozenset(tokenize("id ids uid uids uuid uuids guid gid sid oid arn pk identifier"))
# In a path, these words also identify a record. Elsewhere they as often name a new one.
_KEY_WORDS = _ID_WORDS | {*tokenize("name key slug number index code ref reference token sha")}
# A field with such a name holds a value, even where the API also lists such things.
_VALUE_WORDS = frozenset(stems("name key code email type value status url text content message"))
_LISTING_WORDS = frozenset(
    tokenize("list search filter query find paginate get read fetch info all api v")
)
_ENVELOPES = ("body", "data")
_VARIABLE = re.compile(r"\{([^}]*)\}")
_RUN_ON_SUFFIX = re.compile(r"(?<=[a-z]{3})(?:name|id)$")
_ID_OF = re.compile(
    r"\b(?:g?ids?|identifier) (?:of|for) (?:the |an? )?(?:existing )?(\w+(?: \w+)?)"
    r"|^(?:the |an? )?+(?!unique|globally)(\w+(?: \w+)?)(?:'s)? (?:ids?|identifier)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class _RequiredId:
    """A required argument that seems to identify a record."""

    argument: str
    nouns: tuple[Noun, ...]
    """The kinds of record that the argument may identify, the likeliest first."""
    is_certain: bool
    """True if the argument is called an id or is in the path, and not just named like a record."""
    collection: PathPattern = ()
    """The path before the argument's variable, which is likely to list such records."""
    is_added: bool = False
    """True if the call adds the record to `collection`, so that list does not have it yet."""


@dataclass(frozen=True, slots=True)
class _Endpoint:
    tool: Tool
    path: PathPattern
    """The path, without a last segment such as `search`."""
    noun: Noun
    action: Action
    ids: tuple[_RequiredId, ...]
    other_required: int


class IdSources:
    """Finds the operation that lists each required id: by REST path, or else by noun."""

    def __init__(self) -> None:
        self._endpoints: dict[Tool, _Endpoint] = {}
        self._by_path: dict[PathPattern, list[_Endpoint]] = defaultdict(list)
        self._by_head: dict[str, list[_Endpoint]] = defaultdict(list)
        self._collections: set[PathPattern] = set()
        self._heads: set[str] = set()
        """The head noun of each collection."""
        self._searches: dict[Tool, set[str]] = {}
        """Each API-wide search, such as `GET /search`, with the kinds of record that it finds."""
        self._ranked: dict[Tool, list[tuple[str, list[Tool]]]] = {}

    def add(self, tool: Tool, signature: Signature, action: Action) -> None:
        path = _pattern(tool.http.path)
        if path and path[-1] != "{}" and not _noun(path[-1]):
            path = path[:-1]
        noun = _noun(path[-1]) if path else ()
        if not noun and path[-1:] != ("{}",):
            noun = _noun(own_name(tool))
        ids = tuple(_required_ids(tool, signature, action))
        required = sum(one.required and one.name != "body" for one in signature.arguments)
        endpoint = _Endpoint(tool, path, noun, action, ids, max(required - len(ids), 0))
        self._endpoints[tool] = endpoint
        if path[-1:] == ("{}",):
            self._collections.add(path[:-1])
        for part, following in pairwise(path):
            if following == "{}":
                self._heads.update(_noun(part)[-1:])
        if (
            only_reads(tool)
            and tool.http.path.endswith("/search")
            and not any(map(_noun, path[-1:]))
        ):
            choices = (one for one in signature.fields if one.values)
            self._searches[tool] = {word for one in choices for word in one.words}
        elif only_reads(tool) and noun:
            self._by_path[path].append(endpoint)
            self._by_head[noun[-1]].append(endpoint)

    def needs(self, tool: Tool, allowed: Callable[[Tool], bool]) -> dict[str, str]:
        """Maps each id argument of `tool` to the name of the best `allowed` tool that finds it."""
        if tool not in self._ranked:
            user = self._endpoints[tool]
            self._ranked[tool] = [(one.argument, self._sources(user, one)) for one in user.ids]
        best = ((name, next(filter(allowed, tools), None)) for name, tools in self._ranked[tool])
        return dict([(name, source.name) for name, source in best if source][:_MAX_IDS])

    def _sources(self, user: _Endpoint, wanted: _RequiredId) -> list[Tool]:
        """Returns the tools that can find the id `wanted` for the operation `user`, best first."""
        heads = [*(noun[-1] for noun in wanted.nouns), *(noun[-1] for noun in _synonyms(wanted))]
        candidates = [
            *(self._by_path.get(wanted.collection, ()) if wanted.collection else ()),
            *(endpoint for head in heads for endpoint in self._by_head.get(head, ())),
        ]
        scores = {source.tool: self._score(source, user, wanted) for source in candidates}
        for tool, kinds in self._searches.items():
            if wanted.is_certain and any(noun[-1] in kinds for noun in wanted.nouns):
                scores[tool] = _GENERAL_SEARCH_SCORE
        scores = {
            t: n
            for t, n in scores.items()
            if t is not user.tool and t.http.api == user.tool.http.api
        }
        # A far worse source is dropped: it is no use even to a caller who may not call the best.
        least = max(_LEAST_SCORE, max(scores.values(), default=0) / 2)
        likely = (tool for tool, score in scores.items() if score >= least)
        return sorted(likely, key=scores.__getitem__, reverse=True)

    def _score(self, source: _Endpoint, user: _Endpoint, wanted: _RequiredId) -> float:
        its_ids = {one.nouns[0] for one in source.ids if one.is_certain}
        at_hand = {one.nouns[0] for one in user.ids if one is not wanted}
        is_list = source.action == "list" or source.path in self._collections
        # Like `GET /albums?ids=`, the source needs the id that it would find.
        if source.noun in its_ids:
            return 0
        if wanted.collection and source.path == wanted.collection:
            match = 0.0 if wanted.is_added else 12.0
        elif not is_list or its_ids.intersection(wanted.nouns):
            return 0
        elif source.noun in _synonyms(wanted):
            # An API that has both folders and groups does not mean one by the other.
            is_plain = len(source.path) <= 2 and wanted.nouns[0][-1] not in self._heads
            is_called_id = not _ID_WORDS.isdisjoint(tokenize(wanted.argument))
            match = 5.5 * (is_called_id and its_ids <= at_hand if its_ids else is_plain)
        else:
            nouns = enumerate(wanted.nouns)
            match = max(_noun_match(noun, source, user) - at / 2 for at, noun in nouns)
        # Segments that `user.path` lacks narrow the list, as in `/users/me/starred`.
        narrowing = sum(part != "{}" and part not in user.path for part in source.path[:-1])
        return (
            match
            + (source.action == "list")
            + 0.5 * (source.tool.effect == "read")
            + 0.3 * len(its_ids & at_hand)
            - 1.5 * len(its_ids - at_hand)
            - 0.7 * source.other_required
            - 0.5 * narrowing
            - 2 * source.tool.listing.deprecated
        )


def _synonyms(wanted: _RequiredId) -> list[Noun]:
    *modifiers, head = wanted.nouns[0]
    words = thesaurus().get(head, {}).items()
    synonyms = ((*modifiers, word) for word, confidence in words if confidence > _SURE_SYNONYM)
    return [noun for noun in synonyms if noun not in wanted.nouns]


def _noun_match(noun: Noun, source: _Endpoint, user: _Endpoint) -> float:
    listed = source.noun
    if noun == listed:
        return 7
    if noun[-len(listed) :] == listed:  # A `parent_task` is among the `tasks`.
        return 0 if _VALUE_WORDS.issuperset(listed) else 5 + len(listed) / 2
    if listed[-len(noun) :] == noun:  # A `run` is among the `flow_runs` if flows are the topic.
        is_on_topic = not set(stems(" ".join(user.path))).isdisjoint(listed[: -len(noun)])
        return 6.5 * (len(listed) - len(noun) <= 2 and (is_on_topic or len(noun) > 1))
    return 0


def _required_ids(tool: Tool, signature: Signature, action: Action) -> Iterator[_RequiredId]:
    """Yields the tool's required ids: path variables from last to first, then other arguments."""
    path = tool.http.path
    required = {
        tuple(tokenize(one.name)): one
        for one in reversed(signature.fields)
        if one.is_always_needed
        and not one.values
        and one.kind.startswith(("str", "int", "num", "any"))
    }
    for variable in reversed(list(_VARIABLE.finditer(path))):
        if argument := required.pop(tuple(tokenize(variable[1])), None):
            is_added = action == "create" and not path[variable.end() :].strip("/")
            yield _path_id(argument, path[: variable.start()].rpartition("/")[0], is_added)
    subject = _subjects(_pattern(path) or (own_name(tool),))
    makes_subject = action == "create" and ("{" not in path or path.endswith("s"))
    for argument in reversed(required.values()):
        if found := _field_id(argument, subject, makes_subject):
            yield found
    for argument in signature.fields:
        if (
            argument.is_always_needed
            and argument.name not in _ENVELOPES
            and (found := _reference(argument))
        ):
            yield found


def _field_id(
    argument: Argument, subject: tuple[Noun, ...], makes_subject: bool
) -> _RequiredId | None:
    nouns = _nouns_of(argument, _ID_WORDS)
    is_called_id = not _ID_WORDS.isdisjoint(tokenize(argument.name)[-1:])
    if is_called_id and _ID_WORDS.issuperset(tokenize(argument.name)):
        is_nested = argument.parent and argument.parent.name not in _ENVELOPES
        is_own = makes_subject and not nouns
        nouns = () if is_nested or is_own else nouns or subject
    if not nouns:
        return None
    if is_called_id or _ID_OF.search(argument.description):
        return _RequiredId(argument.name, nouns, is_certain=True)
    is_own = makes_subject and any(own[-1] == nouns[0][-1] for own in subject[:1])
    if is_own or _VALUE_WORDS.issuperset(nouns[0]) or argument.name[-1].isdigit():
        return None
    return _RequiredId(argument.name, nouns, is_certain=False)


def _reference(argument: Argument) -> _RequiredId | None:
    """Returns the id of an object argument that refers to a record, as `item: {id, type}` does."""
    fields = {field.name: field for form in argument.forms for field in form}
    if "id" not in fields or fields["id"].forms:
        return None
    types = map(_noun, fields["type"].values) if "type" in fields else ()
    nouns = _distinct(
        [*types, *_nouns_of(fields["id"], _ID_WORDS), *_nouns_of(argument, _ID_WORDS)]
    )
    return _RequiredId(argument.name, nouns, is_certain=True) if nouns else None


def _path_id(argument: Argument, before: str, is_added: bool) -> _RequiredId:
    collection = _pattern(before)
    while collection[-1:] == ("{}",) and _ID_WORDS.isdisjoint(tokenize(argument.name)):
        collection = collection[:-1]  # `{owner}/{repo}` is one name.
    nouns = _nouns_of(argument, _KEY_WORDS)
    held = _noun(collection[-1]) if collection else ()
    if held and (not nouns or held[-1] == nouns[0][-1]):
        nouns = (held, *nouns)
        # Only a nested collection counts: no other list has a top-level one's records.
        is_added &= "{}" in collection
    nouns = _distinct(nouns) or ((argument.name,),)
    return _RequiredId(argument.name, nouns, True, collection, is_added)


def _nouns_of(argument: Argument, suffixes: frozenset[str]) -> tuple[Noun, ...]:
    """Returns the nouns in an argument's name (`customer_id`) and description ("ID of a user")."""
    words = [word for word in tokenize(argument.name) if word not in suffixes]
    named = tuple(stems(" ".join(words)))
    run_on = _RUN_ON_SUFFIX.search(joined := " ".join(words))  # As in `username`.
    shortened = tuple(stems(joined[: run_on.start()])) if run_on and run_on[0] in suffixes else ()
    match = _ID_OF.search(argument.description)
    described = _noun(match[1] or match[2]) if match else ()
    return _distinct([shortened, named, described, described[:1]])


def _subjects(path: PathPattern) -> tuple[Noun, ...]:
    """Returns the nouns that a path may act on.

    The path may also hold a verb, as `/calls.end`, `/call/end` and `/endCall` do.
    """
    nouns = [*filter(None, map(_noun, path))] or [()]
    last = nouns[-1]
    is_only_verb = len(nouns) > 1 and len(last) == 1 and is_verb(last[0])
    return _distinct([last, last[:-1], last[1:], nouns[-2] if is_only_verb else ()])


def _distinct(nouns: Iterable[Noun]) -> tuple[Noun, ...]:
    return tuple(dict.fromkeys(filter(None, nouns)))


def _pattern(path: str) -> PathPattern:
    parts = (part.removesuffix(".json") for part in path.partition("#")[0].split("/") if part)
    return tuple("{}" if part.startswith("{") else part for part in parts)


def _noun(text: str) -> Noun:
    """Returns the stems of what `text` is about: `listPetsByOwner` gives `pet`."""
    words = takewhile(lambda word: word not in ("by", "for", "of", "in"), tokenize(text))
    return tuple(stems(" ".join(word for word in words if word not in _LISTING_WORDS)))
