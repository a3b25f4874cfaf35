"""Turns an agent's code into the code that Monty runs, and maps error lines back."""

import ast
import asyncio
import re
import sys
import warnings
from functools import cache, cached_property
from pathlib import Path
from textwrap import dedent

from pydantic_monty import AsyncMontySession, MontyRuntimeError, MontySyntaxError, MountDir

from transom.scripts.errors import script_failed
from transom.scripts.prelude import PRELUDE
from transom.scripts.rewriting import ROLES, Rewriter

# The name that Monty gives the second piece of code in a session. The first is from `set_up`.
_SCRIPT_FILE = "<python-input-1>"
_LIBRARY = Path(__file__).with_name("library")
_RESULTS = (_LIBRARY / "results.py").read_text(encoding="utf-8")
_HELD_ANSWERS = (_LIBRARY / "held.py").read_text(encoding="utf-8")
# Longer code is rewritten on a thread, so that other calls go on meanwhile.
_SHORT_CODE = 2000
_STRING = r"""(?P<quote>'''|\"\"\"|'|")(?:\\.|(?!(?P=quote))[^\\])*+(?P=quote)"""
_CODE_TOKEN = re.compile(
    rf"""(?s)#[^\n]*|(?i:r?fr?)(?P<opens>'''|\"\"\"|'|")|(?P<string>\w{{0,2}}{_STRING})|\w+|."""
)

# Python warns of an escape such as '\d' as it parses a script. Keep that out of the server's log.
warnings.filterwarnings("ignore", module=_SCRIPT_FILE)


class Script:
    """An agent's code, parsed and rewritten for Monty.

    Raises `script_failed` for code that cannot run as it would in Python.
    """

    def __init__(self, code: str) -> None:
        code = code.removeprefix("\ufeff")
        # Dedent only indented code, since `dedent` also edits blank lines in strings.
        if code.lstrip("\r\n")[:1].isspace():
            code = dedent(code)
        try:
            try:
                self._rewrite(code, {})
            except (SyntaxError, ValueError):
                if sys.version_info >= (3, 12):
                    raise
                self._rewrite(*_without_strings_in_fields(code))
        except (SyntaxError, ValueError) as error:
            message = f"SyntaxError: {getattr(error, 'msg', error)}"
            raise script_failed(message, getattr(error, "lineno", None)) from None
        except (RecursionError, MemoryError):
            message = "The code is nested too deeply. Split its longest expression into statements"
            raise script_failed(message) from None

    @classmethod
    async def parse(cls, code: str) -> "Script":
        if len(code) <= _SHORT_CODE:
            return cls(code)
        script = await asyncio.to_thread(cls, code)
        await asyncio.to_thread(getattr, script, "_lines")
        return script

    async def set_up(self, session: AsyncMontySession, *, is_preview: bool) -> None:
        """Runs the prelude and the script's library imports. Only this step can read `library`."""
        code = "\n".join([PRELUDE, _RESULTS, _HELD_ANSWERS * is_preview, *sorted(self._imports)])
        inputs: dict[str, object] = dict(self._strings)
        if any(re.search("attributes|time", statement) for statement in self._imports):
            inputs["_transom_roles"] = ROLES
            code += "\nfrom library.attributes import ROLES as _transom_known"
            code += "\n_transom_known.update(_transom_roles)"
        await session.feed_run(code, inputs=inputs, mount=_library_mount(), cwd="/")

    def line_of(self, error: MontyRuntimeError | MontySyntaxError) -> int | None:
        """Returns the line of the error in the agent's original code, if that is known."""
        frames = [frame for frame in error.traceback() if frame.filename == _SCRIPT_FILE]
        if not frames:
            return None
        frame = frames[-1]
        text = self.code.split("\n")[frame.line - 1]
        column = len(text[: frame.column - 1].encode())
        before = [place for place in self._lines if place <= (frame.line, column)]
        return self._lines[max(before)] if before else None

    def _rewrite(self, code: str, strings: dict[str, object]) -> None:
        self._tree = ast.parse(code, _SCRIPT_FILE)
        rewriter = Rewriter(self._tree)
        rewriter.rewrite()
        self._imports, self._strings = rewriter.imports, strings
        self.code = ast.unparse(self._tree)

    @cached_property
    def _lines(self) -> dict[tuple[int, int], int]:
        """Maps the line and column of each node in the rewritten code to its original line."""
        try:
            new = _located(ast.parse(self.code, _SCRIPT_FILE))
        except SyntaxError:  # Python 3.11 writes some f-strings that only later ones read.
            return {}
        pairs = zip(new, _located(self._tree), strict=False)
        return {(new.lineno, new.col_offset): old.lineno for new, old in pairs}


@cache
def _library_mount() -> MountDir:
    return MountDir(host_path=_LIBRARY, virtual_path="/library", mode="read-only")


def _located(tree: ast.AST) -> list[ast.stmt | ast.expr]:
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.expr)]
    return [node for node in nodes if not isinstance(node, ast.Constant)]


def _without_strings_in_fields(code: str) -> tuple[str, dict[str, object]]:
    """Replaces each string literal in an f-string's `{…}` with a variable.

    Returns the code and the variables' values. Monty reads `f"{row["id"]}"`, as Python does since
    3.12, but the parser of 3.11 does not.
    """
    strings: dict[str, object] = {}
    parts, position = [], 0
    quote, depth = "", 0  # The f-string that is open, and the brackets open in it.
    while position < len(code):
        token = _CODE_TOKEN.match(code, position) if depth or not quote else None
        if token is None:
            text = next(t for t in (quote, "{{", code[position]) if code.startswith(t, position))
            text = code[position : position + 2] if text == "\\" else text
            text = text.removesuffix("{") if text == "\\{" else text
            quote, depth = "" if text == quote else quote, int(text == "{")
        elif depth:
            text = "#" if token[0][0] == "#" else token[0]
            depth += (text == "{") - (text == "}")
        else:
            text, quote = token[0], token["opens"] or ""
        position += len(text)
        if depth and token and token["string"] and "\n" not in text:
            name = f"_transom_text_{len(strings)}"
            strings[name], text = ast.literal_eval(ast.parse(text, _SCRIPT_FILE, "eval")), name
        parts.append(text)
    return "".join(parts), strings
