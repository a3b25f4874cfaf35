"""Words that people use for one another, from the two lists beside this file."""

from collections import defaultdict
from functools import cache
from importlib.resources import files

from transom.language.words import root, split, stem

_SAME = 0.88
_RELATED = 0.66


@cache
def thesaurus() -> dict[str, dict[str, float]]:
    """For a stem or a phrase of stems, what else it may mean, and how surely."""
    senses: dict[str, dict[str, float]] = defaultdict(dict)
    for name in ("verbs.txt", "nouns.txt"):
        for line in _lines(name):
            _add(senses, line)
    return dict(senses)


def in_family(stemmed: str) -> str:
    """A listed word with the same root, or else nothing."""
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


def _add(senses: dict[str, dict[str, float]], line: str) -> None:
    left, arrow, right = line.partition(">")
    sources = _phrases(left)
    targets = dict.fromkeys(_phrases(right), _RELATED) if arrow else dict.fromkeys(sources, _SAME)
    for target in targets:
        senses.setdefault(target, {})
    for source in sources:
        known = senses[source]
        for target, weight in targets.items():
            if target != source and weight > known.get(target, 0):
                known[target] = weight


def _phrases(listed: str) -> list[str]:
    return [" ".join(map(stem, split(phrase))) for phrase in listed.split(",")]
