"""Finds the sections of the guides that answer a question, with SQLite's FTS5."""

import re
import sqlite3
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import get_close_matches

from transom.model import JsonObject
from transom.sources.docs.guides.guide import Guide
from transom.sources.docs.guides.words import asked_words, words_of
from transom.sources.docs.markdown import plain
from transom.sources.openapi.prose import plain_text

_TABLE = """CREATE VIRTUAL TABLE {} USING fts5(
    title, heading, body, content='', tokenize="porter unicode61 categories 'L* N* M*'")"""
# What a word counts for in a title, a heading and the text.
_WEIGHTS = {"guides": "8, 3, 1", "sections": "3, 5, 1"}
# A section also gains from how well its whole guide matches.
_GUIDE_SHARE = 0.3
# So that the first hits show several guides, each further section of one counts for less.
_REPEAT_FACTOR = 0.6
_CANDIDATES = 500
_EXCERPT_LENGTH = 300
_SENTENCE_END = re.compile(r"(?<=[.!?|])\s+|(?<=[。！？])")


class Index:
    def __init__(self, guides: Sequence[Guide]) -> None:
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._guides = guides
        self._sections: list[tuple[int, str, str]] = []
        self._by_initial: dict[str, list[str]] = defaultdict(list)
        for table in _WEIGHTS:
            self._database.execute(_TABLE.format(table))
        known: set[str] = set()
        for number, guide in enumerate(guides):
            title = words_of(f"{guide.title} {guide.slug}")
            outline, body = words_of(guide.description), []
            for heading, markdown in guide.sections():
                text = plain(markdown)
                above, within = words_of(heading), words_of(text)
                self._add("sections", len(self._sections), title, above, within)
                self._sections.append((number, heading, text))
                outline += above
                body += within
            self._add("guides", number, title, outline, body)
            known.update(title, outline, body)
        for word in sorted(known):
            self._by_initial[word[0]].append(word)

    def find(self, query: str, limit: int) -> list[JsonObject]:
        words = [spelling for word in asked_words(query) for spelling in self._spellings(word)]
        if not words:
            return []
        # In quotes, a word is never FTS5's own syntax, and no word holds a quote.
        expression = " OR ".join(f'"{word}"' for word in words)
        of_guide = dict(self._scores("guides", expression))
        repeats: Counter[int] = Counter()
        ranked = []
        for number, score in self._scores("sections", expression):
            guide = self._sections[number][0]
            factor = _REPEAT_FACTOR ** repeats[guide]
            ranked.append((-(score + _GUIDE_SHARE * of_guide.get(guide, 0)) * factor, number))
            repeats[guide] += 1
        return [self._hit(number, words) for _, number in sorted(ranked)[:limit]]

    def _add(self, table: str, number: int, *columns: list[str]) -> None:
        statement = f"INSERT INTO {table}(rowid, title, heading, body) VALUES (?, ?, ?, ?)"
        self._database.execute(statement, (number, *map(" ".join, columns)))

    def _scores(self, table: str, expression: str) -> list[tuple[int, float]]:
        statement = (
            f"SELECT rowid, -bm25({table}, {_WEIGHTS[table]}) AS score FROM {table}(?) "
            f"ORDER BY score DESC, rowid LIMIT {_CANDIDATES}"
        )
        return self._database.execute(statement, (expression,)).fetchall()

    def _spellings(self, word: str) -> list[str]:
        """The word, or else those nearest to it: it is a typo, or has another language's ending."""
        found = self._database.execute("SELECT 1 FROM guides(?) LIMIT 1", (f'"{word}"',))
        if len(word) < 4 or found.fetchone():
            return [word]
        return get_close_matches(word, self._by_initial.get(word[0], ()), 2, 0.8)

    def _hit(self, number: int, words: Sequence[str]) -> JsonObject:
        place, heading, text = self._sections[number]
        guide = self._guides[place]
        excerpt = _excerpt(text, words)
        return {"slug": guide.slug, "title": guide.title, "heading": heading, "excerpt": excerpt}


def _excerpt(text: str, words: Sequence[str]) -> str:
    """From the first of the sentences that have most of the words."""
    if len(text) <= _EXCERPT_LENGTH:
        return text
    stems = {word[: max(4, len(word) - 3)] for word in words}

    def matches(sentence: str) -> int:
        folded = unicodedata.normalize("NFKC", sentence).casefold()
        return sum(stem in folded for stem in stems)

    sentence = max(_SENTENCE_END.split(text), key=matches)
    start = text.index(sentence)
    if len(sentence) > _EXCERPT_LENGTH:
        places = [place for stem in stems if (place := sentence.lower().find(stem)) >= 0]
        if (first := min(places, default=0)) > _EXCERPT_LENGTH // 2:
            return "…" + plain_text(text[start + first - 40 :], _EXCERPT_LENGTH - 1)
    return plain_text(text[start:], _EXCERPT_LENGTH)
