"""What a source offers: tools, resources, prompts and skills."""

import unicodedata
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from transom.config import Mode
from transom.model.caller import Caller
from transom.model.content import Contents, Message
from transom.model.context import RequestContext
from transom.model.tool import Tool
from transom.model.values import JsonObject

# Suggests values for an argument, from the text typed so far and the arguments already chosen.
Completer = Callable[[Caller, str, Mapping[str, str]], Awaitable[Sequence[str]]]

SKILL_SCHEME = "skill://"


@dataclass(frozen=True, slots=True, kw_only=True)
class Resource:
    uri: str
    """The URI, or a template if it holds `{name}`. A variable at the very end may match slashes."""
    name: str
    read: Callable[[Caller, RequestContext, str, Mapping[str, str]], Awaitable[Sequence[Contents]]]
    """Reads the resource, given the URI and the template's values. May raise `not_found`."""
    title: str | None = None
    description: str | None = None
    mime_type: str | None = None
    scope: str = "read"
    completers: Mapping[str, Completer] = field(default_factory=dict)
    why_withheld: Callable[[Caller, str], str] = lambda caller, address: ""
    """Says why a caller is not offered the resource at an address, or gives "" if they are."""

    @property
    def is_template(self) -> bool:
        return "{" in self.uri

    def is_offered(self, caller: Caller, address: str) -> bool:
        return caller.has_scope(self.scope) and not self.why_withheld(caller, address)


class SkillFile(NamedTuple):
    """One file of a skill, with the SHA-256 and the size of the bytes that are served."""

    resource: Resource
    sha256: str
    size: int


@dataclass(frozen=True, slots=True)
class Skill:
    front_matter: JsonObject
    files: Sequence[SkillFile]
    """The skill's files, `SKILL.md` first."""

    @property
    def main(self) -> Resource:
        """The resource of `SKILL.md`, whose URI and guards are the skill's."""
        return self.files[0].resource


def skill_uri(path: str) -> str:
    """The URI of a path such as `refunds/SKILL.md`, with only the escapes that RFC 3986 needs."""
    # macOS may store an accent as a character of its own, which nobody types.
    return SKILL_SCHEME + quote(unicodedata.normalize("NFC", path), safe="/!$&'()*+,;=:@")


@dataclass(frozen=True, slots=True)
class PromptArgument:
    name: str
    description: str | None = None
    required: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    name: str
    render: Callable[[Caller, RequestContext, Mapping[str, str]], Awaitable[Sequence[Message]]]
    arguments: Sequence[PromptArgument] = ()
    title: str | None = None
    description: str | None = None
    scope: str = "read"
    completers: Mapping[str, Completer] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Toolset:
    """The tools that are served at one address, and how they are listed there."""

    names: frozenset[str]
    read_only: bool
    mode: Mode
    pinned: tuple[str, ...]
    instructions: str | None
    scripts: bool

    def holds(self, tool: Tool) -> bool:
        is_member = tool.kind == "builtin" or tool.name in self.names
        if tool.guards.calls_as_agent:  # A script is of use only where it has something to call.
            is_member = self.scripts and any(callee.name in self.names for callee in tool.serves)
        elif tool.listing.on_demand:
            # The vendor's own tools may call an internal tool that has a `poll`.
            is_member = any(
                callee.name in self.names or callee.polling.poll for callee in tool.serves
            )
        return is_member and (tool.is_for_reading or not self.read_only)


@dataclass(frozen=True, slots=True, kw_only=True)
class Definitions:
    """The tools, resources, prompts and skills of a source or a server. `+` combines two."""

    tools: Sequence[Tool] = ()
    internal: Sequence[Tool] = ()
    """The tools that only the vendor's own tools can call. They are not among `tools`."""
    made_internal: Sequence[Tool] = ()
    """The tools in `internal` that transom made internal without a setting that says so."""
    toolsets: Mapping[str, Toolset] = field(default_factory=dict)
    """The toolsets by name. The main endpoint's name is `""`."""
    resources: Sequence[Resource] = ()
    prompts: Sequence[Prompt] = ()
    skills: Sequence[Skill] = ()
    """The skills, whose files are among `resources`."""
    warnings: Sequence[str] = ()
    sends_logs: bool = False
    """True if some tool may send log messages, so that the server announces `logging`."""
    links: bool = False
    """True if `[files] links` is on, so that reads accept `returnLink`."""

    def __add__(self, other: "Definitions") -> "Definitions":
        return Definitions(
            tools=(*self.tools, *other.tools),
            internal=(*self.internal, *other.internal),
            made_internal=(*self.made_internal, *other.made_internal),
            toolsets={**self.toolsets, **other.toolsets},
            resources=(*self.resources, *other.resources),
            prompts=(*self.prompts, *other.prompts),
            skills=(*self.skills, *other.skills),
            warnings=(*self.warnings, *other.warnings),
            sends_logs=self.sends_logs or other.sends_logs,
            links=self.links or other.links,
        )
