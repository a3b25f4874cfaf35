"""Finds the id of the record that a write made or changed, for the write log.

A wrong id misleads more than none, and the log is not encrypted. So whatever is in doubt, may be a
credential, or is redacted gives "".
"""

import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from msgspec import Raw

from transom.answers.members import IDS, WRAPPERS, is_record, names_an_id, scalar
from transom.answers.paths import folded, folded_steps
from transom.answers.secret_names import secrecy_of
from transom.model import Call, Json, Result, Tool, join_pointer
from transom.model.operation import without_variables
from transom.model.raw_json import Members, is_list, is_text, items_of, members_of
from transom.model.secrets import Secrecy
from transom.naming import printable, singular, word_set, words
from transom.problems import Problem
from transom.upstream import SecretMask
from transom.usage.secrets import is_known_secret
from transom.writes.reach import Reach, names_container

_LONGEST_ID = 128
_LONGEST_ANSWER = 256 * 1024
_MOST_WRAPPERS = 3
_VARIABLE = re.compile(r"\{([^{}]+)\}")
_FORMAT_SUFFIX = re.compile(r"\.(?:\{[^{}]+\}|json|xml)$")
_ROW_NUMBER = re.compile(r"[0-9]{1,10}")
_SECRET_VARIABLES = word_set("code otp pin nonce signature")
_COPYING = word_set("copy clone duplicate fork generate")
# Whoever has the id of one of these may be able to use it.
_CREDENTIALS = word_set(
    "token session key apikey secret password credential login invite invitation reset "
    "verification otp share voucher coupon"
)


