"""One POST to the MCP endpoint: from its body and headers to a status and a body."""

from collections.abc import Mapping, Sequence

import msgspec

from transom.auth import AccessDenied, Authentication
from transom.buffers import SMALL_BYTES
from transom.calls.admission import Admission
from transom.config import Settings
from transom.model import ANONYMOUS, Caller, Tool
from transom.problems import Problem
from transom.protocol.context import ClientChannel
from transom.protocol.jsonrpc import (
    TRANSPORT_ERROR,
    MessageId,
    RpcError,
    RpcMessage,
    encode,
    parse,
    parse_large,
)
from transom.protocol.methods import MethodDispatcher
from transom.protocol.mirrored import (
    MirroredHeader,
    check_arguments,
    check_method_and_name,
    mirrored_headers,
)

PROBLEM_JSON = "application/problem+json"

# These need a credential even where the catalog is public.
_NEEDS_CREDENTIAL = frozenset(
    {"tools/call", "resources/read", "prompts/get", "completion/complete"}
    | {"tasks/get", "tasks/update", "tasks/cancel"}
    | {"skills/get", "resources/directory/read"}
)
# The kinds of caller that can be challenged to get more scopes. An API key cannot get more, so its
# missing scope is a tool error, which the model reads.
_CAN_GET_MORE_SCOPES = ("oauth", "external")


class McpResponse(msgspec.Struct, frozen=True):
    status: int
    body: bytes = b""
    headers: Mapping[str, str] | None = None


class McpEndpoint:
    """Authenticates, parses and dispatches each POST to the MCP endpoint."""

    def __init__(
        self,
        methods: MethodDispatcher,
        authentication: Authentication,
        admission: Admission,
        settings: Settings,
    ) -> None:
        self._methods = methods
        self._authentication = authentication
        self._admission = admission
        self._auth = settings.auth
        self._request_bytes = settings.limits.request_bytes
        self._mirrors: dict[Tool, tuple[MirroredHeader, ...]] = {}

    async def answer(self, channel: ClientChannel) -> McpResponse:
        """Returns the HTTP response to the request on `channel`, which may be a refusal."""
        id: MessageId = None
        try:
            # The credential is checked first, since it decides how much of the body is read.
            identity: Caller | AccessDenied
            try:
                identity = await self._authentication.identify(channel.headers, channel.address)
            except AccessDenied as denied:
                # Raised after a small body is read, so that the refusal has the message's id.
                identity = denied
            message = await self._read(identity, channel)
            if isinstance(message, list):
                return await self._answer_batch(message, identity, channel)
            id = message.id
            revision = self._methods.revisions.select(
                message, channel.headers.get("mcp-protocol-version")
            )
            if message.wants_reply and not revision.handshake:
                check_method_and_name(message, channel.headers)
            caller = self._authorize((message,), identity, channel)
            if not message.wants_reply:
                if not self._authentication.is_stranger(caller):
                    await self._methods.handle_notification(message, caller, channel)
                return McpResponse(202)
            if not revision.handshake and message.method == "tools/call":
                self._check_mirrored_arguments(message, caller, channel)
            return McpResponse(*await self._methods.answer(message, revision, caller, channel))
        except RpcError as error:
            return McpResponse(error.status, error.reply(id))
        except AccessDenied as denied:
            if channel.toolset and (resource := self._authentication.resource):
                denied = resource.challenge_at(channel.toolset, denied)
            return self._refusal(denied, id, channel.headers)
        except Problem as overloaded:
            retry = {"Retry-After": str(overloaded.extra["retryAfter"])}
            return self._refusal(AccessDenied(overloaded, retry), id, channel.headers)

    async def _read(
        self, identity: Caller | AccessDenied, channel: ClientChannel
    ) -> RpcMessage | list[RpcMessage]:
        limit = self._request_bytes
        if isinstance(identity, AccessDenied):
            caller, is_stranger = ANONYMOUS, True
        else:
            caller = identity
            is_stranger = self._authentication.is_stranger(caller)
        channel.reservation = reservation = self._admission.reservation(caller, channel.address)
        body = await channel.read_body(min(limit, SMALL_BYTES) if is_stranger else limit)
        if body is None:
            if is_stranger and limit > SMALL_BYTES:
                raise (
                    identity
                    if isinstance(identity, AccessDenied)
                    else self._authentication.challenge()
                )
            raise RpcError(TRANSPORT_ERROR, f"The request is over the limit of {limit} bytes.", 413)
        if len(body) <= SMALL_BYTES:
            return parse(body)
        message = await parse_large(body, reservation)
        await reservation.budget.turn(len(body))  # A turn for validating its arguments.
        return message

    async def _answer_batch(
        self, batch: list[RpcMessage], identity: Caller | AccessDenied, channel: ClientChannel
    ) -> McpResponse:
        header = channel.headers.get("mcp-protocol-version")
        revision = self._methods.revisions.select_for_batch(batch, header)
        caller = self._authorize(batch, identity, channel)
        replies = await self._methods.answer_batch(batch, revision, caller, channel)
        return McpResponse(200 if replies else 202, replies)

    def _authorize(
        self, messages: Sequence[RpcMessage], caller: Caller | AccessDenied, channel: ClientChannel
    ) -> Caller:
        """Checks the credential and the scopes of every message, before any of them runs."""
        if isinstance(caller, AccessDenied):
            raise caller
        if self._authentication.is_stranger(caller):
            closed = any(message.method in _NEEDS_CREDENTIAL for message in messages)
            if closed or not self._auth.public_catalog:
                raise self._authentication.challenge()
        if caller.kind in _CAN_GET_MORE_SCOPES:
            missing = [
                scope
                for message in messages
                if message.wants_reply
                and (scope := self._methods.missing_scope(message, caller, channel.toolset))
            ]
            if missing and (denied := self._authentication.step_up(caller, missing)):
                raise denied
        return caller

    def _check_mirrored_arguments(
        self, message: RpcMessage, caller: Caller, channel: ClientChannel
    ) -> None:
        tools = self._methods.catalog.at(channel.toolset).tools
        if (tool := tools.get(str(message.params.get("name")))) is None:
            return
        if (mirrors := self._mirrors.get(tool)) is None:
            mirrors = self._mirrors[tool] = tuple(mirrored_headers(tool.schema()))
        if mirrors and tool.allows(caller):
            check_arguments(mirrors, message.params.get("arguments") or {}, channel.headers)

    def _refusal(
        self, denied: AccessDenied, id: MessageId, headers: Mapping[str, str]
    ) -> McpResponse:
        problem = denied.problem
        # A 403 answers a call, and the Python client shows its reason only as a JSON-RPC error.
        is_bare = self._auth.challenge_body == "problem" and problem.status != 403
        if is_bare or PROBLEM_JSON in headers.get("accept", ""):
            sent = {**denied.headers, "Content-Type": PROBLEM_JSON}
            return McpResponse(problem.status, encode(problem.as_json()), sent)
        error = RpcError(TRANSPORT_ERROR, problem.detail, data=problem.as_json())
        return McpResponse(problem.status, error.reply(id), denied.headers)
