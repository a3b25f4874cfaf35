"""Guesses `poll` for `transom init`, where a document shows a 202 and a way to ask about it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from transom.model import JsonObject, join_pointer
from transom.model.operation import Operation, Parameter
from transom.openapi.document import Document, as_list, as_object, version_of
from transom.schema.subschemas import COMPOSITION, flatten, local_resolver

_SUCCEEDED = re.compile(r"succe(ss|ssful|eded)|completed?|done|finished|ready|ok", re.I)
_FAILED = re.compile(r".*(fail|error|cancel+ed|aborted|rejected|expired|timed?.?out).*", re.I)
_WORK = re.compile(r"/(jobs?|tasks?|operations?|runs?|status(es)?|exports?|imports?)(/|$)", re.I)
_STATUS_FIELDS = ("status", "state")
_PLAIN_IDS = ("id", "uid", "uuid")


class _StatusOperation(NamedTuple):
    """A read of one thing whose answer has a status."""

    name: str
    operation: Operation
    id: Parameter
    others: set[str]
    """The other arguments that it requires."""
    statuses: JsonObject
    """The settings `status`, `succeeded` and `failed`."""


def propose_polls(
    root: JsonObject, operations: Mapping[str, Operation]
) -> dict[str, JsonObject | bool]:
    """The value of `poll` for each tool that may need one. `operations` are by tool name."""
    starters = {name: each for name, each in operations.items() if _accepts(each)}
    asked = [_status_operation(*each) for each in operations.items()] if starters else []
    candidates = [each for each in asked if each]
    document = Document(root, version_of(root, ""))
    found = {name: _proposal(document, each, candidates) for name, each in starters.items()}
    return {name: proposal for name, proposal in found.items() if proposal}


def _accepts(operation: Operation) -> bool:
    # A GET that answers 202 is nearly always the poll itself.
    return operation.method != "GET" and "202" in as_object(operation.source.get("responses"))


def _proposal(
    document: Document, starter: Operation, candidates: list[_StatusOperation]
) -> JsonObject | bool:
    own = {parameter.argument for parameter in starter.parameters}
    matches = [
        (field, each)
        for field in _accepted_fields(document, starter)
        for each in candidates
        if each.others <= own and _names_work(field, starter, each)
    ]
    if matches:
        field, best = max(matches, key=lambda match: bool(_WORK.search(match[1].operation.path)))
        arguments = {best.id.argument: join_pointer([field])}
        return {"operation": best.name, "arguments": arguments} | best.statuses
    if starter.answer_headers.isdisjoint(("operation-location", "location")):
        return False
    likely = [each for each in candidates if _WORK.search(each.operation.path)]
    return likely[0].statuses if len(likely) == 1 else True


def _accepted_fields(document: Document, starter: Operation) -> list[str]:
    """The top-level fields of its 202, from the schema or else an example."""
    response = document.try_follow(as_object(starter.source.get("responses"))["202"])
    names: list[str] = []
    for media in map(as_object, as_object(response.get("content")).values() or [response]):
        parts = document.flatten(media.get("schema"), COMPOSITION)
        examples = map(document.try_follow, as_object(media.get("examples")).values())
        holders = [part.get("properties") for part in parts] + [media.get("example")]
        holders += [example.get("value", example) for example in examples]
        names += [name for holder in holders for name in as_object(holder)]
    return list(dict.fromkeys(names))


def _names_work(field: str, starter: Operation, asked: _StatusOperation) -> bool:
    """Whether that field of the first answer is the id that `asked` takes."""
    given, wanted, path = _plain(field), _plain(asked.id.name), asked.operation.path
    if given not in _PLAIN_IDS:
        collection = _plain(path.partition(f"/{{{asked.id.name}}}")[0].rpartition("/")[2])
        return given in (wanted, *(collection.removesuffix("s") + each for each in _PLAIN_IDS))
    return path.startswith(f"{starter.path}/{{") or bool(_WORK.search(path))


def _status_operation(name: str, operation: Operation) -> _StatusOperation | None:
    ids = [each for each in operation.parameters if each.place == "path"]
    if operation.method != "GET" or not ids:
        return None
    fields = _fields(operation)
    status = next((field for field in fields if field.lower() in _STATUS_FIELDS), None)
    if status is None:
        return None
    values = [value for value in fields[status] if isinstance(value, str)]
    if not values and _WORK.search(operation.path):
        values = ["succeeded", "completed", "failed"]  # The usual ones, for the vendor to check.
    if not (succeeded := list(filter(_SUCCEEDED.fullmatch, values))):
        return None
    failed = list(filter(_FAILED.fullmatch, values))
    last = max(ids, key=lambda each: operation.path.find(f"{{{each.name}}}"))
    statuses = {"status": join_pointer([status]), "succeeded": succeeded, "failed": failed}
    required = {each.argument for each in operation.parameters if each.required and not each.hidden}
    return _StatusOperation(name, operation, last, required - {last.argument}, statuses)


def _fields(operation: Operation) -> dict[str, list[object]]:
    """The top-level fields of its answer, each with the values that its schema lists."""
    schema = operation.answer_schema()
    resolve = local_resolver(schema)
    return {
        name: [
            value
            for part in flatten([field], resolve, COMPOSITION)
            for value in as_list(part.get("enum", part.get("const")))
        ]
        for holder in flatten([schema], resolve, COMPOSITION)
        for name, field in as_object(holder.get("properties")).items()
    }


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