class RecordIdFinder:
    """Finds the record of each write of one tool, in its path or else in its answer."""

    def __init__(self, tool: Tool, mask: SecretMask) -> None:
        self._mask = mask
        path = _FORMAT_SUFFIX.sub("", re.split(r"[?#]", tool.http.path)[0].rstrip("/"))
        segments = path.split("/")
        nouns = [name for name in map(without_variables, segments) if words(name)]
        reach, name = Reach(tool), words(tool.name)
        self._collection = segments[-1]
        # What the tool acts on: `order` for `POST /orders`, and for `cancel_order`.
        self._subjects = {_noun(each) for each in (*nouns[-1:], "_".join(name[1:])) if each}
        self._redacted = {folded_steps(each)[-1] for each in tool.output.redact}
        self._redacted.update(map(folded, tool.output.secrets().documented))
        self._is_possible = tool.kind != "builtin" and not reach.is_bulk
        # `/tokens/{id}/revoke` is about a token, and `/sessions/{id}/messages` about a message.
        about = [*name, *words(" ".join(nouns[-2 if _is_action(segments[-1]) else -1 :]))]
        variable = _record_variable(segments) if self._is_possible and not reach.creates else ""
        self._may_be_credential = (
            tool.source.internal_as == "credential"
            or _is_secret(variable)
            or any(singular(word) in _CREDENTIALS for word in (*about, *words(variable)))
        )
        self._argument = self._argument_for(variable, tool) if variable else ""
        # A POST to a record may make another, such as the refund of a charge.
        self._prefers_answer = tool.http.method == "POST"

    def in_path(self, call: Call) -> str:
        """Returns the id that the call's path gives, before anything is sent."""
        return self._checked(call.arguments.get(self._argument), call) if self._argument else ""

    def after(self, call: Call, result: Result, in_path: str) -> str:
        """Returns the id once the write has given `result`, whose secrets are already hidden."""
        # The id in an answer that is not plainly `ok` may be that of a job or of an error.
        is_plain = result.outcome == "ok" and not (result.pending or result.is_link)
        if not (self._is_possible and is_plain) or (in_path and not self._prefers_answer):
            return in_path
        with suppress(ValueError, RecursionError):  # The write must not fail for its log.
            found = self._id_in(result.data) if len(result.data) <= _LONGEST_ANSWER else None
            found = self._id_at(result.location) if found is None else found
            return self._checked(found, call) or in_path
        return in_path

    def _argument_for(self, variable: str, tool: Tool) -> str:
        """Returns the argument that fills `variable`, or "" if its value may not be logged."""
        # `{patient}` may be filled from a redacted field of any name.
        may_be_redacted = tool.output.redact and not names_an_id(variable)
        if may_be_redacted or _is_secret(variable) or self._is_hidden(variable, *IDS):
            return ""
        original = tool.http.path_arguments.get(variable, "")
        pointer, renamed = join_pointer([original]), tool.input.renamed
        name = next((name for name in renamed if renamed[name] == pointer), original)
        if pointer in tool.input.fixed or renamed.get(name, pointer) != pointer:
            return ""
        schema = tool.schema()["properties"].get(name)
        is_password = isinstance(schema, dict) and schema.get("format") == "password"
        return "" if is_password or self._is_hidden(name) else name

    def _id_in(self, data: Raw) -> str | None:
        """Returns the id of the answer's one record: "" if it is not kept, or `None` with none."""
        for _ in range(_MOST_WRAPPERS + 1):
            if is_list(data):
                if len(items := items_of(data)) != 1:
                    return ""
                data = items[0]
            members = members_of(data)
            inner = self._wrappers_in(members)
            own = [name for name in IDS if name in members and "jsonrpc" not in members]
            if own and any(is_record(members_of(members[name])) for name in inner):
                return ""  # One of the two is the id of an envelope or an event.
            if own := own or [name for name in members if self._is_subjects_id(name)]:
                return "" if self._is_hidden(own[0]) else _text_of(members[own[0]])
            if not inner and "kind" in members and "metadata" in members:
                inner = ["metadata"]  # Kubernetes keeps the id there.
            if len(inner) != 1:
                return None
            if self._is_hidden(inner[0]):
                return ""
            data = members[inner[0]]
        return None

    def _wrappers_in(self, members: Members) -> list[str]:
        """The members that may hold the record: a usual wrapper, or one named for the subject."""
        return [
            name
            for name, raw in members.items()
            if memoryview(raw)[0] in b"{[" and (name in WRAPPERS or _noun(name) in self._subjects)
        ]

    def _is_subjects_id(self, name: str) -> bool:
        """True for `order_id` in the answer of `POST /orders`, and not for `customer_id`."""
        return names_an_id(name) and _noun("_".join(words(name)[:-1])) in self._subjects

    def _id_at(self, location: str | None) -> str:
        """Returns the `17` of `Location: /orders/17`, if the write went to `/orders`."""
        if not location or self._redacted:  # It may repeat a redacted field of any name.
            return ""
        *_, collection, last = ["", *urlsplit(location).path.rstrip("/").split("/")]
        is_below = collection and collection == self._collection
        return unquote(_FORMAT_SUFFIX.sub("", last)) if is_below else ""

    def _is_hidden(self, *names: str) -> bool:
        return bool(self._redacted) and not self._redacted.isdisjoint(map(folded, names))

    def _checked(self, value: Json, call: Call) -> str:
        """Returns `value` as the log keeps it. A long one is left out, as a cut id is wrong."""
        if type(value) not in (str, int) or len(text := str(value)) > _LONGEST_ID or not text:
            return ""
        if self._may_be_credential and not _ROW_NUMBER.fullmatch(text):
            return ""
        encoded = text.encode(errors="replace")
        if is_known_secret(text) or self._mask.data(encoded, call.caller) is not encoded:
            return ""
        return shown if len(shown := printable(text)) <= _LONGEST_ID else ""


def was_refused(problem: Problem) -> bool:
    """Whether a failed write changed nothing, so that it has no record."""
    return problem.retryable or 400 <= problem.status < 500


def _record_variable(segments: list[str]) -> str:
    """Returns the path variable that names the changed record, or "" if none does.

    It ends the path, or comes just before an action, as in `/orders/{id}/cancel`.
    """
    *_, parent, last = ["", *segments]
    names = _VARIABLE.findall(parent if "{" not in last and _is_action(last) else last)
    if len(names) != 1 or not _COPYING.isdisjoint(words(without_variables(last))):
        return ""
    return "" if names_container(names[0]) else names[0]


def _is_action(segment: str) -> bool:
    """True for `cancel`, and not for `items`, whose records are not the one before it."""
    return any(singular(word) == word for word in words(without_variables(segment))[-1:])


def _is_secret(variable: str) -> bool:
    is_code = not _SECRET_VARIABLES.isdisjoint(words(variable)[-1:])
    return is_code or secrecy_of(variable) >= Secrecy.OPAQUE


def _noun(name: str) -> str:
    return "".join(map(singular, words(name)))


def _text_of(raw: Raw) -> str:
    """An id as text. A whole number keeps every digit, and 0 or less stands for no record."""
    if is_text(raw):
        return str(scalar(raw) or "")
    return bytes(raw).decode() if re.fullmatch(rb"[1-9][0-9]*", raw) else ""
