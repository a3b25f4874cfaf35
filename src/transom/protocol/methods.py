"""Routes each authenticated message to the handler of its method."""

from contextlib import suppress

import msgspec

from transom.answers.client_limits import client_limit, hides_text_blocks
from transom.calls import Pipeline
from transom.catalog import Catalog, UnknownTool
from transom.model import Caller, Definitions, InputRequired, JsonObject
from transom.model.values import object_if_empty
from transom.problems import Problem
from transom.protocol.content import tool_result
from transom.protocol.context import ClientChannel, ClientRequestContext, check_log_level
from transom.protocol.jsonrpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    TRANSPORT_ERROR,
    RpcError,
    RpcMessage,
    invalid_params,
    result_reply,
    without_nulls,
)
from transom.protocol.primitives import Handler, ResourceAndPromptMethods, string_param
from transom.protocol.questions import RequestStateCodec
from transom.protocol.revisions import (
    CLIENT_INFO,
    LOG_LEVEL,
    SERVER_INFO,
    Revision,
    SupportedRevisions,
)
from transom.protocol.server_info import ServerIdentity
from transom.protocol.tasks import TASKS, TaskMethods
from transom.store import Keyring
from transom.tasks import Tasks
from transom.usage import ClientNames

_LISTS = frozenset({"tools/list", "resources/list", "resources/templates/list", "prompts/list"})
_LISTS |= {"skills/list", "resources/directory/read"}
# A client calls skills/get when a digest no longer matches, so that answer must be fresh too.
_ALWAYS_FRESH = frozenset({"resources/read", "skills/get"})
_CACHEABLE = _LISTS | _ALWAYS_FRESH | {"server/discover"}
# These may run a tool, whose answer must fit the client.
_CALLING = frozenset({"tools/call", "tasks/get", "tasks/cancel"})
_LIST_TTL_MS = 60_000


