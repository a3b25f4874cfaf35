"""BM25F, where a word that was asked for counts once, in the best of its senses.

SQLite's FTS5 is not used: it cannot weigh synonyms, and gives nothing for a word that half of the
texts have, such as the product's main noun.
"""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Senses = Mapping[str, float]
"""Terms, each with how surely it is meant, up to 1."""

# BM25's k1 and b.
_SATURATION = 2
_LENGTH_EFFECT = 0.75
_NOWHERE = (), ()


class Text(NamedTuple):
    body: Sequence[str]
    title: Sequence[str]
    headings: Sequence[str]


class Ranking:
    def __init__(self, texts: Sequence[Text], *, title: float, headings: float) -> None:
        """`title` and `headings` say how many uses in the body a term there is worth."""
        self._count = len(texts)
        self._postings: dict[str, tuple[array[int], array[float]]] = {}
        all_terms = sum(len(text.body) for text in texts) or 1
        for number, text in enumerate(texts):
            length = 1 + _LENGTH_EFFECT * (len(text.body) * len(texts) / all_terms - 1)
            uses = {term: count / length for term, count in Counter(text.body).items()}
            for terms, worth in ((text.title, title), (text.headings, headings)):
                uses |= {term: uses.get(term, 0) + worth for term in terms}
            for term, count in uses.items():
                if term not in self._postings:
                    self._postings[term] = array("I"), array("f")
                numbers, strengths = self._postings[term]
                numbers.append(number)
                strengths.append(count / (count + _SATURATION))

    @property
    def terms(self) -> Iterable[str]:
        return self._postings.keys()

    def scores(self, asked: Iterable[Senses]) -> dict[int, float]:
        """By the number of each text that matches."""
        totals: dict[int, float] = defaultdict(float)
        for senses in asked:
            # A rare synonym of a common word must not outweigh the word.
            ceiling = self._rarity(max(senses, key=senses.__getitem__))
            best: dict[int, float] = {}
            for term, sureness in senses.items():
                worth = sureness * min(self._rarity(term), ceiling)
                for number, strength in zip(*self._postings.get(term, _NOWHERE), strict=True):
                    best[number] = max(worth * strength, best.get(number, 0))
            for number, score in best.items():
                totals[number] += score
        return totals

    def _rarity(self, term: str) -> float:
        return math.log((self._count + 1) / (len(self._postings.get(term, _NOWHERE)[0]) + 0.5))
