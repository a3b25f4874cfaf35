"""`ask` through a real agent program. It, the server and Chromium share a network namespace."""

import pytest

from support.agents.approvals import delete_and_answer
from support.agents.codex import Codex
from support.agents.isolation import isolated
from support.needs import need_program

DELETED = [("DELETE", "/tickets/3", None)]


def through_codex(button, stdio=False):
    chromium = need_program("chromium-headless-shell")
    return isolated(delete_and_answer, Codex(), chromium, button, stdio)


@pytest.mark.parametrize("stdio", [False, True], ids=["http", "stdio"])
def test_a_delete_waits_for_the_page_and_then_runs_once(stdio):
    transcript, writes, page = through_codex("Approve", stdio)
    assert all("approval_required" in turn.shown for turn in transcript.turns[:2])
    assert "Ticket 3" in page
    assert writes == [[], [], [], DELETED, DELETED]


def test_a_declined_delete_never_runs():
    transcript, writes, _ = through_codex("Decline")
    assert all("did not agree" in turn.shown for turn in transcript.turns[2:])
    assert writes == [[]] * 5
