"""The path of a call through its guards. Nothing here knows where a tool came from."""

from transom.answers.envelope import ToolResponse
from transom.calls.pipeline import Pipeline

__all__ = ["Pipeline", "ToolResponse"]
