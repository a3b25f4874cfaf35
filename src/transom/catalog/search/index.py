"""Scores operations by the words that they share with a request."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from transom.model import Tool

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


class WordIndex:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._count = len(tools)
        self._postings: dict[str, set[int]] = defaultdict(set)
        for number, tool in enumerate(tools):
            for word in _WORD.findall(f"{tool.name} {tool.summary}"):
                self._postings[word.lower()].add(number)

    def scores(self, query: str) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for word in _WORD.findall(query):
            found = self._postings.get(word.lower(), ())
            for number in found:
                scores[number] += math.log(1 + self._count / len(found))
        return scores
