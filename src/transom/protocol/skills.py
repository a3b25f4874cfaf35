"""The methods of the Skills extension (SEP-2640). A skill's files are read as plain resources."""

from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import unquote

from transom.calls import Pipeline
from transom.model import JsonObject, Resource, Skill
from transom.protocol.context import ClientRequestContext
from transom.protocol.jsonrpc import invalid_params

EXTENSION: JsonObject = {"io.modelcontextprotocol/skills": {"directoryRead": True}}


class SkillMethods:
    """Answers from results that are built once, each behind the guards of its `SKILL.md`."""

    def __init__(self, skills: Sequence[Skill], pipeline: Pipeline) -> None:
        self._serve = pipeline.serve
        self._entries = {skill.main.uri: (skill.main, _entry(skill)) for skill in skills}
        self._directories = {
            uri: (skill.main, list(children.values()))
            for skill in skills
            for uri, children in _directories(skill).items()
        }
        self.scopes = {
            uri: main.scope for uri, (main, _) in (self._entries | self._directories).items()
        }
        """The scope that the URI of each skill and each directory needs."""

    async def list_skills(self, request: ClientRequestContext) -> JsonObject:
        offered = [
            (main, entry)
            for main, entry in self._entries.values()
            if main.is_offered(request.caller, request.toolset)
        ]
        result = {"skills": [entry for _, entry in offered]}
        # As in resources/list, a caller who lacks the scope gets an empty list, not a refusal.
        return await self._guarded(request, offered[0][0], result) if offered else result

    async def get(self, request: ClientRequestContext, uri: str) -> JsonObject:
        if uri not in self._entries:
            raise invalid_params("There is no such skill. Give a uri from skills/list.")
        main, entry = self._entries[uri]
        return await self._guarded(request, main, {"skill": entry})

    async def directory(self, request: ClientRequestContext, uri: str) -> JsonObject:
        if uri not in self._directories:
            raise invalid_params(
                "There is no such directory. Give skill://NAME or a folder in it, with no last /."
            )
        main, children = self._directories[uri]
        return await self._guarded(request, main, {"resources": children})

    async def _guarded(
        self, request: ClientRequestContext, main: Resource, result: JsonObject
    ) -> JsonObject:
        async def produce() -> JsonObject:
            if reason := main.why_withheld(request.caller, request.toolset):
                raise invalid_params(reason)
            return result

        return await self._serve(main, request.caller, request, produce)


def _entry(skill: Skill) -> JsonObject:
    files = [
        {"uri": file.resource.uri, "digest": f"sha256:{file.sha256}", "size": file.size}
        for file in skill.files
    ]
    return {"uri": skill.main.uri, "frontmatter": skill.front_matter, "resources": files}


def _directories(skill: Skill) -> dict[str, dict[str, JsonObject]]:
    """Maps the URI of each of a skill's directories to its direct children, by their URIs."""
    root = skill.main.uri.rpartition("/")[0]
    directories: dict[str, dict[str, JsonObject]] = defaultdict(dict)
    for file in skill.files:
        uri, about = file.resource.uri, {"mimeType": file.resource.mime_type, "size": file.size}
        while uri != root:
            parent, _, name = uri.rpartition("/")
            directories[parent][uri] = {"uri": uri, "name": unquote(name), **about}
            uri, about = parent, {"mimeType": "inode/directory"}
    return directories
