"""Finds the sections of the guides that answer a question."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from transom.language.thesaurus import thesaurus
from transom.model import JsonObject
from transom.sources.docs.guides.guide import Guide, name_in
from transom.sources.docs.guides.ranking import Ranking, Senses, Text
from transom.sources.docs.guides.words import asked_terms, folded, terms_of
from transom.sources.docs.markdown import plain
from transom.sources.openapi.prose import plain_text

# So that the first hits show several guides, each further section of one counts for less.
_REPEAT_FACTOR = 0.6
_SHORTEST_CORRECTED = 4
_EXCERPT_LENGTH = 300
_SENTENCE_END = re.compile(r"(?<=[.!?|])\s+|(?<=[。！？])")


class Index:
    def __init__(self, guides: Sequence[Guide]) -> None:
        self._sections: list[tuple[int, str, str]] = []
        self._guides = guides
        wholes, parts = [], []
        for number, guide in enumerate(guides):
            title = terms_of(f"{guide.title} {name_in(guide.slug)}")
            # A folder may name a product or a language, but tells less than a title.
            folders = terms_of(guide.slug.rpartition("/")[0])
            outline = terms_of(guide.description)
            body: list[str] = []
            for heading, markdown in guide.sections():
                text = plain(markdown)
                parts.append(part := Text(terms_of(text) + folders, title, terms_of(heading)))
                self._sections.append((number, heading, text))
                outline += part.headings
                body += part.body
            wholes.append(Text(body, title, outline))
        self._of_guides = Ranking(wholes, title=5, headings=2)
        self._of_sections = Ranking(parts, title=1, headings=3)
        self._by_initial: dict[str, set[str]] = defaultdict(set)
        for term in self._of_guides.terms:
            self._by_initial[term[0]].add(term)

    def find(self, query: str, limit: int) -> list[JsonObject]:
        asked = list(filter(None, map(self._senses, asked_terms(query))))
        of_guide, of_section = self._of_guides.scores(asked), self._of_sections.scores(asked)
        repeats: Counter[int] = Counter()
        ranked = []
        for number in sorted(of_section, key=of_section.__getitem__, reverse=True):
            guide = self._sections[number][0]
            score = (of_section[number] + of_guide[guide]) * _REPEAT_FACTOR ** repeats[guide]
            ranked.append((-score, number))
            repeats[guide] += 1
        return [self._hit(number, asked) for _, number in sorted(ranked)[:limit]]

    def _senses(self, term: str) -> Senses:
        meant = {term: 1.0, **thesaurus().get(term, {})}
        found = {one: sureness for one, sureness in meant.items() if one in self._alike(one)}
        if found or term in thesaurus() or len(term) < _SHORTEST_CORRECTED:
            return found
        # It is a typo, or has another language's ending.
        return dict.fromkeys(get_close_matches(term, self._alike(term), 2, 0.8), 1.0)

    def _alike(self, term: str) -> Collection[str]:
        return self._by_initial.get(term[0], ())

    def _hit(self, number: int, asked: Sequence[Senses]) -> JsonObject:
        place, heading, text = self._sections[number]
        guide = self._guides[place]
        excerpt = _excerpt(text, [max(senses, key=senses.__getitem__) for senses in asked])
        return {"slug": guide.slug, "title": guide.title, "heading": heading, "excerpt": excerpt}


def _excerpt(text: str, terms: Sequence[str]) -> str:
    """From the first of the sentences that have most of the terms."""
    if len(text) <= _EXCERPT_LENGTH:
        return text
    starts = {term[: max(4, len(term) - 1)] for term in terms}  # A stem may end as no word does.

    def places(sentence: str) -> list[int]:
        searched = folded(sentence).casefold()
        return [place for start in starts if (place := searched.find(start)) >= 0]

    sentence = max(_SENTENCE_END.split(text), key=lambda one: len(places(one)))
    start, first = text.index(sentence), min(places(sentence), default=0)
    if len(sentence) > _EXCERPT_LENGTH and first > _EXCERPT_LENGTH // 2:
        return "…" + plain_text(text[start + first - 40 :], _EXCERPT_LENGTH - 1)
    return plain_text(text[start:], _EXCERPT_LENGTH)
