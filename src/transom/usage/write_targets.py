"""What a write's path and name say of the record that it acts on."""

import re

from transom.answers.members import names_an_id
from transom.answers.secret_names import secrecy_of
from transom.model import Tool, join_pointer
from transom.model.operation import without_variables
from transom.model.secrets import Secrecy
from transom.naming import singular, word_set, words
from transom.writes.reach import Reach, names_container

_VARIABLE = re.compile(r"\{([^{}]+)\}")
_FORMAT_SUFFIX = re.compile(r"\.(?:\{[^{}]+\}|json|xml)$")
_COPYING = word_set("copy clone duplicate fork generate")
# Whoever has the id of one of these may be able to use it.
_CREDENTIALS = word_set(
    "token session key apikey secret password credential login signin auth authenticate invite "
    "invitation reset verification otp pin code nonce signature share link voucher coupon"
)


class WriteTarget:
    """The record of a write, as far as its tool alone shows it."""

    def __init__(self, tool: Tool) -> None:
        path = re.split(r"[?#]", tool.http.path)[0]
        segments, reach, name = _segments_of(path), Reach(tool), words(tool.name)
        nouns = [noun for noun in map(without_variables, segments) if words(noun)]
        self._last = last = segments[-1]

        self.subject = nouns[-1] if nouns else "_".join(name[1:])
        """What the tool acts on: `orders` for `POST /orders`, and `order` for `cancel_order`."""
        self.is_collection = "{" not in path and not (_is_action(last) or reach.deletes)
        """True if a list in the answer has what was written, and not labels or search results."""
        self.variable = "" if reach.creates else _record_variable(segments)
        """The path variable that names the changed record, if one does."""
        self.argument = _argument_for(self.variable, tool) if self.variable else ""
        """The tool's argument that fills `variable`, if one does."""

        # `/tokens/{id}/revoke` is about a token, and `/sessions/{id}/messages` about a message.
        variables = _VARIABLE.findall("".join(segments[-2 if _is_action(last) else -1 :]))
        about = [*name, *nouns[-2 if _is_action(last) else -1 :], *variables]
        may_be_credential = (
            tool.source.internal_as == "credential"
            or any(singular(word) in _CREDENTIALS for word in words(" ".join(about)))
            or any(secrecy_of(each) >= Secrecy.OPAQUE for each in variables)
        )
        self.is_loggable = not (tool.kind == "builtin" or reach.is_bulk or may_be_credential)
        """False if there is no one record, or if its id may be a credential."""

    def id_below(self, path: str) -> str:
        """Returns the last segment of `path`, if the one before it ends the write's own path."""
        *_, parent, last = _segments_of(path)
        return last if parent and parent == self._last else ""


def _segments_of(path: str) -> list[str]:
    """Splits a path, without its `.json`. Empty segments in front make at least three."""
    return ["", "", *_FORMAT_SUFFIX.sub("", path.rstrip("/")).split("/")]


def _record_variable(segments: list[str]) -> str:
    """Returns the variable that ends the path, or comes before an action: `/orders/{id}/cancel`."""
    if not _COPYING.isdisjoint(words(without_variables(segments[-1]))):
        return ""
    has_action = "{" not in segments[-1] and _is_action(segments[-1])
    *before, own = segments[:-1] if has_action else segments
    names: list[str] = _VARIABLE.findall(own)
    if len(names) != 1 or names_container(names[0]):
        return ""
    # The text just before the variable, which `/tasks({id})` has in the same segment.
    label = own.partition("{")[0] or without_variables(before[-1])
    if words(label) and not _is_action(label):
        return names[0]
    # After a verb it may be a value: `/accounts/{id}/withdraw/{amount}`, `/{id}/assign/{user_id}`.
    is_nested = any("{" in segment for segment in before)
    follows_verb = is_nested and not {*words(label)} <= {*words(names[0])}
    return names[0] if names_an_id(names[0]) and not follows_verb else ""


def _is_action(segment: str) -> bool:
    """True for `cancel`, and not for `items`, whose records are not the one before it."""
    return any(singular(word) == word for word in words(without_variables(segment))[-1:])


def _argument_for(variable: str, tool: Tool) -> str:
    """Follows a rename. A variable that is fixed or is a password has no argument to log."""
    original = tool.http.path_arguments.get(variable, "")
    pointer, renamed = join_pointer([original]), tool.input.renamed
    name = next((name for name in renamed if renamed[name] == pointer), original)
    if pointer in tool.input.fixed or renamed.get(name, pointer) != pointer:
        return ""
    schema = tool.schema()["properties"].get(name)
    return "" if isinstance(schema, dict) and schema.get("format") == "password" else name
