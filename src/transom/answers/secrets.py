"""Hides the secrets that an answer holds by design: passwords, tokens and private keys.

The credentials that transom itself sends are known by their values, and `SecretMask` hides those.
"""

import re
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.answers.content import starts_as_json
from transom.answers.fields import decoded
from transom.answers.members import WRAPPERS
from transom.answers.redaction import text_encoding
from transom.answers.secret_names import (
    CREDENTIAL_FIELDS,
    LABEL_FIELDS,
    VALUE_FIELDS,
    is_complaint,
    is_secret,
    may_hold_secret,
    secrecy_of,
)
from transom.answers.secret_text import TextSecrets, without_private_keys
from transom.model import Block, Call, Contents, Embedded, Json, JsonObject, Result, Text, Tool
from transom.model.raw_json import (
    BATCH_BYTES,
    batches_of,
    is_list,
    is_object,
    is_text,
    json_list,
    members_of,
    value_of,
)
from transom.model.secrets import HIDDEN, OTHER_FIELDS, DeclaredSecrets, Secrecy
from transom.naming import cached_by_name, word_set
from transom.problems import Problem

_encode = msgspec.json.Encoder().encode

_UNDECLARED = DeclaredSecrets()
# An agent may read a file in order to edit it, and could not write it back with a part hidden.
_FILE_ROUTE = re.compile(r"(?i)/(?:raw|files?|contents?|blobs?|media)(?:/|$)|(?:path|filename)\}")
_FILE_FIELDS = word_set("content contents text source code patch diff snippet example line lines")
_LONGEST_MEMBER = 4096
# Copies of a shorter secret are not hidden: it may be a word, which other fields rightly hold.
_DISTINCT = 12
# Without a bound, a map of many secrets would take quadratic time.
_MOST_COPIED = 8


class _Place(msgspec.Struct, frozen=True):
    """Where a value stands in an answer."""

    declared: DeclaredSecrets
    path: tuple[str, ...] = ()
    secrecy: Secrecy = Secrecy.NONE

    def of(self, name: str) -> "_Place":
        secrecy = self.declared.fields.get(name)
        if secrecy is None:
            secrecy = max(secrecy_of(name), self._passed_to(name))
        below = self.declared.below
        wrapped = self.declared if name in WRAPPERS else _UNDECLARED
        declared = below.get(name) or below.get(OTHER_FIELDS) or wrapped
        return _Place(declared, (*self.path, name), secrecy)

    def _passed_to(self, name: str) -> Secrecy:
        """Returns the secrecy that the member `name` inherits, as in `api_key.value`."""
        if self.secrecy < Secrecy.OPAQUE:
            return Secrecy.NONE
        if name.lower() in CREDENTIAL_FIELDS:
            return self.secrecy
        return min(secrecy_of(f"{self.name}_{name}"), Secrecy.OPAQUE)

    @property
    def name(self) -> str:
        return self.path[-1] if self.path else ""


