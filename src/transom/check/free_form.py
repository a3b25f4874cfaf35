"""Recognises a tool whose caller chooses what it runs: an operation, request, script or query.

Arguments alone do not prove it, since a tool that saves a webhook also takes a method and a path.
So a tool is certain only if its name says the same.
"""

import re
from typing import Literal, NamedTuple

from transom.check.results import ToolEntry
from transom.model import JsonObject
from transom.naming import word_set, words
from transom.openapi.document import as_list, as_object
from transom.schema.subschemas import COMPOSITION, flatten, local_resolver

_RUNNING = word_set("call run execute exec invoke eval evaluate dispatch")
_SENDING = word_set("request api http rest proxy fetch")
# A tool whose name starts with one of these stores or looks up such things, and does not run them.
_OTHER_VERBS = word_set(
    "create add update edit set delete save register validate get list search find describe"
)
_SELECTORS = word_set("operation operationid operationname tool toolname function functionname")
# These select an operation in some tools, and are plain data in many more.
_VAGUE_SELECTORS = word_set("action method name command")
_BAGS = word_set("arguments args parameters params input inputs payload")
_PATHS = word_set("path endpoint apipath route")
_SCRIPTS = word_set("code script")
_QUERIES = word_set("sql graphql")
_LANGUAGE = re.compile(r"python|javascript|typescript|\b(?:js|lua|starlark)\b", re.IGNORECASE)
_HTTP_METHOD = re.compile(r"\b(?:GET|HEAD|OPTIONS|POST|PUT|PATCH|DELETE)\b")


class FreeForm(NamedTuple):
    kind: Literal["operation", "request", "script", "query"]
    argument: str
    """The argument by which the caller chooses."""
    is_certain: bool
    methods: frozenset[str] = frozenset()
    """The HTTP methods that a request may have. `*` means that the schema does not say."""


def free_form(tool: ToolEntry) -> FreeForm | None:
    name = words(tool.name)
    if not name or name[0] in _OTHER_VERBS:
        return None
    arguments = _Arguments(tool.input_schema)
    return (
        _request(name, arguments)
        or _operation(name, arguments)
        or _script(name, arguments, tool.description)
        or _query(name, arguments)
    )


def _request(name: list[str], arguments: "_Arguments") -> FreeForm | None:
    path = arguments.text(_PATHS)
    if (target := path or arguments.text(word_set("url"))) and arguments.http_methods():
        says_so = name[-1] in _SENDING | _RUNNING and not _SENDING.isdisjoint(name)
        return FreeForm("request", target, says_so, arguments.http_methods())
    if path and "api" in name and name[-1] in _SENDING | _RUNNING | {"get", "post"}:
        return FreeForm("request", path, is_certain=True)
    return None


def _operation(name: list[str], arguments: "_Arguments") -> FreeForm | None:
    if not arguments.has_open_object(_BAGS):
        return None
    runs = not _RUNNING.isdisjoint(name)
    if selector := arguments.text(_SELECTORS, or_choice=True):
        return FreeForm("operation", selector, runs)
    if runs and (selector := arguments.text(_VAGUE_SELECTORS, or_choice=True)):
        return FreeForm("operation", selector, "tool" in name)
    return None


def _script(name: list[str], arguments: "_Arguments", description: str) -> FreeForm | None:
    if _RUNNING.isdisjoint(name) or not (code := arguments.text(_SCRIPTS)):
        return None
    # With no language named, the argument may be the id of a stored script.
    has_language = bool(_LANGUAGE.search(description + arguments.about(code)))
    is_likely = has_language or not _SCRIPTS.isdisjoint(name)
    return FreeForm("script", code, has_language) if is_likely else None


def _query(name: list[str], arguments: "_Arguments") -> FreeForm | None:
    query = arguments.text(_QUERIES if _QUERIES.isdisjoint(name) else _QUERIES | {"query"})
    return FreeForm("query", query, is_certain=True) if query else None


class _Arguments:
    """A tool's top-level arguments, found by their names in any case and punctuation."""

    def __init__(self, schema: JsonObject) -> None:
        resolve = local_resolver(schema)
        self._parts = {
            name: list(flatten([inner], resolve, COMPOSITION))
            for name, inner in as_object(schema.get("properties")).items()
        }

    def text(self, names: frozenset[str], *, or_choice: bool = False) -> str | None:
        """The first such argument that takes any text or, with `or_choice`, one of a list."""
        for name in self._named(names):
            if or_choice if self._choices(name) else "string" in self._types(name):
                return name
        return None

    def has_open_object(self, names: frozenset[str]) -> bool:
        return any(
            "object" in self._types(name)
            and not any(part.get("properties") for part in self._parts[name])
            for name in self._named(names)
        )

    def http_methods(self) -> frozenset[str]:
        for name in self._named(word_set("method httpmethod verb")):
            if choices := self._choices(name):
                return frozenset(_HTTP_METHOD.findall(" ".join(choices).upper()))
            return frozenset(_HTTP_METHOD.findall(self.about(name)) or ["*"])
        return frozenset()

    def about(self, name: str) -> str:
        return "".join(f" {part.get('description', '')}" for part in self._parts[name])

    def _named(self, names: frozenset[str]) -> list[str]:
        return [name for name in self._parts if "".join(words(name)) in names]

    def _types(self, name: str) -> list[object]:
        stated = (part.get("type") for part in self._parts[name])
        return [kind for each in stated for kind in as_list(each)]

    def _choices(self, name: str) -> list[str]:
        listed = ([*as_list(part.get("enum")), part.get("const")] for part in self._parts[name])
        return [value for values in listed for value in values if isinstance(value, str)]
