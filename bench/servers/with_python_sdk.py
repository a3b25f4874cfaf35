import json
import os
import sys
from pathlib import Path

import httpx2
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server

url = json.loads(Path("openapi.json").read_text())["servers"][0]["url"]
http = httpx2.AsyncClient(base_url=url, headers={"Authorization": os.environ["API_AUTHORIZATION"]})
tools = [types.Tool.model_validate(tool) for tool in json.loads(Path("tools.json").read_text())]


async def list_tools(context, params):
    return types.ListToolsResult(tools=tools)


async def call_tool(context, params):
    if params.name == "echo":
        text, data = json.dumps(params.arguments), params.arguments
    else:
        if params.name == "createItem":
            response = await http.post("/items", json=params.arguments)
        else:
            response = await http.get(f"/reports/{params.arguments['size']}")
        text, data = response.raise_for_status().text, response.json()
    content = [types.TextContent(type="text", text=text)]
    return types.CallToolResult(content=content, structured_content=data)


server = Server("bench", on_list_tools=list_tools, on_call_tool=call_tool)
app = server.streamable_http_app(json_response=True, stateless_http=True)
uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", access_log=False)
