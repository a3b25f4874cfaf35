"""Prose as terms to index, in any script.

Unlike an operation's name, prose is searched for whole words such as `x509` and `GitHub`, and for
single characters of Chinese.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from transom.language.thesaurus import thesaurus
from transom.language.words import FILLERS, stem, without_accents

# Thai, Lao, Myanmar, Khmer, Japanese and Chinese have no spaces, and Korean joins its particles.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
)
# `\w` leaves out the vowel signs of Hebrew, Arabic and the Indic scripts.
_MARKS = "\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]+|[{_MARKS}])+)")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")

_LONGEST_WORD = 40
_MOST_CHARACTERS = 1000
_MOST_TERMS = 64


def terms_of(text: str) -> list[str]:
    return _terms(_words(text))


def asked_terms(query: str) -> list[str]:
    """Questions are full of fillers that guides lack, so those would count as rare and telling."""
    words = _words(query[:_MOST_CHARACTERS])
    fillers = set() if FILLERS.issuperset(words) else set(map(stem, FILLERS.intersection(words)))
    return [term for term in dict.fromkeys(_terms(words)) if term not in fillers][:_MOST_TERMS]


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", without_accents(text))


def _terms(words: Sequence[str]) -> list[str]:
    """The stems, and each run of them that has a meaning of its own, as `pull request` does."""
    stems, known = list(map(stem, words)), thesaurus()
    runs = (*pairwise(stems), *zip(stems, stems[1:], stems[2:], strict=False))
    return stems + [phrase for phrase in map(" ".join, runs) if phrase in known]


def _words(text: str) -> list[str]:
    """Where a script has no spaces, each character and each pair of them is a word."""
    words: list[str] = []
    for unspaced, word in _WORD.findall(folded(text)):
        if unspaced:
            words += [*unspaced, *map("".join, pairwise(unspaced))]
            continue
        word = word[:_LONGEST_WORD]
        words.append(word.casefold())
        if not word.islower() and len(parts := _HUMP.split(word)) > 1:
            words += map(str.casefold, parts)
    return words
