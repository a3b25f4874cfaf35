"""From the source of a site to plain Markdown: shortcodes, components and comments."""

import re

from transom.sources.docs.markdown import FENCED_CODE

_QUOTED = r""""[^"]{0,500}+"|'[^'\n]{0,500}+'"""
_EXPRESSION = r"\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}"
_SYNTAX = (
    FENCED_CODE,
    r"``[^\n]{1,500}?``|`[^`\n]++`",
    r"\{%-?\s*+raw\s*+-?%\}(?P<raw>(?s:.*?))(?:\{%-?\s*+endraw\s*+-?%\}|\Z)",
    r"(?:\{\{<|\{%)\s*+highlight\s++\"?(?P<language>[\w+#-]*+)[^{}]{0,500}+\}++"
    r"\n?(?P<code>(?s:.*?))(?:\n?(?:\{\{<\s*+/\s*+|\{%\s*+end)highlight\s*+[>%]\}++|\Z)",
    r"<(?P<comment>!--(?s:.*?))(?:-->|(?P<unclosed>\Z))",
    r"\{\{[<%](?P<hugo>[^{}]{1,2000}?)[>%]\}\}",
    r"\{%-?(?P<liquid>[^{}]{1,2000}?)-?%\}",
)
_MDX_SYNTAX = (
    r"\{(?P<note>/\*[^{}]*?\*/)\}",
    r"\n(?P<module>(?:import\s[^\n'\"]*+['\"]|import\s*\{|export (?:const|default|function) )"
    r"[^\n]*+(?:\n[ \t][^\n]*+\n+(?=\n[ \t})\]])|\n(?:[ \t})\]]|import |export )[^\n]*+)*+)",
    rf"<(?P<component>/?[A-Z][\w.]*+(?:{_QUOTED}|{_EXPRESSION}|[^<>\"'])*+)>",
)
_MARKDOWN = re.compile("|".join(_SYNTAX))
_MDX = re.compile("|".join(_SYNTAX + _MDX_SYNTAX))
_IMPORT = re.compile(rf"{FENCED_CODE}|\n(?P<module>import [\w{{}}*, ]+ from ['\"])")
_RAW_MARK = re.compile(r"\{%-?\s*+(?:end)?raw\s*+-?%\}")
_ATTRIBUTE = re.compile(rf"\b(\w++)=({_QUOTED})")
_CALLOUTS = {"note", "tip", "info", "important", "warning", "caution", "danger"}
_BOXES = {"alert", "admonition", "aside", "callout", "hint", "notice"}
_LAYOUT = {"cardgroup", "cards", "columns", "tabpane", "tabs"}


def to_markdown(source: str, *, mdx: bool) -> str:
    """Code is left as it is. Comments go, as a site does not show them either."""
    text = "\n" + source
    # Docusaurus reads `.md` as MDX too.
    mdx = mdx or any(match["module"] for match in _IMPORT.finditer(text))
    return (_MDX if mdx else _MARKDOWN).sub(_replacement, text).strip("\n")


def _replacement(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "comment" | "note" | "module":
            return ""
        case "hugo" | "liquid" | "component" as kind:
            return _rendered(match[kind].strip())
        case "raw":
            return match["raw"]
        case "code":
            return f"```{match['language']}\n{_RAW_MARK.sub('', match['code'])}\n```"
    # Jekyll needs these around an example of a template, even in code.
    return _RAW_MARK.sub("", match[0])


def _rendered(tag: str) -> str:
    """What a reader of the site would see in the tag's place, as nearly as can be told."""
    name, _, rest = " ".join(tag.removesuffix("/").split()).partition(" ")
    name, first = name.lower(), rest.partition(" ")[0].strip("\"'")
    attributes = {key.lower(): value[1:-1] for key, value in _ATTRIBUTE.findall(rest)}
    label = next(filter(None, map(attributes.get, ("title", "caption", "label", "header"))), "")
    if name in ("ref", "relref", "link") and not attributes:
        return first
    if name in _CALLOUTS | _BOXES:
        style = attributes.get("type") or attributes.get("style") or first
        kind = name if name in _CALLOUTS else style if style in _CALLOUTS else "note"
        return f"**{label or kind.capitalize()}:** "
    if label:
        return f"[{label}]({attributes['href']})" if "href" in attributes else f"**{label}** "
    # An unknown tag's arguments may be all there is: a parameter's name, a file, a video.
    return f"[{name} {rest}]" if rest and name not in _LAYOUT else ""
