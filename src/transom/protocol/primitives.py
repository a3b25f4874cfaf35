"""The MCP methods for resources, prompts and completion, and the routes to those for skills."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias
from urllib.parse import unquote

from transom.calls import Pipeline
from transom.model import Caller, Contents, Definitions, Json, JsonObject, Message, Prompt, Resource
from transom.model.definitions import SKILL_SCHEME, skill_uri
from transom.problems import Problem, did_you_mean
from transom.protocol.content import block_of, contents_of
from transom.protocol.context import ClientRequestContext
from transom.protocol.jsonrpc import RpcError, invalid_params, without_nulls

Handler: TypeAlias = Callable[[ClientRequestContext], Awaitable[JsonObject]]

_MAX_COMPLETIONS = 100
_MAX_URI = 2048
_VARIABLE = re.compile(r"\{\+?(\w+)\}")


def string_param(params: Json, name: str) -> str:
    value = params.get(name) if isinstance(params, dict) else None
    if not isinstance(value, str):
        raise invalid_params(f"{name} must be given, as a string.")
    return value


class ResourceAndPromptMethods:
    def __init__(self, definitions: Definitions, pipeline: Pipeline) -> None:
        self._resources = _ResourceIndex(definitions.resources)
        self._prompts = {prompt.name: prompt for prompt in definitions.prompts}
        self._serve = pipeline.serve
        self.handlers: dict[str, Handler] = {}
        self.capabilities: JsonObject = {}
        # Extensions exist only in a revision that has no handshake.
        self.extension_handlers: dict[str, Handler] = {}
        self.extensions: JsonObject = {}
        if definitions.resources:
            self.capabilities["resources"] = {"subscribe": False, "listChanged": False}
            self.handlers["resources/list"] = self._list_resources
            self.handlers["resources/templates/list"] = self._list_templates
            self.handlers["resources/read"] = self._read
        if definitions.prompts:
            self.capabilities["prompts"] = {"listChanged": False}
            self.handlers["prompts/list"] = self._list_prompts
            self.handlers["prompts/get"] = self._get_prompt
        if any(r.completers for r in definitions.resources) or any(
            p.completers for p in definitions.prompts
        ):
            self.capabilities["completions"] = {}
            self.handlers["completion/complete"] = self._complete
        self._skill_scopes: dict[str, str] = {}
        if definitions.skills:
            self._add_skills(definitions, pipeline)

    def _add_skills(self, definitions: Definitions, pipeline: Pipeline) -> None:
        from transom.protocol.skills import EXTENSION, SkillMethods

        skills = SkillMethods(definitions.skills, pipeline)
        self.extensions |= EXTENSION
        self.extension_handlers |= {
            "skills/list": skills.list_skills,
            "skills/get": lambda request: skills.get(request, _uri_in(request)),
            "resources/directory/read": lambda request: skills.directory(request, _uri_in(request)),
        }
        self._skill_scopes = skills.scopes

    def scope_of(self, method: str, params: JsonObject) -> str | None:
        """The scope that a request needs, if it names something that exists."""
        uri, name = params.get("uri"), params.get("name")
        if method == "resources/read" and isinstance(uri, str):
            return found[0].scope if (found := self._resources.find(uri)) else None
        if method in ("skills/get", "resources/directory/read") and isinstance(uri, str):
            return self._skill_scopes.get(_normalized(uri))
        if method == "prompts/get" and isinstance(name, str) and name in self._prompts:
            return self._prompts[name].scope
        return None

    async def _list_resources(self, request: ClientRequestContext) -> JsonObject:
        return {"resources": self._resources.listing(request, templates=False)}

    async def _list_templates(self, request: ClientRequestContext) -> JsonObject:
        return {"resourceTemplates": self._resources.listing(request, templates=True)}

    async def _read(self, request: ClientRequestContext) -> JsonObject:
        uri = string_param(request.params, "uri")
        detail = "There is no such resource. See resources/list and resources/templates/list."
        if found := self._resources.find(uri):
            resource, values = found

            async def read() -> Sequence[Contents]:
                if reason := resource.why_withheld(request.caller, request.toolset):
                    raise Problem("not_found", reason)
                return await resource.read(request.caller, request, uri, values)

            try:
                if contents := await self._serve(resource, request.caller, request, read):
                    return {"contents": [contents_of(part) for part in contents]}
            except Problem as problem:
                if problem.code != "not_found":
                    raise
                detail = problem.detail
        raise RpcError(request.features.missing_resource, detail, data={"uri": uri})

    async def _list_prompts(self, request: ClientRequestContext) -> JsonObject:
        return {"prompts": [_listed(prompt) for prompt in self._prompts_of(request.caller)]}

    async def _get_prompt(self, request: ClientRequestContext) -> JsonObject:
        prompt = self._prompt(string_param(request.params, "name"), request.caller)

        async def render() -> Sequence[Message]:
            arguments = _string_arguments(request.params)
            for argument in prompt.arguments:
                if argument.required and argument.name not in arguments:
                    raise invalid_params(f"{prompt.name} needs the argument {argument.name}.")
            return await prompt.render(request.caller, request, arguments)

        messages = [
            {"role": message.role, "content": block_of(message.content, request.features)}
            for message in await self._serve(prompt, request.caller, request, render)
        ]
        return without_nulls(description=prompt.description, messages=messages)

    async def _complete(self, request: ClientRequestContext) -> JsonObject:
        caller, params = request.caller, request.params
        ref, argument = params.get("ref"), params.get("argument")
        target: Prompt | Resource | None
        if string_param(ref, "type") == "ref/prompt":
            target = self._prompt(string_param(ref, "name"), caller)
        elif (target := self._resources.by_uri.get(string_param(ref, "uri"))) is None:
            raise invalid_params("ref.uri must be a template from resources/templates/list.")
        completers = target.completers

        async def suggest() -> tuple[list[str], int]:
            complete = completers.get(string_param(argument, "name"))
            chosen = _string_arguments(params.get("context"))
            if complete is None:
                return [], 0
            values = await complete(caller, string_param(argument, "value"), chosen)
            return list(values[:_MAX_COMPLETIONS]), len(values)

        shown, total = await self._serve(target, caller, request, suggest)
        completion = {"values": shown, "total": total, "hasMore": total > len(shown)}
        return {"completion": completion}

    def _prompts_of(self, caller: Caller) -> list[Prompt]:
        return [prompt for prompt in self._prompts.values() if caller.has_scope(prompt.scope)]

    def _prompt(self, name: str, caller: Caller) -> Prompt:
        if name not in self._prompts:
            hint = did_you_mean(name, [prompt.name for prompt in self._prompts_of(caller)])
            raise invalid_params(f"There is no prompt {name[:128]}.{hint}")
        return self._prompts[name]


def _uri_in(request: ClientRequestContext) -> str:
    return _normalized(string_param(request.params, "uri"))


def _normalized(uri: str) -> str:
    """Respells a skill's URI as it is listed. A model makes one from a link, with no escapes."""
    if uri.startswith(SKILL_SCHEME) and len(uri) <= _MAX_URI:
        return skill_uri(unquote(uri.removeprefix(SKILL_SCHEME)))
    return uri


