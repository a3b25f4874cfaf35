"""A server as processes: its socket, its workers, reloading, and stopping cleanly."""

from transom.hosting.listener import listen
from transom.hosting.reloading import Reloader
from transom.hosting.supervisor import supervise
from transom.hosting.worker import run, work

__all__ = ["Reloader", "listen", "run", "supervise", "work"]
