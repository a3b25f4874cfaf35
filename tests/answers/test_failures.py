import json
import time
from email.utils import formatdate

import pytest

from support.operations import document, problem_of
from support.recorder import Reply

WRITE = document("POST /items")


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (400, "upstream_error"),
        (401, "upstream_error"),
        (403, "forbidden"),
        (404, "not_found"),
        (409, "conflict"),
        (412, "precondition_failed"),
        (429, "rate_limited"),
        (500, "upstream_error"),
        (502, "upstream_error"),
    ],
)
def test_an_error_keeps_the_upstreams_status_and_words(api, upstream, status, code):
    upstream.reply = Reply({"message": "No."}, status)
    problem = problem_of(api()).as_json()
    assert (problem["status"], problem["code"]) == (status, code)
    assert problem["upstream"] == {"message": "No."}


@pytest.mark.parametrize(
    ("body", "media_type", "kept"),
    [
        (b'["a"]', "application/json", ["a"]),
        (b'{"a":1}', "text/html", {"a": 1}),
        (b"No such file", "application/json", "No such file"),
        (b"<b>Gone</b>", "text/html", "<b>Gone</b>"),
        (b"<style>" + b"a{}" * 9000 + b"</style><h1>Bad <i>id</i></h1>", "text/html", "Bad id"),
        (b"Refused", "application/octet-stream", "Refused"),
        (b"\x00\xff", "image/png", None),
        (b"", "application/json", None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_explanation_comes_in_any_form(api, upstream, body, media_type, kept):
    upstream.reply = Reply(body, 422, {"Content-Type": media_type})
    assert problem_of(api()).as_json().get("upstream") == kept


def test_a_huge_explanation_is_made_small_and_stays_redactable(api, upstream):
    rows = [{"owner": {"email": "a@example.com", "name": "a"}}] * 5000
    upstream.reply = Reply({"trace": "x" * 500_000, "rows": rows, "message": "Too many."}, 400)
    problem = problem_of(api(tools={"redact": ["owner.email"]})).as_json()
    assert len(json.dumps(problem)) < 10_000
    assert problem["upstream"]["message"] == "Too many."
    assert problem["upstream"]["rows"][0] == {"owner": {"name": "a"}}
    assert "example.com" not in json.dumps(problem)


@pytest.mark.parametrize(
    ("ok", "fails"), [(False, True), (True, False), (0, False), (None, False), ("false", False)]
)
def test_error_when_makes_a_success_a_failure(api, upstream, ok, fails):
    upstream.reply = Reply({"ok": ok, "error": "not_in_channel"})
    client = api(upstream={"error_when": {"pointer": "/ok", "equals": False}})
    if fails:
        problem = problem_of(client).as_json()
        assert (problem["code"], problem["status"]) == ("upstream_error", 400)
        assert problem["upstream"]["error"] == "not_in_channel"
    else:
        assert client.call("op").data["ok"] == ok


def test_a_redirect_to_another_origin_gives_its_location(api, upstream):
    link = "https://files.example/a.zip?signature=1"
    upstream.reply = Reply(b"", 302, {"Location": link})
    problem = problem_of(api()).as_json()
    assert (problem["code"], problem["location"]) == ("upstream_redirect", link)


def test_see_other_after_a_write_is_a_success(api, upstream):
    upstream.reply = Reply(b"<a>moved</a>", 303, {"Location": "/items/7"})
    answer = api(WRITE).call("op")
    assert (answer.data, answer.meta["location"], len(upstream.requests)) == (None, "/items/7", 1)


def test_an_answer_too_large_to_read_fails_a_read_but_not_a_write(api, upstream):
    upstream.reply = Reply(["x" * 2000])
    limits = {"upstream_bytes": 1000}
    assert problem_of(api(limits=limits)).as_json()["code"] == "upstream_too_large"
    assert api(WRITE, limits=limits).call("op").data is None


def in_an_hour(form):
    moment = time.time() + 3600
    return {
        "seconds": "3600",
        "fraction": "3599.5",
        "timestamp": str(int(moment)),
        "milliseconds": str(int(moment * 1000)),
        "HTTP date": formatdate(moment, usegmt=True),
        "ISO 8601": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)),
    }[form]


@pytest.mark.parametrize(
    "form", ["seconds", "fraction", "timestamp", "milliseconds", "HTTP date", "ISO 8601"]
)
def test_a_wait_is_given_in_seconds_from_now(api, upstream, form):
    upstream.reply = Reply(status=429, headers={"Retry-After": in_an_hour(form)})
    problem = problem_of(api()).as_json()
    assert 3500 < problem["retryAfter"] <= 3600
    assert problem["detail"] == f"Rate limit exceeded: retry in {problem['retryAfter']} seconds"
    upstream.reply = Reply(
        headers={"X-RateLimit-Remaining": 1, "X-RateLimit-Reset": in_an_hour(form)}
    )
    assert 3500 < api().call("op").meta["rateLimit"]["reset"] <= 3600


@pytest.mark.parametrize(
    "headers",
    [
        {"X-RateLimit-Limit": 60, "X-RateLimit-Remaining": 5, "X-RateLimit-Reset": 30},
        {"X-Rate-Limit-Limit": 60, "X-Rate-Limit-Remaining": "5.0", "X-Rate-Limit-Reset": "30s"},
        {"RateLimit-Limit": "60, 60;w=60", "RateLimit-Remaining": 5, "RateLimit-Reset": 30},
        {"RateLimit": "limit=60, remaining=5, reset=30"},
        {
            "RateLimit": '"day";r=900;t=5000, "burst";r=5;t=30',
            "RateLimit-Policy": '"burst";q=60;w=60, "day";q=1000;w=86400',
        },
    ],
)
def test_the_upstreams_rate_limit_shows_when_it_is_the_tighter(api, upstream, headers):
    upstream.reply = Reply(headers=headers)
    assert api().call("op").meta["rateLimit"] == {"limit": 60, "remaining": 5, "reset": 30}
    assert api(limits={"rate": "3/hour"}).call("op").meta["rateLimit"]["limit"] == 3


@pytest.mark.parametrize("status", [403, 429])
def test_a_spent_allowance_says_how_long_to_wait(api, upstream, status):
    upstream.reply = Reply({}, status, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 42})
    assert problem_of(api()).as_json()["retryAfter"] == 42
