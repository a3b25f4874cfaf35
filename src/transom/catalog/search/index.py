"""Scores operations against a request. The weights were fitted on bench/queries/tuning.tsv."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice

from transom.catalog.search.entries import Entry
from transom.catalog.search.intent import agreement
from transom.catalog.search.lexicon import Lexicon
from transom.catalog.search.request import Request, read_request

_SHORTLIST_BY_WORDS = 120
_SHORTLIST_BY_MEANING = 40
_LIKENESS = 1.8


class WordIndex:
    """Operations are numbered in the order that they are added. All come before any search."""

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._postings: dict[str, dict[int, float]] = defaultdict(dict)

    def add(self, entry: Entry, terms: dict[str, float]) -> None:
        for term, weight in terms.items():
            self._postings[term][len(self._entries)] = weight
        self._entries.append(entry)

    def scores(
        self, query: str, wanted: Callable[[int], bool], limit: int, likeness: Sequence[float]
    ) -> dict[int, float]:
        """For the likeliest `limit` or more. `likeness` is a model's view of each, or empty."""
        request = read_request(query, self._lexicon)
        matched = self._matches(request)
        by_words = sorted(matched, key=matched.__getitem__, reverse=True)
        by_meaning = sorted(range(len(likeness)), key=likeness.__getitem__, reverse=True)
        shortlist = {
            *islice(filter(wanted, by_words), max(limit, _SHORTLIST_BY_WORDS)),
            *islice(filter(wanted, by_meaning), max(limit, _SHORTLIST_BY_MEANING)),
        }
        return {
            number: matched.get(number, 0)
            + self._fit(self._entries[number], request)
            + (_LIKENESS * likeness[number] if likeness else 0)
            for number in sorted(shortlist)
        }

    @cached_property
    def _lexicon(self) -> Lexicon:
        headwords = {word for entry in self._entries for word in (*entry.name, *entry.title)}
        return Lexicon(self._rarity, headwords)

    @cached_property
    def _rarity(self) -> dict[str, float]:
        """Inverse document frequency, where a passing mention counts as part of a document."""
        count = len(self._entries)
        return {
            term: math.log(1 + count / (1 + sum(weights.values()))) ** 0.7
            for term, weights in self._postings.items()
        }

    def _matches(self, request: Request) -> dict[int, float]:
        """The share of the request that each operation has. A word counts in its best sense."""
        totals: dict[int, float] = defaultdict(float)
        possible = 0.0
        for term in request.terms:
            # A rare synonym of a common word must not outweigh the word.
            ceiling = self._rarity[max(term.senses, key=term.senses.__getitem__)]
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

    def _fit(self, entry: Entry, request: Request) -> float:
        """What tells apart operations that have the same words."""
        is_read = entry.action in ("get", "list")
        number_agrees = (entry.action == "list") == request.wants_many
        return (
            0.75 * agreement(request.intent, entry.action)
            + 0.35 * self._share_asked(entry.name, request)
            + 0.25 * self._share_asked(entry.title or entry.name, request)
            + 0.1 * min(len(entry.pairs & request.pairs), 2)
            + 0.045 * is_read * (1 if number_agrees else -1)
            # An API's main operations have many options and short paths.
            + 0.045 * math.log1p(entry.inputs)
            - 0.045 * entry.path_variables
            - 0.12 * entry.deprecated
        )

    def _share_asked(self, words: tuple[str, ...], request: Request) -> float:
        """How much of `words` the request accounts for."""
        whole = asked = 0.0
        for word in words:
            whole += self._rarity[word]
            asked += self._rarity[word] * request.words.get(word, 0)
        return asked and asked / whole
