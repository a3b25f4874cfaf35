"""The part of `calendar` that is about dates, and not about printing them."""

from datetime import date as _date
from datetime import datetime as _datetime
from typing import Any

month_name = ["", *[_date(2001, month, 1).strftime("%B") for month in range(1, 13)]]
day_name = [_date(2001, 1, day).strftime("%A") for day in range(1, 8)]
month_abbr = [name[:3] for name in month_name]
day_abbr = [name[:3] for name in day_name]
MONDAY, TUESDAY, WEDNESDAY, THURSDAY, FRIDAY, SATURDAY, SUNDAY = range(7)


def isleap(year: int) -> bool:
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)


def weekday(year: int, month: int, day: int) -> int:
    return _date(year, month, day).weekday()


def monthrange(year: int, month: int) -> tuple[int, int]:
    days = (31, 28 + isleap(year), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
    return weekday(year, month, 1), days[month - 1]


def timegm(fields: Any) -> int:
    return int(_datetime(*fields[:6]).timestamp())


def monthcalendar(year: int, month: int) -> list[list[int]]:
    first, length = monthrange(year, month)
    days = [0] * first + list(range(1, length + 1)) + [0] * (-(first + length) % 7)
    return [days[start : start + 7] for start in range(0, len(days), 7)]
