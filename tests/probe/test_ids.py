"""The probe finds the ids that a read needs in what it has already read."""

import pytest

from support.operations import parameter
from support.probed import reads
from support.recorder import Reply

# Each case has the document's paths, and the only requests that the API answers.
CASES = {
    "an id that is named after its record": (
        ["/trains/{train_id}", "/trains"],
        {"/trains": {"trains": [{"train_id": "t1", "name": "Night"}]}, "/trains/t1": {}},
    ),
    "an id that is named otherwise further down": (
        ["/ships", "/ships/{id}/decks", "/ships/{ship}/decks/{id}"],
        {"/ships": [{"id": 4}], "/ships/4/decks": [{"id": 9}], "/ships/4/decks/9": {}},
    ),
    "ids from two lists": (
        ["/teams", "/people", "/teams/{teamId}/members/{personId}"],
        {"/teams": [{"id": 1}], "/people": [{"id": 7}], "/teams/1/members/7": {}},
    ),
    "two lists under one parent": (
        ["/jobs", "/jobs/{job}/runs", "/jobs/{job}/steps", "/jobs/{job}/runs/{run}/log/{step}"],
        {
            "/jobs": [{"id": "a"}, {"id": "b"}],
            "/jobs/a/runs": [],
            "/jobs/a/steps": [{"id": "sa"}],
            "/jobs/b/runs": [{"id": "rb"}],
            "/jobs/b/steps": [{"id": "sb"}],
            "/jobs/b/runs/rb/log/sb": {},
        },
    ),
    "two keys of one record": (
        ["/books/search", "/books/{author}/{book}"],
        {"/books/search": [{"name": "odes", "author": {"login": "ann"}}], "/books/ann/odes": {}},
    ),
    "an id in a single record": (
        ["/me", "/workspaces/{id}"],
        {"/me": {"data": {"id": 3, "workspace_id": 8}}, "/workspaces/8": {}},
    ),
    "an id in a record inside another": (
        ["/orders", "/customers/{customerId}"],
        {"/orders": [{"id": 1, "customer": {"id": "c5"}}], "/customers/c5": {}},
    ),
    "a first item that is gone": (
        ["/notes", "/notes/{id}"],
        {"/notes": [{"id": 1}, {"id": 2}, {"id": 3}], "/notes/2": {}},
    ),
    "a path that says id and takes a slug": (
        ["/posts", "/posts/{id}"],
        {"/posts": [{"id": 1, "slug": "hello"}], "/posts/hello": {}},
    ),
    "a look-up by name": (
        ["/pools", "/pools/by-name/{name}"],
        {"/pools": [{"id": 1, "name": "deep"}], "/pools/by-name/deep": {}},
    ),
    "a list of bare names": (["/zones", "/zones/{zone}"], {"/zones": ["eu"], "/zones/eu": {}}),
    "the one parent of many that has children": (
        ["/posts", "/posts/{id}/comments", "/posts/{post}/comments/{id}"],
        {
            "/posts": [{"id": n, "comment_count": int(n == 17)} for n in range(1, 32)],
            **{f"/posts/{n}/comments": [] for n in range(1, 32)},
            "/posts/17/comments": [{"id": 5}],
            "/posts/17/comments/5": {},
        },
    ),
}


@pytest.mark.parametrize(("paths", "answers"), CASES.values(), ids=CASES)
def test_every_read_is_proven(probe, upstream, paths, answers):
    upstream.reply = lambda request: (
        Reply(answers[request.path]) if request.path in answers else Reply(status=404)
    )
    status, found, _ = probe(reads(*paths), "--json")
    assert (status, [one for one in found if one["verdict"] != "ok"]) == (0, [])


@pytest.mark.parametrize("refusal", [400, 404, 422])
@pytest.mark.parametrize("reason", ["Give a board.", "Bad request"])
def test_an_optional_id_is_added_when_the_api_refuses_without_it(probe, upstream, refusal, reason):
    def reply(request):
        if request.path == "/cards" and dict(request.query) != {"board": "6"}:
            return Reply({"detail": reason}, refusal)
        return Reply([{"id": 6, "title": "Plans"}])

    upstream.reply = reply
    optional = [parameter("title"), parameter("board", schema={"type": "integer"})]
    _, found, _ = probe(reads("/cards", "/cards/{id}", "/boards", read0=optional), "--json")
    assert [one["verdict"] for one in found] == ["ok"] * 3


def test_a_read_that_no_id_satisfies_is_tried_only_a_few_times(probe, upstream):
    notes = [{"id": number, "slug": f"n{number}"} for number in range(1, 42)]
    upstream.reply = lambda request: Reply(notes, 200 if request.path == "/notes" else 404)
    _, found, _ = probe(reads("/notes", "/notes/{id}"), "--json")
    assert "use --arguments" in found[1]["detail"]
    assert 1 < sum(request.path != "/notes" for request in upstream.requests) <= 6
