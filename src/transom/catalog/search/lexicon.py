"""The words of one API, and the ones among them that a stranger's word may mean."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import takewhile

from transom.catalog.search.thesaurus import thesaurus
from transom.catalog.search.weights import SENSES
from transom.catalog.search.words import root, stem

_SHORTEST_PART = 4
_MAX_LONGER = 5
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


class Lexicon:
    def __init__(self, words: Collection[str], headwords: Collection[str]) -> None:
        """`headwords` are those of names and titles, where abbreviations and run-ons are found."""
        self._words = words
        self._headwords = sorted(headwords)
        self._relatives: dict[str, list[str]] = defaultdict(list)
        self._wholes: dict[str, list[str]] = defaultdict(list)
        for word in words:
            self._relatives[root(word)].append(word)
        for word in self._headwords:
            for part in self._parts(word):
                self._wholes[part].append(word)

    def senses(self, word: str) -> dict[str, float]:
        """The terms of the index that `word` may stand for, and how surely."""
        stemmed = stem(word)
        senses = self.synonyms(stemmed)
        for near in (*self._wholes.get(stemmed, ()), *self._same_start(stemmed)):
            senses[near] = max(senses.get(near, 0), SENSES["part"])
        for relative in (*self._relatives.get(root(stemmed), ()), *self._relatives.get(stemmed, ())):
            senses[relative] = max(senses.get(relative, 0), SENSES["family"])
        if stemmed in self._words:
            senses[stemmed] = 1
        elif stemmed not in thesaurus():
            senses |= dict.fromkeys(self._parts(stemmed), SENSES["part"])
        return senses

    def synonyms(self, phrase: str) -> dict[str, float]:
        listed = thesaurus().get(phrase, {})
        return {term: min(1, weight * SENSES["thesaurus"]) for term, weight in listed.items() if term in self._words}

    def knows(self, stemmed: str) -> bool:
        return stemmed in self._words or stemmed in thesaurus()

    def corrected(self, word: str) -> str:
        """A known word one slip away from an unknown one, or else the word itself."""
        if len(word) < 4 or not word.isascii() or self.knows(stem(word)):
            return word
        return next((near for near in _slips(word) if self._is_headword(stem(near))), word)

    def _is_headword(self, word: str) -> bool:
        at = bisect_left(self._headwords, word)
        return self._headwords[at : at + 1] == [word]

    def _parts(self, word: str) -> tuple[str, ...]:
        """The two words that were run together, as in `lineitem`."""
        for cut in range(3, len(word) - 2):
            parts = stem(word[:cut]), word[cut:]
            if all(part in self._words for part in parts):
                return parts
        return ()

    def _same_start(self, word: str) -> Iterator[str]:
        """Abbreviations of `word`, and words that it abbreviates."""
        if len(word) >= _SHORTEST_PART:
            at = bisect_left(self._headwords, word)
            following = self._headwords[at : at + _MAX_LONGER]
            yield from takewhile(lambda longer: longer.startswith(word), following)
        shorter = (word[:cut] for cut in range(_SHORTEST_PART, len(word) - 1))
        yield from (short for short in shorter if self._is_headword(short))


def _slips(word: str) -> Iterator[str]:
    """Swapped, missing, doubled and wrong letters. The first letter is seldom the slip."""
    cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    yield from (head + tail[1] + tail[0] + tail[2:] for head, tail in cuts if len(tail) > 1)
    yield from (head + letter + tail for head, tail in cuts for letter in _LETTERS)
    if len(word) > 4:
        yield from (head + tail[1:] for head, tail in cuts if tail)
    if len(word) > 5:
        yield from (head + letter + tail[1:] for head, tail in cuts if tail for letter in _LETTERS)
