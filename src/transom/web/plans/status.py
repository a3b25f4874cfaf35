"""Where a plan stands, in a customer's words, and which buttons its page has."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple

from transom.naming import as_title
from transom.web.layout import moment
from transom.writes.plans import Plan

ACTIONS = ("approve", "decline", "ask-again")

_UNCHANGED = "Nothing was changed."
_ASK_ANEW = "Ask your assistant again if you still want this."
_UNKNOWN = "not confirmed, so check the result"
_NOT_MADE = "not made"
_REFUSALS = (
    *("conflict", "forbidden", "invalid_arguments", "not_found", "operation_failed"),
    *("precondition_failed", "rate_limited", "upstream_unreachable", "would_erase"),
)
# Any other failure, such as the API's 500, may have come after the change was made.
_OUTCOMES = {
    "ok": "made",
    "accepted": "accepted, but not seen to finish",
    "partial_failure": "made only in part",
    "not_sent": _NOT_MADE,
    **dict.fromkeys(_REFUSALS, "failed"),
}


class Status(NamedTuple):
    tone: Literal["info", "success", "warning", "failure", "plain"]
    heading: str
    text: str


class TallyLine(NamedTuple):
    """How many changes of one kind had one outcome."""

    times: int
    title: str
    outcome: str


def status_of(plan: Plan, is_expired: bool, *, is_kept: bool) -> Status:
    """`is_kept` is false if the plan's changes can no longer be shown."""
    if plan.state == "ended":
        return _script_ending(plan) if plan.code else _call_ending(plan.outcome)
    if plan.state == "started" and is_expired:
        text = "The work began, and we have no record of its end. Check what was changed."
        return Status("warning", "Did not finish", text)
    if plan.state == "started":
        text = "The work has begun, and can no longer be declined. Reload to see how it ended."
        return Status("info", "In progress", text)
    if plan.state == "declined":
        return Status(
            "plain", "Declined", f"{_UNCHANGED} Your assistant cannot go ahead with this."
        )
    if plan.state == "outdated":
        text = (
            f"{_UNCHANGED} The record has changed since this was shown, or you let your assistant "
            "ask again. When it does, it gives you a new link."
        )
        return Status("plain", "No longer current", text)
    if is_expired or not is_kept:
        return Status("plain", "Expired", f"{_UNCHANGED} {_ASK_ANEW}")
    return _open_status(plan)


def actions_for(plan: Plan, is_expired: bool, *, is_kept: bool) -> tuple[str, ...]:
    if is_expired or not is_kept or plan.incomplete or not plan.count:
        return ()
    if plan.state == "open":
        return ("approve", "decline") if plan.asks else ("decline",)
    if plan.state == "declined":
        return () if plan.code else ("ask-again",)
    return ("decline",) if plan.state == "approved" else ()


def missed_action(pressed: str, plan: Plan, is_expired: bool) -> str:
    """Why the button that was `pressed` has no effect, if it has none.

    This follows from the plan's state alone, so it is still true after a reload or Back.
    """
    if pressed == "approve" and plan.state == "declined":
        return "This has been declined, so it can no longer be approved."
    if pressed == "decline" and plan.state in ("started", "ended"):
        return "It was too late to decline: the work had already begun."
    if pressed not in ("approve", "decline") or plan.state in ("declined", "started", "ended"):
        return ""
    if is_expired or plan.state == "outdated":
        return "This can no longer be approved or declined."
    if pressed == "decline" and plan.state == "approved":  # A call that failed keeps its approval.
        return "This is still approved: a try was under way when you declined. Withdraw it now."
    return ""


def tally_of(plan: Plan, titles: Mapping[str, str]) -> list[TallyLine]:
    """What became of the changes of a script that has ended. Empty if all were made."""
    if plan.state != "ended" or not plan.code or _is_all_made(plan):
        return []
    counts: Counter[tuple[str, str]] = Counter()
    for write in plan.writes:
        title = titles.get(write["operation"]) or as_title(write["operation"])
        counts[title, _OUTCOMES.get(write["outcome"], _UNKNOWN)] += write.get("count", 1)
    lines = [TallyLine(times, *kind) for kind, times in counts.items()]
    left = plan.count - counts.total()
    return lines + [TallyLine(left, "", _NOT_MADE)] * bool(lines and left > 0)


def _open_status(plan: Plan) -> Status:
    until = moment(plan.expires)
    if plan.incomplete:
        text = (
            f"{_UNCHANGED} These are only the first changes, since the rest depend on their "
            "results. Ask your assistant to do the work in smaller steps."
        )
        return Status("warning", "Incomplete, so it cannot run", text)
    if not plan.count:
        return Status("plain", "Nothing to do", "Your assistant found nothing to change.")
    if plan.state == "approved":
        text = (
            "Now go back to your assistant, and tell it to go ahead. Nothing is changed until it "
            f"does, which it may until {until}."
        )
        return Status("success", "Approved", text)
    if plan.asks:
        text = f"Nothing is changed unless you approve. This expires on {until}."
        return Status("info", "Waiting for your approval", text)
    text = (
        "Nothing has been changed yet. Your assistant needs no approval here, and may go ahead "
        f"until {until}, unless you decline."
    )
    return Status("info", "Preview", text)


def _call_ending(outcome: str) -> Status:
    if outcome == "ok":
        return Status("success", "Done", "Your assistant has done this, once.")
    if outcome in ("accepted", "unclear"):
        text = "Your assistant has sent this, once. It was accepted, but not seen to succeed."
        return Status("warning", "Check the result", text)
    if outcome in _REFUSALS:
        return Status("failure", "Failed", "Your assistant tried this, and it failed. Ask it why.")
    text = "Your assistant tried this, and got an error. The change may have been made even so."
    return Status("warning", "Check the result", text)


def _script_ending(plan: Plan) -> Status:
    if _is_all_made(plan):
        made = "The change was" if plan.count == 1 else f"All {plan.count:,} changes were"
        return Status("success", "Done", f"{made} made.")
    if plan.outcome == "ok":
        text = "The work has ended, but not every change is known to have been made."
        return Status("warning", "Finished, with problems", text)
    reason = "The work did not reach its end."
    if plan.outcome == "plan_stale":
        reason = "The work stopped, because something was no longer as shown here."
    is_untouched = all(write["outcome"] == "not_sent" for write in plan.writes)
    return Status(
        "failure", "Stopped", f"{reason} {_UNCHANGED if is_untouched else ''} {_ASK_ANEW}"
    )


def _is_all_made(plan: Plan) -> bool:
    made = sum(write.get("count", 1) for write in plan.writes if write["outcome"] == "ok")
    return made >= plan.count
