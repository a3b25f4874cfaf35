"""`datetime`. The classes stay Monty's, and get their other methods through `attributes`."""

import re
from collections import namedtuple
from datetime import date, datetime, time, timedelta, timezone
from functools import lru_cache
from typing import Any

from library.attributes import METHODS  # type: ignore[import-not-found]

__all__ = ["MAXYEAR", "MINYEAR", "UTC", "date", "datetime", "time", "timedelta", "timezone"]

UTC = timezone.utc  # noqa: UP017
MINYEAR, MAXYEAR = 1, 9999

_IsoCalendarDate = namedtuple("_IsoCalendarDate", "year week weekday")
_MICROSECONDS = {
    "days": 86_400_000_000,
    "seconds": 1_000_000,
    "microseconds": 1,
    "milliseconds": 1000,
    "minutes": 60_000_000,
    "hours": 3_600_000_000,
    "weeks": 604_800_000_000,
}
_DATE = "([0-9]{4})(-?)(?:([0-9]{2})\\2([0-9]{2})|W([0-9]{2})(?:\\2([0-9]))?)"
_UNMIXED = "(?![0-9]{4}:|[0-9]{2}:[0-9]{3})"  # A time has all its colons, or none.
_CLOCK = _UNMIXED + "([0-9]{2})(?::?([0-9]{2})(?::?([0-9]{2})(?:[.,]([0-9]+))?)?)?"
_TIME = f"{_CLOCK}(?: ?(Z)| ?([+-]){_CLOCK})?"
_MONTH, _WEEK = "1[0-2]|0[1-9]|[1-9]", "5[0-3]|[0-4][0-9]|[0-9]"
# What each directive of `strptime` takes. Monty takes more: it reads 24 as the year 24.
_DIRECTIVES = {
    "a": "[a-z]{3}",
    "A": "[a-z]+day",
    "b": "[a-z]{3}",
    "B": "[a-z]{3,9}",
    "d": "3[01]|[12][0-9]|0[1-9]|[1-9]| [1-9]",
    "f": "[0-9]{1,6}",
    "G": "[0-9]{4}",
    "H": "2[0-3]|[01][0-9]|[0-9]",
    "I": _MONTH,
    "j": "[0-9]{1,3}",
    "m": _MONTH,
    "M": "[0-5][0-9]|[0-9]",
    "p": "am|pm",
    "S": "6[01]|[0-5][0-9]|[0-9]",
    "u": "[1-7]",
    "U": _WEEK,
    "V": _WEEK,
    "w": "[0-6]",
    "W": _WEEK,
    "y": "[0-9]{2}",
    "Y": "[0-9]{4}",
    "z": "[+-][0-9]{2}:?[0-5][0-9](?::?[0-5][0-9])?|Z",
    "Z": "utc|gmt",
    "%": "%",
}
_SHORTHANDS = {
    "%c": "%a %b %d %H:%M:%S %Y",
    "%x": "%m/%d/%y",
    "%X": "%H:%M:%S",
    "%F": "%Y-%m-%d",
    "%T": "%H:%M:%S",
}


def new_timedelta(*values: float, **named: float) -> timedelta:
    """`timedelta(…)` that accepts fractions, which Monty's does not."""
    amounts = dict(zip(_MICROSECONDS, values, strict=False), **named)
    whole, fraction = 0, 0.0
    for unit, amount in amounts.items():
        if unit not in _MICROSECONDS or not isinstance(amount, (int, float)):
            raise TypeError(f"timedelta() cannot take {unit}={amount!r}")
        part = (amount - int(amount)) * _MICROSECONDS[unit]
        whole += int(amount) * _MICROSECONDS[unit] + int(part)
        fraction += part - int(part)
    odd = whole % 2  # A half rounds to the even microsecond.
    seconds, microseconds = divmod(whole + round(fraction + odd) - odd, 1_000_000)
    return timedelta(seconds=seconds, microseconds=microseconds)


def _fromisoformat(kind: Any, text: str) -> Any:
    # Monty reads the usual forms fast, but also takes a bare number for seconds since 1970.
    if not isinstance(text, str) or (text[4:5] == "-" and not text.endswith("z")):
        try:
            return kind.fromisoformat(text)
        except ValueError:
            pass
    pattern = {date: _DATE, time: f"T?{_TIME}", datetime: f"{_DATE}(?:.{_TIME})?"}[kind]
    found = re.fullmatch(pattern, text)
    if found is None:
        raise ValueError(f"Invalid isoformat string: {text!r}")
    parts = found.groups()
    if kind is datetime:
        return datetime.combine(_date(*parts[:6]), _time(parts[6:]))
    return _date(*parts) if kind is date else _time(parts)


