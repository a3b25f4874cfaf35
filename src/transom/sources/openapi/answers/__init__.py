"""From an HTTP answer to a result or a problem, and the runner that gets one."""

from transom.sources.openapi.answers.runner import Runner

__all__ = ["Runner"]
