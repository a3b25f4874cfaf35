"""What a signature and a docstring become, and the mistakes that fail at definition."""

import enum
import functools
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict
from uuid import UUID

import msgspec
import pydantic
import pytest
from typing_extensions import TypeAliasType

from support.operations import problem_of
from support.running import run_transom
from transom import Caller, Context, Header, SetupError


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


@dataclass
class Line:
    """One line of an invoice.

    Attributes:
        cents: The price of one.
    """

    cents: int
    due: datetime | None = None
    colour: Colour = Colour.RED
    parts: list["Line"] = field(default_factory=list)


class Filter(TypedDict):
    text: str
    limit: NotRequired[Annotated[int, "How many."]]


class Refund(msgspec.Struct, rename="camel"):
    paid_at: datetime


class Customer(pydantic.BaseModel):
    name: str = pydantic.Field(min_length=2)

    @pydantic.field_validator("name")
    @classmethod
    def is_not_taken(cls, name):
        if name == "root":
            raise ValueError("that name is taken")
        return name


NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)
ID = "12345678-1234-5678-1234-567812345678"


def taking(hint, received):
    def take(value):
        received.append(value)

    take.__annotations__ = {"value": hint}
    return take


@pytest.mark.parametrize(
    ("hint", "sent", "expected", "refused"),
    [
        (int, 7.0, 7, "seven"),
        (float, 7, 7.0, "x"),
        (bool, False, False, "perhaps"),
        (str | None, None, None, []),
        (bytes, "aGk=", b"hi", "a"),
        (Literal["a", "b"], "b", "b", "c"),
        (Colour, "green", Colour.GREEN, "blue"),
        (date, "2026-01-02", date(2026, 1, 2), "2026-13-02"),
        (datetime, "2026-01-02T12:00:00Z", NOON, "noon"),
        (Decimal, "1.10", Decimal("1.10"), "much"),
        (UUID, ID, UUID(ID), "12"),
        (Path, "a/b", Path("a/b"), {}),
        (set[int], [1, 2], {1, 2}, [1, "x"]),
        (tuple[int, str], [1, "a"], (1, "a"), [1]),
        (dict[int, str], {"1": "a"}, {1: "a"}, {"one": "a"}),
        (Annotated[int, msgspec.Meta(ge=1)], 1, 1, 0),
        (Annotated[int, pydantic.Field(ge=1)], 1, 1, 0),
        (Line, {"cents": 1, "parts": [{"cents": 2}]}, Line(1, parts=[Line(2)]), {"cent": 1}),
        (Filter, {"text": "a"}, {"text": "a"}, {"text": "a", "limt": 1}),
        (Refund, {"paidAt": "2026-01-02T12:00:00Z"}, Refund(NOON), {"paid_at": "x"}),
        (Customer, {"name": "Ada"}, Customer(name="Ada"), {"name": "root"}),
        (TypeAliasType("Buyer", Customer), {"name": "Ada"}, Customer(name="Ada"), {}),
        (Filter | Line, {"cents": 1}, Line(1), {"text": "a", "cents": 1}),
    ],
)
def test_an_argument_arrives_as_its_hint_says(server, start, hint, sent, expected, refused):
    received = []
    server.tool(taking(hint, received), effect="read")
    client = start()

    client.call("take", value=sent)
    problem = problem_of(client, "take", value=refused)

    assert received == [expected]
    assert type(received[0]) is type(expected)
    assert problem.code == "invalid_arguments"
    assert problem.extra["errors"][0]["pointer"].startswith("/value")


def test_the_schema_tells_what_hints_and_docstrings_say(server, start):
    @server.tool(effect="read")
    def find(
        line: Line,
        where: Filter,
        refund: Refund,
        since: datetime,
        caller: Caller,
        context: Context,
        size: Annotated[int, "Items on a page."] = 20,
        note: str | None = None,
    ):
        """Find lines."""

    schema = start().tools()["find"]["inputSchema"]
    fields = schema["properties"]

    assert schema["required"] == ["line", "where", "refund", "since"]
    assert fields.keys().isdisjoint({"caller", "context"})
    assert fields["size"] == {"type": "integer", "default": 20, "description": "Items on a page."}
    assert fields["note"] == {"type": "string"}
    assert fields["since"] == {"type": "string", "format": "date-time"}
    assert fields["refund"]["properties"]["paidAt"]["format"] == "date-time"
    assert fields["where"]["properties"]["limit"]["description"] == "How many."
    assert "The price of one." in str(schema)


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    number (int): The invoice's\n        number.",
        "Parameters\n----------\nnumber : int\n    The invoice's number.",
        ":param number: The invoice's number.\n:type number: int",
    ],
    ids=["google", "numpy", "sphinx"],
)
def test_each_docstring_style_describes_the_arguments(server, start, section):
    def send(number: int): ...

    send.__doc__ = f"Send an invoice.\n\nBy email.\n\n{section}\n"
    server.tool(send)

    tool = start().tools()["send"]
    assert tool["description"].startswith("Send an invoice.\n\nBy email.")
    assert "number" not in tool["description"]
    assert tool["inputSchema"]["properties"]["number"]["description"] == "The invoice's number."


