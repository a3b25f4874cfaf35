"""A scripted model: it names tools, and records what its client shows it."""

import json
from dataclasses import dataclass, field

from support.recorder import Reply

SERVER = "acme"
"""The name that each client is given for the MCP server."""


@dataclass
class Turn:
    tool: str
    arguments: dict
    shown: str | None = None
    """The tool's answer, as the client passed it to the model."""


@dataclass
class Transcript:
    turns: list[Turn] = field(default_factory=list)
    tools: dict[str, dict] = field(default_factory=dict)
    """The server's tools as the model got them, each with its `description` and `schema`."""
    first_request: str = ""
    is_finished: bool = False


class ScriptedModel:
    """Plays `script`, a generator that yields `(tool, arguments)` and is sent what was shown."""

    def __init__(self, script):
        self._script = script
        self.transcript = Transcript()

    def next_turn(self, shown):
        """Takes the answer to the last call, and returns the next call, or `None` at the end."""
        turns = self.transcript.turns
        if turns:
            turns[-1].shown = shown
        try:
            turns.append(Turn(*self._script.send(shown if turns else None)))
        except StopIteration:
            self.transcript.is_finished = True
            return None
        return turns[-1]

    @property
    def call_id(self):
        return f"call_{len(self.transcript.turns)}"


def event_stream(*events):
    """A reply of server-sent events. An event that has a `type` is named by it."""
    text = "".join(
        f"event: {event.get('type')}\n" * ("type" in event) + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    return Reply(text.encode(), headers={"content-type": "text/event-stream"})
