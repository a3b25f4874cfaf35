"""`tools.md`: each tool's three hints, with the reason for each."""

import re
from collections.abc import Iterator, Sequence

from transom.catalog import Catalog
from transom.catalog.reach import reached_by
from transom.model import ANONYMOUS, Tool
from transom.naming import printable

_HINTS = ("readOnlyHint", "destructiveHint", "openWorldHint")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$@]|:(?=//)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )")
_ONLY_READS = "It only reads."


def tools_page(catalog: Catalog, title: str, url: str) -> str:
    """The page for one address. The hints are those of `tools/list`, with every scope."""
    listed, operations = catalog.listed(ANONYMOUS), list(catalog.operations.values())
    sections = {
        "Listed tools": listed,
        "Operations that an agent finds by searching": catalog.visible(ANONYMOUS)[len(listed) :],
    }
    paragraphs = [f"# The tools of {_text(title)}", f"Served at {_code(url)}."]
    for heading, tools in sections.items():
        paragraphs += [f"## {heading}"] if tools else []
        paragraphs += [each for tool in tools for each in _section(catalog, tool, operations)]
    return "\n\n".join(paragraphs) + "\n"


def _section(catalog: Catalog, tool: Tool, operations: Sequence[Tool]) -> Iterator[str]:
    hints = catalog.definition(tool)["annotations"]
    if tool.kind == "builtin":
        reasons = _builtin_reasons(tool, reached_by(tool, operations))
    else:
        reasons = (_why_read_only(tool), _why_destructive(tool), _why_open(tool))
    yield f"### {_code(tool.name)}"
    yield _text(hints["title"]) + (f": {_code(tool.http.route)}" if tool.http.route else "")
    yield "\n".join(
        f"- `{name}: {str(hints[name]).lower()}`. {reason}"
        for name, reason in zip(_HINTS, reasons, strict=True)
    )


def _why_read_only(tool: Tool) -> str:
    return (tool.effect == "read" and _deleting_values(tool)) or _why_effect(tool)


def _why_effect(tool: Tool) -> str:
    set_by = tool.source.set_by
    if "deleting" in set_by:
        return "A value that no agent can change makes every call a delete."
    if "effect" in set_by:
        return _stated(tool, "effect", f'"{tool.effect}"')
    if tool.source.reasons:
        return _text(tool.source.reasons().for_effect)
    if tool.effect == "write":
        return "It is a Python function that is not declared as a read."
    return f'It is a Python function that is declared with `effect="{tool.effect}"`.'


def _why_destructive(tool: Tool) -> str:
    if tool.effect == "delete":
        return f"It deletes. {_why_effect(tool)}"
    if values := _deleting_values(tool):
        return values
    if tool.effect == "read":
        return _ONLY_READS
    if "destructive" in tool.source.set_by:
        return _stated(tool, "destructive", str(tool.listing.destructive).lower())
    if tool.source.reasons:
        return _text(tool.source.reasons().for_destructive)
    if tool.listing.destructive:
        return "It is a Python function that is not declared to only add."
    return "It is a Python function that is declared with `destructive=False`."


def _why_open(tool: Tool) -> str:
    if "open_world" in tool.source.set_by:
        return _stated(tool, "open_world", str(tool.listing.open_world).lower())
    return "No setting says that it stays within a private account, so it may reach further."


def _builtin_reasons(tool: Tool, reached: Sequence[Tool] | None) -> tuple[str, str, str]:
    if reached is None:
        local = "transom answers it without calling the API."
        if tool.effect == "read":
            return "It reads what this server itself holds.", _ONLY_READS, local
        return "It stores something at this server.", "It only adds a record.", local
    if opened := [each.name for each in reached if each.listing.open_world]:
        reach = f"It reaches tools that have this hint, such as {_code(opened[0])}."
    elif tool.listing.open_world:
        reach = "No setting says that the tools which it reaches stay within a private account."
    else:
        reach = "No tool that it reaches has this hint."
    if tool.listing.on_demand:
        return "It only asks about work that another call began.", _ONLY_READS, reach
    if tool.guards.previews:
        return "It holds every write, and sends none.", _ONLY_READS, reach
    if tool.effect == "read":
        return "It refuses every operation that writes.", _ONLY_READS, reach
    why = "The caller chooses the write, so transom marks the tool as if it were the worst."
    return "It runs operations that write.", why, reach


def _deleting_values(tool: Tool) -> str:
    cases = [
        f"{_code(pointer)} is {' or '.join(map(_code, values))}"
        for pointer, values in tool.deleting_values.items()
    ]
    return f"A call deletes if {', or if '.join(cases)}." if cases else ""


def _stated(tool: Tool, key: str, value: str) -> str:
    where = tool.source.set_by[key].rstrip(",")
    return f"{_code(where)} sets `{key} = {value}`."


def _text(text: str) -> str:
    """Escapes a document's or a setting's text, so that Markdown shows it as it is, on one line."""
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split())))


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * ("`" in text)
    return f"{fence}{padding}{printable(text)}{padding}{fence}"
