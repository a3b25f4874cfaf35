"""Finds the id of the record that a write made or changed, for the write log.

A wrong id misleads more than none, and the log is not encrypted. So an id that is in doubt, may be
a credential, or is redacted gives "".
"""

import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from msgspec import DecodeError, Raw

from transom.answers.members import IDS, WRAPPERS, is_record, names_an_id, scalar
from transom.answers.paths import folded, folded_steps
from transom.model import Call, Json, Result, Tool
from transom.model.raw_json import Members, is_list, is_text, items_of, members_of
from transom.naming import cached_by_name, printable, singular, words
from transom.problems import Problem
from transom.upstream import SecretMask
from transom.usage.secrets import is_known_secret
from transom.usage.write_targets import WriteTarget

_LONGEST_ID = 128
_LONGEST_ANSWER = 256 * 1024
_MOST_WRAPPERS = 3
# As numbers, these are the owner of a file or a process.
_ONLY_AS_TEXT = ("uid", "gid", "sid")


class RecordIdFinder:
    """Finds the record of each write of one tool, in the path or in the answer."""

    def __init__(self, tool: Tool, mask: SecretMask) -> None:
        self._mask = mask
        self._redacted = {folded_steps(path)[-1] for path in tool.output.redact}
        self._redacted.update(map(folded, tool.output.secrets().documented))
        self._target = target = WriteTarget(tool)
        self._subject = _noun(target.subject) or None
        # `{patient}` may be filled from a redacted field of any name.
        is_hidden = self._is_hidden(target.variable, target.argument, *IDS) or (
            tool.output.redact and not names_an_id(target.variable)
        )
        self._argument = "" if is_hidden else target.argument

    def find(self, call: Call, outcome: Result | Problem) -> str:
        """Returns the id, or "". The secrets in `outcome` must already be hidden."""
        if not self._target.is_loggable:
            return ""
        in_path = self._checked(call.arguments.get(self._argument), call) if self._argument else ""
        if isinstance(outcome, Problem):
            changed_nothing = outcome.retryable or 400 <= outcome.status < 500
            return "" if changed_nothing else in_path
        # The id in an answer that is not plainly `ok` may be that of a job or of an error.
        is_plain = outcome.outcome == "ok" and not (outcome.pending or outcome.is_link)
        if is_plain and (not in_path or call.tool.http.method == "POST"):
            # The write must not fail for its log.
            with suppress(DecodeError, ValueError, RecursionError):
                return self._checked(self._in_answer(outcome, in_path), call) or in_path
        return in_path

    def _in_answer(self, result: Result, in_path: str) -> str:
        """Returns the id of the answer's one record, which may lie inside wrappers."""
        data = result.data
        if len(data) > _LONGEST_ANSWER:
            return ""
        for _ in range(_MOST_WRAPPERS + 1):
            if is_list(data):
                if not self._target.is_collection or len(items := items_of(data)) != 1:
                    return ""
                data = items[0]
            members = members_of(data)
            ids, wrappers = self._ids_in(members), self._wrappers_in(members)
            if ids:
                # With a record inside, this id may be that of an envelope or an event.
                is_envelope = any(is_record(members_of(members[name])) for name in wrappers)
                # An action's answer is a new record only if it refers to the path's, as a refund
                # does to its charge. Otherwise it may be any record, such as an assignee.
                is_related = not in_path or in_path in map(_text_of, members.values())
                is_kept = is_related and not is_envelope and not self._is_hidden(ids[0])
                return _text_of(members[ids[0]]) if is_kept else ""
            if len(wrappers) != 1 or self._is_hidden(wrappers[0]):
                break
            data = members[wrappers[0]]
        return self._in_location(result.location)

    def _ids_in(self, members: Members) -> list[str]:
        """The members that hold the object's own id: `id` and the like, or else `order_id`."""
        if is_record(members) and "jsonrpc" not in members:
            own = [name for name in IDS if name in members]
            if own := [name for name in own if name not in _ONLY_AS_TEXT or is_text(members[name])]:
                return own
        return [name for name in members if _owner_of(name) == self._subject]

    def _wrappers_in(self, members: Members) -> list[str]:
        """The members that may hold the record: a usual wrapper, or one named for the subject."""
        # Kubernetes keeps the id under `metadata`.
        usual = (*WRAPPERS, "metadata") if "apiVersion" in members else WRAPPERS
        return [
            name
            for name, raw in members.items()
            if (name in usual or _noun(name) == self._subject) and memoryview(raw)[0] in b"{["
        ]

    def _in_location(self, location: str | None) -> str:
        """Returns the `17` of `Location: /orders/17`, if the write went to `/orders`."""
        if not location or self._redacted:  # It may repeat a redacted field of any name.
            return ""
        return unquote(self._target.id_below(urlsplit(location).path))

    def _is_hidden(self, *names: str) -> bool:
        return bool(self._redacted) and not self._redacted.isdisjoint(map(folded, names))

    def _checked(self, value: Json, call: Call) -> str:
        """Returns `value` as the log keeps it. A long one is left out, since a cut id is wrong."""
        if type(value) not in (str, int) or not 0 < len(text := str(value)) <= _LONGEST_ID:
            return ""
        if "\N{REPLACEMENT CHARACTER}" in text:  # The API's own bytes were lost.
            return ""
        encoded = text.encode(errors="replace")
        if is_known_secret(text) or self._mask.data(encoded, call.caller) is not encoded:
            return ""
        return shown if len(shown := printable(text)) <= _LONGEST_ID else ""


@cached_by_name
def _noun(name: str) -> str:
    return "".join(map(singular, words(name)))


@cached_by_name
def _owner_of(name: str) -> str:
    """Returns `order` for `order_id`, and "" for a name that is no id."""
    return _noun("_".join(words(name)[:-1])) if names_an_id(name) else ""


def _text_of(raw: Raw) -> str:
    """An id as text. A whole number keeps every digit, and 0 or less stands for no record."""
    if is_text(raw):
        return str(scalar(raw) or "")
    return bytes(raw).decode() if re.fullmatch(rb"[1-9][0-9]*", raw) else ""
