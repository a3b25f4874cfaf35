"""What a function can ask of the client: a form for the person, a sample, or the roots."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

import msgspec

from transom.functions.hints import Mismatch, converter_for
from transom.functions.schemas import SharedSchemas
from transom.model import Json, JsonObject
from transom.problems import Problem

T = TypeVar("T")

_FIELD_TYPES = ("string", "integer", "number", "boolean")
_FIELD_FORMATS = ("email", "uri", "date", "date-time")


class Question(ABC, Generic[T]):
    """A request to the client. `key` is its id in messages: by default, its position and a hash."""

    method: ClassVar[str]

    def __init__(self, params: JsonObject, key: str | None) -> None:
        self.request = {"method": self.method, "params": params}
        self.key = key

    @abstractmethod
    def read(self, response: JsonObject) -> T:
        """Returns the answer in the client's response.

        Raises `Mismatch` or `msgspec.ValidationError` for a response of the wrong form.
        """


class Form(Question[T]):
    """Asks the person for a record with flat fields, or for one `bool`, `str`, number or enum."""

    method = "elicitation/create"

    def __init__(self, message: str, answer: type[T], *, key: str | None = None) -> None:
        definitions = SharedSchemas()
        self._converter = converter_for(answer, definitions)
        schema = definitions.resolve(self._converter.schema)
        self._is_record = "properties" in schema
        if not self._is_record:
            schema = {"properties": {"value": schema}, "required": ["value"]}
        requested = {
            "type": "object",
            "properties": {
                name: _flat_field(name, field, definitions)
                for name, field in schema["properties"].items()
            },
            "required": schema.get("required", []),
        }
        super().__init__({"mode": "form", "message": message, "requestedSchema": requested}, key)

    def read(self, response: JsonObject) -> T:
        if response.get("action") in ("decline", "cancel"):
            detail = "The person did not agree. Do not try again unless they ask for it."
            raise Problem("declined", detail, retryable=True)
        if response.get("action") != "accept":
            raise Mismatch(("/action", "expected accept, decline or cancel"))
        content = msgspec.convert(response.get("content") or {}, dict[str, Json])
        answer: T = self._converter.convert(content if self._is_record else content.get("value"))
        return answer


class Sample(Question[str]):
    """Asks the client's model to answer a prompt, in text."""

    method = "sampling/createMessage"

    def __init__(
        self,
        prompt: str,
        *,
        max_tokens: int = 1000,
        system: str | None = None,
        key: str | None = None,
    ) -> None:
        message = {"role": "user", "content": {"type": "text", "text": prompt}}
        params = {"messages": [message], "maxTokens": max_tokens}
        super().__init__(params | ({"systemPrompt": system} if system else {}), key)

    def read(self, response: JsonObject) -> str:
        content = response.get("content")
        blocks = content if isinstance(content, list) else [content]
        return "".join(block.text for block in msgspec.convert(blocks, list[_SampledBlock]))


class Roots(Question[Sequence[str]]):
    """Asks for the URIs of the folders that the client works in."""

    method = "roots/list"

    def __init__(self, *, key: str | None = None) -> None:
        super().__init__({}, key)

    def read(self, response: JsonObject) -> Sequence[str]:
        return [root.uri for root in msgspec.convert(response.get("roots"), list[_Root])]


class _SampledBlock(msgspec.Struct):
    text: str = ""


class _Root(msgspec.Struct):
    uri: str


def _flat_field(name: str, field: JsonObject, definitions: SharedSchemas) -> JsonObject:
    """A field as elicitation allows it: no reference, no null and no nesting."""
    field = definitions.resolve(field)
    choices = [choice for choice in field.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1:
        del field["anyOf"]
        field = definitions.resolve(choices[0]) | field
    if field.get("default") is None:
        field.pop("default", None)
    if field.get("format") not in _FIELD_FORMATS:
        field.pop("format", None)
    if field.get("type") == "array":
        field["items"] = definitions.resolve(field.get("items") or {})
        if "enum" in field["items"]:
            return field
    if field.get("type") not in _FIELD_TYPES:
        raise TypeError(f"a form cannot hold {name}: use text, a number, a boolean or choices")
    return field
