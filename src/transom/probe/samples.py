"""Records that the probe has read, and the ids that each can give to another tool."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from transom.model import Json, JsonObject, Tool
from transom.naming import words
from transom.probe.inputs import InputField
from transom.search.text import stem

Noun = tuple[str, ...]
"""A name as the stems of its words, so that `dagRuns` and `dag_run` are equal."""

_KEY_WORDS = ("id", "uid", "uuid", "name", "slug", "key", "number", "index", "path", "pk")
_KEY_FIELDS = ("uid", "id", "uuid", "login", "username", "slug", "name", "key", "sha", "number")
_GLUED_KEY = re.compile(r"(?<=[a-z]{3})(name|path)$")
_NOT_NOUNS = frozenset(
    {"search", "filter", "list", "query", "paginate", "all", "me", "by", *_KEY_WORDS}
)
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_SAMPLES_OF_A_LIST = 8

# The ranks of an `Offer`, from the most trusted to the least. The lowest is tried first.
OWN_LIST, RELATED, GUESS = range(3)


class Offer(NamedTuple):
    """A value that a record can give for an argument, ranked by how far it can be trusted."""

    rank: int
    value: Json


class WantedId:
    """An argument, read as the key of some kind of record: `dag_run_id` is a dag run's `id`."""

    def __init__(self, tool: Tool, field: InputField) -> None:
        self.field = field
        parts = words(_GLUED_KEY.sub(r"_\1", field.name))
        last = "".join(parts[-1:])
        last = last.removesuffix("s") if field.item else last
        self.key = last if last in _KEY_WORDS else ""
        own = _noun(" ".join(parts[:-1] if self.key else parts))
        before, is_in_path, _ = tool.http.path.partition(f"{{{field.name}}}")
        self.position = _position(before) if is_in_path else None
        """The path before the argument, with `{}` for placeholders so that tools can share it."""
        self.list_path = _list_path(before) if is_in_path else None
        self.noun = own or (_last_noun(before) if is_in_path else ())
        self.is_qualified = bool(own)
        """True if the argument's name says what it identifies: `user_id`, but not a bare `id`."""
        keys = [self.key] if self.key else ["", "id", "name", "slug"]
        self.names = [(*self.noun, *_noun(key)) for key in keys if self.noun]
        """The names that a record of another kind may use for this id, such as `user_id`."""
        if own and self.key:
            self.names.insert(0, _noun(field.name))

    def fits(self, value: Json) -> bool:
        scalar = self.field.scalar
        if self.field.choices:
            return value in self.field.choices
        if scalar.types and scalar.types.isdisjoint(("string", "integer", "number")):
            return False
        if type(value) is int:
            least = scalar.keywords.get("minimum", value)
            if value < least or value <= scalar.keywords.get("exclusiveMinimum", value - 1):
                return False
            return scalar.types != {"string"} or self.key in ("id", "index", "number", "pk")
        is_text = not scalar.types or "string" in scalar.types
        return is_text and isinstance(value, str) and bool(value)

    def keys_of(self, record: JsonObject) -> list[Json]:
        """The values that may identify `record`, the likeliest first."""
        fields = _by_noun(record)
        key = {"index": "number", "pk": "id"}.get(self.key, self.key)
        names = [*self.names[:1], _noun(key), *map(_noun, _KEY_FIELDS), self.noun]
        found = (fields.get(name) for name in names if name)
        return list(dict.fromkeys(filter(self.fits, found)))


