"""Other programs' exports: their names for the fields, their codes, and the rows to leave out."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args
from unicodedata import normalize

from nextpick.logs import numbers
from nextpick.logs.choices import Doubts
from nextpick.logs.log import Unreadable
from nextpick.logs.settings import Reading
from nextpick.schemas.mapping import Columns
from nextpick.schemas.normaliser import user_id
from nextpick.schemas.records import Action

# For each row, why it is left out, or None.
Omissions = Sequence[str | None]

_UTC = re.compile(r"\+00:?00$")
_AWARE_TYPES = {"1": "incoming", "2": "outgoing", "3": "missed"}
_AWARE_IPHONE = "4"
_ANDROID_TYPES = {
    **_AWARE_TYPES,
    "4": "missed",  # voicemail
    "5": "missed",  # rejected
    "7": "incoming",  # answered on another device
    # Phone makers' own codes, for calls over Wi-Fi and the like.
    **dict.fromkeys(("100", "1000", "1003"), "incoming"),
    **dict.fromkeys(("101", "1001", "1004"), "outgoing"),
    **dict.fromkeys(("1002", "1005"), "missed"),
}
_ANDROID_BLOCKED = "6"


@dataclass
class Known:
    """What is known of one file."""

    reading: Reading
    doubts: Doubts
    iphones: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Export:
    """`marks` are the columns it is known by. `adapt` rewrites a batch's fields in place.

    `others` names, by a column, the same program's tables that look alike and hold no selections.
    """

    marks: frozenset[str]
    names: Mapping[str, str]
    adapt: Callable[[Columns, Known], Omissions]
    one_user: bool = False
    others: Mapping[str, str] = field(default_factory=dict)

    def check(self, names: Collection[str]) -> None:
        for column, what in self.others.items():
            if column in names:
                raise Unreadable(
                    f"its column `{column}` shows that it lists {what}, which are not openings: "
                    f"leave it out, or insist with --column item={self.names['item']}"
                )


def _native(fields: Columns, known: Known) -> Omissions:
    if not any(fields["command"]):
        return ()
    return ["commands" if word in get_args(Action) else None for word in _codes(fields["command"])]


def _android_calls(fields: Columns, known: Known) -> Omissions:
    types = _codes(fields["direction"])
    fields["direction"] = [_ANDROID_TYPES.get(code, code) for code in types]
    fields["contact"] = [
        number if shown in ("1", "") and number not in (None, "null") else ""
        for number, shown in zip(fields["contact"], _codes(fields["presentation"]), strict=True)
    ]
    return ["blocked calls" if code == _ANDROID_BLOCKED else None for code in types]


def _dialler(fields: Columns, known: Known) -> Omissions:
    """A withheld number is marked, and written as "Unknown" in the phone's language."""
    marks = _codes(fields["presentation"])
    fields["presentation"] = ["2" if unknown in ("1", "true") else "" for unknown in marks]
    return _android_calls(fields, known)


def _aware_calls(fields: Columns, known: Known) -> Omissions:
    """An iPhone's rows are stages of a call, and name no contact. Only its last stage shows it."""
    types, devices = (
        _codes(fields["direction"]),
        [user_id(user) for user in fields["user"]],
    )
    known.iphones.update(d for d, code in zip(devices, types, strict=True) if code == _AWARE_IPHONE)
    known.doubts.wait(until=bool)  # That is never true, so the whole file is seen first.
    fields["direction"] = [_AWARE_TYPES.get(code, code) for code in types]
    fields["contact"] = ["" if trace is None else trace for trace in fields["contact"]]
    why = "rows from iPhones, which name no contact"
    return [why if device in known.iphones else None for device in devices]


def _aware_apps(fields: Columns, known: Known) -> Omissions:
    if not known.reading.skip_system_apps:
        return ()
    flags = _codes(fields["is_system_app"])
    return ["system apps" if flag in ("1", "true") else None for flag in flags]


def _lsapp(fields: Columns, known: Known) -> Omissions:
    return _only(fields, "opened", "rows whose `event_type` is not Opened")


def _bandicoot(fields: Columns, known: Known) -> Omissions:
    return _only(fields, "call", "rows whose `interaction` is not call")


def _activitywatch(fields: Columns, known: Known) -> Omissions:
    # It writes every time in UTC, which says nothing of the local time.
    fields["timestamp"] = [
        _UTC.sub("Z", stamp) if type(stamp) is str else stamp for stamp in fields["timestamp"]
    ]
    return _only(fields, "currentwindow", "events of buckets that do not watch windows")


def _only(fields: Columns, kept: str, why: str) -> Omissions:
    return [None if kind in (kept, "") else why for kind in _codes(fields["event_type"])]


def _codes(cells: Sequence[Any]) -> list[str]:
    written = list(map(str, cells))
    codes = {cell: _code(normalize("NFKC", cell).strip().lower()) for cell in set(written)}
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
    Export(
        frozenset({"phonenumber", "startts", "type"}),
        {
            "contact": "phonenumber",
            "timestamp": "startts",
            "direction": "type",
            "presentation": "isunknownnumber",
        },
        _dialler,
        one_user=True,
    ),
    Export(
        frozenset({"interaction", "correspondent_id", "datetime"}),
        {
            "contact": "correspondent_id",
            "timestamp": "datetime",
            "duration": "call_duration",
            "event_type": "interaction",
        },
        _bandicoot,
        one_user=True,
    ),
    Export(
        frozenset({"bucket_type", "timestamp"}),
        {"item": "data.app", "event_type": "bucket_type"},
        _activitywatch,
        one_user=True,
    ),
    Export(
        frozenset({"package_name"}),
        {"user": "device_id", "item": "package_name"},
        _aware_apps,
        others={
            **dict.fromkeys(("vibrate", "sound", "text"), "notifications"),
            "error_short": "crashes",
            "process_importance": "running processes",
            "installation_status": "installations",
            "current_text": "keystrokes",
        },
    ),
    Export(
        frozenset({"user_id", "app_name", "event_type"}),
        {"user": "user_id", "item": "app_name"},
        _lsapp,
    ),
    NATIVE,
)