def _listed(prompt: Prompt) -> JsonObject:
    arguments = [
        without_nulls(name=one.name, description=one.description, required=one.required)
        for one in prompt.arguments
    ]
    return without_nulls(
        name=prompt.name,
        title=prompt.title,
        description=prompt.description,
        arguments=arguments or None,
    )


def _string_arguments(holder: Json) -> dict[str, str]:
    arguments = (holder.get("arguments") if isinstance(holder, dict) else None) or {}
    if not isinstance(arguments, dict) or not all(isinstance(v, str) for v in arguments.values()):
        raise invalid_params("arguments must be an object whose values are strings.")
    return arguments


class _ResourceIndex:
    """Lists resources, and finds the one that a URI names."""

    def __init__(self, resources: Sequence[Resource]) -> None:
        self.by_uri = {resource.uri: resource for resource in resources}
        # Templates with the most literal text come first. Otherwise `invoices/{id}` would also
        # match `invoices/7/pdf`.
        templates = sorted(
            (one for one in resources if one.is_template),
            key=lambda one: -len(_VARIABLE.sub("", one.uri)),
        )
        self._templates = [(_pattern(one.uri), one) for one in templates]

    def listing(self, request: ClientRequestContext, *, templates: bool) -> list[JsonObject]:
        return [
            {"uriTemplate" if templates else "uri": uri}
            | without_nulls(
                name=one.name, title=one.title, description=one.description, mimeType=one.mime_type
            )
            for uri, one in self.by_uri.items()
            if one.is_template == templates and one.is_offered(request.caller, request.toolset)
        ]

    def find(self, uri: str) -> tuple[Resource, dict[str, str]] | None:
        """Returns the resource that `uri` names, and the values of its template's variables."""
        resource = self.by_uri.get(uri) or self.by_uri.get(_normalized(uri))
        if resource and not resource.is_template:
            return resource, {}
        for pattern, template in self._templates:
            if len(uri) <= _MAX_URI and (match := pattern.fullmatch(uri)):
                return template, {name: unquote(text) for name, text in match.groupdict().items()}
        return None


def _pattern(template: str) -> re.Pattern[str]:
    parts = _VARIABLE.split(template)
    names, literals = parts[1::2], parts[2::2]
    pattern = re.escape(parts[0])
    for index, (name, literal) in enumerate(zip(names, literals, strict=True)):
        if index < len(names) - 1:  # Atomic, so that a long URI cannot make the match backtrack.
            pattern += f"(?>(?P<{name}>[^/]+?){re.escape(literal)})"
        else:
            pattern += f"(?P<{name}>{'[^/]+' if literal else '.+'}){re.escape(literal)}"
    return re.compile(pattern)
