"""The listening socket, which all workers share."""

import errno
import socket
import sys
from contextlib import suppress

from transom.problems import SetupError

BACKLOG = 4096


def listen(host: str, port: int) -> socket.socket:
    _allow_many_connections()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, UnicodeError, TypeError) as error:
        raise SetupError(_explain(error, host, port)) from None


def _explain(error: Exception, host: str, port: int) -> str:
    code = getattr(error, "errno", None)
    if code == errno.EADDRINUSE:
        return (
            f"Port {port} is in use on {host}. Stop what holds it, or choose another with --port."
        )
    if code == errno.EACCES:
        return f"This user may not listen on port {port}. Choose one above 1023 with --port."
    return f"--host {host} is not an address of this machine. Use 127.0.0.1, or 0.0.0.0 for all."


def _allow_many_connections() -> None:
    """A call in flight holds two sockets, and the usual soft limit is 1,024 files."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 65536)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
