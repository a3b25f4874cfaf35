"""Codex, with a model that speaks the Responses API."""

import json
from dataclasses import dataclass

from support.agents.isolation import run_program
from support.agents.model import SERVER, event_stream
from support.needs import need_tool
from support.recorder import Reply

_NAMESPACE = f"mcp__{SERVER}"
_CONFIG = """
model = "{model}"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{model_url}/v1"
wire_api = "responses"

[mcp_servers.{name}]
required = true
default_tools_approval_mode = "approve"
{server}
"""


@dataclass(frozen=True)
class Codex:
    model: str = "scripted"
    """Codex has a limit, and a way to call tools, for each model that it knows by name."""

    def run(self, home, model_url, server):
        """`server` is a URL, or the command of a server on stdio."""
        if isinstance(server, str):
            entry = f'url = "{server}"'
        else:
            entry = f"command = {json.dumps(server[0])}\nargs = {json.dumps(server[1:])}"
        (home / ".codex").mkdir()
        config = _CONFIG.format(model=self.model, model_url=model_url, name=SERVER, server=entry)
        (home / ".codex/config.toml").write_text(config)
        program = need_tool("agents/node_modules/.bin/codex")
        return run_program([program, "exec", "--skip-git-repo-check", "Begin."], home)

    def reply(self, request, model):
        if request.path != "/v1/responses":
            return Reply(status=404)
        body = request.json
        model.transcript.tools |= _tools_in(body)
        if not (turn := model.next_turn(_output_of(model.call_id, body["input"]))):
            content = [{"type": "output_text", "text": "Done."}]
            return _response({"type": "message", "role": "assistant", "content": content})
        arguments = json.dumps(turn.arguments)
        if _calls_from_code(body):
            # Printing the whole result shows the answer twice, which is the worst case.
            code = f"text(await tools.{_NAMESPACE}__{turn.tool}({arguments}))"
            call = {"type": "custom_tool_call", "name": "exec", "input": code}
        else:
            call = {"type": "function_call", "namespace": _NAMESPACE, "name": turn.tool}
            call["arguments"] = arguments
        return _response(call | {"call_id": model.call_id})


def _offered(body):
    """Yields each tool of a request with its namespace. Newer models get them in the input."""
    for holder in (body, *body["input"]):
        for entry in holder.get("tools") or []:
            yield from ((entry.get("name"), tool) for tool in entry.get("tools", [entry]))


def _tools_in(body):
    return {
        tool["name"]: {"description": tool["description"], "schema": tool["parameters"]}
        for namespace, tool in _offered(body)
        if namespace == _NAMESPACE
    }


def _calls_from_code(body):
    return any(tool.get("name") == "exec" for _, tool in _offered(body))


def _output_of(call_id, items):
    for item in items:
        if item.get("call_id") == call_id and "output" in item:
            if isinstance(output := item["output"], str):
                return output
            return "\n".join(part.get("text", f"[{part['type']}]") for part in output)
    return None


def _response(item):
    return event_stream(
        {"type": "response.created", "response": {"id": "response"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "response"}},
    )
