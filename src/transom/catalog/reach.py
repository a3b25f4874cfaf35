"""Makes a tool that stands for other tools say what it reaches: which API, and how open a world."""

from collections.abc import Sequence
from dataclasses import replace

from transom.catalog.dispatch import DESTRUCTIVE, DISPATCH_TOOLS, via
from transom.catalog.listing import fits_in_description
from transom.model import ApiName, Tool
from transom.naming import words


def reached_by(tool: Tool, operations: Sequence[Tool]) -> Sequence[Tool] | None:
    """Returns the tools whose work a built-in tool does, or `None` if it does only its own.

    `operations` are those of the address at which the tool is served.
    """
    if tool.kind != "builtin":
        return None
    if tool.name == DESTRUCTIVE:
        return [each for each in operations if via(each) == DESTRUCTIVE or each.guards.deleting()]
    if tool.name in DISPATCH_TOOLS:
        return [each for each in operations if via(each) == tool.name]
    if tool.guards.calls_as_agent:
        writes = tool.effect != "read" or tool.guards.previews
        return [each for each in operations if writes or each.effect == "read"]
    return tool.serves if tool.listing.on_demand else None


def with_reach(tool: Tool, operations: Sequence[Tool], server_title: str) -> Tool:
    """Returns a built-in tool as it is served beside `operations`."""
    # Finding the values that delete builds each schema, so the default, all open, skips it.
    if not all(each.listing.open_world for each in (*operations, *tool.serves)):
        reached = reached_by(tool, [each for each in operations if each.listing.open_world])
        if reached is not None and not any(each.listing.open_world for each in reached):
            tool = replace(tool, listing=replace(tool.listing, open_world=False))
    if tool.name in DISPATCH_TOOLS or tool.guards.calls_as_agent:
        tool = replace(tool, description=_naming_apis(tool.description, operations, server_title))
    return tool


def _naming_apis(description: str, operations: Sequence[Tool], server_title: str) -> str:
    """Appends the APIs' names, which a directory asks of a tool with free-form arguments."""
    apis = list(dict.fromkeys(each.listing.api for each in operations if each.listing.api))
    for with_links in (True, False):
        names = [_named(api, server_title, with_links) for api in apis or [ApiName("", "")]]
        text = f"{description} It calls {' and '.join(dict.fromkeys(names))}."
        if fits_in_description(text):
            break
    return text


def _named(api: ApiName, server_title: str, with_link: bool) -> str:
    title = (api.title or server_title).rstrip(".")
    name = title if "api" in words(title) else f"{title} API"
    name = name if name.lower().startswith("the ") else f"the {name}"
    return f"{name} ({api.documentation_url})" if with_link and api.documentation_url else name
