"""Hides the secrets that an answer holds by design: passwords, tokens and private keys.

The credentials that transom itself sends are known by their values, and `SecretMask` hides those.
"""

import csv
import io
import re
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from urllib.parse import quote

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.answers.content import starts_as_json
from transom.answers.fields import decoded
from transom.answers.secret_names import CREDENTIAL_FIELDS, is_secret, may_hold_secret, secrecy_of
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
from transom.problems import Problem

_encode = msgspec.json.Encoder().encode

_UNDECLARED = DeclaredSecrets()
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?P<content>(?:[^-\"'`<]|-(?!----))*+)"
    r"(?P<end>-----END [A-Z0-9 ]{0,40}-----)?"
)
_URL_PASSWORD = re.compile(r"^([\w+:.-]{1,30}://[^/\s:@]*:)([^/\s@]+)(?=@\S+$)")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{40}")
# In an error, a field named `password` usually holds what is wrong with that argument.
_COMPLAINT = re.compile(r".*\s|(?i:.*(?:required|invalid|missing|blank|short|weak|taken))")
_JSON_MEMBER = re.compile(r'"(?P<name>[\w.$@ -]{1,80})"\s*+:\s*+"(?P<value>(?:[^"\\]++|\\.)*+)"')
_XML_FIELD = re.compile(
    r"<(?P<name>[\w:.-]{1,80}+)[^<>]*+>(?P<value><!\[CDATA\[[^<]*?\]\]>|[^<]++)(?=</)"
)
_XML_ATTRIBUTE = re.compile(r'\s(?P<name>[\w:.-]{1,80}+)="(?P<value>[^"<]*+)"')
_FORM_FIELD = re.compile(r"(?:^|[&?#])(?P<name>[\w.-]{1,80}+)=(?P<value>[^&\s]*+)")
_FORM = re.compile(r"[\w.-]+=\S*\s*")
_LONGEST_MEMBER = 4096
# A shorter secret may be a word, which other fields rightly hold.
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
            is_value = self.secrecy >= Secrecy.OPAQUE and name.lower() in CREDENTIAL_FIELDS
            secrecy = max(secrecy_of(name), self.secrecy if is_value else Secrecy.NONE)
        below = self.declared.below
        declared = below.get(name) or below.get(OTHER_FIELDS) or _UNDECLARED
        return _Place(declared, (*self.path, name), secrecy)


class SecretFields:
    """Hides the secrets in one tool's answers."""

    def __init__(self, tool: Tool) -> None:
        self._root = _Place(tool.secrets())
        self._revealed = [tuple(path.casefold().split(".")) for path in tool.reveal]
        self._reveals_all = "*" in tool.reveal
        self._declared_names = {
            _encode(name)
            for each in self._root.declared.walk()
            for name, secrecy in each.fields.items()
            if secrecy >= Secrecy.OPAQUE
        }

    def may_be_in(self, json: bytes) -> bool:
        if self._reveals_all:
            return False
        return may_hold_secret(json) or any(name in json for name in self._declared_names)

    def may_be_in_result(self, result: Result) -> bool:
        return bool(result.blocks or result.location or is_text(result.data)) or self.may_be_in(
            bytes(result.data)
        )

    def may_follow(self, start: bytes) -> bool:
        """Whether a text that starts so must be read whole, to hide its secrets."""
        return bool(self._declared_names and not self._reveals_all) or self._is_in_text(start)

    async def watch(self, pieces: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Passes on a file that is not read whole, and raises at a secret in its JSON."""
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
        """`result` itself if it has no secret."""
        root, page = self._root, result.page
        if page and page.items and (page.next or call.page_token):
            # Beside a list that has more pages, a bare `token` leads to the next.
            declared = root.declared
            fields = declared.fields | {"token": Secrecy.NONE}
            root = _Place(DeclaredSecrets(fields, declared.below))
        clean = replace(
            result,
            data=await self._in_json(result.data, root, call.reservation.budget.turn),
            blocks=tuple(map(self._in_block, result.blocks)),
            location=result.location and self._in_fields(result.location, _FORM_FIELD),
            note=result.note and self._in_fields(result.note, _JSON_MEMBER),
        )
        # A download link would give the response's own bytes.
        return result if clean == result else replace(clean, response=None)

    def hide_in_problem(self, problem: Problem) -> Problem:
        if "upstream" not in problem.extra:
            return problem
        words = decoded(problem.extra["upstream"])
        if isinstance(words, str):
            return problem.extended(upstream=self._in_text(words))
        return problem.extended(upstream=self._in_value(words, self._root, is_error=True))

    async def _in_json(
        self, raw: Raw, place: _Place, turn: Callable[[int], Awaitable[None]]
    ) -> Raw:
        """A long answer is decoded a part at a time, and only the parts that may hold a secret."""
        await turn(len(raw))
        if is_text(raw) and not place.path:
            text = value_of(raw)
            clean = self._in_value(self._in_text(text), place)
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
            return Raw(self._in_fields(bytes(raw).decode(), _JSON_MEMBER))
        return raw if clean == value else Raw(_encode(clean))

    def _in_value(self, value: Json, place: _Place, is_error: bool = False) -> Json:
        if place.secrecy and self._is_revealed(place.path):
            return value
        if isinstance(value, str):
            if is_error and _COMPLAINT.match(value) and "PRIVATE KEY" not in value:
                return value
            return self._in_string(value, place)
        if place.secrecy is Secrecy.ALL and not is_error:
            return value if value in (None, True, False, [], {}) else HIDDEN
        if isinstance(value, list):
            return [self._in_value(item, place, is_error) for item in value]
        if isinstance(value, dict):
            return self._in_object(value, place, is_error)
        return value

    def _in_object(self, value: JsonObject, place: _Place, is_error: bool) -> JsonObject:
        clean = {
            name: self._in_value(member, place.of(name), is_error) for name, member in value.items()
        }
        # A setting or a variable has its name beside its value.
        label = value.get("name", value.get("key")) if "value" in value else None
        if isinstance(label, str) and secrecy_of(label) is Secrecy.TEXT:
            named = _Place(_UNDECLARED, (*place.path, "value"), Secrecy.TEXT)
            clean["value"] = self._in_value(clean["value"], named, is_error)
        return clean if clean == value else self._without_copies(value, clean, place)

    def _without_copies(self, value: JsonObject, clean: JsonObject, place: _Place) -> JsonObject:
        """A secret may stand again beside its field, as an invitation's token does in its link."""
        hidden = [value[name] for name in clean if clean[name] == HIDDEN]
        secrets = [each for each in hidden if isinstance(each, str) and len(each) >= _DISTINCT]
        for name, text in clean.items():
            if secrets and isinstance(text, str) and not self._is_revealed((*place.path, name)):
                for secret in secrets[:_MOST_COPIED]:
                    text = text.replace(secret, HIDDEN).replace(quote(secret, safe=""), HIDDEN)
                clean[name] = text
        return clean

    def _in_string(self, text: str, place: _Place) -> str:
        clean = text
        if is_secret(text, place.secrecy, place.path[-1] if place.path else ""):
            clean = HIDDEN
        elif "PRIVATE KEY" in text:
            clean = _PRIVATE_KEY.sub(_hidden_key, text)
        elif "@" in text and (url := _URL_PASSWORD.match(text)):
            is_password = is_secret(url[2], Secrecy.TEXT, "")
            clean = url[1] + HIDDEN + text[url.end() :] if is_password else text
        return text if clean is text or self._is_revealed(place.path) else clean

    def _is_in_text(self, part: bytes) -> bool:
        text = part.decode(errors="replace")
        return self._in_text(text) != text

    def _in_text(self, text: str) -> str:
        """For a whole answer that is not JSON, or not labelled so. The rest stays as it is."""
        if self._reveals_all:
            return text
        if "PRIVATE KEY" in text:
            text = _PRIVATE_KEY.sub(_hidden_key, text)
        match text.lstrip("\ufeff \t\r\n")[:1]:
            case "{" | "[":
                return self._in_fields(text, _JSON_MEMBER)
            case "<":
                return self._in_fields(self._in_fields(text, _XML_FIELD), _XML_ATTRIBUTE)
        return self._in_fields(text, _FORM_FIELD) if _FORM.fullmatch(text) else self._in_table(text)

    def _in_fields(self, text: str, field: re.Pattern[str]) -> str:
        def hidden(found: re.Match[str]) -> str:
            if not self._is_secret_field(found["name"], found["value"]):
                return found[0]
            start, end = (at - found.start() for at in found.span("value"))
            return found[0][:start] + HIDDEN + found[0][end:]

        return field.sub(hidden, text)

    def _in_table(self, text: str) -> str:
        header, _, rest = text.partition("\n")
        delimiter = max(",;\t", key=header.count)
        names = [name.strip('\ufeff" \r') for name in header.split(delimiter)]
        is_header = len(names) > 1 and all(name.count(" ") < 3 for name in names)
        if not is_header or max(map(secrecy_of, names)) < Secrecy.OPAQUE:
            return text
        with suppress(csv.Error):
            rows = list(csv.reader(io.StringIO(rest, newline=""), delimiter=delimiter))
            clean = [
                [
                    HIDDEN if self._is_secret_field(name, cell) else cell
                    for name, cell in zip([*names, *[""] * len(row)], row, strict=False)
                ]
                for row in rows
            ]
            if clean != rows:
                written, ending = io.StringIO(), "\r\n" if header.endswith("\r") else "\n"
                csv.writer(written, delimiter=delimiter, lineterminator=ending).writerows(clean)
                return f"{header}\n{written.getvalue()}"
        return text

    def _is_secret_field(self, name: str, value: str) -> bool:
        """For a field of text, whose place in the schema is not known."""
        name = name.rpartition(":")[2]
        secrecy = self._root.of(name).secrecy
        return is_secret(value, secrecy, name) and not self._is_revealed((name,))

    def _in_block(self, block: Block) -> Block:
        match block:
            case Text(text):
                return Text(self._in_text(text))
            case Embedded(Contents(text=str(text)) as contents):
                return Embedded(replace(contents, text=self._in_text(text)))
            case Embedded(Contents(blob=bytes(blob)) as contents):
                with suppress(UnicodeDecodeError):  # Text may come under any media type.
                    return Embedded(replace(contents, blob=self._in_text(blob.decode()).encode()))
        return block

    def _is_revealed(self, path: tuple[str, ...]) -> bool:
        """As with `redact`, a dotted path may start at any depth."""
        steps = tuple(map(str.casefold, path))
        return self._reveals_all or any(steps[-len(each) :] == each for each in self._revealed)


def _hidden_key(key: re.Match[str]) -> str:
    """Documentation and code also quote the first line alone."""
    content = key["content"]
    is_key = _BASE64_LINE.search(content) or (key["end"] and re.search(r"[A-Za-z0-9]{8}", content))
    return HIDDEN if is_key else key[0]
