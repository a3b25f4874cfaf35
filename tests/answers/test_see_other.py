"""A write that is answered with 303 See Other."""

import pytest

from support.operations import document, problem_of
from support.recorder import Reply


@pytest.fixture
def redirected(api, upstream):
    def start(route, location, **tables):
        upstream.reply = Reply(b"", 303, {"Location": location} if location else {})
        return api(document(route), **tables)

    return start


@pytest.mark.parametrize(
    "location", ["/login?next=/pay", "/users/sign_in", "/pay/LogOn.aspx", "//id.example/sso/start"]
)
def test_one_to_a_sign_in_page_fails_and_is_not_sent_again(redirected, upstream, location):
    client = redirected("POST /pay", location)
    for _ in range(2):
        problem = problem_of(client, idempotencyKey="once").as_json()
        assert (problem["code"], problem["location"]) == ("upstream_redirect", location)
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("route", "location"),
    [
        ("POST /pay", "/"),
        ("POST /pay", "/pay"),
        ("POST /pay", "/payments-closed"),
        ("POST /pay", "/anmelden?next=/pay"),
        ("POST /pay", "/pay/failed"),
        ("POST /pay", "/pay/7?error=declined"),
        ("POST /pay", "//id.example/pay/7"),
        ("POST /pay", "//[broken"),
        ("PUT /items/7", ""),
        ("DELETE /items/7", "/items/7"),
        ("DELETE /items", "/"),
    ],
)
def test_one_that_shows_no_success_has_a_note_also_in_a_replay(redirected, route, location):
    client = redirected(route, location)
    for _ in range(2):
        assert "whether the write took effect" in client.call("op", idempotencyKey="k").meta["note"]


@pytest.mark.parametrize(
    ("route", "location"),
    [
        ("POST /posts", "/posts/how-to-login"),
        ("POST /sso/errors", "errors/7"),
        ("PATCH /items/7", "/items/7/"),
        ("DELETE /items/7", "/items"),
    ],
)
def test_one_to_what_was_written_is_a_plain_success(redirected, route, location):
    assert "note" not in redirected(route, location).call("op").meta


def test_error_when_false_takes_any_as_a_success(redirected):
    client = redirected("POST /logout", "/login", tools={"override": {"op": {"error_when": False}}})
    assert "note" not in client.call("op").meta
