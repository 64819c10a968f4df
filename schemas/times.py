"""Timestamps."""

from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError, Refusal

_MILLISECONDS_FROM = 1e11  # As seconds this is the year 5138; as milliseconds, 1973.


def zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise NextpickError(f"unknown time zone {name!r}: use a name like Europe/London") from None


def instant(
    stamp: float | str, offset: int | None, zone: tzinfo | None, arrival: float
) -> tuple[float, int | None]:
    """Epoch seconds, and the local offset in minutes if the record tells it."""
    if isinstance(stamp, str) and ":" in stamp:  # As below, without the cost of an exception.
        stamp, offset = _from_text(stamp, offset, zone)
    elif isinstance(stamp, str):
        try:
            stamp = float(stamp)
        except ValueError:
            stamp, offset = _from_text(str(stamp), offset, zone)
    if stamp >= _MILLISECONDS_FROM:
        stamp /= 1000
    if not stamp >= limits.EARLIEST_TIME:
        raise Refusal("bad_clock", "`timestamp` is not a time after 1999: was the clock set?")
    if stamp > arrival + limits.SECONDS_AHEAD:
        raise Refusal("bad_clock", "`timestamp` is more than a day ahead of the record's arrival")
    return stamp, offset


def _from_text(text: str, offset: int | None, zone: tzinfo | None) -> tuple[float, int | None]:
    text = text.strip().upper()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise Refusal(
            "invalid_field", "`timestamp` is neither RFC 3339 nor epoch seconds or milliseconds"
        ) from None
    if moment.tzinfo is None:
        if offset is not None:
            zone = timezone(timedelta(minutes=offset))
        if zone is None:
            raise Refusal(
                "invalid_field",
                "`timestamp` has no zone: add one, or `tz_offset_minutes`, or set --timezone",
            )
        moment = moment.replace(tzinfo=zone)
    # RFC 9557: these two endings give the instant and say that the local offset is unknown.
    if offset is None and not text.endswith(("Z", "-00:00")):
        offset = offset_minutes(moment)
    return moment.timestamp(), offset


def offset_minutes(moment: datetime) -> int:
    return round((moment.utcoffset() or timedelta()).total_seconds() / 60)
