"""The server that the official conformance suite expects, from the public library alone."""

import asyncio
import io
import wave
from base64 import b64decode
from dataclasses import dataclass
from typing import Annotated, Any

from transom import (
    Audio,
    Contents,
    Context,
    Embedded,
    Form,
    Header,
    Image,
    Problem,
    Roots,
    Sample,
    Server,
    Text,
)

server = Server("conformance")

PIXEL = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PICTURE = Image(PIXEL, "image/png")
NOTE = Embedded(Contents("test://embedded-resource", "text/plain", text="A note."))
ADDRESS_BOOK = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {
        "address": {
            "$anchor": "addressDef",
            "type": "object",
            "properties": {"street": {"type": "string"}, "city": {"type": "string"}},
        }
    },
    "properties": {
        "name": {"type": "string"},
        "address": {"$ref": "#/$defs/address"},
        "contactMethod": {"type": "string", "enum": ["phone", "email"]},
        "phone": {"type": "string"},
        "email": {"type": "string"},
    },
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


@dataclass
class Person:
    name: str


@dataclass
class Agreement:
    ok: bool


@dataclass
class Favourite:
    color: str


@dataclass
class Background:
    context: str


NAME = Form("What is your name?", Person, key="user_name")
CAPITAL = Sample("What is the capital of France?", max_tokens=100, key="capital_question")
FOLDERS = Roots(key="client_roots")


@server.tool(effect="read")
def test_simple_text() -> Text:
    """Answers text."""
    return Text("This is a simple text response for testing.")


@server.tool(effect="read")
def test_image_content() -> Image:
    """Answers a picture."""
    return PICTURE


@server.tool(effect="read")
def test_audio_content() -> Audio:
    """Answers a moment of silence."""
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    return Audio(file.getvalue(), "audio/wav")


@server.tool(effect="read")
def test_embedded_resource() -> Embedded:
    """Answers a resource."""
    return NOTE


@server.tool(effect="read")
def test_multiple_content_types() -> list[Text | Image | Embedded]:
    """Answers three kinds of block."""
    return [Text("Three kinds:"), PICTURE, NOTE]


@server.tool(effect="read")
def test_error_handling() -> None:
    """Always fails."""
    raise Problem("conflict", "This tool always fails.")


@server.tool(effect="read")
async def test_tool_with_progress(context: Context) -> str:
    """Reports its progress."""
    for done in (0, 50, 100):
        await context.progress(done, 100)
        await asyncio.sleep(0.05)
    return "Done."


@server.tool(effect="read", name="test_logging_tool")
@server.tool(effect="read")
async def test_tool_with_logging(context: Context) -> str:
    """Logs three times."""
    for step in ("started", "working", "finished"):
        await context.log(step)
        await asyncio.sleep(0.05)
    return "Done."


@server.tool(effect="read", name="test_missing_capability")
@server.tool(effect="read")
def test_input_required_result_sampling(context: Context) -> str:
    """Asks the client's model."""
    return context.ask(CAPITAL)


@server.tool(effect="read", name="test_streaming_elicitation")
@server.tool(effect="read")
def test_input_required_result_elicitation(context: Context) -> str:
    """Asks for a name, and greets."""
    return f"Hello, {context.ask(NAME).name}!"


@server.tool(effect="read")
def test_input_required_result_list_roots(context: Context) -> str:
    """Asks for the client's folders."""
    return ", ".join(context.ask(FOLDERS))


@server.tool(name="test_input_required_result_tampered_state")
@server.tool
def test_input_required_result_request_state(context: Context) -> str:
    """Asks before it goes on."""
    return "state-ok" if context.ask(Form("Go on?", Agreement, key="confirm")).ok else "stopped"


@server.tool(effect="read")
def test_input_required_result_multiple_inputs(context: Context) -> str:
    """Asks three questions at once."""
    person, capital, folders = context.ask_together(NAME, CAPITAL, FOLDERS)
    return f"{person.name}, {capital}, {len(folders)} folders"


@server.tool(effect="read")
def test_input_required_result_multi_round(context: Context) -> str:
    """Asks two questions, one after the other."""
    person = context.ask(Form("What is your name?", Person, key="step1"))
    favourite = context.ask(Form("What is your favourite color?", Favourite, key="step2"))
    return f"{person.name} likes {favourite.color}."


@server.tool(effect="read")
def test_input_required_result_capabilities(context: Context) -> int:
    """Asks only what the client can answer."""
    possible = [
        question for question in (NAME, CAPITAL, FOLDERS) if context.can_ask(type(question))
    ]
    return len(context.ask_together(*possible))


@server.tool(effect="read")
def test_mirrored_header(region: Annotated[str, Header("Region")]) -> str:
    """Has its argument repeated in a header."""
    return region


@server.tool(effect="read", input_schema=ADDRESS_BOOK)
def json_schema_2020_12_tool(**contact: Any) -> dict[str, Any]:
    """Has a schema of its own."""
    return contact


@server.resource("test://static-text", mime_type="text/plain")
def static_text() -> str:
    """Some text."""
    return "This is the content of the static text resource."


@server.resource("test://static-binary", mime_type="image/png")
def static_binary() -> bytes:
    """A picture."""
    return PIXEL


@server.resource("test://template/{id}/data")
def template_data(id: str) -> dict[str, str]:
    """The data of one id."""
    return {"id": id}


@server.prompt
def test_simple_prompt() -> str:
    """Takes no argument."""
    return "This is a simple prompt for testing."


@server.prompt
def test_prompt_with_arguments(arg1: str, arg2: str) -> str:
    """Repeats its arguments."""
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@server.completion("test_prompt_with_arguments", "arg1")
def cities(typed: str) -> list[str]:
    return [city for city in ("paris", "porto") if city.startswith(typed)]


@server.prompt
def test_prompt_with_embedded_resource(resourceUri: str) -> list[Embedded | str]:
    """Embeds a resource."""
    return [Embedded(Contents(resourceUri, "text/plain", text="A note.")), "Read the note above."]


@server.prompt
def test_prompt_with_image() -> list[Image | str]:
    """Shows a picture."""
    return [PICTURE, "Describe the picture above."]


@server.prompt
def test_input_required_result_prompt(context: Context) -> str:
    """Asks for background first."""
    return context.ask(Form("What is it about?", Background, key="user_context")).context
