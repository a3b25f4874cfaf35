"""The words of one API, and the ones among them that a stranger's word may mean."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import TypeAlias

from transom.catalog.search.intent import PLAIN_VERBS
from transom.language.thesaurus import in_family, thesaurus
from transom.language.words import root, stem

Senses: TypeAlias = dict[str, float]
"""Terms of the index, each with how surely it is meant, up to 1."""

_SAME_FAMILY = 0.65
_GUESSED = 0.6
_SHORTEST_ABBREVIATION = 4
_MAX_EXPANSIONS = 5
_LONGEST_CORRECTED = 20
_PREFIX = re.compile(r"^(?:re|un|de|sub|pre|auto)(?=.{3})")


def surest(senses: Iterable[tuple[str, float]]) -> Senses:
    merged: Senses = {}
    for sense, sureness in senses:
        merged[sense] = max(sureness, merged.get(sense, 0))
    return merged


class Lexicon:
    def __init__(self, words: Collection[str], headwords: Collection[str]) -> None:
        """`headwords` are those of names and titles, where abbreviations and run-ons are found."""
        self._words = words
        self._headwords = {*headwords, *PLAIN_VERBS}
        self._in_order = sorted(self._headwords)
        self._families: dict[str, list[str]] = defaultdict(list)
        self._run_ons: dict[str, list[str]] = defaultdict(list)
        for word in words:
            self._families[root(word)].append(word)
        for word in self._in_order:
            for part in self._parts(word):
                self._run_ons[part].append(word)

    def knows(self, stemmed: str) -> bool:
        return stemmed in self._words or stemmed in thesaurus()

    def senses(self, word: str) -> Senses:
        word = stem(word)
        family = [*self._families.get(root(word), ()), *self._families.get(word, ())]
        guesses = [*self._run_ons.get(word, ()), *self._same_start(word)]
        if word not in self._words:
            guesses += [*self._parts(word), _PREFIX.sub("", word)]
        if not (self.knows(word) or family):
            guesses += self.synonyms(in_family(word))
        senses = [
            (word, 1.0),
            *self.synonyms(word).items(),
            *((relative, _SAME_FAMILY) for relative in family),
            *((guess, _GUESSED) for guess in guesses),
        ]
        return surest(sense for sense in senses if sense[0] in self._words)

    def synonyms(self, phrase: str) -> Senses:
        listed = thesaurus().get(phrase, {})
        return {term: sureness for term, sureness in listed.items() if term in self._words}

    def corrected(self, word: str) -> str:
        """A word of a name or title one slip away from an unknown word, or else the word itself."""
        if not 4 <= len(word) <= _LONGEST_CORRECTED or self.knows(stem(word)):
            return word
        return next((near for near in self._slips(word) if stem(near) in self._headwords), word)

    def _slips(self, word: str) -> Iterator[str]:
        """Swapped, missing, extra and wrong letters. The first letter is seldom the slip."""
        cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
        yield from (head + tail[1] + tail[0] + tail[2:] for head, tail in cuts if len(tail) > 1)
        onward = [
            (head, letter, tail) for head, tail in cuts for letter in self._letters_after(head)
        ]
        yield from (head + letter + tail for head, letter, tail in onward)
        if len(word) > 4:
            yield from (head + tail[1:] for head, tail in cuts if tail)
        if len(word) > 5:
            yield from (head + letter + tail[1:] for head, letter, tail in onward if tail)

    def _letters_after(self, start: str) -> Iterator[str]:
        at = bisect_left(self._in_order, start + "\0")
        while at < len(self._in_order) and self._in_order[at].startswith(start):
            letter = self._in_order[at][len(start)]
            yield letter
            at = bisect_left(self._in_order, start + chr(ord(letter) + 1), at)

    def _parts(self, word: str) -> tuple[str, ...]:
        """The two words that were run together, as in `lineitem`."""
        for cut in range(3, len(word) - 2):
            if word[cut:] in self._words and stem(word[:cut]) in self._words:
                return stem(word[:cut]), word[cut:]
        return ()

    def _same_start(self, word: str) -> Iterator[str]:
        """The words that `word` abbreviates, and its own abbreviations."""
        if len(word) >= _SHORTEST_ABBREVIATION:
            at = bisect_left(self._in_order, word)
            following = self._in_order[at : at + _MAX_EXPANSIONS]
            yield from (longer for longer in following if longer.startswith(word))
        starts = (word[:cut] for cut in range(_SHORTEST_ABBREVIATION, len(word) - 1))
        yield from (start for start in starts if start in self._headwords)
