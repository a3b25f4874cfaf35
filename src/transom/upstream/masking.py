"""Finds credentials, plain or encoded, in data that may reach a caller, and hides them."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, TypeVar, cast
from urllib.parse import unquote, unquote_plus, urlsplit

import msgspec
from msgspec.structs import asdict, replace

from transom.config import UpstreamSettings
from transom.model import Caller
from transom.model.secrets import HIDDEN, with_base64_forms
from transom.problems import Problem
from transom.upstream.messages import HttpResponse

T = TypeVar("T")

_HIDDEN = HIDDEN.encode()
# A shorter secret would turn up in ordinary data, so it is hidden only as a whole value.
_SHORTEST = 8
_SHORTEST_WHOLE = 3
# From this length, a value is taken for a key, whatever its name.
_KEY_LENGTH = 16
_SECRET_NAME = re.compile(
    r"auth(?!or(?!iz))|key|token|secret|passw|cookie|sess|sid$|sig(nature)?$|credential|jwt|appid",
    re.IGNORECASE,
)
_PUBLIC_NAME = re.compile(r"(project|partition|routing|space|sort).?key", re.IGNORECASE)
# Names that describe a credential. Their values are short and public: `X-Auth-Method: basic`.
_ABOUT_A_CREDENTIAL = re.compile(
    r"(type|mode|method|scheme|version|user|name|[-_]id)$", re.IGNORECASE
)
_PLACEHOLDER = re.compile(r"\{caller\.\w+\}")
_WORD = re.compile(rb"[0-9A-Za-z]+")
# Escaped letters and digits. No usual encoder writes them, but decoders accept them.
_ESCAPED_ALPHANUMERIC = {
    start[0]: re.compile(start + rb"(3[0-9]|[46][1-9a-fA-F]|[57][0-9aA])")
    for start in (rb"%", rb"\\u00")
}
_PARAMETER_BEFORE = re.compile(rb"(?:[?&]|\\u0026|&amp;)([\w.%+\[\]-]+)=\Z")
_BEFORE_A_NUMBER = re.compile(rb'": ?\Z')
# A whole value is a JSON string or number, an element's text, a header, or a part of a query.
_VALUE_START = r"""(?:^|["'=>]|": ?|(?i:bearer|token|basic) )"""
_VALUE_END = r"""(?=\r?$|\\?["'](?!\s*:)|[&<]|(?<=\d)[,}])"""


class SecretMask:
    """Hides each API's service credential, and the caller's own.

    It is applied as an API's response or a function's result comes in, before anything is cut,
    stored or put in a cursor. So no later step, and no script, ever holds a credential.
    """

    def __init__(self, upstreams: Sequence[UpstreamSettings]) -> None:
        found = [pair for settings in upstreams for pair in _configured(settings)]
        query = [pair for settings in upstreams for pair in settings.query.items()]
        self._query_names = {name for name, _ in query}
        self._anywhere = _patterns(tuple(text for text, is_certain in found if is_certain))
        # An API repeats its URL in links. So a query value that may be no secret is still hidden
        # where it follows its own `name=`, since there it cannot be ordinary data.
        self._anywhere += tuple(
            _SecretPattern(value, after=f"{name}=")
            for name, value in query
            if len(value) >= _SHORTEST and not _names_secret(name)
        )
        self._in_errors = _patterns(tuple(text for text, _ in found))

    def response(self, response: HttpResponse, caller: Caller, token: str | None) -> HttpResponse:
        """Returns `response` with secrets hidden. `token` is the request's access token, if any."""
        patterns = self._for(caller, is_error=response.status >= 300)
        if token:
            patterns += _patterns((token,))
        if not patterns:
            return response
        headers = response.headers
        joined = "\n".join(headers.values()).encode()
        if (masked := self._masked(joined, patterns)) is not joined:
            headers = {
                name: self._masked(text.encode(), patterns).decode()
                for name, text in headers.items()
            }
        body = self._masked(response.body, patterns)
        if body is response.body and masked is joined:
            return response
        return replace(response, headers=headers, body=body)

    def file(self, data: bytes, caller: Caller, token: str | None) -> bytes:
        """Hides secrets in one part of a streamed response."""
        patterns = self._for(caller, False) + (_patterns((token,)) if token else ())
        return self._masked(data, patterns) if patterns else data

    def result(self, result: T, caller: Caller) -> T:
        """Hides secrets in the strings and bytes of a function's result, at any depth.

        Only tuples, lists, dicts and structs are searched, so a result's `data` must be encoded.
        """
        if not (patterns := self._for(caller, False)):
            return result

        def masked(value: Any) -> Any:
            match value:
                case bytes() | msgspec.Raw():
                    return type(value)(self._masked(bytes(value), patterns))
                case str():
                    return self._masked(value.encode(), patterns).decode()
                case tuple():
                    return tuple(map(masked, value))
                case list():
                    return list(map(masked, value))
                case dict():
                    return {masked(name): masked(each) for name, each in value.items()}
                case msgspec.Struct():
                    return replace(value, **{k: masked(v) for k, v in asdict(value).items() if v})
            return value

        return cast(T, masked(result))

    def data(self, data: bytes, caller: Caller, *, is_error: bool = False) -> bytes:
        """Hides secrets in `data`, or returns the same object if it has none. JSON stays valid."""
        patterns = self._for(caller, is_error)
        return self._masked(data, patterns) if patterns else data

    def problem(self, problem: Problem, caller: Caller) -> Problem:
        encoded = msgspec.json.encode([problem.detail, problem.title, problem.extra])
        if (masked := self.data(encoded, caller, is_error=True)) is encoded:
            return problem
        detail, title, extra = msgspec.json.decode(masked)
        status, retryable = problem.status, problem.retryable
        return Problem(
            problem.code, detail, status=status, title=title, retryable=retryable, **extra
        )

    def _for(self, caller: Caller, is_error: bool) -> tuple["_SecretPattern", ...]:
        patterns = self._in_errors if is_error else self._anywhere
        if (own := caller.credential) is None:
            return patterns
        return _own_patterns(tuple(own.headers.items()), own.secrets) + patterns

    def _masked(self, data: bytes, patterns: Iterable["_SecretPattern"]) -> bytes:
        # Without its zero bytes, ASCII in UTF-16 of either byte order is plain ASCII.
        probe = narrow = data.replace(b"\0", b"")
        for first_byte, escape in _ESCAPED_ALPHANUMERIC.items():
            if first_byte in probe:  # One byte is found many times faster than a pattern.
                probe = escape.sub(_unescaped, probe)
        is_wide = len(narrow) < len(data)
        for pattern in patterns:
            if pattern.may_be_in(probe) or (probe is not narrow and pattern.may_be_in(narrow)):
                data = self._replaced(data, pattern.regex)
                for found in set(pattern.regex.findall(narrow)) if is_wide else ():
                    data = data.replace(_widened(found), _widened(_HIDDEN))
        return data

    def _replaced(self, data: bytes, regex: re.Pattern[bytes]) -> bytes:
        pieces, end = [], 0
        for match in regex.finditer(data):
            start = match.start(1)
            parameter = _PARAMETER_BEFORE.search(data, max(end, start - 64), start)
            if parameter and unquote_plus(parameter[1].decode()) not in self._query_names:
                # Only configured parameters get their value back when a link is followed, so this
                # parameter's name is hidden too.
                start = parameter.start(1)
            is_number = match[1].isdigit() and _BEFORE_A_NUMBER.search(
                data, max(0, start - 4), start
            )
            pieces += [data[end:start], b'"%b"' % _HIDDEN if is_number else _HIDDEN]
            end = match.end()
        return b"".join([*pieces, data[end:]]) if pieces else data


class _SecretPattern:
    """Matches one secret, in any mix of URL, JSON and HTML escapes."""

    def __init__(self, text: str, after: str = "") -> None:
        self._texts = after, text
        self._words = sorted(_WORD.findall(text.encode()), key=len, reverse=True)

    def may_be_in(self, data: bytes) -> bool:
        """A quick test: returns False if `data` lacks one of the secret's alphanumeric runs.

        Escaping leaves those runs unchanged.
        """
        return -1 not in map(data.find, self._words)

    @cached_property
    def regex(self) -> re.Pattern[bytes]:
        after, secret = ("".join(map(_spellings, text)) for text in self._texts)
        if len(self._texts[1]) < _SHORTEST:
            return re.compile(f"{_VALUE_START}({secret}){_VALUE_END}".encode(), re.MULTILINE)
        return re.compile(f"{after}({secret})".encode())


def _spellings(character: str) -> str:
    """Returns a regular expression for `character`, plain or escaped.

    Escapes may be nested, as for a URL within a URL.
    """
    percent = "".join(f"%(?:25){{0,2}}{byte:02x}" for byte in character.encode())
    units = character.encode("utf-16-be").hex(" ", 2).split()
    escapes = [percent, "".join(rf"\\{{1,4}}u{unit}" for unit in units)]
    if character.isalnum() and character.isascii():
        return f"(?:{character}|(?i:{'|'.join(escapes)}))"
    twin = {" ": "+", "+": "- ", "/": "_"}.get(character, "")  # In a form, or URL-safe Base64.
    escapes += [f"&#0*{ord(character)};", f"&#x0*{ord(character):x};", "&[a-z]{2,8};"]
    escapes += [rf"\\{{0,7}}{re.escape(character)}", *map(re.escape, twin)]
    return f"(?i:{'|'.join(escapes)})"


def _unescaped(match: re.Match[bytes]) -> bytes:
    return bytes.fromhex(match[1].decode())


def _widened(text: bytes) -> bytes:
    return b"\0".join(text[at : at + 1] for at in range(len(text)))


@lru_cache(maxsize=64)
def _patterns(secrets: tuple[str, ...]) -> tuple[_SecretPattern, ...]:
    texts = {form for text in secrets if len(text) >= _SHORTEST for form in with_base64_forms(text)}
    texts |= {text for text in secrets if len(text) >= _SHORTEST_WHOLE}
    return tuple(
        _SecretPattern(text) for text in sorted(texts, key=lambda text: (-len(text), text))
    )


@lru_cache(maxsize=4096)
def _own_patterns(
    headers: tuple[tuple[str, str], ...], more: tuple[str, ...]
) -> tuple[_SecretPattern, ...]:
    """Returns the patterns for the secrets in a caller's own credential headers, and for `more`.

    If no header's name suggests a secret, every header is taken for one.
    """
    found = _in_headers(dict(headers), not any(_names_secret(name) for name, _ in headers))
    return _patterns((*(text for text, is_certain in found if is_certain), *more))


def _configured(settings: UpstreamSettings) -> Iterator[tuple[str, bool]]:
    """Yields each configured value that may be a secret, and whether it certainly is one.

    An uncertain value, such as a version or a tenant, is hidden only in errors, since data may
    rightly hold it.
    """
    yield from _in_headers(settings.headers, False)
    for name, value in settings.query.items():
        for part in _PLACEHOLDER.split(value):
            if _may_be_secret(name, part):
                yield part, _names_secret(name)
    if settings.oauth:
        yield settings.oauth.client_secret, True
    if settings.proxy:
        yield unquote(urlsplit(settings.proxy).password or ""), False


def _in_headers(headers: Mapping[str, str], all_secret: bool) -> Iterator[tuple[str, bool]]:
    for name, value in headers.items():
        if name.lower() == "cookie":
            for cookie, _, text in (each.strip().partition("=") for each in value.split(";")):
                text = unquote(text.strip('"'))
                if _may_be_secret(cookie, text):
                    yield text, _names_secret(cookie) or len(text) >= _KEY_LENGTH
        elif all_secret or (_names_secret(name) and _may_be_secret(name, value)):
            for part in _PLACEHOLDER.split(value):
                yield from _in_credential(part)
        elif len(value) >= _KEY_LENGTH and re.fullmatch(r"[\w-]+", value):
            yield value, False


def _in_credential(value: str) -> Iterator[tuple[str, bool]]:
    """The secret parts of `KEY`, `Bearer KEY`, `Token token="KEY"` or `Basic BASE64`."""
    scheme, _, rest = value.strip().partition(" ")
    yield (rest if rest and scheme.isalpha() else value).strip(), True
    for name, text in re.findall(r'(\w+)="?([^\s",=][^\s",]*)', rest):
        if _may_be_secret(name, text):
            yield text, _names_secret(name)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(rest).decode().partition(":")
            yield password, not password.isalpha() or len(password) >= _KEY_LENGTH
            if len(user) >= _KEY_LENGTH and "@" not in user:  # Some APIs take the key as the user.
                yield user, len(password) < _KEY_LENGTH


def _may_be_secret(name: str, value: str) -> bool:
    """Returns True if `value` is long enough to be a secret, or `name` says that it is one."""
    return len(value) >= _SHORTEST or (_names_secret(name) and not _ABOUT_A_CREDENTIAL.search(name))


def _names_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _PUBLIC_NAME.search(name)
