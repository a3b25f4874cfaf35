"""Questions to the client. No worker remembers them: each round's state travels in the request."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from time import time

import msgspec

from transom.model import Json, JsonObject
from transom.model.digests import digest
from transom.model.values import object_if_empty
from transom.protocol.context import NO_RESPONSES, ClientRequestContext, InputResponses, declares
from transom.protocol.jsonrpc import (
    encode,
    invalid_params,
    missing_capability,
)
from transom.store import Keyring

_NAMESPACE = "request-state"
_TTL_SECONDS = 600
_CAPABILITY_OF = {
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
    "roots/list": "roots",
}


class _RequestState(msgspec.Struct, frozen=True):
    expires: float
    asked: list[str]
    proven: dict[str, JsonObject]
    unproven: dict[str, JsonObject]


class RequestStateCodec:
    """Writes and reads `requestState`, which is bound to one caller and one request."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def answers_in(self, request: ClientRequestContext) -> InputResponses:
        """Returns the client's answers in this request, with those of earlier rounds."""
        params = request.params
        if "inputResponses" not in params and "requestState" not in params:
            return NO_RESPONSES
        given = responses_in(params)
        if params.get("requestState") is None:
            return InputResponses({}, given)
        state = self._decrypt(params["requestState"], _binding(request))
        asked = {key: given[key] for key in state.asked if key in given}
        return InputResponses(asked | state.proven, state.unproven)

    def input_required(
        self, questions: Mapping[str, JsonObject], request: ClientRequestContext
    ) -> JsonObject:
        require_capabilities(questions, request)
        answers = request.answers
        state = _RequestState(
            time() + _TTL_SECONDS, list(questions), dict(answers.proven), dict(answers.unproven)
        )
        encrypted = self._keyring.encrypt(_NAMESPACE, _binding(request), encode(state))
        return {
            "resultType": "input_required",
            "inputRequests": questions,
            "requestState": urlsafe_b64encode(encrypted).decode(),
        }

    def _decrypt(self, text: Json, binding: str) -> _RequestState:
        try:
            encrypted = urlsafe_b64decode(text)
        except (TypeError, ValueError):
            encrypted = b""
        # Decoding ignores stray characters, so the text itself is compared too.
        intact = urlsafe_b64encode(encrypted).decode() == text
        plain = self._keyring.decrypt(_NAMESPACE, binding, encrypted) if intact else None
        if (
            plain is None
            or (state := msgspec.json.decode(plain, type=_RequestState)).expires < time()
        ):
            raise invalid_params(
                "requestState has expired, or is from another request. Start again without it."
            )
        return state


def responses_in(params: JsonObject) -> dict[str, JsonObject]:
    given = object_if_empty(params.get("inputResponses", {}))
    if not isinstance(given, dict) or not all(isinstance(one, dict) for one in given.values()):
        raise invalid_params("inputResponses must map each question's key to an object.")
    return given


def require_capabilities(
    questions: Mapping[str, JsonObject], request: ClientRequestContext
) -> None:
    """Raises `RpcError` unless the client has declared that it can answer `questions`."""
    needed = {_CAPABILITY_OF[question["method"]] for question in questions.values()}
    if lacking := sorted(name for name in needed if not declares(request.capabilities, name)):
        raise missing_capability(" and ".join(lacking), {name: {} for name in lacking})


def _binding(request: ClientRequestContext) -> str:
    params = request.params
    target = params.get("name"), params.get("uri"), params.get("arguments") or {}
    return digest(request.caller.id, request.message.method, target)
