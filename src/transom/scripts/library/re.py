"""`re`, on Monty's engine, which is Rust's.

That engine differs in `$` before a last newline, in which characters are `\\w` and `\\s`, in
`re.ASCII`, in empty matches and in replacements. A pattern is changed only for a text that would
show a difference, since the changed one is slower.
"""

import re as engine
from functools import lru_cache
from typing import Any, Callable, Iterator

NOFLAG = 0
I = IGNORECASE = 2  # noqa: E741
M = MULTILINE = 8
S = DOTALL = 16
U = UNICODE = 32
X = VERBOSE = 64
A = ASCII = 256
error = PatternError = engine.error
escape = engine.escape

_FLAGS = {"i": I, "m": M, "s": S, "u": U, "x": X, "a": A}
_ESCAPE = r"\\(?:N\{[^}]*\}|[0-7]{3}|[0-9]{1,2}|.)"
# An escape, a class, a comment, a reference, the start of a group, or one character.
_TOKEN = (
    rf"(?s){_ESCAPE}|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:#|P=|\()[^)]*\)"
    r"|\(\?(?:P<[^>]*>|<?[=!]|>|[a-z-]*:)|."
)
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_ANCHORS = ("^", "$", r"\b", r"\B", r"\A", r"\Z", r"\z")
_CLASSES: dict[str, Callable[[str], bool]] = {
    "w": lambda character: character.isalnum() or character == "_",
    "s": lambda character: character.isspace(),
    "d": lambda character: character.isdecimal(),
}
_UNUSUAL = engine.compile(r"[^\x00-\x1b\x20-\x7f]")
_TURKISH_I = "İı"
_WORD = r"\w"
_CONTROLS = dict(zip("abfnrtv\\", "\a\b\f\n\r\t\v\\", strict=True))


class Pattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self._engines = {(False, ""): engine.compile(pattern, flags)}
        self.pattern = pattern
        while pattern.startswith("(?") and (found := engine.match(r"\(\?([a-z]+)\)", pattern)):
            for letter in found[1]:
                flags |= _FLAGS[letter]
            pattern = pattern[found.end() :]
        self.flags = flags if flags & A else flags | U
        self._tokens = _tokens(pattern, flags)
        opened = [token for token in self._tokens if token == "(" or token.startswith("(?P<")]
        self.groups = len(opened)
        self.groupindex = {name[4:-1]: n for n, name in enumerate(opened, 1) if name != "("}
        self._has_dollar = "$" in self._tokens
        self._can_be_empty: bool | None = None

    def match(self, string: str) -> "Match | None":
        return self._wrap(self._engine(string).match(string), string)

    def fullmatch(self, string: str) -> "Match | None":
        return self._wrap(self._engine(string).fullmatch(string), string)

    def search(self, string: str) -> "Match | None":
        return self._wrap(self._engine(string).search(string), string)

    def finditer(self, string: str) -> "Iterator[Match]":
        compiled = self._engine(string)
        matches = compiled.finditer(string)
        if self._may_match_empty():
            matches = self._with_empty_matches(compiled.pattern, string, list(matches))
        return map(lambda found: Match(self, string, found), matches)  # noqa: C417 (to be lazy)

    def findall(self, string: str) -> Any:
        if not self._may_match_empty():
            return self._engine(string).findall(string)
        rows = [found.groups("") or (found[0],) for found in self.finditer(string)]
        return rows if self.groups > 1 else [row[0] for row in rows]

    def split(self, string: str, maxsplit: int = 0) -> Any:
        if not self._may_match_empty():
            return self._engine(string).split(string, maxsplit)
        return self._between(string, maxsplit, lambda found: found.groups())[0]

    def sub(self, repl: Any, string: str, count: int = 0) -> Any:
        if isinstance(repl, str) and "\\" not in repl and not self._may_match_empty():
            return self._engine(string).sub(repl, string, count)
        return self.subn(repl, string, count)[0]

    def subn(self, repl: Any, string: str, count: int = 0) -> tuple[str, int]:
        replace = _template(self, repl) if isinstance(repl, str) else repl
        parts, done = self._between(string, count, lambda found: [replace(found)])
        return "".join([part for part in parts if part is not None]), done

    def __repr__(self) -> str:
        return repr(self._engines[False, ""])

    def _wrap(self, found: Any, text: str) -> "Match | None":
        return None if found is None else Match(self, text, found)

    def _between(self, text: str, most: int, fill: Any) -> tuple[list[Any], int]:
        """Returns the text between matches, with `fill(match)` for each, and the match count.

        It stops after `most` matches, unless that is 0.
        """
        parts, position, done = [], 0, 0
        for found in self.finditer(text):
            if most and done >= most:
                break
            start, end = found.span()
            parts += [text[position:start], *fill(found)]
            position, done = end, done + 1
        return [*parts, text[position:]], done

    def _engine(self, text: str) -> Any:
        """The engine's pattern that gives Python's matches in `text`."""
        unusual = ""
        if _UNUSUAL.search(text) is not None:
            characters = sorted(set(text))
            if self.flags & A or any(map(_is_classed_otherwise, characters)):
                unusual = "".join([each for each in characters if each > "\x7f"]) or " "
        key = (self._has_dollar and text.endswith("\n"), unusual)
        if key not in self._engines:
            if len(self._engines) > 8:
                self._engines.popitem()
            tokens = [_for_text(token, self.flags, *key) for token in self._tokens]
            self._engines[key] = engine.compile("".join(tokens), self.flags)
        return self._engines[key]

    def _may_match_empty(self) -> bool:
        """Returns True if the pattern, without its anchors and lookarounds, matches empty text."""
        if self._can_be_empty is None:
            relaxed = "".join(map(_without_assertion, self._tokens))
            self._can_be_empty = engine.match(relaxed, "", self.flags) is not None
        return self._can_be_empty

    def _with_empty_matches(self, pattern: str, text: str, known: list[Any]) -> list[Any]:
        """Returns the engine's matches, `known`, with those that only Python would find.

        Python tries again where a match ends, and the engine moves on. So each end is tried.
        """
        if pattern == self.pattern:
            pattern = "".join(self._tokens)
        behind = 100 if "(?<" in pattern else 1
        spans = [found.span() for found in known]
        matches: list[Any] = []
        index, position, was_empty = 0, 0, False
        while True:
            while index < len(spans) and spans[index][0] <= position >= spans[index][1]:
                index += 1
            context = min(position, behind)
            advances = f"(?<=(?s:.{{{context + 1}}}))" if was_empty else ""
            here = f"(?s:.{{{context}}})(?:{pattern}){advances}"
            found = engine.match(here, text[position - context :], self.flags)
            if found is not None:
                matches.append(_MatchInPart(found, text, position, context, self.groups))
            elif index == len(spans):
                return matches
            elif spans[index][0] > position:
                matches.append(known[index])
            else:
                position, was_empty = position + 1, False
                continue
            start, position = matches[-1].span(0)
            was_empty = start == position


