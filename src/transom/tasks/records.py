"""What is stored of a task. Its work is in the records of `writes` and `polling`."""

from typing import Literal

import msgspec
from msgspec import Raw, Struct, field

from transom.answers.envelope import failure
from transom.answers.fields import decoded
from transom.answers.redaction import redact, redact_blocks, redact_problem
from transom.answers.text_fields import Withheld
from transom.calls import ToolResponse
from transom.model import Block, JsonObject
from transom.model.values import encode_json
from transom.problems import from_json
from transom.store.records import Record

Status = Literal["working", "input_required", "completed", "failed", "cancelled"]


class TaskCall(Record, frozen=True):
    """The arguments of a task's call. They may be long, so they are read only to make the call."""

    arguments: Raw
    """As `encode_json` writes them, which keeps every digit of a number."""


class TaskAnswer(Struct, frozen=True, omit_defaults=True):
    """The final `ToolResponse` of a task's call."""

    body: Raw
    outcome: str
    blocks: tuple[Block, ...]
    meta: JsonObject | None
    redact: tuple[str, ...]
    """The `redact` paths that the answer was made with."""

    @classmethod
    def of(cls, response: ToolResponse, redact: tuple[str, ...]) -> "TaskAnswer":
        return cls(Raw(response.body), response.outcome, response.blocks, response.meta, redact)

    def response(self) -> ToolResponse:
        return ToolResponse(bytes(self.body), self.outcome, self.blocks, self.meta)

    def without(self, paths: tuple[str, ...]) -> "TaskAnswer":
        """The answer under a `redact` that has grown since it was made."""
        added = tuple(path for path in paths if path not in self.redact)
        if not added:
            return self
        if self.outcome != "ok":
            return self.of(failure(redact_problem(from_json(self.problem()), added)), paths)
        try:
            # With no envelope, the body's own members are the API's fields.
            members = redact(decoded(self.body), () if self.meta is None else added)
            body = Raw(encode_json({name: redact(each, added) for name, each in members.items()}))
            blocks, meta = redact_blocks(self.blocks, added), redact(self.meta, added)
        except Withheld as withheld:  # A failure would deny that the work was done.
            body, blocks, meta = (
                Raw(encode_json({"meta": {"note": withheld.detail}, "data": None})),
                (),
                None,
            )
        return TaskAnswer(body, self.outcome, blocks, meta, paths)

    def problem(self) -> JsonObject:
        members: JsonObject = {} if self.outcome == "ok" else msgspec.json.decode(self.body)
        return members


class Task(Record, frozen=True, kw_only=True, omit_defaults=True):
    """The state of one task."""

    id: str
    tool: str
    is_read: bool
    starter: str
    """The tool that began the background work. For `wait_for_result`, this is another tool."""
    handle: str
    """The handle of the API's background work. A job has none."""
    created: float
    seconds: float
    """How long the task lasts, from `created`."""
    updated: float
    status: Status = "working"
    message: str = ""
    interval: float = 1
    """The seconds for which the client should wait before it asks again."""
    due: float = 0
    """The time before which no run starts: the end of a run's lease, or of a `retryAfter`."""
    run: str = ""
    """The id of the run that holds the lease. Only that run may store its outcome."""
    is_cancelling: bool = False
    writes: list[JsonObject] = field(default_factory=list)
    """A job's `writes` at its last pause."""
    questions: dict[str, JsonObject] = field(default_factory=dict)
    """The questions that the client has yet to answer."""
    answers: dict[str, JsonObject] = field(default_factory=dict)
    answer: TaskAnswer | None = None
    workspaces: frozenset[str] = frozenset()
    """The workspaces that the call has used, which the caller must still have."""

    @property
    def has_ended(self) -> bool:
        return self.status not in ("working", "input_required")
