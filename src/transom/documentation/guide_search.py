"""Finds the sections of the guides that answer a question."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from transom.config import ToolsSettings
from transom.documentation.guides import Guide, name_in
from transom.documentation.markdown import plain
from transom.documentation.serving import SerialExecutor
from transom.model import JsonObject
from transom.openapi.prose import shortened
from transom.search.bm25 import Bm25Index, Expansions, QueryTerm
from transom.search.semantic import SemanticIndex
from transom.search.text import STOP_WORDS, fold, stem, tokenize
from transom.search.vocabulary import thesaurus

# Each further section of the same guide scores less, so that the first hits show several guides.
_REPEAT_FACTOR = 0.6
# BM25's parameters.
_K1 = 2
_B = 0.75
_LONGEST_QUERY = 1000
_MAX_TERMS = 64
_SHORTEST_CORRECTED = 4
_EXCERPT_LENGTH = 300
_SIMILARITY_WEIGHT = 3
_PASSAGE_LENGTH = 350
_MAX_PASSAGES = 4
_PASSAGE = re.compile(rf".{{1,{_PASSAGE_LENGTH}}}(?:[.!?]\s|$)|.{{{_PASSAGE_LENGTH}}}")
_SENTENCE_END = re.compile(r"(?<=[.!?|])\s+|(?<=[。！？])")


class _TermFields(NamedTuple):
    body: Sequence[str]
    title: Sequence[str]
    headings: Sequence[str]


class GuideSearch:
    """Searches the guides off the event loop. The first search builds the index."""

    def __init__(self, guides: Sequence[Guide], settings: ToolsSettings) -> None:
        self._executor = SerialExecutor()
        self._guides = guides
        self._semantic = SemanticIndex(settings) if settings.semantic else None

    async def find(self, query: str, limit: int) -> list[JsonObject]:
        query = query[:_LONGEST_QUERY]
        index = await self._executor.run(lambda: self._index)
        has_words = self._semantic and tokenize(query)
        similarities = (
            await self._semantic.similarities(query) if self._semantic and has_words else ()
        )
        return await self._executor.run(lambda: index.find(query, limit, similarities))

    @cached_property
    def _index(self) -> "GuideIndex":
        index = GuideIndex(self._guides)
        if self._semantic:
            self._semantic.start([text for _, text in index.passages])
        return index


class GuideIndex:
    """Scores a section by its own words and by those of its whole guide."""

    def __init__(self, guides: Sequence[Guide]) -> None:
        self._sections: list[tuple[int, str, str]] = []
        self._guides = guides
        wholes: list[_TermFields] = []
        parts: list[_TermFields] = []
        for number, guide in enumerate(guides):
            title = _terms(f"{guide.title} {name_in(guide.slug)}")
            # A folder may name a product or a language, but tells less than a title.
            folders = _terms(guide.slug.rpartition("/")[0])
            described = _terms(guide.description)
            outline, first = [*described], len(parts)
            body: list[str] = []
            for heading, markdown in guide.sections():
                text = plain(markdown)
                parts.append(part := _TermFields(_terms(text) + folders, title, _terms(heading)))
                self._sections.append((number, heading, text))
                outline += part.headings
                body += part.body
            # Only sections are hits, so the first section gets the description's unique words.
            known = {*title, *body, *outline[len(described) :]}
            own = [term for term in described if term not in known]
            parts[first] = parts[first]._replace(body=[*parts[first].body, *own])
            wholes.append(_TermFields(body, title, outline))
        self._of_guides = _indexed(wholes, title=5, headings=2)
        self._of_sections = _indexed(parts, title=1, headings=3)
        self._by_initial: dict[str, set[str]] = defaultdict(set)
        for term in self._of_guides.terms:
            self._by_initial[term[0]].add(term)

    @cached_property
    def passages(self) -> list[tuple[int, str]]:
        """The texts to embed, each with its section's number. The model reads only short ones."""
        return [
            (number, f"{self._guides[guide].title}. {heading}. {piece}")
            for number, (guide, heading, text) in enumerate(self._sections)
            for piece in _PASSAGE.findall(text[: _MAX_PASSAGES * _PASSAGE_LENGTH]) or [""]
        ]

    def find(self, query: str, limit: int, similarities: Sequence[float]) -> list[JsonObject]:
        """Returns the best sections. `similarities` has a value for each passage, or is empty."""
        asked = [QueryTerm(found) for found in map(self._expand, _query_terms(query)) if found]
        of_guide, of_section = self._of_guides.scores(asked), self._of_sections.scores(asked)
        if similarities:
            self._add_meaning(of_guide, of_section, similarities)
        repeats: Counter[int] = Counter()
        ranked = []
        for number in sorted(of_section, key=of_section.__getitem__, reverse=True):
            guide = self._sections[number][0]
            score = (of_section[number] + of_guide[guide]) * _REPEAT_FACTOR ** repeats[guide]
            ranked.append((-score, number))
            repeats[guide] += 1
        return [self._hit(number, asked) for _, number in sorted(ranked)[:limit]]

    def _add_meaning(
        self,
        of_guide: dict[int, float],
        of_section: dict[int, float],
        similarities: Sequence[float],
    ) -> None:
        """Adds to the score of each section and guide the similarity of its closest passage."""
        sections: dict[int, float] = {}
        guides: dict[int, float] = {}
        for (number, _), similarity in zip(self.passages, similarities, strict=True):
            guide = self._sections[number][0]
            sections[number] = max(similarity, sections.get(number, 0))
            guides[guide] = max(similarity, guides.get(guide, 0))
        for scores, nearest in ((of_section, sections), (of_guide, guides)):
            for number, similarity in nearest.items():
                scores[number] = scores.get(number, 0) + _SIMILARITY_WEIGHT * similarity

    def _expand(self, term: str) -> Expansions:
        meant = {term: 1.0, **thesaurus().get(term, {})}
        found = {one: confidence for one, confidence in meant.items() if one in self._alike(one)}
        if found or term in thesaurus() or len(term) < _SHORTEST_CORRECTED:
            return found
        # An unknown term may be a typo, or have another language's ending.
        return dict.fromkeys(get_close_matches(term, self._alike(term), 2, 0.8), 1.0)

    def _alike(self, term: str) -> Collection[str]:
        return self._by_initial.get(term[0], ())

    def _hit(self, number: int, asked: Sequence[QueryTerm]) -> JsonObject:
        place, heading, text = self._sections[number]
        guide = self._guides[place]
        excerpt = _excerpt(text, [term.likeliest for term in asked])
        return {"slug": guide.slug, "title": guide.title, "heading": heading, "excerpt": excerpt}