class Match:
    def __init__(self, pattern: Pattern, string: str, found: Any) -> None:
        self.re = pattern
        self.string = string
        self._found = found

    def __getitem__(self, group: int | str) -> Any:
        return self._found.group(self._number(group))

    def group(self, group: int | str = 0, *more: int | str) -> Any:
        return tuple(self[each] for each in (group, *more)) if more else self[group]

    def groups(self, default: Any = None) -> tuple[Any, ...]:
        texts = [self._found.group(number) for number in range(1, self.re.groups + 1)]
        return tuple(default if text is None else text for text in texts)

    def groupdict(self, default: Any = None) -> dict[str, Any]:
        texts = self.groups(default)
        return {name: texts[number - 1] for name, number in self.re.groupindex.items()}

    def span(self, group: int | str = 0) -> Any:
        return self._found.span(self._number(group))

    def start(self, group: int | str = 0) -> Any:
        return self.span(group)[0]

    def end(self, group: int | str = 0) -> Any:
        return self.span(group)[1]

    def expand(self, template: str) -> Any:
        return _template(self.re, template)(self)

    def __repr__(self) -> str:
        return f"<re.Match object; span={self.span()}, match={self[0]!r}>"

    def _number(self, group: Any) -> Any:
        number = self.re.groupindex.get(group, group)
        if not isinstance(number, int) or not 0 <= number <= self.re.groups:
            raise IndexError("no such group")
        return number


class _MatchInPart:
    """A match at `position`, which was found in a slice that starts `context` before it."""

    def __init__(self, found: Any, text: str, position: int, context: int, groups: int) -> None:
        shift = position - context
        spans = [found.span(number) for number in range(groups + 1)]
        self._spans = [(a + shift, b + shift) if a >= 0 else (a, b) for a, b in spans]
        self._spans[0] = (position, self._spans[0][1])
        self._text = text

    def span(self, number: int) -> tuple[int, int]:
        return self._spans[number]

    def group(self, number: int) -> str | None:
        start, end = self._spans[number]
        return None if start < 0 else self._text[start:end]


def _tokens(pattern: str, flags: int) -> list[str]:
    comment = "#[^\n]*|" if flags & X else ""
    tokens: list[str] = engine.findall(_TOKEN.replace("(?s)", "(?s)" + comment), pattern)
    for token in tokens:
        if token.startswith("(?") and token.endswith(":") and set(token) & set("aux"):
            raise NotImplementedError(f"{token}…) is not supported. Give the whole pattern a flag")
    return [token for token in tokens if not (comment and token[0] == "#")]


