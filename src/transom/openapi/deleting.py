"""Finds the values in a tool's schema that order a deletion, such as `action: "delete"`.

Most enums that hold such a word only name something: a filter, a permission, an event, or what a
rule will do later. The field's name, its parents' names and the tool's subject tell them apart.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from transom.model import Json, JsonObject, Tool
from transom.model.deleting import ANY, DeletingField
from transom.naming import singular, word_set, words
from transom.openapi.effects import (
    READING,
    is_deleting_phrase,
    last_segment,
    looks_like_a_read,
    starts_to_delete,
)
from transom.schema.subschemas import COMPOSITION, flatten, local_resolver

_SAME_FIELD = (*COMPOSITION, "then", "else", "items", "prefixItems")
_ACTIONS = word_set("action operation op command cmd method verb do act mode function func")
_STORED_ACTIONS = word_set(
    """permission privilege scope grant role acl access capability policy rule trigger automation
    webhook hook filter audit"""
)
_PAST_ACTIONS = word_set("log event history activity change revision")
_NAMING_PARENTS = _STORED_ACTIONS | word_set(
    """where condition on when if after behavior behaviour strategy setting preference allow allowed
    deny denied notify subscribe"""
)
_NAMING_FIELDS = _NAMING_PARENTS | word_set(
    """event topic status state reason sort order by field column include exclude expand default
    last category icon label right"""
)
_RUNS_ACTIONS = word_set("bulk batch action manage execute perform proxy")
# In an enum that has one of these, `remove` deletes a role or a rule. It is not an action that the
# role allows or the rule performs.
_MANAGING = word_set("add assign attach grant enable disable")
_LISTING = word_set("list search find count filter")


def find_deleting(tool: Tool) -> DeletingField | None:
    """Returns the tree of fields whose values can make a call of `tool` delete.

    Returns `None` if no value deletes, or if every call does. It builds the tool's schema.
    """
    return None if tool.effect == "delete" else _Finder(tool).root()


class _Finder:
    def __init__(self, tool: Tool) -> None:
        self._schema = tool.schema()
        self._parts = partial(flatten, resolve=local_resolver(self._schema), through=_SAME_FIELD)
        self._reads = tool.effect == "read" or looks_like_a_read(tool)
        subject, name = (
            _nouns(last_segment(tool.http.path) or tool.name),
            _nouns(tool.name),
        )
        self._lists = bool(name & _LISTING)
        self._runs_actions = bool((subject | name) & _RUNS_ACTIONS)
        self._stores_actions = bool(subject & _STORED_ACTIONS) and not self._runs_actions
        self._reads_actions = self._reads and bool(subject & (_STORED_ACTIONS | _PAST_ACTIONS))

    def root(self) -> DeletingField | None:
        root = DeletingField()
        known: dict[tuple[object, ...], DeletingField] = {}
        parents: dict[DeletingField, list[tuple[DeletingField, str]]] = defaultdict(list)
        queue = [(root, [self._schema])]
        for parent, parent_parts in queue:
            variants = _variant_names(parent_parts)
            for name, schemas in _fields(parent_parts).items():
                if not _NAMING_PARENTS.isdisjoint(_nouns(name)) and name not in variants:
                    continue
                if (key := (name, *map(id, schemas))) not in known:
                    parts = list(self._parts(schemas))
                    values = (ANY,) if name in variants else self._values(name, parts)
                    known[key] = DeletingField(values, _default(name, parts))
                    queue.append((known[key], parts))
                parents[known[key]].append((parent, name))
        _link([each for each in known.values() if each.values], parents)
        return root if root.fields else None

    def _values(self, name: str, parts: list[JsonObject]) -> tuple[str, ...]:
        listed = (each for part in parts for each in part.get("enum") or [part.get("const")])
        values = list(dict.fromkeys(each for each in listed if isinstance(each, str)))
        if not (values and self._gives_orders(name, parts, values)):
            return ()
        is_action = _nouns(name) & _ACTIONS
        return tuple(filter(is_deleting_phrase if is_action else starts_to_delete, values))

    def _gives_orders(self, name: str, parts: list[JsonObject], values: list[str]) -> bool:
        """Returns True if the enum field `name` chooses what this call does, as `action` may.

        It does not if it only names an action, as in a list of permissions or a filter on a log.
        `parts` are the field's schemas, and `values` its enum values.
        """
        nouns, whole = _nouns(name), set(map(str.lower, values))
        if nouns & _NAMING_FIELDS or self._reads_actions:
            return False
        if self._stores_actions and not whole & _MANAGING:
            return False
        if "post" in whole and whole & {"get", "put"}:
            # An HTTP method is mostly that of a later request, as in a monitor.
            return self._runs_actions or name == "_method" or "override" in nouns
        is_action = bool(nouns & _ACTIONS)
        offers_reads = any(READING.intersection(words(value)) for value in values)
        if self._reads:
            says_filter = any("filter" in str(part.get("description")).lower() for part in parts)
            return is_action and not says_filter and (offers_reads or not self._lists)
        if any("items" in part for part in parts):
            # A list such as `["read", "delete"]` is a set of permissions or events.
            return is_action and (self._runs_actions or not offers_reads)
        return True


def _fields(parts: Iterable[JsonObject]) -> dict[str, list[Json]]:
    fields = defaultdict(list)
    for part in parts:
        for name, schema in part.get("properties", {}).items():
            fields[name].append(schema)
        if isinstance(others := part.get("additionalProperties"), dict):
            fields[ANY].append(others)
    return fields


def _variant_names(parts: Iterable[JsonObject]) -> set[str]:
    """The deleting members of an enum that is written as `{"upsert": …}` or `{"delete": …}`."""
    sole = {
        part["required"][0]
        for part in parts
        if len(part.get("properties", ())) == 1 and part.get("required") == [*part["properties"]]
    }
    return set(filter(is_deleting_phrase, sole)) if len(sole) > 1 else set()


def _default(name: str, parts: Iterable[JsonObject]) -> Json:
    """Returns a field's default. That of `body` is `{}`, as its fields' defaults always apply."""
    return next((p["default"] for p in parts if "default" in p), {} if name == "body" else None)


def _link(
    deleting: list[DeletingField], parents: dict[DeletingField, list[tuple[DeletingField, str]]]
) -> None:
    """Links the `deleting` fields to the root through their parents.

    Other fields stay unlinked, so that a call is checked only where a value can delete.
    """
    queue, reached = list(deleting), set(deleting)
    for each in queue:
        for parent, name in parents[each]:
            parent.fields[name] = each
            if parent not in reached:
                reached.add(parent)
                queue.append(parent)


def _nouns(name: str) -> set[str]:
    """Returns the words of `name`, each also in the singular."""
    return {form for word in words(name) for form in (word, singular(word))}
