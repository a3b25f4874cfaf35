"""The documentation server: an API's reference by group, and a folder of guides."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from transom.config import ServerSettings, Settings
from transom.documentation.guide_tools import guide_definitions
from transom.documentation.guides import read_guides
from transom.documentation.markdown import one_line, summary_of
from transom.documentation.reference import groups_of, reference_definitions
from transom.model import Definitions, Resource, Tool

if TYPE_CHECKING:
    from transom.openapi import Api

__all__ = ["Documentation", "documentation"]

_SECTIONS = {"://guides/": "Guides", "://api/": "API reference"}


@dataclass(frozen=True, slots=True)
class Documentation:
    """The documentation's tools and resources, and the function that writes its `llms.txt`."""

    definitions: Definitions
    llms_txt: Callable[[], str] | None
    included_files: Collection[Path] = ()
    """The files that the guides include text from."""


def documentation(
    name: str, title: str, apis: Sequence["Api"], selected: Sequence[Tool], settings: Settings
) -> Documentation:
    """Builds the documentation of `apis` and of the guides folder.

    The API reference shows only `selected`: the tools that `include` and `exclude` leave.
    """
    definitions = Definitions()
    included: set[Path] = set()
    if settings.docs.api is not False and (groups := groups_of(apis, selected)):
        definitions += reference_definitions(groups, name, settings.limits)
    if settings.docs.guides is not None:
        guides, warnings, included = read_guides(Path(settings.docs.guides))
        definitions += guide_definitions(guides, name, settings)
        definitions += Definitions(warnings=warnings)
    if not definitions.tools:
        return Documentation(definitions, None)
    about = apis[0].description if len(apis) == 1 else ""
    return Documentation(
        definitions,
        partial(_llms_txt, title, about, definitions.resources, settings.server),
        included,
    )


def _llms_txt(title: str, about: str, resources: Sequence[Resource], server: ServerSettings) -> str:
    """An index of the documentation, in the form of llmstxt.org."""
    endpoint = (server.public_url or "").rstrip("/") + server.path
    blocks = [f"# {one_line(title)}"]
    if summary := summary_of(about):
        blocks.append(f"> {summary}")
    blocks.append(f"Each link is a resource of the MCP server at {endpoint}: use resources/read.")
    for marker, heading in _SECTIONS.items():
        if links := [_link(one) for one in resources if marker in one.uri and not one.is_template]:
            blocks += [f"## {heading}", "\n".join(links)]
    return "\n\n".join(blocks) + "\n"


def _link(resource: Resource) -> str:
    label = re.sub(r"[\\\[\]]", r"\\\g<0>", one_line(resource.title or resource.name))
    link = f"- [{label}]({resource.uri})"
    return f"{link}: {resource.description}" if resource.description else link
