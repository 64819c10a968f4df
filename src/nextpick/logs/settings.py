"""How log files are read."""

from dataclasses import dataclass
from typing import Literal

from nextpick.schemas.settings import setting


@dataclass(frozen=True)
class Reading:
    column: tuple[str, ...] = setting(
        (), "FIELD=NAME reads a field from another column, as in user=device_id; FIELD= ignores it."
    )
    owner: str | None = setting(
        None,
        "User of files that have no user column. An Android call log otherwise belongs to a "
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
