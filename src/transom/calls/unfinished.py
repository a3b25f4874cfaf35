"""Recognises an answer that only says "not yet": pending work, or a job that can go on."""

from time import time

from transom.answers.budget import FittedResponse
from transom.model.tasks import Unfinished
from transom.problems import Problem

_PASSING = frozenset(
    {"job_paused", "idempotency_in_progress", "store_unavailable", "overloaded", "access_revoked"}
)


def pending_work(fitted: FittedResponse) -> Unfinished | None:
    if (work := fitted.result.pending) is None or not work.handle:
        return None
    return Unfinished(
        state=work.state or "The API has not finished the work.",
        retry_after=work.due - time(),
        key=fitted.envelope.meta.idempotency_key,
        handle=work.handle,
        starter=work.tool,
    )


def interruption(problem: Problem) -> Unfinished | None:
    writes = problem.extra.get("writes")
    # A job can also end with one of these codes, if a step raised it. Then it is recorded as final.
    has_ended = writes is not None and not problem.retryable
    if problem.code not in _PASSING or has_ended:
        return None
    return Unfinished(
        state=problem.detail.partition(". ")[0].removesuffix(".") + ".",
        retry_after=problem.extra.get("retryAfter", 0),
        key=problem.extra.get("idempotencyKey"),
        writes=writes,
    )
