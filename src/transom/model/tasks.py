"""What the pipeline tells `tasks` of a call that has not ended, and is told when it goes on."""

from msgspec import Struct

from transom.model.values import JsonObject


class Unfinished(Struct, frozen=True, kw_only=True):
    """Why a call has no final answer yet. The same call, made again, takes its work further."""

    state: str
    """What the work is waiting for, as a sentence."""
    retry_after: float
    key: str | None = None
    """The idempotency key of a write."""
    handle: str = ""
    """The handle of the API's background work. A job has none."""
    starter: str = ""
    """The name of the tool that began that work."""
    writes: list[JsonObject] | None = None
    """A job's `writes` so far, or `None` if the job did not get to run."""


class ResumedTask(Struct, frozen=True, kw_only=True):
    """Marks a call that is made again for a task. It must never start its work anew."""

    handle: str = ""
    """The background work to ask about, once. A write that has begun it is only recalled."""
    has_written: bool = False
    """True if the job has sent a write, so that it may not start over."""
    answers: dict[str, JsonObject] = {}
    """The client's answers to the questions that the tool has asked."""
