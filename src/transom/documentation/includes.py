"""Expands the include directives of the common site generators in a guide."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path

from transom.documentation.markdown import (
    EXTENSIONS,
    TEMPLATE_COMMENT,
    attributes_of,
    is_mdx,
    split_front_matter,
)
from transom.openapi.commonmark import BLOCK_MARK, MARKED_CODE, mark_code, unmarked

_MAX_DEPTH = 16
_MAX_INCLUDES = 1000
_SHARED_FOLDERS = ("", "_includes", "includes", "snippets", "partials", "_partials")

# In each directive, the one group that matches is the file, with any selection of its lines.
# These directives also work inside a code block: MkDocs snippets, markdown-include, and mdBook.
_ANYWHERE = (
    r"""(?<![;\w-])-++8<-++[ \t]++["']([^"'\n]{1,500})["']""",
    r"(?<![;\w-])-++8<-++[ \t]*+\n((?:[^\n]*+\n){1,100}?)[ \t]*+-++8<-++(?=[ \t]*+(?:\n|\Z))",
    r"\{![>+-]{0,3}[ \t]*+([\w./-]{1,500}\.\w++)[ \t]*+!\}",
    r"(?<!\\)\{\{[ \t]*+#(?:rustdoc_)?include[ \t]++([^\s{}]{1,500})[ \t]*+\}\}",
)
# Jekyll, GitBook, Markdoc, Redocly and Hugo (but not an HTML template); Mintlify; VitePress; DocFX.
_IN_PROSE = (
    r"(?:\{%-?|\{\{[<%])\s*+(?:include(?:_relative|-markdown)?|partial|readfile|code-snippet)\s++"
    r"""(?:(?:file|path)=)?["']?([\w./@-]{1,500}\.(?!html)\w++)[^{}]{0,2000}?[%>]\}\}?""",
    r"""<Snippet\s++file=["']([^"'\n]{1,500})["']\s*+/>""",
    r"<!--\s*+@include:\s*+(\S{1,500}?)\s*+-->",
    r"\[!(?i:include)\s*+\[[^\[\]\n]*+\]\(([^()\s]{1,500})\)\]",
)
_AS_CODE = r"(?<=\n)<<<[ \t]++([\w./@#-]{1,500})[^\n]*+"  # VitePress
_MYST = (
    rf"\n{BLOCK_MARK}?(?:```|:::)\{{(?:literal)?include\}}[ \t]++(\S{{1,500}})\n"
    r"(?::\w[^\n]*+\n)*+(?:```|:::)"
)
_COMPONENT = r"""<[A-Z]\w*+(?:\s(?:"[^"<]*+"|[^<>"])*+)?/?>|\{\w++\}"""
_UNTOUCHED = (
    r"<!--(?s:.*?)(?:-->|\Z)|\{%-?\s*+raw\s*+-?%\}(?s:.*?)(?:\{%-?\s*+endraw|\Z)"
    rf"|{TEMPLATE_COMMENT}"
)
_INCLUDES_CODE = re.compile(r"<<<|\W+(?:literalinclude|code-snippet)")
_IN_CODE = re.compile("|".join(_ANYWHERE))
_NAMES_A_FILE = re.compile("|".join((_MYST, *_ANYWHERE, *_IN_PROSE, _AS_CODE)))
_DIRECTIVE = re.compile("|".join((_NAMES_A_FILE.pattern, MARKED_CODE, _COMPONENT, _UNTOUCHED)))
_IMPORT = re.compile(
    r"""^import (\w++) from ["'](?:!*+raw-loader!([^"']++)|([^"'?]++)\?raw|([^"']+\.mdx?))["']""",
    re.MULTILINE,
)
_SELECTION = re.compile(r"(.+?)(?:[:#]([A-Za-z][\w-]*)|[:{](\d*)(?:[:,](\d*))?\}?)?")
_SECTION_MARK = re.compile(
    r"-8<-+ \[(?:start|end):\s*([\w-]+)\]|ANCHOR(?:_END)?:\s*([\w-]+)|#(?:end)?region\s+([\w-]+)"
)
_PARAMETER = re.compile(r"\{\{\s*+include\.(\w++)\s*+\}\}|\{(?:props\.)?(\w++)\}")


class UnreadableFile(Exception):
    """A file cannot be served. The message says why, and what to do about it."""


