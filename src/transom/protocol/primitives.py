"""The methods of resources, prompts and completion."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from transom.calls import Pipeline
from transom.model import Caller, Json, JsonObject, Offer, Prompt, Resource
from transom.problems import Problem, did_you_mean, insufficient_scope
from transom.protocol.content import block_of, contents_of
from transom.protocol.exchange import ClientExchange
from transom.protocol.jsonrpc import RpcError, invalid_params, present
from transom.protocol.resources import Resources

Handler: TypeAlias = Callable[[JsonObject, Caller, ClientExchange], Awaitable[JsonObject]]

_MAX_COMPLETIONS = 100


def text_in(params: Json, name: str) -> str:
    value = params.get(name) if isinstance(params, dict) else None
    if not isinstance(value, str):
        raise invalid_params(f"{name} must be given, as a string.")
    return value


class Primitives:
    def __init__(self, offer: Offer, pipeline: Pipeline) -> None:
        self._resources = Resources(offer.resources)
        self._prompts = {prompt.name: prompt for prompt in offer.prompts}
        self._limiter = pipeline.limiter
        self.handlers: dict[str, Handler] = {}
        self.capabilities: JsonObject = {}
        if offer.resources:
            self.capabilities["resources"] = {"subscribe": False, "listChanged": False}
            self.handlers["resources/list"] = self._list_resources
            self.handlers["resources/templates/list"] = self._list_templates
            self.handlers["resources/read"] = self._read
        if offer.prompts:
            self.capabilities["prompts"] = {"listChanged": False}
            self.handlers["prompts/list"] = self._list_prompts
            self.handlers["prompts/get"] = self._get_prompt
        if any(r.completers for r in offer.resources) or any(p.completers for p in offer.prompts):
            self.capabilities["completions"] = {}
            self.handlers["completion/complete"] = self._complete

    def scope_of(self, method: str, params: JsonObject) -> str | None:
        """The scope that a request needs, if it names something that exists."""
        uri, name = params.get("uri"), params.get("name")
        if method == "resources/read" and isinstance(uri, str):
            return found[0].scope if (found := self._resources.find(uri)) else None
        if method == "prompts/get" and isinstance(name, str) and name in self._prompts:
            return self._prompts[name].scope
        return None

    async def _list_resources(
        self, _: JsonObject, caller: Caller, __: ClientExchange
    ) -> JsonObject:
        return {"resources": self._resources.listing(caller, templates=False)}

    async def _list_templates(
        self, _: JsonObject, caller: Caller, __: ClientExchange
    ) -> JsonObject:
        return {"resourceTemplates": self._resources.listing(caller, templates=True)}

    async def _read(
        self, params: JsonObject, caller: Caller, exchange: ClientExchange
    ) -> JsonObject:
        uri = text_in(params, "uri")
        detail = "There is no such resource. See resources/list and resources/templates/list."
        if found := self._resources.find(uri):
            resource, values = found
            await self._admit(resource, caller, exchange)
            try:
                if contents := await resource.read(caller, exchange, uri, values):
                    return {"contents": [contents_of(part) for part in contents]}
            except Problem as problem:
                if problem.code != "not_found":
                    raise
                detail = problem.detail
        raise RpcError(exchange.speaks.missing_resource, detail, data={"uri": uri})

    async def _list_prompts(self, _: JsonObject, caller: Caller, __: ClientExchange) -> JsonObject:
        return {"prompts": [_listed(prompt) for prompt in self._prompts_of(caller)]}

    async def _get_prompt(
        self, params: JsonObject, caller: Caller, exchange: ClientExchange
    ) -> JsonObject:
        prompt = self._prompt(text_in(params, "name"), caller)
        await self._admit(prompt, caller, exchange)
        arguments = _texts_in(params)
        for argument in prompt.arguments:
            if argument.required and argument.name not in arguments:
                raise invalid_params(f"{prompt.name} needs the argument {argument.name}.")
        messages = [
            {"role": message.role, "content": block_of(message.content, exchange.speaks)}
            for message in await prompt.render(caller, exchange, arguments)
        ]
        return present(description=prompt.description, messages=messages)

    async def _complete(
        self, params: JsonObject, caller: Caller, exchange: ClientExchange
    ) -> JsonObject:
        ref, argument = params.get("ref"), params.get("argument")
        target: Prompt | Resource | None
        if text_in(ref, "type") == "ref/prompt":
            target = self._prompt(text_in(ref, "name"), caller)
        elif (target := self._resources.by_uri.get(text_in(ref, "uri"))) is None:
            raise invalid_params("ref.uri must be a template from resources/templates/list.")
        await self._admit(target, caller, exchange)
        complete = target.completers.get(text_in(argument, "name"))
        chosen = _texts_in(params.get("context"))
        values = await complete(caller, text_in(argument, "value"), chosen) if complete else ()
        shown = list(values[:_MAX_COMPLETIONS])
        completion = {"values": shown, "total": len(values), "hasMore": len(values) > len(shown)}
        return {"completion": completion}

    def _prompts_of(self, caller: Caller) -> list[Prompt]:
        return [prompt for prompt in self._prompts.values() if caller.has_scope(prompt.scope)]

    def _prompt(self, name: str, caller: Caller) -> Prompt:
        if name not in self._prompts:
            hint = did_you_mean(name, [prompt.name for prompt in self._prompts_of(caller)])
            raise invalid_params(f"There is no prompt {name[:128]}.{hint}")
        return self._prompts[name]

    async def _admit(
        self, target: Prompt | Resource, caller: Caller, exchange: ClientExchange
    ) -> None:
        if not caller.has_scope(target.scope):
            raise insufficient_scope(target.name, target.scope)
        await self._limiter.admit(caller, exchange.address)


def _listed(prompt: Prompt) -> JsonObject:
    arguments = [
        present(name=one.name, description=one.description, required=one.required)
        for one in prompt.arguments
    ]
    return present(
        name=prompt.name,
        title=prompt.title,
        description=prompt.description,
        arguments=arguments or None,
    )


def _texts_in(holder: Json) -> dict[str, str]:
    arguments = (holder.get("arguments") if isinstance(holder, dict) else None) or {}
    if not isinstance(arguments, dict) or not all(isinstance(v, str) for v in arguments.values()):
        raise invalid_params("arguments must be an object whose values are strings.")
    return arguments
