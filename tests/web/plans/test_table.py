"""What a plan's page shows of each change."""

import pytest

from support.documents import document, query
from support.helpdesk import CLOSE_ALL, HelpDesk, preview
from support.operations import server_for
from support.plan_pages import (
    ASKS,
    Visitor,
    ask_to_delete,
    buttons_of,
    rows_of,
    status_of,
    text_of,
)
from support.recorder import Reply
from support.sign_in import link_to


def page_of(client, code, **query):
    return Visitor(preview(client, code)["url"]).open(**query)


def test_deletes_come_first_and_each_row_keeps_its_number(client):
    code = """
await call("editTicket", {"id": 1, "body": {"state": "closed", "priority": 1}})
await call("addComment", {"id": 1, "body": {"text": "Solved."}})
await call("deleteTicket", {"id": 3})
"""
    page = page_of(client, code)
    rows, text = rows_of(page), text_of(page.text)
    assert list(rows) == [3, 1, 2]
    assert rows[3].startswith("3 Delete a ticket Ticket 3 ID 3 Title Ticket 3 deleted")
    assert "Owner ID: 7 Login: sam" in rows[3]
    assert rows[1] == (
        "1 Edit a ticket Ticket 1 ID 1 State open closed "
        "Everything that is sent State closed Priority 1"
    )
    assert rows[2] == "2 Add a comment in Ticket 1 ID 1 Text Solved."
    assert "proposed 3 changes" in text
    assert "1 × Delete a ticket 1 × Edit a ticket 1 × Add a comment" in text
    assert "editTicket" not in page.text


def test_a_change_borrows_no_label_from_a_record_whose_id_starts_alike(client):
    code = """
await call("editTicket", {"id": 1, "body": {"priority": 2}})
await call("addComment", {"id": 12, "body": {"text": "Hi"}})
"""
    assert rows_of(page_of(client, code))[2] == "2 Add a comment ID 12 Text Hi"


def test_only_a_real_mark_reads_as_coming_from_another_change(client):
    code = """
new = await call("createTicket", {"body": {"title": "<id from change 1>"}})
await call("addComment", {"id": new["id"], "body": {"text": f"See {new['id']}."}})
"""
    rows = rows_of(page_of(client, code))
    assert rows[1] == "1 Create a ticket Title <id from change 1>"
    assert rows[2] == "2 Add a comment ID the ID from change 1 Text See the ID from change 1."


def test_a_record_that_is_missing_or_unreadable_is_said_to_be(client, upstream, desk):
    upstream.reply = lambda request: Reply({}, 403) if "/2" in request.path else desk(request)
    code = """
await call("deleteTicket", {"id": 99})
await call("editTicket", {"id": 2, "body": {"priority": 4}})
"""
    rows = rows_of(page_of(client, code))
    assert "ID 99 This record did not exist" in rows[1]
    assert "ID 2 We could not read this record" in rows[2]
    assert rows[2].endswith("Priority 4")


def test_a_change_that_may_reach_many_records_is_said_to(connect, upstream):
    purge = {"operationId": "deleteTickets", "parameters": [query("state")]}
    server = server_for(document({"/tickets": {"delete": purge}}), upstream.url, tools=ASKS)
    page = Visitor(connect(server).call("deleteTickets", state="closed").problem["url"]).open()
    assert "This change may affect many records at once." in page.text
    assert "State closed This may affect many records" in rows_of(page)[1]


def test_a_python_tools_arguments_are_shown(deploy):
    def with_tool(server):
        @server.tool
        def pay(payee_id: str, lines: list[dict], is_final: bool) -> None: ...

        return server.app

    code = 'await call("pay", {"payee_id": "", "lines": [{"cents": 5}], "is_final": True})'
    row = rows_of(page_of(deploy(host=with_tool).anonymous, code))[1]
    assert row == "1 Pay Payee ID empty Lines • Cents: 5 Is final yes"


@pytest.mark.parametrize("is_added_later", [False, True])
def test_what_is_redacted_or_secret_is_neither_shown_nor_searched(deploy, desk, is_added_later):
    desk.tickets[1]["pin"] = desk.tickets[2]["pin"] = "old-pin"
    overrides = {"getTicket": {"redact": ["phone", "title"]}, "createTicket": {"redact": ["phone"]}}
    redacting = deploy(tools=ASKS | {"override": overrides})
    code = """
await call("editTicket", {"id": 1, "body": {"phone": "555-0999", "pin": "new-pin"}})
await call("deleteTicket", {"id": 2})
await call("createTicket", {"body": {"phone": "555-0777"}})
await call("addComment", {"id": 1, "body": {"text": "Called."}})
"""
    plan = preview((deploy() if is_added_later else redacting).anonymous, code)
    visitor = Visitor(f"{redacting.base}/plans/{plan['plan']}")
    page = visitor.open()
    assert "Phone hidden hidden Pin hidden hidden" in rows_of(page)[1]
    assert rows_of(page)[3] == "3 Create a ticket Phone hidden"
    for hidden in ("555-0", "old-pin", "new-pin", "Ticket 1", "hidden-by-transom"):
        assert hidden not in page.text
    for hidden in ("555", "old-pin", "new-pin"):
        assert rows_of(visitor.open(q=hidden)) == {}
    assert list(rows_of(visitor.open(q="called"))) == [4]


def test_a_change_that_a_later_redact_cannot_clean_is_hidden_whole(deploy):
    code = 'await call("addComment", {"id": 1, "body": {"text": "{\\"phone\\": \\"555-0999"}})'
    plan = preview(deploy().anonymous, code)
    redacting = deploy(tools={"redact": ["phone"]})
    page = Visitor(f"{redacting.base}/plans/{plan['plan']}").open()
    assert list(rows_of(page)) == [1]
    assert "555-0999" not in page.text


def test_pages_hold_fifty_and_a_search_says_that_approve_covers_all(client, upstream):
    upstream.reply = desk = HelpDesk(120)
    for number in range(1, 61):
        desk.tickets[number * 2]["title"] = "R&D printer"
    visitor = Visitor(preview(client, CLOSE_ALL)["url"])
    assert list(rows_of(visitor.open())) == [*range(1, 51)]
    assert "covers all 120 changes, not only those on this page" in visitor.open().text
    assert list(rows_of(visitor.open(page=99))) == [*range(101, 121)]
    for odd in ("0", "-1", "x", "²"):
        assert next(iter(rows_of(visitor.open(page=odd)))) == 1

    found = visitor.open(q="PRINTER r&d")
    assert "60 of 120 changes match" in text_of(found.text)
    assert "covers all 120 changes, not only those that match your search" in found.text
    following = visitor.http.get(found.url.join(link_to(found, "Next")))
    assert list(rows_of(following)) == [*range(102, 121, 2)]


def test_a_long_value_is_folded_but_whole(client, desk):
    desk.tickets[3]["title"] = "word " * 2000 + "finally"
    visitor = Visitor(ask_to_delete(client))
    assert "word " * 2000 + "finally" in visitor.open().text
    assert list(rows_of(visitor.open(q="finally"))) == [1]


def test_an_incomplete_plan_says_that_it_cannot_run_and_takes_no_approval(client):
    code = '(await call("createTicket", {"body": {"title": "New"}}))["state"]'
    visitor = Visitor(preview(client, code)["url"])
    other = Visitor(ask_to_delete(client), visitor.http).open()
    page = visitor.press("approve", on=other)
    assert (status_of(page), buttons_of(page)) == ("Incomplete, so it cannot run", [])
    assert list(rows_of(page)) == [1]
