"""Hides secrets in text: a whole answer that is not JSON, or a string that has fields of its own.

Fields are looked for only in text that is wholly structured data. Prose and source code stay as
they are, since an agent could not write them back with a part hidden.
"""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress

from transom.answers.secret_names import LABEL_FIELDS, VALUE_FIELDS, is_secret
from transom.model.secrets import HIDDEN, Secrecy

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?P<content>(?:[^-\"'`<]|-(?!----))*+)"
    r"(?P<end>-----END [A-Z0-9 ]{0,40}-----)?"
)
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{40}")

# Each of these patterns finds the fields of one format, as the groups `name` and `value`.
_NAME = r"(?P<name>[\w.-]{1,80}+)"
_IN_QUOTES = r"""(?<=")(?:[^"\\\n]|\\.){0,4096}+(?=")|(?<=')[^'\n]{0,4096}+(?=')"""
_JSON_MEMBER = re.compile(r'"(?P<name>[\w.$@ -]{1,80})"\s*+:\s*+"(?P<value>(?:[^"\\]++|\\.)*+)"')
_ESCAPED_MEMBER = re.compile(rf'\\"{_NAME}\\": ?\\"(?P<value>(?:[^"\\]++|\\\\\\?.|\\[^"])*+)\\"')
_XML_TAG = re.compile(r"""<[\w:.-]++\s(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>""")
_XML_FIELD = re.compile(
    rf"<(?:[\w.-]{{1,80}}+:)?{_NAME}(?P<attributes>[^<>]*+)(?<!/)>\s*+(?:<!\[CDATA\[)?"
    r"(?P<value>(?<=CDATA\[)(?:(?!\]\]>|<!\[).)*+|[^<\s]++(?:\s++[^<\s]++)*+)(?=(?:\]\]>)?\s*+</)",
    re.DOTALL,
)
_XML_ATTRIBUTE = re.compile(
    rf"""\s(?:[\w.-]{{1,80}}+:)?{_NAME} ?= ?["'](?P<value>(?<=")[^"]*+|[^']*+)"""
)
_YAML_FIELD = re.compile(
    rf"""^[ -]*+["']?{_NAME}["']?: ++(?:[|>][+-]?\r?\n ++(?![\w.-]++[:=]))?+["']?"""
    rf"(?P<value>{_IN_QUOTES}|[^\s#&*!|>\[]\S*+(?: ++[^\s#]\S*+)*+)",
    re.MULTILINE,
)
_VARIABLE = re.compile(
    rf"""^(?:export )?{_NAME} ?= ?["']?(?P<value>{_IN_QUOTES}|\S++(?: ++[^\s#]\S*+)*+)""",
    re.MULTILINE,
)
_PARAMETER = re.compile(rf"(?:^|[&?#;\s]){_NAME}=(?P<value>[^&#;\s]*+)")
_CONNECTION_FIELD = re.compile(
    r"""(?:^|;) ?(?P<name>[\w. -]{1,80}+)=(?:["']|\{(?!\{))?"""
    rf"(?P<value>{_IN_QUOTES}|(?<=\{{)[^}}]{{0,200}}+(?=\}})|[^;]*+)"
)

_STARTS_JSON = re.compile(r'[\[\s]*+\{\s*+"')
_STARTS_EVENTS = re.compile(r"(?:(?:event|id|retry|):.*+\n[\r\n]*+)*+data: ?[{\[]")
_STARTS_SECTION = re.compile(r"\[[A-Za-z][\w .:-]*+\]\r?\n")
_NO_YAML_LINE = re.compile(r"""^(?![\s#]|---|- |["']?[\w./-]++["']?:(?:\s|$)).""", re.MULTILINE)
# Markdown has headings and lists too, but no such line.
_YAML_KEY = re.compile(r"^(?:- [\w./-]++:.*+\n  )?[\w./-]++:\s", re.MULTILINE)
_NO_VARIABLE_LINE = re.compile(r"^(?![#\r]|(?:export )?[\w.-]++=).", re.MULTILINE)
_FORM = re.compile(r"[\w.-]++=[^\s&]*+&\S*+\s*+")
_ONE_VARIABLE = re.compile(r"(?:--[\w.-]{1,80}+|[A-Z][A-Z0-9_]{0,80}+)=(?!.*;[\w ]{1,40}=).*+")
_CONNECTION = re.compile(r"[\w. -]{1,80}+=[^;\n]*+;(?:[^=\n]*+=.*+)?")
_PARAMETERS = re.compile(r"(?:[\w.-]++=\S*+ ?)++")
_LINK = re.compile(r"(?:[\w+:.-]{1,30}://|[/?])\S*+")
_URL_PASSWORD = re.compile(
    r"[\w+:.-]{1,30}://[^/\s:@]*+:(?P<value>[^/\s@]++(?:@[^/\s@?#]++(?=@))*+)@"
)
# A signed download and an invitation to a meeting are made to be passed on.
_SHARED_LINK = re.compile(r"(?i)[?&](?:[\w-]{0,20}(?:signature|sig|expires)|pwd)=")
_CODE = re.compile(r"""[A-Za-z_.]++[(\[](?:["'A-Za-z].*)?[)\]]""")
_BEFORE_HEADER = re.compile(r"\ufeff?(?:sep=.\r?\n)?")
_COLUMN_NAME = re.compile(r" ?[\w.:/-]++(?: [\w.:/-]++){0,3} ?")
_JUDGED_BY = 65_536


class TextSecrets:
    """Hides secrets in text. `secrecy_of` rates a field by name, and `is_revealed` exempts one."""

    def __init__(
        self, secrecy_of: Callable[[str], Secrecy], is_revealed: Callable[[str], bool]
    ) -> None:
        self._secrecy_of = secrecy_of
        self._is_revealed = is_revealed

    def in_answer(self, text: str, reads_lines: bool) -> str:
        """Hides the secrets in a whole answer, whose format is sniffed, since APIs mislabel theirs.

        Without `reads_lines`, YAML, INI and dotenv are treated as ordinary text.
        """
        text = without_private_keys(text)
        body = text.lstrip("\ufeff \t\r\n")
        is_ini = _STARTS_SECTION.match(body)
        if (body.startswith(("{", "[")) and not is_ini) or _STARTS_EVENTS.match(body):
            return self.in_json(text)
        if body.startswith("<"):
            return self._in_xml(text)
        if _FORM.fullmatch(text):
            return self.in_link(text, Secrecy.SIGNED)
        lines = body if len(body) < _JUDGED_BY else body[:_JUDGED_BY].rpartition("\n")[0]
        if is_ini or ("=" in lines and not _NO_VARIABLE_LINE.search(lines)):
            return self._in_fields(text, _VARIABLE) if reads_lines else text
        if _YAML_KEY.search(lines) and not _NO_YAML_LINE.search(lines):
            return self._in_fields(text, _YAML_FIELD) if reads_lines else text
        return self._in_table(text)

    def in_string(self, text: str, is_file: bool) -> str:
        """Hides secrets if all of `text` is JSON, a `NAME=value`, a link or a connection string.

        With `is_file`, `text` may be a file's content, and is changed only if it is a link.
        """
        if is_file and not _LINK.fullmatch(text):
            return text
        if _STARTS_JSON.match(text):
            return self.in_json(text)
        if _ONE_VARIABLE.fullmatch(text):
            name, _, value = text.partition("=")
            return text if _CODE.fullmatch(value) else f"{name}={self._in_field(name, value)}"
        return self._in_address(text)

    def in_json(self, text: str) -> str:
        text = self._in_fields(text, _JSON_MEMBER)
        return self._in_fields(text, _ESCAPED_MEMBER) if '{\\"' in text else text

    def in_link(self, link: str, least: Secrecy = Secrecy.TEXT) -> str:
        """Hides a link's password, and its parameters whose secrecy is at least `least`.

        The default spares a bare `token`, since that is what makes a link work.
        """
        if (url := _URL_PASSWORD.match(link)) and is_secret(url["value"], Secrecy.TEXT, ""):
            link = _with_value(url, HIDDEN) + link[url.end() :]
        if "=" not in link or (link.startswith(("http", "/")) and _SHARED_LINK.search(link)):
            return link
        return self._in_settings(link, _PARAMETER, least)

    def _in_address(self, text: str) -> str:
        if "=" not in text and "@" not in text:
            return text
        if _CONNECTION.fullmatch(text):
            return self._in_settings(text, _CONNECTION_FIELD, Secrecy.OPAQUE)
        return self.in_link(text) if _LINK.fullmatch(text) or _PARAMETERS.fullmatch(text) else text

    def _in_settings(self, text: str, field: re.Pattern[str], least: Secrecy) -> str:
        def hidden(found: re.Match[str]) -> str:
            name, value = found["name"], found["value"]
            if self._secrecy_of(name) < least or _CODE.fullmatch(value):
                return found[0]
            return _with_value(found, HIDDEN) if self._is_secret(name, value) else found[0]

        return field.sub(hidden, text)

    def _in_fields(self, text: str, field: re.Pattern[str], tag_label: str = "") -> str:
        """Hides the secret values among the matches of `field`.

        A field named `value` is also judged by the `name` field before it, or by its XML tag's
        label.
        """
        label = tag_label

        def hidden(found: re.Match[str]) -> str:
            nonlocal label
            name, value = found["name"], found["value"]
            clean = self._in_field(name, value)
            if label and name.lower() in VALUE_FIELDS:
                clean = self._in_field(label, clean)
            # Text with spaces in `<param name="password">` is a description, not a password.
            if field is _XML_FIELD and " " not in value and (own := _label_in(found["attributes"])):
                clean = self._in_field(own, clean)
            if not tag_label and name.lower() != "type":
                label = value if name.lower() in LABEL_FIELDS else ""
            return found[0] if clean == value else _with_value(found, clean)

        return field.sub(hidden, text)

    def _in_xml(self, text: str) -> str:
        text = self._in_fields(text, _XML_FIELD)
        return _XML_TAG.sub(
            lambda tag: self._in_fields(tag[0], _XML_ATTRIBUTE, _label_in(tag[0])), text
        )

    def _in_table(self, text: str) -> str:
        start = before.end() if (before := _BEFORE_HEADER.match(text)) else 0
        header, _, rest = text[start:].partition("\n")
        delimiter = max(",;\t|", key=header.count)
        with suppress(csv.Error):
            labels = next(csv.reader([header], delimiter=delimiter), [])
            if not _is_header(labels, delimiter, rest):
                return text
            names = [each.strip() if _COLUMN_NAME.fullmatch(each) else "" for each in labels]
            secrecy = max(map(self._secrecy_of, names))
            has_labels = any(name.lower() in VALUE_FIELDS for name in names)
            if secrecy < Secrecy.OPAQUE and not (has_labels or _URL_PASSWORD.search(rest)):
                return text
            rows = list(csv.reader(io.StringIO(rest, newline=""), delimiter=delimiter))
            if secrecy < Secrecy.OPAQUE and any(row and len(row) != len(names) for row in rows):
                return text
            if (clean := [self._in_row(names, row) for row in rows]) != rows:
                written, ending = io.StringIO(), "\r\n" if header.endswith("\r") else "\n"
                csv.writer(written, delimiter=delimiter, lineterminator=ending).writerows(clean)
                return f"{text[:start]}{header}\n{written.getvalue()}"
        return text

    def _in_row(self, names: list[str], row: list[str]) -> list[str]:
        cells = list(zip(names, row, strict=False))
        label = next((cell for name, cell in cells if name.lower() in LABEL_FIELDS), "")
        clean = [self._in_field(name, cell) for name, cell in cells]
        for column, (name, _) in enumerate(cells):
            if label and name.lower() in VALUE_FIELDS:
                clean[column] = self._in_field(label, clean[column])
        return clean + row[len(clean) :]

    def _in_field(self, name: str, value: str) -> str:
        if self._is_secret(name, value):
            return HIDDEN
        clean = self._in_address(value)
        return value if clean == value or self._is_revealed(name) else clean

    def _is_secret(self, name: str, value: str) -> bool:
        return is_secret(value, self._secrecy_of(name), name) and not self._is_revealed(name)


def without_private_keys(text: str) -> str:
    return _PRIVATE_KEY.sub(_hidden_key, text) if "PRIVATE KEY" in text else text


def _hidden_key(key: re.Match[str]) -> str:
    """Returns `HIDDEN` if the match has key material. Docs and code may quote only its header."""
    content = key["content"]
    is_key = _BASE64_LINE.search(content) or (key["end"] and re.search(r"[A-Za-z0-9]{8}", content))
    return HIDDEN if is_key else key[0]


def _with_value(field: re.Match[str], value: str) -> str:
    start, end = (at - field.start() for at in field.span("value"))
    return field[0][:start] + value + field[0][end:]


def _label_in(tag: str) -> str:
    attributes = _XML_ATTRIBUTE.finditer(tag)
    return next((each["value"] for each in attributes if each["name"].lower() in LABEL_FIELDS), "")


def _is_header(labels: list[str], delimiter: str, rest: str) -> bool:
    """Returns True if `labels` look like the header of a table, and not like prose or a title.

    Prose has a space after each comma, and a guide may start with the title "Password".
    """
    if len(labels) <= 1:
        is_title = " " in rest or rest.startswith(("==", "--", "\n"))
        return any(not is_title or (each.isidentifier() and each.islower()) for each in labels)
    if not any(label.startswith(" ") for label in labels):
        return True
    return delimiter != "|" and all(len(label.split()) < 3 for label in labels)
