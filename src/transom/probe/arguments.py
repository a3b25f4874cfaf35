"""Arguments to probe a tool with: from records that were already read, or from its examples."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from transom.model import Json, JsonObject, Tool
from transom.probe.inputs import InputField, input_fields, optional_fields
from transom.probe.samples import Sample, WantedId, sample_of_record, samples_of_list
from transom.probe.walks import Walk
from transom.problems import Problem

_SEARCH_TEXTS = ("q", "query", "search", "term", "keyword")


class Attempt(NamedTuple):
    """One set of arguments to try a tool with."""

    arguments: JsonObject
    is_guess: bool
    """True if the probe chose a value, so that a failure may be the probe's own mistake."""


class ArgumentFinder:
    """Finds values for a tool's arguments among the records that the probe has read so far."""

    def __init__(self, given: dict[str, JsonObject]) -> None:
        """`given` maps tool names to the user's arguments. `*` is for any tool requiring them."""
        self._given = given
        self._samples: dict[str, list[Sample]] = {}
        self._lists_read: Counter[tuple[str, str]] = Counter()
        """How many lists were read with each argument, by the argument's name and value."""
        self._lists_with_items: Counter[tuple[str, str]] = Counter()

    def learn(self, tool: Tool, arguments: JsonObject, walk: Walk) -> None:
        samples = self._samples.setdefault(tool.http.api, [])
        samples += samples_of_list(tool, arguments, walk.items)
        if isinstance(data := walk.first.data, dict) and data:
            samples.append(sample_of_record(tool, arguments, data))
        if walk.first.items is not None:
            for name, value in arguments.items():
                self._lists_read[name, str(value)] += 1
                self._lists_with_items[name, str(value)] += bool(walk.items)

    def missing(self, tool: Tool) -> list[InputField]:
        return self._start(tool)[1]

    def not_found(self, tool: Tool) -> list[InputField]:
        """Returns the required arguments that no record and no example has a value for."""
        return [
            field
            for field in self.missing(tool)
            if not self._ranked(tool, WantedId(tool, field)) and _example(tool, field) is None
        ]

    def attempts(self, tool: Tool, *, with_examples: bool) -> Iterator[Attempt]:
        """Yields complete sets of the required arguments, the likeliest first. Some may repeat."""
        known, missing = self._start(tool)
        if not missing:
            yield Attempt(known, is_guess=False)
            return
        # The innermost id of the path comes first, since its record also gives the outer ids.
        wanted = [WantedId(tool, field) for field in missing]
        wanted.sort(key=lambda one: -len(one.position or ""))
        offers = {one: self._ranked(tool, one) for one in wanted}
        stated = {
            one: _example(tool, one.field) if with_examples or one.field.choices else None
            for one in wanted
        }
        if any(not offers[one] and stated[one] is None for one in wanted):
            return
        for lead in [one for one in wanted if offers[one]][:2]:
            for sample, value in offers[lead]:
                values = {lead: value}
                for one in wanted:
                    if one not in values:
                        values[one] = _fitting(one, sample, offers[one], values, stated[one])
                yield _attempt(known, values)
        if None not in stated.values():
            yield _attempt(known, stated)

    def after_refusal(self, tool: Tool, refused: Attempt, problem: Problem) -> Iterator[Attempt]:
        """Yields the refused attempt again, each time with one optional argument added.

        An API may need more arguments than its document says.
        """
        if problem.status not in (400, 404, 422):
            return
        said = json.dumps(problem.extra.get("upstream", ""))
        named, others = [], []
        for field in optional_fields(tool, refused.arguments):
            wanted = WantedId(tool, field)
            ranked = self._ranked(tool, wanted)
            values = [self._given.get("*", {}).get(field.name), *(value for _, value in ranked)]
            if re.search(rf"\b{re.escape(field.name)}\b", said, re.IGNORECASE):
                named += _with_each(refused, field, [*values, _example(tool, field)])
            elif wanted.key == "id" or any(sample.noun == wanted.noun for sample, _ in ranked):
                others += _with_each(refused, field, values)
        yield from named
        # After a 404 for a guessed value, the guess is the likely cause.
        if not (problem.status == 404 and refused.is_guess):
            yield from others

    def _ranked(self, tool: Tool, wanted: WantedId) -> list[tuple[Sample, Json]]:
        """Returns pairs of a record and its value for `wanted`, in the order of `Sample.offers`.

        Of two values with the same rank, the one likelier to give a list with items comes first.
        """
        found = []
        for sample in self._samples.get(tool.http.api, ()):
            for rank, value in sample.offers(wanted):
                key = wanted.field.name, str(value)
                # An untried value has odds of one half, so it beats one that gave empty lists.
                odds = (self._lists_with_items[key] + 1) / (self._lists_read[key] + 2)
                order = rank, not sample.counts(tool), -odds, -sample.fullness
                found.append((order, sample, value))
        return [(sample, value) for _, sample, value in sorted(found, key=lambda one: one[0])]

    def _start(self, tool: Tool) -> tuple[JsonObject, list[InputField]]:
        """Returns the arguments that are known without a search, and the required fields left."""
        arguments, shared = dict(self._given.get(tool.name, {})), self._given.get("*", {})
        missing = []
        for field in input_fields(tool):
            holder = arguments if len(field.path) == 1 else arguments.get(field.path[0])
            if not isinstance(holder, dict) or field.name in holder or not field.is_required:
                continue
            if field.name in shared:
                arguments = field.put(arguments, shared[field.name])
            elif len(field.path) == 1 and ("object" in field.types or field.name == "body"):
                arguments[field.name] = {}
            else:
                missing.append(field)
        return arguments, missing


def _fitting(
    wanted: WantedId,
    lead: Sample,
    offers: list[tuple[Sample, Json]],
    chosen: dict[WantedId, Json],
    stated: Json,
) -> Json:
    """Returns a value for `wanted`, from the record `lead` if that record has one.

    Otherwise it is the offer whose record best agrees with the ids `chosen` for other arguments.
    With no offer, it is `stated`, the document's example.
    """
    if own := lead.offers(wanted):
        return own[0].value

    def agreement(offer: tuple[Sample, Json]) -> int:
        theirs = ((offer[0].offers(other), known) for other, known in chosen.items())
        return sum(
            1 if found[0].value == known else -len(chosen) for found, known in theirs if found
        )

    return max(offers, key=agreement)[1] if offers else stated


def _attempt(arguments: JsonObject, values: dict[WantedId, Json]) -> Attempt:
    for wanted, value in values.items():
        arguments = wanted.field.put(arguments, value)
    return Attempt(arguments, is_guess=True)


def _with_each(base: Attempt, field: InputField, values: list[Json]) -> list[Attempt]:
    """Returns `base` with `field` set, once for each of the first two distinct values.

    The limit leaves attempts for other arguments.
    """
    distinct = {repr(value): value for value in values if value is not None}
    return [Attempt(field.put(base.arguments, value), True) for value in distinct.values()][:2]


def _example(tool: Tool, field: InputField) -> Json:
    """Returns an example, default or enum value from the document, or "a" for a search text."""
    example = next(iter(tool.listing.examples()), {})
    holder = example if len(field.path) == 1 else example.get(field.path[0])
    examples = field.keywords.get("examples")
    values = [
        holder.get(field.name) if isinstance(holder, dict) else None,
        field.keywords.get("default"),
        field.keywords.get("example"),
        *(examples if isinstance(examples, list) else ()),
        *field.choices,
        "a" if field.name in _SEARCH_TEXTS and field.types == {"string"} else None,
    ]
    return next((value for value in values if value is not None), None)