def _date(year: str, _: str, month: str, day: str, week: str, weekday: str) -> date:
    if week:
        return _fromisocalendar(date, int(year), int(week), int(weekday or 1))
    return date(int(year), int(month), int(day))


def _time(parts: tuple[str, ...]) -> time:
    zone = UTC if parts[4] else None
    if parts[5]:
        hours, minutes, seconds, _ = _clock_fields(*parts[6:])
        offset = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        zone = timezone(-offset if parts[5] == "-" else offset)
    return time(*_clock_fields(*parts[:4]), tzinfo=zone)


def _clock_fields(hour: str, minute: str, second: str, fraction: str) -> tuple[int, int, int, int]:
    microsecond = int((fraction or "")[:6].ljust(6, "0"))
    return int(hour or 0), int(minute or 0), int(second or 0), microsecond


def strptime(kind: Any, text: str, format: str) -> Any:
    """Splits the text as Python does, and lets Monty read the parts."""
    pattern, directives = _format_pattern(format)
    found = pattern.match(text)
    if found is None:
        raise ValueError(f"time data {text!r} does not match format {format!r}")
    if found.end() < len(text):
        raise ValueError(f"unconverted data remains: {text[found.end() :]}")
    return kind.strptime("|".join(found.groups()), directives)


@lru_cache
def _format_pattern(format: str) -> tuple[Any, str]:
    pattern, directives = "", []
    format = "".join(_SHORTHANDS.get(part, part) for part in re.findall("(?s)%?.", format))
    for part in re.findall(r"(?s)%.?|\s+|.", format):
        if part[0] != "%":
            pattern += r"\s+" if part.isspace() else re.escape(part)
        elif part[1:] in _DIRECTIVES:
            pattern += f"({_DIRECTIVES[part[1]]})"
            directives.append(part)
        else:
            raise ValueError(f"{part[1:]!r} is a bad directive in format {format!r}")
    return re.compile(pattern, re.IGNORECASE), "|".join(directives)


def _isocalendar(day: date) -> Any:
    return _IsoCalendarDate(*map(int, day.strftime("%G %V %u").split()))


def _fromisocalendar(kind: type[date], year: int, week: int, day: int) -> date:
    fourth = kind(year, 1, 4)  # 4 January is always in week 1.
    found = fourth + timedelta(weeks=week - 1, days=day - fourth.isoweekday())
    if tuple(_isocalendar(found)) != (year, week, day):
        raise ValueError(f"Invalid week or day: {week}, {day}")
    return found


_StructTime = namedtuple(
    "_StructTime", "tm_year tm_mon tm_mday tm_hour tm_min tm_sec tm_wday tm_yday tm_isdst"
)


def timetuple(moment: date, is_dst: int = -1) -> Any:
    fields = [int(part) for part in moment.strftime("%Y %m %d %H %M %S %u %j").split()]
    return _StructTime._make([*fields[:6], fields[6] - 1, fields[7], is_dst])


def _utctimetuple(moment: datetime) -> Any:
    return timetuple(moment.astimezone(UTC), 0)


# The sandbox's local zone is UTC.
METHODS.update(
    {
        (date, "fromisoformat"): _fromisoformat,
        (date, "fromisocalendar"): _fromisocalendar,
        (date, "isocalendar"): _isocalendar,
        (date, "timetuple"): timetuple,
        (time, "fromisoformat"): _fromisoformat,
        (datetime, "fromisoformat"): _fromisoformat,
        (datetime, "fromisocalendar"): _fromisocalendar,
        (datetime, "isocalendar"): _isocalendar,
        (datetime, "strptime"): strptime,
        (datetime, "timetuple"): timetuple,
        (datetime, "today"): lambda _: datetime.now(),
        (datetime, "utcfromtimestamp"): lambda _, seconds: datetime.fromtimestamp(seconds),
        (datetime, "utcnow"): lambda _: datetime.now(),
        (datetime, "utctimetuple"): _utctimetuple,
    }
)