@pytest.mark.parametrize(
    ("section", "kept"),
    [
        ("Keyword Args:\n    number: Its id.\n\nIt cannot be undone.", "It cannot be undone."),
        ("Args:\n    number: Its id.\nReturns:\n    A receipt.", "Returns:\n    A receipt."),
        (
            "Parameters\n---\nother, number : int\n    Its id.\n\nNotes\n---\nSlow.",
            "Notes\n---\nSlow.",
        ),
        ("Args:\n    number (:class:`int`): Its id.\n    also see number: no", ""),
        (":param dict[str, int] number: Its id.", ""),
        (":param int number: Its id.\n:rtype: str\n\nIt cannot be undone.", "It cannot be undone."),
        (":param number: Its id.\n\nArgs:\n    None at all", "Args:\n    None at all"),
    ],
)
def test_the_rest_of_a_docstring_stays_in_the_description(server, start, section, kept):
    def send(number: int): ...

    send.__doc__ = f"Send it.\n\n{section}"
    server.tool(send, effect="read")

    tool = start().tools()["send"]
    assert tool["description"].split() == ["Send", "it.", *kept.split()]
    assert tool["inputSchema"]["properties"]["number"]["description"] == "Its id."


def test_a_tool_with_no_effect_is_a_write_and_a_delete_is_confirmed(server, start):
    server.tool(lambda: 1, name="plain")
    server.tool(lambda: 1, name="remove", effect="delete")

    tools = start().tools()

    assert tools["plain"]["annotations"]["readOnlyHint"] is False
    assert "idempotencyKey" in tools["plain"]["inputSchema"]["properties"]
    assert tools["remove"]["annotations"]["destructiveHint"] is True
    assert tools["remove"]["_meta"] == {"anthropic/requiresUserInteraction": True}


def test_methods_partials_and_wrapped_functions_are_tools(server, start):
    class Books:
        def total(self, year: int) -> int:
            return year + 1

        async def __call__(self, year: int) -> int:
            return year + 2

    def logged(function):
        return functools.wraps(function)(lambda **arguments: function(**arguments))

    async def shifted(year: int, by: int = 3, context: Context | None = None) -> int:
        return year + by

    server.tool(Books().total)
    server.tool(Books(), name="object")
    server.tool(logged(shifted))
    server.tool(functools.partial(shifted, by=4), name="fixed")
    client = start()

    names = ("total", "object", "shifted", "fixed")
    assert [client.call(name, year=0).data for name in names] == [1, 2, 3, 4]
    assert "by" not in client.tools()["fixed"]["inputSchema"]["properties"]


def takes_a_socket(value: socket.socket): ...
def takes_a_callback(value: list[Callable[[], int]]): ...
def returns_a_socket() -> socket.socket: ...
def names_no_type(value: "Missing"): ...  # noqa: F821
def takes_positions(*values: int): ...
def takes_any_name(**values: int): ...
def forgets_a_hint(caller): ...
def takes_our_name(pageCursor: str): ...
def mirrors_a_list(value: Annotated[list[str], Header("Region")]): ...
def mirrors_twice(a: Annotated[str, Header("Region")], b: Annotated[str, Header("region")]): ...
def is_fine(value: int): ...
def yields():
    yield 1


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (takes_a_socket, {}, "the hint of value cannot become a schema"),
        (takes_a_callback, {}, "the hint of value cannot become a schema"),
        (returns_a_socket, {}, "the return hint cannot become a schema"),
        (names_no_type, {}, "'Missing' is not defined"),
        (takes_positions, {}, "values cannot be passed by name"),
        (takes_any_name, {}, "give input_schema"),
        (forgets_a_hint, {}, "Hint it as Caller"),
        (takes_our_name, {}, "pageCursor is one of transom's own"),
        (mirrors_a_list, {}, "must be on a string"),
        (mirrors_twice, {}, "on two arguments"),
        (yields, {}, "generator"),
        (is_fine, {"efect": "read"}, "Did you mean effect?"),
        (is_fine, {"effect": "reed"}, "effect"),
        (is_fine, {"rate": "often"}, "600/minute"),
        (is_fine, {"name": "has space"}, "letters, digits"),
        (is_fine, {"tags": "billing"}, 'tags=["billing"]'),
        (is_fine, {"input_schema": {"type": "array"}}, '"type": "object"'),
        (is_fine, {"input_schema": {"type": "object", "$ref": "other.json"}}, "self-contained"),
        (is_fine, {"input_schema": {"type": "object"}}, "does not require value"),
    ],
)
def test_a_mistake_fails_at_definition_with_the_name(server, function, options, words):
    with pytest.raises(SetupError) as raised:
        server.tool(function, **options)

    assert str(raised.value).startswith(f"tool {function.__name__}: ")
    assert words in str(raised.value)


def test_a_repeated_name_fails_with_the_name_of_the_second_function(server):
    server.tool(is_fine)
    server.prompt(is_fine)
    server.resource("acme://{value}")(is_fine)

    def second(value: int): ...

    for define in (
        server.tool(name="is_fine"),
        server.prompt(name="is_fine"),
        server.resource("acme://{value}"),
    ):
        with pytest.raises(SetupError, match="second: there is already"):
            define(second)


def test_a_name_that_an_operation_has_fails_with_the_name_of_the_function(server, start):
    operation = {"operationId": "is_fine", "responses": {"200": {"description": "Fine."}}}
    document = {"openapi": "3.1.0", "info": {"title": "A", "version": "1"}}
    server.add_openapi(
        document | {"paths": {"/a": {"get": operation}}}, upstream="http://localhost"
    )
    server.tool(is_fine)

    with pytest.raises(SetupError, match="is_fine"):
        start()


def test_a_module_with_a_mistake_is_one_message_on_the_command_line(tmp_path):
    (tmp_path / "app.py").write_text(
        "import socket, transom\n"
        "server = transom.Server()\n"
        "@server.tool\n"
        "def listen(on: socket.socket): ...\n"
    )

    done = run_transom("serve", "app:server", cwd=tmp_path)

    assert done.returncode == 2
    assert "tool listen: the hint of on" in done.stderr
    assert "Traceback" not in done.stderr
