"""What an answer says outside its body, or under an odd label."""

import pytest

from support.operations import document, problem_of
from support.recorder import Reply

# These jobs never end, so a call would wait for one as long as it may.
NO_POLLING = {"override": {"op": {"poll": False}}}


def declaring(*names, route="GET /items"):
    response = {"description": "Done.", "headers": {name: {"schema": {}} for name in names}}
    return document(route, responses={"202": response})


def test_meta_has_the_declared_headers_and_those_of_background_work(api, upstream):
    wanted = {"x-job-id": "7", "x-next-page-token": "n", "retry-after": "5"}
    wanted |= {"operation-location": "/jobs/7", "odata-entityid": "/items(7)"}
    carried = {"etag": '"1"', "location": "/items/7", "x-ratelimit-remaining": "9"}
    secret = {"set-cookie": "s=1", "x-auth-token": "t", "x-api-key": "k", "x-tenant": "ours"}
    upstream.reply = Reply(b"", 202, wanted | carried | secret | {"x-undeclared": "1"})
    spec = declaring("X-Job-Id", "X-Next-Page-Token", "X-Absent", *carried, *secret)
    client = api(spec, headers={"X-Tenant": "ours"}, tools=NO_POLLING)
    assert client.call("op").meta["headers"] == wanted


def test_an_answer_with_none_has_no_headers(api):
    assert "headers" not in api(declaring("X-Job-Id")).call("op").meta


def test_a_redacted_header_is_left_out(api, upstream):
    upstream.reply = Reply(headers={"X-Email": "a@acme.example"})
    client = api(declaring("X-Email"), tools={"redact": ["X-Email"]})
    assert "headers" not in client.call("op").meta


def test_a_replay_has_the_headers_of_the_first_answer(api, upstream):
    upstream.reply = Reply(b"", 202, {"Operation-Location": "/jobs/7"})
    client = api(declaring(route="POST /items"), tools=NO_POLLING)
    client.call("op", idempotencyKey="k")
    meta = client.call("op", idempotencyKey="k").meta
    assert (meta["idempotentReplay"], meta["headers"]) == (True, {"operation-location": "/jobs/7"})


@pytest.mark.parametrize(
    ("media_type", "text", "encoding"),
    [
        ("text/xml", "<?xml version='1.0' encoding='Shift_JIS'?><a>日本</a>", "shift_jis"),
        ("application/rss+xml", '<?xml version="1.0" encoding="ISO-8859-2"?><a>Łódź', "iso-8859-2"),
        ("application/xml; charset=utf-8", '<?xml version="1.0" encoding="koi8-r"?><a>Я', "utf-8"),
        ("application/xml", '<?xml version="1.0" encoding="utf-16"?><a>é</a>', "utf-8"),
        ("application/xml", '<?xml version="1.0" encoding="no-such"?><a>é</a>', "utf-8"),
        ("text/html", '<html><meta charset="windows-1251"><p>Курс', "windows-1251"),
        ("text/html", "<![x é", "utf-8"),
    ],
)
def test_markup_is_read_in_the_encoding_that_it_declares(api, upstream, media_type, text, encoding):
    upstream.reply = Reply(text.encode(encoding), headers={"content-type": media_type})
    assert api().call("op").data == text


@pytest.mark.parametrize("media_type", ["application/.json", "text/x-json", "json"])
def test_json_under_an_odd_label_is_json(api, upstream, media_type):
    upstream.reply = Reply(b'{"id": 1, "name": "a"}', headers={"content-type": media_type})
    assert api().call("op", selectFields=["id"]).data == {"id": 1}


def test_selecting_from_text_says_that_nothing_was_selected(api, upstream):
    upstream.reply = Reply(b'{"id": 1}', headers={"content-type": "text/plain"})
    answer = api().call("op", selectFields=["id"])
    assert (answer.data, answer.meta["fieldsNotFound"]) == ('{"id": 1}', ["id"])


def test_a_file_that_is_left_out_says_why_and_what_to_do(api, upstream):
    upstream.reply = Reply(b"%PDF" + bytes(2 << 20), headers={"content-type": "application/pdf"})
    answer = api().call("op")
    assert answer.data == {"mediaType": "application/pdf", "bytes": 4 + (2 << 20)}
    assert "left out" in answer.meta["note"]
    assert "binary_bytes" in answer.meta["note"]


def test_a_write_whose_answer_is_too_large_says_so(api, upstream):
    upstream.reply = Reply(["x" * 5000])
    answer = api(document("POST /items"), limits={"upstream_bytes": 1000}).call("op")
    assert answer.data is None
    assert "succeeded" in answer.meta["note"]


@pytest.mark.parametrize(
    ("status", "headers", "message", "wait"),
    [
        (403, {}, "You have exceeded a secondary rate limit.", 60),
        (403, {"X-RateLimit-Remaining": "40"}, "User Rate Limit Exceeded", 60),
        (403, {"X-RateLimit-Reset": "900"}, "Too many requests", 900),
        (403, {"X-RateLimit-Reset": "900"}, "Only admins may change the rate limit.", None),
        (429, {"X-RateLimit-Reset": "900"}, "", 900),
        (429, {"retry-after-ms": "2500"}, "", 3),
    ],
)
def test_a_refusal_to_slow_a_caller_down_says_how_long(
    api, upstream, status, headers, message, wait
):
    upstream.reply = Reply({"message": message}, status, headers)
    problem = problem_of(api())
    assert problem.extra.get("retryAfter") == wait
    assert ("fail again" in problem.detail) == (wait is None)
