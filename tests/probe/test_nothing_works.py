"""The probe fails, with a cause and a fix, when the set-up lets no read work."""

import pytest

from support.operations import document, parameter
from support.probed import reads
from support.recorder import Reply

PATHS = ("/cats", "/dogs", "/owls", "/bees", "/ants")
PAGE = b"<!DOCTYPE html>\n<html><body>Please sign in</body></html>"
HTML = {"Content-Type": "text/html"}
BROKEN = {
    "404": (Reply(status=404), "base path"),
    "404 as a page": (Reply(PAGE, 404, HTML), "base path"),
    "405": (Reply(status=405), "base path"),
    "500": (Reply(status=500), "log"),
    "502 from a gateway": (Reply(PAGE, 502, HTML), "gateway"),
    "400": (Reply(status=400), "header"),
    "a page": (Reply(PAGE, 200, HTML), "HTML pages"),
    "a page labelled as JSON": (Reply(PAGE, 200, {"Content-Type": "application/json"}), "HTML"),
    "a redirect": (Reply(b"", 302, {"Location": "/login"}), "redirects"),
    "429": (Reply(status=429), "rate limit"),
}


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize(("reply", "words"), BROKEN.values(), ids=BROKEN)
def test_it_fails_and_names_the_cause_when_no_read_works(probe, upstream, reply, words, count):
    upstream.reply = reply
    status, found, err = probe(reads(*PATHS[:count], "/cats/{id}"), "--json")
    assert (status, {one["verdict"] for one in found}) == (2, {"unproven"})
    assert words in err


@pytest.mark.parametrize("body", [{"message": "Welcome"}, b"OK", b""])
def test_one_answer_at_every_path_is_no_api(probe, upstream, body):
    upstream.reply = Reply(body)
    status, _, err = probe(reads(*PATHS))
    assert (status, "same answer" in err) == (2, True)


def test_a_page_where_the_document_declares_json_is_named_too(probe, upstream):
    upstream.reply = Reply(PAGE, 200, HTML)
    answer = {"description": "Cats.", "content": {"application/json": {}}}
    status, _, err = probe(document(responses={"200": answer}))
    assert (status, "HTML pages" in err) == (2, True)


def test_a_failure_inside_every_200_is_a_failure(probe, upstream):
    upstream.reply = Reply({"ok": False, "error": "invalid_auth"})
    status, _, err = probe(reads(*PATHS))
    assert (status, "No read works" in err) == (2, True)


def test_a_health_check_does_not_hide_a_wrong_base_path(probe, upstream):
    upstream.reply = lambda request: Reply(status=200 if request.path == "/health" else 404)
    status, _, err = probe(reads("/health", *PATHS))
    assert (status, "Only 1 of 6 reads worked" in err) == (2, True)
    assert f"GET /cats at {upstream.url}" in err


def test_reaching_the_limit_does_not_hide_that_nothing_works(probe, upstream):
    upstream.reply = Reply(status=404)
    status, _, err = probe(reads(*PATHS), "--calls", "2")
    assert (status, "base path" in err) == (2, True)


def test_failing_examples_are_named_as_a_possible_cause(probe, upstream):
    upstream.reply = Reply(status=404)
    name = parameter("name", required=True, example="Tom")
    status, _, err = probe(reads("/cats", read0=[name]))
    assert (status, "--arguments" in err) == (2, True)


def test_an_empty_account_and_missing_arguments_are_no_failure(probe, upstream):
    upstream.reply = Reply([])
    status, _, err = probe(reads(*PATHS, *(f"{path}/{{id}}" for path in PATHS)))
    assert (status, err) == (0, "")
    status, _, err = probe(reads("/cats/{id}"))
    assert (status, err) == (0, "")


def test_reads_that_are_refused_for_lack_of_an_argument_are_no_failure(probe, upstream):
    upstream.reply = lambda request: Reply([], 200 if request.path == "/shelters" else 400)
    status, _, err = probe(reads("/shelters", *PATHS))
    assert (status, err) == (0, "")


@pytest.mark.parametrize("refusal", [403, 404])
def test_ids_that_the_probe_guessed_wrong_are_no_failure(probe, upstream, refusal):
    upstream.reply = lambda request: (
        Reply([{"id": "c1"}]) if request.path == "/cats" else Reply(status=refusal)
    )
    status, _, err = probe(reads("/cats", *(f"/cats/{{id}}{path}" for path in PATHS)))
    assert (status, err) == (0, "")
