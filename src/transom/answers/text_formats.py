"""Cuts redacted fields out of CSV and XML. Every other character stays as the API wrote it."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple
from xml.parsers import expat

from transom.answers.paths import PathTree
from transom.answers.text_fields import FieldNames, Withheld

_DELIMITERS = ",;\t|"
# A byte order mark, Excel's line that names the delimiter, and blank lines.
_BEFORE_HEADER = re.compile(r"\ufeff?(sep=.\r?\n)?[\r\n]*+")
# Markup, JSON, or a row of data that starts with its id.
_NO_HEADER = re.compile(r"[\[<]|\d++[,;\t|]|[^\n{]*+\{")
_SENTENCE = re.compile(r"[.!?:]$|^ (and|or) |^ *+(\S++ ++){4}\S")
_PAIR = re.compile(r": |=|:\S{0,64}@")

_BEFORE_XML = re.compile(r"\ufeff?\s*+(?=<)")
_HTML_ROOTS = frozenset(
    {"html", "body", "main", "section", "article", "div", "p", "pre", "span"}
    | {"table", "ul", "ol", "dl", "form"}
)
_ATTRIBUTE = re.compile(rb"""\s++([^\s=]++)\s*+=\s*+(?:"[^"]*+"|'[^']*+')""")
_START_TAG = re.compile(rb"<[^\s/>]++(?:%b)*+\s*+/?>" % _ATTRIBUTE.pattern)
_LIST = re.compile(r"([^s]s|list|people|children|data)$", re.IGNORECASE)
_ITEMS = frozenset({"item", "element", "entry", "member", "row", "record", "li", "value"})
_CACHED_LABELS = 1024


class _Row(NamedTuple):
    values: list[str]
    text: str
    """The row as it was written, with its line break."""


def redact_csv(text: str, names: FieldNames, redact_cell: Callable[[str], str]) -> str | None:
    """`text` without the redacted columns, or `None` if it is no table under a header."""
    before = _BEFORE_HEADER.match(text)
    start = before.end() if before else 0
    if _NO_HEADER.match(text, start):
        return None
    lines = io.StringIO(text[start:], newline="")
    headers = {each: _header_of(lines, each) for each in _DELIMITERS}
    columns = {each: _redacted_columns(header, names) for each, header in headers.items()}
    splitting = [each for each in _DELIMITERS if len(headers[each]) > 1]
    if not splitting:
        return None
    delimiter = max(splitting, key=lambda each: (bool(columns[each]), len(headers[each])))
    header, redacted = headers[delimiter], columns[delimiter]
    is_padded = all(label.startswith(" ") for label in header[1:])
    if not _is_header(header, redacted, is_padded):
        return None
    kept, follows_gap = [], False
    try:
        for row in _rows(lines, delimiter, is_padded):
            # In a row of another width, or in a second table, a value may be in any column.
            is_new_table = follows_gap and _redacted_columns(row.values, names) - redacted
            if row.values and (len(row.values) != len(header) or is_new_table):
                raise csv.Error
            follows_gap = not row.values
            kept.append(_without(row, redacted, delimiter, is_padded, redact_cell))
    except csv.Error:
        if redacted:
            raise Withheld from None
        return None
    if len(redacted) == len(header):
        raise Withheld
    # One line alone has no values, and may be a list of words.
    return text[:start] + "".join(kept) if len(kept) > 1 else None


def _header_of(lines: io.StringIO, delimiter: str) -> list[str]:
    lines.seek(0)
    try:
        return next(csv.reader(lines, delimiter=delimiter), [])
    except csv.Error:
        return []


def _is_header(cells: list[str], redacted: set[int], is_padded: bool) -> bool:
    """Returns True if the row `cells` can be a table's header, and not prose, YAML or data.

    `redacted` holds the columns with a redacted name. `is_padded`: a space follows each delimiter.
    """
    if is_padded and any(map(_SENTENCE.search, cells)):
        return False
    if redacted:
        return not any(_PAIR.search(cells[column]) for column in redacted)
    # Under `field,value`, it is the rows that name the fields.
    return all(cells[1:]) and cells[1].lower() != "value" and not any(map(_PAIR.search, cells))


def _redacted_columns(labels: list[str], names: FieldNames) -> set[int]:
    return {n for n, label in enumerate(labels) if names.follow((), label.strip("\"' ")) is None}


def _rows(lines: io.StringIO, delimiter: str, is_padded: bool) -> Iterator[_Row]:
    read: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            read.append(line)
            yield line

    lines.seek(0)
    for values in csv.reader(noted(), delimiter=delimiter, skipinitialspace=is_padded, strict=True):
        yield _Row(values, "".join(read))
        read.clear()


