"""Ranks operations against a query. The weights were fitted on bench/queries/tuning.tsv."""

import asyncio
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from itertools import islice, pairwise

from transom.config import ToolsSettings
from transom.model import Tool
from transom.schema import Shape, ShapeResolver
from transom.search.bm25 import Bm25Index
from transom.search.id_sources import IdSources
from transom.search.query import Action, Query, action_of, agreement, own_name, parse_query
from transom.search.semantic import SemanticIndex
from transom.search.signatures import Signature
from transom.search.text import stems, tokenize
from transom.search.vocabulary import PLAIN_VERBS, Vocabulary, thesaurus

LONGEST_QUERY = 500

_HEAD_START_SECONDS = 0.25
"""The delay before indexing, in which the server starts to listen and greets a waiting client."""

_SHORTLIST_BY_WORDS = 120
_SHORTLIST_BY_MEANING = 40
_SIMILARITY_WEIGHT = 1.8

# The strength of a match for a term that is in only this field.
_WEIGHTS = {
    "name": 0.75,
    "title": 0.55,
    "description": 0.55,
    "path": 0.5,
    "inputs": 0.4,
    "choices": 0.35,
    "states": 0.35,
    "notes": 0.32,
    "group": 0.3,
    "nested": 0.25,
    "answer": 0.15,
}
_LONGEST_TITLE = 160
_LONGEST_DESCRIPTION = 600
_LONGEST_NOTE = 160
_MAX_FIELDS = 80
_MAX_CHOICES = 12
_PASSAGE_DESCRIPTION = 300
_PASSAGE_INPUTS = 20
_VARIABLE = re.compile(r"\{[^}]*\}")
_STATE = re.compile("stat(?:e|us)", re.IGNORECASE)
_LINK = re.compile(r"https?://\S+")
_SENTENCE_END = re.compile(r"\.\s|\n")


@dataclass(frozen=True, slots=True)
class OperationFeatures:
    """What the ranker knows of an operation beside its terms."""

    action: Action
    name: tuple[str, ...]
    """The stems of the name, without the verbs that `action` stands for. `title` is alike."""
    title: tuple[str, ...]
    pairs: frozenset[tuple[str, str]]
    """The pairs of adjacent stems in the name or the title."""
    states: frozenset[str]
    """The stems of the states that the operation can set, such as `cancelled`."""
    path_variables: int
    inputs: int
    deprecated: bool


class OperationSearch:
    """Finds operations. It indexes one per turn of the event loop, so that it blocks no request."""

    def __init__(self, tools: Sequence[Tool], settings: ToolsSettings) -> None:
        self._tools = tools
        self._by_name = {
            name.casefold(): number
            for number, tool in enumerate(tools)
            for name in (tool.http.route, tool.name)
        }
        self._signatures: dict[Tool, Signature] = {}
        self._ranker = _Ranker()
        self._id_sources = IdSources()
        self._passages: list[str] = []
        self._semantic = SemanticIndex(settings) if settings.semantic else None

    def start(self) -> None:
        asyncio.get_running_loop().call_later(_HEAD_START_SECONDS, self._keep_indexing)

    async def indexed(self) -> None:
        while self._index_next():  # noqa: ASYNC110
            await asyncio.sleep(0)

    async def find(self, query: str, wanted: Callable[[Tool], bool], limit: int) -> list[Tool]:
        await self.indexed()
        query = query[:LONGEST_QUERY]

        def is_wanted(number: int) -> bool:
            return wanted(self._tools[number])

        similarities = await self._semantic.similarities(query) if self._semantic else ()
        scores = self._ranker.scores(query, is_wanted, limit, similarities)
        if (named := self._by_name.get(query.casefold())) is not None and is_wanted(named):
            scores[named] = float("inf")
        return [self._tools[number] for number in nlargest(limit, scores, key=scores.__getitem__)]

    def arguments(self, tool: Tool, room: int, asked: Sequence[str]) -> dict[str, str]:
        """Returns the types of the tool's main arguments by name, in about `room` characters.

        `asked` are the query's stems. Await `indexed` before this or `needs`.
        """
        return self._signatures[tool].brief(room, asked, {*stems(tool.name), *PLAIN_VERBS})

    def needs(self, tool: Tool, allowed: Callable[[Tool], bool]) -> dict[str, str]:
        return self._id_sources.needs(tool, allowed)

    def _keep_indexing(self) -> None:
        if self._index_next():
            asyncio.get_running_loop().call_soon(self._keep_indexing)

    def _index_next(self) -> bool:
        """Indexes one more operation. Returns False if none was left."""
        if len(self._signatures) == len(self._tools):
            return False
        tool = self._tools[len(self._signatures)]
        shapes = ShapeResolver(tool.schema())
        inputs, signature = _first_inputs(shapes), Signature(shapes)
        features, terms = _analyze(tool, inputs, signature)
        self._ranker.add(features, terms)
        self._id_sources.add(tool, signature, features.action)
        self._signatures[tool] = signature
        if self._semantic:
            self._passages.append(_passage(tool, [name for name, _ in inputs]))
            if len(self._signatures) == len(self._tools):
                self._semantic.start(self._passages)
        return True


