"""BM25 with query expansion: a query word counts once, as the best of its expansions.

SQLite's FTS5 is not used: it cannot weigh synonyms, and gives nothing for a word that half of the
documents have, such as the product's main noun.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

Expansions: TypeAlias = dict[str, float]
"""The index terms that a query word may mean, each with a confidence of up to 1."""


@dataclass(slots=True)
class QueryTerm:
    """One word of a query: the index terms that it may mean, and how much it counts."""

    expansions: Expansions
    weight: float = 1

    @property
    def likeliest(self) -> str:
        return max(self.expansions, key=self.expansions.__getitem__)


class Bm25Index:
    """An inverted index. Documents are numbered as they are added, all before any search."""

    def __init__(self, k1: float) -> None:
        self._k1 = k1
        self._count = 0
        self._postings: dict[str, tuple[array[int], array[float]]] = {}
        self._document_frequency: dict[str, float] = defaultdict(float)
        self._idf: dict[str, float] = {}

    @property
    def terms(self) -> Collection[str]:
        return self._postings.keys()

    def add(self, frequencies: Mapping[str, float]) -> None:
        """Adds a document. As in BM25F, `frequencies` are already weighted by field and length."""
        for term, frequency in frequencies.items():
            if term not in self._postings:
                self._postings[term] = array("I"), array("f")
            documents, strengths = self._postings[term]
            documents.append(self._count)
            strengths.append(strength := frequency / (frequency + self._k1))
            self._document_frequency[term] += strength
        self._count += 1

    def idf(self, term: str) -> float:
        """Returns the IDF of `term`. A passing mention counts as only a fraction of a document."""
        if term not in self._idf:
            self._idf[term] = (
                math.log(1 + self._count / (1 + self._document_frequency[term])) ** 0.7
            )
        return self._idf[term]

    def scores(self, query: Iterable[QueryTerm]) -> dict[int, float]:
        """Returns each matching document's score, as a fraction of the best score possible."""
        totals: dict[int, float] = defaultdict(float)
        possible = 0.0
        for term in query:
            # A rare synonym of a common word must not outweigh the word.
            ceiling = self.idf(term.likeliest)
            best: dict[int, float] = {}
            for expansion, confidence in term.expansions.items():
                worth = term.weight * confidence * min(self.idf(expansion), ceiling)
                # A query may have been expanded against another index, with more terms.
                postings = self._postings.get(expansion, ((), ()))
                for number, strength in zip(*postings, strict=True):
                    if worth * strength > best.get(number, 0):
                        best[number] = worth * strength
            possible += max(best.values(), default=0)
            for number, score in best.items():
                totals[number] += score
        return {number: total / possible for number, total in totals.items()}
