"""How many records a write reaches, and what its body is for, to judge by its route and name."""

import re
from functools import cached_property

from transom.model import Tool
from transom.model.operation import without_variables
from transom.naming import singular, word_set, words

_CREATING = word_set("create creates add adds new insert upload uploads")
_UPDATING = word_set("update updates set sets edit modify replace put patch save assign configure")
_EMPTYING = word_set("purge clear flush empty prune truncate clean cleanup invalidate evict")
_ON_THE_RECORD = word_set("delete remove destroy cancel revoke force hard soft permanent")
_MANY = word_set("bulk batch many multiple mass")
_CONTAINERS = word_set("collection table index bucket entity model type")
_SELF = word_set("me self current")
_SETTINGS = word_set("settings preferences prefs config configuration profile")
# `/tasks/{id}`, `/tasks({id})`, `/tasks/{id}:close` and `/tasks/{id}/close`, but no `/{id}/tasks`.
_ONE_RECORD = re.compile(r"\{([^{}]+)\}[^/{]*(?:/[^/{]*[^/{s])?$")


def creates(tool: Tool) -> bool:
    name = words(tool.http.operation_id or "")
    verbs = [*name[:2], *name[-1:], *words(tool.listing.summary)[:1]]
    is_post = tool.http.method == "POST" and tool.effect != "delete"
    return is_post and not _CREATING.isdisjoint(verbs)


def names_container(variable: str) -> bool:
    """Whether a path variable names a set of records, as `{table}` does."""
    return not _CONTAINERS.isdisjoint(words(variable))


class Reach:
    """Infers from a write's method, path and name whether it acts on one record or on many."""

    def __init__(self, tool: Tool) -> None:
        self._method, target = tool.http.method, tool.http.path
        self._path = re.split(r"[?#]", target)[0].rstrip("/")
        self._parent, self._last = ["", *self._path.split("/")][-2:]
        self._name = words(tool.http.operation_id or "")
        self._ending = words(without_variables(self._last))
        self._names_many = any(map(_is_plural, self._name[-1:]))
        self._words = [*self._name, *self._ending]
        said = words(tool.listing.summary)[:1] if tool.listing.summary != tool.http.route else []
        self._says_update = not (_UPDATING | _CREATING).isdisjoint([*self._words, *said])
        self.creates = creates(tool)
        self.deletes = tool.effect == "delete"
        self.empties = not _EMPTYING.isdisjoint(self._words)
        self.replaces = self._method == "PUT"
        self.updates = self._says_update or self._method in ("PUT", "PATCH")

    @cached_property
    def subjects(self) -> set[str]:
        """The nouns that the write acts on, such as `task` for `/tasks/archive`."""
        collections = [word for word in words(self._path) if _is_plural(word)]
        return {singular(word) for word in (*collections[-1:], *self._name[-1:])}

    @cached_property
    def is_bulk(self) -> bool:
        """Whether the name or path says bulk, batch or all. `updateScanAllSchedule` does not."""
        says_all = "all" in (*self._name[-1:], *self._ending) or (
            "all" in self._name and (self._names_many or self.deletes)
        )
        return says_all or not _MANY.isdisjoint(self._words)

    @cached_property
    def is_many(self) -> bool:
        """Whether the write is a bulk one, or its path or name ends in a plural."""
        return self.is_bulk or _is_plural(self._last) or self._names_many

    @cached_property
    def is_one(self) -> bool:
        """Whether the path names one record, which an action or a part may follow."""
        variable = _ONE_RECORD.search(self._path)
        has_id = bool(variable and not names_container(variable[1]))
        return (has_id or self._is_own) and not self.is_bulk

    @cached_property
    def is_record(self) -> bool:
        """Whether the path ends in one record, with no action or part after it."""
        return self.is_one and (self._is_own or not self._ending)

    @cached_property
    def needs_filter(self) -> bool:
        """Whether the write may reach every record if it has no filter."""
        changes_many = (
            self.deletes or self._method == "PATCH" or (self.is_bulk and not self.creates)
        )
        return changes_many and (self._is_part or not self.is_one)

    @cached_property
    def surely_needs_filter(self) -> bool:
        """As `needs_filter`, beyond doubt: `DELETE /items`, but not `PATCH /inventory`."""
        return self.needs_filter and (self.is_many or (self.deletes and not self.is_one))

    @cached_property
    def sets_body(self) -> bool:
        """Whether the body is a record's new content, whatever its fields are called."""
        puts_one = self.replaces and (self._says_update or "{" in self._path or not self.is_many)
        changes_one = self.is_record or puts_one or (self.is_one and self.updates)
        return self.creates or (changes_one and not self.is_bulk)

    @cached_property
    def mostly_sets_body(self) -> bool:
        """Whether the body is a record's content, except for sure filters such as `where`.

        False for a bulk write, and for a POST that is an action.
        """
        is_action = len(self._ending) > 1 and self._ending[0] in self._name[:1]
        posts_to_list = _is_plural(self._last) and not is_action
        updates_one = self._says_update and not self.is_many
        return not self.is_bulk and (self._method != "POST" or posts_to_list or updates_one)

    @property
    def _is_own(self) -> bool:
        """Whether the path names the caller's own record or settings, as `/me` does."""
        is_settings = self._last in _SETTINGS and not (self.deletes or _is_plural(self._parent))
        return self._last in _SELF or self._last.startswith("@") or is_settings

    @property
    def _is_part(self) -> bool:
        """True if the write acts on a collection inside one record, as `/zones/{id}/cache` is."""
        return not self.is_record and (
            self.empties
            or (self._method == "DELETE" and _ON_THE_RECORD.isdisjoint(self._ending))
            or (self._method == "PATCH" and self._says_update)
        )


def _is_plural(word: str) -> bool:
    return singular(word) != word and word not in _SETTINGS
