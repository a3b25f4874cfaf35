"""Repeats that HTTP allows, and that would do work twice."""

import pytest

from support.documents import body, document, taking
from support.operations import problem_of
from support.recorder import DROP, Reply

ORDERS = {"orders": [{"sku": "a"}, {"sku": "b", "status": "created"}]}
ERRORS = {"errors": [{"index": 1, "message": "no such sku"}]}


def with_operation(route, has_read=False):
    method, path = route.split()
    item = {method.lower(): {"operationId": "op", "requestBody": body({"type": "array"})}}
    return document({path: item | ({"get": {}} if has_read else {})})


@pytest.mark.parametrize(
    ("route", "has_read", "is_harmless"),
    [
        ("DELETE /jobs", True, False),
        ("PUT /send", False, False),
        ("PUT /invoices/{id}/send", False, False),
        ("PUT /labels", True, True),
        ("PUT /jobs/{id}", False, True),
        ("DELETE /jobs/{id}.json", False, True),
    ],
)
def test_after_a_lost_answer_only_a_write_of_one_record_is_sent_again(
    api, upstream, route, has_read, is_harmless
):
    client = api(with_operation(route, has_read))
    arguments = {"body": [1]} | ({"id": "7"} if "{id}" in route else {})
    upstream.reply = DROP
    assert [problem_of(client, **arguments).code for _ in range(2)] == ["outcome_unknown"] * 2
    assert len(upstream.requests) == 1 + is_harmless
    assert client.tools()["op"]["annotations"]["idempotentHint"] is is_harmless
    upstream.reply = Reply()
    assert client.call("op", **arguments, idempotencyKey="new").data == {}


def test_with_no_answer_lost_such_a_write_may_be_repeated(api, upstream):
    client = api(with_operation("PUT /pause"))
    for _ in range(2):
        client.call("op", body=[1])
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    ("status", "answer"),
    [
        (400, {"results": [{"id": 1, "status": "created"}]} | ERRORS),
        (400, [{"success": True, "id": 1}, {"success": False}]),
        (409, {"items": [{"index": {"status": 201}}, {"index": {"status": 409}}]}),
        (422, {"created": [{"id": 1}]} | ERRORS),
        (422, {"data": {"successCount": 1, "failureCount": 1}}),
    ],
)
def test_a_refusal_that_shows_work_done_keeps_its_key(api, upstream, status, answer):
    client = api(taking({}))
    upstream.reply = Reply(answer, status)
    first, again = (problem_of(client, "add", body=ORDERS, idempotencyKey="k") for _ in range(2))
    assert (first.code, again.code, first.extra["upstream"]) == ("partial_failure",) * 2 + (answer,)
    assert problem_of(client, "add", body=ORDERS).code == "possible_duplicate"
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    "answer",
    [
        {"results": [], "created": 0} | ERRORS,
        {"results": [{"id": 1, "status": "failed"}, {"success": False, "status": 200}]},
        {"success": False, "data": {}} | ERRORS,
        ORDERS | ERRORS,
        {"created": ["This field is required."]},
        {"message": "It exists.", "created": 1_790_000_000},
        {"message": "It exists.", "data": {"id": 1, "status": "created", "sent": 3}},
        {"conflicts": [{"id": 1, "status": "created"}]},
    ],
)
def test_any_other_refusal_frees_its_key(api, upstream, answer):
    client = api(taking({}))
    upstream.reply = Reply(answer, 409)
    for _ in range(2):
        assert problem_of(client, "add", body=ORDERS, idempotencyKey="k").code == "conflict"
    assert len(upstream.requests) == 2


def test_error_when_false_takes_every_refusal_at_its_word(api, upstream):
    client = api(taking({}), tools={"override": {"add": {"error_when": False}}})
    upstream.reply = Reply({"created": 1} | ERRORS, 400)
    assert problem_of(client, "add", body=ORDERS).code == "upstream_error"