class SecretFields:
    """Hides the secrets in one tool's answers."""

    def __init__(self, tool: Tool) -> None:
        self._root = _Place(tool.output.secrets())
        self._revealed = [tuple(path.casefold().split(".")) for path in tool.output.reveal]
        self._reveals_all = "*" in tool.output.reveal
        self._reads_file = bool(_FILE_ROUTE.search(tool.http.route))
        self._declared = {
            name: secrecy
            for each in reversed(list(self._root.declared.walk()))
            for name, secrecy in each.fields.items()
            if secrecy >= Secrecy.OPAQUE
        }
        self._declared_names = set(map(_encode, self._declared))
        self._strings = TextSecrets(secrecy_of, self._is_name_revealed)

    @cached_property
    def _text(self) -> TextSecrets:
        """The `TextSecrets` for whole answers. It hides the schema's secret fields at any depth.

        A field in text has no known place in the schema.
        """
        declared = {_folded(name): secrecy for name, secrecy in self._declared.items()}
        at_root = self._root.declared.fields

        def secrecy(name: str) -> Secrecy:
            marked = declared.get(_folded(name.rpartition(".")[2]), Secrecy.NONE)
            return at_root.get(name, max(marked, secrecy_of(name)))

        return TextSecrets(cached_by_name(secrecy), self._is_name_revealed)

    def may_be_in(self, json: bytes) -> bool:
        if self._reveals_all:
            return False
        names = self._declared_names
        return may_hold_secret(json) or bool(names and any(name in json for name in names))

    def may_be_in_result(self, result: Result) -> bool:
        return bool(result.blocks or result.location or is_text(result.data)) or self.may_be_in(
            bytes(result.data)
        )

    def must_read_whole(self, start: bytes) -> bool:
        """Returns True if a text that begins with `start` must be read whole to hide secrets."""
        return bool(self._declared_names and not self._reveals_all) or self._is_in_text(start)

    async def watch(self, pieces: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Passes a streamed file through. Raises `answer_withheld` if it is JSON with a secret."""
        seen, is_json = b"", None
        async for piece in pieces:
            is_json = starts_as_json(piece) if is_json is None else is_json
            seen = seen[-_LONGEST_MEMBER:] + piece if is_json else b""
            if seen and self.may_be_in(seen) and self._is_in_text(b"{" + seen):
                raise Problem(
                    "answer_withheld",
                    "The file is withheld: it holds a secret, such as a password or a token. "
                    "Name the fields that you need in selectFields.",
                )
            yield piece

    async def hide(self, call: Call, result: Result) -> Result:
        """Returns `result` with its secrets hidden, or the same object if it has none."""
        root, page = self._root, result.page
        if page and page.items and (page.next or call.page_token):
            # Beside a list that has more pages, a bare `token` leads to the next.
            declared = root.declared
            fields = declared.fields | {"token": Secrecy.NONE}
            root = _Place(DeclaredSecrets(fields, {OTHER_FIELDS: declared} | declared.below))
        clean = replace(
            result,
            data=await self._in_json(result.data, root, call.reservation.budget.turn),
            blocks=tuple(map(self._in_block, result.blocks)),
            location=result.location and self._strings.in_link(result.location, Secrecy.SIGNED),
            note=result.note and self._text.in_json(result.note),
        )
        # A download link would give the response's own bytes.
        return result if clean == result else replace(clean, response=None)

    def hide_in_problem(self, problem: Problem) -> Problem:
        if "upstream" not in problem.extra:
            return problem
        words = decoded(problem.extra["upstream"])
        if isinstance(words, str):
            return problem.extended(upstream=self._in_text(words, is_error=True))
        return problem.extended(upstream=self._in_value(words, self._root, is_error=True))

    async def _in_json(
        self, raw: Raw, place: _Place, turn: Callable[[int], Awaitable[None]]
    ) -> Raw:
        """Hides the secrets in JSON. A long answer is decoded a part at a time."""
        await turn(len(raw))
        if is_text(raw) and not place.path:
            text = value_of(raw)
            clean = self._in_string(self._in_text(text), place)
            return raw if clean == text else Raw(_encode(clean))
        if place.secrecy < Secrecy.OPAQUE and not self.may_be_in(bytes(raw)):
            return raw
        if len(raw) > 2 * BATCH_BYTES and place.secrecy < Secrecy.ALL:
            if is_object(raw):
                members = members_of(raw)
                kept = {
                    name: await self._in_json(member, place.of(name), turn)
                    for name, member in members.items()
                }
                return raw if kept == members else Raw(_encode(kept))
            if is_list(raw):
                before, after = [], []
                for batch in batches_of(raw):
                    before.append(json_list(batch))
                    await turn(len(before[-1]))
                    after.append(self._in_part(before[-1], place))
                if before == after:
                    return raw
                return Raw(b"[%b]" % b",".join(memoryview(each)[1:-1] for each in after))
        return self._in_part(raw, place)

    def _in_part(self, raw: Raw, place: _Place) -> Raw:
        try:
            value = decoded(raw)
            clean = self._in_value(value, place)
        except (RecursionError, msgspec.ValidationError):  # It is too deep, or a number too long.
            return Raw(self._text.in_json(bytes(raw).decode()))
        return raw if clean == value else Raw(_encode(clean))

    def _in_value(
        self, value: Json, place: _Place, is_error: bool = False, is_listed: bool = False
    ) -> Json:
        if place.secrecy and self._is_revealed(place.path):
            return value
        if isinstance(value, str):
            holder = "".join(place.path[-2:-1]) if is_error else ""
            if (
                is_error
                and place.secrecy > Secrecy.SIGNED
                and is_complaint(value, holder, is_listed)
            ):
                place = replace(place, secrecy=Secrecy.NONE)
            return self._in_string(value, place)
        if place.secrecy is Secrecy.ALL and not is_error:
            return value if value in (None, True, False, [], {}) else HIDDEN
        if isinstance(value, list):
            return [self._in_value(item, place, is_error, is_listed=True) for item in value]
        if isinstance(value, dict):
            return self._in_object(value, place, is_error)
        return value

    def _in_object(self, value: JsonObject, place: _Place, is_error: bool) -> JsonObject:
        clean = {
            name: self._in_value(member, place.of(name), is_error) for name, member in value.items()
        }
        if name := next(filter(_is_value_field, value), None):
            label = next((value[each] for each in value if each.lower() in LABEL_FIELDS), None)
            is_named = isinstance(label, str) and secrecy_of(label)
            if is_named and not self._is_revealed((*place.path, name)):
                named = _Place(_UNDECLARED, place.path).of(str(label))
                clean[name] = self._in_value(clean[name], named, is_error)
        return clean if clean == value else self._without_copies(value, clean, place)

    def _without_copies(self, value: JsonObject, clean: JsonObject, place: _Place) -> JsonObject:
        """Hides copies of a secret in sibling fields, such as an invitation's token in a link."""
        hidden = [value[name] for name in clean if clean[name] == HIDDEN]
        secrets = [each for each in hidden if isinstance(each, str) and len(each) >= _DISTINCT]
        for name, text in clean.items():
            if secrets and isinstance(text, str) and not self._is_revealed((*place.path, name)):
                for secret in secrets[:_MOST_COPIED]:
                    text = text.replace(secret, HIDDEN).replace(quote(secret, safe=""), HIDDEN)
                clean[name] = text
        return clean

    def _in_string(self, text: str, place: _Place) -> str:
        if is_secret(text, place.secrecy, name := place.name):
            clean = HIDDEN
        else:
            clean = without_private_keys(text)
            if "=" in text or "@" in text or "{" in text:
                is_file = name.lower() in _FILE_FIELDS if place.path else self._reads_file
                clean = self._strings.in_string(clean, is_file)
        return text if clean == text or self._is_revealed(place.path) else clean

    def _is_in_text(self, part: bytes) -> bool:
        text = part.decode(text_encoding(part) or "utf-8", "replace")
        return self._in_text(text) != text

    def _in_text(self, text: str, is_error: bool = False) -> str:
        """Hides the secrets in a whole answer that is not JSON, or is not labelled as JSON."""
        if self._reveals_all:
            return text
        if self._root.declared.is_secret and not is_error:
            return HIDDEN
        # The line `password: is too short` of an error looks like YAML.
        return self._text.in_answer(text, reads_lines=not (is_error or self._reads_file))

    def _in_block(self, block: Block) -> Block:
        match block:
            case Text(text):
                return Text(self._in_text(text))
            case Embedded(Contents(text=str(text)) as contents):
                return Embedded(replace(contents, text=self._in_text(text)))
            case Embedded(Contents(blob=bytes(blob)) as contents):
                encoding = text_encoding(blob) or "utf-8"  # Text may come under any media type.
                with suppress(UnicodeDecodeError):
                    hidden = self._in_text(blob.decode(encoding)).encode(encoding)
                    return Embedded(replace(contents, blob=hidden))
        return block

    def _is_revealed(self, path: tuple[str, ...]) -> bool:
        """Returns True if `reveal` names `path`. As in `redact`, a match may start at any depth."""
        steps = tuple(map(str.casefold, path))
        return self._reveals_all or any(steps[-len(each) :] == each for each in self._revealed)

    def _is_name_revealed(self, name: str) -> bool:
        return self._is_revealed(tuple(name.split(".")))


@cached_by_name
def _is_value_field(name: str) -> bool:
    return name.lower() in VALUE_FIELDS


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