class Sample:
    """A record, with the call that gave it."""

    def __init__(self, tool: Tool, arguments: JsonObject, record: JsonObject) -> None:
        path = tool.http.path
        self.noun = _last_noun(path) if path else _noun("".join(words(tool.name)[-1:]))
        self._list_path = _list_path(path)
        self._record = record
        self._fields = _by_noun(record)
        self.fullness = sum(map(_is_count, record.values()))
        """How many fields hold a positive integer or a non-empty list: signs of child records."""
        self._arguments = _by_noun(arguments)
        self._counted = {
            word for name, value in self._fields.items() if _is_count(value) for word in name
        }
        self._positions = {
            _position(path[: found.start()]): arguments.get(found[1])
            for found in _PLACEHOLDER.finditer(path)
        }

    def offers(self, wanted: WantedId) -> list[Offer]:
        """Returns the values that this record can give for `wanted`, the likeliest first."""
        return [offer for offer in self._candidates(wanted) if wanted.fits(offer.value)]

    def counts(self, tool: Tool) -> bool:
        """Returns True if the record says that it has what `tool` lists, as `comments: 4` does."""
        return not self._counted.isdisjoint(_last_noun(tool.http.path)[-1:])

    def _candidates(self, wanted: WantedId) -> Iterator[Offer]:
        if wanted.position in self._positions:
            yield Offer(RELATED, self._positions[wanted.position])
            return
        is_of_its_kind = bool(wanted.noun) and self.noun[-len(wanted.noun) :] == wanted.noun
        # In `/repos/{owner}/{repo}`, the list is `/repos` for both.
        above = (wanted.list_path or "").removesuffix("/{}")
        is_own_list = self._list_path in (wanted.list_path, above if is_of_its_kind else None)
        named = []
        if wanted.is_qualified or not is_own_list:
            named = list(filter(wanted.fits, self._references(wanted)))
        yield from (Offer(OWN_LIST if is_own_list else RELATED, value) for value in named)
        if is_of_its_kind or (is_own_list and not named):
            # The second key is for a path that says `id` and takes a slug, or the like.
            ranks = (OWN_LIST if is_own_list else RELATED, GUESS)
            yield from map(Offer, ranks, wanted.keys_of(self._record))
        if wanted.key == "path" or len(wanted.noun) > 1:  # `task_try_number` is a `try_number`.
            yield Offer(GUESS, self._fields.get((*wanted.noun[1:], *_noun(wanted.key))))

    def _references(self, wanted: WantedId) -> Iterator[Json]:
        """Yields the values by which this record, or its call's arguments, refer to `wanted`."""
        for name in wanted.names:
            yield from (known[name] for known in (self._fields, self._arguments) if name in known)
        inner = self._fields.get(wanted.noun)
        inner = inner[0] if isinstance(inner, list) and inner else inner
        if isinstance(inner, dict):  # Such as a repository's `owner`.
            yield from wanted.keys_of(inner)[:1]
        elif wanted.key == "id":  # Such as a task's `project: 7`.
            yield inner


def samples_of_list(tool: Tool, arguments: JsonObject, items: list[Json]) -> list[Sample]:
    """Samples a list: the first three items, the last, and those with a field's highest count."""
    records = [item if isinstance(item, dict) else {"id": item} for item in items]
    fullest: dict[str, tuple[int, int]] = {}
    for place, record in enumerate(records):
        for name, value in record.items():
            count = len(value) if isinstance(value, list) else value
            if type(count) is int and count > fullest.get(name, (0, 0))[0]:
                fullest[name] = count, place
    places = [0, len(records) - 1, 1, 2, *(place for _, place in fullest.values())]
    kept = [place for place in dict.fromkeys(places) if 0 <= place < len(records)]
    return [Sample(tool, arguments, records[place]) for place in kept[:_SAMPLES_OF_A_LIST]]


def sample_of_record(tool: Tool, arguments: JsonObject, record: JsonObject) -> Sample:
    """Makes a sample of a single record, taking it out of a wrapper such as `{"data": {...}}`."""
    for wrapper in ("data", "result", *(record if len(record) == 1 else ())):
        if "id" not in record and isinstance(record.get(wrapper), dict):
            return Sample(tool, arguments, record[wrapper])
    return Sample(tool, arguments, record)


def _is_count(value: Json) -> bool:
    return (type(value) is int and value > 0) or (isinstance(value, list) and bool(value))


@lru_cache(maxsize=16384)
def _noun(name: str) -> Noun:
    return tuple(map(stem, words(name)))


def _by_noun(record: JsonObject) -> dict[Noun, Json]:
    return {_noun(name): value for name, value in reversed(record.items()) if _noun(name)}


def _position(path: str) -> str:
    return _PLACEHOLDER.sub("{}", path)


def _list_path(path: str) -> str:
    """Returns `path` without final segments that name no kind of record.

    Both `/flows/filter` and `/flows/by-name/` give `/flows`.
    """
    segments = _position(path).split("/")
    while segments and segments[-1] != "{}" and _NOT_NOUNS.issuperset(words(segments[-1])):
        segments.pop()
    return "/".join(segments)


@lru_cache(maxsize=16384)
def _last_noun(path: str) -> Noun:
    nouns = (_noun(segment.partition(".")[0]) for segment in reversed(_list_path(path).split("/")))
    return next(filter(None, nouns), ())
