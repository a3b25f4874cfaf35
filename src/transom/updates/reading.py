"""Reads the record that a write would change, by the GET of the write's own path."""

import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace

from msgspec import structs

from transom.answers.outcomes import Answer, Outcome
from transom.model import Call, Json, JsonObject, Tool
from transom.model.operation import Operation
from transom.model.values import decode_json
from transom.problems import Problem, ends_run
from transom.upstream import HttpRequest

BuildRequest = Callable[[Call, JsonObject], HttpRequest]
SendRequest = Callable[[Call, HttpRequest, Collection[int]], Awaitable[tuple[Answer, Outcome]]]

FOUND = (200, 203, 204)
MISSING = (404, 410)
# These parameters would narrow the read, or make it conditional.
_NOT_FOR_THE_READ = re.compile(r"field|select|expand|include|mask|^if-|^prefer$")


class Unreadable(Exception):
    """The read gave neither the record nor word that there is none. The message says what."""

    def __init__(self, message: str, status: int, refusal: Problem | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.refusal = refusal
        """The failure, if it says nothing about the record, as a rate limit does not."""


class RecordReader:
    """Makes the read that comes before the calls of one write."""

    def __init__(
        self, write: Operation, tool: Tool, read: Operation, build: BuildRequest, send: SendRequest
    ) -> None:
        """`tool` is the tool of `write`. `build` makes the requests of `read`."""
        self.operation = read
        self._write, self._build, self._send = write, build, send
        self._as_read = replace(
            tool,
            effect="read",
            output=replace(tool.output, media_types=read.produces),
            polling=replace(tool.polling, poll=None, poller=None),
        )

    async def read(self, call: Call) -> Answer:
        """The answer, whose status is `FOUND` or `MISSING`. Raises `Unreadable`.

        Credentials in the answer are not hidden, since a PUT may have to send them back.
        """
        read = structs.replace(
            call, tool=self._as_read, if_match=None, upstream_key=None, files=None
        )
        try:
            request = self._build(read, self.arguments_for(call.arguments))
            answer, outcome = await self._send(
                read, structs.replace(request, unmasked=True), MISSING
            )
        except Problem as problem:
            refusal = problem if ends_run(problem) else None
            raise Unreadable(
                f"{problem.code} ({problem.status})", problem.status, refusal
            ) from None
        status = answer.http.status
        if status in (*FOUND, *MISSING) and outcome.kind == "ok":
            return answer
        raise Unreadable(f"an answer that is no record ({status})", status)

    def arguments_for(self, arguments: JsonObject) -> JsonObject:
        """The write's parameters that the read has too, such as a tenant or an API version."""
        given = {
            (each.place, each.name.lower()): arguments[each.argument]
            for each in self._write.parameters
            if each.argument in arguments
        }
        paths = (each.path.lower() for each in (self.operation, self._write))
        variables = dict(zip(*(re.findall(r"\{([^{}]*)\}", path) for path in paths), strict=True))
        found = {}
        for each in self.operation.parameters:
            name = each.name.lower()
            key = each.place, variables[name] if each.place == "path" else name
            if key in given and (each.required or not _NOT_FOR_THE_READ.search(name)):
                found[each.argument] = given[key]
        return found


def record_of(answer: Answer) -> Json:
    """Raises `ValueError` or `RecursionError` for JSON that cannot be decoded."""
    return answer.content if answer.data is None else decode_json(bytes(answer.data))
