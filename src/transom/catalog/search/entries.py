"""What the index keeps of one operation."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from transom.catalog.schemas import Shape, Shapes
from transom.catalog.search.intent import PLAIN_VERBS, Action, action_of
from transom.language.thesaurus import thesaurus
from transom.language.words import stems
from transom.model import Tool

_WEIGHTS = {
    "name": 0.75,
    "title": 0.55,
    "description": 0.55,
    "path": 0.5,
    "inputs": 0.4,
    "choices": 0.35,
    "notes": 0.32,
    "group": 0.3,
    "answer": 0.15,
}
_LONGEST_TITLE = 160
_LONGEST_DESCRIPTION = 600
_LONGEST_NOTE = 160
_MAX_FIELDS = 80
_MAX_CHOICES = 12
_VARIABLE = re.compile(r"\{[^}]*\}")
_LINK = re.compile(r"https?://\S+")
_SENTENCE_END = re.compile(r"\.\s|\n")


@dataclass(frozen=True, slots=True)
class Entry:
    action: Action
    name: tuple[str, ...]
    """Like `title`: stems, without the verbs that `action` stands for."""
    title: tuple[str, ...]
    pairs: frozenset[tuple[str, str]]
    """Neighbours in the name or the title."""
    path_variables: int
    inputs: int
    deprecated: bool


def _title(tool: Tool) -> str:
    text = tool.summary or tool.title or tool.description
    return "" if text == tool.route else _SENTENCE_END.split(text[:_LONGEST_TITLE])[0]


def description_of(tool: Tool) -> str:
    """Where a document says nothing, the route stands in, and that is no description."""
    return "" if tool.description == tool.route else tool.description


def inputs_of(shapes: Shapes) -> list[tuple[str, Shape]]:
    """The arguments, with the fields of the body in place of the body."""
    return list(islice(_inputs(shapes), _MAX_FIELDS))


def read_entry(tool: Tool, inputs: list[tuple[str, Shape]]) -> tuple[Entry, dict[str, float]]:
    """The entry, and how much each of its terms says about it."""
    method, _, path = tool.route.partition(" ")
    name = stems(tool.name)
    name = name[1:] if name[:1] == [method.lower()] else name
    title = stems(_title(tool))
    described = stems(_LINK.sub("", description_of(tool)[:_LONGEST_DESCRIPTION]))
    choices = (value for _, shape in inputs for value in (shape.values or ())[:_MAX_CHOICES])
    fields = {
        "name": name,
        "title": title,
        "path": stems(f"{_VARIABLE.sub('', path)} {tool.operation_id or ''}"),
        "group": stems(" ".join(tool.tags or [tool.group])),
        "description": described,
        "inputs": stems(" ".join(name for name, _ in inputs)),
        "choices": stems(" ".join(value for value in choices if isinstance(value, str))),
        "notes": stems(" ".join(shape.description[:_LONGEST_NOTE] for _, shape in inputs)),
        "answer": stems(" ".join(tool.answer_fields()[:_MAX_FIELDS])),
    }
    entry = Entry(
        action=action_of(tool),
        name=_subject(name),
        title=_subject(title),
        pairs=frozenset((*pairwise(name), *pairwise(title))),
        path_variables=path.count("{"),
        inputs=len(inputs),
        deprecated=tool.deprecated or "deprecat" in name,
    )
    return entry, _weighed(fields)


def _inputs(shapes: Shapes) -> Iterator[tuple[str, Shape]]:
    for name, schemas in shapes.root.properties.items():
        shape = shapes.of(schemas)
        if name != "body":
            yield name, shape
            continue
        body = shapes.of(shape.items) if shape.items else shape
        forms = (body, *body.branches)
        fields = {name: inner for form in forms for name, inner in form.properties.items()}
        yield from ((name, shapes.of(inner)) for name, inner in fields.items())


def _subject(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word for word in words if len(word) > 1 and word not in PLAIN_VERBS))


def _weighed(fields: dict[str, list[str]]) -> dict[str, float]:
    """Each field that has a term closes part of the gap to 1. A long field says less of each."""
    known = thesaurus()
    weights: dict[str, float] = {}
    for field, words in fields.items():
        phrases = (pair for pair in map(" ".join, pairwise(words)) if pair in known)
        terms = dict.fromkeys((*words, *phrases))
        weight = _WEIGHTS[field] * min(1, (12 / max(len(terms), 1)) ** 0.3)
        for term in terms:
            weights[term] = 1 - (1 - weights.get(term, 0)) * (1 - weight)
    return weights