def _without_assertion(token: str) -> str:
    is_reference = token.startswith("(?P=") or (len(token) <= 3 and token[1:].isdigit())
    if token in _ANCHORS or (is_reference and token[1] != "0" and token[0] != "["):
        return "(?:x?)"
    return "(?:|" if token in _LOOKAROUNDS or token.startswith("(?(") else token


@lru_cache(maxsize=4096)
def _is_classed_otherwise(character: str) -> bool:
    return character in _TURKISH_I or any(
        _CLASSES[name](character) != bool(engine.match("\\" + name, character)) for name in "ws"
    )


def _for_text(token: str, flags: int, ends_in_newline: bool, unusual: str) -> str:
    """Rewrites one token of a pattern, so that it matches a given text as in Python.

    `ends_in_newline` describes that text. If Monty may class its characters differently, `unusual`
    holds the non-ASCII ones (or a space), and each class is written out as its members.
    """
    if token == "$" and ends_in_newline:
        return r"(?:$|(?=\n\Z))"
    if not unusual:
        return token
    if token in (r"\b", r"\B"):
        word = f"[{_members(_WORD, flags, unusual)}]"
        after, before = ("!", "=") if token == r"\b" else ("=", "!")
        return f"(?:(?<={word})(?{after}{word})|(?<!{word})(?{before}{word}))"
    if token in ("i", "I") or (token[0] == "\\" and token[1:].lower() in _CLASSES):
        token = f"[{token}]"
    if token[0] != "[":
        return token
    parts = engine.findall(r"(?s)\\?.", token[:-1])
    token = "".join([_members(part, flags, unusual) for part in parts]) + "]"
    start = "[^" if token[1] == "^" else "["
    if flags & I and not flags & A and bool(engine.match(token, "i", I)) == (start == "["):
        return f"(?:{token}|[{_TURKISH_I}])" if start == "[" else f"(?:(?![{_TURKISH_I}]){token})"
    return token


def _members(part: str, flags: int, unusual: str) -> str:
    """The characters of a class such as `\\w`, or any other part as it is."""
    belongs = _CLASSES.get(part[1:].lower())
    if belongs is None:
        return part
    members = []
    for each in [*map(chr, range(128)), *unusual]:
        is_excluded = flags & A and (each > "\x7f" or "\x1c" <= each <= "\x1f")
        if (belongs(each) and not is_excluded) == part[1].islower():
            members.append(f"\\U{ord(each):08x}")
    return "".join(members)


@lru_cache
def _template(pattern: Pattern, template: str) -> Callable[[Match], str]:
    tokens = engine.findall(r"(?s)\\(?:g<[^>]*>|[0-7]{3}|0[0-7]?|[0-9]{1,2}|.?)|[^\\]+", template)
    parts = [_template_part(pattern, token) for token in tokens]
    return lambda found: "".join([p if isinstance(p, str) else found[p] or "" for p in parts])


def _template_part(pattern: Pattern, token: str) -> str | int:
    """Returns a replacement's token as literal text, or as the number of a group."""
    if token[0] != "\\":
        return token
    name = token[1:]
    if name.startswith("0") or (len(name) == 3 and name.isdigit()):
        return chr(int(name, 8))
    if name.startswith("g<") or (name.isascii() and name.isdigit()):
        name = name.removeprefix("g<").removesuffix(">")
        number = int(name) if name.isdigit() else pattern.groupindex.get(name)
        if number is None or number > pattern.groups:
            raise error(f"invalid group reference {name}")
        return number
    if name not in _CONTROLS and (not name or (name.isascii() and name.isalpha())):
        raise error(f"bad escape {token}")
    return _CONTROLS.get(name, token)


@lru_cache(maxsize=64)
def compile(pattern: Any, flags: int = 0) -> Pattern:
    if not isinstance(pattern, Pattern):
        return Pattern(pattern, flags)
    if flags:
        raise ValueError("cannot process flags argument with a compiled pattern")
    return pattern


def match(pattern: Any, string: str, flags: int = 0) -> Match | None:
    return compile(pattern, flags).match(string)


def fullmatch(pattern: Any, string: str, flags: int = 0) -> Match | None:
    return compile(pattern, flags).fullmatch(string)


def search(pattern: Any, string: str, flags: int = 0) -> Match | None:
    return compile(pattern, flags).search(string)


def finditer(pattern: Any, string: str, flags: int = 0) -> Iterator[Match]:
    return compile(pattern, flags).finditer(string)


def findall(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).findall(string)


def split(pattern: Any, string: str, maxsplit: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).split(string, maxsplit)


def sub(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).sub(repl, string, count)


def subn(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> tuple[str, int]:
    return compile(pattern, flags).subn(repl, string, count)
