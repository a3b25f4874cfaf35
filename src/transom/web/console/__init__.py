"""The console at `/`: a static page, and the few answers that it reads."""

from transom.web.console.endpoints import routes

__all__ = ["routes"]
