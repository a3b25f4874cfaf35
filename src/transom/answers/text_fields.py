"""Recognises the name of a redacted field in text, and tells a field from a word in a sentence."""

import json
import re
from collections.abc import Iterable, Sequence

from transom.answers.paths import PathTree, folded, squeezed
from transom.problems import Problem

_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\/)+")
# Zero bytes are what is left of UTF-16 that was read as UTF-8.
_PLAIN = {"%5b": "[", "%5d": "]", "&lt;": "<", "&gt;": ">", "&quot;": '"', "\0": "", "\r": "\n"}
_BETWEEN_STEPS = re.compile(r"[./:\[\]*]+|(?<=[^\W_])__")
_TAG_NAME = re.compile(r"(<!\[CDATA\[.*?]]>|<!--.*?-->)|</?[^\s<>]++", re.DOTALL)
_ARTICLES = ("a", "an", "the", "by", "via", "per", "our", "your", "or", "us")
_NO_ARTICLE = "".join(rf"(?<!\b{word} )" for word in _ARTICLES)

# How text names a field. NAME stands for the last step of any path. Repeats are bounded or
# possessive, so that a search takes linear time.
_AS_MEMBER = (
    # "email": in broken JSON, or in a string of JSON.
    r"""[".]NAME(\[\*?\])?(\.[^"\s]{0,99})?\\?"\s*+:""",
    # An element, whole or cut short. `<email>` alone may be a placeholder in a manual.
    r"</([\w.-]{1,40}:)?NAME\s*+>",
    r"(?s)\A\s*+<.*<([\w.-]{1,40}:)?NAME(\s[^<>]{0,200})?>[^<]*+<?[^<>]*+\Z",
)
_AS_LABEL = (
    # The value is in another element: under a table's heading, after a plist's key, in XML-RPC.
    r"<(th|td|dt|key)\b[^<>]{0,200}>\s*+(<[^<>]{1,200}>\s*+){0,3}NAME:?\s*+<",
    r">NAME</[\w:]{0,40}name>\s*+<[\w:]{0,40}value",
)
_AS_KEY = (
    # email: or email= in YAML, TOML, a form, a log, a vCard or an attribute, but not "an email:".
    rf"(?=data-|NAME)(?<![\w-]){_NO_ARTICLE}(data-)?NAME(\[\w*+\]|\.[\w.]{{1,99}}|;[^\s:]{{1,99}})?"
    r"""([]"'`*\\]|</\w{1,9}>){0,3}[ \t]*+(:(?!//)|=(?![=&]))""",
    # A section of INI or TOML.
    r"^\[+([\w.]{1,99}\.)?NAME\]+$",
    # An element of HTML that is marked as the field, and has content or a value.
    r"""\b(class|id|itemprop|name)=["']NAME["'][^<>]{0,200}?(value=["'][^"']|>[^<\s])""",
    r"""\bvalue=["'][^"'<>]{1,200}["'][^<>]{0,200}\bname=["']NAME["']""",
    # A column in a dump of SQL.
    r"""\bNAME\b[\w\s,`"]{0,400}+\)\s*+(values|from stdin)""",
)
_CELL = r"""["'[]?([\w.]{1,99}\.)?NAME["'\]]?"""
_AS_COLUMN = (
    # In a table that could not be read, in one of a single column, or in one that is drawn.
    rf"(^\ufeff?|[,;\t|]){_CELL}[,;\t|]|[,;\t|]{_CELL}$",
    rf"\A\ufeff?{_CELL}\n\s*+[^\s=-]",
    r"(\| ++|\S  ++)NAME( *+(\||$)|  )|^ *+NAME( ++\||  ++\S)",
)


class Withheld(Problem):
    """Raised when text names a redacted field that cannot be removed from it."""

    def __init__(self) -> None:
        super().__init__(
            "answer_withheld",
            "The answer is withheld: it names a field that this server redacts, in text from "
            "which that cannot be removed. A read may offer it as JSON, CSV or XML.",
        )


class FieldNames:
    """Matches redacted paths as text spells them: `first_name` is also `First Name`."""

    def __init__(self, paths: Iterable[str]) -> None:
        split = [found for path in paths if (found := _steps_of(path))]
        # A table flattens `owner.email` to `owner_email` or `Owner Email`.
        self._tree = PathTree(joint.join(path) for path in split for joint in (".", ""))
        names = {name for path in split for name in (path[-1], "".join(path))}
        spelt = ("[ _-]?".join(map(re.escape, name)) for name in sorted(names))
        self._name = f"(?:{'|'.join(spelt) or '(?!)'})"

    def follow(self, nodes: Sequence[PathTree], label: str) -> list[PathTree] | None:
        """Returns the nodes that `label` reaches from `nodes`, or `None` if it is redacted.

        `label` names a column or an element, and may itself be a path.
        """
        return self._tree.follow(nodes, _steps_of(label))

    def refuse_in_cell(self, text: str) -> None:
        """Raises `Withheld` if a table's cell holds JSON or markup that has a redacted field."""
        self._refuse(text, *_AS_MEMBER, *_AS_LABEL)

    def refuse_in_xml(self, text: str) -> None:
        """Raises `Withheld` if XML that is already redacted still holds a redacted field.

        Its own tags are ignored: any that still has the field's name is on another path.
        """
        self._refuse(text, *_AS_LABEL)
        self._refuse(_TAG_NAME.sub(r"\1", text), *_AS_MEMBER)

    def refuse_in_text(self, text: str) -> None:
        """Raises `Withheld` if other text uses a redacted name as a key, a label or a column."""
        self._refuse(text, *_AS_MEMBER, *_AS_LABEL, *_AS_KEY)
        if len(text.strip().splitlines()) > 1:  # One line, as `openid,email`, is only a list.
            self._refuse(text, *_AS_COLUMN)

    def _refuse(self, text: str, *patterns: str) -> None:
        text = unescaped(text)
        for escape, character in _PLAIN.items():
            text = text.replace(escape, character)
        if re.search(self._name, text):
            for pattern in patterns:
                if re.search(pattern.replace("NAME", self._name), text, re.MULTILINE):
                    raise Withheld


def mentioned(paths: Iterable[str], text: str) -> list[str]:
    """Returns the paths whose every step occurs somewhere in `text`. No other path can match."""
    text = squeezed(unescaped(text))
    return [path for path in paths if all(squeezed(step) in text for step in _steps_of(path))]


def unescaped(text: str) -> str:
    """Returns `text` in lower case, with the escapes that JSON allows in a name decoded."""
    if "\\" in text:
        text = _JSON_ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text)
    return text.casefold()


def _steps_of(label: str) -> list[str]:
    """Splits a label into folded steps: `Users[0].First Name` gives `users` and `firstname`.

    `_id` stays apart from `id`.
    """
    names = [name for name in _BETWEEN_STEPS.split(label.casefold()) if squeezed(name)]
    names[:-1] = (name for name in names[:-1] if not name.isdecimal())
    return [folded(name) for name in names]
