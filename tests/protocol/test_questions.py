"""Questions to the client: a function's own, and the server's before a `confirm` tool."""

import asyncio
import enum
import time
from dataclasses import dataclass

import mcp
import pytest
from mcp import types

from support.client import CallResult
from support.library import MODERN, modern
from support.operations import problem_of
from support.sdks import official_client
from transom import Caller, Context, Form, Problem, Roots, Sample
from transom.testing import RpcError

FORMS = {"elicitation": {}}
YES = {"action": "accept", "content": {"ok": True}}


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


@dataclass
class Delivery:
    speed: Speed
    parcels: int = 1
    note: str | None = None


@pytest.fixture
def asking(server, upstream):
    """A server with `ask` on, in front of an API that has a delete."""
    number = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
    delete = {"operationId": "remove", "parameters": [number], "responses": {"200": {}}}
    document = {"openapi": "3.1.0", "info": {"title": "Acme", "version": "1"}}
    server.add_openapi(
        document | {"paths": {"/invoices/{id}": {"delete": delete}}}, upstream=upstream.url
    )
    return server.with_settings({"tools": {"ask": True}})


def through_python_sdk(url, answer, mode="auto"):
    """Calls `remove`, and returns the outcome and the questions that the person saw."""
    seen = []

    async def person(context, params):
        seen.append(params.message)
        return types.ElicitResult(**answer)

    async def call():
        async with mcp.Client(url, mode=mode, elicitation_callback=person) as client:
            return await client.call_tool("remove", {"id": 12})

    return CallResult(asyncio.run(call()).model_dump(mode="json", by_alias=True)), seen


def test_accepting_runs_the_tool_once(asking, connect, upstream):
    outcome, seen = through_python_sdk(connect(asking).url, YES)

    assert outcome.data == {}
    assert [(sent.method, sent.path) for sent in upstream.requests] == [("DELETE", "/invoices/12")]
    assert len(seen) == 1
    assert "remove" in seen[0] and "id: 12" in seen[0]


@pytest.mark.parametrize(
    "answer",
    [{"action": "decline"}, {"action": "cancel"}, {"action": "accept", "content": {"ok": False}}],
)
def test_declining_sends_nothing(asking, connect, upstream, answer):
    outcome, _ = through_python_sdk(connect(asking).url, answer)

    assert (outcome.problem["code"], upstream.requests) == ("declined", [])


def test_a_client_that_cannot_be_asked_gets_a_page(asking, connect, upstream):
    url = connect(asking).url

    older, seen = through_python_sdk(url, YES, "legacy")
    with official_client("typescript-2.3.1", url, mode=MODERN) as with_no_forms:
        outcomes = [older, with_no_forms.call("remove", id=12)]

    assert [outcome.problem["code"] for outcome in outcomes] == ["approval_required"] * 2
    assert (seen, upstream.requests) == ([], [])


def send(client, arguments, **more):
    params = {"name": "remove", "arguments": arguments, **more}
    return client.http.post(client.url, **modern("tools/call", params, capabilities=FORMS)).json()


def agreeing(asked):
    result = asked["result"]
    responses = dict.fromkeys(result["inputRequests"], YES)
    return {"requestState": result["requestState"], "inputResponses": responses}


def test_a_yes_counts_only_for_the_call_that_was_asked_about(
    asking, connect, upstream, monkeypatch
):
    @asking.authenticator
    async def by_name(headers):
        return Caller(headers["x-name"])

    ada, eve = (connect(asking.with_settings({}), {"X-Name": name}) for name in ("ada", "eve"))
    yes = agreeing(send(ada, {"id": 1}))

    unasked = send(ada, {"id": 1}, inputResponses=yes["inputResponses"])
    refused = [
        send(ada, {"id": 2}, **yes),
        send(eve, {"id": 1}, **yes),
        send(ada, {"id": 1}, **yes | {"requestState": yes["requestState"][:-8]}),
        send(ada, {"id": 1}, **yes | {"requestState": 7}),
        send(ada, {"id": 1}, **yes | {"inputResponses": ["yes"]}),
    ]
    with monkeypatch.context() as patch:
        patch.setattr("transom.protocol.questions.time", lambda: time.time() + 601)
        refused.append(send(ada, {"id": 1}, **yes))

    assert unasked["result"]["resultType"] == "input_required"
    assert [reply["error"]["code"] for reply in refused] == [-32602] * 6
    assert upstream.requests == []