class Includes:
    """Expands the directives in the guides of one folder. It reads nothing outside the folder."""

    def __init__(self, folder: Path, read: Callable[[Path], str], largest: int) -> None:
        self._folder = folder.absolute()
        self._root = folder.resolve()
        self._read = cache(read)
        self._largest = largest
        self._characters = self._count = 0
        self.files: set[Path] = set()
        """The real paths of the files that were included."""
        self.warnings: dict[str, None] = {}

    def expand(self, text: str, path: Path) -> str:
        self._characters, self._count = len(text), 0
        return self._expand(text, (path.resolve(),))

    def _expand(self, text: str, chain: tuple[Path, ...]) -> str:
        """Expands the directives in `text`.

        `chain` holds the files being expanded, from the guide down to the file that has `text`.
        """
        imports = {match[1]: match for match in _IMPORT.finditer(text)}
        if not (imports or _NAMES_A_FILE.search("\n" + text)):
            return text
        marked = mark_code("\n" + text, mdx=is_mdx(text, chain[-1].suffix))
        return unmarked(_DIRECTIVE.sub(partial(self._replace, chain, imports), marked))[1:]

    def _replace(
        self, chain: tuple[Path, ...], imports: Mapping[str, re.Match[str]], match: re.Match[str]
    ) -> str:
        directive = match[0]
        if match.lastgroup == "block":
            return _IN_CODE.sub(partial(self._replace, chain, {}), match["block"])
        if match.lastindex:
            names = (line.strip() for line in match[match.lastindex].splitlines())
            as_code = bool(_INCLUDES_CODE.match(directive))
            if re.fullmatch(r"\{\{[^:]+:\d+\s*\}\}", directive):  # To mdBook, `:3` is one line.
                names = (f"{name}:{name.partition(':')[2]}" for name in names)
        elif (name := re.match(r"[<{](\w+)", directive)) and (source := imports.get(name[1])):
            names, as_code = (path for path in source.groups()[1:] if path), not source[4]
        else:
            return directive
        text = "\n".join(self._text(n, chain, as_code) for n in names if n and n[0] != ";")
        if values := attributes_of(directive):
            text = _PARAMETER.sub(lambda use: values.get((use[1] or use[2]).lower(), use[0]), text)
        if directive.startswith("\n"):
            return f"\n{text}"
        before = match.string[max(match.start() - 80, 0) : match.start()].rpartition("\n")[2]
        if before.strip(" \t>"):
            return f"\n{text}\n" if as_code else text
        return text.replace("\n", f"\n{before}")

    def _text(self, name: str, chain: tuple[Path, ...], as_code: bool) -> str:
        selection = _SELECTION.fullmatch(name)
        assert selection is not None
        self._count += 1
        if self._characters > self._largest or self._count > _MAX_INCLUDES:
            self.warnings[f"{chain[0]} would grow too large with all it includes. Split it."] = None
            return f"[Not included: {name}]"
        try:
            path = self._find(selection[1], chain[-1])
            if path in chain or len(chain) > _MAX_DEPTH:
                raise UnreadableFile("it includes itself, or includes nest too deeply.")
            self.files.add(path)
            source = self._read(path)
            self._characters += len(source)
            is_markdown = path.suffix.lower() in EXTENSIONS and not as_code
            text = _selected(source, *selection.groups()[1:])
        except UnreadableFile as fault:
            self.warnings[f"{chain[0]} lacks the text of {name}: {fault}"] = None
            return f"[Not included: {name}]"
        if is_markdown:
            return self._expand(split_front_matter(text)[2], (*chain, path)).strip("\n")
        fence = "````" if "```" in text else "```"
        return f"{fence}{path.suffix[1:]}\n{text}\n{fence}" if as_code else text

    def _find(self, name: str, beside: Path) -> Path:
        for candidate in self._candidates(name, beside):
            path = Path(os.path.realpath(candidate))
            # Unlike `Path.is_file`, this does not raise for a name that is too long.
            if path.is_relative_to(self._root) and os.path.isfile(path):  # noqa: PTH113
                if any(part.startswith(".") for part in path.relative_to(self._root).parts):
                    raise UnreadableFile("a name that starts with a dot is never served.")
                return path
        raise UnreadableFile("the guides folder has no such file. Copy it in.")

    def _candidates(self, name: str, beside: Path) -> Iterator[Path]:
        """Yields the paths that `name` may mean.

        A name may be relative to the including file, the guides folder, or the site above it.
        """
        yield beside.parent / name
        name = re.sub(r"^(?:@site|@|~)?/+", "", name)
        yield from (self._folder / shared / name for shared in _SHARED_FOLDERS)
        yield from (site / name for site in (*self._folder.parents, *self._root.parents))


def _selected(text: str, section: str | None, first: str | None, last: str | None) -> str:
    """Returns the `section` of `text`, else its lines `first` to `last` (from 1), else all of it.

    The lines that mark sections are left out.
    """
    lines = text.removesuffix("\n").split("\n")
    if section:
        marks = enumerate(map(_SECTION_MARK.search, lines))
        bounds = [at for at, mark in marks if mark and section in mark.groups()]
        if not bounds:
            raise UnreadableFile(f"it marks no section {section}.")
        lines = lines[bounds[0] : bounds[1] if len(bounds) > 1 else None]
    elif first or last:
        lines = lines[max(int(first or 1) - 1, 0) : int(last or len(lines))]
    return "\n".join(line for line in lines if not _SECTION_MARK.search(line))
