"""Questions to the client. No worker remembers them: each round's state travels in the request."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from time import time

import msgspec

from transom.calls.digests import digest
from transom.model import Caller, Json, JsonObject
from transom.protocol.jsonrpc import MISSING_CAPABILITY, Message, RpcError, encode, invalid_params
from transom.store import Keyring

_SPACE = "request-state"
_LIFE_SECONDS = 600
_CAPABILITY_OF = {
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
    "roots/list": "roots",
}


class _State(msgspec.Struct, frozen=True):
    expires: float
    asked: list[str]
    proven: dict[str, JsonObject]
    unproven: dict[str, JsonObject]


class Answers(msgspec.Struct, frozen=True):
    proven: Mapping[str, JsonObject] = {}
    """To questions that sealed state shows we asked."""
    unproven: Mapping[str, JsonObject] = {}


NO_ANSWERS = Answers()


def declares(capabilities: JsonObject, name: str) -> bool:
    declared = capabilities.get(name)
    # We ask only with forms, which an empty `elicitation` stands for.
    return isinstance(declared, dict) and (
        name != "elicitation" or not declared or "form" in declared
    )


class Questions:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def answers_in(self, message: Message, caller: Caller) -> Answers:
        """This round's answers, with those of earlier rounds."""
        params = message.params
        if "inputResponses" not in params and "requestState" not in params:
            return NO_ANSWERS
        given = params.get("inputResponses", {})
        if not isinstance(given, dict) or not all(isinstance(one, dict) for one in given.values()):
            raise invalid_params("inputResponses must map each question's key to an object.")
        if params.get("requestState") is None:
            return Answers({}, given)
        state = self._open(params["requestState"], _binding(message, caller))
        asked = {key: given[key] for key in state.asked if key in given}
        return Answers(asked | state.proven, state.unproven)

    def input_required(
        self,
        questions: Mapping[str, JsonObject],
        answers: Answers,
        message: Message,
        caller: Caller,
        capabilities: JsonObject,
    ) -> JsonObject:
        needed = {_CAPABILITY_OF[question["method"]] for question in questions.values()}
        if lacking := sorted(name for name in needed if not declares(capabilities, name)):
            raise RpcError(
                MISSING_CAPABILITY,
                f"This request needs a client that declares {' and '.join(lacking)}.",
                400,
                {"requiredCapabilities": {name: {} for name in lacking}},
            )
        state = _State(
            time() + _LIFE_SECONDS, list(questions), dict(answers.proven), dict(answers.unproven)
        )
        sealed = self._keyring.seal(_SPACE, _binding(message, caller), encode(state))
        return {
            "resultType": "input_required",
            "inputRequests": questions,
            "requestState": urlsafe_b64encode(sealed).decode(),
        }

    def _open(self, text: Json, binding: str) -> _State:
        try:
            sealed = urlsafe_b64decode(text)
        except (TypeError, ValueError):
            sealed = b""
        # Decoding ignores stray characters, so the text itself is compared too.
        intact = urlsafe_b64encode(sealed).decode() == text
        plain = self._keyring.open(_SPACE, binding, sealed) if intact else None
        if plain is None or (state := msgspec.json.decode(plain, type=_State)).expires < time():
            raise invalid_params(
                "requestState has expired, or is from another request. Start again without it."
            )
        return state


def _binding(message: Message, caller: Caller) -> str:
    params = message.params
    target = params.get("name"), params.get("uri"), params.get("arguments") or {}
    return digest(caller.id, message.method, target)
