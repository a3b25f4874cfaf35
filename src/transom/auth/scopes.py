"""The scopes that a server has, and which of them a key or login can grant."""

import re
from collections.abc import Collection, Iterable

from transom.config.table import DEFAULT_SCOPES
from transom.model import Caller

_WRITE = re.compile(r"(^|:)write$")


class Scopes:
    """The scopes that one server knows and advertises, and which of them imply which."""

    def __init__(
        self,
        configured: Iterable[str] | None,
        own: Iterable[str],
        groups: Iterable[str],
        of_reads: Iterable[str] = (),
    ) -> None:
        """`own` are those that tools name for themselves, `groups` those made from tags, and
        `of_reads` those that a read, a resource or a prompt names.
        """
        self._own = frozenset(own)
        self.advertised = tuple(dict.fromkeys(configured or (*DEFAULT_SCOPES, *sorted(self._own))))
        self.widest = frozenset({*DEFAULT_SCOPES, *self._own})
        """The fewest scopes that together allow everything."""
        self._known = {*self.advertised, *self.widest, *groups}
        # What the settings add for the issuer, such as `openid`, opens no tool.
        unrelated = (s for s in self.advertised if s not in self._own and not _WRITE.search(s))
        self._enough_to_read = {"read", *of_reads, *unrelated}

    def known(self, scope: str) -> tuple[str, ...]:
        """The words of a `scope` parameter that mean something here."""
        return tuple(dict.fromkeys(word for word in scope.split() if word in self._known))

    def common(self, first: Collection[str], second: Collection[str]) -> tuple[str, ...]:
        """The intersection of two sets of scopes: the access that both of them allow."""
        shared = []
        for scope in (*first, *sorted(second)):
            # `read` and `issue:write` have `issue:read` in common, which neither names.
            forms = (scope, _WRITE.sub(r"\1read", scope))
            shared += [s for s in forms if self.covers(first, s) and self.covers(second, s)][:1]
        return tuple(dict.fromkeys(shared))

    def for_reading(self, scopes: Collection[str]) -> tuple[str, ...]:
        """The part of `scopes` that a read-only address can use."""
        return self.common(scopes, self._enough_to_read)

    def broader_than_needed(self, asked: Collection[str]) -> set[str]:
        """The broad scopes, such as `write`, that are asked for beside a narrower one.

        A client that is told to add `issue:write` also repeats the `write` of its first request.
        """
        narrow = [scope for scope in asked if ":" in scope and scope not in self.advertised]
        levels = {s.rpartition(":")[2]: s for s in narrow}
        return {level for level, s in levels.items() if level in asked and self.covers([level], s)}

    def covers(self, held: Collection[str], scope: str) -> bool:
        holder = Caller("", scopes=frozenset(held))
        if holder.has_scope(scope):
            return True
        group, _, level = scope.rpartition(":")
        # `write` covers `issue:write`, unless that would open a tool with a scope of its own.
        opens_more = any(
            own in self._own and not holder.has_scope(own) for own in (scope, f"{group}:read")
        )
        return level in DEFAULT_SCOPES and holder.has_scope(level) and not opens_more
