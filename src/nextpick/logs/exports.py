"""Other programs' exports: their names for the fields, their codes, and the rows to leave out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, get_args

from nextpick.logs import numbers
from nextpick.logs.batches import Columns
from nextpick.logs.choices import Later
from nextpick.logs.log import Unreadable
from nextpick.logs.settings import Reading
from nextpick.schemas.records import Action

# For each row, why it is left out, or None.
Omissions = Sequence[str | None]

_ANDROID_TYPES = {
    "1": "incoming",
    "2": "outgoing",
    "3": "missed",
    "4": "missed",  # voicemail
    "5": "missed",  # rejected
    "7": "incoming",  # answered on another device
}
_ANDROID_BLOCKED = "6"


def _from_an_iphone() -> NoReturn:
    raise Unreadable(
        "is 4, which comes from an iPhone. Its rows are stages of a call and name no contact: "
        "keep only the rows of Android devices"
    )


_AWARE_TYPES = {"1": "incoming", "2": "outgoing", "3": "missed", "4": Later(_from_an_iphone)}


@dataclass(frozen=True)
class Export:
    """`marks` are the columns it is known by. `adapt` rewrites a batch's fields in place."""

    marks: frozenset[str]
    names: Mapping[str, str]
    adapt: Callable[[Columns, Reading], Omissions]
    one_user: bool = False


def _native(fields: Columns, reading: Reading) -> Omissions:
    if not any(fields["command"]):
        return ()
    return ["commands" if word in get_args(Action) else None for word in _codes(fields["command"])]


def _android_calls(fields: Columns, reading: Reading) -> Omissions:
    types = _codes(fields["direction"])
    fields["direction"] = [_ANDROID_TYPES.get(code, code) for code in types]
    fields["contact"] = [
        number if shown in ("1", "") and number not in (None, "null") else ""
        for number, shown in zip(fields["contact"], _codes(fields["presentation"]), strict=True)
    ]
    return ["blocked calls" if code == _ANDROID_BLOCKED else None for code in types]


def _aware_calls(fields: Columns, reading: Reading) -> Omissions:
    types = _codes(fields["direction"])
    fields["direction"] = [_AWARE_TYPES.get(code, code) for code in types]
    fields["contact"] = ["" if trace is None else trace for trace in fields["contact"]]
    return ()


def _aware_apps(fields: Columns, reading: Reading) -> Omissions:
    if not reading.skip_system_apps:
        return ()
    flags = _codes(fields["is_system_app"])
    return ["system apps" if flag in ("1", "true") else None for flag in flags]


def _lsapp(fields: Columns, reading: Reading) -> Omissions:
    why = "rows whose `event_type` is not Opened"
    return [None if kind in ("opened", "") else why for kind in _codes(fields["event_type"])]


def _codes(cells: Sequence[Any]) -> list[str]:
    written = list(map(str, cells))
    codes = {cell: _code(cell.strip().lower()) for cell in set(written)}
    return list(map(codes.__getitem__, written))


def _code(cell: str) -> str:
    """`1`, `1.0` and `1,00` are the same code."""
    if spelled := numbers.readings(cell, thousands=False):
        return f"{float(min(spelled.values())):g}"
    return "" if cell in ("none", "null") else cell


# Columns that are no field of a record, but that an export's `adapt` reads.
DETAILS = ("presentation", "is_system_app", "event_type", "command")

NATIVE = Export(frozenset(), {}, _native)
EXPORTS = (
    Export(
        frozenset({"number", "date", "type"}),
        {"contact": "number", "timestamp": "date", "direction": "type"},
        _android_calls,
        one_user=True,
    ),
    Export(
        frozenset({"trace", "call_type"}),
        {
            "user": "device_id",
            "contact": "trace",
            "direction": "call_type",
            "duration": "call_duration",
        },
        _aware_calls,
    ),
    Export(frozenset({"package_name"}), {"user": "device_id", "item": "package_name"}, _aware_apps),
    Export(
        frozenset({"user_id", "app_name", "event_type"}),
        {"user": "user_id", "item": "app_name"},
        _lsapp,
    ),
    NATIVE,
)
