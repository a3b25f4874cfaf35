"""How a task changes with the outcome of its call, or with the client's answers."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from transom.answers.envelope import failure
from transom.calls import ToolResponse
from transom.model import InputRequired, JsonObject
from transom.model.tasks import Unfinished
from transom.problems import from_json
from transom.tasks.records import Task, TaskAnswer

_SHORTEST_INTERVAL = 1
_LONGEST_INTERVAL = 5
# These tell how background work ended. A job's own problems are known by their `writes`.
_ENDS_OF_WORK = ("operation_failed", "partial_failure", "poll_failed")
_NOT_STOPPED = (
    "The task is cancelled, so the server no longer waits. The API was not told, and its work may "
    "still finish."
)
_BEGAN_EARLIER = (
    "This call began earlier and could not go on. What it has changed stays changed, so read the "
    "current state before you write again. The cause:"
)


def after_run(
    task: Task, outcome: ToolResponse | InputRequired, redact: tuple[str, ...], now: float
) -> Task:
    task = replace(task, run="", due=0, updated=now)
    if isinstance(outcome, InputRequired):
        return replace(task, status="input_required", message="", questions=dict(outcome.questions))
    if not outcome.unfinished:
        return _ended(task, outcome, redact)
    if task.is_cancelling and task.handle:
        return replace(task, status="cancelled", message=_NOT_STOPPED)
    return waiting(task, outcome.unfinished, now)


def waiting(task: Task, unfinished: Unfinished, now: float) -> Task:
    writes = task.writes if unfinished.writes is None else unfinished.writes
    # A job needs its next run at once. Work that has taken long is asked about less often.
    backoff = min((now - task.created) / 10, _LONGEST_INTERVAL) if task.handle else 0
    must_wait = unfinished.retry_after > _SHORTEST_INTERVAL
    return replace(
        task,
        message=f"{unfinished.state} {_tally(writes)}".strip(),
        writes=writes,
        interval=max(_SHORTEST_INTERVAL, backoff, unfinished.retry_after),
        due=now + unfinished.retry_after if must_wait else 0,
    )


def _ended(task: Task, response: ToolResponse, redact: tuple[str, ...]) -> Task:
    answer = TaskAnswer.of(response, redact)
    problem = answer.problem()
    if answer.outcome == "job_cancelled":
        message = f"{problem['detail']} {_tally(problem.get('writes', []))}".strip()
        return replace(task, status="cancelled", message=message)
    is_refusal = problem and "writes" not in problem and answer.outcome not in _ENDS_OF_WORK
    if is_refusal and not task.is_read:
        # A guard's "Nothing was sent" holds for the last run alone.
        problem["detail"] = f"{_BEGAN_EARLIER} {problem['detail']}"
        answer = TaskAnswer.of(failure(from_json(problem)), redact)
    if answer.outcome == "internal":
        return replace(task, status="failed", message=problem["detail"], answer=answer)
    return replace(task, status="completed", message="", answer=answer)


def answered(task: Task, responses: Mapping[str, JsonObject], now: float) -> Task:
    """Takes the responses to open questions, and ignores others, as the specification asks."""
    given = {key: responses[key] for key in task.questions if key in responses}
    if not given:
        return task
    left = {key: question for key, question in task.questions.items() if key not in given}
    status = task.status if left else "working"
    return replace(task, status=status, questions=left, answers=task.answers | given, updated=now)


def _tally(writes: list[JsonObject]) -> str:
    counts: Counter[str] = Counter()
    for write in writes:
        counts[f"{write['operation']} ({write['outcome']})"] += write.get("count", 1)
    return f"Writes: {', '.join(f'{n} × {kind}' for kind, n in counts.items())}." if counts else ""
