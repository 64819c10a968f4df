"""How each past event compares with the present, and what the present itself is like."""

import math

import numpy as np

from nextpick.models.habit.features.item_features import NEW
from nextpick.models.habit.features.past import (
    CELL,
    DAY,
    EAST,
    GAP,
    KIND,
    LENGTH,
    LEVELS,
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
)
from nextpick.models.habit.simd import (
    WIDTH,
    Array,
    Lanes,
    floor,
    least,
    load,
    most,
    root,
    rough_log2,
    size,
    spread,
    store,
)
from nextpick.models.jit import inner
from nextpick.models.predictor import INCOMING, MISSED, SELECTED

# How a past event compares with the present.
CUES = 20
(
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
    AFTER_SAME_MOVE,  # The event before it had the kind and the standing of the latest one.
    PAUSES_APART,
    GAPS_APART,  # Its item had waited about as long as it has now.
    ITS_PAUSE,
    ITS_DWELL,
    SAME_NETWORK,
    NEARBY,
    ENDED_NEARBY,  # The user's next position after it is close to the present one.
    NOT_CHOSEN,  # An incoming or missed call.
) = range(CUES)

# What the present is like.
(
    THIS_PAUSE,
    LAST_PAUSE,
    EARLIER_PAUSE,
    IN_BURST,
    HISTORY,
    AFTER_INCOMING,
    AFTER_MISSED,
    AFTER_LENGTH,
    AFTER_TIMED,
    LAST_WAS_NEW,
    LAST_WAS_REPEAT,
    LAST_WAS_RETURN,
    NEW_WIFI,
    LOCATED,
    SINE,  # Of the time of day.
    COSINE,
) = range(WIDTH)

_A_LEVEL = 0.25 / LEVELS
_EVENTS_AGO = (np.log2(np.arange(WINDOW) + 1) / 4).astype(np.float32)


@inner
def _same(past: Array, field: int, cell: int, other: int) -> Lanes:
    return load(past, (field, cell)) == past[field, other]


@inner
def _apart(past: Array, field: int, cell: int, other: int) -> Lanes:
    return size(load(past, (field, cell)) - past[field, other])


@inner
def _closeness(past: Array, cell: int) -> Lanes:
    """1 at the present position, falling to 0 at about 20 km. 0 if unknown."""
    north, east = _apart(past, NORTH, cell, 0), _apart(past, EAST, cell, 0)
    north, east = least(north, SPAN - north), least(east, SPAN - east)
    known = load(past, (NORTH, cell)) > 0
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
    move = _same(past, KIND, cell + 1, 1) + _same(past, STANDING, cell + 1, 1)
    store(cues, AFTER_SAME_MOVE, move - 1)


@inner
def _compare_rhythms(past: Array, cell: int, waits: Array, cues: Array) -> None:
    store(cues, PAUSES_APART, _apart(past, PAUSE, cell, 0) * _A_LEVEL)
    store(cues, GAPS_APART, size(load(past, (GAP, cell)) - load(waits, cell)) * _A_LEVEL)
    store(cues, ITS_PAUSE, load(past, (PAUSE, cell)) * _A_LEVEL - 2)
    store(cues, ITS_DWELL, load(past, (PAUSE, cell - 1)) * _A_LEVEL - 2)


@inner
def _compare_places(past: Array, cell: int, cues: Array) -> None:
    network = WIFI if past[WIFI, 0] or not past[CELL, 0] else CELL
    store(cues, SAME_NETWORK, _same(past, network, cell, 0) - 1)
    located = past[NORTH, 0] > 0
    store(cues, NEARBY, _closeness(past, cell) if located else spread(0))
    store(cues, ENDED_NEARBY, _closeness(past, cell - 1) if located else spread(0))


@inner
def compare(past: Array, cell: int, waits: Array, cues: Array) -> None:
    """Fill `cues`, a cue a row, for the sixteen events from `cell` on.

    `waits` has, for each cell, the time since the latest event of its item, as a level.
    """
    _compare_times(past, cell, cues)
    _compare_sequences(past, cell, cues)
    _compare_rhythms(past, cell, waits, cues)
    _compare_places(past, cell, cues)
    store(cues, NOT_CHOSEN, load(past, (KIND, cell)) > SELECTED)


@inner
def describe_present(past: Array, count: int, out: Array) -> None:
    for at, cell in ((THIS_PAUSE, 0), (LAST_PAUSE, 1), (EARLIER_PAUSE, 2)):
        out[at] = past[PAUSE, cell] * _A_LEVEL - 2
    out[IN_BURST] = max(-out[THIS_PAUSE], 0)
    out[HISTORY] = math.log2(1 + count) * 0.25 - 1.5
    out[AFTER_INCOMING], out[AFTER_MISSED] = past[KIND, 1] == INCOMING, past[KIND, 1] == MISSED
    out[AFTER_LENGTH], out[AFTER_TIMED] = past[LENGTH, 1] * _A_LEVEL, past[LENGTH, 1] > 0
    for at, standing in ((LAST_WAS_NEW, NEW), (LAST_WAS_REPEAT, 1), (LAST_WAS_RETURN, 2)):
        out[at] = past[STANDING, 1] == standing
    out[NEW_WIFI], out[LOCATED] = past[WIFI, 0] != past[WIFI, 1], past[NORTH, 0] > 0
    angle = past[MINUTE, 0] * (2 * math.pi / DAY)
    out[SINE], out[COSINE] = 0.5 * math.sin(angle), 0.5 * math.cos(angle)
