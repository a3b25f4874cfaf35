"""A write that is ready to send, and what its caller is told of the changes to its body."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct, structs

from transom.answers.fields import decoded
from transom.model import Json, JsonObject, Result, at_pointer, join_pointer
from transom.model.secrets import HIDDEN
from transom.model.values import Path
from transom.problems import Problem
from transom.updates.merging import ANY_FIELD
from transom.updates.records import record_in

_MOST_IN_A_SENTENCE = 20
_MOST_NAMED = 200
# A shorter string may match an ordinary word of the error, so it is hidden only as a whole value.
_SHORTEST_QUOTED = 8


class CompletedWrite(Struct, frozen=True):
    arguments: JsonObject
    conditions: Mapping[str, str] = {}
    """Headers that make the write fail if the record is no longer as it was read."""
    kept: tuple[str, ...] = ()
    """The dotted paths of the fields that were copied from the stored record."""
    note: str | None = None
    cleared: Sequence[Path] = ()
    """The fields that the caller set to `null`, which are left out as the API takes no `null`."""
    unseen: Collection[str] = ()
    """The strings copied from the record into the body. The caller may have no right to them."""

    def added_to(self, result: Result) -> Result:
        result = structs.replace(result.with_note(self.note), kept=self.kept)
        return result.with_note(self._note_of_clearing(result.data)) if self.cleared else result

    def hidden_in(self, problem: Problem) -> Problem:
        """Returns `problem` with the `unseen` strings hidden, as an API's error may quote them."""
        if not (self.unseen and "upstream" in problem.extra):
            return problem
        return problem.extended(upstream=_hidden(decoded(problem.extra["upstream"]), self.unseen))

    def _note_of_clearing(self, data: object) -> str | None:
        """Returns a note if the answer `data` does not show that the `cleared` fields are empty.

        Some APIs' PUT changes only the fields that it is given, so leaving one out clears nothing.
        """
        answer = None
        with suppress(ValueError, RecursionError):
            answer = decoded(data)
        if not isinstance(answer, dict):
            return (
                f"{listed(self.cleared)} takes no null, so it was left out. Read the record to "
                "see whether that has cleared it."
            )
        remaining = []
        for path in self.cleared:
            with suppress(LookupError):
                if at_pointer(record_in(answer, [str(path[0])]), join_pointer(path)):
                    remaining.append(path)
        if not remaining:
            return None
        return (
            f"{listed(remaining)} is not cleared. It takes no null, so it was left out, and the "
            'API has kept it or set its default. Some APIs clear a field with "" or 0.'
        )


def dotted(paths: Iterable[Path]) -> tuple[str, ...]:
    names = (".".join(map(str, path)) or "body" for path in paths)
    return tuple(dict.fromkeys(names))[:_MOST_NAMED]


def listed(paths: Iterable[Path]) -> str:
    names = ["the record's other fields" if name == ANY_FIELD else name for name in dotted(paths)]
    return ", ".join(names[:_MOST_IN_A_SENTENCE]) + ", …" * (len(names) > _MOST_IN_A_SENTENCE)


def texts_in(value: Json) -> Iterator[str]:
    if isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from texts_in(member)
    elif isinstance(value, str) and value:
        yield value


def _hidden(value: Json, texts: Collection[str]) -> Json:
    if isinstance(value, dict):
        return {name: _hidden(member, texts) for name, member in value.items()}
    if isinstance(value, list):
        return [_hidden(item, texts) for item in value]
    if not isinstance(value, str):
        return value
    if value in texts:
        return HIDDEN
    for text in texts if len(value) > _SHORTEST_QUOTED else ():
        if len(text) >= _SHORTEST_QUOTED:
            value = value.replace(text, HIDDEN)
    return value
