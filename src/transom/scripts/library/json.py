"""`json`. Monty hands a named tuple to `default`, where Python writes it as a list."""

import json
from json import JSONDecodeError, dump, load, loads
from typing import Any

__all__ = ["JSONDecodeError", "dump", "dumps", "load", "loads"]


def dumps(obj: Any, *, default: Any = None, **options: Any) -> str:
    def convert(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(value)
        if default is None:
            raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
        return default(value)

    return json.dumps(obj, default=convert, **options)
