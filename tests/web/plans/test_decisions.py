"""The buttons of a plan's page, and what the page says in each state."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.helpdesk import CLOSE_ALL, preview, run_plan
from support.plan_pages import (
    Visitor,
    alert_of,
    ask_to_delete,
    buttons_of,
    rows_of,
    status_of,
    text_of,
)
from support.recorder import Reply

DELETED = [("DELETE", "/tickets/3", None)]


@pytest.fixture
def visitor(client):
    return Visitor(ask_to_delete(client))


def test_an_approved_call_runs_once_however_often_approve_is_pressed(client, visitor, desk):
    first = visitor.open()
    assert buttons_of(first) == ["approve", "decline"]
    for _ in range(2):
        page = visitor.press("approve", on=first)
        assert (status_of(page), alert_of(page)) == ("Approved", None)
    assert desk.writes == []
    assert client.call("deleteTicket", id=3).structured
    page = visitor.press("approve", on=first)
    assert (status_of(page), buttons_of(page)) == ("Done", [])
    assert client.call("deleteTicket", id=3).problem
    assert desk.writes == DELETED


def test_approve_after_decline_does_nothing_until_the_call_may_ask_again(client, visitor, desk):
    stale = visitor.open()
    assert buttons_of(visitor.press("decline")) == ["ask-again"]
    page = visitor.press("approve", on=stale)
    assert status_of(page) == "Declined"
    assert "can no longer be approved" in alert_of(page)
    assert client.call("deleteTicket", id=3).problem["code"] == "declined"

    assert status_of(visitor.press("ask-again")) == "No longer current"
    assert status_of(visitor.press("approve", on=stale)) == "No longer current"
    assert ask_to_delete(client) != visitor.url
    assert desk.writes == []


def test_decline_after_approve_withdraws_the_approval(client, desk):
    plan = preview(client, CLOSE_ALL)
    visitor = Visitor(plan["url"])
    stale = visitor.open()
    assert "Withdraw approval" in visitor.press("approve").text
    page = visitor.press("decline", on=stale)
    assert (status_of(page), alert_of(page), buttons_of(page)) == ("Declined", None, [])
    assert run_plan(client, plan).problem["code"] == "declined"
    assert status_of(visitor.press("ask-again", on=stale)) == "Declined"
    assert desk.writes == []


def test_decline_is_too_late_once_the_plan_has_started(client, upstream, desk):
    plan, began, may_end = preview(client, CLOSE_ALL), threading.Event(), threading.Event()
    visitor = Visitor(plan["url"])
    approved = visitor.press("approve")

    def slowly(request):
        began.set()
        assert may_end.wait(60)
        return desk(request)

    upstream.reply = slowly
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_plan, client, plan)
        assert began.wait(60)
        page = visitor.press("decline", on=approved)
        may_end.set()
        assert running.result().data
    assert (status_of(page), buttons_of(page)) == ("In progress", [])
    assert "too late" in alert_of(page)
    reloaded = visitor.http.get(page.url)
    assert "All 12 changes were made" in reloaded.text
    assert "too late" in alert_of(reloaded)
    assert len(desk.writes) == 12


def test_a_plan_that_does_not_ask_can_only_be_declined(deploy, desk):
    client = deploy(tools={}).anonymous
    plan = preview(client, CLOSE_ALL)
    visitor = Visitor(plan["url"])
    page = visitor.press("approve")
    assert (status_of(page), buttons_of(page)) == ("Preview", ["decline"])
    visitor.press("decline")
    assert run_plan(client, plan).problem["code"] == "declined"
    assert desk.writes == []


def test_a_record_that_changes_makes_its_approval_no_longer_current(client, visitor, desk):
    stale = visitor.open()
    desk.tickets[3]["title"] = "Now important"
    newer = ask_to_delete(client)
    page = visitor.press("approve", on=stale)
    assert (status_of(page), buttons_of(page)) == ("No longer current", [])
    assert "no longer be approved" in alert_of(page)
    assert ask_to_delete(client) == newer


def test_an_expired_plan_says_so_and_takes_no_decision(client, visitor, desk, monkeypatch):
    stale, real_time = visitor.open(), time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: real_time() + 3601)
        page = visitor.press("approve", on=stale)
    assert (status_of(page), buttons_of(page)) == ("Expired", [])
    assert status_of(visitor.open()) == "Waiting for your approval"


def test_a_plan_that_stopped_says_what_was_made(client, desk):
    plan = preview(client, CLOSE_ALL)
    visitor = Visitor(plan["url"])
    visitor.press("approve")
    desk.tickets[4]["state"] = "closed"
    assert run_plan(client, plan).problem["code"] == "plan_stale"
    page, made = visitor.open(), len(desk.writes)
    assert status_of(page) == "Stopped"
    assert f"{made} × Edit a ticket: made {12 - made} more: not made" in text_of(page.text)
    assert "plan_stale" not in page.text


def test_a_failure_that_the_script_caught_is_not_called_done(client, upstream, desk):
    code = """
for n in (1, 2):
    try:
        await call("addComment", {"id": n, "body": {"text": "Hi"}})
    except Exception:
        pass
"""
    plan = preview(client, code)
    visitor = Visitor(plan["url"])
    visitor.press("approve")
    del desk.tickets[2]
    run_plan(client, plan)
    page = visitor.open()
    assert status_of(page) == "Finished, with problems"
    assert "1 × Add a comment: made 1 × Add a comment: failed" in text_of(page.text)


def test_a_call_with_no_clear_answer_is_not_called_done_or_failed(client, visitor, upstream, desk):
    visitor.press("approve")
    upstream.reply = lambda request: desk(request) if request.method == "GET" else Reply({}, 500)
    assert client.call("deleteTicket", id=3).problem
    assert status_of(visitor.open()) == "Check the result"


def test_a_plan_whose_changes_are_no_longer_kept_cannot_be_approved(run_sql, visitor):
    run_sql("DELETE FROM transom_chunks")
    page = visitor.open()
    assert "no longer kept" in page.text
    assert (rows_of(page), buttons_of(page)) == ({}, [])


def test_a_store_outage_gives_a_page(run_sql, visitor):
    stale = visitor.open()
    run_sql("ALTER TABLE transom_records RENAME TO away")
    for page in (visitor.open(), visitor.press("approve", on=stale)):
        assert (page.status_code, page.headers["retry-after"]) == (503, "5")
        assert "The fault is on our side" in text_of(page.text)
    run_sql("ALTER TABLE away RENAME TO transom_records")
    assert status_of(visitor.open()) == "Waiting for your approval"
