"""Tells when the reads fail for one common cause, such as a wrong base path, and names its fix."""

import re
from collections import Counter
from typing import Literal, NamedTuple

from transom.model import InnerResult, Tool
from transom.model.digests import canonical
from transom.problems import Problem

Cause = Literal[
    "credential", "address", "page", "redirect", "outage", "timeout", "refusal", "same", "other"
]

_CHECK_URL = "Check url under [upstream], or --upstream"
_ADVICE: dict[Cause, str] = {
    "credential": (
        "The API refuses the credential. Check the headers under [upstream], or --header."
    ),
    "address": (
        "The API has no such paths, so its base path is probably wrong. "
        f"{_CHECK_URL}: the document's paths are added to it."
    ),
    "page": (
        "The answers are HTML pages, so the address is probably that of a website or a sign-in "
        f"page. {_CHECK_URL}, and the credential."
    ),
    "redirect": (
        "The API redirects elsewhere, perhaps to HTTPS or to a sign-in page. "
        f"{_CHECK_URL}, and the credential."
    ),
    "outage": f"The API fails, or a gateway cannot reach it. Read the API's log. {_CHECK_URL}.",
    "timeout": f"The API does not answer in time. {_CHECK_URL}, and timeout under [upstream].",
    "refusal": (
        "The API refuses the requests, perhaps for lack of a header such as a version or a tenant. "
        "See its reason with `transom call`, and check the headers under [upstream], or use "
        "--arguments."
    ),
    "same": (
        "Every path gives the same answer, so the base path is probably wrong, or something else "
        f"answers for the API. {_CHECK_URL}."
    ),
    "other": "See why with `transom call`.",
}
_HTML = re.compile(
    r"\s*(<!--.*?-->\s*)*<(!doctype html|html|head|body|title|h1|div)\b", re.I | re.S
)
_ENOUGH_TO_STOP = 3
_ENOUGH_TO_JUDGE = 4


class _Failure(NamedTuple):
    cause: Cause
    status: int
    is_guess: bool
    example: str


class Diagnosis:
    """Collects the outcomes of the probe's reads, to find a fault in the set-up.

    It keeps one outcome for each tool, so that repeated attempts do not count again.
    """

    def __init__(self) -> None:
        self._answers: dict[str, bytes | None] = {}
        """What each working tool answered, or `None` if that was a list."""
        self._failures: dict[str, _Failure] = {}

    def worked(self, tool: Tool, result: InnerResult) -> None:
        is_list = result.items is not None
        self._answers[tool.name] = None if is_list else canonical(result.data)
        self._failures.pop(tool.name, None)

    def failed(self, tool: Tool, problem: Problem, is_guess: bool) -> None:
        if tool.name not in self._answers:
            where = (
                f"{tool.http.route} at {tool.http.base_url}"
                if tool.kind == "operation"
                else tool.name
            )
            failure = _Failure(_cause_of(problem), problem.status, is_guess, where)
            self._failures.setdefault(tool.name, failure)

    @property
    def has_answers(self) -> bool:
        return bool(self._answers)

    def reason_to_stop(self) -> str | None:
        """Returns advice if so many reads got 401 or timed out that the probe should stop.

        Further calls with a bad credential may lock an account, and time-outs take long.
        """
        failures = self._failures.values()
        refused = sum(failure.status == 401 for failure in failures)
        if refused >= max(_ENOUGH_TO_STOP, len(self._answers) + 1):
            return _ADVICE["credential"]
        timeouts = sum(failure.cause == "timeout" for failure in failures)
        return self.fault() if timeouts >= _ENOUGH_TO_STOP and not self._answers else None

    def fault(self) -> str | None:
        """Says what is wrong with the set-up, or `None` if the reads show no such fault.

        The signs: no read works, four or more answer and all the same, more fail on the credential
        than work, or at least four fail for each that works, not counting guesses and refusals.
        """
        working, answers = len(self._answers), set(self._answers.values())
        if working >= _ENOUGH_TO_JUDGE and len(answers) == 1 and None not in answers:
            return _ADVICE["same"]
        sure = [failure for failure in self._failures.values() if not failure.is_guess]
        if sum(failure.cause == "credential" for failure in sure) > working:
            return _ADVICE["credential"]
        if not working and self._failures:
            guessed = " Or the document's examples name nothing real: use --arguments." * (not sure)
            return f"No read works. {_explained(sure or [*self._failures.values()])}{guessed}"
        # A health check may answer at any base path. A refusal may only mean a missing argument.
        broken = [failure for failure in sure if failure.cause not in ("refusal", "other")]
        if len(broken) >= _ENOUGH_TO_JUDGE * max(1, working):
            return f"Only {working} of {working + len(sure)} reads worked. {_explained(broken)}"
        return None


def html_problem(tool: Tool, result: InnerResult) -> Problem | None:
    """Returns a problem if the answer is an HTML page, unless the tool declares text or a file.

    A page is a failure even where the document declares no answer at all.
    """
    if (
        tool.output.kind != "other"
        and isinstance(result.data, str)
        and _HTML.match(result.data[:2000])
    ):
        return Problem("upstream_error", "It answers with a web page.")
    return None


def is_html(problem: Problem) -> bool:
    return problem.code == "upstream_error" and "web page" in problem.detail


def _cause_of(problem: Problem) -> Cause:
    if is_html(problem):
        return "page"
    by_code: dict[str, Cause] = {"upstream_redirect": "redirect", "upstream_timeout": "timeout"}
    if problem.code in by_code:
        return by_code[problem.code]
    if problem.status in (401, 403):
        return "credential"
    if problem.status in (404, 405, 410, 501):
        return "address"
    if problem.code in ("upstream_error", "upstream_unreachable"):
        return "outage" if problem.status >= 500 else "refusal"
    return "other"


def _explained(failures: list[_Failure]) -> str:
    [(cause, _)] = Counter(failure.cause for failure in failures).most_common(1)
    example = next(failure.example for failure in failures if failure.cause == cause)
    return f"{_ADVICE[cause]} One that fails is {example}."
