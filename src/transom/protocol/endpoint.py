"""One POST to the MCP endpoint: from its body and headers to a status and a body."""

from collections.abc import Mapping, Sequence

import msgspec

from transom.auth import Denied, Gate
from transom.config import AuthSettings
from transom.model import Caller, Tool
from transom.protocol.batches import answer_batch, sort_batch
from transom.protocol.exchange import Line
from transom.protocol.jsonrpc import TRANSPORT_ERROR, Message, MessageId, RpcError, encode, parse
from transom.protocol.methods import Methods
from transom.protocol.mirrored import Mirror, check_arguments, check_method_and_name, mirrors_of

PROBLEM_JSON = "application/problem+json"

# What a public catalogue does not open.
_NEEDS_CREDENTIAL = frozenset(
    {"tools/call", "resources/read", "prompts/get", "completion/complete"}
)
# A key cannot, so its missing scope is a tool error, which the model reads.
_CAN_GET_MORE_SCOPES = ("oauth", "external")


class Response(msgspec.Struct, frozen=True):
    status: int
    body: bytes = b""
    headers: Mapping[str, str] | None = None


class Endpoint:
    def __init__(self, methods: Methods, gate: Gate, auth: AuthSettings) -> None:
        self._methods = methods
        self._gate = gate
        self._auth = auth
        self._mirrors: dict[Tool, tuple[Mirror, ...]] = {}

    async def answer(self, body: bytes, line: Line) -> Response:
        id: MessageId = None
        try:
            message = parse(body)
            if isinstance(message, list):
                return await self._answer_batch(message, line)
            id = message.id
            revision = self._methods.served.sort(message, line.headers.get("mcp-protocol-version"))
            if message.wants_reply and not revision.handshake:
                check_method_and_name(message, line.headers)
            caller = await self._admit((message,), line)
            if not message.wants_reply:
                await self._hear(message, caller, line)
                return Response(202)
            if not revision.handshake and message.method == "tools/call":
                self._check_mirrored_arguments(message, caller, line.headers)
            return Response(*await self._methods.answer(message, revision, caller, line))
        except RpcError as error:
            return Response(error.status, error.reply(id))
        except Denied as denied:
            return self._refusal(denied, id, line.headers)

    async def _answer_batch(self, batch: list[Message], line: Line) -> Response:
        header = line.headers.get("mcp-protocol-version")
        revision = sort_batch(self._methods.served, batch, header)
        caller = await self._admit(batch, line)
        replies = await answer_batch(self._methods, batch, revision, caller, line)
        return Response(200 if replies else 202, replies)

    async def _hear(self, message: Message, caller: Caller, line: Line) -> None:
        if caller.kind != "anonymous" or not self._gate.required:
            await self._methods.hear(message, caller, line)

    async def _admit(self, messages: Sequence[Message], line: Line) -> Caller:
        """Checks the credential and the scopes of every message, before any of them runs."""
        caller = await self._gate.identify(line.headers, line.address)
        if caller.kind == "anonymous" and self._gate.required:
            closed = any(message.method in _NEEDS_CREDENTIAL for message in messages)
            if closed or not self._auth.public_catalog:
                raise self._gate.challenge()
        if caller.kind in _CAN_GET_MORE_SCOPES:
            missing = [
                scope
                for message in messages
                if message.wants_reply and (scope := self._methods.missing_scope(message, caller))
            ]
            if missing:
                raise self._gate.step_up(caller, list(dict.fromkeys(missing)))
        return caller

    def _check_mirrored_arguments(
        self, message: Message, caller: Caller, headers: Mapping[str, str]
    ) -> None:
        if (tool := self._methods.tools.get(str(message.params.get("name")))) is None:
            return
        if (mirrors := self._mirrors.get(tool)) is None:
            mirrors = self._mirrors[tool] = tuple(mirrors_of(tool.schema()))
        if mirrors and tool.allows(caller):
            check_arguments(mirrors, message.params.get("arguments") or {}, headers)

    def _refusal(self, denied: Denied, id: MessageId, headers: Mapping[str, str]) -> Response:
        problem = denied.problem
        if self._auth.challenge_body == "problem" or PROBLEM_JSON in headers.get("accept", ""):
            sent = {**denied.headers, "Content-Type": PROBLEM_JSON}
            return Response(problem.status, encode(problem.as_json()), sent)
        error = RpcError(TRANSPORT_ERROR, problem.detail, data=problem.as_json())
        return Response(problem.status, error.reply(id), denied.headers)
