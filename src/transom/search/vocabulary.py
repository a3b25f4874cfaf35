"""Query expansion: synonyms from the two lists beside this file, word families and typos."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from importlib.resources import files

from transom.search.bm25 import Expansions
from transom.search.text import root, stem, stems, tokenize

PLAIN_VERBS = frozenset(
    stems("get show fetch retrieve return info list create add new make")
    + stems("update edit set put patch delete remove")
)
"""Verbs that say no more than an operation's HTTP method does."""

_SAME = 0.88
_RELATED = 0.66

_SAME_FAMILY = 0.65
_GUESSED = 0.6
_SHORTEST_ABBREVIATION = 4
_MAX_EXPANSIONS = 5
_LONGEST_CORRECTED = 20
_PREFIX = re.compile(r"^(?:re|un|de|sub|pre|auto)(?=.{3})")


@cache
def thesaurus() -> dict[str, Expansions]:
    """Maps each stem or phrase of stems to its synonyms, each with a confidence."""
    expansions: dict[str, Expansions] = defaultdict(dict)
    for name in ("verbs.txt", "nouns.txt"):
        for line in _lines(name):
            _add(expansions, line)
    return dict(expansions)


def in_family(stemmed: str) -> str:
    """Returns a word of the thesaurus that has the same root, or ""."""
    return _by_root().get(root(stemmed), "")


@cache
def _by_root() -> dict[str, str]:
    return {root(word): word for word in thesaurus()}


def is_verb(stemmed: str) -> bool:
    return stemmed in _verbs()


@cache
def _verbs() -> frozenset[str]:
    listed = ",".join(line.partition(">")[0] for line in _lines("verbs.txt"))
    return frozenset(phrase.partition(" ")[0] for phrase in _phrases(listed))


def _lines(name: str) -> list[str]:
    lines = files(__package__).joinpath(name).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def _add(expansions: dict[str, Expansions], line: str) -> None:
    left, arrow, right = line.partition(">")
    sources = _phrases(left)
    targets = dict.fromkeys(_phrases(right), _RELATED) if arrow else dict.fromkeys(sources, _SAME)
    for target in targets:
        expansions.setdefault(target, {})
    for source in sources:
        known = expansions[source]
        for target, weight in targets.items():
            if target != source and weight > known.get(target, 0):
                known[target] = weight


def _phrases(listed: str) -> list[str]:
    return [" ".join(map(stem, tokenize(phrase))) for phrase in listed.split(",")]


def merge_expansions(expansions: Iterable[tuple[str, float]]) -> Expansions:
    """Each term once, at its highest confidence."""
    merged: Expansions = {}
    for expansion, confidence in expansions:
        merged[expansion] = max(confidence, merged.get(expansion, 0))
    return merged


class Vocabulary:
    """The terms of one index, and which of them a query word may mean."""

    def __init__(self, words: Collection[str], headwords: Collection[str]) -> None:
        """`headwords` are the stems of names and titles, which abbreviate and compound words."""
        self._words = words
        self._headwords = {*headwords, *PLAIN_VERBS}
        self._in_order = sorted(self._headwords)
        self._families: dict[str, list[str]] = defaultdict(list)
        self._compounds: dict[str, list[str]] = defaultdict(list)
        for word in words:
            self._families[root(word)].append(word)
        for word in self._in_order:
            for part in self._parts(word):
                self._compounds[part].append(word)

    def knows(self, stemmed: str) -> bool:
        return stemmed in self._words or stemmed in thesaurus()

    def expand(self, word: str) -> Expansions:
        word = stem(word)
        family = [*self._families.get(root(word), ()), *self._families.get(word, ())]
        guesses = [*self._compounds.get(word, ()), *self._same_start(word)]
        if word not in self._words:
            guesses += [*self._parts(word), _PREFIX.sub("", word)]
        if not (self.knows(word) or family):
            guesses += self.synonyms(in_family(word))
        expansions = [
            (word, 1.0),
            *self.synonyms(word).items(),
            *((relative, _SAME_FAMILY) for relative in family),
            *((guess, _GUESSED) for guess in guesses),
        ]
        return merge_expansions(
            expansion for expansion in expansions if expansion[0] in self._words
        )

    def synonyms(self, phrase: str) -> Expansions:
        listed = thesaurus().get(phrase, {})
        return {term: confidence for term, confidence in listed.items() if term in self._words}

    def corrected(self, word: str) -> str:
        """Corrects an unknown word to a word of a name or title one typo away, if there is any."""
        if not 4 <= len(word) <= _LONGEST_CORRECTED or self.knows(stem(word)):
            return word
        return next((near for near in self._typos(word) if stem(near) in self._headwords), word)

    def _typos(self, word: str) -> Iterator[str]:
        """Yields `word` with a letter swapped, added, dropped or replaced, but never the first.

        The first letter is seldom the typo.
        """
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
        """Splits a compound such as `lineitem` into two known terms, or returns ()."""
        for cut in range(3, len(word) - 2):
            if word[cut:] in self._words and stem(word[:cut]) in self._words:
                return stem(word[:cut]), word[cut:]
        return ()

    def _same_start(self, word: str) -> Iterator[str]:
        """Yields the words of names and titles that start with `word`, or that it starts with.

        So `repo` and `repository` find each other.
        """
        if len(word) >= _SHORTEST_ABBREVIATION:
            at = bisect_left(self._in_order, word)
            following = self._in_order[at : at + _MAX_EXPANSIONS]
            yield from (longer for longer in following if longer.startswith(word))
        starts = (word[:cut] for cut in range(_SHORTEST_ABBREVIATION, len(word) - 1))
        yield from (start for start in starts if start in self._headwords)
