"""Claude Code, with a model that speaks the Messages API."""

import json
import re
from dataclasses import dataclass

from support.agents.isolation import run_program
from support.agents.model import SERVER, event_stream
from support.needs import need_tool
from support.recorder import Reply

_PREFIX = f"mcp__{SERVER}__"
_MOST_LOADED = 64  # By one search.


@dataclass(frozen=True)
class ClaudeCode:
    def run(self, home, model_url, server):
        """`server` is a URL, or the command of a server on stdio."""
        if isinstance(server, str):
            entry = {"type": "http", "url": server}
        else:
            entry = {"command": server[0], "args": server[1:]}
        (home / "mcp.json").write_text(json.dumps({"mcpServers": {SERVER: entry}}))
        packages = need_tool("agents/node_modules/@anthropic-ai")
        command = [next(packages.glob("claude-code-linux-*/claude")), "-p", "Begin."]
        command += ["--mcp-config", home / "mcp.json", "--strict-mcp-config"]
        variables = {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        return run_program([*command, "--allowedTools", f"mcp__{SERVER}"], home, variables)

    def reply(self, request, model):
        if request.path.endswith("/count_tokens"):
            # No tokenizer makes more than a token of each byte, so this is the worst case.
            return Reply({"input_tokens": len(request.body)})
        if request.path != "/v1/messages":
            return Reply(status=404)
        body = request.json
        for call_id, query in _loads(body["messages"]):
            if _result_of(call_id, body["messages"]) is None:
                return _call(body["model"], call_id, "ToolSearch", {"query": query})
        model.transcript.tools |= {
            tool["name"].removeprefix(_PREFIX): {
                "description": tool["description"],
                "schema": tool["input_schema"],
            }
            for tool in body.get("tools", [])
            if tool["name"].startswith(_PREFIX)
        }
        if turn := model.next_turn(_result_of(model.call_id, body["messages"])):
            return _call(body["model"], model.call_id, _PREFIX + turn.tool, turn.arguments)
        delta = {"type": "text_delta", "text": "Done."}
        return _message(body["model"], {"type": "text", "text": ""}, delta, "end_turn")


def _loads(messages):
    """At first the model gets only the tools' names. These searches load their definitions."""
    names = list(dict.fromkeys(re.findall(rf"{_PREFIX}[\w-]+", json.dumps(messages))))
    for start in range(0, len(names), _MOST_LOADED):
        yield f"load_{start}", "select:" + ",".join(names[start : start + _MOST_LOADED])


def _result_of(call_id, messages):
    for message in messages:
        for block in message["content"]:
            if isinstance(block, dict) and block.get("tool_use_id") == call_id:
                if isinstance(content := block["content"], str):
                    return content
                return "\n".join(part.get("text", f"[{part['type']}]") for part in content)
    return None


def _call(model_name, call_id, tool, arguments):
    block = {"type": "tool_use", "id": call_id, "name": tool, "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    return _message(model_name, block, delta, "tool_use")


def _message(model_name, block, delta, stop_reason):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{block.get('id')}", "type": "message", "role": "assistant"}
    message |= {"model": model_name, "content": [], "usage": usage}
    return event_stream(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    )
