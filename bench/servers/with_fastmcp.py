import json
import os
import sys
from pathlib import Path

import httpx2
import uvicorn
from fastmcp import FastMCP

spec = json.loads(Path("openapi.json").read_text())
headers = {"Authorization": os.environ["API_AUTHORIZATION"]}
http = httpx2.AsyncClient(base_url=spec["servers"][0]["url"], headers=headers)
server = FastMCP.from_openapi(spec, http)


@server.tool
async def echo(text: str) -> dict[str, str]:
    """Returns the text."""
    return {"text": text}


app = server.http_app(json_response=True, stateless_http=True)
uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", access_log=False)