def _without(
    row: _Row, columns: set[int], delimiter: str, is_padded: bool, redact_cell: Callable[[str], str]
) -> str:
    """The row's text without `columns`. A cell may hold JSON, which is redacted too."""
    text, cells, start, end = row.text, [], 0, 0
    for column, value in enumerate(row.values):
        end = start
        while is_padded and text.startswith(" ", end):
            end += 1
        end += len(value) + (value.count('"') + 2 if text.startswith('"', end) else 0)
        if column not in columns:
            clean = redact_cell(value) if "{" in value or "<" in value else value
            quoted = None if clean == value else '"{}"'.format(clean.replace('"', '""'))
            cells.append(quoted or text[start:end])
        start = end + 1
    # A row of one empty cell would be a blank line, which readers skip.
    return ('""' if cells == [""] else delimiter.join(cells)) + text[end:]


def redact_xml(text: str, names: FieldNames) -> str | None:
    """`text` without the redacted elements and attributes, or `None` if it is not XML."""
    if not (before := _BEFORE_XML.match(text)):
        return None
    document = text[before.end() :].encode()
    try:
        spans = _XmlFields(document, names).find()
    except expat.ExpatError:
        return None
    edges = [0, *(edge for span in spans for edge in span), len(document)]
    kept = (document[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return before[0] + b"".join(kept).decode()


class _Element(NamedTuple):
    name: str
    nodes: tuple[PathTree, ...]
    """The nodes of the path tree that are matched inside the element."""


class _XmlFields:
    """Finds where the redacted elements and attributes of a document start and end."""

    def __init__(self, document: bytes, names: FieldNames) -> None:
        self._document = document
        self._spans: list[tuple[int, int]] = []
        self._follow_label = lru_cache(_CACHED_LABELS)(names.follow)
        self._open: list[_Element] = []
        self._redacted_depth = self._redacted_start = 0
        self._parser = expat.ParserCreate("utf-8")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.StartDoctypeDeclHandler = self._doctype

    def find(self) -> list[tuple[int, int]]:
        self._parser.Parse(self._document, True)
        return self._spans

    def _doctype(self, name: str, system: str | None, public: str | None, has_subset: bool) -> None:
        """Refuses a DOCTYPE with an internal subset, so that no entity is ever expanded.

        An entity could hold the field's value, or grow without bound.
        """
        if has_subset:
            raise expat.ExpatError

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if self._redacted_depth:
            self._redacted_depth += 1
            return
        name, start = tag.rpartition(":")[2], self._parser.CurrentByteIndex
        if not self._open and name.lower() in _HTML_ROOTS:
            raise expat.ExpatError  # The elements of an HTML page are not named after fields.
        if (nodes := self._follow(tag, name, attributes, start)) is None:
            if not self._open:
                raise Withheld
            self._redacted_depth, self._redacted_start = 1, start
            return
        self._open.append(_Element(name, nodes))
        if attributes:
            for found in _ATTRIBUTE.finditer(self._document, start, self._tag_end(start)):
                prefix, _, local = found[1].decode().rpartition(":")
                if prefix != "xmlns" and self._follow_label(nodes, local) is None:
                    self._spans.append(found.span())

    def _end(self, tag: str) -> None:
        if not self._redacted_depth:
            self._open.pop()
            return
        self._redacted_depth -= 1
        if not self._redacted_depth:
            end = self._tag_end(self._redacted_start)
            if not self._is_empty(self._redacted_start):
                end = self._document.index(b">", self._parser.CurrentByteIndex) + 1
            self._spans.append((self._redacted_start, end))

    def _follow(
        self, tag: str, name: str, attributes: dict[str, str], start: int
    ) -> tuple[PathTree, ...] | None:
        parent = self._open[-1] if self._open else _Element("", ())
        labels = {tag, name}
        # As in `<field name="email">`. A schema's empty `<element name="email"/>` holds no value.
        given = attributes.get("name") or attributes.get("key")
        if given and ("value" in attributes or not self._is_empty(start)):
            labels.add(given)
        # A path passes through a list, whose items XML must name: `<people><person>`.
        is_item = parent.nodes and (_LIST.search(parent.name) or name.lower() in _ITEMS)
        reached = set(parent.nodes if is_item else ())
        for label in labels:
            if (nodes := self._follow_label(parent.nodes, label)) is None:
                return None
            reached.update(nodes)
        return tuple(reached)

    def _tag_end(self, start: int) -> int:
        tag = _START_TAG.match(self._document, start)
        assert tag is not None  # The parser has accepted it.
        return tag.end()

    def _is_empty(self, start: int) -> bool:
        return self._document.endswith(b"/>", start, self._tag_end(start))
