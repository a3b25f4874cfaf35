"""Resources, templates, prompts and completion."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Literal

import pytest

from transom import Caller, Context, Image, Message, Problem, SetupError
from transom.testing import RpcError

READER = Caller("bob", scopes=frozenset({"read"}))


def error_of(client, method, **params):
    with pytest.raises(RpcError) as raised:
        client.request(method, **params)
    return raised.value


def text_at(client, uri):
    return client.request("resources/read", uri=uri)["contents"][0]["text"]


def with_context(context: Context): ...
def with_choices(tone: Literal["kind", "firm"]): ...


@pytest.mark.parametrize(
    ("define", "announced"),
    [
        (lambda server: server.tool(name="a")(lambda: 1), {"tools"}),
        (lambda server: server.tool(with_context), {"tools", "logging"}),
        (lambda server: server.resource("acme://a")(lambda: "a"), {"resources"}),
        (lambda server: server.prompt(name="a")(lambda: "a"), {"prompts"}),
        (lambda server: server.prompt(with_choices), {"prompts", "completions"}),
    ],
)
def test_a_server_announces_only_what_it_has(server, start, define, announced):
    define(server)
    client = start()

    assert set(client.request("server/discover")["capabilities"]) == announced
    for lacking in {"tools", "resources", "prompts"} - announced:
        assert error_of(client, f"{lacking}/list").code == -32601


@pytest.mark.parametrize(
    ("value", "contents"),
    [
        ("Net 30.", {"mimeType": "text/plain", "text": "Net 30."}),
        ("", {"mimeType": "text/plain", "text": ""}),
        (b"hi", {"mimeType": "application/octet-stream", "blob": "aGk="}),
        ({"days": 30}, {"mimeType": "application/json", "text": '{"days":30}'}),
    ],
)
def test_a_resource_is_text_bytes_or_json(server, start, value, contents):
    server.resource("acme://terms", name="terms")(lambda: value)
    client = start()

    assert client.request("resources/list")["resources"] == [
        {"uri": "acme://terms", "name": "terms"}
    ]
    read = client.request("resources/read", uri="acme://terms")
    assert read["contents"] == [{"uri": "acme://terms"} | contents]


def test_the_most_literal_template_answers(server, start):
    server.resource("acme://invoices/{id}")(lambda id: f"invoice {id}")
    server.resource("acme://invoices/{id}/pdf")(lambda id: f"pdf {id}")
    server.resource("acme://invoices/latest")(lambda: "the latest")
    server.resource("acme://files/{+path}")(lambda path: path)
    client = start()

    assert text_at(client, "acme://invoices/a%20b") == "invoice a b"
    assert text_at(client, "acme://invoices/7/pdf") == "pdf 7"
    assert text_at(client, "acme://invoices/latest") == "the latest"
    assert text_at(client, "acme://files/2026/a..b.txt") == "2026/a..b.txt"


@pytest.mark.parametrize("path", ["../a", "a/../../b", "%2e%2e%2fa", "/a", "a%5C..%5Cb", "a%00"])
def test_a_value_that_would_lead_out_of_a_folder_is_no_resource(server, start, path):
    server.resource("acme://files/{path}")(lambda path: "read")

    assert error_of(start(), "resources/read", uri=f"acme://files/{path}").code == -32602


@pytest.mark.parametrize("uri", ["acme://n/0", "acme://n/1", "acme://n/one", "acme://other"])
def test_a_missing_resource_is_the_error_of_its_revision(server, start, connect, uri):
    @server.resource("acme://n/{number}")
    def numbered(number: int) -> None:
        if number:
            raise Problem("not_found", "It is gone.")

    modern = error_of(start(), "resources/read", uri=uri)
    legacy = connect(server).post("resources/read", {"uri": uri}).json()["error"]

    assert (modern.code, modern.data) == (-32602, {"uri": uri})
    assert (legacy["code"], legacy["data"]) == (-32002, {"uri": uri})


def test_resources_and_prompts_keep_to_their_scope(server, start):
    server.resource("acme://pay/{name}", scope="admin")(lambda name: "secret")
    server.prompt(with_choices, scope="admin")
    reader = start().signed_in(READER)
    ref = {"type": "ref/prompt", "name": "with_choices"}

    assert reader.request("resources/templates/list")["resourceTemplates"] == []
    assert reader.request("prompts/list")["prompts"] == []
    for error in (
        error_of(reader, "resources/read", uri="acme://pay/ada"),
        error_of(reader, "prompts/get", name="with_choices"),
        error_of(reader, "completion/complete", ref=ref, argument={"name": "tone", "value": ""}),
    ):
        assert error.data["code"] == "insufficient_scope"


def test_resources_and_prompts_share_the_slots_of_calls(server, connect):
    reading, may_end = Event(), Event()

    @server.resource("acme://slow")
    async def slow() -> str:
        reading.set()
        return str(await asyncio.to_thread(may_end.wait, 30))

    server.prompt(with_choices)
    client = connect(server.with_settings({"limits": {"in_flight": 1}}))
    read = partial(client.request, "resources/read", {"uri": "acme://slow"})
    with ThreadPoolExecutor() as pool:
        first = pool.submit(read)
        assert reading.wait(30)
        refused = client.post("prompts/get", {"name": "with_choices"}).json()["error"]
        may_end.set()

    assert refused["data"]["code"] == "overloaded"
    assert first.result() == read()


def test_a_fault_in_a_resource_shows_its_traceback_in_the_log_only(server, start, caplog):
    server.resource("acme://broken")(lambda: {}["hunter2"])

    error = error_of(start(), "resources/read", uri="acme://broken")

    assert error.code == -32603
    assert "hunter2" not in f"{error} {error.data}"
    assert "KeyError: 'hunter2'" in caplog.text


def test_a_prompt_gets_its_text_as_the_hinted_types(server, start):
    @server.prompt
    def chase(ids: list[int], firm: bool, days: int = 30):
        """Chase invoices.

        Args:
            ids: Which ones.
        """
        return [repr((ids, firm, days)), Message(Image(b"PNG", "image/png"), "assistant")]

    client = start()
    given = {"ids": "[1, 2]", "firm": "false", "days": ""}

    listed = client.request("prompts/list")["prompts"][0]
    assert listed["arguments"][0] == {"name": "ids", "description": "Which ones.", "required": True}
    assert client.request("prompts/get", name="chase", arguments=given)["messages"] == [
        {"role": "user", "content": {"type": "text", "text": "([1, 2], False, 30)"}},
        {
            "role": "assistant",
            "content": {"type": "image", "data": "UE5H", "mimeType": "image/png"},
        },
    ]
    for wrong in ({"ids": "[1]"}, given | {"days": "soon"}, given | {"days": 3}):
        assert error_of(client, "prompts/get", name="chase", arguments=wrong).code == -32602
    assert "Did you mean chase?" in str(error_of(client, "prompts/get", name="chace"))


def test_completion_follows_what_is_typed_and_already_chosen(server, start):
    server.prompt(with_choices)
    server.resource("acme://{year}/{number}")(lambda year, number: "")

    @server.completion("acme://{year}/{number}", "number")
    def numbers(typed: str, year: int) -> list[str]:
        return [f"{typed}{year + n}" for n in range(150)]

    client = start()

    def complete(ref, name, value, **chosen):
        argument, context = {"name": name, "value": value}, {"arguments": chosen}
        result = client.request("completion/complete", ref=ref, argument=argument, context=context)
        return result["completion"]

    template = {"type": "ref/resource", "uri": "acme://{year}/{number}"}
    many = complete(template, "number", "n", year="2000")
    assert (many["values"][1], len(many["values"])) == ("n2001", 100)
    assert (many["total"], many["hasMore"]) == (150, True)
    assert complete(template, "number", "n")["values"] == []
    prompt = {"type": "ref/prompt", "name": "with_choices"}
    assert complete(prompt, "tone", "F")["values"] == ["firm"]


@pytest.mark.parametrize(
    ("decorator", "words"),
    [
        (lambda server: server.resource("terms"), "is not a URI"),
        (lambda server: server.resource("acme://{other}"), "Add that parameter"),
        (lambda server: server.resource("acme://all"), "nothing fills tone"),
        (lambda server: server.resource, "give a URI"),
        (lambda server: server.completion("missing", "tone"), "no prompt or resource template"),
    ],
)
def test_a_mistake_fails_at_definition_with_the_name(server, decorator, words):
    with pytest.raises(SetupError, match=f"with_choices: .*{words}"):
        decorator(server)(with_choices)
