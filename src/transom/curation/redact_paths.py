"""Finds the `redact` paths that cannot match, and so would leave their fields in every answer."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from transom.answers.paths import folded, folded_steps, steps
from transom.model import Json, Tool
from transom.naming import toml_value
from transom.schema.subschemas import walk

# A pointer, JSONPath, a wildcard, a list in one string, an index, or a step with no name.
_OTHER_SYNTAX = re.compile(r"""^/|^\$(\.|\[|$)|[*,]|\[[\d'"?-]|(^|\.)\s*(\.|$)""")
_SHORTEST_TYPO = 5


def redact_mistakes(tools: Iterable[Tool], for_all: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields a message and a tool's name for each `redact` path that cannot match.

    `for_all` is `[tools] redact`, and the tool's name is empty for its paths.
    """
    users: dict[str, list[Tool]] = defaultdict(list, {path: [] for path in for_all})
    for tool in tools:
        for path in tool.output.redact:
            users[path].append(tool)
    for path, its_tools in users.items():
        name = "" if path in for_all else its_tools[0].name
        where = f"The redact of {name}" if name else "[tools] redact"
        if _OTHER_SYNTAX.search(".".join(steps(path))):
            yield f"{where}: {toml_value(path)} would match nothing. {_advice_on(path)}", name
        elif (meant := _meant_by(path, its_tools)) and not _is_among(meant, users):
            message = (
                f"{where}: no answer is known to have {toml_value(path)}. Did you mean "
                f"{toml_value(meant)}? If the API has both, list both."
            )
            yield message, name


def _advice_on(path: str) -> str:
    if re.search(r"\w\*|\*\w", path):
        return "There are no wildcards: list each field."
    names = (re.findall(r"[^\s/.\[\]'\"*]+", each) for each in path.split(","))
    dotted = (".".join(n for n in each if n != "$" and not n.isdecimal()) for each in names)
    example = toml_value(list(filter(None, dotted)) or ["owner.email"])
    return f"Write dotted paths, which match at any depth and through lists: {example}."


def _is_among(path: str, others: Iterable[str]) -> bool:
    return folded_steps(path) in map(folded_steps, others)


def _meant_by(path: str, tools: Iterable[Tool]) -> str | None:
    """Returns the declared path that `path` seems to be a misspelling of, or `None`.

    An unknown path that resembles no declared one may name a field that the document omits.
    """
    names = folded_steps(path)
    unknown, declared = set(names), {}
    for field in _answer_fields(tools):
        declared[name := folded(field)] = field
        unknown.discard(name)
        if not unknown:
            return None
    # The path starts with the `data` of transom's own envelope.
    if names[0] == "data" and unknown == {"data"}:
        return path.partition(".")[2] or None
    meant = [
        declared.get(name) or next((declared[d] for d in declared if _is_typo(name, d)), "")
        for name in names
    ]
    return ".".join(meant) if all(meant) else None


def _answer_fields(tools: Iterable[Tool]) -> Iterator[str]:
    """Yields the field names in the tools' answer schemas, walking each shared definition once."""
    seen: dict[int, Json] = {}  # Holding each schema keeps its `id` from being reused.
    for tool in tools:
        root = dict(tool.output.schema())
        for schema in (*root.pop("$defs", {}).values(), root):
            if id(schema) not in seen:
                seen[id(schema)] = schema
                for _, part in walk(schema):
                    yield from part.get("properties", ())


def _is_typo(given: str, known: str) -> bool:
    """Returns True if the names differ by two swapped letters, or by one letter more or less.

    A replaced letter does not count, since real names often differ in one letter.
    """
    short, long = sorted((given, known), key=len)
    if len(long) < _SHORTEST_TYPO or len(long) > len(short) + 1:
        return False
    same = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    short, long = short[same:], long[same:]
    return short in (long[1:], long[1::-1] + long[2:])
