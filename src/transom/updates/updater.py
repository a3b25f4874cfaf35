"""Reads a record before a write replaces it, and refuses a write that would erase a part of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from msgspec import structs

from transom.answers.outcomes import Answer
from transom.answers.redaction import in_background, redact_bytes
from transom.answers.text_fields import Withheld
from transom.buffers import Reservation
from transom.model import Call, Json, JsonObject, Tool
from transom.model.operation import Operation
from transom.model.secrets import refuse_hidden
from transom.model.values import Path, is_json_patch, split_pointer
from transom.naming import words
from transom.problems import Problem
from transom.schema import Shape, ShapeResolver
from transom.updates.completed import CompletedWrite, dotted, listed, texts_in
from transom.updates.forms import BodyForms
from transom.updates.merging import ANY_FIELD, RecordMerge
from transom.updates.reading import (
    FOUND,
    MISSING,
    BuildRequest,
    RecordReader,
    Unreadable,
    record_of,
)
from transom.updates.records import record_in

_PASSING = ("rate_limited", "overloaded")


class RecordUpdater:
    """Completes the request bodies of one update operation, from the GET of the same path."""

    def __init__(
        self, write: Operation, tool: Tool, reader: RecordReader, build_write: BuildRequest
    ) -> None:
        """`write` is the update, and `tool` its tool."""
        self._write, self._tool, self._read = write, tool, reader.operation
        self._reader, self._build_write = reader, build_write
        self._forms = BodyForms(tool.schema())
        self._if_none_match = next(
            (each.argument for each in write.parameters if each.name.lower() == "if-none-match"), ""
        )

    async def complete(self, call: Call, known: Answer | None = None) -> CompletedWrite:
        """Returns the write to send, reading the record first if needed. Raises `would_erase`.

        `known` is the answer of that read, if it has just been made.
        """
        if self._write.body and self._write.body.kind in ("text", "binary"):
            await self._check_text(call, known)
            return CompletedWrite(call.arguments)
        merge = RecordMerge(
            self._forms,
            self._tool.output.redact,
            keeps_omitted=self._tool.input.put_mode == "merge",
            is_patch=self._write.method != "PUT",
        )
        body = call.arguments.get("body", {})
        if self._write.method == "PATCH" and is_json_patch(body):
            await self._check_patch(call, merge, body, known)
            return CompletedWrite(call.arguments)
        only_creates = call.arguments.get(self._if_none_match) == "*"
        if only_creates or not (at_risk := list(merge.at_risk(self._forms.body, body))):
            return self._with_body(call, body)
        answer = await self._read_record(call, at_risk, known)
        if answer.http.status in MISSING:
            # Someone may create the record between the read and the write.
            conditions = {"if-none-match": "*"} if self._if_none_match and not call.if_match else {}
            return structs.replace(self._with_body(call, body), conditions=conditions)
        with self._reading(at_risk):
            record = record_of(answer)
            fields = body if isinstance(body, dict) else {}
            if self._write.method == "POST" and record_in(record, fields) is None:
                # The POST's body has none of this record's fields.
                return self._with_body(call, body)
            merged = merge.merge(body, record, self._declared)
        if merge.lost and not self._adds_to_collection:
            raise self._would_erase(merge.lost, "the API does not show it as it must be sent")
        etag = answer.http.headers.get("etag", "")
        is_strong = etag and not etag.upper().startswith("W/")
        unsent = listed(merge.not_shown)
        return structs.replace(
            self._with_body(call, merged),
            conditions={"if-match": etag} if is_strong and not call.if_match else {},
            kept=dotted(merge.kept),
            note=unsent and f"Not sent, as the record shows no value to keep: {unsent}.",
            unseen={*texts_in(merged)} - {*texts_in(body)},
        )

    async def _check_patch(
        self, call: Call, merge: RecordMerge, steps: list[JsonObject], known: Answer | None
    ) -> None:
        """Raises `would_erase` if a JSON Patch step replaces an object that has redacted fields."""
        values = [
            (step.get("value"), split_pointer(str(step.get("path"))))
            for step in steps
            # At a list's index, `add` inserts.
            if step["op"] == "replace" or (step["op"] == "add" and not _adds_item(step))
        ]
        risks = [risk for each in values for risk in merge.at_risk(self._forms.any, *each)]
        if not (self._tool.output.redact and risks):
            return
        answer = await self._read_record(call, risks, known)
        with self._reading(risks):
            record = record_of(answer) if answer.http.status in FOUND else None
            for value, path in values:
                merge.check_replacement(value, record, path)
        if merge.lost:
            raise self._would_erase(merge.lost, "it is redacted, so replace single fields")

    async def _check_text(self, call: Call, known: Answer | None) -> None:
        """Raises `would_erase` if a text body lacks redacted fields that the stored text has."""
        body = call.arguments.get("body")
        text = body.get("text") if isinstance(body, dict) else body
        if not (self._tool.output.redact and isinstance(text, str)):
            return
        given = text.encode()
        absent = [path for path in self._tool.output.redact if not await _has_field(given, path)]
        if not absent:
            return
        answer = await self._read_record(call, [(path,) for path in absent], known)
        stored = answer.http.body if answer.http.status in FOUND else b""
        if lost := [(path,) for path in absent if await _has_field(stored, path)]:
            raise self._would_erase(lost, "it is redacted, and text cannot be completed")

    @cached_property
    def _declared(self) -> dict[str, Shape]:
        shapes = ShapeResolver(self._read.answer_schema())
        return {name: shapes.of(schemas) for name, schemas in shapes.root.properties.items()}

    @cached_property
    def _adds_to_collection(self) -> bool:
        """True if the write adds an item by a PUT to its collection, whose GET gives no record."""
        name = words(self._write.operation_id or "")
        is_collection = self._write.path.endswith("s") and "list" in words(
            self._read.operation_id or ""
        )
        return is_collection and name[:1] in (["create"], ["add"]) and "or" not in name

    def _with_body(self, call: Call, body: Json) -> CompletedWrite:
        cleared: list[Path] = []
        if self._tool.input.put_mode == "merge":
            body = self._forms.without_clearing_nulls(self._forms.body, body, cleared)
        has_body = body or "body" in call.arguments
        return CompletedWrite(
            call.arguments | ({"body": body} if has_body else {}), cleared=cleared
        )

    @contextmanager
    def _reading(self, at_risk: Sequence[Path]) -> Iterator[None]:
        try:
            yield
        except (ValueError, RecursionError):
            raise self._would_erase(at_risk, "the record cannot be read as JSON") from None

    async def _read_record(
        self, call: Call, at_risk: Sequence[Path], known: Answer | None
    ) -> Answer:
        # Building the write first reports a bad parameter as the write's error, not the read's.
        self._build_write(call, {name: v for name, v in call.arguments.items() if name != "body"})
        try:
            return known or await self._reader.read(call)
        except Unreadable as failure:
            if failure.refusal and failure.refusal.code in _PASSING:
                raise failure.refusal from None
            raise self._would_erase(at_risk, f"reading the record first gave {failure}") from None

    def _would_erase(self, paths: Sequence[Path], cause: str) -> Problem:
        advice = "Give a value for each, or null to clear it."
        if any(path[-1:] == (ANY_FIELD,) for path in paths):
            advice = "Try again later, or use an operation that changes single fields."
        if self._if_none_match:
            advice += f' To create a new record, pass {self._if_none_match}: "*".'
        return Problem(
            "would_erase",
            f"Nothing was sent. This {self._write.method} could erase {listed(paths)}, which "
            f"cannot be kept: {cause}. {advice} To send bodies as given, the server's operator "
            f"can set replace = true under [tools.override.{self._tool.name}].",
            retryable=True,
            fields=dotted(paths),
        )


class RequestHeld(Exception):
    """Ends the run of an operation in a dry run, just before its write would be sent."""

    def __init__(
        self, call: Call, url: str, reader: RecordReader | None, updater: RecordUpdater | None
    ) -> None:
        self.call, self.url, self.reader = call, url, reader
        self.read_arguments = reader.arguments_for(call.arguments) if reader else {}
        self._updater = updater

    async def read(self, reservation: Reservation) -> Answer:
        """Reads the record. Raises `Unreadable`, or the `would_erase` that the write would get."""
        assert self.reader
        call = structs.replace(self.call, reservation=reservation)
        answer = await self.reader.read(call)
        if self._updater:
            refuse_hidden((await self._updater.complete(call, answer)).arguments)
        return answer


def _adds_item(step: JsonObject) -> bool:
    last = str(step.get("path")).rpartition("/")[2]
    return last == "-" or last.isdecimal()


async def _has_field(text: bytes, path: str) -> bool:
    try:
        return await in_background(redact_bytes, text, (path,)) != text
    except Withheld:
        return True
