"""Arguments to probe a tool with: from lists that were already read, or from its examples."""

from collections.abc import Iterator
from typing import NamedTuple

from transom.model import Json, JsonObject, Tool
from transom.naming import words
from transom.paging.names import SIZE_PARAMETERS, normalize
from transom.schema.subschemas import COMPOSITION, flatten, local_resolver
from transom.search.text import stems

_KEY_WORDS = frozenset({"id", "uid", "uuid", "name", "slug", "key", "number", "index"})
_KEY_FIELDS = ("uid", "id", "uuid", "login", "username", "slug", "name", "key", "sha")
_LISTING_WORDS = ("search", "filter", "list", "query", "paginate")
_ITEMS_KEPT = 3


class InputField(NamedTuple):
    """An argument of a tool, or a field of one that is an object."""

    path: tuple[str, ...]
    keywords: JsonObject
    """Those of its schema and of all that the schema includes."""
    types: frozenset[str]
    is_required: bool

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def least(self) -> int:
        return max(1, int(self.keywords.get("minimum", 1)))

    @property
    def most(self) -> int:
        return int(self.keywords.get("maximum", 2**31))

    def put(self, arguments: JsonObject, value: Json) -> JsonObject:
        value = str(value) if self.types == {"string"} else value
        if len(self.path) > 1:
            value = (arguments.get(self.path[0]) or {}) | {self.name: value}
        return arguments | {self.path[0]: value}


def input_fields(tool: Tool) -> list[InputField]:
    root = tool.schema()

    def fields_of(schema: Json, path: tuple[str, ...]) -> Iterator[InputField]:
        for holder in flatten([schema], local_resolver(root), COMPOSITION):
            for name, inner in holder.get("properties", {}).items():
                parts = list(flatten([inner], local_resolver(root), COMPOSITION))
                keywords = {key: value for part in reversed(parts) for key, value in part.items()}
                kinds = (part.get("type", []) for part in parts)
                types = {t for kind in kinds for t in ([kind] if isinstance(kind, str) else kind)}
                is_required = name in holder.get("required", ())
                yield InputField((*path, name), keywords, frozenset(types - {"null"}), is_required)
                if not path:
                    yield from fields_of(inner, (name,))

    return list(fields_of(root, ()))


def size_argument(tool: Tool) -> InputField | None:
    fields = [
        one
        for one in input_fields(tool)
        if one.types & {"integer", "number", "string"} or not one.types
    ]
    return next((f for name in SIZE_PARAMETERS for f in fields if normalize(f.name) == name), None)


class _ListedItem(NamedTuple):
    """An item of a list, and the call that gave it."""

    tool: Tool
    arguments: JsonObject
    item: JsonObject


class ArgumentFinder:
    def __init__(self, given: dict[str, JsonObject]) -> None:
        """`given` holds arguments by tool, and under `*` those for any tool that requires them."""
        self._given = given
        self._samples: list[_ListedItem] = []

    def learn(self, tool: Tool, arguments: JsonObject, items: list[Json]) -> None:
        kept = (item for item in items[:_ITEMS_KEPT] if isinstance(item, dict))
        self._samples += (_ListedItem(tool, arguments, item) for item in kept)

    def missing(self, tool: Tool) -> list[InputField]:
        return self._start(tool)[1]

    def not_found(self, tool: Tool) -> list[InputField]:
        """The required arguments that no list has a value for, or all if no one item has them."""
        missing, path = self.missing(tool), _path(tool)
        lacking = [
            f for f in missing if all(_value_from(s, f, path) is None for s in self._samples)
        ]
        return lacking or missing

    def from_lists(self, tool: Tool) -> list[JsonObject]:
        """Whole sets of arguments. The ids of each come from one item, so that they fit."""
        known, missing = self._start(tool)
        if not missing:
            return [known]
        found: list[JsonObject] = []
        path = _path(tool)
        samples = (sample for sample in self._samples if sample.tool.api == tool.api)
        for sample in sorted(samples, key=lambda one: not path.startswith(_path(one.tool))):
            arguments = known
            for wanted in missing:
                if (value := _value_from(sample, wanted, path)) is None:
                    break
                arguments = wanted.put(arguments, value)
            else:
                found += [arguments] * (arguments not in found)
        return found

    def from_examples(self, tool: Tool) -> list[JsonObject]:
        """Only what is required is taken, as an example's filters would hide most of a list."""
        arguments, missing = self._start(tool)
        example = next(iter(tool.examples()), {})
        for wanted in missing:
            holder = example if len(wanted.path) == 1 else example.get(wanted.path[0])
            value = holder.get(wanted.name) if isinstance(holder, dict) else None
            if (value := _stated(wanted) if value is None else value) is None:
                return []
            arguments = wanted.put(arguments, value)
        return [arguments]

    def _start(self, tool: Tool) -> tuple[JsonObject, list[InputField]]:
        """The arguments that need no search, and the required ones that are left."""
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


def _value_from(sample: _ListedItem, wanted: InputField, path: str) -> Json:
    """What `sample` knows of an id that a tool at `path` requires."""
    name, item = wanted.name, sample.item
    noun = words(name.removesuffix("name"))
    noun = noun if _KEY_WORDS.isdisjoint(noun[-1:]) else noun[:-1]
    if noun and name in sample.arguments:
        return sample.arguments[name]
    before, is_in_path, _ = path.partition(f"/{{{name}}}")
    nouns = [stems(" ".join(noun)), stems(before.rpartition("/")[2] * bool(is_in_path))]
    if noun and isinstance(inner := item.get("_".join(noun)), dict):  # An item's `owner`.
        return _key_of(inner, wanted)
    if _noun_of(sample.tool) in filter(None, nouns):
        return _key_of(item, wanted)
    return item.get(name) if noun and _fits(item.get(name), wanted) else _stated(wanted, "enum")


def _key_of(item: JsonObject, wanted: InputField) -> Json:
    last_word = "".join(words(wanted.name)[-1:])
    names = (wanted.name, "number" if last_word == "index" else last_word, *_KEY_FIELDS)
    return next((item[name] for name in names if _fits(item.get(name), wanted)), None)


def _fits(value: Json, wanted: InputField) -> bool:
    if type(value) is int:
        return wanted.types != {"string"} or words(wanted.name)[-1:] in (["id"], ["index"])
    return isinstance(value, str) and bool(value) and not wanted.types & {"integer", "number"}


def _stated(wanted: InputField, *keywords: str) -> Json:
    """A value that the schema itself offers."""
    for keyword in keywords or ("default", "example", "examples", "enum"):
        value = wanted.keywords.get(keyword)
        if keyword in ("examples", "enum") and isinstance(value, list):
            value = next(iter(value), None)
        if value is not None:
            return value
    return None


def _path(tool: Tool) -> str:
    """Without a last segment such as `search`."""
    path = tool.route.partition(" ")[2].rstrip("/")
    above, _, last = path.rpartition("/")
    return above if last in _LISTING_WORDS else path


def _noun_of(tool: Tool) -> list[str]:
    return stems(_path(tool).rpartition("/")[2] or "".join(words(tool.name)[-1:]))
