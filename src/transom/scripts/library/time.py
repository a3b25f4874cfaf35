"""`time`. Monty's own `struct_time` has eleven items, and its `strptime` is too lenient."""

from datetime import datetime as _datetime
from time import *  # noqa: F403
from typing import Any

import library.datetime as _dates  # type: ignore[import-not-found]


def gmtime(seconds: float | None = None) -> Any:  # type: ignore[no-redef]
    moment = _datetime.now() if seconds is None else _datetime.fromtimestamp(seconds // 1)
    return _dates.timetuple(moment, 0)


def strptime(text: str, format: str = "%c") -> Any:  # type: ignore[no-redef]
    return _dates.timetuple(_dates.strptime(_datetime, text, format))


localtime = gmtime  # The sandbox's local zone is UTC.
