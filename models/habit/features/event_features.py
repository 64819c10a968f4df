"""How each past event compares with the present."""

from functools import partial

import numpy as np

from nextpick.models.habit.features.declare import Feature, Features
from nextpick.models.habit.features.window import (
    BUCKET,
    CELL,
    DAY,
    EAST,
    GAP,
    KIND,
    LEVEL_SCALE,
    MINUTE,
    NORTH,
    PAUSE,
    ROW,
    SPAN,
    TIME_HIGH,
    TIME_LOW,
    WIFI,
    WINDOW,
    Window,
)
from nextpick.models.habit.simd import (
    Array,
    Vector,
    absolute,
    floor,
    load,
    maximum,
    minimum,
    rough_log2,
    splat,
    sqrt,
    store,
)
from nextpick.models.jit import inner
from nextpick.models.predictor import SELECTED

EVENT_FEATURES = Features()
_add = EVENT_FEATURES.add

AGE = _add(Feature("age", "recency", 0.25, 4))
DAYS_AGO = _add(Feature("days_ago", "recency", 0.25))
EVENTS_AGO = _add(Feature("events_ago", "recency", 0.25, 1))
HOURS_APART = _add(Feature("hours_apart", "hour", 1 / 360))  # Round the clock.
SAME_HOUR = _add(Feature("same_hour", "hour", 1 / 90))
PAUSES_APART = _add(Feature("pauses_apart", "pauses", LEVEL_SCALE))
# Its item had waited about as long as it has now.
GAPS_APART = _add(Feature("gaps_apart", "pauses", LEVEL_SCALE))
ITS_PAUSE = _add(Feature("its_pause", "pauses", LEVEL_SCALE, 2))
ITS_DWELL = _add(Feature("its_dwell", "pauses", LEVEL_SCALE, 2))
NEARBY = _add(Feature("nearby", "place"))
# The user's next coordinates after it are close to the present ones.
ENDED_NEARBY = _add(Feature("ended_nearby", "place"))

# Those with only a few values come last.
CONTINUOUS = len(EVENT_FEATURES)
_flag = partial(Feature, values=2)
SAME_WEEKDAY = _add(_flag("same_weekday", "weekday"))
SAME_PART_OF_WEEK = _add(_flag("same_part_of_week", "weekday"))
SAME_NETWORK = _add(_flag("same_network", "place", 1, 1))
NOT_CHOSEN = _add(_flag("not_chosen", "calls"))  # An incoming or missed call.
# It came straight after the item that is now the latest.
AFTER_LAST = _add(_flag("after_last", "sequence"))
# Two before it came the item that is now two back.
AFTER_SECOND = _add(_flag("after_second", "sequence"))
BEFORE_LAST = _add(_flag("before_last", "sequence"))
SOON_AFTER_LAST = _add(Feature("soon_after_last", "sequence", values=3))
# The event before it had the kind and the recency bucket of the latest one.
AFTER_SAME_MOVE = _add(Feature("after_same_move", "sequence", 1, 1, values=3))

_UNITS, _CENTRES = EVENT_FEATURES.vectors("unit"), EVENT_FEATURES.vectors("centre")
_LOG_POSITIONS = np.log2(np.arange(WINDOW) + 1).astype(np.float32)


@inner
def _put(out: Array, feature: int, values: Vector) -> None:
    store(out, feature, values * _UNITS[feature] - _CENTRES[feature])


@inner
def _same(fields: Array, field: int, start: int, other: int) -> Vector:
    return load(fields, (field, start)) == fields[field, other]


@inner
def _apart(fields: Array, field: int, start: int) -> Vector:
    return absolute(load(fields, (field, start)) - fields[field, 0])


@inner
def _closeness(wide: Array, start: int) -> Vector:
    """1 at the present coordinates, falling to 0 at about 20 km. 0 if unknown."""
    north, east = _apart(wide, NORTH, start), _apart(wide, EAST, start)
    north, east = minimum(north, SPAN - north), minimum(east, SPAN - east)
    known = load(wide, (NORTH, start)) > 0
    return maximum(1 - rough_log2(north * north + east * east + 1) * (1 / 20), 0) * known


@inner
def _compare_times(wide: Array, start: int, out: Array) -> None:
    high = wide[TIME_HIGH, 0] - load(wide, (TIME_HIGH, start))
    age = maximum(high * SPAN + (wide[TIME_LOW, 0] - load(wide, (TIME_LOW, start))), 0)
    _put(out, AGE, rough_log2(age + 60))
    _put(out, DAYS_AGO, minimum(sqrt(age * (1 / 86_400)), 16))
    _put(out, EVENTS_AGO, load(_LOG_POSITIONS, start - 1))
    minute, today = load(wide, (MINUTE, start)), wide[MINUTE, 0] // DAY
    day = floor((minute + 0.5) * (1 / DAY))
    apart = absolute(minute - day * DAY - wide[MINUTE, 0] % DAY)
    apart = minimum(apart, DAY - apart)
    _put(out, HOURS_APART, apart)
    _put(out, SAME_HOUR, maximum(90 - apart, 0))
    _put(out, SAME_WEEKDAY, day == today)
    _put(out, SAME_PART_OF_WEEK, (day > 4) == (today > 4))


@inner
def _compare_sequences(wide: Array, narrow: Array, start: int, out: Array) -> None:
    _put(out, AFTER_LAST, _same(wide, ROW, start + 1, 1))
    _put(out, AFTER_SECOND, _same(wide, ROW, start + 2, 2))
    _put(out, SOON_AFTER_LAST, _same(wide, ROW, start + 2, 1) + _same(wide, ROW, start + 1, 2))
    _put(out, BEFORE_LAST, _same(wide, ROW, start - 1, 1))
    move = _same(narrow, KIND, start + 1, 1) + _same(narrow, BUCKET, start + 1, 1)
    _put(out, AFTER_SAME_MOVE, move)
    _put(out, NOT_CHOSEN, load(narrow, (KIND, start)) > SELECTED)


@inner
def _compare_pauses(narrow: Array, start: int, waits: Array, out: Array) -> None:
    _put(out, PAUSES_APART, _apart(narrow, PAUSE, start))
    _put(out, GAPS_APART, absolute(load(narrow, (GAP, start)) - load(waits, start)))
    _put(out, ITS_PAUSE, load(narrow, (PAUSE, start)))
    _put(out, ITS_DWELL, load(narrow, (PAUSE, start - 1)))


@inner
def _compare_places(wide: Array, start: int, out: Array) -> None:
    network = WIFI if wide[WIFI, 0] or not wide[CELL, 0] else CELL
    _put(out, SAME_NETWORK, _same(wide, network, start, 0))
    located = wide[NORTH, 0] > 0
    _put(out, NEARBY, _closeness(wide, start) if located else splat(0))
    _put(out, ENDED_NEARBY, _closeness(wide, start - 1) if located else splat(0))


@inner
def compare(window: Window, start: int, waits: Array, out: Array) -> None:
    """Fill `out`, a feature a row, for the sixteen events from position `start` on.

    `waits` has, for each position, the time since the latest event of its item, as a level.
    """
    _compare_times(window.wide, start, out)
    _compare_sequences(window.wide, window.narrow, start, out)
    _compare_pauses(window.narrow, start, waits, out)
    _compare_places(window.wide, start, out)
