"""The HTTP interface. The MCP endpoint is bare ASGI; Starlette serves the other routes."""
