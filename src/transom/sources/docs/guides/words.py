"""Text as words to index, in any script."""

import re
import unicodedata
from itertools import pairwise

# Thai, Lao, Myanmar, Khmer, Japanese and Chinese have no spaces, and Korean joins its particles.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
)
# `\w` leaves out the vowel signs of Hebrew, Arabic and the Indic scripts.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]+|[{_MARKS}])+)")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")

_MOST_CHARACTERS = 1000
_MOST_WORDS = 64
# Questions are full of these, and guides are not, so they would count as rare and telling.
_ASKING = frozenset(
    re.findall(
        r"\w+",
        """a about am an and any are as at be been being but by can could did do does for from had
        has have how i if in into is it its me much my need of on or our please s should so t that
        the their them there these they this to us want was way we were what when where which who
        why will with would you your""",
    )
)


def words_of(text: str) -> list[str]:
    """Where a script has no spaces, each character and each pair of them is a word."""
    text = unicodedata.normalize("NFKC", text)
    words: list[str] = []
    for unspaced, word in _WORD.findall(text):
        if unspaced:
            words += [*unspaced, *map("".join, pairwise(unspaced))]
            continue
        words.append(word.casefold())
        if not word.islower() and len(parts := _HUMP.split(word)) > 1:
            words += map(str.casefold, parts)
    return words


def asked_words(query: str) -> list[str]:
    words = list(dict.fromkeys(words_of(query[:_MOST_CHARACTERS])))
    return ([word for word in words if word not in _ASKING] or words)[:_MOST_WORDS]