def test_another_copy_of_the_server_takes_the_answer(asking, connect, upstream):
    one, other = (connect(asking.with_settings({})) for _ in range(2))

    done = send(other, {"id": 1}, **agreeing(send(one, {"id": 1})))

    assert CallResult(done["result"]).data == {}
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(("confirm", "sent"), [(False, 0), (True, 1)])
def test_only_a_confirmed_tool_may_call_one_that_needs_confirming(
    asking, server, start, upstream, confirm, sent
):
    @server.tool(confirm=confirm)
    async def tidy(context: Context):
        try:
            await context.call("remove", {"id": 1})
        except Problem as problem:
            return problem.code

    answer = start({"tools": {"ask": True}}, person=lambda question: True).call("tidy")

    assert answer.data == (None if confirm else "confirmation_required")
    assert len(upstream.requests) == sent


def test_a_question_after_a_write_fails_and_does_not_repeat_the_write(
    asking, server, start, upstream, caplog
):
    @server.tool
    async def tidy(context: Context) -> bool:
        await context.call("remove", {"id": 1})
        return context.ask(Form("More?", bool))

    assert problem_of(start(person=lambda question: True), "tidy").code == "internal"
    assert len(upstream.requests) == 1
    assert "Ask first." in caplog.text


def test_a_delete_is_asked_about_in_search_mode_too(asking, server, start, upstream):
    settings = {"tools": {"ask": True, "mode": "search"}}
    delete = {"operation": "remove", "arguments": {"id": 1}}

    refusing, agreeing = start(settings, person=lambda _: None), start(settings, person=bool)

    assert problem_of(refusing, "call_destructive", **delete).code == "declined"
    assert agreeing.call("call_destructive", **delete).data == {}
    assert len(upstream.requests) == 1


def test_a_function_gets_typed_answers_over_several_rounds(server, start):
    written = []

    @server.tool
    def ship(context: Context) -> str:
        delivery = context.ask(Form("How?", Delivery))
        label, folders = context.ask_together(Sample("Write a label."), Roots())
        written.append((delivery, label, folders))
        return "shipped"

    answers = {"How?": Delivery(Speed.FAST), "Write a label.": "Fragile", "roots": ["file:///a"]}
    client = start(person=answers.get)

    assert [client.call("ship", idempotencyKey="k").data for _ in range(2)] == ["shipped"] * 2
    assert written == [(Delivery(Speed.FAST), "Fragile", ["file:///a"])]


def test_a_form_has_flat_fields():
    assert Form("How?", Delivery).request["params"]["requestedSchema"] == {
        "type": "object",
        "properties": {
            "speed": {"type": "string", "enum": ["fast", "slow"]},
            "parcels": {"type": "integer", "default": 1},
            "note": {"type": "string"},
        },
        "required": ["speed"],
    }
    with pytest.raises(TypeError, match="a form cannot hold"):
        Form("Which?", list[Delivery])


@pytest.mark.parametrize(("answer", "code"), [(None, "declined"), ("many", "invalid_request")])
def test_a_refusal_or_a_misfit_answer_is_a_problem(server, start, answer, code):
    @server.tool
    async def count(context: Context) -> int:
        return context.ask(Form("How many?", int))

    assert problem_of(start(person=lambda question: answer), "count").code == code


def test_an_answer_to_one_wording_is_no_answer_to_another(server, start):
    counts, seen = iter([3, 40, 40]), []

    @server.tool
    def clean(context: Context) -> bool:
        return context.ask(Form(f"Delete {next(counts)} files?", bool))

    start(person=lambda question: seen.append(question) or True).call("clean")

    assert seen == ["Delete 3 files?", "Delete 40 files?"]


def test_a_client_that_cannot_answer_is_told_what_it_lacks(server, start, connect):
    @server.tool
    def count(context: Context) -> int:
        return context.ask(Form("How many?", int))

    with pytest.raises(RpcError) as raised:
        start().call("count")

    assert raised.value.code == -32021
    assert raised.value.data == {"requiredCapabilities": {"elicitation": {}}}
    assert connect(server).call("count").problem["code"] == "confirmation_required"
