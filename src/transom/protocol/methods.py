"""From one sorted, signed-in message to its reply."""

import logging
from contextlib import suppress

import msgspec

from transom.calls import Pipeline
from transom.catalog import Catalog, UnknownTool
from transom.model import Caller, InputRequired, JsonObject, Offer
from transom.problems import Problem
from transom.protocol.content import tool_result
from transom.protocol.exchange import ClientExchange, Line, check_log_level
from transom.protocol.jsonrpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    TRANSPORT_ERROR,
    Message,
    RpcError,
    invalid_params,
    present,
    result_reply,
)
from transom.protocol.primitives import Handler, Primitives, text_in
from transom.protocol.questions import Questions
from transom.protocol.revisions import LOG_LEVEL, SERVER_INFO, Revision, Served
from transom.store import Keyring

logger = logging.getLogger("transom")

_LISTS = frozenset({"tools/list", "resources/list", "resources/templates/list", "prompts/list"})
_CACHEABLE = _LISTS | {"server/discover", "resources/read"}
_LIST_TTL_MS = 60_000


class Methods:
    def __init__(
        self,
        *,
        info: JsonObject,
        served: Served,
        offer: Offer,
        catalog: Catalog,
        pipeline: Pipeline,
        keyring: Keyring,
        signs_in: bool,
    ) -> None:
        self.served = served
        self.tools = catalog.tools
        self._info = info
        self._catalog = catalog
        self._pipeline = pipeline
        self._questions = Questions(keyring)
        self._primitives = Primitives(offer, pipeline)
        self._cache_scope = "private" if signs_in else "public"
        self._capabilities = dict(self._primitives.capabilities)
        shared = dict(self._primitives.handlers)
        if catalog.tools or not shared:
            self._capabilities["tools"] = {"listChanged": False}
            shared |= {"tools/list": self._list_tools, "tools/call": self._call_tool}
        self._modern: dict[str, Handler] = shared | {"server/discover": self._discover}
        self._legacy: dict[str, Handler] = shared | {"initialize": self._initialize, "ping": _ping}
        if offer.sends_logs:
            self._capabilities["logging"] = {}
            self._legacy["logging/setLevel"] = _set_level

    async def answer(
        self, message: Message, revision: Revision, caller: Caller, line: Line
    ) -> tuple[int, bytes]:
        """The HTTP status and the reply."""
        exchange = ClientExchange(message, revision, line)
        try:
            handler = self._handler(message, revision)
            if revision.handshake:
                result = await handler(message.params, caller, exchange)
            else:
                result = await self._answer_modern(handler, message, caller, exchange)
            return 200, result_reply(message.id, result)
        except RpcError as refusal:
            error = refusal
        except Problem as problem:
            code = INVALID_PARAMS if problem.status in (400, 404) else TRANSPORT_ERROR
            error = RpcError(code, problem.detail, data=problem.as_json())
        except Exception:
            logger.exception("Unexpected failure in request %s", exchange.request_id)
            text = f"Internal error. Report request {exchange.request_id} to the operator."
            error = RpcError(INTERNAL_ERROR, text, 500, {"requestId": exchange.request_id})
        return error.status, error.reply(message.id)

    async def hear(self, message: Message, caller: Caller, line: Line) -> None:
        """Takes a notification. A cancellation tells us that a write's retry may follow."""
        cancelled = message.params.get("requestId")
        if message.method == "notifications/cancelled" and isinstance(cancelled, str | int):
            with suppress(Problem):
                await self._pipeline.limiter.admit(caller, line.address)
                await self._pipeline.writes.note_cancelled(caller, cancelled)

    def missing_scope(self, message: Message, caller: Caller) -> str | None:
        if message.method == "tools/call":
            try:
                name, arguments = _name_and_arguments(message.params)
                if not self._catalog.knows(name, arguments):
                    return None
                tool, _ = self._catalog.find(caller, name, arguments)
            except (RpcError, Problem):
                return None  # The call itself will say what is wrong.
            return None if tool.allows(caller) else tool.needed_scope
        scope = self._primitives.scope_of(message.method, message.params)
        return None if scope is None or caller.has_scope(scope) else scope

    def _handler(self, message: Message, revision: Revision) -> Handler:
        handler = (self._legacy if revision.handshake else self._modern).get(message.method)
        if handler is None:
            text = f"This server has no method {message.method[:128]} on {revision.name}."
            raise RpcError(METHOD_NOT_FOUND, text, revision.missing_method_status)
        if message.method in _LISTS and message.params.get("cursor") is not None:
            raise invalid_params("Lists come in one page, so there is no cursor. Leave it out.")
        return handler

    async def _answer_modern(
        self, handler: Handler, message: Message, caller: Caller, exchange: ClientExchange
    ) -> JsonObject:
        if LOG_LEVEL in message.meta:
            check_log_level(message.meta[LOG_LEVEL])
        exchange.answers = self._questions.answers_in(message, caller)
        try:
            result = await handler(message.params, caller, exchange)
        except InputRequired as asked:
            result = self._questions.input_required(
                asked.questions, exchange.answers, message, caller, exchange.capabilities
            )
        else:
            result["resultType"] = "complete"
            if message.method in _CACHEABLE:
                result["ttlMs"] = 0 if message.method == "resources/read" else _LIST_TTL_MS
                result["cacheScope"] = self._cache_scope
        result.setdefault("_meta", {})[SERVER_INFO] = self._info
        return result

    async def _initialize(self, _: JsonObject, __: Caller, exchange: ClientExchange) -> JsonObject:
        return {"protocolVersion": exchange.revision, "serverInfo": self._info, **self._about()}

    async def _discover(self, _: JsonObject, __: Caller, ___: ClientExchange) -> JsonObject:
        return {"supportedVersions": self.served.names, **self._about()}

    def _about(self) -> JsonObject:
        instructions = self._catalog.instructions or None
        return present(capabilities=self._capabilities, instructions=instructions)

    async def _list_tools(self, _: JsonObject, caller: Caller, __: ClientExchange) -> JsonObject:
        return {"tools": msgspec.Raw(self._catalog.listing(caller))}

    async def _call_tool(
        self, params: JsonObject, caller: Caller, exchange: ClientExchange
    ) -> JsonObject:
        name, arguments = _name_and_arguments(params)
        try:
            reply = await self._pipeline.call(caller, name, arguments, exchange)
        except UnknownTool as unknown:
            raise invalid_params(str(unknown)) from None
        return tool_result(reply, exchange.speaks)


def _name_and_arguments(params: JsonObject) -> tuple[str, JsonObject]:
    arguments = params.get("arguments")
    if arguments is not None and not isinstance(arguments, dict):
        raise invalid_params("arguments must be an object.")
    return text_in(params, "name"), arguments or {}


async def _ping(_: JsonObject, __: Caller, ___: ClientExchange) -> JsonObject:
    return {}


async def _set_level(params: JsonObject, _: Caller, __: ClientExchange) -> JsonObject:
    check_log_level(params.get("level"))  # With no session, it cannot be remembered.
    return {}
