"""A request in plain words, as the terms that it may mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from transom.catalog.search.intent import PLAIN_VERBS, Intent, intent_of, rephrased
from transom.catalog.search.lexicon import Lexicon, Senses, surest
from transom.language.thesaurus import thesaurus
from transom.language.words import FILLERS, is_plural, split, stem

_MAX_WORDS = 24
_MAX_TERMS = 10
_PARTICLES = frozenset(split("on off up down out over back away"))
_PREPOSITIONS = frozenset(split("of in on for to from with by at into under across so when"))
_ASKING_FOR_MANY = frozenset(split("all list who which"))
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]+\b|(?<=@)\w+")

# How much a word counts, where that is less than in full.
_PERSON = 0.5
_PLAIN_VERB = 0.45
_CORRECTED = 0.7
_AFTER_THE_OBJECT = 0.65


@dataclass(slots=True)
class Term:
    senses: Senses
    weight: float


@dataclass(frozen=True, slots=True)
class Request:
    terms: list[Term]
    words: Senses
    """The senses of all terms, with phrases taken apart."""
    pairs: frozenset[tuple[str, str]]
    intent: Intent
    wants_many: bool


def read_request(query: str, lexicon: Lexicon) -> Request:
    names = {name.lower() for name in _NAME.findall(query)}
    people = {"who", *(name for name in names if not lexicon.knows(stem(name)))}
    typed = rephrased(split(query))[:_MAX_WORDS]
    words = [w if w in FILLERS or w in people else lexicon.corrected(w) for w in typed]
    prepositions = (at for at, word in enumerate(words) if at > 1 and word in _PREPOSITIONS)
    object_end = next(prepositions, len(words))

    terms = [_term(word, lexicon, word in people) for word in words]
    for at, term in enumerate(terms):
        term.weight *= _CORRECTED if words[at] != typed[at] else 1
        term.weight *= _AFTER_THE_OBJECT if at > object_end else 1
    for places, senses in _phrases(words, lexicon):
        heads = [at for at in places if words[at] not in FILLERS]
        alone = 1 if len(heads) == len(places) else 0.5  # To kick off is not to kick.
        for at in heads or places[:1]:
            own = {sense: sureness * alone for sense, sureness in terms[at].senses.items()}
            terms[at].senses = surest([*own.items(), *senses.items()])

    everything = (pair for term in terms for pair in term.senses.items())
    return Request(
        terms=[term for term in terms if term.senses][:_MAX_TERMS],
        words=surest((word, sureness) for sense, sureness in everything for word in sense.split()),
        pairs=frozenset(pairwise(stem(word) for word in words if word not in FILLERS)),
        intent=intent_of(words),
        wants_many=any(
            word in _ASKING_FOR_MANY or (is_plural(word) and word not in FILLERS)
            for word in words[:object_end]
        ),
    )


def _term(word: str, lexicon: Lexicon, is_person: bool) -> Term:
    if is_person:
        return Term(lexicon.synonyms(stem("someone")), _PERSON)
    if word in FILLERS or word.isdecimal():
        return Term({}, 1)
    return Term(lexicon.senses(word), _PLAIN_VERB if stem(word) in PLAIN_VERBS else 1)


def _phrases(words: list[str], lexicon: Lexicon) -> Iterator[tuple[tuple[int, ...], Senses]]:
    """Words that mean something together: "pull request", "turn it off", "web hook"."""
    runs = [tuple(range(at, at + size)) for size in (2, 3) for at in range(len(words) - size + 1)]
    parted = [(0, at) for at, word in enumerate(words) if at > 1 and word in _PARTICLES]
    for places in runs + parted:
        phrase = " ".join(stem(words[at]) for at in places)
        if phrase in thesaurus() and (senses := lexicon.synonyms(phrase)):
            yield places, senses
        joined = "".join(words[at] for at in places)
        if len(joined) > 4 and lexicon.knows(stem(joined)) and (senses := lexicon.senses(joined)):
            yield places, senses
