"""One run of an agent program, between a scripted model and an MCP server."""

import tempfile
from pathlib import Path

from support.agents.model import ScriptedModel
from support.recorder import Recorder


def converse(folder, agent, server, script):
    """Plays `script` through `agent`, and returns the transcript. It must run in `isolated`."""
    model = ScriptedModel(script)
    with Recorder(lambda request: agent.reply(request, model)) as api:
        done = agent.run(Path(tempfile.mkdtemp(dir=folder)), api.url, server)
    assert model.transcript.is_finished, done.stdout + done.stderr
    first = next(request for request in api.requests if b"Begin." in request.body)
    model.transcript.first_request = first.body.decode()
    return model.transcript
