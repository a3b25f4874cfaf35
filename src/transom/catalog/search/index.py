"""Scores operations against a request, by words alone."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from heapq import nlargest

from transom.catalog.search.entries import Entry
from transom.catalog.search.intent import agreement
from transom.catalog.search.lexicon import Lexicon
from transom.catalog.search.request import Request, read_request
from transom.catalog.search.weights import SENSES, SIGNALS

_SHORTLIST = 120


class WordIndex:
    """Operations are numbered in the order that they are added. All come before any search."""

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._postings: dict[str, dict[int, float]] = defaultdict(dict)

    def add(self, entry: Entry, terms: dict[str, float]) -> None:
        for term, weight in terms.items():
            self._postings[term][len(self._entries)] = weight
        self._entries.append(entry)

    @cached_property
    def lexicon(self) -> Lexicon:
        headwords = {word for entry in self._entries for word in (*entry.name, *entry.title)}
        return Lexicon(self._rarity, headwords)

    @cached_property
    def _rarity(self) -> dict[str, float]:
        """Inverse document frequency, where a passing mention counts as part of a document."""
        count = len(self._entries)
        return {
            term: math.log(1 + count / (1 + sum(weights.values()))) ** SENSES["rarity"]
            for term, weights in self._postings.items()
        }

    def scores(self, query: str, wanted: Callable[[int], bool], limit: int, likeness) -> dict[int, float]:
        return {
            number: sum(SIGNALS[name] * value for name, value in signals.items())
            for number, signals in self.signals(query, wanted, limit, likeness).items()
        }

    def signals(self, query, wanted, limit, likeness):
        request = read_request(query, self.lexicon)
        matched = self._matches(request)
        best = nlargest(max(limit, _SHORTLIST), filter(wanted, matched), key=matched.__getitem__)
        best += nlargest(max(limit, 40), filter(wanted, range(len(likeness))), key=likeness.__getitem__)
        asked: dict[str, float] = {}
        for term in request.terms:
            for sense, weight in term.senses.items():
                for word in sense.split():
                    asked[word] = max(weight, asked.get(word, 0))
        return {n: self._signals(self._entries[n], matched.get(n, 0), request, asked) for n in best}

    def _matches(self, request: Request) -> dict[int, float]:
        """The share of the request that each operation has. A word counts once, in its best sense."""
        totals: dict[int, float] = defaultdict(float)
        possible = 0.0
        for term in request.terms:
            surest = max(term.senses, key=term.senses.__getitem__)
            # A rare synonym of a common word must not outweigh the word.
            ceiling = self._rarity[surest]
            best: dict[int, float] = {}
            for sense, sureness in term.senses.items():
                worth = term.weight * sureness * min(self._rarity[sense], ceiling)
                for number, weight in self._postings[sense].items():
                    if worth * weight > best.get(number, 0):
                        best[number] = worth * weight
            possible += max(best.values())
            for number, score in best.items():
                totals[number] += score
        return {number: total / possible for number, total in totals.items()}

    def _signals(self, entry: Entry, matched: float, request: Request, asked: dict[str, float]):
        is_read = entry.action in ("get", "list")
        return {
            "words": matched,
            "name": self._share(entry.name, asked),
            "title": self._share(entry.title or entry.name, asked),
            "resource": self._share(entry.resource, asked),
            "intent": agreement(request.intent).get(entry.action, 0),
            "number": is_read * (1 if (entry.action == "list") == request.wants_many else -1),
            "pairs": min(len(entry.pairs & request.pairs), 2),
            "inputs": math.log1p(entry.inputs),
            "depth": entry.path_variables,
            "deprecated": entry.deprecated,
            "length": len(entry.name),
            "all": sum(self._rarity[w] * (1 - asked.get(w, 0)) for w in entry.name),
        }

    def _share(self, words: tuple[str, ...], asked: dict[str, float]) -> float:
        """How much of `words` the request accounts for."""
        whole = covered = 0.0
        for word in words:
            whole += self._rarity[word]
            covered += self._rarity[word] * asked.get(word, 0)
        return covered and covered / whole
