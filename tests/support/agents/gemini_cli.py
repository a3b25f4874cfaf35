"""Gemini CLI, with a model that speaks the Gemini API."""

import json
from dataclasses import dataclass

from support.agents.isolation import run_program
from support.agents.model import SERVER, event_stream
from support.needs import need_tool
from support.recorder import Reply

_PREFIX = f"mcp_{SERVER}_"
_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
}


@dataclass(frozen=True)
class GeminiCli:
    def run(self, home, model_url, server):
        """`server` is a URL, or the command of a server on stdio."""
        if isinstance(server, str):
            entry = {"httpUrl": server}
        else:
            entry = {"command": server[0], "args": server[1:]}
        (home / ".gemini").mkdir()
        settings = _SETTINGS | {"mcpServers": {SERVER: entry | {"trust": True}}}
        (home / ".gemini/settings.json").write_text(json.dumps(settings))
        variables = {
            "GOOGLE_GEMINI_BASE_URL": model_url,
            "GEMINI_API_KEY": "made-up",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        # With no model named, it would first ask a model which one to use.
        program = need_tool("agents/node_modules/.bin/gemini")
        return run_program([program, "-m", "gemini-2.5-pro", "-p", "Begin."], home, variables)

    def reply(self, request, model):
        if not request.path.endswith(":streamGenerateContent"):
            return Reply(status=404)
        body = request.json
        model.transcript.tools |= {
            tool["name"].removeprefix(_PREFIX): {
                "description": tool["description"],
                "schema": tool["parametersJsonSchema"],
            }
            for group in body.get("tools", [])
            for tool in group["functionDeclarations"]
            if tool["name"].startswith(_PREFIX)
        }
        part = {"text": "Done."}
        if turn := model.next_turn(_response_in(body["contents"][-1])):
            part = {"functionCall": {"name": _PREFIX + turn.tool, "args": turn.arguments}}
        content = {"role": "model", "parts": [part]}
        return event_stream({"candidates": [{"content": content, "finishReason": "STOP"}]})


def _response_in(content):
    for part in content["parts"]:
        if "functionResponse" in part:
            return "\n".join(map(str, part["functionResponse"]["response"].values()))
    return None