class _Ranker:
    """BM25 for a shortlist, then a linear model. Operations are numbered as they are added."""

    def __init__(self) -> None:
        self._features: list[OperationFeatures] = []
        self._index = Bm25Index(k1=1)

    def add(self, features: OperationFeatures, terms: dict[str, float]) -> None:
        self._index.add(terms)
        self._features.append(features)

    def scores(
        self, text: str, wanted: Callable[[int], bool], limit: int, similarities: Sequence[float]
    ) -> dict[int, float]:
        """Scores a shortlist of the wanted operations, by number. `similarities` may be empty."""
        query = parse_query(text, self._vocabulary)
        matched = self._index.scores(query.terms)
        by_words = sorted(matched, key=matched.__getitem__, reverse=True)
        by_meaning = sorted(range(len(similarities)), key=similarities.__getitem__, reverse=True)
        shortlist = {
            *islice(filter(wanted, by_words), max(limit, _SHORTLIST_BY_WORDS)),
            *islice(filter(wanted, by_meaning), max(limit, _SHORTLIST_BY_MEANING)),
        }
        names_state = any(query.verb in self._features[number].states for number in shortlist)
        return {
            number: matched.get(number, 0)
            + self._fit(self._features[number], query, names_state)
            + (_SIMILARITY_WEIGHT * similarities[number] if similarities else 0)
            for number in sorted(shortlist)
        }

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        headwords = {
            word for features in self._features for word in (*features.name, *features.title)
        }
        return Vocabulary(self._index.terms, headwords)

    def _fit(self, features: OperationFeatures, query: Query, names_state: bool) -> float:
        """Scores how well an operation's action, name and shape fit the query.

        This tells apart operations that have the same words. `names_state` means that a shortlisted
        operation can set a state named by the query's verb: `cancelled` for "cancel".
        """
        is_read = features.action in ("get", "list")
        number_agrees = (features.action == "list") == query.wants_many
        sets_state = query.verb in features.states
        # Where "cancelled" is a state, to cancel is not to delete.
        is_too_much = names_state and features.action == "delete"
        is_too_much &= query.verb not in (*features.name, *features.title)
        return (
            0.75 * (1 if sets_state else agreement(query.intent, features.action))
            + 0.3 * (sets_state - is_too_much)
            + 0.35 * self._share_asked(features.name, query)
            + 0.25 * self._share_asked(features.title or features.name, query)
            + 0.1 * min(len(features.pairs & query.pairs), 2)
            + 0.045 * is_read * (1 if number_agrees else -1)
            # An API's main operations have many options and short paths.
            + 0.045 * math.log1p(features.inputs)
            - 0.045 * features.path_variables
            - 0.12 * features.deprecated
        )

    def _share_asked(self, words: tuple[str, ...], query: Query) -> float:
        """Returns the fraction of `words`, weighted by IDF, that the query has."""
        whole = asked = 0.0
        for word in words:
            whole += (idf := self._index.idf(word))
            asked += idf * query.words.get(word, 0)
        return asked and asked / whole


def _title(tool: Tool) -> str:
    text = tool.listing.summary or tool.listing.title or tool.description
    return "" if text == tool.http.route else _SENTENCE_END.split(text[:_LONGEST_TITLE])[0]


def _description(tool: Tool) -> str:
    """Returns the tool's description, or "" if it is only the route that stands in for none."""
    return "" if tool.description == tool.http.route else tool.description


