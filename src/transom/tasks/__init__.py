"""Tasks: pending work and paused jobs, for a client that asks about them until they end."""

from transom.tasks.records import Task
from transom.tasks.service import Tasks

__all__ = ["Task", "Tasks"]
