"""From other people's records to nextpick's fields. One mapping serves files and topics.

It works on many records at once, by column, which is several times faster than a record at a time.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Any

import orjson

from nextpick.schemas import limits, times
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.schemas.records import Call, Usage

SIGNAL = "context."
ZONE = "timezone"  # No field of a record: it gives `tz_offset_minutes`.
FIELDS = tuple(dict.fromkeys(Usage.__struct_fields__ + Call.__struct_fields__))
_NO_CODE = {type(None), dict, list}

Column = Sequence[Any]
Columns = dict[str, Column]
# The values under a name or a path, or None if the records have no such thing.
Lookup = Callable[[str], Column | None]


@dataclass(frozen=True)
class Mapping:
    """`fields` says where each field is: at a path, joined as `a+b`, or the first of `a|b`.

    `codes` translates a field's values. A record is kept if it has one of the listed values at
    each path of `where`, and none of them at any path of `unless`. Values compare by `code`.
    """

    fields: dict[str, str] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    codes: dict[str, dict[str, Any]] = field(default_factory=dict)
    where: dict[str, set[str]] = field(default_factory=dict)
    unless: dict[str, set[str]] = field(default_factory=dict)
    utc: bool = False  # See `localise`.

    def kept(self, lookup: Lookup, count: int) -> list[bool] | None:
        """Whether each record is kept, or None if all are."""
        kept = None
        for conditions, wanted in ((self.where, True), (self.unless, False)):
            for path, values in conditions.items():
                passed = [(c in values) is wanted for c in _codes(lookup(path) or [None] * count)]
                kept = passed if kept is None else list(map(bool.__and__, kept, passed))
        return None if kept is None or all(kept) else kept

    def apply(self, lookup: Lookup, count: int) -> Columns:
        """The values of each field that the records have. One without a code is left as it is."""
        found = {name: _read(place, lookup, count) for name, place in self.fields.items()}
        columns = {name: column for name, column in found.items() if column is not None}
        for name, meanings in self.codes.items():
            if name in columns:
                columns[name] = list(map(meanings.get, _codes(columns[name]), columns[name]))
        return columns | {name: [value] * count for name, value in self.constants.items()}


def is_field(name: str) -> bool:
    """Whether a mapping can give this."""
    if name.startswith(SIGNAL):
        return 0 < len(name) - len(SIGNAL) <= limits.SIGNAL_NAME_LENGTH
    return name in FIELDS or name == ZONE


def paths(place: str) -> Iterator[list[str]]:
    """Each alternative of a field's place, as the paths that it joins."""
    return ([path.strip() for path in option.split("+")] for option in place.split("|"))


def code(value: Any) -> str:
    """A value as text, so that 2, 2.0 and "2" are one, as are true and "TRUE"."""
    text = "" if type(value) in _NO_CODE else str(value).strip()
    if text in ("True", "TRUE", "False", "FALSE"):
        return text.lower()
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdecimal() else text


def dig(values: Column, path: str) -> list[Any]:
    """What each value holds at a path such as `a.b.0`, or None. A key may hold dots itself."""
    return _dig(values, *path.split("."))


def localise(columns: Columns, count: int, utc: bool = False) -> None:
    """Settle the zone of each time. A zone's name gives the offset that it had at that time.

    A time that is written without a zone is in the named one, or with `utc` in UTC.
    """
    if ZONE not in columns and not utc:
        return
    absent, now = [None] * count, time.time()
    stamps = columns["timestamp"] = list(columns.get("timestamp", absent))
    offsets = columns["tz_offset_minutes"] = list(columns.get("tz_offset_minutes", absent))
    for row, name in enumerate(columns.pop(ZONE, absent)):
        zone = _zone(name) if type(name) is str and offsets[row] is None else None
        if (zone or utc) and type(stamps[row]) in (str, int, float):
            try:
                stamps[row], written = times.instant(stamps[row], None, UTC if utc else zone, now)
            except (Refusal, OverflowError):
                continue  # The record's rules will say why.
            if zone:
                offsets[row] = _offset(zone, stamps[row] // 900)
            elif offsets[row] is None:
                offsets[row] = written or None


def _read(place: str, lookup: Lookup, count: int) -> Column | None:
    whole = lookup(place)  # A name can hold these signs itself.
    if not ("+" in place or "|" in place) or any(value is not None for value in whole or ()):
        return whole
    found = whole
    for option in paths(place):
        parts = [part for part in map(lookup, option) if part is not None]
        if len(parts) == len(option):
            column = parts[0] if len(parts) == 1 else _joined(parts)
            pairs = zip(found or [None] * count, column, strict=True)
            found = [second if first in (None, "") else first for first, second in pairs]
    return found


def _joined(parts: list[Column]) -> list[str]:
    """With a space between the parts. If any is empty, so is the whole."""
    return [" ".join(row) if all(row) else "" for row in zip(*map(_codes, parts), strict=True)]


def _codes(values: Column) -> list[str]:
    written = ["" if type(value) in _NO_CODE else str(value) for value in values]
    return list(map({text: code(text) for text in set(written)}.__getitem__, written))


def _dig(values: Column, step: str, *rest: str) -> list[Any]:
    found = [v.get(step) if type(v) is dict else _inside(v, step) if v else None for v in values]
    if not rest:
        return found
    found = _dig(found, *rest) if any(found) else [None] * len(values)
    if None not in found:
        return found
    dotted = _dig(values, f"{step}.{rest[0]}", *rest[1:])
    return [b if a is None else a for a, b in zip(found, dotted, strict=True)]


def _inside(value: Any, step: str) -> Any:
    """A step also leads into an array, and into JSON text."""
    if type(value) is str:
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(value)
    if type(value) is dict:
        return value.get(step)
    is_array = type(value) in (list, tuple)
    return value[int(step)] if is_array and step.isdecimal() and int(step) < len(value) else None


@lru_cache(maxsize=1024)
def _zone(name: str) -> tzinfo | None:
    with suppress(NextpickError):
        return times.zone_named(name.strip())
    return None


@lru_cache(maxsize=4096)
def _offset(zone: tzinfo, quarter_hour: float) -> int:
    """Clocks only change on a quarter of an hour."""
    return times.offset_minutes(datetime.fromtimestamp(quarter_hour * 900, zone))
