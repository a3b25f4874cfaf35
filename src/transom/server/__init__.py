"""The only place where the parts are put together."""

from transom.server.server import Server

__all__ = ["Server"]
