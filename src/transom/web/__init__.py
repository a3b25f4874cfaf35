"""The HTTP edge. The MCP endpoint is bare ASGI; Starlette serves the other routes."""
