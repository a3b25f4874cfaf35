"""In-process clients for testing a server. Calls pass every guard, and use no socket."""

import asyncio
import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import msgspec

from transom.auth import AccessDenied
from transom.functions.returns import as_json
from transom.model import ANONYMOUS, Caller, Json, JsonObject
from transom.problems import from_json
from transom.protocol import ClientChannel, RpcError
from transom.protocol.jsonrpc import RpcMessage
from transom.protocol.revisions import CAPABILITIES, LOG_LEVEL, MODERN
from transom.server import Server
from transom.store.location import IN_MEMORY

__all__ = ["Answer", "AsyncClient", "Client", "RpcError"]

Person = Callable[[str], object]
"""Plays the user: takes a question's text, and returns the answer. `None` declines a form."""
State = Mapping[str, Any]
"""Stands in for what the lifespan of a host app yields."""

_MOST_ROUNDS = 100


@dataclass(frozen=True)
class Answer:
    """The answer of a successful call, with the progress and log notifications that it sent."""

    data: Json
    pagination: JsonObject
    meta: JsonObject
    blocks: list[JsonObject]
    """The content blocks that follow the JSON text, as they are on the wire."""
    progress: list[JsonObject]
    logs: list[JsonObject]


class AsyncClient:
    """Runs a copy of `server` with an empty store in memory, inside `async with`."""

    def __init__(
        self, server: Server, *, person: Person | None = None, state: State | None = None
    ) -> None:
        self._state = state or {}
        self._server = server.with_settings({"server": {"store": IN_MEMORY}})
        self._person = person
        self._credential: Caller | Mapping[str, str] = ANONYMOUS

    async def __aenter__(self) -> Self:
        await self._server.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._server.close()

    def signed_in(self, credential: Caller | Mapping[str, str]) -> Self:
        """Returns a client of the same running server, signed in as a `Caller` or by headers."""
        other = copy.copy(self)
        other._credential = credential
        return other

    async def tools(self) -> dict[str, JsonObject]:
        return {tool["name"]: tool for tool in (await self.request("tools/list"))["tools"]}

    async def call(self, tool: str, /, **arguments: Any) -> Answer:
        """Calls a tool and returns its answer. Raises the `Problem` if the call fails."""
        channel = _RecordingChannel()
        result = await self._request_with_answers(
            "tools/call", {"name": tool, "arguments": arguments}, channel
        )
        if result.get("isError"):
            raise from_json(msgspec.json.decode(result["content"][0]["text"]))
        envelope = result["structuredContent"]
        if not self._server.settings.tools.envelope:
            envelope = result["_meta"] | {"data": envelope}
        return Answer(
            envelope["data"],
            envelope.get("pagination", {}),
            envelope["meta"],
            result["content"][1:],
            channel.params_of("notifications/progress"),
            channel.params_of("notifications/message"),
        )

    async def request(self, method: str, /, **params: Any) -> JsonObject:
        """Returns the result of any MCP method, such as `resources/read`. Raises `RpcError`."""
        return await self._request_with_answers(method, params, ClientChannel())

    async def _request_with_answers(
        self, method: str, params: JsonObject, channel: ClientChannel
    ) -> JsonObject:
        channel.state = self._state
        answers: JsonObject = {}
        for _ in range(_MOST_ROUNDS):
            result = await self._send(method, params | answers, channel)
            if result["resultType"] == "complete" or self._person is None:
                return result
            responses = {
                key: _response(question, self._person)
                for key, question in result["inputRequests"].items()
            }
            answers = {"requestState": result["requestState"], "inputResponses": responses}
        raise RuntimeError("The questions never end. Their wording must not change between rounds.")

    async def _send(self, method: str, params: JsonObject, channel: ClientChannel) -> JsonObject:
        kinds = ("elicitation", "sampling", "roots") if self._person else ()
        meta = {CAPABILITIES: {kind: {} for kind in kinds}, LOG_LEVEL: "debug", "progressToken": 1}
        message = RpcMessage(method, as_json(params), meta, 1, True)
        methods = (await self._server._started()).methods
        _, body = await methods.answer(message, MODERN, await self._caller(), channel)
        reply: dict[str, JsonObject] = msgspec.json.decode(body)
        if error := reply.get("error"):
            raise RpcError(error["code"], error["message"], data=error.get("data"))
        return reply["result"]

    async def _caller(self) -> Caller:
        if isinstance(self._credential, Caller):
            return self._credential
        authentication = (await self._server._started()).authentication
        headers = {name.lower(): value for name, value in self._credential.items()}
        try:
            caller = await authentication.identify(headers, "127.0.0.1")
            if authentication.is_stranger(caller):
                raise authentication.challenge()
        except AccessDenied as denied:
            raise denied.problem from None
        return caller


class Client:
    """A synchronous `AsyncClient`. Use it inside `with`, where it runs its own event loop."""

    def __init__(
        self, server: Server, *, person: Person | None = None, state: State | None = None
    ) -> None:
        self._client = AsyncClient(server, person=person, state=state)
        self._runner = asyncio.Runner()

    def __enter__(self) -> Self:
        try:
            self._runner.run(self._client.__aenter__())
        except BaseException:
            self._runner.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._client.__aexit__())

    def signed_in(self, credential: Caller | Mapping[str, str]) -> Self:
        other = copy.copy(self)
        other._client = self._client.signed_in(credential)
        return other

    def tools(self) -> dict[str, JsonObject]:
        return self._runner.run(self._client.tools())

    def call(self, tool: str, /, **arguments: Any) -> Answer:
        return self._runner.run(self._client.call(tool, **arguments))

    def request(self, method: str, /, **params: Any) -> JsonObject:
        return self._runner.run(self._client.request(method, **params))


class _RecordingChannel(ClientChannel):
    def __init__(self) -> None:
        self._notifications: list[JsonObject] = []

    async def notify(self, message: bytes) -> None:
        self._notifications.append(msgspec.json.decode(message))

    def params_of(self, method: str) -> list[JsonObject]:
        return [each["params"] for each in self._notifications if each["method"] == method]


def _response(question: JsonObject, person: Person) -> JsonObject:
    params = question["params"]
    if question["method"] == "roots/list":
        return {"roots": [{"uri": uri} for uri in msgspec.convert(person("roots"), list[str])]}
    if question["method"] == "sampling/createMessage":
        text = person(params["messages"][0]["content"]["text"])
        return {"role": "assistant", "content": {"type": "text", "text": text}, "model": "test"}
    answer = as_json(person(params["message"]))
    if answer is None:
        return {"action": "decline"}
    if not isinstance(answer, dict):
        answer = dict.fromkeys(params["requestedSchema"]["properties"], answer)
    return {"action": "accept", "content": answer}
