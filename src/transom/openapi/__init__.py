"""Tools from an OpenAPI document: document → `Operation` → `Tool`."""

from transom.model.operation import Operation, Parameter
from transom.openapi.api import Api, load_api

__all__ = ["Api", "Operation", "Parameter", "load_api"]
