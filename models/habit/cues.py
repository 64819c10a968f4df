"""How each past event compares with the present, and what the present itself is like."""

import math

import numpy as np

from models.habit.jit import inner
from models.habit.lanes import WIDTH, Lanes, floor, least, load, most, root, rough_log2, size, store
from models.habit.past import (
    CELL,
    DAY,
    EAST,
    KIND,
    LENGTH,
    MINUTE,
    NORTH,
    PAUSE,
    ROW,
    SPAN,
    STANDING,
    TIME_HIGH,
    TIME_LOW,
    WIFI,
    WINDOW,
    Array,
)
from models.habit.traits import NEW
from models.predictor import INCOMING, MISSED

CUES = 24
(
    ALWAYS,
    AGE,
    DAYS_AGO,
    EVENTS_AGO,
    HOURS_APART,  # Round the clock.
    SAME_HOUR,
    SAME_WEEKDAY,
    SAME_PART_OF_WEEK,
    AFTER_LAST,  # It came straight after the item that is now the latest.
    AFTER_SECOND,  # Two before it came the item that is now two back.
    SOON_AFTER_LAST,
    BEFORE_LAST,
    PAUSES_APART,
    EARLIER_PAUSES_APART,
    SAME_NETWORK,
    NEARBY,
    ENDED_NEARBY,  # The user's next position after it is close to the present one.
    WAS_INCOMING,
    WAS_MISSED,
    ITS_LENGTH,
    ITS_DWELL,
    ITS_PAUSE,
    AFTER_SAME_KIND,
    AFTER_SAME_STANDING,
) = range(CUES)

_EVENTS_AGO = (np.log2(np.arange(WINDOW) + 1) / 4).astype(np.float32)


@inner
def _same(past: Array, field: int, cell: int, other: int) -> Lanes:
    return load(past, (field, cell)) == past[field, other]


@inner
def _apart(past: Array, field: int, cell: int, other: int) -> Lanes:
    return size(load(past, (field, cell)) - past[field, other])


@inner
def _closeness(past: Array, cell: int) -> Lanes:
    """1 at the present position, falling to 0 at about 20 km. 0 if either is unknown."""
    north, east = _apart(past, NORTH, cell, 0), _apart(past, EAST, cell, 0)
    north, east = least(north, SPAN - north), least(east, SPAN - east)
    known = load(past, (NORTH, cell)) * past[NORTH, 0] > 0
    return most(1 - rough_log2(north * north + east * east + 1) * (1 / 20), 0) * known


@inner
def _compare_times(past: Array, cell: int, cues: Array) -> None:
    high = past[TIME_HIGH, 0] - load(past, (TIME_HIGH, cell))
    age = most(high * SPAN + (past[TIME_LOW, 0] - load(past, (TIME_LOW, cell))), 0)
    store(cues, AGE, rough_log2(age + 60) * 0.25 - 4)
    store(cues, DAYS_AGO, least(root(age * (1 / (16 * 86_400))), 4))
    store(cues, EVENTS_AGO, load(_EVENTS_AGO, cell - 1) - 1)
    minute, today = load(past, (MINUTE, cell)), past[MINUTE, 0] // DAY
    day = floor((minute + 0.5) * (1 / DAY))
    apart = size(minute - day * DAY - past[MINUTE, 0] % DAY)
    apart = least(apart, DAY - apart)
    store(cues, HOURS_APART, apart * (1 / 360))
    store(cues, SAME_HOUR, most(1 - apart * (1 / 90), 0))
    store(cues, SAME_WEEKDAY, day == today)
    store(cues, SAME_PART_OF_WEEK, (day > 4) == (today > 4))


@inner
def _compare_sequences(past: Array, cell: int, cues: Array) -> None:
    store(cues, AFTER_LAST, _same(past, ROW, cell + 1, 1))
    store(cues, AFTER_SECOND, _same(past, ROW, cell + 2, 2))
    store(cues, SOON_AFTER_LAST, _same(past, ROW, cell + 2, 1) + _same(past, ROW, cell + 1, 2))
    store(cues, BEFORE_LAST, _same(past, ROW, cell - 1, 1))
    store(cues, PAUSES_APART, _apart(past, PAUSE, cell, 0) * 0.125)
    store(cues, EARLIER_PAUSES_APART, _apart(past, PAUSE, cell + 1, 1) * 0.125)
    store(cues, AFTER_SAME_KIND, _same(past, KIND, cell + 1, 1))
    store(cues, AFTER_SAME_STANDING, _same(past, STANDING, cell + 1, 1))


@inner
def _compare_places(past: Array, cell: int, cues: Array) -> None:
    network = WIFI if past[WIFI, 0] or not past[CELL, 0] else CELL
    store(cues, SAME_NETWORK, _same(past, network, cell, 0) - 1)
    store(cues, NEARBY, _closeness(past, cell))
    store(cues, ENDED_NEARBY, _closeness(past, cell - 1))


@inner
def compare(past: Array, cell: int, cues: Array) -> None:
    """Fill `cues`, a cue a row, for the sixteen events from `cell` on."""
    store(cues, ALWAYS, 1)
    _compare_times(past, cell, cues)
    _compare_sequences(past, cell, cues)
    _compare_places(past, cell, cues)
    kind = load(past, (KIND, cell))
    store(cues, WAS_INCOMING, kind == INCOMING)
    store(cues, WAS_MISSED, kind == MISSED)
    store(cues, ITS_LENGTH, load(past, (LENGTH, cell)) * 0.125)
    store(cues, ITS_DWELL, load(past, (PAUSE, cell - 1)) * 0.125 - 2)
    store(cues, ITS_PAUSE, load(past, (PAUSE, cell)) * 0.125 - 2)


@inner
def describe_present(past: Array, count: int, out: Array) -> None:
    """Sixteen numbers that hold for every candidate."""
    angle = past[MINUTE, 0] * (2 * math.pi / DAY)
    values = (
        past[PAUSE, 0] * 0.125 - 2,
        past[PAUSE, 1] * 0.125 - 2,
        past[PAUSE, 2] * 0.125 - 2,
        max(2 - past[PAUSE, 0] * 0.125, 0.0),
        math.log2(1 + count) * 0.25 - 1.5,
        1.0 * (past[KIND, 1] == INCOMING),
        1.0 * (past[KIND, 1] == MISSED),
        past[LENGTH, 1] * 0.125,
        1.0 * (past[LENGTH, 1] > 0),
        1.0 * (past[STANDING, 1] == NEW),
        1.0 * (past[STANDING, 1] == 1),
        1.0 * (past[STANDING, 1] == 2),
        1.0 * (past[WIFI, 0] != past[WIFI, 1]),
        1.0 * (past[NORTH, 0] > 0),
        0.5 * math.sin(angle),
        0.5 * math.cos(angle),
    )
    for at in range(WIDTH):
        out[at] = values[at]