class MethodDispatcher:
    """Answers MCP requests and notifications, for any transport and revision."""

    def __init__(
        self,
        *,
        info: ServerIdentity,
        revisions: SupportedRevisions,
        definitions: Definitions,
        catalog: Catalog,
        pipeline: Pipeline,
        tasks: Tasks,
        keyring: Keyring,
        clients: ClientNames,
        signs_in: bool,
    ) -> None:
        self.revisions = revisions
        self.catalog = catalog
        self._info = info
        self._pipeline = pipeline
        self._clients = clients
        self._request_state = RequestStateCodec(keyring)
        self._resources_and_prompts = ResourceAndPromptMethods(definitions, pipeline)
        self._cache_scope = "private" if signs_in else "public"
        self._capabilities = dict(self._resources_and_prompts.capabilities)
        shared = dict(self._resources_and_prompts.handlers)
        if catalog.tools or not shared:
            self._capabilities["tools"] = {"listChanged": False}
            shared |= {"tools/list": self._list_tools, "tools/call": self._call_tool}
        self._modern: dict[str, Handler] = shared | {"server/discover": self._discover}
        self._legacy: dict[str, Handler] = shared | {"initialize": self._initialize, "ping": _ping}
        self._modern |= self._resources_and_prompts.extension_handlers
        self._extensions = dict(self._resources_and_prompts.extensions)
        self._tasks = TaskMethods(tasks)
        if any(
            tool.polling.poller or tool.retries.resumable for tool in catalog.reachable.values()
        ):
            self._modern |= self._tasks.handlers
            self._extensions[TASKS] = {}
        if definitions.sends_logs:
            self._capabilities["logging"] = {}
            self._legacy["logging/setLevel"] = _set_level

    async def answer(
        self, message: RpcMessage, revision: Revision, caller: Caller, channel: ClientChannel
    ) -> tuple[int, bytes]:
        """Runs one request, and returns the HTTP status and the encoded reply."""
        request = ClientRequestContext(message, revision, caller, channel)
        request.mask = self._pipeline.masking.credentials
        sender = caller, channel.address, channel.headers
        if message.method == "initialize":
            self._clients.introduce(*sender, message.params.get("clientInfo"))
        elif message.method in _CALLING:
            info = message.meta.get(CLIENT_INFO)
            request.client_name, request.client_key = self._clients.identify(*sender, info)
            agent = channel.headers.get("user-agent", "")[:64]
            request.client_limit = client_limit(request.client_name, agent)
            request.hides_text_blocks = hides_text_blocks(request.client_name, agent)
        if channel.toolset:
            request.toolset = channel.toolset
            request.read_only = self.catalog.at(channel.toolset).read_only
        try:
            handler = self._handler(message, revision)
            if revision.handshake:
                result = await handler(request)
            else:
                result = await self._answer_modern(handler, request)
            reply = result_reply(message.id, result)
            channel.hold_reply(len(reply), force=request.has_written)
            return 200, reply
        # No exception is kept after its `except` block, since its traceback would keep a refused
        # reply in memory.
        except RpcError as refusal:
            return refusal.status, refusal.reply(message.id)
        except Problem as raised:
            error = _as_rpc_error(request.mask.problem(raised, caller))
        except Exception:
            self._pipeline.masking.internal(caller, request)
            text = f"Internal error. Report request {request.request_id} to the operator."
            error = RpcError(INTERNAL_ERROR, text, 500, {"requestId": request.request_id})
        return error.status, error.reply(message.id)

    async def answer_batch(
        self, batch: list[RpcMessage], revision: Revision, caller: Caller, channel: ClientChannel
    ) -> bytes:
        """Returns the replies as a JSON array, or `b""` if the batch has only notifications."""
        replies = []
        for message in batch:
            await channel.turn()
            if message.wants_reply:
                replies.append((await self.answer(message, revision, caller, channel))[1])
            else:
                await self.handle_notification(message, caller, channel)
        return b"[%b]" % b",".join(replies) if replies else b""

    async def handle_notification(
        self, message: RpcMessage, caller: Caller, channel: ClientChannel
    ) -> None:
        """Records a cancellation, so that a write's retry is recognised. Ignores all else."""
        cancelled = message.params.get("requestId")
        if message.method == "notifications/cancelled" and isinstance(cancelled, str | int):
            with suppress(Problem):
                await self._pipeline.note_cancelled(caller, channel.address, cancelled)

    def missing_scope(self, message: RpcMessage, caller: Caller, toolset: str) -> str | None:
        if message.method == "tools/call":
            catalog = self.catalog.at(toolset)
            try:
                name, arguments = _name_and_arguments(message.params)
                if not catalog.knows(name, arguments):
                    return None
                tool, _ = catalog.find(caller, name, arguments)
            except (RpcError, Problem):
                return None  # The call itself will say what is wrong.
            return None if tool.allows(caller) else tool.needed_scope
        scope = self._resources_and_prompts.scope_of(message.method, message.params)
        return None if scope is None or caller.has_scope(scope) else scope

    def _handler(self, message: RpcMessage, revision: Revision) -> Handler:
        handler = (self._legacy if revision.handshake else self._modern).get(message.method)
        if handler is None:
            text = f"This server has no method {message.method[:128]} on {revision.name}."
            raise RpcError(METHOD_NOT_FOUND, text, revision.missing_method_status)
        if message.method in _LISTS and message.params.get("cursor") is not None:
            raise invalid_params("Lists come in one page, so there is no cursor. Leave it out.")
        return handler

    async def _answer_modern(self, handler: Handler, request: ClientRequestContext) -> JsonObject:
        message = request.message
        if LOG_LEVEL in message.meta:
            check_log_level(message.meta[LOG_LEVEL])
        request.answers = self._request_state.answers_in(request)
        try:
            result = await handler(request)
        except InputRequired as asked:
            result = self._request_state.input_required(asked.questions, request)
        else:
            result.setdefault("resultType", "complete")
            if message.method in _CACHEABLE:
                result["ttlMs"] = 0 if message.method in _ALWAYS_FRESH else _LIST_TTL_MS
                result["cacheScope"] = self._cache_scope
        result.setdefault("_meta", {})[SERVER_INFO] = self._info.for_method(
            message.method, request.features
        )
        return result

    async def _initialize(self, request: ClientRequestContext) -> JsonObject:
        return {
            "protocolVersion": request.revision,
            "serverInfo": self._info.for_method("initialize", request.features),
            **self._about(request),
        }

    async def _discover(self, request: ClientRequestContext) -> JsonObject:
        return {"supportedVersions": self.revisions.names, **self._about(request)}

    def _about(self, request: ClientRequestContext) -> JsonObject:
        instructions = self.catalog.at(request.toolset).instructions or None
        capabilities = self._capabilities
        if self._extensions and not request.features.handshake:
            capabilities = capabilities | {"extensions": self._extensions}
        return without_nulls(capabilities=capabilities, instructions=instructions)

    async def _list_tools(self, request: ClientRequestContext) -> JsonObject:
        return {"tools": msgspec.Raw(self.catalog.at(request.toolset).listing(request.caller))}

    async def _call_tool(self, request: ClientRequestContext) -> JsonObject:
        name, arguments = _name_and_arguments(request.params)
        try:
            reply = await self._pipeline.call(request.caller, name, arguments, request)
        except UnknownTool as unknown:
            raise invalid_params(str(unknown)) from None
        if reply.unfinished and (task := await self._tasks.create(request, name, arguments, reply)):
            return task
        return tool_result(reply, request.features)


def _as_rpc_error(problem: Problem) -> RpcError:
    code = INVALID_PARAMS if problem.status in (400, 404) else TRANSPORT_ERROR
    return RpcError(code, problem.detail, data=problem.as_json())


def _name_and_arguments(params: JsonObject) -> tuple[str, JsonObject]:
    arguments = object_if_empty(params.get("arguments"))
    if arguments is not None and not isinstance(arguments, dict):
        raise invalid_params("arguments must be an object.")
    return string_param(params, "name"), arguments or {}


async def _ping(_: ClientRequestContext) -> JsonObject:
    return {}


async def _set_level(request: ClientRequestContext) -> JsonObject:
    check_log_level(request.params.get("level"))  # With no session, the level is not kept.
    return {}