def _indexed(documents: Sequence[_TermFields], *, title: float, headings: float) -> Bm25Index:
    """Builds a BM25 index. `title` and `headings` weigh those fields against the body."""
    index = Bm25Index(_K1)
    all_terms = sum(len(document.body) for document in documents) or 1
    for document in documents:
        length = 1 + _B * (len(document.body) * len(documents) / all_terms - 1)
        uses = {term: count / length for term, count in Counter(document.body).items()}
        for terms, worth in ((document.title, title), (document.headings, headings)):
            uses |= {term: uses.get(term, 0) + worth for term in terms}
        index.add(uses)
    return index


def _terms(text: str) -> list[str]:
    """Returns the stems of `text`, and its phrases that the thesaurus has, as `pull request`."""
    stems, known = list(map(stem, tokenize(text, prose=True))), thesaurus()
    runs = (*pairwise(stems), *zip(stems, stems[1:], stems[2:], strict=False))
    return stems + [phrase for phrase in map(" ".join, runs) if phrase in known]


def _query_terms(query: str) -> list[str]:
    """Returns the query's distinct terms, without stop words unless it has no other words.

    Questions are full of stop words that guides lack, which BM25 would count as rare.
    """
    words = set(tokenize(query, prose=True))
    skipped = set() if words <= STOP_WORDS else set(map(stem, words & STOP_WORDS))
    return [term for term in dict.fromkeys(_terms(query)) if term not in skipped][:_MAX_TERMS]


def _excerpt(text: str, terms: Sequence[str]) -> str:
    """Returns an excerpt of `text`, from the first sentence that has the most of `terms`."""
    if len(text) <= _EXCERPT_LENGTH:
        return text
    # Each term is cut to a prefix, since a stem such as `repli` may end as no word does.
    starts = {term[: max(4, len(term) - 1)] for term in terms}

    def places(sentence: str) -> list[int]:
        searched = fold(sentence).casefold()
        return [place for start in starts if (place := searched.find(start)) >= 0]

    sentence = max(_SENTENCE_END.split(text), key=lambda one: len(places(one)))
    start, first = text.index(sentence), min(places(sentence), default=0)
    if len(sentence) > _EXCERPT_LENGTH and first > _EXCERPT_LENGTH // 2:
        return "…" + shortened(text[start + first - 40 :], _EXCERPT_LENGTH - 1)
    return shortened(text[start:], _EXCERPT_LENGTH)
