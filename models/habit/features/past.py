"""The window of a user's latest events: one uint16 array, a field a row, the newest event first.

Cell 0 is the present, which `set_present` fills in and `push` turns into the newest event. Cells
after the oldest event are zero, and there are enough of them to read whole lanes.
"""

import math

from nextpick.models.habit.simd import WIDTH, Array, load, store
from nextpick.models.jit import inner

WINDOW = 512
MARGIN = WIDTH

FIELDS = 13
(
    ROW,  # The item's row in the traits: its slot plus 1.
    KIND,
    STANDING,  # How recent the item was until then. See `traits.standing`.
    GAP,  # Since the event before of the same item, as a `level`.
    LENGTH,  # The duration as a `level`, plus 1. Here and below, 0 is unknown.
    WIFI,
    CELL,
    NORTH,  # In steps of about 20 m, wrapping round.
    EAST,
    TIME_HIGH,  # Epoch seconds, in two halves.
    TIME_LOW,
    MINUTE,  # Of the local week, from Monday.
    PAUSE,  # Since the event before, as a `level`.
) = range(FIELDS)

LEVELS = 4  # Of a time span, for each doubling.
SPAN = 2**16
DAY, WEEK = 1440, 7 * 1440
_STEPS_A_DEGREE = 5000

# Clock, wall clock, latitude and longitude (NaN if unknown), and codes of the Wi-Fi and the cell.
Present = tuple[float, float, float, float, int, int]


@inner
def level(seconds: float) -> int:
    return int(LEVELS * math.log2(1 + min(seconds, 1e9)) + 0.5)


@inner
def _coordinate(degrees: float) -> int:
    return 0 if math.isnan(degrees) else 1 + int(degrees * _STEPS_A_DEGREE) % (SPAN - 1)


@inner
def set_present(past: Array, clock: int, pause: float, present: Present) -> None:
    _, local, latitude, longitude, wifi, cell = present
    past[ROW, 0] = past[KIND, 0] = past[STANDING, 0] = past[GAP, 0] = past[LENGTH, 0] = 0
    past[TIME_HIGH, 0], past[TIME_LOW, 0] = divmod(clock, SPAN)
    past[MINUTE, 0] = (int(local / 60) + 3 * DAY) % WEEK
    past[PAUSE, 0] = level(pause)
    past[NORTH, 0], past[EAST, 0] = _coordinate(latitude), _coordinate(longitude)
    past[WIFI, 0], past[CELL, 0] = wifi, cell


@inner
def push(
    past: Array, count: int, row: int, kind: int, standing: int, gap: float, duration: float
) -> None:
    """The present becomes an event. `count` includes it, and a negative duration is unknown."""
    past[ROW, 0], past[KIND, 0], past[STANDING, 0] = row, kind, standing
    past[GAP, 0] = level(gap)
    past[LENGTH, 0] = 0 if duration < 0 else 1 + level(duration)
    for field in range(FIELDS):
        for start in range((count - 1) // WIDTH * WIDTH, -1, -WIDTH):
            store(past, (field, start + 1), load(past, (field, start)))


@inner
def erase(past: Array, count: int, row: int) -> int:
    """Take out an item's events. Returns how many events are left."""
    kept = 0
    for cell in range(1, count + 1):
        keep = past[ROW, cell] != row
        kept += keep
        for field in range(FIELDS):
            value, past[field, cell] = past[field, cell], 0
            if keep:
                past[field, kept] = value
    return kept


@inner
def repeat_latest(past: Array) -> None:
    """Make the present the time and place of the newest event, which is all that `ahead` knows."""
    for field in range(FIELDS):
        past[field, 0] = past[field, 1] if WIFI <= field <= MINUTE else 0
