"""A request in plain words, as the terms that it may mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from transom.catalog.search.intent import PLAIN_VERBS, Intent, intent_of, without_preamble
from transom.catalog.search.lexicon import Lexicon
from transom.catalog.search.thesaurus import is_verb, thesaurus
from transom.catalog.search.weights import SENSES
from transom.catalog.search.words import FILLERS, is_plural, split, stem

LONGEST_QUERY = 500
_MAX_WORDS = 24
_PARTICLES = frozenset({"on", "off", "up", "down", "out", "back", "away"})
_PREPOSITIONS = frozenset(split("of in on for to from with by at into under across so when"))
_PERSON = re.compile(r"(?<=[a-z] )[A-Z][a-z]+\b|(?<=@)\w+")


@dataclass(slots=True)
class Term:
    senses: dict[str, float]
    weight: float


@dataclass(frozen=True, slots=True)
class Request:
    terms: list[Term]
    intent: Intent
    wants_many: bool
    pairs: frozenset[tuple[str, str]]


def read_request(query: str, lexicon: Lexicon) -> Request:
    query = query[:LONGEST_QUERY]
    people = {name.lower() for name in _PERSON.findall(query) if not lexicon.knows(stem(name.lower()))}
    words = without_preamble(split(query)[:_MAX_WORDS])
    words = [w if w in FILLERS or w in people else lexicon.corrected(w) for w in words]
    stems = list(map(stem, words))
    terms = [Term({}, 1) for _ in words]
    object_end = next((at for at, w in enumerate(words) if at > 1 and w in _PREPOSITIONS), len(words))
    for at, (word, term) in enumerate(zip(words, terms, strict=True)):
        if word in people:
            term.senses, term.weight = lexicon.synonyms(stem("someone")), SENSES["name"]
        elif word not in FILLERS and not word.isdecimal():
            term.senses = lexicon.senses(word)
            term.weight = SENSES["verb"] if stems[at] in PLAIN_VERBS else 1
        term.weight *= SENSES["context"] if at > object_end else 1
    for places, senses in _phrases(words, stems, lexicon):
        for at in [at for at in places if words[at] not in FILLERS] or places[:1]:
            known = terms[at].senses
            known |= {term: weight for term, weight in senses.items() if weight > known.get(term, 0)}
    meant = [stem(word) for word in words if word not in FILLERS]
    return Request(
        terms=[term for term in terms if term.senses],
        intent=intent_of(words, bool(stems) and is_verb(stems[0])),
        wants_many=any(
            word in ("all", "list", "who") or (is_plural(word) and word not in FILLERS)
            for word in words[:object_end]
        ),
        pairs=frozenset(pairwise(meant)),
    )


def _phrases(
    words: list[str], stems: list[str], lexicon: Lexicon
) -> Iterator[tuple[tuple[int, ...], dict[str, float]]]:
    """Words that mean something together: "pull request", "turn it off", "web hook"."""
    runs = [tuple(range(at, at + size)) for size in (2, 3) for at in range(len(words) - size + 1)]
    parted = [(0, at) for at, word in enumerate(words) if at > 1 and word in _PARTICLES]
    for places in runs + parted:
        phrase = " ".join(stems[at] for at in places)
        if phrase in thesaurus():
            yield places, lexicon.synonyms(phrase)
        joined = stem("".join(words[at] for at in places))
        if len(joined) > 4 and lexicon.knows(joined):
            yield places, lexicon.senses(joined)