def _first_inputs(shapes: ShapeResolver) -> list[tuple[str, Shape]]:
    """The arguments, with the fields of the body in place of the body."""
    return list(islice(_inputs(shapes), _MAX_FIELDS))


def _analyze(
    tool: Tool, inputs: list[tuple[str, Shape]], signature: Signature
) -> tuple[OperationFeatures, dict[str, float]]:
    """Returns an operation's features, and the weighted frequency of each of its terms."""
    method, path = tool.http.method, tool.http.path
    name = stems(own_name(tool))
    name = name[1:] if name[:1] == [method.lower()] else name
    title = stems(_title(tool))
    described = stems(_LINK.sub("", _description(tool)[:_LONGEST_DESCRIPTION]))
    choices = (value for _, shape in inputs for value in (shape.values or ())[:_MAX_CHOICES])
    deep = (one for one in signature.fields if one.parent and one.parent.parent)
    nested = {word for one in deep for word in one.words}
    fields = {
        "name": name,
        "title": title,
        "path": stems(f"{_VARIABLE.sub('', path)} {tool.http.operation_id or ''}"),
        "group": stems(" ".join(tool.listing.tags or [tool.listing.group])),
        "description": described,
        "inputs": stems(" ".join(name for name, _ in inputs)),
        "choices": stems(" ".join(value for value in choices if isinstance(value, str))),
        "notes": stems(" ".join(shape.description[:_LONGEST_NOTE] for _, shape in inputs)),
        "states": _states(signature, 2),
        "nested": sorted(nested),
        "answer": stems(" ".join(tool.output.fields()[:_MAX_FIELDS])),
    }
    action = action_of(tool)
    features = OperationFeatures(
        action=action,
        name=_subject(name),
        title=_subject(title),
        pairs=frozenset((*pairwise(name), *pairwise(title))),
        states=frozenset(_states(signature, 1) if action in ("update", "act") else ()),
        path_variables=path.count("{"),
        inputs=len(inputs),
        deprecated=tool.listing.deprecated or "deprecat" in name,
    )
    return features, _frequencies(fields)


def _inputs(shapes: ShapeResolver) -> Iterator[tuple[str, Shape]]:
    for name, schemas in shapes.root.properties.items():
        shape = shapes.of(schemas)
        if name != "body":
            yield name, shape
            continue
        body = shapes.of(shape.items) if shape.items else shape
        forms = (body, *body.branches)
        fields = {name: inner for form in forms for name, inner in form.properties.items()}
        yield from ((name, shapes.of(inner)) for name, inner in fields.items())


def _states(signature: Signature, levels: int) -> list[str]:
    """Returns the stems of the enum values of each field with `state` or `status` in its name.

    Fields nested up to `levels` deep in such a field count too: with 1, `status.code` does.
    """
    choices = (one for one in signature.fields if one.values)
    states = (one for one in choices if any(_STATE.search(f.name) for f in one.path[-1 - levels :]))
    return stems(" ".join(value for one in states for value in one.values))


def _subject(words: Sequence[str]) -> tuple[str, ...]:
    # Only a first `read` is a plain verb. A later one is a state, as in "mark as read".
    words = words[1:] if words[:1] == ["read"] else words
    return tuple(dict.fromkeys(word for word in words if len(word) > 1 and word not in PLAIN_VERBS))


def _frequencies(fields: dict[str, list[str]]) -> dict[str, float]:
    """Returns each term's weighted frequency. It counts once in a field, and less in a long one."""
    known = thesaurus()
    frequencies: dict[str, float] = defaultdict(float)
    for field, words in fields.items():
        phrases = (pair for pair in map(" ".join, pairwise(words)) if pair in known)
        terms = dict.fromkeys((*words, *phrases))
        weight = _WEIGHTS[field] * min(1, (12 / max(len(terms), 1)) ** 0.3)
        for term in terms:
            frequencies[term] += weight / (1 - weight)
    return frequencies


def _passage(tool: Tool, inputs: Sequence[str]) -> str:
    """Returns the text to embed for a tool: its name, description and argument names."""
    name = " ".join(dict.fromkeys(tokenize(tool.name)))
    fields = ", ".join(" ".join(tokenize(field)) for field in inputs[:_PASSAGE_INPUTS])
    return f"{name}. {_description(tool)[:_PASSAGE_DESCRIPTION]} {fields}"
