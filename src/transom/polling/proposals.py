"""Guesses `poll` for `transom init`, where a 202 gives an id that another operation takes."""

import re
from collections.abc import Mapping

from transom.model import JsonObject, join_pointer
from transom.model.operation import Operation
from transom.naming import words
from transom.openapi.document import Document, as_object, version_of
from transom.schema.subschemas import COMPOSITION

_WORK = re.compile(r"/(job|task|operation|run|export|import)s?/\{([^{}]+)\}(/status)?/?$", re.I)


def propose_polls(root: JsonObject, operations: Mapping[str, Operation]) -> dict[str, JsonObject]:
    """Suggests a `poll` setting for each operation whose 202 has an id that a status GET takes.

    `root` is the OpenAPI document. `operations` and the result are keyed by tool name.
    """
    document = Document(root, version_of(root, ""))
    readers = [
        (name, found, reader)
        for name, reader in operations.items()
        if reader.method == "GET" and (found := _WORK.search(reader.path))
    ]
    proposals: dict[str, JsonObject] = {}
    for name, starter in operations.items():
        own = {parameter.argument for parameter in starter.parameters}
        for field in _accepted_fields(document, starter) if readers else ():
            for asked, found, reader in readers:
                argument = next(p.argument for p in reader.parameters if p.name == found[2])
                required = {p.argument for p in reader.parameters if p.required and not p.hidden}
                # A plain `id` may identify anything, so it counts only if the reader is below the
                # starter's path, or is the only reader.
                is_below = reader.path.startswith(f"{starter.path}/{{")
                noun = f"({found[1]}){'?' * (is_below or len(readers) == 1)}"
                is_id = re.fullmatch(f"{noun}(id|uid|uuid)", "".join(words(field)), re.I)
                if is_id and required - {argument} <= own:
                    arguments = {argument: join_pointer([field])}
                    proposals.setdefault(name, {"operation": asked, "arguments": arguments})
    return proposals


def _accepted_fields(document: Document, starter: Operation) -> list[str]:
    """Returns the top-level field names of the starter's 202, from its schema and its examples."""
    response = document.try_follow(as_object(starter.source.get("responses")).get("202"))
    # A GET that answers 202 is nearly always the poll itself, and a `Location` needs no setting.
    if starter.method == "GET" or any(name.endswith("location") for name in starter.answer_headers):
        return []
    names: list[str] = []
    for media in map(as_object, as_object(response.get("content")).values() or [response]):
        parts = document.flatten(media.get("schema"), COMPOSITION)
        examples = map(document.try_follow, as_object(media.get("examples")).values())
        holders = [part.get("properties") for part in parts] + [media.get("example")]
        holders += [example.get("value", example) for example in examples]
        names += [name for holder in holders for name in as_object(holder)]
    return names
