"""Tools from an OpenAPI document: document → `Operation` → `Tool`."""

from transom.sources.openapi.api import Api, load_api
from transom.sources.openapi.operation import Operation, Parameter

__all__ = ["Api", "Operation", "Parameter", "load_api"]
