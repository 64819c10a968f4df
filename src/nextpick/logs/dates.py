"""Times as spreadsheets write them, respelled for the rules: as epoch numbers or in ISO 8601."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from nextpick.logs import numbers
from nextpick.logs.choices import LATER, Ambiguous, Choice, Doubts
from nextpick.schemas.errors import Refusal

_LONGEST = 64
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:?\d\d)?")
_PARTS = re.compile(
    r"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?(?P<day>.+?)"
    r"(?:(?:,? |T| AT )(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?:(?P<half>[AP])\.?M\.?)? ?(?P<utc>Z|UTC|GMT)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?"
)
_DAY_SEPARATORS = re.compile(r"[-/., ]+")
_PLAIN_DAYS = ["%Y %m %d", "%Y %b %d"] + [
    f"{day} {year}" for day in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")
]
_ORDERED_DAYS = {
    "dmy": ["%d %m %Y", "%d %m %y"],
    "mdy": ["%m %d %Y", "%m %d %y"],
    "ymd": ["%y %m %d"],
}

_SERIAL_ZERO = datetime(1899, 12, 30)
_SERIALS = (36_526, 73_051)  # The years 2000 to 2099, in days.
_SERIAL_DIGITS = 5

_NO_TIME = Refusal(
    "invalid_field", "`timestamp` is no known spelling of a time: write it as 2024-01-31 13:45:00"
)
_ONLY_DAYS = Ambiguous(
    "has dates but no time of day, so a day's events would be taken for repeats: if the time is "
    "in another column, join the two as in --column timestamp=Date+Time"
)
_ROUNDED = Refusal(
    "invalid_field",
    "`timestamp` was rounded by a spreadsheet, like 1.39E+09: export it again with that column "
    "formatted as text",
)


class Times:
    """Reads one file's `timestamp` cells."""

    def __init__(self, date_order: str, doubts: Doubts) -> None:
        self._order = Choice("--date-order", date_order, _ORDERED_DAYS, doubts)
        self._year_first = date_order == "ymd"
        self._doubts = doubts
        self._only_serials = True
        self._only_days = True

    def column(self, cells: Sequence[Any]) -> list[Any]:
        kinds = set(map(type, cells))
        if kinds == {str} and "".join(cells).isdecimal() and min(map(len, cells)) > _SERIAL_DIGITS:
            read = list(map(float, cells))
        elif kinds <= {int, float}:
            read = list(cells)
        else:
            return list(map(self._read, cells))
        self._only_serials = self._only_days = False
        return read

    def _read(self, cell: Any) -> Any:
        if type(cell) is str:
            if cell.isdecimal() and len(cell) > _SERIAL_DIGITS:
                cell = float(cell)
            elif not _ISO.fullmatch(cell):
                return self._respell(" ".join(cell.upper().split()))
        if cell is not None:
            self._only_serials = self._only_days = False
        return cell

    def _respell(self, cell: str) -> Any:
        if not cell:
            return None
        if len(cell) > _LONGEST:
            return _NO_TIME
        if ":" not in cell and (spelled := numbers.readings(cell, thousands=True)):
            return self._number(max(spelled.values(), key=float))
        parts = _PARTS.fullmatch(cell)
        if parts is None or (clock := _clock(parts)) is None:
            return _NO_TIME
        plain, ordered = _days(parts["day"], self._year_first)
        if not plain and not ordered:
            # ISO 8601 has rarer forms, which the rules know.
            return cell if cell[:5].isdecimal() or cell[4:6] == "-W" else _NO_TIME
        self._only_serials = False
        if stop := self._day_alone(not clock):
            return stop
        if plain:
            return plain + clock
        usual = "dmy" if "." in parts["day"] else None
        return self._order.read(cell, {name: day + clock for name, day in ordered.items()}, usual)

    def _number(self, written: str) -> Any:
        number = float(written)
        if _SERIALS[0] <= number < _SERIALS[1]:
            return self._serial(number)
        self._only_serials = self._only_days = False
        # An epoch time, in seconds or milliseconds, needs nine digits to tell the minute.
        if "E" in written and len(Decimal(written).as_tuple().digits) < 9:
            return _ROUNDED
        return number

    def _serial(self, days: float) -> Any:
        """A spreadsheet's count of days. Among other times, it is a clock that was never set."""
        if not self._only_serials:
            return days
        stop = self._day_alone(days.is_integer())
        if self._doubts.wait(self._has_other_times):
            return LATER
        return stop or (_SERIAL_ZERO + timedelta(seconds=round(days * 86_400))).isoformat()

    def _day_alone(self, is_alone: bool) -> Refusal | None:
        """Among times, a day alone is how some programs write midnight."""
        self._only_days &= is_alone
        if not self._only_days:
            return None
        return LATER if self._doubts.wait(self._has_times_of_day) else _ONLY_DAYS

    def _has_other_times(self) -> bool:
        return not self._only_serials

    def _has_times_of_day(self) -> bool:
        return not self._only_days


def _clock(parts: re.Match[str]) -> str | None:
    if parts["hour"] is None:
        return ""
    hour = int(parts["hour"])
    if parts["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + (12 if parts["half"] == "P" else 0)
    zone = parts["offset"] or ("Z" if parts["utc"] else "")
    return f" {hour:02}{parts['rest']}{zone}"


@lru_cache(maxsize=4096)
def _days(written: str, year_first: bool) -> tuple[str | None, dict[str, str]]:
    """The day if its spelling shows the order, or else the day under each order that fits."""
    spaced = _DAY_SEPARATORS.sub(" ", written).strip()
    if plain := _day(spaced, _PLAIN_DAYS):
        return plain, {}
    # A short year comes first only in dates like 24-01-31, unless the user says so.
    orders = [name for name in _ORDERED_DAYS if name != "ymd" or year_first or "-" in written]
    return None, {name: day for name in orders if (day := _day(spaced, _ORDERED_DAYS[name]))}


def _day(spaced: str, formats: list[str]) -> str | None:
    for form in formats:
        with suppress(ValueError):
            return datetime.strptime(spaced, form).date().isoformat()
    return None
