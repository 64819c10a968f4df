"""How log files are read."""

from dataclasses import dataclass
from typing import Literal

from nextpick.schemas.settings import setting


@dataclass(frozen=True)
class Reading:
    column: tuple[str, ...] = setting(
        (),
        "FIELD=NAME reads a field from another column, as in user=device_id, item=data.app or "
        "timestamp=Date+Time; FIELD= ignores it.",
    )
    no_header: bool = setting(False, "Tables have no header, and their columns are named 1, 2...")
    set: tuple[str, ...] = setting((), "FIELD=VALUE gives all rows one value: direction=outgoing.")
    map: tuple[str, ...] = setting(
        (), "FIELD=CODE:VALUE,... translates codes, as in direction=1:incoming,2:outgoing."
    )
    where: tuple[str, ...] = setting(
        (), "NAME=VALUE,... keeps only the rows with such a value; NAME!=VALUE,... leaves them out."
    )
    owner: str | None = setting(
        None,
        "User of files that have no user column. One device's export otherwise belongs to a "
        "user named after the file.",
    )
    usage_domain: str | None = setting(
        None, "Domain of usage rows that name none, in place of app: place, for example."
    )
    merge_repeats: float | None = setting(
        None,
        "Leave out a selection that repeats the user's previous one within this many seconds.",
        min=0,
    )
    skip_system_apps: bool = setting(False, "Leave out AWARE rows marked is_system_app.")
    date_order: Literal["auto", "dmy", "mdy", "ymd"] = setting(
        "auto", "Order of dates like 01/02/2024. With auto, each file's other dates must show it."
    )
    decimal: Literal["auto", "point", "comma"] = setting(
        "auto", "Decimal mark. With auto, each file's other numbers must show what 1,234 means."
    )
    encoding: str = setting("utf-8", "Text encoding of the files, such as cp1252 or utf-16.")
