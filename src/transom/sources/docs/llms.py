"""`/llms.txt`: an index of the documentation, in the form of llmstxt.org."""

import re
from collections.abc import Sequence

from transom.config import ServerSettings
from transom.model import Resource
from transom.sources.docs.markdown import one_line, summary_of

_SECTIONS = {"://guides/": "Guides", "://api/": "API reference"}


def llms_txt(title: str, about: str, resources: Sequence[Resource], server: ServerSettings) -> str:
    endpoint = (server.public_url or "").rstrip("/") + server.path
    blocks = [f"# {one_line(title)}"]
    if summary := summary_of(about):
        blocks.append(f"> {summary}")
    blocks.append(f"Each link is a resource of the MCP server at {endpoint}: use resources/read.")
    for place, heading in _SECTIONS.items():
        if links := [_link(one) for one in resources if place in one.uri and not one.is_template]:
            blocks += [f"## {heading}", "\n".join(links)]
    return "\n\n".join(blocks) + "\n"


def _link(resource: Resource) -> str:
    label = re.sub(r"[\\\[\]]", r"\\\g<0>", one_line(resource.title or resource.name))
    link = f"- [{label}]({resource.uri})"
    return f"{link}: {resource.description}" if resource.description else link
