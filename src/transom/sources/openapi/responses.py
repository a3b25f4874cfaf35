"""What a document says of an operation's successful answers."""

from dataclasses import dataclass
from typing import Literal

from transom.model import Json, JsonObject
from transom.sources.openapi.document import Document, listed, table, text
from transom.sources.openapi.requests.media_types import is_json


@dataclass(frozen=True, slots=True)
class Responses:
    produces: tuple[str, ...]
    schema: Json
    """Of the first that is JSON, as the document has it."""
    headers: frozenset[str]
    kind: Literal["json", "other", "nothing"]


def responses_of(document: Document, method: str, operation: JsonObject) -> Responses:
    declared = document.peek(operation.get("responses"))
    statuses = sorted(status for status in declared if status.startswith("2"))
    responses = [document.peek(declared.get(status)) for status in statuses or ["default"]]
    schemas: JsonObject = {}
    for response in responses:
        if document.is_swagger:
            names = listed(operation.get("produces", document.root.get("produces")))
            content = {text(name): response for name in names or ["*/*"]}
        else:
            content = table(response.get("content"))
        for name, media in content.items():
            schemas[name] = schemas.get(name) or document.peek(media).get("schema")
    produces = sorted(filter(str.isprintable, schemas), key=lambda name: not is_json(name))
    as_json = [name for name in produces if is_json(name) or name == "*/*"]
    # Many documents leave out the content of an answer that has one.
    is_empty = method == "HEAD" or (bool(statuses) and {*statuses} <= {"204", "205"})
    return Responses(
        produces=tuple(name for name in produces if name not in ("", "*/*")),
        schema=schemas[as_json[0]] if as_json else None,
        headers=frozenset(name.lower() for r in responses for name in table(r.get("headers"))),
        kind="nothing" if is_empty else "json" if as_json or not produces else "other",
    )
