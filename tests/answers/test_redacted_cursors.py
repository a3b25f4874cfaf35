"""An API's page token may be the value of a field that is redacted."""

from base64 import urlsafe_b64decode

import pytest

from support.operations import document, pages, parameter, problem_of
from support.recorder import Reply
from transom import Context, Page, Problem, Server
from transom.testing import Client

USERS = document("GET /users", parameters=[parameter("after")])
REDACT = {"redact": ["email"]}


@pytest.fixture(autouse=True)
def two_pages(upstream):
    def reply(request):
        if request.query == [("after", "ann@x.example")]:
            return Reply([{"id": 2, "email": "bob@x.example"}])
        link = f'<{upstream.url}/users?after=ann@x.example>; rel="next"'
        return Reply([{"id": 1, "email": "ann@x.example"}], headers={"Link": link})

    upstream.reply = reply


def test_a_cursor_does_not_show_it_and_works_on_another_server(api):
    answers = pages([api(USERS, tools=REDACT), api(USERS, tools=REDACT)], "op")

    assert [answer.data for answer in answers] == [[{"id": 1}], [{"id": 2}]]
    cursor = answers[0].pagination["nextCursor"]
    assert "x.example" not in cursor
    assert b"x.example" not in urlsafe_b64decode(cursor.partition("~")[2] + "==")


def test_a_walk_goes_on_when_redact_is_turned_on_or_off(api):
    plain, redacting = api(USERS), api(USERS, tools=REDACT)
    for clients in ([plain, redacting], [redacting, plain]):
        assert [answer.data[0]["id"] for answer in pages(clients, "op")] == [1, 2]


def test_a_changed_cursor_is_refused(api):
    client = api(USERS, tools=REDACT)
    cursor = client.call("op").pagination["nextCursor"]
    head = cursor.partition("~")[0]
    for changed in (cursor[:-4], cursor + "é", f"{head}~", head, cursor.replace("~", ".")):
        assert problem_of(client, pageCursor=changed).code == "invalid_arguments"


def test_a_list_that_gives_the_same_cursor_again_is_still_seen_not_to_end():
    server = Server(settings={"tools": REDACT})

    @server.tool(effect="read")
    def endless(context: Context) -> Page[int]:
        return Page([1], next_cursor="again")

    @server.tool(effect="read")
    async def count(context: Context) -> int:
        return len([item async for item in context.items("endless")])

    with Client(server) as client, pytest.raises(Problem, match="same cursor again"):
        client.call("count")
